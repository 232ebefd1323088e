"""Bring a store of format 1 or 2 to today's. Nothing else knows the earlier formats.

Format 2 only added to format 1, so a store of format 2 may hold rows of both. No stored text is changed or
masked here, since a key's owner may have no other copy of it. A row that changes refers to a new text.
"""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any

from headway.core.details import DEFAULTS
from headway.core.journal import MODEL, SCORE_BRANCH, TOOL, Entry
from headway.core.messages import Message, Request, ToolCall
from headway.core.options import MOST_EPISODES, RUN_OPTIONS
from headway.core.task_info import SOLE_ACTOR
from headway.core.tree import Link, Tree
from headway.store.calls import CallCodec, CallRow, write_link, write_unanswered
from headway.store.episodes import rows_of, stored_texts
from headway.store.schema import create_tables
from headway.store.texts import Reference, Texts
from headway.store.writer import Collected, insert_rows

# What a run's settings meant by leaving these out.
_UNSTATED_SETTINGS: dict[str, Any] = {
    "rules_version": 1,
    "instances": MOST_EPISODES,
    "left_out": {},
    "scorers": {},
    "unfinished_scorers": [],
    **dict.fromkeys(("model_judged", "action_is_answer", "mixes_rules", "own_client", "swaps_model"), False),
    **dict.fromkeys(("selection", "search", "cases_digest", "every_case")),
    **{name: option.default for name, option in RUN_OPTIONS.items()},
}
_GENERATIONS = ("chat/completions", "responses", "messages")


def migrate(db: sqlite3.Connection) -> None:
    _reshape(db)
    for run, text in db.execute("SELECT id, config FROM runs").fetchall():
        settings = _UNSTATED_SETTINGS | json.loads(text)
        settings.pop("task_tools", None)
        db.execute("UPDATE runs SET config = ? WHERE id = ?", (_unmasked_json(settings), run))
    for run, episode in db.execute("SELECT run, episode FROM episodes").fetchall():
        # An episode whose texts are damaged stays as it is, and does not keep the others from being read.
        with suppress(zlib.error):
            _Episode(db, run, episode).migrate()


def _reshape(db: sqlite3.Connection) -> None:
    """Add the tables, columns and indexes that a new store has."""
    # An earlier Headway that still has the file open now fails before it can write.
    db.execute("ALTER TABLE runs RENAME COLUMN settings TO config")
    db.execute("ALTER TABLE calls RENAME COLUMN wishes TO options")
    db.execute("DROP TABLE IF EXISTS overviews")
    db.execute("DROP INDEX steps_by_episode")
    db.execute(
        "DELETE FROM steps WHERE rowid NOT IN"
        " (SELECT max(rowid) FROM steps GROUP BY run, episode, branch, number)"
    )
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    columns = "SELECT name, type FROM pragma_table_info(?)"
    with closing(sqlite3.connect(":memory:")) as new:
        create_tables(new)
        for name, definition in new.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"):
            if name not in present:
                db.execute(definition)
            known = dict(db.execute(columns, (name,)))
            for column, kind in new.execute(columns, (name,)):
                if column not in known:
                    db.execute(f"ALTER TABLE {name} ADD COLUMN {column} {kind}")


def _unmasked_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=asdict)


class _Unmasked(Texts):
    _to_json, _clean = staticmethod(_unmasked_json), staticmethod(lambda text: text)

    def add(self, text: str, within: str = "", holding: Sequence[str] = ()) -> Reference:
        return self._add_masked(text, within, holding)

    def add_json(self, value: Any) -> Reference:
        """The migration reads again what it has added."""
        reference = self._add_masked(text := self._json_text(value))
        if isinstance(reference, int):
            self._items[reference] = text
        return reference

    def read(self, reference: Reference) -> str:
        return self._as_stored(reference)


