"""A run that is ready to go: its settings, and the live objects that they name."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headway.core.context import Scope
from headway.core.errors import first_cause
from headway.core.journal import Journal
from headway.core.loop import Episode
from headway.core.messages import Model
from headway.core.records import Outcome, Step
from headway.models.managed import Hired
from headway.plugins.outages import is_outage
from headway.runner.casting import AgentCast, TaskCast
from headway.runner.spec import RunSpec


@dataclass(frozen=True, slots=True)
class Given:
    """The parts of a run as a user names them. For a stored run, None stands for what it had."""

    task: Any = None
    settings: Mapping[str, Any] | None = None
    agent: Any = None
    model: str | Model | None = None
    tools: Sequence[Any] | None = None
    # Terms that flags lay over those of the tools: for a name in capitals, or "*" for all.
    tool_terms: dict[str, dict[str, Any]] | None = None
    # For a stored run: the values of "set", "extra" and "tool" that give its keys again.
    keys: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Job:
    spec: RunSpec
    task: TaskCast
    agents: AgentCast
    hired: Hired
    # The other models that its task and its tools say they will ask.
    others: Sequence[Hired] = ()

    @property
    def needs_model(self) -> bool:
        return bool(self.agents.uses_model) or None in self.task.models

    @property
    def asks_a_person(self) -> bool:
        return self.agents.interactive or any(source.asks_a_person for source in self.agents.sources)

    async def prepare(self) -> None:
        """Fetch the models and start the tools."""
        models = [hired.model for hired in [*[self.hired] * self.needs_model, *self.others]]
        for part in [*self.agents.sources, *models]:
            if prepare := getattr(part, "prepare", None):
                await prepare()
        self.agents.check_tool_names(self.spec.tool_terms)

    async def close(self) -> None:
        for source in self.agents.sources:
            await source.close()

    def episode(
        self, number: int, journal: Journal, model: Model, on_step: Callable[[Step], object] | None = None
    ) -> Episode:
        spec = self.spec
        sample, instance = divmod(number, spec.instances)
        scope = Scope(
            instance,
            spec.seed_of(number),
            journal,
            model,
            on_step,
            spec.max_tokens_episode,
            sample,
            spec.rules_version,
        )
        return Episode(scope, spec.rules)

    def outcome_of(self, error: BaseException, episode: Episode, journal: Journal) -> Outcome:
        """An exception in the user's agent is its failure, unless something outside it failed first."""
        its_own = episode.agent_raised and not journal.has_failed_call and not is_outage(error)
        return "failed" if its_own and self.spec.rules_version > 1 else "error"

    async def play(self, episode: Episode, journal: Journal) -> None:
        """Whatever the user's code wrapped or swallowed on the way, raise what really ended the episode."""
        task = asyncio.current_task()
        assert task is not None
        try:
            await episode.play(self.task.make, self.agents)
        except BaseException as raised:
            cancelled = isinstance(raised, asyncio.CancelledError)
            if cancelled and task.cancelling():
                await journal.settle(wait=False)
                raise
            while task.uncancel():  # In Python 3.11, a task group that failed leaves this count raised.
                pass
            await journal.settle()
            cause = journal.interruption or first_cause(raised)
            if isinstance(cause, asyncio.CancelledError):
                raise RuntimeError("a task that it awaited was cancelled").with_traceback(
                    cause.__traceback__
                ) from None
            raise cause from cause.__cause__
        await journal.settle()
