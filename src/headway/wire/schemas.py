"""Narrow a JSON Schema to what hosted providers enforce."""

from collections.abc import Iterator, Mapping
from typing import Any

from headway.core.text import to_json
from headway.core.validation import each_part

_KEPT = frozenset({"type", "enum", "const", "title", "description"})
_UNSAID = frozenset({"default", "additionalProperties", "required", "$schema", "discriminator"})
_CHOICES = ("anyOf", "oneOf", "allOf")
_DEFINITIONS = ("$defs", "definitions")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def fits_strict_mode(schema: Any) -> bool:
    """False if some part takes any value or keys of its own choosing, which strict mode cannot express."""
    return all(map(_is_definite, _parts(schema)))


def is_recursive(schema: Mapping[str, Any]) -> bool:
    """Whether some definition refers to itself, directly or through others."""
    definitions = {
        f"#/{section}/{name}": part
        for section in _DEFINITIONS
        for name, part in schema.get(section, {}).items()
    }
    if "#" in _references(schema):
        return True
    waiting = {name: _references(part) for name, part in definitions.items()}
    # Take away those that refer to none of the rest. What is left over is a cycle.
    while ends := [name for name, references in waiting.items() if references.isdisjoint(waiting)]:
        for name in ends:
            del waiting[name]
    return bool(waiting)


def with_items(schema: Mapping[str, Any]) -> dict[str, Any]:
    """OpenAI refuses an array with no `items`, such as a tuple, even outside strict mode."""
    return dict(each_part(dict(schema), _with_own_items))


def narrowed(schema: Mapping[str, Any], require_all: bool = True) -> dict[str, Any]:
    """Objects are closed and bounds move into the description.

    With `require_all`, an optional property becomes a required one that may be null.
    """
    result: dict[str, Any] = {}
    bounds: dict[str, Any] = {}
    if positions := _positions(schema):
        # Each item is held to one of the tuple's types. Their order is only described.
        schema = {**schema, "prefixItems": positions, "items": _any_item(schema)}
    for keyword, value in schema.items():
        if keyword in ("properties", *_DEFINITIONS):
            result[keyword] = {name: narrowed(part, require_all) for name, part in value.items()}
        elif keyword in _CHOICES:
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
    if require_all and "type" not in result and (values := _literals(schema)):
        # OpenAI wants a type even beside `enum` or `const`.
        names = sorted({_TYPE_NAMES[type(value)] for value in values})
        result["type"] = names[0] if len(names) == 1 else names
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
        positions = _positions(schema)
        return [
            without_added_nulls(
                item, positions[place] if place < len(positions) else schema.get("items"), root
            )
            for place, item in enumerate(value)
        ]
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


def schema_format(schema: Mapping[str, Any], narrow: bool) -> dict[str, Any]:
    """The fields that both of OpenAI's formats use to ask for a schema."""
    strict = fits_strict_mode(schema) and schema.get("type") == "object"
    if narrow:
        schema = narrowed(schema) if strict else with_items(schema)
    return {"name": "reply", "schema": schema, "strict": strict}


def _parts(schema: Any) -> Iterator[Any]:
    """The schema and every schema within it."""
    yield schema
    if not isinstance(schema, Mapping):
        return
    inner = [part for keyword in ("properties", *_DEFINITIONS) for part in schema.get(keyword, {}).values()]
    inner += [part for keyword in _CHOICES for part in schema.get(keyword, ())]
    for part in inner + _item_schemas(schema):
        yield from _parts(part)


def _references(schema: Any) -> set[str]:
    return {part["$ref"] for part in _parts(schema) if isinstance(part, Mapping) and "$ref" in part}


def _is_definite(part: Any) -> bool:
    if not isinstance(part, Mapping):
        return False
    if "object" in _types(part) and (part.get("additionalProperties") or "properties" not in part):
        return False
    if "array" in _types(part) and not _item_schemas(part):
        return False
    if values := _literals(part):
        return all(type(value) in _TYPE_NAMES for value in values)
    return any(keyword in part for keyword in ("type", "$ref", *_CHOICES))


def _takes_null(schema: Any) -> bool:
    if not isinstance(schema, Mapping):
        return bool(schema)
    if values := _literals(schema):
        return None in values
    if not any(keyword in schema for keyword in ("type", "$ref", *_CHOICES)):
        return True
    return "null" in _types(schema) or any(map(_takes_null, schema.get("anyOf", ())))


def _types(schema: Mapping[str, Any]) -> list[str]:
    named = schema.get("type") or ()
    return [named] if isinstance(named, str) else list(named)


def _literals(schema: Mapping[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _positions(schema: Mapping[str, Any]) -> list[Any]:
    """The schemas of a tuple's items. Drafts before 2020-12 list them under `items`."""
    items = schema.get("items")
    return items if isinstance(items, list) else list(schema.get("prefixItems", ()))


def _item_schemas(schema: Mapping[str, Any]) -> list[Any]:
    items = schema.get("items")
    return [*_positions(schema), items] if isinstance(items, Mapping) else _positions(schema)


def _any_item(schema: Mapping[str, Any]) -> Any:
    options = list({to_json(option): option for option in _item_schemas(schema)}.values())
    if len(options) > 1:
        return {"anyOf": options}
    return options[0] if options else {}


def _with_own_items(part: dict[str, Any]) -> dict[str, Any]:
    if "array" in _types(part) and "items" not in part:
        return {**part, "items": _any_item(part)}
    return part
