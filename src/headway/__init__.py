"""Build LLM agents and see whether they make headway. The names here are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headway.analysis.results import Run, load
    from headway.core.context import Context
    from headway.core.errors import ContextOverflow, HeadwayError, OutcomeUnknown
    from headway.core.forms import Form
    from headway.core.messages import Message, Model, Reply, Request, ToolCall, ToolSpec, Usage
    from headway.core.protocols import Agent, Environment
    from headway.core.records import Decision, Feedback, Observation
    from headway.models.scripted import ScriptedModel
    from headway.runner.api import fork, replay, resume, run, run_async
    from headway.runner.driving import Driver

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Context",
    "ContextOverflow",
    "Decision",
    "Driver",
    "Environment",
    "Feedback",
    "Form",
    "HeadwayError",
    "Message",
    "Model",
    "Observation",
    "OutcomeUnknown",
    "Reply",
    "Request",
    "Run",
    "ScriptedModel",
    "ToolCall",
    "ToolSpec",
    "Usage",
    "fork",
    "load",
    "replay",
    "resume",
    "run",
    "run_async",
]

# Cheapest first. They are imported on first use, so that `headway --help` need not wait for them.
_HOMES = (
    "core.errors",
    "core.records",
    "core.messages",
    "core.protocols",
    "core.context",
    "models.scripted",
    "analysis.results",
    "runner.api",
    "runner.driving",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home in _HOMES if name in __all__ else ():
            if found := getattr(import_module(f"headway.{home}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module 'headway' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
