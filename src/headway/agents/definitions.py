"""A whole agent as a value: its persona, model, tools and limits. It can be another agent's tool."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from headway.agents.persona import PersonaAgent
from headway.core.checks import check_number
from headway.core.context import Context, nest
from headway.core.errors import UsageError, unknown_name
from headway.core.guard import GUARD_MODES
from headway.core.loop import Episode, Rules
from headway.core.messages import ToolSpec
from headway.core.parts import Factory, Toolbox
from headway.core.records import ToolResult
from headway.models.settings import MODEL_OPTIONS, ModelSettings
from headway.plugins import registry
from headway.tasks.question import Question
from headway.tools.base import NAME, ONE_TEXT, Source, Tool, sole_text
from headway.tools.toolbox import Tools, twice

LIMITS = ("max_steps", "guard", "budget", "max_tokens_total", "max_tokens_episode")
DEFAULT_LIMITS: dict[str, Any] = {"max_steps": 10, "guard": "block"}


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
        ModelSettings(**self.model_options)
        for limit in ("max_steps", "max_tokens_total", "max_tokens_episode"):
            check_number(limit, self.options.get(limit), 1, whole=True)
        check_number("budget", self.options.get("budget"), 0)
        if self.options["guard"] not in GUARD_MODES:
            raise unknown_name("guard", str(self.options["guard"]), GUARD_MODES)

    @property
    def model_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in MODEL_OPTIONS}

    def __call__(self, system_prompt: str | None = None, native: bool = False) -> PersonaAgent:
        return PersonaAgent(system_prompt or self._persona, native or self._native)


class NestedAgent(Source):
    """Another agent as a tool. Each call is an episode of its own inside the caller's journal."""

    uses_model = True

    def __init__(self, terms: Tool, persona: Persona) -> None:
        super().__init__(terms, re.sub(r"\W", "_", persona.name).upper())
        self._persona = persona
        own = {**({"model": persona.model} if persona.model else {}), **persona.model_options}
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

    def settle_in(self, working_folder: Path, terms_by_tool: Mapping[str, Mapping[str, Any]]) -> None:
        super().settle_in(working_folder, terms_by_tool)
        for source in self._persona.sources:
            source.settle_in(working_folder, terms_by_tool)

    async def prepare(self) -> None:
        for source in self._persona.sources:
            await source.prepare()

    async def close(self) -> None:
        for source in self._persona.sources:
            await source.close()

    async def specs(self, context: Context) -> list[ToolSpec]:
        description = self.terms.description or self._persona.description or f"Put a question to {self.name}."
        return [ToolSpec(self.name, description, ONE_TEXT)]

    async def call(self, name: str, arguments: dict[str, Any], context: Context) -> ToolResult:
        question = Question(sole_text(arguments).strip() or "(no question)")
        question.actors = (self.name,)
        options, (scope, callers_model) = self._persona.options, nest(context)
        if own_limit := options.get("max_tokens_episode"):
            scope.max_tokens = min(scope.tokens + own_limit, scope.max_tokens or scope.tokens + own_limit)
        models = {self.name: self._model or callers_model}
        episode = Episode(scope, Rules(options["max_steps"], options["guard"], models=models))
        try:
            await episode.play(_Ready(question), self)
        finally:
            await episode.close()
        if question.answer is None:
            return ToolResult(
                f"Error: {self.name} gave no answer. It ended as {episode.tally.outcome}.", ok=False
            )
        return ToolResult(self.bounded(question.answer))

    def agent(self, actor: str, environment: Any) -> Factory:
        return _Ready(self._persona())

    def toolbox(self, actor: str) -> Toolbox | None:
        return Tools(self._persona.sources) if self._persona.sources else None


class _Ready:
    """A factory for what is made already, and needs no thread."""

    blocking = False

    def __init__(self, made: object) -> None:
        self._made = made

    def __call__(self) -> object:
        return self._made


def listed(tools: Any) -> Sequence[Any]:
    if not isinstance(tools, list | tuple):
        raise UsageError("Give the tools as a list.")
    return tools


def as_tool(given: Any, folder: Path) -> Tool:
    """A `Tool` whose paths no longer depend on the working folder."""
    if isinstance(given, Mapping):
        given = Tool(**given)
    tool = given if isinstance(given, Tool) else Tool(given)
    if not isinstance(tool.source, str | Path):
        return tool
    source = str(tool.source)
    name, equals, rest = source.partition("=")
    if equals and (NAME.fullmatch(name) or not re.search(r"[/:]", name)):
        tool, source = replace(tool, name=tool.name or name), rest
    return replace(tool, source=_anchored(source.strip(), folder))


def stored_tool(tool: Tool) -> dict[str, Any] | None:
    """The tool as JSON, if another process can make it from that."""
    source = tool.source if isinstance(tool.source, str) else registry.name_of("tool", tool.source)
    if source is None or callable(tool.approve):
        return None
    return asdict(replace(tool, source=source))


def open_sources(tools: Sequence[Any], folder: Path) -> list[Source]:
    sources = [
        tool if isinstance(tool, Source) else _source(as_tool(tool, folder), folder) for tool in listed(tools)
    ]
    names = [source.name.upper() for source in sources if source.names_known]
    for name in (name for name in names if names.count(name) > 1):
        raise twice(name)
    return sources


def _anchored(source: str, folder: Path) -> str:
    if not source:
        raise UsageError("A tool needs a source after its name, as in PANTRY=./pantry.sh")
    if source.lower() in registry.registered("tool"):
        return source.lower()
    if source.startswith("mcp:"):
        return source
    if source.startswith("files:"):
        return f"files:{(folder / Path(source.removeprefix('files:')).expanduser()).resolve()}"
    file, colon, function = source.rpartition(":")
    if colon and not file.endswith(".py") and re.fullmatch(r"[\w.]+", file):
        return source
    path = folder / Path(file if file.endswith(".py") else source).expanduser()
    if "/" not in source and not path.exists() and (program := shutil.which(source)):
        return program
    # Not resolved: some programs look at the name by which they were called.
    return f"{path.absolute()}:{function}" if file.endswith(".py") else str(path.absolute())


def _source(tool: Tool, folder: Path) -> Source:
    source = tool.source
    if isinstance(source, str):
        if source.startswith("mcp:"):
            from headway.tools.servers import Server

            return Server(tool, source.removeprefix("mcp:"), str(folder))
        if source.startswith("files:"):
            from headway.tools.folder import file_reader

            source = file_reader(Path(source.removeprefix("files:")), tool.max_output)
            tool = replace(tool, safe_to_repeat=True)
        elif source.lower().endswith(".toml"):
            from headway.agents.agent_file import read_agent

            source = read_agent(Path(source))
        elif source in registry.registered("tool") or (":" in source and not Path(source).exists()):
            source = registry.load("tool", source)
        else:
            from headway.tools.scripts import Script

            return Script(tool, Path(source))
    if isinstance(source, Persona):
        return NestedAgent(tool, source)
    if not callable(source):
        raise UsageError(
            f"A tool is a function, a Persona or the path of a script, not {type(source).__name__}."
        )
    from headway.tools.functions import Function

    return Function(
        replace(tool, safe_to_repeat=True) if getattr(source, "safe_to_repeat", False) else tool, source
    )
