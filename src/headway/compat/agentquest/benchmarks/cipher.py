"""The ciphers. The goal is the plain text, and the state is the last attempt at it."""

from __future__ import annotations

from random import Random
from typing import get_args

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import (
    OWN_GAMES,
    Category,
    TaskDriver,
    classes_beside,
    own_category,
)
from headway.compat.agentquest.lib import Metrics
from headway.core.errors import unknown_name
from headway.files.table import column_key
from headway.tasks.cipher.game import Kind
from headway.tasks.cipher.sentences import sentence

__all__ = ["CipherAction", "CipherDriver", "CipherMetrics", "CipherUtils"]


class CipherDriver(TaskDriver):
    _kind = tasks.Cipher

    def __init__(
        self,
        goal: str,
        cipher: str | None = None,
        *,
        algorithm: str | None = None,
        metrics_class: type[Metrics] | None = None,
    ) -> None:
        """`algorithm` is another name for `cipher`. With neither, the text decides."""
        text, named = games.plain_text(goal), cipher or algorithm
        kind = named and column_key(named).replace("railfence", "rail_fence")
        if kind and kind not in get_args(Kind):
            raise unknown_name("cipher", str(named), get_args(Kind))
        super().__init__(text, {"goal": text, "cipher": kind} if kind else text, metrics_class)

    @staticmethod
    def _own_games(category: Category) -> list[str]:
        own_category(None, (), "")
        return [sentence(Random(number), 1) for number in range(OWN_GAMES)]


CipherAction, CipherMetrics, CipherUtils = classes_beside(CipherDriver)
