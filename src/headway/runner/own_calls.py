"""Find the tool calls that a program ran itself, in the replies that its models gave it.

The replies are read rather than the steps, because a call may have run before its step was stored.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from headway.core.journal import MODEL, Entry
from headway.core.messages import Reply, ToolCall
from headway.store.episodes import Record

_CODE = re.compile(r"```[^\n]*\n(.*?)\n\s*```|<code>(.*?)</code>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class OwnReply:
    """A model's reply that a program acted on by itself. It may have done so with no call that shows."""

    step: int
    calls: tuple[ToolCall, ...]


def own_replies(record: Record) -> Iterator[OwnReply]:
    """Leave out a turn's answer, and a reply whose calls Headway itself ran over MCP."""
    answers = {step.number for step in record.past.steps if step.details.is_answer}
    served = _served_over_mcp(record)
    for step, entry in sorted(_delivered(record).items()):
        reply: Reply = entry.answer
        asked = reply.message.tool_calls
        if calls := tuple(call for call in asked if not _take_served(call, served)):
            yield OwnReply(step, calls)
        elif not asked and step not in answers:
            blocks = _CODE.findall(reply.message.text)
            yield OwnReply(step, tuple(ToolCall("", "code", "".join(block)) for block in blocks))


def _delivered(record: Record) -> dict[int, Entry]:
    """Give the last reply of each step. The guard kept any earlier ones from the program."""
    return {
        entry.step: entry
        for entry in record.past.entries.values()
        if entry.kind == MODEL
        and entry.request.envelope
        and entry.request.envelope.is_generation
        and entry.answer.finish != "rejected"
    }


def _served_over_mcp(record: Record) -> dict[str, list[dict[str, Any]]]:
    """Give the arguments of the calls that a reply had asked for, by the tool's name."""
    served = defaultdict(list)
    for entry in record.past.entries.values():
        if entry.kind == "mcp" and entry.branch.endswith("/mcp") and not entry.answer:
            name, arguments = entry.request
            served[name].append(arguments)
    return served


def _take_served(call: ToolCall, served: dict[str, list[dict[str, Any]]]) -> bool:
    """A client may put its server's name before a tool's, and may add default arguments."""
    asked = call.parsed.items()
    for calls in (calls for name, calls in served.items() if call.name.endswith(name)):
        for arguments in calls:
            if asked <= arguments.items():
                calls.remove(arguments)
                return True
    return False
