"""A chat by voice. All of it is also shown, and a missing device leaves its half to the terminal."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue

from headway.apps.chat.channel import Terminal
from headway.apps.chat.settings import Settings
from headway.apps.chat.voice.devices import (
    DeviceMicrophone,
    DeviceSpeaker,
    FileMicrophone,
    FileSpeaker,
    Microphone,
    NoDevice,
    Speaker,
)
from headway.apps.chat.voice.speech_input import SpeechInput
from headway.apps.chat.voice.speech_output import SpeechOutput
from headway.apps.chat.voice.voices import find_voice
from headway.apps.chat.voice.whisper import Recogniser
from headway.core.control import current_control
from headway.core.errors import UsageError, missing_extra
from headway.core.threads import in_thread


class Spoken:
    def __init__(
        self,
        terminal: Terminal,
        settings: Settings,
        notice: Callable[[str], object],
        listen_to: Sequence[Path] = (),
        speak_to: Path | None = None,
    ) -> None:
        self._terminal = terminal
        self._settings = settings
        self._notice = notice
        self._listen_to = listen_to
        self._speak_to = speak_to
        self._output: SpeechOutput | None = None
        self._microphone: Microphone | None = None
        self._heard: SimpleQueue[str | None] = SimpleQueue()
        self._on_speech: Callable[[], object] = bool
        self._listener: threading.Thread | None = None

    def open(self) -> None:
        if not all(map(find_spec, ("faster_whisper", "sounddevice", "safetensors"))):
            if self._listen_to or self._speak_to:
                raise missing_extra("voice", "Speech")
            self._notice(f"This chat is in text. {missing_extra('voice', 'Speech')}")
            return
        if self._speak_to and self._speak_to.resolve() in [file.resolve() for file in self._listen_to]:
            raise UsageError(f"The replies would overwrite {self._speak_to}. Give them another file.")
        settings = self._settings.recogniser
        try:
            self._microphone = self.find_microphone()
        except NoDevice as error:
            self._notice(f"There is no microphone ({error}), so type your words.")
        try:
            speaker = self.find_speaker()
            self._output = SpeechOutput(find_voice(self._settings.voice, self._notice), speaker, self._notice)
        except NoDevice as error:
            self._notice(f"There is no speaker or voice ({error}), so replies are only shown.")
        if microphone := self._microphone:
            recogniser = Recogniser(settings.model, settings.language)
            speech = SpeechInput(recogniser, settings.pause, self._output if microphone.live else None)
            self._turns = speech.turns(microphone.frames(), lambda: self._on_speech())

    def find_microphone(self) -> Microphone:
        settings = self._settings.recogniser
        return (
            FileMicrophone(self._listen_to, settings.pause) if self._listen_to else DeviceMicrophone(settings)
        )

    def find_speaker(self) -> Speaker:
        return FileSpeaker(self._speak_to) if self._speak_to else DeviceSpeaker(self._settings.voice.device)

    @property
    def interrupted(self) -> bool:
        return self._output is not None and self._output.hushed

    def begin(self) -> None:
        if self._microphone and self._microphone.live and self._listener is None:
            self._listener = threading.Thread(target=self._listen_always, args=[self._turns], daemon=True)
            self._listener.start()
        self._terminal.begin()
        if self._output:
            self._output.begin()

    def say(self, piece: str) -> None:
        if not self.interrupted:
            self._terminal.say(piece)
        if self._output:
            self._output.say(piece)

    async def finish(self) -> str | None:
        await self._terminal.finish()
        return (
            await current_control().unless_stopped(in_thread(self._output.finish)) if self._output else None
        )

    async def listen(self, on_speech: Callable[[], object]) -> str | None:
        if self._microphone is None:
            return await self._terminal.listen(on_speech)
        self._terminal.invite()
        self._on_speech = partial(asyncio.get_running_loop().call_soon_threadsafe, on_speech)
        next_turn = self._heard.get if self._listener else lambda: next(self._turns, None)
        try:
            words = await current_control().unless_stopped(in_thread(next_turn))
        finally:
            self._on_speech = bool
        self._terminal.heard(words or "")
        if words is None and self._listener:
            self._notice("The microphone has stopped, so type your words.")
            self._microphone.close()
            self._microphone = None
            return await self._terminal.listen(on_speech)
        return words

    def close(self) -> None:
        for part in (self._output, self._microphone):
            if part:
                part.close()
        if self._listener:  # Python would abort if it exited while that thread was in the recogniser.
            self._listener.join(10)

    def _listen_always(self, turns: Iterator[str]) -> None:
        try:
            for words in turns:
                if self._output:  # The user has gone on while a reply was still being thought of.
                    self._output.hush()
                self._heard.put(words)
        finally:
            self._heard.put(None)
