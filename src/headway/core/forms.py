"""The form of a task's actions: a pattern or a list, less whatever the guard has ruled out."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random

from headway.core import patterns
from headway.core.errors import UsageError
from headway.core.patterns import is_full_match
from headway.core.text import clean

# Taking a word out of a pattern recurses once a letter. The guard still refuses longer ones.
_LONGEST_EXCLUDED = 80


@dataclass(frozen=True, slots=True)
class Form:
    """Actions that match `pattern` in full, or else are one of `choices`, and are not `excluded`."""

    pattern: str | None = None
    choices: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "choices", tuple(self.choices))
        object.__setattr__(self, "excluded", tuple(self.excluded))
        if self.pattern is not None:
            patterns.parse(self.pattern)

    def fits(self, action: str) -> bool:
        """Whether the action has the right shape, excluded or not."""
        if self.pattern is None:
            return action in self.choices
        return is_full_match(_compiled(self.pattern), action)

    def sample(self, random: Random) -> str:
        """One allowed action."""
        tree = allowed(self)
        if tree is None:
            raise UsageError("The task's action_form allows no action here.")
        return patterns.sample(tree, random)


def read_form(stated: object) -> Form | None:
    """The form that a task means by its `action_form`."""
    if stated is None or isinstance(stated, Form):
        return stated
    if isinstance(stated, re.Pattern):
        stated = stated.pattern
    if isinstance(stated, str):
        return _pattern_form(stated)
    if not isinstance(stated, Iterable):
        raise UsageError(f"A task's action_form is a pattern or a list of actions, not {stated!r}.")
    choices = [clean(str(choice)) for choice in stated]
    # A set's order changes from process to process, and would not replay.
    return Form(choices=tuple(sorted(choices) if isinstance(stated, set | frozenset) else choices))


def excluding(form: Form, actions: Iterable[str]) -> Form:
    listed = form.pattern is None
    fitting = {one for one in actions if (listed or len(one) <= _LONGEST_EXCLUDED) and form.fits(one)}
    return replace(form, excluded=tuple(sorted(fitting.union(form.excluded))))


@lru_cache(maxsize=64)
def allowed(form: Form) -> patterns.Node | None:
    """Every allowed action as one tree, or None if there is none."""
    if form.pattern is not None:
        return patterns.without(patterns.parse(form.pattern), form.excluded)
    options = tuple(patterns.literal(choice) for choice in form.choices if choice not in form.excluded)
    return patterns.Either(options) if options else None


@lru_cache(maxsize=256)
def _pattern_form(pattern: str) -> Form:
    return Form(pattern)


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
