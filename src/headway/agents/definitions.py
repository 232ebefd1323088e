"""A whole agent as a value: its persona, model, tools and limits. It can be another agent's tool."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headway.agents.nested import NestedAgent
from headway.agents.persona import PersonaAgent
from headway.agents.toolkit import open_sources
from headway.core.checks import check_number
from headway.core.errors import unknown_name
from headway.core.guard import GUARD_MODES
from headway.models.settings import MODEL_OPTIONS, ModelSettings
from headway.tools.base import Source, Tool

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

    def as_source(self, terms: Tool) -> Source:
        return NestedAgent(terms, self)

    def __call__(self, system_prompt: str | None = None, native: bool = False) -> PersonaAgent:
        return PersonaAgent(system_prompt or self._persona, native or self._native)
