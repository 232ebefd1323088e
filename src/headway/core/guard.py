"""Count an actor's repeated actions, and tell from what it could see when it is going in circles."""

from collections.abc import Callable, Hashable

from headway.core.sandbox import without_times
from headway.core.text import excerpt


class Guard:
    """With a state key, an action is stuck if it was taken in that state before.

    Without one (the key is None), it is stuck if its latest answer was one that it had got before.
    In a sandbox, `changes` counts the states that its files have had. Each new one frees those actions,
    so that tests may always be run again after an edit.
    """

    def __init__(self, changes: Callable[[], int] | None = None) -> None:
        self._changes = changes
        self._changes_seen = 0
        self._stuck: dict[Hashable, dict[str, tuple[int, str]]] = {}
        self._answers: set[tuple[str, str]] = set()

    def record(self, state: Hashable, action: str, step: int, answer: str) -> None:
        self._free_after_change()
        stuck = self._stuck.setdefault(state, {})
        heard = action, without_times(answer) if self._changes else answer
        if state is not None or heard in self._answers:
            stuck[action] = (step, answer)
        else:
            self._answers.add(heard)
            stuck.pop(action, None)

    def objection(self, state: Hashable, action: str) -> str | None:
        """What came of this action before, if it is stuck."""
        self._free_after_change()
        earlier = self._stuck.get(state, {}).get(action)
        if earlier is None:
            return None
        step, answer = earlier
        return f'You already tried "{excerpt(action, 80)}" at step {step}, and got: {excerpt(answer, 300)}'

    def stuck_actions(self, state: Hashable) -> list[str]:
        self._free_after_change()
        return list(self._stuck.get(state, ()))

    def _free_after_change(self) -> None:
        if self._changes and self._changes() != self._changes_seen:
            self._changes_seen = self._changes()
            self._stuck.pop(None, None)


class RepeatCounter:
    """An action is a repeat if its Levenshtein ratio to an earlier one is at least `theta`."""

    def __init__(self, theta: float = 1.0) -> None:
        self.count = 0
        self._theta = theta
        self._seen: set[str] = set()

    def add(self, action: str) -> bool:
        repeated = action in self._seen or (self._theta < 1 and self._resembles_earlier(action))
        self._seen.add(action)
        self.count += repeated
        return repeated

    def _resembles_earlier(self, action: str) -> bool:
        from rapidfuzz import fuzz, process

        # The margin keeps a ratio of exactly theta from being lost to rounding.
        cutoff = max(self._theta * 100 - 1e-5, 0)
        return process.extractOne(action, self._seen, scorer=fuzz.ratio, score_cutoff=cutoff) is not None


def repetition_rate(repeats: int, chances: int) -> float:
    """Repeats over the steps that could have been one, which is every step but the first."""
    return repeats / chances if chances > 0 else 0.0
