"""A planner's plan: the tasks that are waiting, and what came of those that were tried."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

# Where the task does not say what is done, this word makes a repeat a new task.
AGAIN = "again"
_AGAIN = re.compile(rf"{AGAIN}:? +", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Item:
    """One task of a plan, which is one action. Two that differ only in case or spacing are the same."""

    key: str
    action: str = field(compare=False)
    again: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, written: str) -> Item:
        repeat = _AGAIN.match(written)
        action = written[repeat.end() :] if repeat else written
        return cls("".join(action.casefold().split()).rstrip("."), action, bool(repeat))


class Plan:
    """Only `finish` takes a task out. One that fails twice alike is set aside, behind the rest."""

    def __init__(self) -> None:
        self.waiting: list[Item] = []
        self.aside: list[Item] = []
        self.done: list[tuple[Item, str]] = []
        # Those that have failed since anything was last done, and so would fail again.
        self.failed: dict[Item, str] = {}
        self._failures: set[tuple[Item, str]] = set()

    @property
    def can_go_on(self) -> bool:
        return bool(self.waiting) and self.waiting[0] not in self.failed

    def put_first(self, items: list[Item]) -> None:
        self.waiting = items + [item for item in self.waiting if item not in items]
        self.aside = [item for item in self.aside if item not in items]

    def finish(self, item: Item, answer: str | None = None) -> None:
        """With no answer, it was found to be done without being tried."""
        (self.waiting if item in self.waiting else self.aside).remove(item)
        if answer is not None:
            self.done.append((item, answer))
            self.failed.clear()

    def fail(self, item: Item, answer: str) -> None:
        self.failed[item] = answer
        if (item, answer) in self._failures:
            self.waiting.remove(item)
            if item not in self.aside:
                self.aside.append(item)
        self._failures.add((item, answer))

    def was_done(self, item: Item) -> bool:
        return any(item == earlier for earlier, _ in self.done)

    def actions(self) -> list[str]:
        return [item.action for item in (*self.waiting, *self.aside)]
