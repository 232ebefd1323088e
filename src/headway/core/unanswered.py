"""A request that no model answered is in no journal entry, so its episode keeps it as a detail."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from headway.core.attachments import described
from headway.core.messages import Message, Request

UNANSWERED = "unanswered"


def shown_request(request: Request) -> dict[str, Any]:
    return {"messages": list(map(shown_message, request.messages)), "tools": tools_in(request)}


def shown_message(message: Message) -> dict[str, Any]:
    calls = [f"{call.name}({call.arguments})" for call in message.tool_calls]
    attached = {"attachments": list(map(described, message.attachments))} if message.attachments else {}
    return {"role": message.role, "text": message.text, "calls": calls, **attached}


def tools_in(request: Request) -> list[dict[str, Any]]:
    """The name of each tool that it offers, and its definition. A program's is in the form that it sent."""
    sent = (
        request.envelope.fields.get("tools") if request.envelope else list(map(asdict, request.options.tools))
    )
    return [{"name": _name_of(tool), "definition": tool} for tool in (sent if isinstance(sent, list) else [])]


def _name_of(tool: Any) -> str:
    inner = tool.get("function", tool) if isinstance(tool, Mapping) else None
    return str(inner.get("name") or tool.get("type") or "?") if isinstance(inner, Mapping) else "?"
