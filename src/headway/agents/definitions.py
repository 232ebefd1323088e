"""A whole agent as a value: its persona, model, tools and limits. It can be another agent's tool."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from headway.agents.persona import PersonaAgent
from headway.agents.toolkit import as_tool, listed, open_source
from headway.core.adapters import Factory, TaskTools, Toolbox
from headway.core.context import Context, nest
from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.loop import EpisodeLoop, Rules
from headway.core.messages import ToolSpec
from headway.core.options import LIMITS, MODEL_OPTIONS, RunOptions, overlay, select
from headway.core.records import ToolResult
from headway.tasks.question import Question
from headway.tools.base import ONE_TEXT, Source, Tool, sole_text
from headway.tools.toolbox import Tools, twice

DEFAULT_LIMITS: dict[str, Any] = {"max_steps": 10, "guard": "block"}
_DEEPEST = 5
_being_read: ContextVar[tuple[Path, ...]] = ContextVar("headway_agent_files", default=())


class Persona:
    """An agent to give to `ask` or `run`, or to another as a tool.

    `options` are limits and the model's settings. They are the defaults of a run that it leads.
    """

    uses_model = True

    def __init__(
        self,
        persona: str,
        *,
        tools: Sequence[Any] = (),
        name: str = "persona",
        description: str = "",
        model: str | None = None,
        native: bool = False,
        **options: Any,
    ) -> None:
        for option in options.keys() - {*LIMITS, *MODEL_OPTIONS}:
            raise unknown_name("option of a persona", option, [*LIMITS, *MODEL_OPTIONS])
        self.name = self.__name__ = name
        self.description = description
        self.model = model
        self.options = {**DEFAULT_LIMITS, **options}
        self.sources = open_sources(tools, Path.cwd())
        self._persona = persona
        self._native = native
        for limit in ("max_steps", "max_tokens_total"):
            check_number(limit, self.options.get(limit), 1, whole=True)
        # As a tool it is no run, and may have more steps than a run can.
        RunOptions.of(overlay({}, self.options | {"max_steps": None}))

    def as_source(self, terms: Tool) -> Source:
        return NestedAgent(terms, self)

    def __call__(self, system_prompt: str | None = None, native: bool = False) -> PersonaAgent:
        return PersonaAgent(system_prompt or self._persona, native or self._native)


class NestedAgent(Source):
    """Another agent as a tool. Each call is an episode of its own inside the caller's journal."""

    uses_model = True

    def __init__(self, options: Tool, persona: Persona) -> None:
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


def open_sources(tools: Sequence[Any], folder: Path) -> list[Source]:
    sources = [tool if isinstance(tool, Source) else _open(tool, folder) for tool in listed(tools)]
    names = [source.name.upper() for source in sources if source.names_known]
    for name in (name for name in names if names.count(name) > 1):
        raise twice(name)
    return sources


def read_agent(path: Path) -> Persona:
    from headway.agents.agent_file import AgentFile

    path, above = path.expanduser().resolve(), _being_read.get()
    if path in above:
        raise UsageError(f"The agent {path.name} has itself among its tools, so it could never end.")
    if len(above) >= _DEEPEST:
        raise UsageError(f"Agents may be nested {_DEEPEST} deep at most.")
    agent, sources = AgentFile(path), []
    token = _being_read.set((*above, path))
    try:
        for name, tool in agent.tools.items():
            with agent.errors_at_tool(name):
                sources.append(_open(tool, path.parent))
    finally:
        _being_read.reset(token)
    try:
        return Persona(agent.persona, tools=sources, name=path.stem, **agent.keywords, **agent.options)
    except UsageError as error:
        raise agent.file.blame(error, agent.options, "tools") from None


def _open(given: Any, folder: Path) -> Source:
    tool = as_tool(given, folder)
    source = tool.source
    if (
        isinstance(source, str)
        and source.lower().endswith(".toml")
        and not source.startswith(("mcp:", "files:"))
    ):
        return read_agent(Path(source)).as_source(tool)
    return open_source(tool, folder)
