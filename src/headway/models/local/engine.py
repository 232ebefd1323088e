"""llama.cpp's server, running in this process on a loopback port that only this process can use."""

from __future__ import annotations

import atexit
import os
import secrets
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import keep_secret
from headway.models.local.template import thinks_only_when_asked

MOST_SLOTS = 4
_MOST_THREADS = 8
_PROMPT_CACHE_MEGABYTES = 1024


@dataclass(frozen=True, slots=True)
class Engine:
    path: Path
    context_tokens: int
    slots: int
    url: str
    # Exists only while a slot's cache is copied to the others.
    slot_folder: Path
    key: str = field(repr=False)
    server: Any = field(repr=False)


# The last engine stays loaded, for the next run with the same model.
_loaded: list[Engine] = []
_loading = threading.Lock()
atexit.register(_loaded.clear)


def load_engine(path: Path, context_tokens: int, slots: int) -> Engine:
    with _loading:
        for engine in _loaded:
            if (engine.path, engine.context_tokens) == (path, context_tokens) and engine.slots >= slots:
                return engine
        _loaded.clear()
        _loaded.append(_start(path, context_tokens, slots))
        return _loaded[0]


def _start(path: Path, context_tokens: int, slots: int) -> Engine:
    # By default idle threads spin, which makes two on busy cores several times slower than one.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    import xllamacpp

    key = secrets.token_urlsafe(24)
    keep_secret(key)
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_parallel = slots
    params.n_ctx = context_tokens * slots
    if slots == 1 and len(xllamacpp.get_device_info()) == 1:
        # A request can be cancelled only between batches. On a CPU, small ones are no slower.
        params.n_batch = params.n_ubatch = 16 * max(thread_count(), 2)
    params.cache_ram_mib = _PROMPT_CACHE_MEGABYTES
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count()
    slot_folder = Path(tempfile.gettempdir(), f"headway-slots-{secrets.token_hex(12)}")
    params.slot_save_path = f"{slot_folder}{os.sep}"
    if thinks_only_when_asked(path):
        params.default_template_kwargs = {"enable_thinking": "false"}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.warmup = False
    params.verbosity = -1
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        raise UsageError(
            f"llama.cpp cannot load {path}. The file may be incomplete, of too new a kind, or too large for "
            "this machine's memory."
        ) from None
    return Engine(path, context_tokens, slots, f"{server.listening_address}/v1", slot_folder, key, server)


def thread_count() -> int:
    asked = os.environ.get("HEADWAY_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Beyond a few, half of the cores are usually second threads of the others, and do not help.
    return cores if cores <= 4 else min(max(cores // 2, 4), _MOST_THREADS)
