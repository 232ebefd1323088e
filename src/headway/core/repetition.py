"""Count an actor's repeated actions."""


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
