"""Turn a sentence into sound: with a Piper voice, or else the system's own.

Piper's package is under the GPL, so its model is run directly, with phonemes from the program espeak-ng.
Text goes to each program on its standard input, where it cannot be taken for an option.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from headway.apps.chat.settings import VoiceSettings
from headway.apps.chat.voice.audio import RATE, Samples
from headway.apps.chat.voice.devices import NoDevice, read_sound
from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.json_rows import read_object
from headway.models.local.hub import hub_file, onnx_session

_VOICES = "rhasspy/piper-voices"
_USUAL_WORDS_A_MINUTE = 175
_CLAUSE = re.compile(r"(.+?)(?:([,;:.!?])[\"')]*(?:\s+|$)|$)")
_POWERSHELL = (
    "Add-Type -AssemblyName System.Speech; $voice = New-Object System.Speech.Synthesis.SpeechSynthesizer; "
    "$voice.SetOutputToWaveFile([Console]::In.ReadLine()); $voice.Speak([Console]::In.ReadToEnd())"
)


class Voice(Protocol):
    rate: int

    def speak(self, sentence: str) -> Samples: ...


def find_voice(settings: VoiceSettings, notice: Callable[[str], object]) -> Voice:
    if settings.name.lower() == "system":
        return SystemVoice(settings)
    try:
        return PiperVoice(settings)
    except (UsageError, NoDevice) as error:
        voice = SystemVoice(settings)
        notice(f"The system's voice speaks instead of {settings.name}. {error}")
        return voice


class PiperVoice:
    def __init__(self, settings: VoiceSettings) -> None:
        description = _piper_file(settings.name, ".json")
        config = read_object(description, "voice's description")
        # Some published voices write the kind as "PhonemeType.ESPEAK".
        kind = str(config.get("phoneme_type") or "espeak").lower().removeprefix("phonemetype.")
        if kind not in ("espeak", "text"):
            raise UsageError(
                f"Its phoneme_type is {excerpt(kind, 40)}, and only espeak and text are supported."
            )
        if kind == "espeak" and not shutil.which("espeak-ng"):
            raise UsageError("This Piper voice needs the program espeak-ng.")
        self._session = onnx_session(_piper_file(settings.name))
        try:
            self.rate: int = config["audio"]["sample_rate"]
            self._ids = config["phoneme_id_map"]
            self._language: str | None = config["espeak"]["voice"] if kind == "espeak" else None
            usual = config["inference"]
            stretch = usual["length_scale"] * _USUAL_WORDS_A_MINUTE / settings.words_a_minute
            self._scales = np.array([usual["noise_scale"], stretch, usual["noise_w"]], np.float32)
        except (LookupError, TypeError):
            raise UsageError(f"{description} does not describe a Piper voice.") from None
        self._speaker = {"sid": np.zeros(1, np.int64)} if config.get("num_speakers", 1) > 1 else {}

    def speak(self, sentence: str) -> Samples:
        phonemes = self._letters(sentence) if self._language is None else _phonemes(sentence, self._language)
        known = ["^", *(one for one in phonemes if one in self._ids)]
        ids = [number for one in known for number in (*self._ids[one], *self._ids["_"])] + self._ids["$"]
        inputs = {"input": np.array([ids], np.int64), "input_lengths": np.array([len(ids)], np.int64)}
        samples = self._session.run(None, inputs | self._speaker | {"scales": self._scales})[0].ravel()
        return np.asarray(samples * 0.9 / max(np.abs(samples).max(), 0.1), np.float32)

    def _letters(self, sentence: str) -> str:
        """A voice of the kind `text` reads the letters themselves, and may know only the small ones."""
        letters = unicodedata.normalize("NFD", sentence)
        return "".join(letter if letter in self._ids else letter.casefold() for letter in letters)


class SystemVoice:
    rate = RATE

    def __init__(self, settings: VoiceSettings) -> None:
        self._settings = settings
        programs = {"darwin": ["say"], "win32": ["powershell"]}.get(sys.platform, ["espeak-ng", "espeak"])
        self._program = next(filter(shutil.which, programs), "")
        if not self._program:
            raise NoDevice(f"the program {programs[0]} is not installed")

    def speak(self, sentence: str) -> Samples:
        try:
            return self._speak(sentence, self._settings.system_voice)
        except NoDevice:  # A voice that was named on another system.
            return self._speak(sentence, None)

    def _speak(self, sentence: str, name: str | None) -> Samples:
        speed, chosen = str(round(self._settings.words_a_minute)), ["-v", name] if name else []
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "speech.wav")
            if self._program == "powershell":
                _run([self._program, "-NoProfile", "-Command", _POWERSHELL], f"{file}\n{sentence}")
            elif self._program == "say":
                _run(["say", *chosen, "-r", speed, "--data-format=LEI16@16000", "-o", str(file)], sentence)
            else:
                _run([self._program, *chosen, "-s", speed, "-w", str(file), "--stdin"], sentence)
            return read_sound(file)


def _phonemes(sentence: str, language: str) -> str:
    # espeak-ng leaves out punctuation, from which the voice takes its pauses and its tune.
    clauses = [
        " ".join(_run(["espeak-ng", "-q", "--ipa", "-v", language, "--stdin"], words).split()) + mark
        for words, mark in _CLAUSE.findall(sentence)
    ]
    return unicodedata.normalize("NFD", re.sub(r"\([a-z-]+\)", "", " ".join(clauses)))


def _piper_file(name: str, suffix: str = "") -> Path:
    if name.endswith(".onnx"):
        return Path(name + suffix)
    parts = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)
    if parts is None:
        raise UsageError("A Piper voice is named like en_US-ljspeech-medium, or is an .onnx file.")
    file = f"{parts[2]}/{parts[1]}/{parts[3]}/{parts[4]}/{name}.onnx"
    return hub_file(_VOICES, file + suffix)


def _run(command: list[str], text: str) -> str:
    try:
        done = subprocess.run(
            command, input=f"{text}\n".encode(), capture_output=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        raise NoDevice(f"the program {command[0]} failed") from None
    return done.stdout.decode(errors="replace")
