"""One agent as another's tool."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from headway.core.adapters import Factory, TaskTools, Toolbox
from headway.core.context import Context, nest
from headway.core.loop import EpisodeLoop, Rules
from headway.core.messages import ToolSpec
from headway.core.options import MODEL_OPTIONS, select
from headway.core.records import ToolResult
from headway.tasks.question import Question
from headway.tools.base import ONE_TEXT, Source, Tool, sole_text
from headway.tools.toolbox import Tools


class _Persona(Protocol):
    name: str
    description: str
    model: str | None
    options: dict[str, Any]
    sources: list[Source]

    def __call__(self) -> object: ...


class NestedAgent(Source):
    """Another agent as a tool. Each call is an episode of its own inside the caller's journal."""

    uses_model = True

    def __init__(self, options: Tool, persona: _Persona) -> None:
        super().__init__(options, re.sub(r"\W", "_", persona.name).upper())
        self._persona = persona
        own = {
            **({"model": persona.model} if persona.model else {}),
            **select(persona.options, MODEL_OPTIONS),
        }
        self._model = own or None
        self.models = [
            *filter(None, [own]),
            *(model for source in persona.sources for model in source.models),
        ]

    @property
    def asks_a_person(self) -> bool:
        return super().asks_a_person or any(source.asks_a_person for source in self._persona.sources)

    @property
    def tool_names(self) -> list[str]:
        return [self.name, *(name for source in self._persona.sources for name in source.tool_names)]

    @property
    def names_in_memory(self) -> list[str]:
        return [name for source in self._persona.sources for name in source.names_in_memory]

    def configure(self, working_folder: Path, overrides: Mapping[str, Mapping[str, Any]]) -> None:
        super().configure(working_folder, overrides)
        for source in self._persona.sources:
            source.configure(working_folder, overrides)

    async def prepare(self) -> None:
        for source in self._persona.sources:
            await source.prepare()

    async def close(self) -> None:
        for source in self._persona.sources:
            await source.close()

    async def specs(self, context: Context) -> list[ToolSpec]:
        description = (
            self.options.description or self._persona.description or f"Put a question to {self.name}."
        )
        return [ToolSpec(self.name, description, ONE_TEXT)]

    async def call(self, name: str, arguments: dict[str, Any], context: Context) -> ToolResult:
        question = Question(sole_text(arguments).strip() or "(no question)")
        question.actors = (self.name,)
        options, (scope, callers_model) = self._persona.options, nest(context)
        if own_limit := options.get("max_tokens_episode"):
            scope.max_tokens = min(scope.tokens + own_limit, scope.max_tokens or scope.tokens + own_limit)
        models = {self.name: self._model or callers_model}
        may_repeat = tuple(options.get("may_repeat", ()))
        episode = EpisodeLoop(
            scope, Rules(options["max_steps"], options["guard"], models=models, may_repeat=may_repeat)
        )
        try:
            await episode.play(_Ready(question), self)
        finally:
            await episode.close()
        if question.answer is None:
            return ToolResult(
                f"Error: {self.name} gave no answer. It ended as {episode.tally.outcome}.", ok=False
            )
        return ToolResult(self.bounded(question.answer))

    def agent(self, actor: str, task: Any) -> Factory:
        return _Ready(self._persona())

    def toolbox(self, actor: str, offered: TaskTools | None) -> Toolbox | None:
        return Tools(self._persona.sources) if self._persona.sources else None


class _Ready:
    """A factory for what is made already, and needs no thread."""

    blocking = False

    def __init__(self, made: object) -> None:
        self._made = made

    def __call__(self) -> object:
        return self._made
