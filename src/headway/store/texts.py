"""An episode's texts, each stored once.

A reference is a text's number, or "number:start:end" for a part of one, as a thought is of its reply.
"""

from collections.abc import Callable, Iterable
from json import loads
from typing import Any

from headway.core.text import clean, to_json

Reference = int | str


class Texts:
    def __init__(
        self, stored: Iterable[tuple[int, str]] = (), save: Callable[[int, str], object] | None = None
    ) -> None:
        self._bodies = dict(stored)
        self._references: dict[str, Reference] = {body: number for number, body in self._bodies.items()}
        self._next = max(self._bodies, default=0) + 1
        self.save = save

    def add(self, text: str, within: str = "") -> Reference:
        """A reference to the text. `within` is a text, added before, that may hold it."""
        reference = self._references.get(text)
        if reference is not None:
            return reference
        whole = self._references.get(within)
        if isinstance(whole, int) and (start := within.rfind(text)) >= 0:
            reference = f"{whole}:{start}:{start + len(text)}"
        else:
            reference = self._next
            self._next += 1
            if self.save:
                self.save(reference, text)
        self._references[text] = reference
        return reference

    def add_json(self, value: Any) -> Reference:
        return self.add(to_json(value))

    def read(self, reference: Reference) -> str:
        """Without keys, which an earlier version may have stored."""
        if isinstance(reference, int):
            return clean(self._bodies[reference])
        number, start, end = map(int, reference.split(":"))
        return clean(self._bodies[number][start:end])

    def read_optional(self, reference: Reference | None) -> str | None:
        return None if reference is None else self.read(reference)

    def read_json(self, reference: Reference | None) -> Any:
        return None if reference is None else loads(self.read(reference))
