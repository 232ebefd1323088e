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


def narrowed(schema: Mapping[str, Any], require_all: bool = True) -> dict[str, Any]:
    """Objects are closed and bounds move into the description.

    With `require_all`, an optional property becomes a required one that may be null.
    """
    result: dict[str, Any] = {}
    bounds: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            result[keyword] = {name: narrowed(part, require_all) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf", "allOf"):
            result["allOf" if keyword == "allOf" else "anyOf"] = [
                narrowed(part, require_all) for part in value
            ]
        elif keyword == "items" and isinstance(value, Mapping):
            result[keyword] = narrowed(value, require_all)
        elif keyword in _KEPT:
            result[keyword] = value
        elif keyword not in _UNSAID:
            bounds[keyword] = value
    if "$ref" in bounds:
        return {"$ref": bounds["$ref"], **{key: result[key] for key in ("$defs",) if key in result}}
    if "properties" in result:
        properties, required = result["properties"], schema.get("required", [])
        for name in properties if require_all else ():
            if name not in required and not _takes_null(properties[name]):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        result |= {"required": list(properties) if require_all else required, "additionalProperties": False}
    if bounds:
        result["description"] = f"{result.get('description', '')} {to_json(bounds)}".strip()
    return result


def without_added_nulls(value: Any, schema: Any, root: Mapping[str, Any]) -> Any:
    """Leave out again the optional properties that `narrowed` made the model write as null."""
    if not isinstance(schema, Mapping):
        return value
    if "$ref" in schema:
        *_, section, name = f"/{schema['$ref']}".split("/")
        return without_added_nulls(value, root if name == "#" else root.get(section, {}).get(name), root)
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        value = without_added_nulls(value, option, root)
    if isinstance(value, list):
        return [without_added_nulls(item, schema.get("items"), root) for item in value]
    properties = schema.get("properties", {})
    if not isinstance(value, dict) or value.keys() != properties.keys():
        return value
    optional = {
        name for name in value if name not in schema.get("required", ()) and not _takes_null(properties[name])
    }
    return {
        name: without_added_nulls(item, properties[name], root)
        for name, item in value.items()
        if item is not None or name not in optional
    }


def _takes_null(schema: Mapping[str, Any]) -> bool:
    return "null" in schema.get("type", ()) or any(map(_takes_null, schema.get("anyOf", ())))


def schema_format(schema: Mapping[str, Any], narrow: bool) -> dict[str, Any]:
    """The fields that both of OpenAI's formats use to ask for a schema."""
    strict = is_closed(schema) and schema.get("type") == "object"
    return {"name": "reply", "schema": narrowed(schema) if narrow and strict else schema, "strict": strict}
