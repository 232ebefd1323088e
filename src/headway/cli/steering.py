"""Let a person take part in a run of the world, from the terminal and from a browser."""

from __future__ import annotations

import asyncio
import secrets
import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from headway.cli.display.live import SceneDisplay
from headway.core.errors import UsageError
from headway.runner.batch import Batch
from headway.runner.scheduler import RunListener
from headway.tasks.world.steering import HELP, Steering, active_steering
from headway.tools.person import read_line

# For the page to fetch the last steps.
_SECONDS_TO_STAY = 2.5


async def play_steered(args: Namespace, batch: Batch, display: RunListener) -> None:
    """`Batch.play`, with a person's part where that is asked for and can be had."""
    can_steer = all(job.config.task == "world" and not job.config.is_distributed for job in batch.jobs)
    if args.browser and not can_steer:
        raise UsageError("--browser is for the task world, on this machine. To watch any run: headway view")
    has_keys = (
        sys.stdin is not None and sys.stdin.isatty() and not any(job.asks_a_person for job in batch.jobs)
    )
    in_terminal = args.watch and can_steer and has_keys and sys.stderr.isatty()
    if not (in_terminal or args.browser):
        return await batch.play(display)
    has_model = all(job.config.model for job in batch.jobs)
    steering = Steering(display.notice, has_model, is_paused=args.browser)
    active_steering.set(steering)
    if isinstance(display, SceneDisplay):
        display.steering = steering
    steering.actors = batch.jobs[0].task.info.actors
    if in_terminal:
        display.notice(f"Enter pauses, and goes on. You can also type: {HELP}")
        on_loop = asyncio.get_running_loop().call_soon_threadsafe
        threading.Thread(target=_pass_lines, args=(steering, on_loop), daemon=True).start()
    async with AsyncExitStack() as held:
        if args.browser:
            from headway.viewer.server import open_in_browser, serving
            from headway.viewer.steering import SteeringRoutes

            routes = SteeringRoutes(steering, lambda: batch.playing)
            address = await held.enter_async_context(
                serving(batch.path, "127.0.0.1", None, secrets.token_urlsafe(24), routes)
            )
            display.notice(f"The run is paused. Take part at {address}#/live")
            await open_in_browser(f"{address}#/live")
        await batch.play(display)
        if args.browser:
            routes.has_ended = True
            await asyncio.sleep(_SECONDS_TO_STAY)


def _pass_lines(steering: Steering, on_loop: Callable[..., object]) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        while (line := read_line(None)) is not None:
            on_loop(steering.hear, line)
        on_loop(steering.leave)
