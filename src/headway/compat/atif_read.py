"""A trajectory in ATIF as the fields of a line of `export --format episodes`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import clean, excerpt, to_json

# Where Harbor's agents say that a tool failed. ATIF itself has no field for it.
_ERROR_FLAGS = ("is_error", "tool_result_is_error")
_LONGEST_CELL = 200

Json = dict[str, Any]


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
    for number, step in enumerate(steps, 1):
        try:
            _add_step(fields, step, agent, min(times, default=0))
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
    steps = _objects(trajectory, "steps")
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


def _add_step(fields: Json, step: Json, agent: Json, started: float) -> None:
    source, text = step.get("source"), _text(step.get("message"))
    if source not in ("system", "user", "agent"):
        raise UsageError(f"Its source must be system, user or agent, not {excerpt(to_json(source), 40)}.")
    calls = _objects(step, "tool_calls") if source == "agent" else []
    if source == "agent":
        fields["messages"].append(_reply(step, text, calls))
        fields["steps"].append(_figures(step, agent, started))
        fields["calls"] += map(_call_figures, calls)
    elif text or not step.get("observation"):
        fields["messages"].append(
            {"role": source, "content": text, "attachments": _own(step).get("attachments")}
        )
    fields["messages"] += _results(step, bool(calls))


def _reply(step: Json, text: str, calls: list[Json]) -> Json:
    asked = [
        {
            "id": _own(call).get("id", call.get("tool_call_id", call.get("id"))),
            "name": _name_of(call),
            "arguments": _own(call).get("arguments", call.get("arguments")),
        }
        for call in calls
    ]
    return {
        "role": "assistant",
        "content": text,
        "reasoning_content": step.get("reasoning_content"),
        "tool_calls": asked,
        "name": _own(step).get("actor"),
    }


def _name_of(call: Json) -> str:
    name = call.get("function_name", call.get("name"))
    if not isinstance(name, str) or not name:
        raise UsageError("A tool call has no function_name.")
    return name


def _figures(step: Json, agent: Json, started: float) -> Json:
    metrics, time = table(step, "metrics"), _time(step)
    model = step.get("model_name") or agent.get("model_name")
    return {
        "time": None if time is None else time - started,
        "model": clean(model) if isinstance(model, str) else None,
        "input_tokens": metrics.get("prompt_tokens"),
        "output_tokens": metrics.get("completion_tokens"),
        "cost": metrics.get("cost_usd"),
        **_own(step),
    }


def _call_figures(call: Json) -> Json:
    own = _own(call)
    figures = {"name": _name_of(call), "started": own.get("started"), "seconds": own.get("seconds")}
    return figures | ({"error": own["failed"]} if "failed" in own else {})


def _results(step: Json, has_calls: bool) -> Iterator[Json]:
    """One that names no call answers the first that has no result. With no calls, it is only heard."""
    observation = table(step, "observation")
    results = _objects(observation, "results") or ([observation] if "content" in observation else [])
    for result in results:
        own, text = _own(result), _text(result.get("content"))
        if not text and result.get("subagent_trajectory_ref"):
            text = "[sub-agent]"
        if has_calls or "id" in own:
            holders = [result, table(result, "extra"), table(step, "extra") if len(results) == 1 else {}]
            failed = next((one[flag] for one in holders for flag in _ERROR_FLAGS if flag in one), None)
            call_id = own.get("id", result.get("source_call_id"))
            message = {"role": "tool", "tool_call_id": call_id, "content": text, "is_error": failed}
            yield message | {"attachments": own.get("attachments")}
        elif text:
            yield {"role": "system" if step["source"] == "system" else "user", "content": text}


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


def _objects(holder: Json, name: str) -> list[Json]:
    listed = holder.get(name) or []
    if not isinstance(listed, list) or not all(isinstance(one, dict) for one in listed):
        raise UsageError(f"Its {name} must be a list of JSON objects.")
    return listed


def _own(holder: Json) -> Json:
    return table(table(holder, "extra"), "headway")
