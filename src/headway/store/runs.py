"""The runs in a store: add them, find them, and read their totals."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from headway.core.errors import StoreError, UsageError
from headway.core.keys import hide_keys, put_back
from headway.core.messages import NO_USAGE, Usage
from headway.core.records import Tally
from headway.core.text import clean, to_json
from headway.store.calls import PAID, PRESUMED, REUSED
from headway.store.episodes import TALLY_COLUMNS, Record, read_record
from headway.store.schema import (
    NO_EPISODE,
    RUN_TABLES,
    UNSTATED_SETTINGS,
    Location,
    connect,
    explained,
    store_path,
    transaction,
)
from headway.store.writer import Rows, insert_rows

_LISTED_WHEN_UNKNOWN = 5


@dataclass(frozen=True, slots=True)
class RunRow:
    id: int
    # Runs that one command started share a batch.
    batch: int
    created: float
    settings: dict[str, Any]
    # Why it last stopped early, if it did.
    stopped: str | None
    # The keys that an earlier version stored with it. `settings` has only references to them.
    old_keys: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def settings_to_play(self) -> dict[str, Any]:
        settings: dict[str, Any] = put_back(self.settings, self.old_keys)
        return settings


@dataclass(slots=True)
class Spending:
    """What a run paid for. Replies that it reused from another run are counted apart."""

    calls: int = 0
    input: int = 0
    output: int = 0
    # The dollars of the calls whose price was known, and the tokens of the others.
    priced: float = 0.0
    unpriced: Usage = NO_USAGE
    unpriced_calls: int = 0
    reused: int = 0
    # What calls that were lost on the way may have cost. Only budgets count it.
    presumed_dollars: float = 0.0
    presumed_tokens: int = 0


class Store:
    def __init__(self, path: Location = None, create: bool = False, read_only: bool = False) -> None:
        self.path = store_path(path)
        self._db = connect(self.path, create)
        self._db.execute(f"PRAGMA query_only = {read_only}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def add_runs(
        self, all_settings: Sequence[dict[str, Any]], first_rows: Callable[[int], Rows] | None = None
    ) -> list[int]:
        """Add one batch of runs. `first_rows` gives what a run starts with, as a fork does."""
        with explained(self.path), transaction(self._db):
            (batch,) = self._db.execute("SELECT coalesce(max(batch), 0) + 1 FROM runs").fetchone()
            insert = "INSERT INTO runs (batch, created, settings) VALUES (?, ?, ?)"
            texts = [to_json(hide_keys(settings)[0]) for settings in all_settings]
            added = [self._db.execute(insert, (batch, time.time(), text)) for text in texts]
            runs = [cursor.lastrowid or 0 for cursor in added]
            for run in runs:
                insert_rows(self._db, first_rows(run) if first_rows else {})
            return runs

    def set_settings(self, run: int, settings: dict[str, Any]) -> None:
        hidden, keys = hide_keys(settings)
        text = to_json(hidden)
        # A key that an earlier version stored stays, as its owner may have no other copy.
        if kept := dict(self.find(run).old_keys.items() & keys.items()):
            text = json.dumps(put_back(json.loads(text), kept))
        with explained(self.path):
            self._db.execute("UPDATE runs SET settings = ? WHERE id = ?", (text, run))

    def delete(self, run: int) -> None:
        with explained(self.path):
            self._db.execute("PRAGMA secure_delete = ON")
            with transaction(self._db):
                for table in (*RUN_TABLES, "overviews"):
                    self._db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
                self._db.execute("DELETE FROM runs WHERE id = ?", (run,))

    def restart(self, run: int, episode: int) -> None:
        """Erase an episode's record. What its calls cost stays in the run's totals."""
        with explained(self.path), transaction(self._db):
            self._disown_calls(run, episode, -1)
            for table in ("texts", "steps", "episodes"):
                self._db.execute(f"DELETE FROM {table} WHERE run = ? AND episode = ?", (run, episode))

    def replace_episode(self, run: int, episode: int, rows: Rows) -> None:
        with explained(self.path), transaction(self._db):
            for table in ("texts", "calls", "steps"):
                self._db.execute(f"DELETE FROM {table} WHERE run = ? AND episode = ?", (run, episode))
            insert_rows(self._db, rows)

    def purge(self) -> None:
        """Drop what is only cached, and every byte of what was deleted, in the file and in its log."""
        with explained(self.path):
            self._db.execute("DELETE FROM replies")
            self._db.execute("DELETE FROM overviews")
            self._db.execute("VACUUM")
            (busy, *_) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise StoreError(f"Another program is reading {self.path}. Close it, and try again.")

    def forget_last_calls(self, run: int, episode: int, count: int) -> None:
        with explained(self.path):
            self._disown_calls(run, episode, count)

    def cached_reply(self, key: bytes) -> str | None:
        return next(
            (reply for (reply,) in [*self._rows("SELECT reply FROM replies WHERE key = ?", key)]), None
        )

    def set_stopped(self, run: int, reason: str | None) -> None:
        with explained(self.path):
            self._db.execute("UPDATE runs SET stopped = ? WHERE id = ?", (reason, run))

    def runs(self) -> list[RunRow]:
        return self._runs("ORDER BY id")

    def find(self, run: str | int | None = None) -> RunRow:
        """The run with this id, or else the latest."""
        latest = run is None or run == "latest"
        found = self._runs("ORDER BY id DESC LIMIT 1") if latest else self._runs("WHERE id = ?", str(run))
        if found:
            return found[0]
        recent = [str(row.id) for row in self._runs("ORDER BY id DESC LIMIT ?", _LISTED_WHEN_UNKNOWN)]
        if not recent:
            raise UsageError(f"There are no runs in {self.path}. Start one with `headway run`.")
        raise UsageError(
            f"There is no run {run!r} in {self.path}. The latest: {', '.join(recent)}. See `headway runs`."
        )

    def record(self, run: int, episode: int, with_calls: bool = True) -> Record:
        with explained(self.path):
            return read_record(self._db, run, episode, with_calls)

    def tallies(self, run: int) -> Iterator[tuple[int, int, Tally]]:
        """The number, seed and totals of each episode that has begun."""
        query = f"SELECT episode, seed, {TALLY_COLUMNS} FROM episodes WHERE run = ? ORDER BY episode"
        for episode, seed, outcome, error, *totals in self._rows(query, run):
            yield episode, seed, Tally(outcome, error and clean(error), *totals)

    def spending(self, run: int) -> Spending:
        query = (
            "SELECT billing, cost IS NULL, count(*), total(cost), sum(input_tokens), sum(output_tokens),"
            " sum(cache_read), sum(cache_write) FROM calls WHERE run = ? AND kind = '' GROUP BY 1, 2"
        )
        spending = Spending()
        for billing, unpriced, calls, cost, *tokens in self._rows(query, run):
            if billing == REUSED:
                spending.reused += calls
            elif billing == PRESUMED:
                spending.presumed_dollars += cost
                spending.presumed_tokens += tokens[0] + tokens[1]
            if billing != PAID:
                continue
            spending.calls += calls
            spending.input += tokens[0]
            spending.output += tokens[1]
            # The order of a sum differs from run to run, and its last digits with it.
            spending.priced += round(cost, 12)
            if unpriced:
                spending.unpriced_calls, spending.unpriced = calls, Usage(*tokens)
        return spending

    def usage_by_episode(self, run: int) -> dict[int, tuple[int, float | None]]:
        """Tokens and dollars, of reused replies too. The dollars are None if any call's are unknown."""
        query = (
            "SELECT episode, sum(input_tokens + output_tokens),"
            " iif(count(cost) = count(*), total(cost), NULL)"
            " FROM calls WHERE run = ? AND kind = '' GROUP BY episode"
        )
        return {episode: (tokens, cost) for episode, tokens, cost in self._rows(query, run)}

    def tokens_after(self, run: int, episode: int, step: int) -> int:
        query = (
            "SELECT total(input_tokens + output_tokens) FROM calls WHERE run = ? AND episode = ? AND step > ?"
        )
        return self._number(query, run, episode, step)

    def steps_played(self, run: int) -> int:
        return self._number("SELECT total(steps) FROM episodes WHERE run = ?", run)

    def unreadable_answers(self, run: int) -> int:
        """Scored episodes that ended on a reply with no action, or on an answer that could not be read."""
        query = (
            "SELECT count(*) FROM episodes CROSS JOIN steps USING (run, episode)"
            " WHERE run = ? AND outcome != 'error' AND error IS NULL AND parent IS NULL"
            " AND steps.number = episodes.steps AND (action IS NULL OR outcome = 'failed' AND NOT valid)"
        )
        return self._number(query, run)

    def longest_unfinished(self, run: int) -> int:
        query = (
            "SELECT max(steps.number) FROM episodes CROSS JOIN steps USING (run, episode)"
            " WHERE run = ? AND outcome IS NULL AND parent IS NULL"
        )
        return self._number(query, run)

    def kept_overview(self, run: int, version: int) -> dict[str, Any] | None:
        found = [*self._rows("SELECT body FROM overviews WHERE run = ? AND version = ?", run, version)]
        return json.loads(found[0][0]) if found else None

    def keep_overview(self, run: int, version: int, overview: dict[str, Any]) -> None:
        with explained(self.path):
            self._db.execute("REPLACE INTO overviews VALUES (?, ?, ?)", (run, version, to_json(overview)))

    def drop_overview(self, run: int) -> None:
        with explained(self.path):
            self._db.execute("DELETE FROM overviews WHERE run = ?", (run,))

    def progress_by_step(self, run: int) -> dict[int, float]:
        """For each step, the sum of the progress of the scored episodes that got that far."""
        query = (
            "SELECT steps.number, total(steps.progress) FROM episodes JOIN steps USING (run, episode)"
            " WHERE run = ? AND outcome != 'error' AND parent IS NULL GROUP BY steps.number"
        )
        return dict(self._rows(query, run))

    def _disown_calls(self, run: int, episode: int, last: int) -> None:
        self._db.execute(
            "UPDATE calls SET episode = ?, request = NULL, wishes = NULL, answer = NULL, details = NULL"
            " WHERE rowid IN"
            " (SELECT rowid FROM calls WHERE run = ? AND episode = ? ORDER BY rowid DESC LIMIT ?)",
            (NO_EPISODE, run, episode, last),
        )

    def _number(self, query: str, *values: object) -> int:
        ((number,),) = self._rows(query, *values)
        return int(number or 0)

    def _runs(self, clause: str, *values: object) -> list[RunRow]:
        rows = self._rows(f"SELECT id, batch, created, settings, stopped FROM runs {clause}", *values)
        found = []
        for run, batch, created, text, stopped in rows:
            settings, old_keys = hide_keys(UNSTATED_SETTINGS | json.loads(text))
            found.append(RunRow(run, batch, created, settings, stopped and clean(stopped), old_keys))
        return found

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with explained(self.path):
            yield from self._db.execute(query, values)
