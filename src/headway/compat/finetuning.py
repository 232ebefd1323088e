"""An episode as lines of OpenAI's chat format for fine-tuning.

Each good reply is learnt once, after just the messages that it answered. Any other has the weight 0.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headway.analysis.conversations import Conversations, ModelCall, heard_after, played_lines
from headway.core.errors import UsageError
from headway.core.messages import Message
from headway.core.records import Step, briefing
from headway.files.rows import read_data_text
from headway.store.episodes import Record
from headway.store.runs import RunRow
from headway.wire.chat import with_attachments, write_message, write_tool
from headway.wire.incoming import as_action

Json = dict[str, Any]


@dataclass(slots=True, eq=False)
class _Lesson:
    # Its request holds all the earlier messages.
    latest: ModelCall
    # The places of the replies that are to be learnt.
    learnt: list[int]


def conversations_of(
    row: RunRow, record: Record, actor: str | None = None, tools: Sequence[Json] = ()
) -> Iterator[Json]:
    """`tools` are for conversations that call some, and have no definitions on record."""
    steps = record.past.steps
    actors = {step.actor for step in steps}
    calls = [call for call in Conversations(record).calls.values() if _is_actors(call, actors)]
    chosen = [call for call in calls if actor in (None, _actor_of(call))]
    # A built-in agent tidies a reply before it goes into the history, and the tidy one is the better lesson.
    for lesson in _lessons(chosen, steps, is_tidied=not row.config.own_client):
        entry = lesson.latest.entry
        own = list(map(write_tool, entry.request.options.tools))
        if lesson.learnt:
            yield _line([*entry.request.messages, entry.answer.message], lesson.learnt, own, tools)
    # Only the first actor's instructions are on record.
    if not calls and len(actors) == 1:
        messages, learnt = _as_played(record)
        if learnt:
            yield _line(messages, learnt, [], tools)


def read_tools(path: Path) -> list[Json]:
    """Definitions as a request to Chat Completions has them."""
    wanted = 'a JSON list of {"type": "function", "function": {"name": ...}}'
    try:
        tools = json.loads(read_data_text(path.expanduser(), "file of tools"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} must be {wanted}, and is not JSON: {error}") from None
    if not isinstance(tools, list) or not tools or not all(map(_is_tool, tools)):
        raise UsageError(f"{path} must be {wanted}.")
    return tools


def _is_tool(tool: object) -> bool:
    match tool:
        case {"type": "function", "function": {"name": str()}}:
            return True
    return False


def _is_actors(call: ModelCall, actors: set[str]) -> bool:
    """Those of judges, simulated users and nested agents are left out, and those that failed."""
    is_own = call.conversation.is_verbatim or call.entry.branch in actors
    return is_own and call.node.reply is not None


def _actor_of(call: ModelCall) -> str:
    return call.entry.branch.partition("/")[0]


def _is_good(step: Step) -> bool:
    return step.valid and not step.details.warning


def _good_calls(calls: list[ModelCall], steps: list[Step]) -> set[ModelCall]:
    """Find those whose replies were whole, and led to a step that nothing objected to."""
    good_steps = {step.number: step for step in steps if _is_good(step)}
    last = {call.entry.step: call for call in calls}
    return {
        call
        for call in calls
        if (step := good_steps.get(call.entry.step))
        and (call is last[step.number] or not step.details.refused)
        and call.entry.answer.finish not in ("length", "interrupted")
        and (call.entry.answer.text or call.entry.answer.tool_calls)
    }


def _lessons(calls: list[ModelCall], steps: list[Step], is_tidied: bool) -> list[_Lesson]:
    """A request that holds all of the call that it continues takes its place. Any other begins a line."""
    good = _good_calls(calls, steps)
    lessons: list[_Lesson] = []
    ending_with: dict[ModelCall, _Lesson] = {}
    for call in calls:
        earlier = call.last_answered
        if earlier and earlier in ending_with and _holds_all_of(call, earlier, is_tidied):
            lesson = ending_with.pop(earlier)
        else:
            lessons.append(lesson := _Lesson(call, []))
        lesson.latest, ending_with[call] = call, lesson
        if call in good:
            lesson.learnt.append(len(call.entry.request.messages))
    return lessons


def _holds_all_of(call: ModelCall, earlier: ModelCall, is_tidied: bool) -> bool:
    before, request = earlier.entry.request, call.entry.request
    known, reply = len(before.messages), earlier.entry.answer.message
    if request.messages[:known] != before.messages or request.options.tools != before.options.tools:
        return False
    if _actor_of(call) != _actor_of(earlier) or len(request.messages) == known:
        return False
    kept = request.messages[known]
    is_same = kept.text.strip() == reply.text.strip() and as_action(kept) == as_action(reply)
    return kept.role == "assistant" and (is_same or (is_tidied and not call.conversation.is_verbatim))


def _as_played(record: Record) -> tuple[list[Message], list[int]]:
    """For an agent with no model call on record: what it saw, and its actions without its thoughts."""
    opening = record.past.opening
    assert opening is not None
    text = briefing(opening.instructions, opening.text)
    heard = Message("user", text, attachments=opening.attachments) if text or opening.attachments else None
    messages, learnt = list[Message](), []
    for step in record.past.steps:
        for line in played_lines(heard, replace(step, thought=None)):
            if line.step and _is_good(step) and step.action:
                learnt.append(len(messages))
            messages.append(line.message)
        heard = heard_after(step)
    return messages, learnt


def _line(messages: list[Message], learnt: list[int], tools: list[Json], given: Sequence[Json]) -> Json:
    """It ends with the last reply that is learnt, since nothing after that would teach anything."""
    kept = list(_with_call_ids(messages[: learnt[-1] + 1]))
    written = list(map(write_message, kept))
    for place in set(range(len(written))).difference(learnt):
        if written[place]["role"] == "assistant":
            written[place]["weight"] = 0
    written = with_attachments(zip(written, (message.attachments for message in kept), strict=True))
    if not tools and any("tool_calls" in message for message in written):
        tools = list(given)
    return {"messages": written, "tools": tools} if tools else {"messages": written}


def _with_call_ids(messages: list[Message]) -> Iterator[Message]:
    """The format wants each result to name its call. A log may have no ids, or use one twice."""
    used: set[str] = set()
    # For each call that has no result yet: the id that it had, and the one that it has now.
    waiting: list[tuple[str, str]] = []
    for place, message in enumerate(messages):
        if message.role == "assistant":
            calls, waiting = [], []
            for number, call in enumerate(message.tool_calls):
                own = call.id if call.id and call.id not in used else f"call_{place}_{number}"
                used.add(own)
                waiting.append((call.id, own))
                calls.append(replace(call, id=own))
            yield replace(message, tool_calls=tuple(calls))
        elif message.role != "tool":
            yield message
        elif waiting:
            answered = next((ids for ids in waiting if ids[0] == message.tool_call_id), waiting[0])
            waiting.remove(answered)
            yield replace(message, tool_call_id=answered[1])
        else:
            yield replace(message, role="user", tool_call_id=None)
