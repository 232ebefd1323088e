"""Review a game of Wordle."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from headway.core.records import Opening, Step
from headway.tasks.reviews import Remark, information
from headway.tasks.wordle.rules import marks
from headway.tasks.wordle.solver import Clues, best_guess, candidates, clues_in, length_in


def contradictions(opening: Opening, steps: Sequence[Step]) -> Iterator[str | None]:
    clues: Clues = ()
    for step in steps:
        fresh = clues_in(step.observation) if step.valid else ()
        broken = [guess for word, _ in fresh for guess, marked in clues if marks(word, guess) != marked]
        yield f"the marks of {broken[0]}" if broken else "" if fresh else None
        clues += fresh


def remarks(opening: Opening, steps: Sequence[Step]) -> Iterator[Remark]:
    length, clues = length_in(opening.instructions), Clues()
    for step in steps:
        before, best = candidates(length, clues), best_guess(length, clues)
        fresh = clues_in(step.observation) if step.valid else ()
        clues += fresh
        bits = [information(marks(word, guess) for word in before) for guess in (best, *dict(fresh))]
        yield Remark(len(candidates(length, clues)), best, bits[1] if fresh else None, bits[0])
