"""Review a game of Hangman."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from headway.core.records import Opening, Step
from headway.tasks.hangman.game import LETTERS, best_letter, candidates, masked, standing_in
from headway.tasks.reviews import Remark, information


def contradictions(opening: Opening, steps: Sequence[Step]) -> Iterator[str | None]:
    """Only a letter that was tried before goes against what the player was told."""
    tried: set[str | None] = set()
    for letter in map(_letter, steps):
        yield letter and (f"the answer to {letter}" if letter in tried else "")
        tried.add(letter)


def remarks(opening: Opening, steps: Sequence[Step]) -> Iterator[Remark]:
    standing = standing_in(opening.text)
    assert standing is not None
    for step in steps:
        before, best, letter = candidates(standing), best_letter(standing), _letter(step)
        standing = (step.valid and standing_in(step.observation)) or standing
        bits = [information(masked(word, one) for word in before) for one in (best, letter or "")]
        yield Remark(len(candidates(standing)), best, bits[1] if letter else None, bits[0])


def _letter(step: Step) -> str | None:
    letter = (step.action or "").strip().lower()
    return letter if letter in LETTERS else None
