"""Speak a reply sentence by sentence while the rest is still being written."""

from __future__ import annotations

import re
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from math import inf
from time import monotonic

from headway.apps.chat.voice.audio import RATE, Samples, resampled
from headway.apps.chat.voice.devices import Speaker
from headway.apps.chat.voice.voices import Voice
from headway.core.errors import HeadwayError

_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\b[A-Za-z])[.!?…]+[\"')]*\s|\n")
_CLAUSE = re.compile(r".{12,200}?[,;:]\s")
_LONGEST_SENTENCE = 300
# Markup and control characters, some of which the speaking programs would obey.
_UNSPOKEN = re.compile(r"[*_`#<>\[\]|\\\x00-\x1f\U0001f000-\U0001faff\u2600-\u27bf\ufe0f]+")


@dataclass(slots=True)
class Clip:
    text: str
    # At the recogniser's rate.
    samples: Samples
    ended: float = inf


class SpeechOutput:
    def __init__(self, voice: Voice, speaker: Speaker, notice: Callable[[str], object]) -> None:
        self._voice = voice
        self._speaker = speaker
        self._notice = notice
        # One makes the next sentence while the other plays this one.
        self._making, self._playing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._clips: deque[Clip] = deque(maxlen=4)
        self._broken = False
        self.begin()

    def begin(self) -> None:
        self._stop = threading.Event()
        self._unsaid, self._is_first = "", True
        self._said: list[str] = []

    def say(self, piece: str) -> None:
        self._unsaid += piece
        while end := _sentence_end(self._unsaid, self._is_first):
            self._queue(self._unsaid[:end])
            self._unsaid, self._is_first = self._unsaid[end:], False

    def finish(self) -> str | None:
        """Wait until all has been heard. If it was hushed, give the sentences that were begun."""
        self._queue(self._unsaid)
        self._unsaid = ""
        self._playing.submit(bool).result()
        return " ".join(self._said) if self._stop.is_set() else None

    def hush(self) -> None:
        self._stop.set()

    @property
    def hushed(self) -> bool:
        return self._stop.is_set()

    def audible_since(self, moment: float) -> list[Clip]:
        return [clip for clip in list(self._clips) if clip.ended > moment]

    def close(self) -> None:
        self.hush()
        self._making.shutdown()
        self._playing.shutdown()
        self._speaker.close()

    def _queue(self, sentence: str) -> None:
        words = " ".join(_UNSPOKEN.sub(" ", sentence).split())
        if re.search(r"\w", words) and not self._broken:
            stop = self._stop
            made = self._making.submit(lambda: None if stop.is_set() else self._voice.speak(words))
            self._playing.submit(self._play, sentence.strip(), made, stop, self._said)

    def _play(self, text: str, made: Future[Samples | None], stop: threading.Event, said: list[str]) -> None:
        try:
            if (samples := made.result()) is None or stop.is_set():
                return
            clip = Clip(text, resampled(samples, self._voice.rate, RATE))
            self._clips.append(clip)
            said.append(text)
            try:
                self._speaker.play(samples, self._voice.rate, stop)
            finally:
                clip.ended = monotonic()
        except (HeadwayError, OSError) as error:
            if not self._broken:
                self._notice(f"Speaking failed ({error}), so replies are only shown.")
            self._broken = True


def _sentence_end(text: str, is_first: bool) -> int:
    """The first words of a reply are not kept waiting for the rest of their sentence."""
    if found := _END.search(text, 0, _LONGEST_SENTENCE) or (is_first and _CLAUSE.match(text)):
        return found.end()
    if len(text) < _LONGEST_SENTENCE:
        return 0
    return text.rfind(" ", 0, _LONGEST_SENTENCE) + 1 or _LONGEST_SENTENCE
