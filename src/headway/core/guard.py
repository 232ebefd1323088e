"""Tell when one actor is going in circles, from nothing but what that actor could see."""

from collections.abc import Hashable
from typing import Literal

from headway.core.text import excerpt

GuardMode = Literal["off", "warn", "block"]
GUARD_MODES: tuple[GuardMode, ...] = ("off", "warn", "block")


class Guard:
    """With a state key, an action is stuck if it was taken in that state before.

    Without one (the key is None), it is stuck if its latest answer was one that it had got before.
    """

    def __init__(self) -> None:
        self._stuck: dict[Hashable, dict[str, tuple[int, str]]] = {}
        self._answers: set[tuple[str, str]] = set()

    def record(self, state: Hashable, action: str, step: int, answer: str) -> None:
        stuck = self._stuck.setdefault(state, {})
        if state is not None or (action, answer) in self._answers:
            stuck[action] = (step, answer)
        else:
            self._answers.add((action, answer))
            stuck.pop(action, None)

    def objection(self, state: Hashable, action: str) -> str | None:
        """What came of this action before, if it is stuck."""
        earlier = self._stuck.get(state, {}).get(action)
        if earlier is None:
            return None
        step, answer = earlier
        return f'You already tried "{excerpt(action, 80)}" at step {step}, and got: {excerpt(answer, 300)}'

    def stuck_actions(self, state: Hashable) -> list[str]:
        return list(self._stuck.get(state, ()))
