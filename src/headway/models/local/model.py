"""The provider `local`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from headway.core.control import current_control
from headway.core.errors import missing_extra
from headway.core.messages import Message, Reply, Request, RequestOptions, with_options
from headway.core.options import ModelSettings
from headway.core.threads import in_thread
from headway.core.validation import bounded
from headway.models.local.engine import MOST_SLOTS, load_engine
from headway.models.local.template import can_think, thinks_only_when_asked
from headway.models.local.weights import find_weights, split_path
from headway.wire.chat import CHAT
from headway.wire.extent import Extent
from headway.wire.proxied import ProxiedRequest
from headway.wire.quirks import PROVIDERS

_CONTEXT_TOKENS = 4096
# A small model that is not held to a form may never stop by itself.
_MAX_TOKENS = 512
# The same goes for a text or a list within a schema. llama.cpp refuses much larger bounds.
_LONGEST_TEXT, _LONGEST_LIST = 1900, 50


class LocalModel:
    """A model run in this process: a GGUF file, a hub repository, or Llama-family safetensors."""

    concurrency = MOST_SLOTS
    price = (0.0, 0.0)
    attachment_types = ()

    def __init__(self, name: str, settings: ModelSettings) -> None:
        if not all(map(find_spec, ("xllamacpp", "gguf", "huggingface_hub"))):
            raise missing_extra("local", f"The model local/{name}")
        # A file is stored by its full path, so that the run resumes from any folder.
        found = split_path(name)
        self._name = ":".join(filter(None, [str(found[0].resolve()), found[1]])) if found else name
        self.spec = f"local/{self._name}"
        self._settings = settings
        self._context_tokens = settings.context_tokens or _CONTEXT_TOKENS
        self.output_cap = settings.max_tokens or _MAX_TOKENS
        self._path: Path | None = None
        self._can_think = False

    async def prepare(self) -> Path:
        """Download and convert, so that a wrong name is known before a run is stored."""
        loop, notice = asyncio.get_running_loop(), current_control().notice
        if self._path is None:
            path = await in_thread(
                lambda: find_weights(self._name, lambda text: loop.call_soon_threadsafe(notice, text))
            )
            self._path, self._can_think = path, can_think(path)
            if thinks_only_when_asked(path):
                self._can_think = self._settings.reasoning not in (None, "none")
                asked = {"chat_template_kwargs": {"enable_thinking": True}} if self._can_think else {}
                self._settings = replace(self._settings, extra={**asked, **self._settings.extra})
            if self._can_think and self._settings.reasoning != "none":
                # Thinking counts against the reply's limit.
                self.output_cap = self._settings.max_tokens or max(self._context_tokens // 2, _MAX_TOKENS)
        return self._path

    async def open(self, concurrency: int) -> None:
        from headway.models.adapted import AdaptedModel
        from headway.models.local.prefixes import SharedPrefixes
        from headway.models.remote import RemoteModel

        path, tokens = await self.prepare(), self._context_tokens
        # Held until `close`, so that another run's model cannot unload this one.
        self._engine = await in_thread(lambda: load_engine(path, tokens, min(concurrency, MOST_SLOTS)))
        quirks = replace(PROVIDERS["llamacpp"], takes_seed=True, can_reason=self._can_think)
        settings = replace(self._settings, max_tokens=self.output_cap)
        # A call may queue behind many others, and the engine cannot be lost on the way: no time limit.
        self._remote = AdaptedModel(
            path.name, self._engine.url, self._engine.key, quirks, settings, patient=True
        )
        await self._remote.open()
        first_slot = replace(settings, extra={**settings.extra, "id_slot": 0}, max_tokens=1)
        self._reader = RemoteModel(path.name, self._engine.url, self._engine.key, quirks, first_slot, True)
        await self._reader.open()
        self._prefixes = SharedPrefixes(self._engine, self._read)

    async def close(self) -> None:
        await self._prefixes.close()
        await self._reader.close()
        await self._remote.close()
        del self._engine, self._prefixes

    def speaks(self, proxied: ProxiedRequest) -> bool:
        return proxied.codec is CHAT and not (self._settings.reasoning or self._settings.stop)

    def extent_of(self, request: Request) -> Extent:
        return self._remote.extent_of(request)

    async def complete(self, request: Request) -> Reply:
        if request.options.schema is not None:
            schema = bounded(dict(request.options.schema), min(self.output_cap, _LONGEST_TEXT), _LONGEST_LIST)
            request = with_options(request, schema=schema)
        await self._prefixes.before(request)
        reply = await self._remote.complete(request)
        full = reply.usage.input + reply.usage.output >= self._engine.context_tokens - 1
        return replace(reply, finish="overflow") if full and reply.finish == "length" else reply

    async def warm_up(self, messages: Sequence[Message]) -> None:
        await self._remote.complete(Request(tuple(messages), RequestOptions(max_tokens=1)))

    async def _read(self, request: Request) -> None:
        await self._reader.complete(Request(request.messages, RequestOptions(tools=request.options.tools)))
