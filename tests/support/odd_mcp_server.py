"""A real MCP server with awkward names, schemas and results: over stdio if run, or through `OverHttp`."""

import asyncio
import json
import os
import socket
import sys
import threading
import time

import mcp_types as types
from mcp.server.lowlevel import Server

LONG = "x" * 64
NO_PROPERTIES = {"type": "object"}
SCHEMAS = {
    **dict.fromkeys(["who", "a.b", "a_b", "Case", "case", LONG + "1", LONG + "2"], NO_PROPERTIES),
    **dict.fromkeys(["stop", "weather", "twice", "empty", "links", "leak"], NO_PROPERTIES),
    "needs": {"type": "object", "required": ["x"]},
    "free": {"type": "object", "additionalProperties": True},
    "referred": {"type": "object", "$ref": "#/$defs/A", "$defs": {"A": {"properties": {"n": {}}}}},
}


def text(said):
    return types.TextContent(type="text", text=said)


def make_server(label, known_keys):
    async def list_tools(context, params):
        return types.ListToolsResult(
            tools=[types.Tool(name=name, input_schema=schema) for name, schema in SCHEMAS.items()]
        )

    async def call_tool(context, params):
        link = types.ResourceLink(name="report", uri="file:///report.csv", mime_type="text/csv")
        blob = types.BlobResourceContents(uri="file:///a.bin", blob="AA==")
        content, structured = {
            "weather": ([text("It is mild.")], {"celsius": 14}),
            "twice": ([text('{"celsius": 14}')], {"celsius": 14}),
            "empty": ([], {}),
            "links": ([link, types.EmbeddedResource(resource=blob)], None),
            "leak": ([text(f"I know {known_keys()}")], None),
        }.get(params.name, ([text(f"{label} {params.name} {json.dumps(params.arguments or {})}")], None))
        return types.CallToolResult(content=content, structured_content=structured)

    return Server(label, on_list_tools=list_tools, on_call_tool=call_tool)


class OverHttp:
    """With a `key`, it answers 401 to a request that has it neither in a header nor in its address."""

    def __init__(self, label, key=None):
        import uvicorn

        self.key = key
        self._heard = ""
        self._app = make_server(label, lambda: self._heard).streamable_http_app()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        config = uvicorn.Config(self, log_config=None, log_level="critical", timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))

    def __enter__(self):
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.005)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            self._heard = f"{scope['path']} {scope['query_string']} {scope['headers']}"
            if self.key and self.key not in self._heard:
                await send({"type": "http.response.start", "status": 401, "headers": []})
                await send({"type": "http.response.body", "body": self._heard.encode()})
                return
            scope = {**scope, "path": "/mcp"}
        await self._app(scope, receive, send)


async def over_stdio():
    from mcp.server.stdio import stdio_server

    server = make_server("stdio", lambda: [sys.argv[1:], os.environ.get("SERVICE_TOKEN")])
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(over_stdio())
