"""Ask a model what a turn changes, and check what it proposes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headway.apps.chat.dates import with_dates
from headway.apps.chat.facts import (
    Fact,
    Facts,
    alike,
    changed,
    details_of,
    facts_of,
    gist,
    is_deletion,
    locate,
    plain_key,
)
from headway.apps.chat.history import USER, Turn
from headway.apps.chat.prompting import PROMPTS, relevant_facts, tail
from headway.core.context import Context
from headway.core.forms import Form
from headway.core.messages import Message
from headway.models.reasoning import split_reasoning

_KNOWN_CHARACTERS, _LONGEST_LINE = 1200, 400
_MOST_LINES, _MOST_CHECKS = 12, 4
_VALUE = r"[^\n:>()]{1,60}"
_LINE = re.compile(r"^[-* ]*(News|Kind|Add|Change|End)\b[:*]* *(.+)", re.MULTILINE | re.IGNORECASE)


@dataclass(slots=True)
class Update:
    dropped: list[Fact] = field(default_factory=list)
    added: list[Fact] = field(default_factory=list)
    corrects: bool = False

    def apply(self, profile: Facts) -> Facts:
        return changed(profile, self.dropped, self.added)


class Extraction:
    """For one turn. `model` is a choice of model and settings, as `Context.ask` takes it."""

    def __init__(
        self,
        context: Context,
        model: Mapping[str, Any] | None,
        profile: Facts,
        before: Sequence[Turn],
        turn: Turn,
    ) -> None:
        self._context, self._model, self._turn = context, model, turn
        self._facts = facts_of(profile)
        lines = [f"{'User' if one.speaker == USER else 'Companion'}: {tail(one.text)}" for one in before]
        self._talk = "\n".join([*lines, f"User: {turn.text}"])
        self._known = relevant_facts(self._facts, self._talk, _KNOWN_CHARACTERS)
        self._update, self._news, self._checks = Update(), "", 0

    async def run(self) -> Update | None:
        """None if the model's reply cannot be read."""
        known = "\n".join(map(str, self._known)) or "nothing"
        reply = await self._ask("upkeep", f"Known:\n{known}\n\n{self._talk}", self._form())
        lines = [(word.lower(), rest.strip()[:_LONGEST_LINE]) for word, rest in _LINE.findall(reply)]
        if not (kind := dict(lines).get("kind", "").lower()):
            return None
        self._news, self._update.corrects = dict(lines).get("news", ""), kind.startswith("correction")
        for word, rest in [] if kind.startswith("nothing") else lines[:_MOST_LINES]:
            if word in ("change", "end"):
                old, _, new = rest.partition("->")
                await self._end(old.strip(), new.strip() if word == "change" else "")
            elif word == "add":
                await self._add(*rest.partition(":")[::2])
        return self._update

    @property
    def _present(self) -> list[Fact]:
        return [one for one in (*self._facts, *self._update.added) if one not in self._update.dropped]

    def _form(self) -> Form:
        """Only a known fact can end, so the model cannot misquote one."""
        lines = [rf"Add [^\n:>]{{2,40}}: {_VALUE}"]
        if known := "|".join(re.escape(str(one)) for one in self._known if len(str(one)) < 120):
            lines += [f"End (?:{known})", f"Change (?:{known}) -> {_VALUE}"]
        changes = rf"(?:\n(?:{'|'.join(lines)})){{1,5}}"
        return Form(rf"News: [^\n<]{{1,140}}\nKind: (?:nothing|(?:lasting|correction){changes})")

    async def _add(self, label: str, text: str) -> None:
        subject, key = locate(label.strip(), self._present)
        # A model may state again what it has just ended.
        held = [
            one for one in (*self._facts, *self._update.added) if (one.subject, one.key) == (subject, key)
        ]
        value = self._value(text)
        if value is None or not plain_key(key) or any(gist(value) <= gist(one.value) for one in held):
            return
        twins = (one for one in self._update.added if (one.subject, one.value) == (subject, value))
        if any(plain_key(re.sub(r"^(?:new|current)[ _]", "", key)) == one.key for one in twins):
            return  # "new_job" after "job".
        if len(held) == 1 and held[0] in self._facts and isinstance(value, int):
            self._update.dropped.append(held[0])
        self._update.added.append(Fact(subject, key if held else plain_key(key), value))

    async def _end(self, written: str, text: str) -> None:
        fact = next((one for one in self._present if gist(str(one)) == gist(written)), None)
        value = self._value(text)
        if fact is None:
            await self._add(written.partition(":")[0], text)
            return
        if (text and value is None and not is_deletion(text)) or str(value) == str(fact.value):
            return
        is_sure = value is not None and (self._update.corrects or isinstance(value, int))
        if is_sure or await self._has_ended(fact):
            details = details_of(fact, self._present)
            self._update.dropped += [fact, *(one for one in details if value is None or one.subject)]
            if value is not None and self._update.corrects:  # Rex was Rax, and is the same dog.
                self._update.added += [one._replace(subject=str(value)) for one in details if one.subject]
        if value is not None and fact._replace(value=value) not in self._present:
            self._update.added.append(fact._replace(value=value))

    def _value(self, text: str) -> Any:
        """None for what a model has copied from the examples or from an ended fact, or has made up."""
        text = text.strip().strip('"*`').removesuffix(".")
        unsaid = gist(text) - gist(self._talk)
        new = unsaid - gist([str(one) for one in self._known])
        if not text or is_deletion(text) or (new and new <= gist(PROMPTS.text("upkeep_examples"))):
            return None
        # The line of news has the English for what was said, and the spelling that was meant.
        is_ended = gist(text) <= gist([one.value for one in self._update.dropped])
        news = set() if is_ended else gist(self._news)
        longest = max(sorted(gist(text)), key=len)
        if not any(alike(longest, term) for term in gist(self._talk) | news):
            return None
        return int(text) if re.fullmatch(r"[1-9]\d{0,3}", text) else with_dates(text, self._turn.time)

    async def _has_ended(self, fact: Fact) -> bool:
        """In doubt it has not, since that loses nothing. Shown its own news, a model only agrees with it."""
        if (checks := self._checks + 1) > _MOST_CHECKS:
            return False
        self._checks, named = checks, fact if fact.subject else f"The user's {fact}"
        question = f"Fact: {named}\nUser: {self._turn.text}\nHas it stopped being true?"
        reply = await self._ask("ending", question, Form(choices=("yes", "no")))
        return re.match(r"\W*yes", reply, re.IGNORECASE) is not None

    async def _ask(self, name: str, question: str, form: Form) -> str:
        messages = [Message("system", PROMPTS.text(name)), *PROMPTS.examples(f"{name}_examples")]
        reply = await self._context.ask_async(
            [*messages, Message("user", question)], form=form, model=self._model
        )
        text = split_reasoning(reply.text)[0]
        return text.rpartition("\n")[0] if reply.finish == "length" else text
