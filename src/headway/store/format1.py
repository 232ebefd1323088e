"""Stores of format 1. Format 2 only adds to it, so its rows stay as they are.

A command that reads leaves the file alone. The first write upgrades it: see upgrades.py.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from headway.core.details import DEFAULTS
from headway.core.journal import TOOL, Entry
from headway.core.records import Call, Step
from headway.store.schema import OVERVIEWS, TABLES_SINCE_2

_ADDED_COLUMNS = {
    "episodes": (
        *("details", "measured INTEGER", "started REAL", "seconds REAL", "instance INTEGER"),
        *("case_id", "case_key TEXT", "case_body"),
    ),
    "calls": ("started INTEGER", "model TEXT"),
    "steps": ("details", "reward REAL", "time INTEGER"),
}
# No run in this format has a later version of the rules.
LAST_RULES_VERSION = 2
# How a step's notes name the tools that it called, as a pattern for LIKE.
TOOLS_NOTE = '%"tools":[{"name":%'


def migrate(db: sqlite3.Connection) -> None:
    for table, columns in _ADDED_COLUMNS.items():
        for column in columns:
            db.execute(f"ALTER TABLE main.{table} ADD COLUMN {column}")
    for statement in f"{TABLES_SINCE_2};CREATE TABLE IF NOT EXISTS {OVERVIEWS}".split(";"):
        db.execute(statement)


def read_as_format_2(db: sqlite3.Connection) -> None:
    """Through temporary views and tables, which only this connection sees."""
    for table, added in _ADDED_COLUMNS.items():
        columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        columns += [f"NULL AS {column.split()[0]}" for column in added]
        columns += [] if table == "episodes" else ["rowid AS rowid"]
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT {', '.join(columns)} FROM main.{table}")
    for statement in TABLES_SINCE_2.replace("CREATE TABLE", "CREATE TEMP TABLE").split(";"):
        db.execute(statement)


def split_notes(both: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tell the user's notes from Headway's details, by their names and shapes."""
    details = {name: value for name, value in both.items() if _is_detail(name, value)}
    return {name: value for name, value in both.items() if name not in details}, details


def _is_detail(name: str, value: Any) -> bool:
    match name, value:
        case "observed" | "warning", str():
            return True
        case ("imposed" | "out_of_tokens" | "gave_up", True) | ("gave_up", str()) | ("unusable_calls", int()):
            return True
        case ("mark", {"verdict": str(), "answer": _, "reason": _}) | ("trimmed", {"dropped": int()}):
            return True
        case "level", {"floor": _, "things": _, "goal": _, "start": _}:
            return True
        case "world", {"tiles": _, "holders": _, "done": _}:
            return True
        case "refused" | "tools", [_, *_]:
            keys = {"action", "thought", "reason"} if name == "refused" else {"name", "ok", "length"}
            return all(isinstance(item, dict) and keys <= item.keys() for item in value)
    return name not in (*DEFAULTS, "trimmed", "level", "world", "tools")


def has_tools_note(step: Step) -> bool:
    return not step.calls and "tools" in step.details.extras


def calls_of(step: Step, entries: Iterable[Entry]) -> tuple[Call, ...]:
    """Format 1 has a tool's result in the observation, and its arguments and duration in the journal."""
    made = [
        entry
        for entry in entries
        if entry.kind.startswith(TOOL)
        and entry.branch.rpartition("/")[0] == step.actors_branch
        and (entry.nested_step or entry.step) == step.number
    ]
    made.sort(key=lambda entry: int(entry.branch.rpartition("/")[2]))
    calls, start = [], 0
    for note in step.details.extras["tools"]:
        start += len("RESPONSE ")
        result = step.observation[start : start + note["length"]]
        start += note["length"] + 1
        # A call with bad arguments, or of a nested agent, has no entry.
        entry = next((one for one in made if one.finished and one.answer[0] == result), None)
        made = [one for one in made if one is not entry]
        arguments, seconds = (entry.request[0], entry.seconds) if entry else ({}, None)
        error = None if note["ok"] else result
        calls.append(Call(note["name"], arguments, result, error, seconds, None, step.number))
    return tuple(calls)
