"""A real MCP server whose tool gives a picture, a PDF and a type that models do not take."""

import base64
import sys
from pathlib import Path

from mcp.server.mcpserver import Image, MCPServer
from mcp.types import BlobResourceContents, EmbeddedResource

server = MCPServer("pictures", log_level="CRITICAL")


@server.tool(structured_output=False)
def scan():
    picture, document = (Path(name).read_bytes() for name in sys.argv[1:])
    blob = BlobResourceContents(uri="file:///scan%201.pdf", blob=base64.b64encode(document).decode())
    other = Image(data=b"<svg/>", format="svg+xml")
    return [Image(data=picture, format="png"), EmbeddedResource(type="resource", resource=blob), other]


server.run()
