"""The chat's settings, and the TOML file that holds them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headway.agents.agent_file import MODEL_SETTINGS, model_beside, read_persona
from headway.apps.chat.prompting import PROMPTS
from headway.core.errors import UsageError
from headway.files.toml import Kinds, TomlFile
from headway.models.settings import ModelSettings

FORMAT_VERSION = 1
_TOP: Kinds = {
    "version": int,
    **dict.fromkeys(("persona", "persona_file", "greeting", "model", "key_file"), str),
    **dict.fromkeys(("model_settings", "voice", "recogniser", "recall"), dict),
}
_VOICE: Kinds = {"name": str, "system_voice": str, "words_a_minute": float, "device": (str, int)}
_RECOGNISER: Kinds = {
    "model": str,
    "language": str,
    "pause": float,
    "device": (str, int),
    "rate": int,
    "channels": int,
}
_RECALL: Kinds = {"embedder": str, "rerank": bool}
_RANGES = {"words_a_minute": (60, 500), "pause": (0.1, 10), "rate": (8000, 192_000), "channels": (1, 32)}
_HOMES = {
    **dict.fromkeys(MODEL_SETTINGS, "under [model_settings]"),
    **dict.fromkeys(_VOICE, "under [voice]"),
    **dict.fromkeys(_RECOGNISER, "under [recogniser]"),
    **dict.fromkeys(_RECALL, "under [recall]"),
    **dict.fromkeys(_TOP, "at the top, before any [table]"),
}
TEMPLATE = f"""\
# Each commented line shows a default or an example. Paths are relative to this file.
version = {FORMAT_VERSION}
# model = "openai/gpt-6-luna"
# persona = "You are a dry-witted butler."   # or persona_file = "persona.txt"
# greeting = "Hello{{name}}! What is on your mind?"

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


@dataclass(frozen=True, slots=True)
class VoiceSettings:
    name: str = "en_US-ljspeech-medium"
    system_voice: str | None = None
    words_a_minute: float = 175
    device: str | int | None = None


@dataclass(frozen=True, slots=True)
class RecogniserSettings:
    model: str = "base"
    language: str = "en"
    pause: float = 0.7
    device: str | int | None = None
    rate: int | None = None
    channels: int = 1


@dataclass(frozen=True, slots=True)
class Settings:
    persona: str = field(default_factory=lambda: PROMPTS.text("persona"))
    greeting: str = "Hello{name}! What is on your mind?"
    model: str | None = None
    key_file: Path | None = None
    model_settings: dict[str, Any] = field(default_factory=dict)
    voice: VoiceSettings = VoiceSettings()
    recogniser: RecogniserSettings = RecogniserSettings()
    # None for each: use it if its extra is installed.
    embedder: str | None = None
    rerank: bool | None = None


def read_settings(path: Path) -> Settings:
    file = TomlFile(path.expanduser().resolve(), "settings file")
    top = file.table(file.top, _TOP, _HOMES)
    if top.pop("version", FORMAT_VERSION) > FORMAT_VERSION:
        raise file.error(
            "version", f"This Headway reads settings up to version {FORMAT_VERSION}. Upgrade it."
        )

    def table(name: str, kinds: Kinds) -> dict[str, Any]:
        values = file.table(top.pop(name, {}), kinds, _HOMES, within=name)
        for key in values.keys() & _RANGES.keys():
            low, high = _RANGES[key]
            if not low <= values[key] <= high:
                raise file.error(key, f"{key} must be from {low:,} to {high:,}.", within=name)
        for key in values.keys() & {"name", "model"}:
            beside = file.path.parent / Path(values[key]).expanduser()
            values[key] = str(beside) if values[key] and beside.exists() else values[key]
        return values

    given = {
        "voice": VoiceSettings(**table("voice", _VOICE)),
        "recogniser": RecogniserSettings(**table("recogniser", _RECOGNISER)),
        "model_settings": table("model_settings", MODEL_SETTINGS),
        **table("recall", _RECALL),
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
