"""Sound as arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

# One channel, from -1 to 1.
Samples = NDArray[np.float32]
# What the recogniser and the detector of speech take.
RATE = 16_000
FRAME = 512
FRAMES_A_SECOND = RATE / FRAME


def resampled(samples: Samples, rate: float, wanted: float) -> Samples:
    if rate == wanted or not len(samples):
        return samples
    width = round(rate / wanted)
    if width > 1:  # Tones that the lower rate cannot hold would fold back into the speech.
        samples = np.convolve(samples, np.full(width, 1 / width, np.float32), "same")
    places = np.arange(round(len(samples) * wanted / rate)) * (rate / wanted)
    return np.asarray(np.interp(places, np.arange(len(samples)), samples), np.float32)


def as_pcm(samples: Samples) -> bytes:
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
