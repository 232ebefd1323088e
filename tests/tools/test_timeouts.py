"""A call that timed out may have taken effect, and the agent is told so."""

import shlex
import sys
import time
from pathlib import Path

import pytest

from headway import Tool
from support import responses_to, script

SERVER = """
import time
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

@server.tool()
def refund(order: str) -> str:
    time.sleep(1)
    return "Refunded."

server.run()
"""


def function():
    def refund(order: str):
        time.sleep(1)

    return refund


def program():
    return script("refund.sh", "sleep 1")


def mcp_server():
    Path("shop.py").write_text(SERVER)
    return f"mcp:{shlex.quote(sys.executable)} shop.py"


@pytest.mark.parametrize("source", [function, program, mcp_server])
def test_the_outcome_of_a_call_that_timed_out_is_unknown(source):
    (response,) = responses_to([Tool(source(), timeout=0.1)], "REFUND A1")
    assert "The outcome is unknown" in response
