"""A real MCP server: over stdio, or over HTTP if it is given a port."""

import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("test", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def variables() -> str:
    return " ".join(os.environ)


@server.tool()
def fail() -> str:
    raise ValueError("no")


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
