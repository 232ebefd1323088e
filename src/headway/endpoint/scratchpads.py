"""Follow an agent that sends no reply back as a message, and keeps a scratchpad or a summary in its prompt.

Each of its requests starts a conversation. The guard needs to know what it says to an earlier reply.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from headway.core.guard import without_noise
from headway.core.messages import Message

# One prompt may get the same reply this often as samples for a vote.
_MOST_SAMPLES = 64
# A shorter reply, such as "no", is in many prompts by chance.
_SHORTEST_QUOTE = 12
# An agent's own count of its steps.
_COUNTS = re.compile(
    r"^\W*(?:(?:(?:step|turn|round|iteration|attempt):?|thought|action|observation) #?\d+|\d+[.)] )"
    r"|\b\d+ (?:times?|tries|attempts?)\b",
    re.IGNORECASE | re.MULTILINE,
)


def prompt_of(messages: Sequence[Message]) -> str:
    return without_noise("\n".join((message.unread or "") + message.text for message in messages))


def shared_start(first: str, second: str) -> int:
    from rapidfuzz.distance import Prefix

    return Prefix.similarity(first, second)


class Scratchpads:
    def __init__(self) -> None:
        self._clock = count()
        # When each prompt and each reply first came, by its hash.
        self._first_asked: dict[int, int] = {}
        self._first_replied: dict[int, int] = {}
        self._samples: Counter[tuple[int, int]] = Counter()

    def note_prompt(self, prompt: str) -> None:
        self._first_asked.setdefault(hash(prompt), next(self._clock))

    def answer_in(self, prompt: str, earlier_prompt: str, reply: Message) -> str | None:
        """Return what `prompt` says to the reply to an earlier one, or None if it is just another sample."""
        quote = reply.tool_calls[0].name if reply.tool_calls else reply.text.strip()
        replied = self._first_replied.setdefault(hash(quote), next(self._clock))
        if (asked := self._first_asked.get(hash(prompt))) is not None:
            can_be_quoted = bool(reply.tool_calls) or len(quote) >= _SHORTEST_QUOTE
            self._samples[hash(prompt), hash(quote)] += 1
            is_fed_back = can_be_quoted and replied < asked and quote in prompt
            if not is_fed_back and self._samples[hash(prompt), hash(quote)] < _MOST_SAMPLES:
                return None
        before, after = _COUNTS.sub("", earlier_prompt), _COUNTS.sub("", prompt)
        start = shared_start(before, after)
        if len(after) <= len(before) or not after.endswith(before[start:]):
            return after
        added = after[start : start + len(after) - len(before)]
        return added.replace(quote, "").strip()