class _Episode:
    """It reads all before it writes anything."""

    def __init__(self, db: sqlite3.Connection, run: int, episode: int) -> None:
        self._db, self._key, self._sink = db, (run, episode), Collected()
        self._texts = _Unmasked(*stored_texts(db, run, episode))
        self._texts.write_to(self._sink, run, episode)

    def migrate(self) -> None:
        ((notes, details, measured, instance, error, steps),) = self._rows(
            "notes, details, measured, instance, error, steps", "episodes"
        )
        calls = self._rows(f"rowid, {', '.join(CallRow._fields)}", "calls", "ORDER BY rowid")
        rows = {rowid: self._call_row(CallRow(*row)) for rowid, *row in calls}
        entries = list(map(CallCodec(self._texts).read, rows.values()))
        if measured is None and details is None:  # Format 1 kept both as notes, and took progress as stated.
            notes, details = map(self._add, _split_notes(self._texts.read_json(notes) or {}))
            measured = True
        ending = self._texts.read_json(details) or {}
        played = _conversation_calls(entries)
        unanswered = _unanswered(played, ending, error, steps + 1)
        if instance is None:
            unanswered += self._requests_with_last_results([*played, *unanswered], steps + 1)
        else:
            _link_in_line([*played, *unanswered])
        if ending.pop("closing_messages", None):
            details = self._add(ending)
        stored_unanswered = write_unanswered(self._texts, unanswered)
        changed_steps = self._steps_of_format_1(entries)
        self._texts.flush()
        insert_rows(self._db, self._sink.rows)
        self._db.executemany(
            "UPDATE calls SET request = ?, options = ?, details = ?, speaker = ?, link = ? WHERE rowid = ?",
            [
                (row.request, row.options, row.details, entry.speaker, write_link(entry.link), rowid)
                for (rowid, row), entry in zip(rows.items(), entries, strict=True)
                if entry.kind == MODEL
            ],
        )
        self._db.executemany("UPDATE steps SET notes = ?, details = ? WHERE rowid = ?", changed_steps)
        self._db.execute(
            "UPDATE episodes SET notes = ?, details = ?, measured = ?, unanswered = ?"
            " WHERE run = ? AND episode = ?",
            (notes, details, measured, stored_unanswered, *self._key),
        )

    def _call_row(self, row: CallRow) -> CallRow:
        if row.kind != MODEL:
            return row
        options, details = (self._texts.read_json(text) or {} for text in (row.options, row.details))
        if details.get("finish") in ("rejected", "overflow") and not row.output_tokens:
            details.setdefault("error", details.pop("reasoning", None))
            row = row._replace(details=self._add(details))
        if "foreign" not in options:
            return row
        kind, fields, *_ = options.pop("foreign")
        options["envelope"] = [kind, fields, kind in _GENERATIONS]
        items = json.loads(str(row.request))
        for item in items:
            # The fingerprint of a proxied message was kept as its echo.
            if len(item) == 3 and "echo" in (extras := self._texts.read_json(item[2])):
                extras["unread"] = extras.pop("echo")
                item[2] = self._add(extras)
        return row._replace(request=_unmasked_json(items), options=self._add(options))

    def _requests_with_last_results(self, entries: list[Entry], step: int) -> list[Entry]:
        """Link the calls. Where a stop kept a request from being stored, only a step has its results."""
        tree, requests = Tree(), []
        for entry in entries:
            entry.add_to(tree)
        last_numbers = {entry.branch: entry.number for entry in sorted(entries, key=lambda entry: entry.key)}
        for entry in {entry.step: entry for entry in entries if entry.answer}.values():
            node = tree.nodes[entry.key]
            if node.following or not (node.reply and node.reply.tool_calls and entry.request.envelope):
                continue
            stored = self._rows("result", "tool_calls", f"AND branch = '' AND step = {entry.step:d}")
            results = [self._texts.read(result) for (result,) in stored]
            if any(results) and len(results) == len(node.reply.tool_calls):
                pairs = zip(node.reply.tool_calls, results, strict=True)
                heard = [Message("tool", result, tool_call_id=call.id) for call, result in pairs]
                request = replace(entry.request, messages=(*entry.request.messages, node.reply, *heard))
                last_numbers[entry.branch] += 1
                key = entry.branch, last_numbers[entry.branch]
                requests.append(Entry(*key, step, MODEL, request, speaker=entry.speaker))
                requests[-1].add_to(tree)
        return requests

    def _steps_of_format_1(self, entries: Sequence[Entry]) -> list[tuple[Any, ...]]:
        """Format 1 kept a step's details and its tool calls among its notes."""
        changed = []
        for rowid, branch, actor, number, observation, both in self._rows(
            "rowid, branch, actor, number, observation, notes",
            "steps",
            "AND time IS NULL AND details IS NULL AND notes NOT NULL",
        ):
            notes, details = _split_notes(self._texts.read_json(both))
            if tools := details.pop("tools", None):
                caller = f"{branch}>{actor}" if branch else actor
                journaled = [
                    entry
                    for entry in entries
                    if entry.kind.startswith(TOOL)
                    and entry.finished
                    and entry.branch.rpartition("/")[0] == caller
                    and (entry.nested_step or entry.step) == number
                ]
                self._add_tool_calls((branch, number), tools, self._texts.read(observation), journaled)
            changed.append((self._add(notes), self._add(details), rowid))
        return changed

    def _add_tool_calls(
        self, step: tuple[str, int], tools: list[dict[str, Any]], observation: str, journaled: list[Entry]
    ) -> None:
        """A tool's result is in the observation, and its arguments and duration are in the journal."""
        journaled.sort(key=lambda entry: int(entry.branch.rpartition("/")[2]))
        start = 0
        for place, tool in enumerate(tools):
            start += len("RESPONSE ")
            result = observation[start : start + tool["length"]]
            start += tool["length"] + 1
            # A call with bad arguments, or of a nested agent, has no entry.
            entry = next((entry for entry in journaled if entry.answer[0] == result), None)
            journaled = [other for other in journaled if other is not entry]
            arguments, seconds = (entry.request[0], entry.seconds) if entry else ({}, None)
            texts = self._texts.add_json(arguments), self._texts.add(result)
            self._sink.add(
                "tool_calls", (*self._key, *step, place, tool["name"], *texts, tool["ok"], None, seconds)
            )

    def _rows(self, columns: str, table: str, rest: str = "") -> list[Any]:
        return rows_of(self._db, *self._key, columns, table, rest)

    def _add(self, value: Mapping[str, Any]) -> Reference | None:
        return self._texts.add_json(value) if value else None


