"""What Python calls to hold a chat, or to change a profile by hand."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Any

from headway.apps.chat.channel import Channel
from headway.apps.chat.conversation import Companion, Conversation, User
from headway.apps.chat.facts import Edit, edited, gist, key_meant, shown, values_of
from headway.apps.chat.history import COMPANION, USER, Change, History
from headway.apps.chat.profile import BY_HAND, Profile
from headway.apps.chat.recall import Recall
from headway.apps.chat.session import Remarks, Session
from headway.apps.chat.settings import Settings
from headway.core.errors import UsageError, unknown_name
from headway.core.messages import Model
from headway.core.options import for_other_model, overlay
from headway.core.threads import in_thread
from headway.memory.reranker import can_rerank
from headway.models.keys import take_key_from
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.runner.scheduler import RunListener

# A person is waiting, so an outage is reported within moments.
_DEFAULTS = {"retries": 2, "timeout": 60.0}
_TAKE_ANY_TEMPERATURE = ("local", "ollama", "llamacpp", "vllm")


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
    ) -> None:
        Profile(history).read()
        self._channel = channel
        self._recall = open_recall(history, settings)
        self._session = session = Session(history, settings, self._recall, channel, remarks)
        agents = {COMPANION: partial(Companion, session), USER: partial(User, session)}
        given = {name: value for name, value in (options or {}).items() if value is not None}
        own = _own_options(settings, model, given)
        if settings.key_file and own.get("api_key_env"):
            take_key_from(settings.key_file, own["api_key_env"])
        endless = {"episodes": 1, "max_steps": 10**9, "seed": secrets.randbits(32)}
        self.batch = new_runs(
            history.home.runs,
            RunInputs(Conversation),
            [agents],
            [model or settings.model],
            endless | own | given,
            _DEFAULTS,
        )
        config = self.batch.jobs[0].config
        steerable = (
            str(config.model).partition("/")[0] in _TAKE_ANY_TEMPERATURE or config.model_settings.base_url
        )
        if steerable or config.model_settings.temperature is not None:
            session.reader = {"temperature": 0.0}

    async def run(self, listener: RunListener) -> None:
        await self.batch.prepare(listener)
        with closing(self._channel):
            await in_thread(self._channel.open)
            async with self._recall:
                await self.batch.play(listener)


def open_recall(history: History, settings: Settings) -> Recall:
    embedder = settings.embedder
    if embedder is None and all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        embedder = "minilm"
    rerank = can_rerank() if settings.rerank is None else settings.rerank
    return Recall(history, None if str(embedder).lower() == "none" else embedder, rerank)


def _own_options(settings: Settings, model: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """The file's address and key are for the file's provider and server, and do not follow a change."""
    own = for_other_model(settings.model_settings, settings.model, model if settings.model else None)
    return overlay(own, {"base_url": given.get("base_url")})


def profile_action(
    history: History, action: str, first: str | None = None, value: str | None = None
) -> list[Change]:
    """`action` is history, undo, set, add or remove, with the words that `headway profile` takes."""
    profile = Profile(history)
    facts = profile.read()
    if action == "history":
        log = history.changes()
        return [one for one in log if first is None or one.key == key_meant(first, {one.key: None})]
    if action == "undo":
        if first is not None and not first.isdecimal():
            raise UsageError(f"Write the number of a change, not {first!r}. See `headway profile history`.")
        return profile.undo(None if first is None else int(first))
    key = key_meant((first or "").strip(), facts)
    if not key or value == "":
        raise UsageError("A key and a value cannot be empty. To take one out: headway profile remove KEY")
    if action != "remove":
        edit = Edit("set" if action == "set" else "add", key, _typed(value or ""))
        return profile.change(lambda now: edited(now, [edit]), BY_HAND)
    if key not in facts:
        raise unknown_name("key", key, facts)
    held = [one for one in values_of(facts[key]) if value is None or gist(one) == gist(value)]
    if not held:
        raise UsageError(f"{key} does not hold {value!r}. It holds: {shown(facts[key])}.")
    return profile.change(lambda now: edited(now, [Edit("drop", key, one) for one in held]), BY_HAND)


def _typed(value: str) -> object:
    """A number or a list is kept as one, if nothing is lost by that."""
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed if isinstance(parsed, list) or (type(parsed) is int and str(parsed) == value) else value
