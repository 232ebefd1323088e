"""Microphones and speakers, and the WAV files that can stand in for them."""

from __future__ import annotations

import threading
import wave
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

import numpy as np

from headway.apps.chat.settings import RecogniserSettings
from headway.apps.chat.voice.audio import FRAME, RATE, Samples, as_pcm, resampled
from headway.core.errors import HeadwayError, UsageError
from headway.core.text import excerpt
from headway.files.atomic import check_writable, replacing

# On its defaults, PortAudio runs dry as soon as a local model takes the cores.
_LATENCY, _BLOCK = 0.3, 1600
_LARGEST_FILE = 256 << 20
_WAV_RATE = 22_050
_GAP = as_pcm(np.zeros(_WAV_RATE // 4, np.float32))


class NoDevice(HeadwayError):
    """The chat goes on without it."""


class Microphone(Protocol):
    # A live one is heard all the time. Any other is read only on the user's turn.
    live: bool

    def frames(self) -> Iterator[Samples]: ...

    def close(self) -> None: ...


class Speaker(Protocol):
    def play(self, samples: Samples, rate: int, stop: threading.Event) -> None:
        """Until it has been heard, or `stop` is set."""

    def close(self) -> None: ...


def find_device(device: str | int | None, kind: str) -> tuple[Any, float]:
    """The library, and the device's own rate."""
    try:
        import sounddevice
    except OSError:
        raise NoDevice("the PortAudio library is not installed") from None
    try:
        return sounddevice, float(sounddevice.query_devices(device, kind)["default_samplerate"])
    except (sounddevice.PortAudioError, ValueError) as error:
        raise NoDevice("none was found" if device is None else excerpt(str(error))) from None


class DeviceMicrophone:
    live = True

    def __init__(self, settings: RecogniserSettings) -> None:
        library, own_rate = find_device(settings.device, "input")
        self._rate = settings.rate or own_rate
        self._blocks: SimpleQueue[Samples | None] = SimpleQueue()
        try:
            self._stream = library.InputStream(
                self._rate,
                _BLOCK,
                settings.device,
                settings.channels,
                "float32",
                _LATENCY,
                callback=lambda block, *_: self._blocks.put(block.mean(axis=1)),
                finished_callback=lambda: self._blocks.put(None),
            )
        except library.PortAudioError as error:
            raise NoDevice(excerpt(str(error))) from None

    def frames(self) -> Iterator[Samples]:
        self._stream.start()
        waiting = np.zeros(0, np.float32)
        while (block := self._blocks.get()) is not None:
            waiting = np.concatenate([waiting, resampled(block, self._rate, RATE)])
            while len(waiting) >= FRAME:
                yield waiting[:FRAME]
                waiting = waiting[FRAME:]

    def close(self) -> None:
        self._stream.close()
        self._blocks.put(None)


class DeviceSpeaker:
    def __init__(self, device: str | int | None) -> None:
        self._device = device
        self._library, self._rate = find_device(device, "output")

    def play(self, samples: Samples, rate: int, stop: threading.Event) -> None:
        samples = resampled(samples, rate, self._rate)
        try:
            with self._library.OutputStream(
                self._rate, _BLOCK, self._device, 1, "float32", _LATENCY
            ) as stream:
                for start in range(0, len(samples), _BLOCK):
                    if stop.is_set():
                        stream.abort()
                        return
                    stream.write(samples[start : start + _BLOCK])
        except self._library.PortAudioError as error:
            raise NoDevice(excerpt(str(error))) from None

    def close(self) -> None:
        pass


class FileMicrophone:
    """A pause in a file ends a turn, and so does the file's end."""

    live = False

    def __init__(self, files: Sequence[Path], pause: float) -> None:
        silence = np.zeros(round((pause + 0.5) * RATE), np.float32)
        self._samples = np.concatenate([part for file in files for part in (read_sound(file), silence)])

    def frames(self) -> Iterator[Samples]:
        for start in range(0, len(self._samples) - FRAME + 1, FRAME):
            yield self._samples[start : start + FRAME]

    def close(self) -> None:
        pass


class FileSpeaker:
    """The file takes the place of an earlier one when the chat ends, if anything was said."""

    def __init__(self, path: Path) -> None:
        check_writable(path)
        self._path = path
        self._held = ExitStack()
        self._wav: wave.Wave_write | None = None

    def play(self, samples: Samples, rate: int, stop: threading.Event) -> None:
        if self._wav is None:
            file = self._held.enter_context(replacing(self._path))
            self._wav = self._held.enter_context(wave.Wave_write(file))
            self._wav.setparams((1, 2, _WAV_RATE, 0, "NONE", ""))
        try:
            self._wav.writeframes(as_pcm(resampled(samples, rate, _WAV_RATE)) + _GAP)
        except OSError:
            with self._held:  # Leaving it with the error drops the partial file.
                raise

    def close(self) -> None:
        self._held.close()


def read_sound(file: Path) -> Samples:
    import av
    from faster_whisper import decode_audio

    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"{file} is larger than the limit of {_LARGEST_FILE >> 20} MB.")
        with file.open("rb") as opened:  # Given a name, the decoder would also follow a URL.
            return np.asarray(decode_audio(opened, RATE), np.float32)
    except (av.FFmpegError, LookupError):
        raise UsageError(f"{file} is not a sound file. Save it as WAV.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
