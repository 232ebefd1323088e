"""The values that a tool takes for the arguments that a call leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headway.core.cases import CaseInfo

_DEEPEST = 8


def defaults_for(case: CaseInfo | None, arguments: dict[str, Any], schema: Any) -> dict[str, Any]:
    """Give the arguments that defaults complete. Only those that the case expects are worth storing."""
    if case is None or not case.expected_calls:
        return {}
    expected = {name for call in case.expected_calls for name in call.arguments}
    return {
        name: value
        for name, value in _completed(arguments, schema, _field(schema, "$defs"), 0).items()
        if name in expected and value != arguments.get(name)
    }


def _completed(value: Any, schema: Any, definitions: Any, depth: int) -> Any:
    if depth > _DEEPEST:
        return value
    schema = _field(definitions, str(_field(schema, "$ref")).rpartition("/")[2]) or schema
    if isinstance(options := _field(schema, "anyOf"), list):
        kinds = [option for option in options if _field(option, "type") != "null"]
        return _completed(value, kinds[0], definitions, depth + 1) if len(kinds) == 1 else value
    if isinstance(value, list):
        return [_completed(item, _field(schema, "items"), definitions, depth + 1) for item in value]
    if not isinstance(value, dict) or not isinstance(properties := _field(schema, "properties"), Mapping):
        return value
    defaults = {name: _field(part, "default") for name, part in properties.items()}
    return {name: default for name, default in defaults.items() if default is not None} | {
        name: _completed(item, properties.get(name), definitions, depth + 1) for name, item in value.items()
    }


def _field(table: Any, name: str) -> Any:
    return table.get(name) if isinstance(table, Mapping) else None
