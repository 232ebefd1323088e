"""The word error rate of the chat's ears on synthetic speech: one stream, cut into turns by its pauses."""

import argparse
import re
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from headway.apps.chat.settings import RecogniserSettings, VoiceSettings
from headway.apps.chat.voice.audio import FRAME, RATE, resampled
from headway.apps.chat.voice.speech_input import SpeechInput
from headway.apps.chat.voice.voices import PiperVoice
from headway.apps.chat.voice.whisper import Recogniser


def words(texts: list[str]) -> list[str]:
    return re.findall(r"[a-z0-9']+", " ".join(texts).lower())


def main() -> None:
    usual = RecogniserSettings()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=usual.model)
    parser.add_argument("--voice", default=VoiceSettings().name)
    args = parser.parse_args()
    sentences = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
    voice, pause = PiperVoice(VoiceSettings(name=args.voice)), np.zeros(2 * RATE, np.float32)
    sound = np.concatenate(
        [part for one in sentences for part in (resampled(voice.speak(one), voice.rate, RATE), pause)]
    )
    frames = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME)
    heard = list(SpeechInput(Recogniser(args.model, usual.language), usual.pause, None).turns(frames))
    errors, total = Levenshtein.distance(words(sentences), words(heard)), len(words(sentences))
    print(f"{len(heard)} turns, {errors} errors in {total} words: {errors / total:.1%}")


if __name__ == "__main__":
    main()
