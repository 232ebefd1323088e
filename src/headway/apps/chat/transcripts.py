"""A chat as a plain text file. It is made from the history, so it can always be made again."""

from __future__ import annotations

import time

from headway.apps.chat.history import USER, History
from headway.core.text import printable
from headway.files.atomic import write_atomically


def write_transcript(history: History, chat: int) -> None:
    lines = [
        f"[{time.strftime('%H:%M:%S', time.localtime(turn.time))}] "
        f"{'You' if turn.speaker == USER else 'Companion'}: {printable(turn.text)}".replace("\n", "\n    ")
        for turn in history.turns("chat = ?", chat)
    ]
    write_atomically(history.home.transcripts / history.transcripts()[chat], "\n".join([*lines, ""]))
