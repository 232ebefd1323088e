"""Where an MCP server is, and the headers that it is sent."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from headway.core.errors import UsageError
from headway.core.keys import guard_key, guard_keys, without_keys
from headway.models.keys import find_variable

HEADER_HINT = "--header 'Authorization: Bearer ${VARIABLE}'"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class Address:
    """It has a URL or a command."""

    shown: str
    url: str = field(default="", repr=False)
    command: tuple[str, ...] = field(default=(), repr=False)
    written_headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def headers(self) -> dict[str, str]:
        """With each ${VARIABLE} filled in. That waits for the connection, since a replay needs none."""
        headers = {name: _VARIABLE.sub(self._key, value) for name, value in self.written_headers.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[ -~]*", value):
                raise UsageError(f"Its header {name} has a line break or a character outside ASCII.")
        return headers

    @staticmethod
    def _key(variable: re.Match[str]) -> str:
        if not (key := find_variable(variable[1])):
            raise UsageError(f"Its header needs {variable[1]}. Set that in the environment or in .env here.")
        guard_key(key)
        return key


def read_address(text: str, headers: Mapping[str, str]) -> Address:
    """`text` is what follows mcp: in a tool's source."""
    text = text.strip()
    if not text:
        raise UsageError("Write a command or a URL after mcp:")
    shown = without_keys(f"mcp:{text}").removeprefix("mcp:")
    guard_keys({"headers": headers})
    is_url = text.startswith(("http://", "https://"))
    url, _, rest = text.partition(" ") if is_url else ("", "", text)
    try:
        words = shlex.split(rest)
    except ValueError as error:
        raise UsageError(f"Cannot read the MCP server {shown}: {error}.") from None
    if not is_url:
        if headers:
            raise UsageError(f"Headers are for an MCP server with a URL. Give {shown} its key with `env`.")
        return Address(shown, command=tuple(words))
    headers = {**headers, **_headers_in(words)}
    if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in headers):
        raise UsageError("The name of an MCP server's header is letters, digits and dashes.")
    return Address(shown.partition(" ")[0], url, written_headers=headers)


def _headers_in(words: list[str]) -> dict[str, str]:
    flags, lines = words[::2], words[1::2]
    if len(flags) != len(lines) or set(flags) - {"--header", "-H"} or not all(":" in one for one in lines):
        # Not echoed: a header without its quotes is the likeliest mistake, and it holds a key.
        raise UsageError(f"Only headers may follow an MCP server's URL, each in quotes: {HEADER_HINT}")
    parts = [line.partition(":") for line in lines]
    return {name.strip(): value.strip() for name, _, value in parts}
