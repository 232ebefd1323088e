"""Narrow a JSON Schema to what hosted providers enforce."""

from collections.abc import Mapping
from typing import Any

from headway.core.text import to_json

_KEPT = frozenset({"type", "enum", "const", "title", "description"})
_UNSAID = frozenset({"default", "additionalProperties", "required", "$schema", "discriminator"})


def is_closed(schema: Any) -> bool:
    """False if some object takes keys of its own choosing, which strict mode cannot express."""
    if isinstance(schema, list):
        return all(map(is_closed, schema))
    if not isinstance(schema, Mapping):
        return True
    if schema.get("type") == "object" and (schema.get("additionalProperties") or "properties" not in schema):
        return False
    return all(map(is_closed, schema.values()))


def narrowed(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are closed, every property is required, and bounds move into the description."""
    result: dict[str, Any] = {}
    bounds: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            result[keyword] = {name: narrowed(part) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf", "allOf"):
            result["allOf" if keyword == "allOf" else "anyOf"] = [narrowed(part) for part in value]
        elif keyword == "items" and isinstance(value, Mapping):
            result[keyword] = narrowed(value)
        elif keyword in _KEPT:
            result[keyword] = value
        elif keyword not in _UNSAID:
            bounds[keyword] = value
    if "$ref" in bounds:
        return {"$ref": bounds["$ref"], **{key: result[key] for key in ("$defs",) if key in result}}
    if "properties" in result:
        result |= {"required": list(result["properties"]), "additionalProperties": False}
    if bounds:
        result["description"] = f"{result.get('description', '')} {to_json(bounds)}".strip()
    return result


def schema_format(schema: Mapping[str, Any], narrow: bool) -> dict[str, Any]:
    """The fields that both of OpenAI's formats use to ask for a schema."""
    strict = is_closed(schema)
    return {"name": "reply", "schema": narrowed(schema) if narrow and strict else schema, "strict": strict}
