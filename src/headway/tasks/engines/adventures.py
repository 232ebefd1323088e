"""TextWorld and ALFWorld as tasks. Progress is how much shorter the engine's remaining plan has become."""

from __future__ import annotations

import re
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from headway.core.context import Context
from headway.core.errors import UsageError, check_setting
from headway.core.records import Feedback, Observation
from headway.tools.engines import Engine, engine_version

_RULES_VERSION = 1
_LONGEST_COMMAND = 190
# The interpreter would act on these itself, and write files or leave the game.
_OUT_OF_GAME = re.compile(
    r"(?:^|[.,]|\bthen)\s*(?:save|restore|restart|quit|q|undo|(?:tran|un|no)?script|tw-\S*)\b"
)


class _Adventure:
    max_steps = 50
    instructions = "Play the text adventure. An action is one short command, such as: look"

    def __init__(self, player: str, package: str, games: list[Path]) -> None:
        self._engine = Engine(f"headway.tasks.engines.players:{player}")
        self._games = games
        names = blake2b(repr([game.parts[-2:] for game in games]).encode(), digest_size=4).hexdigest()
        self.version = f"{_RULES_VERSION}-{engine_version(package)}" + (f"-{names}" if games else "")
        if games:
            self.episodes = self.most_episodes = len(games)

    def _begin(self, game: str) -> str:
        self._now: dict[str, Any] = self._engine.call("start", game)
        self._length = max(len(self._now["plan"]), 1)
        return str(self._now["text"])

    @property
    def action_form(self) -> list[str]:
        return list(self._now["commands"])

    @property
    def state_key(self) -> str:
        return str(self._now["state"])

    def is_done(self, action: str) -> bool:
        return False

    def step(self, action: str) -> Feedback:
        command = " ".join(action.lower().split())
        if not re.fullmatch(rf"[ -\[\]-~]{{1,{_LONGEST_COMMAND}}}", command) or _OUT_OF_GAME.search(command):
            return Feedback("That is not a command of this game.", valid=False)
        as_listed = next((one for one in self._now["commands"] if one.lower() == command), command)
        before, now = self._now, self._engine.call("step", as_listed)
        self._now = now
        if now["won"]:
            return Feedback(now["text"], solved=True)
        progress = max(1 - len(now["plan"]) / self._length, 0) if now["plan"] else 0.0
        valid = command in map(str.lower, before["commands"]) or now["state"] != before["state"]
        return Feedback(now["text"], progress, valid, done=now["lost"])

    def solver(self) -> Callable[[Observation], str]:
        """It follows the engine's own plan, so it sees more than a model does."""
        return lambda _: str(next(iter(self._now["plan"]), "look"))

    def close(self) -> None:
        self._engine.close()


class TextWorld(_Adventure):
    """Microsoft's TextWorld: a game generated from each seed, or games of your own."""

    def __init__(
        self, data: Path | None = None, rooms: int = 3, objects: int = 6, quest_length: int = 3
    ) -> None:
        for name, value, most in (
            ("rooms", rooms, 20),
            ("objects", objects, 50),
            ("quest_length", quest_length, 20),
        ):
            check_setting(name, value, 1, most)
        super().__init__("TextWorldPlayer", "textworld", _games_in(Path(data), "*.z8") if data else [])
        self._shape = rooms, objects, quest_length

    def reset(self, seed: int, context: Context) -> str:
        own = self._games and str(self._games[context.episode])
        return self._begin(own or self._engine.call("generate", seed, *self._shape))


class AlfWorld(_Adventure):
    """ALFWorld's household tasks, from a folder of its games."""

    def __init__(self, data: Path) -> None:
        super().__init__("AlfWorldPlayer", "alfworld", _games_in(Path(data), "*.tw-pddl"))

    def reset(self, seed: int, context: Context) -> str:
        return self._begin(str(self._games[context.episode]))


def _games_in(path: Path, pattern: str) -> list[Path]:
    games = (
        sorted(path.rglob(pattern))
        if path.is_dir()
        else ([path] if path.is_file() and path.match(pattern) else [])
    )
    if not games:
        raise UsageError(f"{path} is not a game, or a folder with games ({pattern}).")
    return games
