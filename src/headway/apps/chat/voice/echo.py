"""Tell the companion's own voice, coming back through the microphone, from the user's."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz import fuzz

from headway.apps.chat.voice.audio import FRAME, Samples

_HOP = FRAME // 4
# The edges of bands from 150 to 4,000 Hz, as bins of one frame's spectrum.
_BANDS = np.unique(np.geomspace(5, 128, 21).astype(int))
_SAME_SOUND = 0.75
_SAME_WORD = 80


def sounds_like(heard: Samples, played: Samples) -> bool:
    """Whether its bands rise and fall as some stretch of `played` does. A room changes that little."""
    quiet = np.zeros(len(heard), np.float32)
    own, whole = _loudness(heard), _loudness(np.concatenate([quiet, played, quiet]))
    stretches = sliding_window_view(whole, len(own), axis=0)
    own = (own - own.mean(axis=0)).T
    stretches = stretches - stretches.mean(axis=2, keepdims=True)
    sizes = np.sqrt((stretches**2).sum(axis=(1, 2)) * (own**2).sum()) + 1e-9
    return bool((np.einsum("sbt,bt->s", stretches, own) / sizes).max() >= _SAME_SOUND)


def reads_like(heard: str, said: str) -> bool:
    """Whether most of its words were said. No words at all is no sign of a person."""
    words, known = _words(heard), _words(said)
    return sum(_is_among(word, known) for word in words) * 2 > len(words) or not words


def without_echo(heard: str, said: str) -> str:
    """Without the run of the companion's own words that it starts with, if there is one."""
    written, own = heard.split(), f" {' '.join(_words(said))} "
    for count in range(len(written), 1, -1):
        if f" {' '.join(_words(' '.join(written[:count])))} " in own:
            return " ".join(written[count:])
    return heard


def _loudness(samples: Samples) -> Samples:
    frames = sliding_window_view(samples, FRAME)[::_HOP] * np.hanning(FRAME)
    power = np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, _BANDS, axis=1)[:, :-1]
    # A root and not a logarithm, so that a room's noise counts for little.
    return np.asarray(power**0.25, np.float32)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold().replace("'", "").replace("\u2019", ""))


def _is_among(word: str, known: Sequence[str]) -> bool:
    return any(fuzz.ratio(word, one) >= _SAME_WORD for one in known)
