"""The task's and the run's tools over MCP: Streamable HTTP, with no state and plain JSON replies."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from headway.core.attachments import PDF, Attachment, as_base64, file_name
from headway.core.text import as_stored
from headway.core.version import VERSION
from headway.endpoint.session import EndpointSession

# A client's own is taken if it is one of these. Otherwise it is offered the last.
_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMETERS = -32600, -32601, -32602


async def answer_mcp(session: EndpointSession, message: Any) -> dict[str, Any] | None:
    """None for a notification, which has no answer."""
    if not isinstance(message, dict):
        return _error(None, _INVALID_REQUEST, "Send one JSON-RPC message.")
    if "id" not in message or "method" not in message:
        return None
    given = message["params"] if isinstance(message.get("params"), dict) else {}
    result: dict[str, Any] = {}
    match message["method"]:
        case "initialize":
            asked = given.get("protocolVersion")
            result = {
                "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "headway", "version": VERSION},
                "instructions": session.context.instructions,
            }
        case "tools/list":
            result["tools"] = [
                {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}
                for tool in session.context.tools
            ]
        case "tools/call":
            name, arguments = given.get("name"), given.get("arguments") or {}
            if not isinstance(name, str) or not isinstance(arguments, dict) or not session.context.tools:
                return _error(
                    message["id"],
                    _INVALID_PARAMETERS,
                    "Give a listed tool's name, and an object of arguments.",
                )
            call = await session.call_tool(as_stored(name), as_stored(arguments))
            content = [{"type": "text", "text": call.result}, *map(_part, call.attachments)]
            result = {"content": content, "isError": call.error is not None}
        case method if method != "ping":
            return _error(message["id"], _NO_SUCH_METHOD, "This server has only tools.")
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def _part(attachment: Attachment) -> dict[str, Any]:
    if attachment.media_type != PDF:
        return {"type": "image", "data": as_base64(attachment), "mimeType": attachment.media_type}
    uri = f"attachment:///{quote(file_name(attachment))}"
    return {"type": "resource", "resource": {"uri": uri, "mimeType": PDF, "blob": as_base64(attachment)}}


def _error(message_id: Any, code: int, text: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": message_id, "error": {"code": code, "message": text}}
