"""The engines' own side, which runs in their processes."""

from __future__ import annotations

import re
from hashlib import blake2b
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.files.atomic import staged
from headway.files.places import cache_folder


class TextWorldPlayer:
    _game: Any = None

    def generate(self, seed: int, rooms: int, objects: int, quest_length: int) -> str:
        """Compiling takes seconds, so a game is kept."""
        import textworld

        folder = (
            cache_folder("textworld") / f"{textworld.__version__}-{rooms}-{objects}-{quest_length}-{seed}"
        )
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            options = textworld.GameOptions()
            options.seeds, options.nb_rooms, options.nb_objects = seed, rooms, objects
            options.quest_length = quest_length
            try:
                with staged(folder) as partial:
                    partial.mkdir()
                    options.path = str(partial / "game.z8")
                    textworld.make(options)
            except OSError:
                if not folder.exists():  # Another process may have been quicker.
                    raise
        return str(folder / "game.z8")

    def start(self, path: str) -> dict[str, Any]:
        import textworld

        if self._game:
            self._game.close()
        wanted = dict.fromkeys(("admissible_commands", "policy_commands", "facts", "won", "lost"), True)
        self._game = self._open(path, textworld.EnvInfos(**wanted))
        return self._standing(self._game.reset())

    def step(self, command: str) -> dict[str, Any]:
        return self._standing(self._game.step(command)[0])

    def _open(self, path: str, wanted: Any) -> Any:
        import textworld

        if not Path(path).with_suffix(".json").exists():
            raise UsageError(f"{path} needs the .json file that TextWorld made beside it.")
        game = textworld.start(path, wanted)
        game.seed(1)
        return game

    def _standing(self, state: Any) -> dict[str, Any]:
        # Without the banner, which is drawn in signs, and the interpreter's prompt and status line.
        lines = [
            line
            for line in re.sub(r"\n>.*\s*$", "", state.feedback).splitlines()
            if re.search("[A-Za-z]", line)
        ]
        facts = " ".join(sorted(map(str, state["facts"])))
        return {
            "text": "\n".join(lines),
            "commands": state["admissible_commands"],
            "plan": list(state["policy_commands"] or ()),
            "state": blake2b(facts.encode(), digest_size=8).hexdigest(),
            "won": bool(state["won"]),
            "lost": bool(state["lost"]),
        }


class AlfWorldPlayer(TextWorldPlayer):
    def _open(self, path: str, wanted: Any) -> Any:
        from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
        from textworld.envs.pddl.pddl import PddlEnv

        game = AlfredDemangler(PddlEnv(wanted))
        game.load(path)
        return game


class ArenaPlayer:
    def players(self, name: str) -> int:
        """The fewest that the game takes."""
        for count in range(1, 9):
            try:
                self.start(name, count, 0)
            except (AssertionError, ValueError):
                continue
            return count
        raise UsageError(f"{name} does not start with 1 to 8 players.")

    def start(self, name: str, players: int, seed: int) -> dict[str, Any]:
        import random

        import textarena
        from textarena.envs.registration import ENV_REGISTRY

        if f"{name}-raw" not in ENV_REGISTRY:
            known = [one.removesuffix("-raw") for one in ENV_REGISTRY if one.endswith("-v0-raw")]
            raise unknown_name("TextArena game", name, known)
        random.seed(seed)  # Some games draw before they seed.
        self._game = textarena.make(f"{name}-raw")
        self._game.reset(num_players=players, seed=seed)
        return self._standing(done=False)

    def step(self, action: str) -> dict[str, Any]:
        done, _ = self._game.step(action if "[" in action else f"[{action}]")
        return self._standing(done)

    def _standing(self, done: bool) -> dict[str, Any]:
        state = self._game.state
        news = {
            player: [(sender, text) for sender, text, _ in messages]
            for player, messages in state.observations.items()
        }
        state.observations = {player: [] for player in news}
        return {
            "turn": state.current_player_id,
            "news": [news[player] for player in sorted(news)],
            "done": bool(done),
            "rewards": [float((state.rewards or {}).get(player, 0)) for player in sorted(news)],
            "forfeit": any(info.get("invalid_move") for info in state.game_info.values()),
            "reason": str(state.game_info[0].get("reason") or ""),
        }
