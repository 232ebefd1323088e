"""The tools of an MCP server, over stdio or HTTP, through the official client."""

from __future__ import annotations

import asyncio
import logging
import tempfile
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import IO, Any

from headway.core.context import Context, attachment_types, journal_of
from headway.core.errors import HeadwayError, UsageError, first_cause, missing_extra
from headway.core.keys import guard_key
from headway.core.messages import ToolSpec
from headway.core.records import ToolResult
from headway.core.text import excerpt
from headway.tools.base import BadCall, Output, Source, Tool, timed_out, variables_of
from headway.tools.server_address import HEADER_HINT, Address, read_address
from headway.tools.server_formats import listing_of, plain_name, read_result

_SECONDS_TO_START = 60
_MOST_PAGES = 100
_SECONDS_TO_CONNECT = 30


class Server(Source):
    """One connection serves a whole run. It is made when first needed, and again if the server dies."""

    names_known = False
    may_report_failure = True

    def __init__(self, options: Tool, address: str, folder: str) -> None:
        super().__init__(options, "mcp")
        self._address = read_address(address, options.headers)
        self._variables = variables_of(options)
        self._folder = folder
        self._link: _Link | None = None
        self._old_links: list[_Link] = []
        self._listing: dict[str, dict[str, Any]] | None = None

    @property
    def tool_names(self) -> list[str]:
        listing = self._listing or {}
        return [self.name, *listing, *(self._plain_name(tool) for tool in listing.values())]

    def options_for(self, name: str) -> Tool:
        """A flag that names what several tools' names came to applies to each of them."""
        tool = (self._listing or {}).get(name)
        shared = self._overrides.get(self._plain_name(tool).upper(), {}) if tool else {}
        return replace(super().options_for(name), **shared)

    def _plain_name(self, tool: dict[str, Any]) -> str:
        return plain_name(tool["own_name"], self.options.name)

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
        return await self.journaled(name, arguments, context, partial(self._call, name, arguments, context))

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
                cause = link.refusal or f"did not start: {link.explain(error)}"
                raise HeadwayError(f"The MCP server {self._address.shown} {cause}") from None
        return self._listing

    async def _read_pages(self, client: Any) -> dict[str, dict[str, Any]]:
        tools, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return listing_of(tools, self.options.name)

    async def _own_name(self, name: str) -> str:
        try:
            listing = await self._list()
        except HeadwayError as error:
            raise BadCall(f"{name} was not run. {error}") from None
        # In a run from an earlier version, the last of the tools that came to one name has it.
        tools = {self._plain_name(tool): tool for tool in listing.values()} | listing
        if name not in tools:
            raise BadCall(f"The server of {name} no longer has it.")
        return str(tools[name]["own_name"])

    async def _call(self, name: str, arguments: dict[str, Any], context: Context) -> Output:
        own_name = await self._own_name(name)
        link, limit = self._connected(), asyncio.timeout(self.options.timeout)
        try:
            async with limit:
                result = await link.request(lambda client: client.call_tool(own_name, arguments))
        except Exception as error:
            if limit.expired():
                message = f"{name} did not answer within {self.options.timeout:g} s."
                raise timed_out(message, self.options_for(name)) from None
            if link.refusal:
                self._drop(link)
                raise BadCall(f"{name} was not run. Its server {link.refusal}") from None
            if not await link.is_alive():
                self._drop(link)
                if not link.has_connected:
                    raise BadCall(f"The server of {name} cannot be reached, so it was not run.") from None
                raise BadCall(
                    f"The server of {name} stopped before it answered, so the outcome is unknown."
                ) from None
            raise BadCall(link.explain(error)) from None
        # A server's picture may be a mere extra, so a model that may take none is told that there was one.
        taken = attachment_types(context, only_known=not self.options_for(name).attachments)
        text, attachments, refused = read_result(result, () if result.is_error else taken)
        if result.is_error:
            raise BadCall(text)
        if refused:
            is_unknown = taken != attachment_types(context, only_known=False)
            journal_of(context).control.notice_once(
                f"The tool {name} returned a file that the model {'may' if is_unknown else 'does'} not take, "
                "so it is only mentioned."
                + (f" If the model can see, add --tool-attachments {name}." if is_unknown else "")
            )
        return text, attachments

    def _connected(self) -> _Link:
        if self._link is None or self._link.ended:
            if self._link:
                self._drop(self._link)
            self._link = _Link(self._address, self._folder, self._variables)
        return self._link

    def _drop(self, link: _Link) -> None:
        if link is self._link:
            link.hang_up()
            self._old_links.append(link)
            self._link = None


class _Link:
    """The client must be entered and left by one task, so it lives in a task of its own."""

    def __init__(self, address: Address, folder: str, variables: dict[str, str]) -> None:
        # Why the server last answered 401 or 403. The client's own error does not tell.
        self.refusal: str | None = None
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
        return excerpt(f"{str(error).rstrip('.') or type(error).__name__}. {last_words}", 400)

    def hang_up(self) -> None:
        self._closing.set()
        if not self._client.done():
            self._task.cancel()

    async def close(self) -> None:
        self.hang_up()
        await asyncio.wait([self._task])
        self._errors.close()

    async def _hold(self, address: Address, folder: str, variables: dict[str, str]) -> Exception | None:
        try:
            import mcp

            async with AsyncExitStack() as held:
                if address.url:
                    transport = await self._over_http(address, held)
                else:
                    command, *words = address.command
                    # The client passes on only a few harmless variables, and those named here.
                    start = mcp.StdioServerParameters(command=command, args=words, env=variables, cwd=folder)
                    transport = mcp.stdio_client(start, self._errors)  # type: ignore[arg-type]
                client = await held.enter_async_context(mcp.Client(transport))
                self._client.set_result(client)
                await self._closing.wait()
        except Exception as error:
            return error
        return None

    async def _over_http(self, address: Address, held: AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        async def note_refusal(response: httpx2.Response) -> None:
            sent = response.request.headers.get("Authorization", "")
            guard_key(sent.rpartition(" ")[2])  # A password in the URL is sent in another spelling.
            if response.request.method != "POST":
                return
            status, self.refusal = response.status_code, None
            if status in (401, 403):
                self.refusal = (
                    f"wants a key, and refused what it was sent (HTTP {status}). Check the key."
                    if sent or address.written_headers
                    else f"wants a key (HTTP {status}). After its URL, add {HEADER_HINT}"
                )

        # A reply takes as long as its tool runs, and the tool has a limit of its own.
        timeout = httpx2.Timeout(_SECONDS_TO_CONNECT, read=None)
        http = httpx2.AsyncClient(
            headers=address.headers(), timeout=timeout, event_hooks={"response": [note_refusal]}
        )
        return streamable_http_client(address.url, http_client=await held.enter_async_context(http))
