"""The chat's settings, and the TOML file that holds them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from headway.agents.agent_file import MODEL_SETTINGS_TABLE, model_beside, read_persona
from headway.apps.chat.prompting import PROMPTS
from headway.core.errors import UsageError
from headway.core.options import ModelSettings
from headway.files.toml import Table, TomlFile, homes_of

FORMAT_VERSION = 1
TEMPLATE = f"""\
# Each commented line shows a default or an example. Paths are relative to this file.
version = {FORMAT_VERSION}
# model = "openai/gpt-6-luna"
# persona = "You are a dry-witted butler."   # or persona_file = "persona.txt"
# greeting = "Hello{{name}}! {{last}}What is on your mind?"

[model_settings]
# temperature = 0.7

[voice]
# name = "en_US-ljspeech-medium"   # a Piper voice, an .onnx file, or "system"
# words_a_minute = 175

[recogniser]
# model = "base"   # Whisper's tiny, base or small
# language = "en"
# pause = 0.7      # the seconds of silence that end your turn

[recall]
# embedder = "minilm"   # or "none"
# rerank = true
"""


def _between(low: float, high: float, default: float | None) -> Any:
    return Field(default, ge=low, le=high, description=f"from {low:,} to {high:,}")


class VoiceSettings(Table):
    name: str = "en_US-ljspeech-medium"
    system_voice: str | None = None
    words_a_minute: float = _between(60, 500, default=175)
    device: str | int | None = None


class RecogniserSettings(Table):
    model: str = "base"
    language: str = "en"
    pause: float = _between(0.1, 10, default=0.7)
    device: str | int | None = None
    rate: int | None = _between(8000, 192_000, default=None)
    channels: int = _between(1, 32, default=1)


class _RecallTable(Table):
    embedder: str | None = None
    rerank: bool | None = None


class _TopTable(Table):
    version: int = FORMAT_VERSION
    persona: str = ""
    persona_file: str = ""
    greeting: str = ""
    model: str = ""
    key_file: str = ""
    model_settings: dict[str, Any] = {}
    voice: dict[str, Any] = {}
    recogniser: dict[str, Any] = {}
    recall: dict[str, Any] = {}


_TABLES: dict[str, type[Table]] = {
    "model_settings": MODEL_SETTINGS_TABLE,
    "voice": VoiceSettings,
    "recogniser": RecogniserSettings,
    "recall": _RecallTable,
}
_HOMES = homes_of(_TopTable, **_TABLES)


@dataclass(frozen=True, slots=True)
class Settings:
    persona: str = field(default_factory=lambda: PROMPTS.text("persona"))
    greeting: str = "Hello{name}! {last}What is on your mind?"
    model: str | None = None
    key_file: Path | None = None
    model_settings: dict[str, Any] = field(default_factory=dict)
    voice: VoiceSettings = field(default_factory=VoiceSettings)
    recogniser: RecogniserSettings = field(default_factory=RecogniserSettings)
    # None for each: use it if its extra is installed.
    embedder: str | None = None
    rerank: bool | None = None


def read_settings(path: Path) -> Settings:
    file = TomlFile(path.expanduser().resolve(), "settings file", FORMAT_VERSION)
    top = file.table(file.top, _TopTable, _HOMES)
    top.pop("version", None)

    def table(name: str) -> dict[str, Any]:
        values = file.table(top.pop(name, {}), _TABLES[name], _HOMES, within=name)
        for key in values.keys() & {"name", "model"}:
            beside = file.path.parent / Path(values[key]).expanduser()
            values[key] = str(beside) if values[key] and beside.exists() else values[key]
        return values

    given = {
        "voice": VoiceSettings(**table("voice")),
        "recogniser": RecogniserSettings(**table("recogniser")),
        "model_settings": table("model_settings"),
        **table("recall"),
    }
    try:
        ModelSettings(**given["model_settings"])
    except UsageError as error:
        raise file.blame(error, given["model_settings"], "model_settings") from None
    if top.keys() & {"persona", "persona_file"}:
        top["persona"] = read_persona(file, top)
        top.pop("persona_file", None)
    if "model" in top:
        top["model"] = model_beside(file, top["model"])
    if "key_file" in top:
        top["key_file"] = file.path.parent / Path(top["key_file"]).expanduser()
    return Settings(**top, **given)