def _conversation_calls(entries: Sequence[Entry]) -> list[Entry]:
    """Give the model calls their speakers, and list those that are not a scorer's."""
    asked = [entry for entry in entries if entry.kind == MODEL and entry.request.is_generation]
    for entry in asked:
        entry.speaker = entry.branch.partition("/")[0] if entry.request.envelope else entry.branch
    return [entry for entry in asked if not entry.branch.startswith(SCORE_BRANCH)]


def _link_in_line(entries: list[Entry]) -> None:
    """The actors of an imported log share one conversation."""
    earlier: Entry | None = None
    for entry in entries:
        added = range(len(earlier.request.messages) + 1 if earlier else 0, len(entry.request.messages))
        entry.speaker, entry.link = SOLE_ACTOR, Link(1, earlier.key if earlier else None, added)
        earlier = entry


def _unanswered(played: list[Entry], ending: Mapping[str, Any], error: str | None, step: int) -> list[Entry]:
    """Format 2 kept an imported log's last messages, or a request that failed, as a detail of the ending."""
    last = played[-1] if played else Entry(SOLE_ACTOR, -1, 0, MODEL, Request(()), speaker=SOLE_ACTOR)
    history = [*last.request.messages, last.answer.message] if played else []
    if closing_messages := ending.get("closing_messages"):
        error = None
        messages = history + [
            Message(role, text, tool_call_id=call_id, attachments=attachments)
            for role, text, call_id, *attachments in closing_messages
        ]
    elif shown := ending.get("unanswered"):
        messages = [_as_sent(message, history) for message in shown["messages"]]
    else:
        return []
    request = replace(last.request, messages=tuple(messages))
    return [Entry(last.branch, last.number + 1, step, MODEL, request, speaker=last.speaker, error=error)]


def _as_sent(shown: Mapping[str, Any], history: list[Message]) -> Message:
    """Take the message out of the history if it is there, since its shown form has lost the ids of calls."""
    for place, message in enumerate(history):
        calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
        if (message.role, message.text, calls) == (shown["role"], shown["text"], shown["calls"]):
            return history.pop(place)
    parts = [call.removesuffix(")").partition("(") for call in shown["calls"]]
    return Message(shown["role"], shown["text"], tuple(ToolCall("", name, text) for name, _, text in parts))


def _split_notes(both: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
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
    return name not in (*DEFAULTS, "trimmed", "level", "world", "tools", "unanswered", "closing_messages")
