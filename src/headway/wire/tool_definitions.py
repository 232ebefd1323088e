"""The tools that a request offers, in OpenAI's forms or in Anthropic's."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from headway.core.errors import UsageError
from headway.core.messages import Request, ToolSpec
from headway.wire.decoding import Json, objects_in, table


def read_tools(tools: Any) -> tuple[ToolSpec, ...]:
    """Only functions, and only those with a name that every provider takes."""
    specs = []
    for function in map(_inner, filter(is_function, objects_in(tools))):
        schema = _schema(function) or {"type": "object", "properties": {}}
        with suppress(UsageError):
            specs.append(ToolSpec(str(function.get("name")), str(function.get("description") or ""), schema))
    return tuple(specs)


def write_function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def is_function(tool: Mapping[str, Any]) -> bool:
    """False for a tool that the provider runs, such as its search."""
    return tool.get("type") == "function" or "input_schema" in tool


def schemas_of(tools: Any) -> dict[str, Any]:
    """Give each tool's parameters by its name."""
    functions = map(_inner, objects_in(tools))
    return {tool["name"]: _schema(tool) for tool in functions if isinstance(tool.get("name"), str)}


def tools_in(request: Request) -> list[Json]:
    """Give the name and the definition of each tool. A program's definition is in the form that it sent."""
    sent = (
        request.envelope.fields.get("tools") if request.envelope else list(map(asdict, request.options.tools))
    )
    return [
        {"name": str(_inner(tool).get("name") or tool.get("type") or "?"), "definition": tool}
        for tool in objects_in(sent)
    ]


def _inner(tool: Json) -> Mapping[str, Any]:
    return table(tool.get("function")) or table(tool.get("custom")) or tool


def _schema(function: Mapping[str, Any]) -> Any:
    return function.get("parameters") or function.get("input_schema")
