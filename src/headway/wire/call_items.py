"""The items of OpenAI's Responses that ask the client to run a tool, and those that bring the result back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headway.core.text import to_json

CALL_ITEMS = (
    *("function_call", "custom_tool_call", "shell_call"),
    *("local_shell_call", "apply_patch_call", "computer_call"),
)
RESULT_ITEMS = tuple(f"{kind}_output" for kind in CALL_ITEMS)


def name_and_arguments(item: Mapping[str, Any]) -> tuple[Any, Any]:
    """A built-in tool is named after its kind of item, such as `shell`."""
    if item["type"] in ("function_call", "custom_tool_call"):
        return item.get("name"), item.get("arguments", item.get("input"))
    arguments = item.get("action") or item.get("operation") or {"actions": item.get("actions")}
    return item["type"].removesuffix("_call"), to_json(_without_nulls(arguments))


def output_of(item: Mapping[str, Any]) -> tuple[Any, bool | None]:
    """Return a result's content, and whether the call failed if the item says so."""
    kind, output = item["type"], item.get("output")
    if kind == "computer_call_output" and isinstance(output, dict):
        return [{**output, "type": "input_image"}], None
    if kind == "apply_patch_call_output":
        return output or item.get("status"), item.get("status") == "failed"
    if kind == "shell_call_output" and isinstance(output, list):
        commands = [command for command in output if isinstance(command, dict)]
        failures = list(map(_failure_of, commands))
        texts = [
            str(text)
            for command, failure in zip(commands, failures, strict=True)
            for text in (command.get("stdout"), command.get("stderr"), failure)
            if text
        ]
        return "\n".join(texts), any(failures)
    return output, None


def _failure_of(command: Mapping[str, Any]) -> str | None:
    outcome = command.get("outcome")
    if not isinstance(outcome, dict):
        return None
    if outcome.get("type") == "timeout":
        return "It timed out."
    return f"Exit status {outcome['exit_code']}." if outcome.get("exit_code") else None


def _without_nulls(value: Any) -> Any:
    """An SDK that sends a call back adds a null for each field that the model left out."""
    if isinstance(value, list):
        return list(map(_without_nulls, value))
    if isinstance(value, dict):
        return {name: _without_nulls(field) for name, field in value.items() if field is not None}
    return value
