"""Solved episodes as conversations, in the chat format that fine-tuning takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from headway.analysis.messages import as_openai
from headway.core.attachments import Attachment
from headway.core.details import refusals_in, view_in
from headway.core.journal import MODEL, Entry
from headway.core.records import briefing
from headway.models.wire.parts import chat_messages
from headway.store.episodes import Record
from headway.store.runs import Store


def conversations(store: Store, run: int) -> Iterator[dict[str, Any]]:
    """What each actor's model was asked and said. Judges' and nested agents' calls are left out."""
    for episode in [episode for episode, _, tally in store.tallies(run) if tally.outcome == "solved"]:
        record = store.record(run, episode)
        actors = dict.fromkeys(step.actor for step in record.past.steps)
        calls: dict[str, list[Entry]] = defaultdict(list)
        for entry in record.past.entries.values():
            if entry.kind != MODEL or entry.answer.finish in ("overflow", "rejected"):
                continue
            if entry.branch in actors or (entry.request.foreign and entry.request.foreign.is_generation):
                calls[entry.branch].append(entry)
        for own in calls.values():
            yield from _as_asked(own, _mistakes(own, record))
        if not calls and len(actors) == 1:
            yield {"messages": chat_messages(_as_played(record))}


def _mistakes(calls: list[Entry], record: Record) -> set[int]:
    """The numbers of the calls whose replies were unreadable, not accepted, or refused by the guard."""
    steps = {step.number: step for step in record.past.steps}
    last = {call.step: call.number for call in calls}
    return {
        call.number
        for call in calls
        if (step := steps.get(call.step))
        and (not step.valid or (refusals_in(step.details) and call.number != last[call.step]))
    }


def _as_asked(calls: list[Entry], mistakes: set[int]) -> Iterator[dict[str, Any]]:
    """A call that the next one goes on from is within that one."""
    not_to_learn: list[int] = []
    for call, following in zip(calls, [*calls[1:], None], strict=True):
        asked = call.request.messages
        if call.number in mistakes:
            not_to_learn.append(len(asked))
        later = following.request.messages if following else ()
        if not (later[: len(asked)] == asked and len(later) > len(asked)):
            tools = [
                {"type": "function", "function": {name: getattr(tool, name) for name in tool.__slots__}}
                for tool in call.request.options.tools
            ]
            said = (*asked, call.answer.message)
            messages = list(map(as_openai, said))
            for place in not_to_learn:
                if messages[place]["role"] == "assistant":
                    messages[place]["weight"] = 0
            not_to_learn = []
            messages = chat_messages(zip(messages, (one.attachments for one in said), strict=True))
            yield {"messages": messages, **({"tools": tools} if tools else {})}


def _as_played(record: Record) -> Iterator[tuple[dict[str, str], tuple[Attachment, ...]]]:
    """For a solver or a person: what they saw, and their actions."""
    opening = record.past.opening
    heard = briefing(opening.instructions, opening.text) if opening else ""
    attached = opening.attachments if opening else ()
    for step in record.past.steps:
        yield {"role": "user", "content": "\n".join(filter(None, [heard, view_in(step.details)]))}, attached
        yield {"role": "assistant", "content": step.action or ""}, ()
        heard, attached = step.observation, step.attachments
