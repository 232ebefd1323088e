"""Cut what a microphone hears into the user's turns."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from headway.apps.chat.voice.audio import FRAMES_A_SECOND, Samples
from headway.apps.chat.voice.echo import reads_like, sounds_like, without_echo
from headway.apps.chat.voice.speech_output import Clip, SpeechOutput
from headway.apps.chat.voice.whisper import Recogniser, SpeechDetector

_SPEECH_BEGINS, _SPEECH_GOES_ON = 0.5, 0.35
# In frames: what is kept from before speech, the least that is speech, and how much is judged at once.
_LEAD_IN, _SHORTEST, _JUDGED = 10, 5, 32
_LIKELY_END = round(0.25 * FRAMES_A_SECOND)
_LONGEST = round(60 * FRAMES_A_SECOND)
# How long a sound may take from the speaker's buffer to the microphone's.
_ECHO_SECONDS = 1.0


@dataclass(slots=True)
class _Speech:
    frames: list[Samples]
    began: float = field(default_factory=monotonic)
    voiced: int = 0
    silent: int = 0
    # What the companion said meanwhile, once this is known to be the user speaking over it.
    spoken_over: str | None = None
    # Recognised while the pause was being waited out. They stand unless the user goes on.
    words: str | None = None


class SpeechInput:
    """With an `output`, its voice is ignored, and any other voice hushes it."""

    def __init__(self, recogniser: Recogniser, pause: float, output: SpeechOutput | None) -> None:
        self._recogniser = recogniser
        self._pause = pause * FRAMES_A_SECOND
        self._output = output

    def turns(self, frames: Iterable[Samples], on_speech: Callable[[], object] = bool) -> Iterator[str]:
        detector, before, speech = SpeechDetector(), deque[Samples](maxlen=_LEAD_IN), None
        # Frames queue up while a judgement is made, so the clock is not the time at which one was heard.
        heard_at = monotonic()
        for frame in frames:
            heard_at = min(heard_at + 1.02 / FRAMES_A_SECOND, monotonic())
            likelihood = detector.likelihood(frame)
            before.append(frame)
            if speech is None:
                speech = _Speech(list(before), heard_at) if likelihood >= _SPEECH_BEGINS else None
                continue
            speech.frames.append(frame)
            voiced = likelihood >= _SPEECH_GOES_ON
            speech.voiced, speech.silent = speech.voiced + voiced, 0 if voiced else speech.silent + 1
            if voiced:
                speech.words = None
                if speech.voiced == _SHORTEST:
                    on_speech()
            ended = speech.silent >= self._pause or len(speech.frames) >= _LONGEST
            due = ended or len(speech.frames) >= _LEAD_IN + _JUDGED
            if due and speech.spoken_over is None and self._is_echo(speech):
                speech = None
            elif ended:
                if speech.voiced >= _SHORTEST and (words := speech.words or self._words(speech)):
                    yield words
                speech = None
            elif speech.silent == _LIKELY_END and speech.voiced >= _SHORTEST and due:
                speech.words = self._words(speech)

    def _is_echo(self, speech: _Speech) -> bool:
        clips = self._output.audible_since(speech.began - _ECHO_SECONDS) if self._output else []
        if not (self._output and clips):
            return False
        if speech.voiced < _SHORTEST or self._repeats(np.concatenate(speech.frames), clips):
            return True
        speech.spoken_over = " ".join(clip.text for clip in clips)
        self._output.hush()
        return False

    def _repeats(self, heard: Samples, clips: list[Clip]) -> bool:
        """The sound is compared first, which costs far less than recognising it."""
        if sounds_like(heard, np.concatenate([clip.samples for clip in clips])):
            return True
        return reads_like(self._recogniser.words_in(heard), " ".join(clip.text for clip in clips))

    def _words(self, speech: _Speech) -> str:
        words = self._recogniser.words_in(np.concatenate(speech.frames))
        return without_echo(words, speech.spoken_over) if speech.spoken_over else words
