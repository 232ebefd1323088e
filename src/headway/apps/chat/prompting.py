"""The prompt for a reply. Each part has a limit, so the whole does not grow with the history."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from headway.apps.chat.facts import gist, shown
from headway.apps.chat.history import USER, Turn
from headway.core.messages import Message
from headway.core.text import excerpt
from headway.files.prompts import Prompts

PROMPTS = Prompts(__file__)
LONGEST_TURN = 4000
# How much of an earlier turn is shown.
LONGEST_QUOTED = 500
RECALLED = 5
_PROFILE_CHARACTERS = 2000
# Old turns leave several at a time, so that a model's cache of the prompt's start mostly holds.
_FEWEST_RECENT, _LEAVING_TOGETHER = 4, 6


def recent(turns: Sequence[Turn]) -> Sequence[Turn]:
    return turns[max(len(turns) - _FEWEST_RECENT, 0) // _LEAVING_TOGETHER * _LEAVING_TOGETHER :]


def relevant_facts(facts: Mapping[str, Any], words: str, characters: int) -> dict[str, Any]:
    """All that fit: first those that the words touch on, then the name, then the newest."""
    said, chosen = gist(words), set()
    newest_first = list(facts)[::-1]
    ranked = sorted(newest_first, key=lambda key: (not said & gist([key, facts[key]]), key != "name"))
    for key in ranked:
        if (size := len(key) + len(shown(facts[key])) + 6) <= characters:
            chosen.add(key)
            characters -= size
    return {key: value for key, value in facts.items() if key in chosen}


def quoted(text: str) -> str:
    return excerpt(text, LONGEST_QUOTED)


def dated(turn: Turn) -> str:
    who = "the user" if turn.speaker == USER else "you"
    return f'On {_day(turn.time)} {who} said: "{quoted(turn.text)}"'


def reply_prompt(
    persona: str, facts: Mapping[str, Any], earlier: Sequence[Turn], recalled: Sequence[Turn], turn: Turn
) -> list[Message]:
    known = relevant_facts(facts, turn.text, _PROFILE_CHARACTERS)
    lines = [persona, f"Today is {_day(turn.time)}."]
    if known:
        lines.append("What you know about the user:")
    lines += [f"- {key}: {' '.join(shown(value).split())}" for key, value in known.items()]
    messages = [Message("system", "\n".join(lines))]
    for one in earlier:
        # Some providers want the user to speak first.
        if one.speaker == USER or len(messages) > 1:
            messages.append(Message("user" if one.speaker == USER else "assistant", quoted(one.text)))
    notes = "\n".join(map(dated, sorted(recalled)))
    heading = f"(From earlier chats, in case it helps:\n{notes})\n\n" if notes else ""
    return [*messages, Message("user", heading + turn.text)]


def _day(moment: float) -> str:
    return time.strftime("%A %d %B %Y", time.localtime(moment))
