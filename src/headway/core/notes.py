"""Read the notes that Headway keeps with a step. A user's code may keep anything under the same names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Notes = Mapping[str, Any] | None


def refusals_in(notes: Notes) -> list[dict[str, Any]]:
    return _list_in(notes, "refused", {"action", "thought", "reason"})


def tool_calls_in(notes: Notes) -> list[dict[str, Any]]:
    return _list_in(notes, "tools", {"name", "ok", "length"})


def view_in(notes: Notes) -> str:
    """What the task's `observe` gave."""
    view = (notes or {}).get("observed")
    return view if isinstance(view, str) else ""


def table_in(notes: Notes, name: str, keys: set[str]) -> dict[str, Any] | None:
    """The note of that name, if it is a dict with these keys."""
    note = (notes or {}).get(name)
    return note if _has_keys(note, keys) else None


def _list_in(notes: Notes, name: str, keys: set[str]) -> list[dict[str, Any]]:
    note = (notes or {}).get(name)
    return note if isinstance(note, list) and all(_has_keys(item, keys) for item in note) else []


def _has_keys(value: object, keys: set[str]) -> bool:
    return isinstance(value, dict) and keys <= value.keys()
