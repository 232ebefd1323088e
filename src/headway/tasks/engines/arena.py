"""TextArena's games as a task."""

from __future__ import annotations

import re
from contextlib import closing
from functools import cache
from typing import Any

from headway.core.errors import check_setting
from headway.core.records import Feedback
from headway.tools.engines import Engine, engine_version

_RULES_VERSION = 1
_PLAYER = "headway.tasks.engines.players:ArenaPlayer"
_GAME = -1
_LONGEST_ACTION = 4000
_OFFER = re.compile(r"^(?:available|valid|legal) (?:moves|actions)\b.*", re.IGNORECASE | re.MULTILINE)


class TextArena:
    """A game of TextArena, for one player or several. It is solved when the player `side` wins."""

    max_steps = 100

    def __init__(self, game: str = "TicTacToe-v0", players: int | None = None, side: int = 0) -> None:
        self.version = f"{_RULES_VERSION}-{engine_version('textarena')}"
        self._name = game if re.search(r"-v\d", game) else f"{game}-v0"
        fewest = _fewest_players(self._name)
        check_setting("players", players, fewest, 15)
        self.actors = tuple(f"player{number}" for number in range(players or fewest))
        check_setting("side", side, 0, len(self.actors) - 1)
        self._side = side
        self._engine = Engine(_PLAYER)

    def reset(self, seed: int) -> str:
        self._unread: list[list[str]] = [[] for _ in self.actors]
        self._offers: list[list[str]] = [[] for _ in self.actors]
        self._hear(self._engine.call("start", self._name, len(self.actors), seed))
        self._rules = [unread.pop(0) if unread else "" for unread in self._unread]
        return "The game begins."

    def instructions(self, actor: str) -> str:
        return self._rules[self.actors.index(actor)]

    def whose_turn(self) -> str:
        return self.actors[self._turn]

    def observe(self, actor: str) -> str:
        return self._read(self.actors.index(actor))

    def action_form(self, actor: str) -> list[str] | None:
        """Where the game lists the moves."""
        return self._offers[self.actors.index(actor)] or None

    def is_done(self, action: str) -> bool:
        return False

    def step(self, action: str) -> Feedback:
        if len(action) > _LONGEST_ACTION:
            return Feedback(f"An action has at most {_LONGEST_ACTION:,} characters.", valid=False)
        mover, now = self._turn, self._engine.call("step", action)
        self._hear(now)
        told = [text for sender, text in now["news"][mover] if sender == _GAME]
        valid = not (now["forfeit"] or any("attempted an invalid move" in text for text in told))
        text = "\n".join(filter(None, [self._read(mover), now["reason"]])) or "Done."
        if not now["done"]:
            return Feedback(text, valid=valid)
        reward = now["rewards"][self._side]
        # Alone, a player gets a share for coming close. A draw is no headway.
        progress = min(max(reward, 0.0), 1.0) if len(self.actors) == 1 else float(reward >= 1)
        return Feedback(text, progress, valid, solved=progress == 1, done=True)

    def close(self) -> None:
        self._engine.close()

    def _hear(self, now: dict[str, Any]) -> None:
        self._turn: int = now["turn"]
        for player, messages in enumerate(now["news"]):
            for sender, text in messages:
                if sender == _GAME and (offer := _OFFER.search(text)):
                    self._offers[player] = re.findall(r"\[[^\[\]]+\]", offer[0])
                if sender != player:
                    self._unread[player].append(text if sender == _GAME else f"Player {sender}: {text}")

    def _read(self, player: int) -> str:
        unread, self._unread[player] = self._unread[player], []
        return "\n".join(unread).strip()


@cache
def _fewest_players(name: str) -> int:
    with closing(Engine(_PLAYER)) as engine:
        return int(engine.call("players", name))
