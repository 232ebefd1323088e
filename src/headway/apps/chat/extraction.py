"""Ask a model what a turn changes, and check what it proposes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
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
    shown,
)
from headway.apps.chat.history import USER, Turn
from headway.apps.chat.phrases import announces_more, is_negative, without_negations
from headway.apps.chat.prompting import PROMPTS, relevant_facts, tail
from headway.core.context import Context
from headway.core.forms import Form
from headway.core.messages import Message
from headway.wire.reasoning import split_reasoning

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
        # The facts that the reply proposes to end, whether or not the check agrees.
        self._disputed: list[Fact] = []

    async def run(self) -> Update | None:
        """None if the model's reply cannot be read."""
        known = "\n".join(map(str, self._known)) or "nothing"
        reply = await self._ask("upkeep", f"Known:\n{known}\n\n{self._talk}", self._form())
        lines = [(word.lower(), rest.strip()[:_LONGEST_LINE]) for word, rest in _LINE.findall(reply)]
        if not (kind := dict(lines).get("kind", "").lower()):
            return None
        self._news, self._update.corrects = dict(lines).get("news", ""), kind.startswith("correction")
        proposals = [] if kind.startswith("nothing") else lines[:_MOST_LINES]
        # Endings go first, so that an addition is compared with what is left, whatever the reply's order.
        for word, rest in sorted(proposals, key=lambda proposal: proposal[0] == "add"):
            if word in ("change", "end"):
                old, _, new = rest.partition("->")
                await self._end(old.strip(), new.strip() if word == "change" else "")
            elif word == "add":
                self._add(*rest.partition(":")[::2])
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

    def _add(self, label: str, text: str) -> None:
        subject, key = locate(label.strip(), self._present)
        # Ended facts are included, since a model may state again what it has just ended.
        held = [
            fact for fact in (*self._facts, *self._update.added) if (fact.subject, fact.key) == (subject, key)
        ]
        # The profile reads "none" as a deletion, so "allergies: none" is stored as "no".
        text = "no" if not held and _trimmed(text).lower() == "none" else text
        # "I don't drink" becomes "no alcohol", which shares only its denial with what was said.
        is_denial = is_negative(text) and is_negative(self._news) and is_negative(self._turn.text)
        value = self._value(key, text, is_denial)
        if value is None or not plain_key(key) or any(self._restates(value, fact) for fact in held):
            return
        twins = (one for one in self._update.added if (one.subject, one.value) == (subject, value))
        if any(plain_key(re.sub(r"^(?:new|current)[ _]", "", key)) == one.key for one in twins):
            return  # "new_job" after "job".
        if len(held) == 1 and held[0] in self._facts and (isinstance(value, int) or held[0].value == "no"):
            self._update.dropped.append(held[0])
        self._update.added.append(Fact(subject, key if held else plain_key(key), value))

    def _restates(self, value: Any, fact: Fact) -> bool:
        """A part of a fact's value restates it, unless the turn or a negation sets the two apart."""
        if gist(value) == gist(fact.value):
            return True
        return (
            gist(value) < gist(fact.value)
            and fact not in (*self._disputed, *self._update.dropped, *self._update.added)
            and is_negative(shown(value)) == is_negative(shown(fact.value))
            and not announces_more(self._turn.text)
        )

    async def _end(self, written: str, text: str) -> None:
        fact = next((one for one in self._present if gist(str(one)) == gist(written)), None)
        if fact is None:
            self._add(written.partition(":")[0], text)
            return
        value = self._value(fact.key, text)
        if (text and value is None and not is_deletion(text)) or str(value) == str(fact.value):
            return
        self._disputed.append(fact)
        is_sure = value is not None and (self._update.corrects or isinstance(value, int))
        if is_sure or await self._has_ended(fact):
            details = details_of(fact, self._present)
            self._update.dropped += [fact, *(one for one in details if value is None or one.subject)]
            if value is not None and self._update.corrects:  # Rex was Rax, and is the same dog.
                self._update.added += [one._replace(subject=str(value)) for one in details if one.subject]
        if value is not None and fact._replace(value=value) not in self._present:
            self._update.added.append(fact._replace(value=value))

    def _value(self, key: str, text: str, is_denial: bool = False) -> Any:
        """None for what a model has copied from the examples or from an ended fact, or has made up."""
        text = _trimmed(text)
        if not text or is_deletion(text):
            return None
        # A negation has many wordings, so only what it denies is looked for. A bare "no" denies the key.
        subject_matter = without_negations(text).strip()
        terms = gist(subject_matter or plain_key(key))
        unsaid = terms - gist(self._talk) - gist([str(fact) for fact in self._known])
        if unsaid and unsaid <= _example_values():
            return None
        longest = max(sorted(terms), key=len)
        is_said = any(alike(longest, term) for term in gist(self._talk) | self._news_about(text))
        if not is_said and not (is_denial and subject_matter):
            return None
        return int(text) if re.fullmatch(r"[1-9]\d{0,3}", text) else with_dates(text, self._turn.time)

    def _news_about(self, text: str) -> frozenset[str]:
        """The line of news has the English for what was said, and the spelling that was meant.

        It also names what has ended, which is no evidence for that value or for a part of it.
        """
        news = self._news
        for ended in self._update.dropped:
            if gist(text) == gist(ended.value):
                return frozenset()
            if gist(text) < gist(ended.value):
                news = re.sub(re.escape(shown(ended.value)), " ", news, flags=re.IGNORECASE)
        return gist(news)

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


def _trimmed(text: str) -> str:
    return text.strip().strip('"*`').removesuffix(".")


@cache
def _example_values() -> frozenset[str]:
    """The words that the prompt's examples store as facts. Their other words and numbers are everybody's."""
    values = re.findall(r"^(?!User|Companion|News|Kind)[^:\n]+: (.+)", PROMPTS.text("upkeep_examples"), re.M)
    return frozenset(term for term in gist(values) if not term.isdecimal())
