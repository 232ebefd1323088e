"""Read the details that Headway keeps with a step, apart from the user's notes.

Store format 1 kept both together, so a detail of an earlier run may be anything that a user noted.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headway.core.records import Step
from headway.core.sandbox import USED_DIRECTLY

Details = Mapping[str, Any] | None


def refusals_in(details: Details) -> list[dict[str, Any]]:
    return list_in(details, "refused", {"action", "thought", "reason"})


def view_in(details: Details) -> str:
    """What the task's `observe` gave."""
    view = (details or {}).get("observed")
    return view if isinstance(view, str) else ""


def table_in(details: Details, name: str, keys: set[str]) -> dict[str, Any] | None:
    """The detail of that name, if it is a dict with these keys."""
    detail = (details or {}).get(name)
    return detail if _has_keys(detail, keys) else None


def list_in(details: Details, name: str, keys: set[str]) -> list[dict[str, Any]]:
    detail = (details or {}).get(name)
    return detail if isinstance(detail, list) and all(_has_keys(item, keys) for item in detail) else []


def shown_notes(step: Step) -> dict[str, Any]:
    """Details and notes as the export has them. A result's `length` tells where it is in the observation."""
    tools = [{"name": one.name, "ok": one.error is None, "length": len(one.result)} for one in step.calls]
    details = {name: one for name, one in (step.details or {}).items() if name != USED_DIRECTLY}
    return {**details, **({"tools": tools} if tools else {}), **(step.notes or {})}


def _has_keys(value: object, keys: set[str]) -> bool:
    return isinstance(value, dict) and keys <= value.keys()
