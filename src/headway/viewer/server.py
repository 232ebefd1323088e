"""The viewer's web server. It writes to no store, and answers only to its own name or to its token."""

from __future__ import annotations

import ipaddress
import os
import secrets
import sys
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from headway.core.attachments import Attachment
from headway.core.errors import HeadwayError, UsageError
from headway.core.secrets import show_openly
from headway.core.text import to_json
from headway.core.threads import in_thread
from headway.store.runs import Store
from headway.tasks.world.steering import Steering
from headway.viewer.answers import SlowAnswers
from headway.viewer.data import Data
from headway.viewer.page import page

DEFAULT_PORT = 7575
_LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
_N = r"\d{1,15}"
_EPISODE = f"/api/runs/{{run:{_N}}}/episodes/{{episode:{_N}}}"
_COMPARISON = f"/api/compare/{{a:{_N}}}/{{b:{_N}}}"
_ROUTES = {
    "/api/runs": "runs",
    f"/api/runs/{{run:{_N}}}": "run",
    f"/api/runs/{{run:{_N}}}/first": "first_screen",
    f"/api/runs/{{run:{_N}}}/cases/{{first:{_N}}}": "cases",
    "/api/searches/{search:[0-9a-f]{8}}": "search",
    _COMPARISON: "comparison",
    f"{_COMPARISON}/parting/{{first:{_N}}}/{{second:{_N}}}": "parting",
    f"{_EPISODE}/pages/{{page:{_N}}}": "episode",
    f"{_EPISODE}/calls": "calls",
    f"{_EPISODE}/review": "review",
}
_POLLED = ("runs", "run", "search", "comparison", "episode", "calls", "review")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@asynccontextmanager
async def serving(
    path: Path, host: str, port: int | None, token: str | None, steering: SteeringRoutes | None = None
) -> AsyncIterator[str]:
    """It gives the address to open. With no port, it takes the usual one or else any that is free."""
    if not (token or is_loopback(host)):
        raise UsageError(f"To listen on {host}, the viewer needs a token. Add --token.")
    if token:
        show_openly(token)
    app = _Viewer(path, host, token).app
    if steering:
        assert token
        assert is_loopback(host)
        steering.add_to(app)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        for tried in (DEFAULT_PORT, 0) if port is None else (port,):
            try:
                await web.TCPSite(runner, host, tried).start()
                break
            except OSError as error:
                if tried == port or not tried:
                    raise UsageError(f"Cannot listen on {host}, port {tried}: {error.strerror}.") from None
        name = f"[{host}]" if ":" in host else host
        yield f"http://{name}:{runner.addresses[0][1]}/" + (f"?token={token}" if token else "")
    finally:
        await runner.cleanup()


def is_from_another_user(request: web.Request) -> bool:
    """Every account of a machine can reach its loopback. Only Linux tells who owns a connection."""
    if sys.platform != "linux" or request.transport is None:
        return False
    ports = [f"{request.transport.get_extra_info(end)[1]:04X}" for end in ("peername", "sockname")]
    for table in filter(Path.exists, map(Path, ("/proc/net/tcp", "/proc/net/tcp6"))):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if [address[-4:] for address in row[1:3]] == ports and int(row[7]) not in (0, os.geteuid()):
                return True
    return False


async def open_in_browser(address: str) -> None:
    # Without a screen, Python would start a text browser in this terminal.
    has_screen = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if has_screen and sys.__stdout__ and sys.__stdout__.isatty():
        await in_thread(partial(webbrowser.open, address))


class _Viewer:
    def __init__(self, path: Path, host: str, token: str | None) -> None:
        self._path = path
        self._names = (*_LOCAL_NAMES, host) if is_loopback(host) else None
        self._token = token
        self._page, policy = page()
        self._headers = _HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
        self._answers = SlowAnswers(path)
        self.app = web.Application(middlewares=[self._guard])
        self.app.router.add_get("/", self._index)
        self.app.router.add_get("/api/attachments/{digest:[0-9a-f]{32}}", self._attachment)
        for route, name in _ROUTES.items():
            self.app.router.add_get(route, partial(self._answer, name))

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at this address, and its pages would then be let in.
        name = request.headers.get("Host", "").lower()
        name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
        if self._names and name not in self._names:
            raise web.HTTPForbidden(text="The viewer answers only to its own address.")
        if not self._token and is_from_another_user(request):
            raise web.HTTPForbidden(text="The viewer is another user's. They can share it with --token.")
        if self._token:
            # Browsers share cookies between the ports of one host.
            cookie = f"headway-{request.headers.get('Host', '').rpartition(':')[2].strip('[]')}"
            given = request.query.get("token") or request.cookies.get(cookie, "")
            if not secrets.compare_digest(given.encode(errors="replace"), self._token.encode()):
                raise web.HTTPUnauthorized(
                    text="Open the address that `headway view` printed, with its token."
                )
            if "token" in request.query and request.path == "/":
                moved = web.Response(status=303, headers={"Location": "/", **_HEADERS})
                moved.set_cookie(cookie, self._token, httponly=True, samesite="Lax")
                return moved
        response = await handler(request)
        response.headers.update(self._headers)
        return response

    async def _index(self, request: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def _attachment(self, request: web.Request) -> web.Response:
        def read() -> Attachment | None:
            with suppress(HeadwayError), Store(self._path, read_only=True) as store:
                return store.attachment(request.match_info["digest"])
            return None

        attachment = await in_thread(read)
        if attachment is None:
            raise web.HTTPNotFound(text="The store has no such attachment.")
        # A PDF can hold scripts, so the browser must never open one as a page of this address.
        headers = {"Content-Disposition": "attachment", "Cross-Origin-Resource-Policy": "same-origin"}
        return web.Response(body=attachment.data, content_type=attachment.media_type, headers=headers)

    async def _answer(self, name: str, request: web.Request) -> web.Response:
        numbers: dict[str, Any] = {
            key: value if key == "search" else int(value) for key, value in request.match_info.items()
        }
        read = partial(self._read, name, numbers)
        if name in _POLLED:
            runs = [numbers[key] for key in ("run", "a", "b") if key in numbers]
            text = await self._answers.get(request.path, runs, read)
        else:
            text = await in_thread(read)
        return web.json_response(text=text)

    def _read(self, name: str, numbers: dict[str, Any]) -> str:
        if name == "runs" and not self._path.exists():
            return "[]"
        try:
            with Store(self._path, read_only=True) as store:
                return to_json(getattr(Data(store), name)(**numbers))
        except HeadwayError as error:
            return to_json({"problem": str(error)})


class SteeringRoutes:
    """The routes by which a page takes part in a run. Only `headway run --browser` serves them."""

    def __init__(self, steering: Steering, run: Callable[[], int | None]) -> None:
        self._steering, self._run = steering, run
        self.has_ended = False

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/api/steering", self._state)
        app.router.add_post("/api/steering", self._hear)

    async def _state(self, request: web.Request) -> web.Response:
        return web.json_response(self._steering.state() | {"run": self._run(), "ended": self.has_ended})

    async def _hear(self, request: web.Request) -> web.Response:
        # A page on another port of this host is sent the token's cookie too.
        if request.headers.get("Origin") != f"http://{request.host}":
            raise web.HTTPForbidden(text="Only the run's own page may take part.")
        self._steering.hear((await request.read()).decode(errors="replace"))
        return await self._state(request)
