"""What a Piper voice is fed, by the `phoneme_type` of its description."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from headway.apps.chat.settings import VoiceSettings
from headway.apps.chat.voice import voices
from support.needs import need_program

SYMBOLS = "_^$hia!ɪ"  # noqa: RUF001


def describe(kind):
    description = {
        "phoneme_type": kind,
        "audio": {"sample_rate": 16_000},
        "espeak": {"voice": "en-us"},
        "inference": {"length_scale": 1, "noise_scale": 0, "noise_w": 0},
        "phoneme_id_map": {symbol: [number] for number, symbol in enumerate(SYMBOLS)},
    }
    Path("voice.onnx.json").write_text(json.dumps(description))
    return VoiceSettings(name="voice.onnx")


@pytest.mark.parametrize(
    ("kind", "fed"),
    [("text", "hi!"), ("espeak", "haɪ!"), ("PhonemeType.ESPEAK", "haɪ!"), (None, "haɪ!")],  # noqa: RUF001
)
def test_a_voice_is_fed_letters_or_phonemes_as_it_asks(monkeypatch, kind, fed):
    if kind == "text":
        monkeypatch.setenv("PATH", "")
    else:
        need_program("espeak-ng")
    heard = []

    def run(outputs, inputs):
        heard.extend(SYMBOLS[number] for number in inputs["input"][0] if number)
        return [np.ones(4)]

    monkeypatch.setattr(voices, "onnx_session", lambda weights: SimpleNamespace(run=run))
    voices.PiperVoice(describe(kind)).speak("Hi!")
    assert "".join(heard) == f"^{fed}$"


def test_a_voice_with_other_phonemes_gives_way_to_the_systems():
    need_program("espeak-ng")
    said = []
    assert isinstance(voices.find_voice(describe("pinyin"), said.append), voices.SystemVoice)
    assert "phoneme_type is pinyin" in said[0]
