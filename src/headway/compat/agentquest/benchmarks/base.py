"""The driver of one of Headway's tasks, and what the benchmarks' other classes share."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from headway.compat.agentquest import games
from headway.compat.agentquest.lib import Action, Driver, Metrics, Observation, State
from headway.compat.agentquest.lib.parsing import stated_in
from headway.compat.agentquest.recording import begin_game
from headway.compat.agentquest.tasks import GameOfFile, GivenGame
from headway.core.errors import unknown_name
from headway.tasks.qa.base import CaseTask
from headway.tasks.words.lists import LENGTHS, secrets

DataPath = str | os.PathLike[str] | None
Category = str | int | None
OWN_GAMES = 100


class TaskDriver(Driver):
    """A subclass says all that is particular to its benchmark, and `classes_beside` makes the rest."""

    _has_own_rules = False
    _kind: ClassVar[type[GivenGame]]
    _utils: ClassVar[Any]
    _action_in = staticmethod(stated_in)

    def __init__(self, goal: Any, game: Any, metrics_class: type[Metrics] | None) -> None:
        """`game` is the goal with whatever else the task needs, checked."""
        super().__init__(goal, metrics_class=metrics_class)
        self._given = game
        self._opening = ""

    def reset(self) -> Observation:
        # A game in which nothing has happened yet need not be left for another.
        if self._episode is None or not self._episode.is_going or self.metrics.interactions:
            self._begin()
        return Observation(self._opening)

    def step(self, action: Action) -> Observation:
        if self._episode is None:
            self._begin()
        game, action = self._going_game(), self._as_action(action)
        written = None if action.value is None else self._written(action)
        feedback = game.step(written)
        told = feedback.text if feedback.done else game.observation.text
        observation = Observation(self._reworded(told), feedback.solved, not feedback.done)
        value = self._state_after(written) if feedback.valid else self.current_state.value
        self.current_state = State(value, progress=feedback.progress)
        self.metrics.add_interaction(action, self.current_state, observation)
        if feedback.done:
            game.leave_game()
        return observation

    @classmethod
    def _games(cls, data_path: DataPath, category: Category) -> list[Any]:
        if data_path is None:
            return cls._own_games(category)
        name = None if category is None else str(category)
        found = games.read_games(Path(data_path).expanduser().resolve(), name, cls._kind.checked)
        return copy.deepcopy(list(found))

    @staticmethod
    def _own_games(category: Category) -> list[Any]:
        raise NotImplementedError

    def _begin(self) -> None:
        self._forget_game()
        settings = {"driver": True} if issubclass(self._kind, GameOfFile) else {}
        self._played_task = self._kind(**settings)
        self._played_task.game = self._given
        self._episode = game = begin_game(self._played_task, settings, self)
        self._opening = self._reworded(f"{game.instructions}\n{game.observation.text}".strip())
        self.current_state = State(self._state_after(None), progress=0.0)

    def _read_reply(self, text: str) -> Any:
        return self._utils.parse_agent_output(text)

    def _written(self, action: Action) -> str:
        """The action as the task takes it."""
        return str(action.value).strip()

    def _reworded(self, text: str) -> str:
        """The task's text as the script gets it."""
        return text

    def _state_after(self, action: str | None) -> Any:
        """After a valid action, or at the start."""
        return action or ""


class GoalDriver(TaskDriver):
    """Its game is only a goal."""

    def __init__(self, goal: Any, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = self._kind.checked(goal)
        super().__init__(checked, checked, metrics_class)


class QuestionDriver(TaskDriver):
    def __init__(
        self,
        goal: Any,
        question: str | None = None,
        *,
        problem: str | None = None,
        choices: Sequence[str] = (),
        metrics_class: type[Metrics] | None = None,
    ) -> None:
        """`goal` is a game from `load_data`, or the right answer. `problem` stands for `question`."""
        given = {"answer": goal, "question": question or problem, "choices": choices}
        game = games.question(goal if isinstance(goal, Mapping) else given)
        self._complete(game)
        super().__init__(game["answer"], game, metrics_class)

    def _complete(self, game: dict[str, Any]) -> None:
        """Put the game in the form that the task marks."""

    def step_raw(self, text: str, custom_parser: Callable[[str], Any] | None = None) -> Observation:
        """The task is given the whole reply, since it finds the answer itself and notices a hedge."""
        return super().step_raw(text, custom_parser or (lambda reply: reply.strip() or None))


class Utils:
    _driver: ClassVar[type[TaskDriver]]

    @classmethod
    def load_data(cls, data_path: DataPath = None, category: Category = None) -> list[Any]:
        return cls._driver._games(data_path, category)

    @classmethod
    def parse_agent_output(cls, text: str) -> Action:
        return cls._driver.action_class(cls._driver._action_in(text))


def classes_beside(driver: type[TaskDriver]) -> tuple[Any, Any, Any]:
    """Make the `XAction`, `XMetrics` and `XUtils` of an `XDriver`, and give them to it."""

    def subclass(base: type, **members: Any) -> type:
        name = driver.__name__.replace("Driver", base.__name__)
        return type(name, (base,), {"__module__": driver.__module__, **members})

    driver.action_class = subclass(Action)
    driver.metrics_class = subclass(Metrics)
    driver._utils = subclass(Utils, _driver=driver)
    return driver.action_class, driver.metrics_class, driver._utils


def own_category(category: object, known: Iterable[str], usual: str) -> str:
    """For a `load_data` with no path, which gives Headway's own games and says so."""
    names = {games.category_key(name): name for name in known}
    if category is not None and games.category_key(category) not in names:
        raise unknown_name("category", str(category), names.values())
    print("No data_path was given, so these games are Headway's own and not AgentQuest's.", file=sys.stderr)
    return usual if category is None else names[games.category_key(category)]


def own_words(category: object, usual: str) -> list[str]:
    lengths = {f"{length} letters": length for length in LENGTHS}
    length = lengths[own_category(category, lengths, usual)]
    return Random(length).sample(secrets(length), OWN_GAMES)


def questions_of(task: CaseTask) -> list[dict[str, Any]]:
    """`problem` repeats the question, for a script that knows it by that name."""
    questions = []
    for case in task._cases:
        asked = task.question_of(case)
        choices = {"choices": list(case.choices)} if case.choices else {}
        questions.append({"question": asked, "problem": asked, "answer": case.answers[0], **choices})
    return questions
