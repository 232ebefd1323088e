"""Download a data set's files on first use."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headway.core.errors import UsageError
from headway.files.atomic import write_atomically
from headway.files.places import cache_folder


def fetched(data_set: str, base_url: str, names: Sequence[str]) -> list[Path]:
    """`base_url` names one commit, so a file that is here never needs to be asked for again."""
    files = [cache_folder("datasets") / data_set / name for name in names]
    if missing := [file for file in files if not file.exists()]:
        with ThreadPoolExecutor(1) as thread:  # This one may have an event loop running.
            thread.submit(asyncio.run, _download(data_set, base_url, missing)).result()
    return files


async def _download(data_set: str, base_url: str, files: list[Path]) -> None:
    from headway.net.downloads import Downloads, Unavailable

    files[0].parent.mkdir(parents=True, exist_ok=True)
    async with Downloads(cache_folder("downloads")) as downloads:
        try:
            for file in files:
                write_atomically(file, await downloads.fetch(f"{base_url}/{file.name}"))
        except Unavailable as error:
            raise UsageError(f"Cannot download {data_set}. {error} For a copy, add --set data=PATH") from None
