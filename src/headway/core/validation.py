"""Put pydantic's schemas and errors in the few words that a model needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError

Schema = dict[str, Any]
_MOST_COMPLAINTS = 5


def each_part(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """The schema with `change` applied to it and to every schema within it."""
    if not isinstance(schema, dict):
        return schema
    parts = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            parts[keyword] = {name: each_part(part, change) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
            parts[keyword] = [each_part(part, change) for part in value]
        elif keyword in ("items", "additionalProperties"):
            parts[keyword] = each_part(value, change)
    return change(parts)


def plain_schema(schema: Schema) -> Schema:
    """Without the titles, which only repeat the names."""
    return dict(each_part(schema, lambda part: {key: value for key, value in part.items() if key != "title"}))


def bounded(schema: Schema, characters: int, items: int) -> Schema:
    """With a limit on every free text and list that has none, so that a grammar must come to an end."""

    def bound(part: Schema) -> Schema:
        if part.get("type") == "string" and not part.keys() & {"enum", "const", "pattern", "format"}:
            return {"maxLength": max(characters, part.get("minLength", 0)), **part}
        return (
            {"maxItems": max(items, part.get("minItems", 0)), **part} if part.get("type") == "array" else part
        )

    return dict(each_part(schema, bound))


def complaints(error: ValidationError) -> str:
    found = error.errors(include_url=False)[:_MOST_COMPLAINTS]
    return " ".join(f"{'.'.join(map(str, one['loc'])) or 'The reply'}: {one['msg']}." for one in found)
