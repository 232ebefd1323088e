"""An agent as one TOML file. Its paths are relative to that file."""

from __future__ import annotations

from contextvars import ContextVar
from pathlib import Path
from typing import Any

from headway.agents.definitions import Persona
from headway.agents.toolkit import open_sources
from headway.core.errors import UsageError
from headway.files.text import read_text
from headway.files.toml import Kinds, TomlFile
from headway.tools.base import Source, Tool

FORMAT_VERSION = 1
DEEPEST = 5
_TOP: Kinds = {
    "version": int,
    "persona": str,
    "persona_file": str,
    "description": str,
    "model": str,
    "native": bool,
    "tools": dict,
    "limits": dict,
    "model_settings": dict,
}
LIMITS: Kinds = {
    "max_steps": int,
    "guard": str,
    "budget": float,
    "max_tokens_total": int,
    "max_tokens_episode": int,
}
MODEL_SETTINGS: Kinds = {
    **dict.fromkeys(("temperature", "top_p", "timeout", "rpm"), float),
    **dict.fromkeys(("max_tokens", "context_tokens", "retries"), int),
    **dict.fromkeys(("reasoning", "base_url", "api_key_env"), str),
    **dict.fromkeys(("constrain", "stream", "cache"), bool),
    "stop": (list, str),
    "price": list,
    "extra": dict,
}
_TOOL: Kinds = {
    "source": str,
    "description": str,
    "approve": bool,
    "safe_to_repeat": bool,
    "timeout": float,
    "max_output": int,
    "env": (list, str, dict),
    "headers": dict,
}
_HOMES = {
    **dict.fromkeys(_TOP, "at the top, before any [table]"),
    **dict.fromkeys(LIMITS, "under [limits]"),
    **dict.fromkeys(MODEL_SETTINGS, "under [model_settings]"),
}
_being_read: ContextVar[tuple[Path, ...]] = ContextVar("headway_agent_files", default=())


def read_agent(path: Path) -> Persona:
    path, above = path.expanduser().resolve(), _being_read.get()
    if path in above:
        raise UsageError(f"The agent {path.name} has itself among its tools, so it could never end.")
    if len(above) >= DEEPEST:
        raise UsageError(f"Agents may be nested {DEEPEST} deep at most.")
    token = _being_read.set((*above, path))
    try:
        return _read(TomlFile(path, "agent file"))
    finally:
        _being_read.reset(token)


def _read(file: TomlFile) -> Persona:
    top = file.table(file.top, _TOP, _HOMES)
    if top.get("version", FORMAT_VERSION) > FORMAT_VERSION:
        raise file.error(
            "version", f"This Headway reads agent files up to version {FORMAT_VERSION}. Upgrade it."
        )
    options = file.table(top.get("limits", {}), LIMITS, _HOMES)
    options |= file.table(top.get("model_settings", {}), MODEL_SETTINGS, _HOMES)
    if "guard" in options:
        options["guard"] = options["guard"].lower()
    tools = [_tool(file, name, entry) for name, entry in top.get("tools", {}).items()]
    if model := top.get("model"):
        top["model"] = model_beside(file, model)
    plain = {key: top[key] for key in ("description", "model", "native") if key in top}
    persona = read_persona(file, top)
    try:
        return Persona(persona, tools=tools, name=file.path.stem, **plain, **options)
    except UsageError as error:
        raise file.blame(error, options, "tools") from None


def model_beside(file: TomlFile, model: str) -> str:
    beside = file.path.parent / model.removeprefix("local/")
    return f"local/{beside}" if model.startswith("local/") and beside.exists() else model


def read_persona(file: TomlFile, top: dict[str, Any]) -> str:
    if ("persona" in top) == ("persona_file" in top):
        raise file.error("persona_file", 'Give one of persona = "..." and persona_file = "...".')
    text: str = top.get("persona", "")
    if "persona_file" in top:
        text = read_text(file.path.parent / top["persona_file"], "persona")
    elif text.endswith((".txt", ".md")) and len(text.split()) == 1:
        raise file.error("persona", f'persona is the text itself. For a file, write persona_file = "{text}".')
    if not text.strip():
        raise file.error("persona", "The persona is empty.")
    return text.strip()


def _tool(file: TomlFile, name: str, entry: object) -> Source:
    if not isinstance(entry, str | dict) or (
        isinstance(entry, str) and name.lower() in _HOMES and name.islower()
    ):
        place = _HOMES.get(name.lower())
        raise file.error(
            name, f"{name} belongs {place}." if place else f'A tool is {name} = "./script", or a table.'
        )
    terms = {"source": entry} if isinstance(entry, str) else file.table(entry, _TOOL, _HOMES, within=name)
    if "source" not in terms:
        raise file.error(name, f'The tool {name} needs a source, such as source = "./script".')
    try:
        (source,) = open_sources([Tool(**terms, name=name)], file.path.parent)
    except UsageError as error:
        raise file.error(name, str(error).replace("--tool-", "")) from None
    return source
