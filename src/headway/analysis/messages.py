"""An episode as a conversation in OpenAI's form, in which each assistant message is a step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from headway.core.attachments import as_base64, described
from headway.core.journal import MODEL
from headway.core.messages import Message, ToolCall
from headway.core.records import Step, attachments_beside_calls
from headway.core.task_info import SOLE_ACTOR
from headway.core.text import to_json
from headway.store.episodes import Record

# Under this name an imported episode keeps the messages that follow its last step's own.
CLOSING = "closing_messages"


def messages_of(record: Record, with_data: bool = False) -> list[dict[str, Any]]:
    """The content is always text. Attachments are listed beside it, and `with_data` has their base64."""
    written: list[dict[str, Any]] = []
    steps, waiting = iter(record.past.steps), list[ToolCall]()
    for message, reasoning in _as_played(record) if record.tally.instance is None else _as_imported(record):
        one = as_openai(message)
        if message.attachments:
            one["attachments"] = [
                described(attachment) | ({"data": as_base64(attachment)} if with_data else {})
                for attachment in message.attachments
            ]
        if message.role == "assistant":
            waiting = list(message.tool_calls)
            one["content"] = message.text or (None if message.tool_calls else "")
            if (actor := next(steps).actor) != SOLE_ACTOR:
                one["name"] = actor
        elif asked := next((call for call in waiting if call.id == message.tool_call_id), None):
            one["name"] = asked.name
            waiting.remove(asked)
        written.append(one | {"reasoning_content": reasoning} if reasoning else one)
    return written


def as_openai(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return written | ({"tool_call_id": message.tool_call_id} if message.tool_call_id else {})


def answer_of(record: Record) -> str | None:
    """The last action, unless that was a tool call."""
    steps = record.past.steps
    return steps[-1].action if steps and not steps[-1].calls else None


def _as_played(record: Record) -> Iterator[tuple[Message, str | None]]:
    """One form for every agent, whatever its prompts. The marking of the last action is left out."""
    past = record.past
    if past.opening is None:
        return
    actor = past.steps[0].actor if past.steps else SOLE_ACTOR
    asked = [one for one in past.entries.values() if one.kind == MODEL]
    first = next((one for one in asked if one.branch == actor), None)
    # A program's conversation opens with its own prompt, which Headway did not write.
    openings = {
        one.branch: one
        for one in reversed(asked)
        if one.request.envelope and one.request.envelope.is_generation
    }
    prompts = {one.step: one.request.messages for one in openings.values()}
    prompt = first.request.messages[0].text if first and first.request.messages[0].role == "system" else ""
    if 1 not in prompts and (
        system := "\n\n".join(dict.fromkeys(filter(None, [prompt, past.opening.instructions])))
    ):
        yield Message("system", system), None
    heard, attached = past.opening.text, past.opening.attachments
    for step in past.steps:
        if step.number in prompts:
            # Without earlier replies, since each assistant message is a step.
            yield from (
                (Message(one.role, one.text, attachments=one.attachments), None)
                for one in prompts[step.number]
                if one.role in ("system", "user")
            )
        elif (heard := "\n".join(filter(None, [heard, step.details.observed]))) or attached:
            yield Message("user", heard, attachments=attached), None
        yield from _step_messages(step)
        heard = "" if step.calls else step.observation
        attached = attachments_beside_calls(step)
    if (heard or attached) and not (past.steps and record.tally.scored and not record.tally.crashed):
        yield Message("user", heard, attachments=attached), None


def _step_messages(step: Step) -> Iterator[tuple[Message, str | None]]:
    if not step.calls:
        yield Message("assistant", step.action or ""), step.thought
        return
    calls = tuple(
        ToolCall(f"call_{step.number}_{place}", call.name, to_json(call.arguments))
        for place, call in enumerate(step.calls, 1)
    )
    yield Message("assistant", step.thought or "", calls), None
    for asked, call in zip(calls, step.calls, strict=True):
        yield Message("tool", call.result, tool_call_id=asked.id, attachments=call.attachments), None


def _as_imported(record: Record) -> Iterator[tuple[Message, str | None]]:
    known = 0
    for entry in record.past.entries.values():
        yield from ((message, None) for message in entry.request.messages[known:])
        yield entry.answer.message, entry.answer.reasoning
        known = len(entry.request.messages) + 1
    for role, text, call_id, *attachments in record.tally.details.extras.get(CLOSING, ()):
        yield Message(role, text, tool_call_id=call_id, attachments=attachments), None
