"""A trajectory in ATIF as the fields of a line of `export --format episodes`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from headway.compat.imported_fields import Fields, Table, Text
from headway.core.errors import UsageError
from headway.core.text import excerpt, to_json
from headway.wire.decoding import Json

# Where Harbor's agents say that a tool failed. ATIF itself has no field for it.
_ERROR_FLAGS = ("is_error", "tool_result_is_error")
_LONGEST_CELL = 200
# The fields of an exported message that are kept under `extra.headway`.
_MESSAGE_MARKS = ("attachments", "conversation", "is_step")

_Objects = Annotated[list[Json], BeforeValidator(lambda listed: listed or [])]
_OBJECTS = "a list of JSON objects"


class _Trajectory(Fields):
    steps: _Objects = Field([], description=_OBJECTS)


class _Observation(Fields):
    results: _Objects = Field([], description=_OBJECTS)


class _Step(Fields):
    source: Literal["system", "user", "agent"] = Field(description="system, user or agent")
    message: Any = None
    reasoning_content: Any = None
    model_name: Text = None
    tool_calls: _Objects = Field([], description=_OBJECTS)
    observation: Table
    metrics: Table
    extra: Table

    @property
    def own(self) -> Json:
        return table(self.extra, "headway")


class _ToolCall(Fields):
    id: Any = Field(None, validation_alias=AliasChoices("tool_call_id", "id"))
    name: Text = Field(None, validation_alias=AliasChoices("function_name", "name"))
    arguments: Any = None


def is_trajectory(value: Any) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    return str(value.get("schema_version")).startswith("ATIF") or {"agent", "steps"} <= value.keys()


def trajectory_fields(trajectory: Json) -> Json:
    _check_version(trajectory.get("schema_version"))
    steps, own = steps_of(trajectory), _own(trajectory)
    agent, extra = table(trajectory, "agent"), table(trajectory, "extra")
    times = [time for step in steps if (time := _time(step)) is not None]
    fields: Json = {"messages": [], "steps": [], "calls": []}
    started = min(times, default=0)
    for number, step in enumerate(steps, 1):
        try:
            time = _time(step)
            _add_step(fields, _Step.read(step), agent, None if time is None else time - started)
        except UsageError as error:
            raise UsageError(f"Step {number}: {error}") from None
    fields["messages"] = fields["messages"] or [{"role": "system", "content": ""}]
    if "format" in own:  # Headway wrote it, and left out an outcome only if there was none.
        return {"outcome": None} | own | fields
    found = {
        "row": _columns(trajectory, agent, extra),
        "success": extra["success"] if isinstance(extra.get("success"), bool) else None,
        "started": min(times, default=None),
        "seconds": max(times) - min(times) if len(times) > 1 else None,
    }
    return found | own | fields


def steps_of(trajectory: Json) -> list[Json]:
    steps = _Trajectory.read(trajectory).steps
    if not steps:
        raise UsageError("An ATIF trajectory needs steps, and this one has none.")
    return steps


def table(holder: Json, name: str) -> Json:
    return holder[name] if isinstance(holder.get(name), dict) else {}


def _check_version(version: Any) -> None:
    """Versions 1.x only add fields."""
    major = re.search(r"\d+", str(version or ""))
    if major and major[0] != "1":
        raise UsageError(f"It is {excerpt(str(version), 40)}, and this Headway reads ATIF-v1. Upgrade it.")


def _columns(trajectory: Json, agent: Json, extra: Json) -> Json:
    cells = {**extra, "agent": agent.get("name"), "session_id": trajectory.get("session_id")}
    return {
        name: cell
        for name, cell in cells.items()
        if isinstance(cell, str | int | float) and len(str(cell)) <= _LONGEST_CELL and name != "success"
    }


def _add_step(fields: Json, step: _Step, agent: Json, time: float | None) -> None:
    message = {"role": step.source, "content": _text(step.message), **marks_in(step.own)}
    calls = list(map(_tool_call, step.tool_calls)) if step.source == "agent" else []
    if step.source == "agent":
        reply = {
            "reasoning_content": step.reasoning_content,
            "tool_calls": calls,
            "name": step.own.get("actor"),
        }
        fields["messages"].append(message | reply | {"role": "assistant"})
        if step.own.get("is_step") is not False:
            fields["steps"].append(_figures(step, agent, time))
            fields["calls"] += calls
    elif message["content"] or not step.observation:
        fields["messages"].append(message)
    fields["messages"] += _results(step, bool(calls))


def _tool_call(written: Json) -> Json:
    call, own = _ToolCall.read(written), _own(written)
    if not call.name:
        raise UsageError("A tool call has no function_name.")
    return call.model_dump() | own | ({"error": own["failed"]} if "failed" in own else {})


def _figures(step: _Step, agent: Json, time: float | None) -> Json:
    return {
        "time": time,
        "model": step.model_name or agent.get("model_name"),
        "input_tokens": step.metrics.get("prompt_tokens"),
        "output_tokens": step.metrics.get("completion_tokens"),
        "cost": step.metrics.get("cost_usd"),
        **step.own,
    }


def _results(step: _Step, has_calls: bool) -> Iterator[Json]:
    """One that names no call answers the first that has no result. With no calls, it is only heard."""
    observation = step.observation
    results = _Observation.read(observation).results or ([observation] if "content" in observation else [])
    for result in results:
        own, text = _own(result), _text(result.get("content"))
        if not text and result.get("subagent_trajectory_ref"):
            text = "[sub-agent]"
        if has_calls or "id" in own:
            holders = [result, table(result, "extra"), step.extra if len(results) == 1 else {}]
            failed = next((one[flag] for one in holders for flag in _ERROR_FLAGS if flag in one), None)
            call_id = own.get("id", result.get("source_call_id"))
            yield {
                "role": "tool",
                "tool_call_id": call_id,
                "content": text,
                "is_error": failed,
                **marks_in(own),
            }
        elif text:
            yield {"role": "system" if step.source == "system" else "user", "content": text}


def marks_in(own: Json) -> Json:
    return {name: own[name] for name in _MESSAGE_MARKS if name in own}


def _text(content: Any) -> str:
    """A picture or a sound is named, and its file is not opened."""
    if isinstance(content, list):
        return "\n".join(map(_part_text, content))
    return content if isinstance(content, str) else "" if content is None else to_json(content)


def _part_text(part: Any) -> str:
    if not isinstance(part, dict) or "type" not in part:
        return _text(part)
    return _text(part.get("text")) if part["type"] == "text" else f"[{excerpt(str(part['type']), 40)}]"


def _time(step: Json) -> float | None:
    """A time with no zone is taken as UTC, so that it reads the same on every machine."""
    with suppress(KeyError, TypeError, ValueError):
        moment = datetime.fromisoformat(step["timestamp"])
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _own(holder: Json) -> Json:
    return table(table(holder, "extra"), "headway")
