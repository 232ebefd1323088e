"""Fetch public files and pages politely, through a cache on disk."""

from __future__ import annotations

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Self, TypeVar

from yarl import URL

from headway.core.control import current_control
from headway.core.errors import HeadwayError, ModelError
from headway.core.options import checked_url
from headway.core.threads import in_thread
from headway.files.atomic import write_atomically
from headway.net.client import HttpClient
from headway.net.faults import Fault, asked_delay, worth_retrying
from headway.net.retry import Retrier

T = TypeVar("T")
LARGEST = 64 << 20
_AT_ONCE, _A_MINUTE, _RETRIES, _SECONDS, _REDIRECTS = 4, 1200, 2, 60, 4


class Unavailable(HeadwayError):
    """The server did not give it, and there is no copy."""


class Downloads:
    """Use it as `async with`. A redirect is followed only within its server, or to the `trusted` domains."""

    def __init__(self, folder: Path, trusted: tuple[str, ...] = (), refresh: bool = False) -> None:
        # A line for each copy that was used past its time, because its server failed.
        self.stale: list[str] = []
        self._folder = folder
        self._trusted = trusted
        self._refresh = refresh
        self._servers: dict[URL, tuple[HttpClient, Retrier]] = {}
        self._turns: dict[URL, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for client, _retrier in self._servers.values():
            await client.close()

    def trusts(self, url: str) -> bool:
        with suppress(ValueError):
            address = URL(url)
            ours = any(f".{address.host}".endswith(f".{domain}") for domain in self._trusted)
            return ours and address.scheme == "https" and address.port == 443
        return False

    async def read(self, url: str, fresh_for: float, reader: Callable[[Path], T]) -> T:
        """What `reader` makes of the file. One that it refuses is not kept."""
        address = URL(url)
        name = "".join(char for char in address.name[-60:] if char.isalnum() or char in "._-")
        file = self._folder / f"{blake2b(url.encode(), digest_size=8).hexdigest()}-{name}"
        age = time.time() - file.stat().st_mtime if file.exists() else None
        if age is None or age > fresh_for or self._refresh:
            try:
                await in_thread(partial(_keep, file, await self.fetch(url)))
            except Unavailable as error:
                if age is None:
                    raise
                self.stale.append(
                    f"A copy of {address.name} from {age / 3600:.0f} hours ago was used. {error}"
                )
        try:
            return await in_thread(partial(reader, file))
        except HeadwayError:
            file.unlink(missing_ok=True)
            raise

    async def fetch(self, url: str) -> bytes:
        """Past the cache."""
        try:
            return await self._fetch(URL(url))
        except ModelError as error:
            raise Unavailable(str(error).replace(" (--timeout)", "")) from None

    async def _fetch(self, url: URL) -> bytes:
        for _ in range(_REDIRECTS):
            origin = url.origin()
            if origin not in self._servers:
                client = HttpClient(str(origin), {"User-Agent": _user_agent()}, _SECONDS)
                self._servers[origin] = client, Retrier(current_control(), _RETRIES, _A_MINUTE)
            client, retrier = self._servers[origin]
            answer = await retrier.call(partial(self._attempt, client, retrier, url))
            if isinstance(answer, bytes):
                return answer
            if answer.origin() != origin and not self.trusts(str(answer)):
                raise Unavailable(f"{origin} points to {answer.host}, which is not followed.")
            url = answer
        raise Unavailable(f"{url.origin()} redirects too often.")

    async def _attempt(self, client: HttpClient, retrier: Retrier, url: URL) -> bytes | URL:
        async with self._turns[url.origin()]:
            await retrier.pace()
            status, headers, body = await client.get(url, LARGEST)
        if status == 200:
            return body or b""
        with suppress(KeyError, ValueError):
            if status in (301, 302, 303, 307, 308):
                return url.join(URL(headers["location"], encoded=True))
        problem = f"{url.origin()} answered {status}."
        if worth_retrying(status, headers):
            raise Fault(problem, "rate_limit" if status == 429 else "passing", asked_delay(headers))
        raise Unavailable(problem)


def _user_agent() -> str:
    """ESPN refuses one with no address. Headway has no site, so its own is under a reserved name."""
    address = URL(checked_url(os.environ.get("HEADWAY_CONTACT_URL") or "https://headway.invalid"))
    return f"headway/{version('headway')} (+{address.with_user(None)})"


def _keep(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, data)
