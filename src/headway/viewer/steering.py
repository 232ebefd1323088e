"""The routes by which a page takes part in a run. Only `headway run --browser` serves them."""

from __future__ import annotations

from collections.abc import Callable

from aiohttp import web

from headway.tasks.world.steering import Steering


class SteeringRoutes:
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
