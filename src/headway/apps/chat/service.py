"""What Python calls to hold a chat, or to change a profile by hand."""

from __future__ import annotations

import json
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from importlib.util import find_spec
from typing import Any

from headway.analysis.results import Run
from headway.apps.chat.channel import Channel
from headway.apps.chat.conversation import Companion, Conversation, User
from headway.apps.chat.facts import Fact, changed, facts_of, gist, locate, shown, values_of
from headway.apps.chat.forgetting import Target, forget
from headway.apps.chat.history import COMPANION, USER, Change, History
from headway.apps.chat.profile import BY_HAND, Profile
from headway.apps.chat.recall import Recall
from headway.apps.chat.session import Remarks, Session
from headway.apps.chat.settings import Settings
from headway.core.errors import ModelError, UsageError, unknown_name
from headway.core.messages import Model
from headway.core.options import for_other_model, overlay
from headway.core.threads import in_thread
from headway.memory.reranker import can_rerank
from headway.models.keys import take_key_from
from headway.runner.batch import Batch
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.runner.scheduler import RunListener

# A person is waiting, so an outage is reported within moments.
_DEFAULTS = {"retries": 2, "timeout": 60.0}


class Chat:
    """Making one checks the profile and the model's key. `options` are a run's, and overrule `settings`."""

    def __init__(
        self,
        history: History,
        settings: Settings,
        channel: Channel,
        remarks: Remarks,
        model: str | Model | None = None,
        options: Mapping[str, Any] | None = None,
        is_temporary: bool = False,
    ) -> None:
        Profile(history).read()
        self._history, self._settings, self._channel, self._remarks = history, settings, channel, remarks
        self._session = session = Session(history, settings, channel, remarks, is_temporary)
        given = {name: value for name, value in (options or {}).items() if value is not None}
        self._model, self._options = model or settings.model, _own_options(settings, model, given) | given
        if settings.key_file and self._options.get("api_key_env") and "api_key_env" not in given:
            take_key_from(settings.key_file, self._options["api_key_env"])
        # A run ends with the chat, or when something is to be erased from it.
        self.runs: list[Run] = []
        self._batch = self._new_batch()
        config = self._batch.jobs[0].config
        provider, own = str(config.model).partition("/")[0], config.model_settings
        session.is_serial = provider in ("local", "ollama", "llamacpp")
        is_steerable = session.is_serial or provider == "vllm" or own.base_url or own.temperature is not None
        # A limit that suits a spoken reply would cut the facts short.
        reader = {"temperature": 0.0} if is_steerable else {}
        session.reader = (
            reader | {name: None for name in ("max_tokens", "stop") if getattr(own, name)} or None
        )

    async def run(self, listener: RunListener) -> None:
        session = self._session
        await self._batch.prepare(listener)
        with closing(self._channel):
            await in_thread(self._channel.open)
            while True:
                async with open_recall(self._history, self._settings, self._remarks.notice) as session.recall:
                    await self._batch.play(listener)
                self.runs += self._batch.results()
                if (target := session.to_erase) is None:
                    return
                session.to_erase = None
                await in_thread(partial(self._erase, target))
                if self.runs[-1].status != "finished":
                    return
                self._batch = self._new_batch()

    def interrupt(self) -> None:
        self._batch.interrupt()

    @property
    def cost(self) -> float | None:
        costs = [run.cost for run in self.runs]
        return None if None in costs else sum(filter(None, costs))

    @property
    def tokens(self) -> int:
        return sum(count or 0 for run in self.runs for count in run.tokens.values())

    def _new_batch(self) -> Batch:
        agents = {COMPANION: partial(Companion, self._session), USER: partial(User, self._session)}
        options = {"episodes": 1, "max_steps": 10**9, "seed": secrets.randbits(32), **self._options}
        for name, spent in (("budget", self.cost or 0), ("max_tokens_total", self.tokens)):
            if options.get(name):
                options[name] = max(options[name] - spent, 0)
        runs = self._history.home.runs
        return new_runs(runs, RunInputs(Conversation), [agents], [self._model], options, _DEFAULTS)

    def _erase(self, target: Target) -> None:
        try:
            if kept := forget(self._history, target).still_in:
                self._remarks.notice(f"The same words are also under {', '.join(kept)}, which was kept.")
        except UsageError as error:
            self._session.opening = f"I could not erase it. {error}"


@asynccontextmanager
async def open_recall(
    history: History, settings: Settings, notice: Callable[[str], object]
) -> AsyncIterator[Recall]:
    embedder = settings.embedder
    if embedder is None and all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        embedder = "minilm"
    rerank = can_rerank() if settings.rerank is None else settings.rerank
    recall = Recall(history, None if str(embedder).lower() == "none" else embedder, rerank)
    async with AsyncExitStack() as held:
        try:
            await held.enter_async_context(recall)
        except (UsageError, ModelError) as error:
            notice(f"{error}\nSo in this chat, earlier ones are searched by their words alone.")
            recall = await held.enter_async_context(Recall(history, None, False))
        yield recall


def _own_options(settings: Settings, model: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """The file's address and key are for the file's provider and server, and do not follow a change."""
    own = for_other_model(settings.model_settings, settings.model, model if settings.model else None)
    return overlay(own, {"base_url": given.get("base_url")})


def profile_action(
    history: History, action: str, first: str | None = None, value: str | None = None
) -> list[Change]:
    """`action` is history, undo, set, add or remove, with the words that `headway profile` takes."""
    profile = Profile(history)
    facts = facts_of(profile.read())
    if action == "history":
        log = history.changes()
        return [one for one in log if first is None or _is_about(one, first)]
    if action == "undo":
        if first is not None and not first.isdecimal():
            raise UsageError(f"Write the number of a change, not {first!r}. See `headway profile history`.")
        return profile.undo(None if first is None else int(first))
    subject, key = locate((first or "").strip(), facts)
    if not key or value == "":
        raise UsageError("A key and a value cannot be empty. To take one out: headway profile remove KEY")
    held = [one for one in facts if (subject, key) in ((one.subject, one.key), ("", one.subject))]
    if action != "remove":
        given = _typed(value or "")
        added = [Fact(subject, key, one) for one in ([given] if action == "set" else values_of(given))]
        return profile.change(
            lambda now: changed(changed(now, held if action == "set" else ()), (), added), BY_HAND
        )
    if not held:
        raise unknown_name("key", str(first), {one.label for one in facts})
    if not (chosen := [one for one in held if value is None or gist(one.value) == gist(value)]):
        raise UsageError(f"{first} does not hold {value!r}. It holds: {shown([one.value for one in held])}.")
    return profile.change(lambda now: changed(now, chosen), BY_HAND)


def _is_about(change: Change, written: str) -> bool:
    facts = [*change.dropped, *change.added]
    return locate(written, facts) in [("", change.key), *((one.subject, one.key) for one in facts)]


def _typed(value: str) -> object:
    """A number or a list is kept as one, if nothing is lost by that."""
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed if isinstance(parsed, list) or (type(parsed) is int and str(parsed) == value) else value
