"""An episode as lines of OpenAI's chat format for fine-tuning.

Each good reply is learnt once, after just the messages that it answered. Any other has the weight 0.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from headway.analysis.messages import as_openai
from headway.core.errors import UsageError
from headway.core.journal import MODEL, Entry
from headway.core.messages import Message, ToolCall
from headway.core.records import Step, attachments_beside_calls, briefing
from headway.core.text import to_json
from headway.files.rows import read_data_text
from headway.store.episodes import Record
from headway.store.runs import RunRow
from headway.wire.chat import with_attachments
from headway.wire.incoming import as_action

Json = dict[str, Any]


@dataclass(slots=True, eq=False)
class _Conversation:
    # Its request holds all the earlier messages.
    latest: Entry
    # The places of the replies that are to be learnt.
    learnt: list[int]


def conversations_of(
    row: RunRow, record: Record, actor: str | None = None, tools: Sequence[Json] = ()
) -> Iterator[Json]:
    """`tools` are for conversations that call some, and have no definitions on record."""
    steps = record.past.steps
    branches = _calls_by_branch(record)
    # A built-in agent tidies a reply before it goes into the history, and the tidy one is the better lesson.
    is_tidied = not row.config.own_client
    for branch, calls in branches.items():
        if actor not in (None, branch.partition("/")[0]):
            continue
        for one in _conversations(calls, _good_calls(calls, steps), is_tidied):
            request = one.latest.request
            own = [{"type": "function", "function": asdict(tool)} for tool in request.options.tools]
            if one.learnt:
                yield _line([*request.messages, one.latest.answer.message], one.learnt, own, tools)
    # Only the first actor's instructions are on record.
    if not branches and len({step.actor for step in steps}) == 1:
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


def _calls_by_branch(record: Record) -> dict[str, list[Entry]]:
    """The actors' own. Those of judges, simulated users and nested agents are left out."""
    actors = {step.actor for step in record.past.steps}
    calls: dict[str, list[Entry]] = defaultdict(list)
    for entry in record.past.entries.values():
        if entry.kind != MODEL or entry.answer.finish in ("overflow", "rejected"):
            continue
        if entry.branch in actors or (entry.request.envelope and entry.request.envelope.is_generation):
            calls[entry.branch].append(entry)
    return calls


def _is_good(step: Step) -> bool:
    return step.valid and not step.details.warning


def _good_calls(calls: list[Entry], steps: list[Step]) -> set[int]:
    """The numbers of those whose replies were whole, and led to a step that nothing objected to."""
    good_steps = {step.number: step for step in steps if _is_good(step)}
    last = {call.step: call.number for call in calls}
    return {
        call.number
        for call in calls
        if call.step in good_steps
        and (call.number == last[call.step] or not good_steps[call.step].details.refused)
        and call.answer.finish not in ("length", "interrupted")
        and (call.answer.text or call.answer.tool_calls)
    }


def _conversations(calls: list[Entry], good: set[int], is_tidied: bool) -> list[_Conversation]:
    """A request that goes on from an earlier one takes its place. Any other begins a conversation."""
    found: list[_Conversation] = []
    by_length: dict[int, list[_Conversation]] = defaultdict(list)
    for call in calls:
        asked = call.request.messages
        place = next((at for at in reversed(range(len(asked))) if asked[at].role == "assistant"), -1)
        earlier = by_length[place]
        conversation = next((one for one in reversed(earlier) if _goes_on(one.latest, call, is_tidied)), None)
        if conversation:
            earlier.remove(conversation)
            conversation.latest = call
        else:
            found.append(conversation := _Conversation(call, []))
        by_length[len(asked)].append(conversation)
        if call.number in good:
            conversation.learnt.append(len(asked))
    return found


def _goes_on(before: Entry, call: Entry, is_tidied: bool) -> bool:
    earlier, asked = before.request.messages, call.request.messages
    if asked[: len(earlier)] != earlier or call.request.options.tools != before.request.options.tools:
        return False
    if is_tidied and not call.request.envelope:
        return True
    kept, reply = asked[len(earlier)], before.answer.message
    return bool(kept.text.strip() == reply.text.strip() and as_action(kept) == as_action(reply))


def _as_played(record: Record) -> tuple[list[Message], list[int]]:
    """For an agent with no model call on record: what it saw, and its actions."""
    opening = record.past.opening
    heard = briefing(opening.instructions, opening.text) if opening else ""
    messages, learnt, attached = list[Message](), [], opening.attachments if opening else ()
    for step in record.past.steps:
        if (heard := "\n".join(filter(None, [heard, step.details.observed]))) or attached:
            messages.append(Message("user", heard, attachments=attached))
        if _is_good(step) and step.action:
            learnt.append(len(messages))
        calls = tuple(ToolCall("", call.name, to_json(call.arguments)) for call in step.calls)
        messages.append(Message("assistant", "" if calls else step.action or "", calls))
        messages += [Message("tool", call.result, attachments=call.attachments) for call in step.calls]
        heard = "" if calls else step.observation
        attached = attachments_beside_calls(step)
    return messages, learnt


def _line(messages: list[Message], learnt: list[int], tools: list[Json], given: Sequence[Json]) -> Json:
    """It ends with the last reply that is learnt, since nothing after that would teach anything."""
    kept = list(_with_call_ids(messages[: learnt[-1] + 1]))
    written = list(map(as_openai, kept))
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
