"""The two questions that a model is asked about a turn. It proposes and judges, and changes nothing."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from headway.apps.chat.facts import shown, values_of
from headway.apps.chat.prompting import PROMPTS, relevant_facts
from headway.core.context import Context
from headway.core.forms import Form
from headway.core.messages import Message
from headway.core.text import excerpt
from headway.models.reasoning import split_reasoning

_PAIR = r'"[a-z][a-z_]{0,29}": (?:"[^"\n\\]{1,60}"|[1-9][0-9]{0,5}|null)'
_OBJECT = Form(rf"\{{(?:{_PAIR}(?:, {_PAIR}){{0,4}})?\}}")
_YES_OR_NO = Form(choices=("yes", "no"))
_KNOWN_CHARACTERS = 1200
# A key, its value, a user's words, and whether it is still true. A small model says yes to nearly all.
_CONTROLS = (
    ("boyfriend_name", "Tyler", "Yeah, so, Tyler and I broke up. It's over over this time.", False),
    ("hobbies", "gardening", "I stopped gardening when it started to rain.", True),
    ("diet", "vegetarian", "I eat meat again these days.", False),
    ("husband_name", "Paul", "My first husband died in 1999.", True),
    ("bank", "Barclays", "I moved all my money to Monzo and shut the old account.", False),
)


class Reader:
    """`model` is a choice of model and settings, as `Context.ask` takes it."""

    def __init__(self, context: Context, model: Mapping[str, Any] | None) -> None:
        self._context = context
        self._model = model

    async def propose(self, facts: Mapping[str, Any], question: str, words: str) -> dict[str, Any] | None:
        """Keys and values, or None if the model twice gave no JSON object."""
        known = json.dumps(relevant_facts(facts, words, _KNOWN_CHARACTERS), ensure_ascii=False)
        asked = f"You asked: {question}\n" if question else ""
        messages = _messages("facts", f"Known: {known}\n{asked}User: {words}")
        for _ in range(2):
            reply = await self._context.ask_async(messages, form=_OBJECT, model=self._model)
            if (proposed := _object_in(reply.text)) is not None:
                return proposed
            again = Message("user", "Reply with one JSON object, and nothing else.")
            messages += [Message("assistant", excerpt(reply.text) or "…"), again]
        return None

    async def judges_well(self) -> bool:
        for key, value, words, is_true in _CONTROLS:
            if await self.still_true(key, value, words) != is_true:
                return False
        return True

    async def still_true(self, key: str, value: Any, words: str) -> bool:
        """In doubt it is, since that loses nothing."""
        messages = _messages("judge", f'User: {words}\nIs "{key}: {excerpt(shown(value))}" still true?')
        reply = await self._context.ask_async(messages, form=_YES_OR_NO, model=self._model)
        first = split_reasoning(reply.text)[0].lower().split()[:1]
        return [word.strip("*\"'.,!") for word in first] != ["no"]


def _messages(name: str, question: str) -> list[Message]:
    return [
        Message("system", PROMPTS.text(name)),
        *PROMPTS.examples(f"{name}_examples"),
        Message("user", question),
    ]


def _gathered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is written twice has both values."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[key] = [*values_of(found[key]), *values_of(value)] if key in found else value
    return found


def _object_in(reply: str) -> dict[str, Any] | None:
    text = split_reasoning(reply)[0]
    try:
        decoder = json.JSONDecoder(strict=False, object_pairs_hook=_gathered)
        found: dict[str, Any] = decoder.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return found
