"""The time from the end of speech to the first sound of the reply, by stage.

The real command runs with real models. A synthetic voice speaks to it in real time, a second after
each reply.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from queue import SimpleQueue
from statistics import median

import numpy as np

TURNS = (
    "I have just moved to Leeds with my dog.",
    "What should I cook for dinner tonight?",
    "My sister is coming to visit on Saturday.",
    "Do you think we should go for a walk?",
    "I work as a nurse, so I am often tired.",
)
STAGES = ("pause and recognition", "recall", "first token", "first phrase and its voice")
SMALL, DEFAULT = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "local/HuggingFaceTB/SmolLM3-3B"


class Room:
    """A microphone and a speaker. `moments` has, for each turn, when each of its stages ended."""

    live = True

    def __init__(self, turns: list[np.ndarray], frame: int, rate: int) -> None:
        self.moments: list[dict[str, float]] = []
        self.replied = threading.Event()
        self._turns, self._frame, self._rate = turns, frame, rate
        self._heard: SimpleQueue = SimpleQueue()

    def note(self, name: str) -> None:
        if self.moments:
            self.moments[-1].setdefault(name, time.monotonic())

    def frames(self):
        threading.Thread(target=self._speak, daemon=True).start()
        while True:
            yield self._heard.get()

    def play(self, samples: np.ndarray, rate: int, stop: threading.Event) -> None:
        self.note("sound")
        stop.wait(len(samples) / rate)

    def close(self) -> None:
        pass

    def _speak(self) -> None:
        self._clock = time.monotonic()
        for sound in [*self._turns, None]:
            while not self.replied.is_set():
                self._send(np.zeros(self._frame, np.float32))
            if sound is None:
                print(json.dumps([list(one.values()) for one in self.moments]), file=sys.stderr, flush=True)
                os._exit(0)
            self.replied.clear()
            self._send(np.concatenate([np.zeros(self._rate, np.float32), sound]))
            self.moments.append({"spoken": time.monotonic()})

    def _send(self, sound: np.ndarray) -> None:
        for start in range(0, len(sound) - self._frame + 1, self._frame):
            self._clock += self._frame / self._rate
            time.sleep(max(self._clock - time.monotonic(), 0))
            self._heard.put(sound[start : start + self._frame])


def chat(model: str) -> None:
    from headway.apps.chat.recall import Recall
    from headway.apps.chat.settings import VoiceSettings
    from headway.apps.chat.voice.audio import FRAME, RATE, resampled
    from headway.apps.chat.voice.channel import Spoken
    from headway.apps.chat.voice.voices import PiperVoice
    from headway.cli.main import main as headway

    voice = PiperVoice(VoiceSettings(name="en_US-john-medium"))
    sounds = [resampled(voice.speak(text), voice.rate, RATE) for text in TURNS]
    room = Room([one[: np.flatnonzero(abs(one) > 0.02)[-1]] for one in sounds], FRAME, RATE)

    def after(owner: type, method: str, then) -> None:
        original = getattr(owner, method)

        async def noted(*args, **named):
            result = await original(*args, **named)
            then()
            return result

        setattr(owner, method, noted)

    say = Spoken.say
    Spoken.say = lambda self, piece: (piece and room.note("token"), say(self, piece))
    Spoken.find_microphone = Spoken.find_speaker = lambda _: room
    after(Spoken, "listen", lambda: room.note("words"))
    after(Recall, "search", lambda: room.note("recalled"))
    after(Spoken, "finish", room.replied.set)
    headway(["chat", "--model", model, "--timeout", "600"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        return chat(args.one)
    print(f"Medians of {len(TURNS)} turns, in seconds: {', '.join(STAGES)}, and all")
    with tempfile.TemporaryDirectory() as folder:
        for model in (SMALL, DEFAULT):
            env = os.environ | {"HEADWAY_HOME": tempfile.mkdtemp(dir=folder)}
            ran = subprocess.run(
                [sys.executable, __file__, "--one", model], env=env, capture_output=True, text=True
            )
            if ran.returncode:
                sys.exit(ran.stderr)
            moments = np.array(json.loads(ran.stderr.splitlines()[-1]))
            whole = median(moments[:, -1] - moments[:, 0])
            stages = "".join(f"{one:7.2f}" for one in (*np.median(np.diff(moments), axis=0), whole))
            print(f"{model.rpartition('/')[2]:22}{stages}", flush=True)


if __name__ == "__main__":
    main()
