"""Read an agent's TOML file. Its paths are relative to that file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.options import LIMITS, MODEL_OPTIONS
from headway.files.text import read_text
from headway.files.toml import Table, TomlFile, homes_of, options_table
from headway.tools.base import Tool

FORMAT_VERSION = 1


class _AgentTable(Table):
    version: int = FORMAT_VERSION
    persona: str = ""
    persona_file: str = ""
    description: str = ""
    model: str = ""
    native: bool = False
    tools: dict[str, Any] = {}
    limits: dict[str, Any] = {}
    model_settings: dict[str, Any] = {}


class _ToolTable(Table):
    source: str = ""
    description: str = ""
    approve: bool = False
    safe_to_repeat: bool = False
    timeout: float | None = None
    max_output: int | None = None
    env: list[Any] | str | dict[str, Any] = []
    headers: dict[str, Any] = {}
    attachments: bool = False


MODEL_SETTINGS_TABLE = options_table(
    {name: one for name, one in MODEL_OPTIONS.items() if one.files != "none"}
)
_LIMITS_TABLE = options_table(LIMITS)
_HOMES = homes_of(_AgentTable, limits=_LIMITS_TABLE, model_settings=MODEL_SETTINGS_TABLE)


class AgentFile:
    """The arguments of a `Persona`."""

    def __init__(self, path: Path) -> None:
        self.file = file = TomlFile(path, "agent file", FORMAT_VERSION)
        top = file.table(file.top, _AgentTable, _HOMES)
        self.options = file.table(top.get("limits", {}), _LIMITS_TABLE, _HOMES)
        self.options |= file.table(top.get("model_settings", {}), MODEL_SETTINGS_TABLE, _HOMES)
        if "guard" in self.options:
            self.options["guard"] = self.options["guard"].lower()
        self._written_tools = top.get("tools", {})
        self.tools = {name: self._tool(name, entry) for name, entry in self._written_tools.items()}
        if model := top.get("model"):
            top["model"] = model_beside(file, model)
        self.keywords = {key: top[key] for key in ("description", "model", "native") if key in top}
        self.persona = read_persona(file, top)

    @contextmanager
    def errors_at_tool(self, name: str) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            # Below [tools], a misplaced key reads as a tool that cannot be opened.
            is_misplaced = name in _HOMES and isinstance(self._written_tools[name], str)
            cause = f"{name} belongs {_HOMES[name]}." if is_misplaced else str(error).replace("--tool-", "")
            raise self.file.error(name, cause) from None

    def _tool(self, name: str, entry: object) -> Tool:
        file, home = self.file, _HOMES.get(name.lower())
        if not isinstance(entry, str | dict):
            raise file.error(
                name, f"{name} belongs {home}." if home else f'A tool is {name} = "./script", or a table.'
            )
        options = {"source": entry} if isinstance(entry, str) else file.table(entry, _ToolTable, _HOMES, name)
        if "source" not in options:
            raise file.error(name, f'The tool {name} needs a source, such as source = "./script".')
        with self.errors_at_tool(name):
            return Tool(**options, name=name)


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
