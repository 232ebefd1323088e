"""A whole agent as a value: its persona, model, tools and limits. It can be another agent's tool."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from headway.agents.nested import NestedAgent
from headway.agents.persona import PersonaAgent
from headway.agents.toolkit import as_tool, listed, open_source
from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.options import LIMITS, MODEL_OPTIONS, RunOptions, overlay
from headway.tools.base import Source, Tool
from headway.tools.toolbox import twice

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
