"""The tools of an MCP server, over stdio or HTTP, through the official client."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import shlex
import tempfile
from functools import partial
from importlib.util import find_spec
from typing import IO, Any

from headway.core.context import Context
from headway.core.errors import HeadwayError, UsageError, first_cause, missing_extra
from headway.core.messages import ToolSpec
from headway.core.records import ToolResult
from headway.core.text import excerpt, to_json
from headway.tools.base import RESERVED, BadCall, Source, Tool

_SECONDS_TO_START = 60
_MOST_PAGES = 100


class Server(Source):
    """One connection serves a whole run. It is made when first needed, and again if the server dies."""

    names_known = False

    def __init__(self, terms: Tool, address: str, folder: str) -> None:
        super().__init__(terms, "mcp")
        if not address.strip():
            raise UsageError("Write a command or a URL after mcp:")
        self._address = address
        self._folder = folder
        self._link: _Link | None = None
        self._old_links: list[_Link] = []
        self._listing: dict[str, dict[str, Any]] | None = None

    @property
    def tool_names(self) -> list[str]:
        return [self.name, *(self._listing or ())]

    async def prepare(self) -> None:
        try:
            await self._list()
        except HeadwayError as error:
            raise UsageError(str(error)) from None

    async def close(self) -> None:
        links = [*self._old_links, *filter(None, [self._link])]
        self._link, self._old_links = None, []
        for link in links:
            await link.close()

    async def specs(self, context: Context) -> list[ToolSpec]:
        # Journaled like any other answer from outside, so that a replay needs no server.
        listing = await context.record_async("mcp tools", self._list)
        return [ToolSpec(name, tool["description"], tool["parameters"]) for name, tool in listing.items()]

    async def call(self, name: str, arguments: dict[str, Any], context: Context) -> ToolResult:
        return await self.journaled(name, arguments, context, partial(self._call, name, arguments))

    async def _list(self) -> dict[str, dict[str, Any]]:
        if self._listing is None:
            if find_spec("mcp") is None:
                raise missing_extra("mcp", "An MCP server")
            link = self._connected()
            try:
                async with asyncio.timeout(_SECONDS_TO_START):
                    self._listing = await link.request(self._read_pages)
            except Exception as error:
                self._drop(link)
                raise HeadwayError(
                    f"The MCP server {self._address} did not start: {link.explain(error)}"
                ) from None
        return self._listing

    async def _read_pages(self, client: Any) -> dict[str, dict[str, Any]]:
        listing, cursor = {}, None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                name = re.sub(
                    r"[^A-Za-z0-9_-]", "_", f"{self.name}_{tool.name}" if self.terms.name else tool.name
                )
                name = f"{name}_tool" if name.upper() in RESERVED else name[:64]
                listing[name] = {
                    "own_name": tool.name,
                    "description": tool.description or "",
                    "parameters": tool.input_schema,
                }
            if not (cursor := page.next_cursor):
                break
        return listing

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            own_name = (await self._list())[name]["own_name"]
        except (HeadwayError, KeyError):
            raise BadCall(f"The server of {name} cannot be reached, or no longer has it.") from None
        link, limit = self._connected(), asyncio.timeout(self.terms.timeout)
        try:
            async with limit:
                result = await link.request(lambda client: client.call_tool(own_name, arguments))
        except Exception as error:
            if limit.expired():
                raise BadCall(f"{name} did not answer within {self.terms.timeout:g} s.") from None
            if not await link.is_alive():
                self._drop(link)
                if not link.has_connected:
                    raise BadCall(f"The server of {name} cannot be reached, so it was not run.") from None
                raise BadCall(
                    f"The server of {name} stopped before it answered, so the outcome is unknown."
                ) from None
            raise BadCall(link.explain(error)) from None
        parts = [
            getattr(part, "text", None) or getattr(getattr(part, "resource", None), "text", None)
            for part in result.content
        ]
        text = "\n".join(
            f"({part.type}, not shown)" if said is None and part.type != "text" else said or ""
            for part, said in zip(result.content, parts, strict=True)
        )
        text = text or (to_json(result.structured_content) if result.structured_content else "")
        if result.is_error:
            raise BadCall(text)
        return text

    def _connected(self) -> _Link:
        if self._link is None or self._link.ended:
            if self._link:
                self._drop(self._link)
            self._link = _Link(
                self._address, self._folder, {name: os.environ.get(name, "") for name in self.terms.env}
            )
        return self._link

    def _drop(self, link: _Link) -> None:
        if link is self._link:
            link.hang_up()
            self._old_links.append(link)
            self._link = None


class _Link:
    """The client must be entered and left by one task, so it lives in a task of its own."""

    def __init__(self, address: str, folder: str, variables: dict[str, str]) -> None:
        # Its failures reach the agent as observations, and need no traceback on the terminal too.
        for name in ("mcp", "client"):
            if not logging.getLogger(name).handlers:
                logging.getLogger(name).addHandler(logging.NullHandler())
        self._errors: IO[str] = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._client: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold(address, folder, variables))

    @property
    def ended(self) -> bool:
        return self._task.done()

    @property
    def has_connected(self) -> bool:
        return self._client.done()

    async def request(self, make: Any) -> Any:
        """The request's result, or the connection's failure if that comes first."""

        async def send() -> Any:
            return await make(await asyncio.shield(self._client))

        sending = asyncio.create_task(send())
        try:
            await asyncio.wait([sending, self._task], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                return sending.result()
            raise self._task.result() or ConnectionError("the connection closed")
        finally:
            sending.cancel()

    async def is_alive(self) -> bool:
        try:
            async with asyncio.timeout(5):
                await self.request(lambda client: client.list_tools(cache_mode="bypass"))
        except Exception:
            return False
        return True

    def explain(self, error: BaseException) -> str:
        error = first_cause(error)
        self._errors.seek(0)
        last_words = "" if self._client.done() else self._errors.read(1 << 20).strip().rpartition("\n")[2]
        return excerpt(f"{str(error) or type(error).__name__}. {last_words}", 400)

    def hang_up(self) -> None:
        self._closing.set()
        if not self._client.done():
            self._task.cancel()

    async def close(self) -> None:
        self.hang_up()
        await asyncio.wait([self._task])
        self._errors.close()

    async def _hold(self, address: str, folder: str, variables: dict[str, str]) -> Exception | None:
        try:
            import mcp

            target: Any = address
            if not address.startswith(("http://", "https://")):
                command, *words = shlex.split(address)
                # The client passes on only a few harmless variables, and those named here.
                start = mcp.StdioServerParameters(command=command, args=words, env=variables, cwd=folder)
                target = mcp.stdio_client(start, self._errors)  # type: ignore[arg-type]
            async with mcp.Client(target) as client:
                self._client.set_result(client)
                await self._closing.wait()
        except Exception as error:
            return error
        return None
