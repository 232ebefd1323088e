"""What an agent or an environment uses to reach outside its episode."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from random import Random
from typing import Any, TypedDict, TypeVar, Unpack

from headway.core.errors import ContextOverflow, UsageError
from headway.core.forms import Form
from headway.core.journal import MODEL, Journal
from headway.core.messages import Message, Model, Reply, Request, ToolSpec, Wishes
from headway.core.seeds import derive_seed
from headway.core.text import as_stored, clean
from headway.core.threads import Mailbox, in_thread

T = TypeVar("T")


class AskOptions(TypedDict, total=False):
    form: Form | None
    lead: str
    tools: Sequence[ToolSpec]
    require_tool: bool
    schema: Mapping[str, Any] | None
    max_tokens: int | None
    on_text: Callable[[str], object] | None


@dataclass(slots=True)
class Scope:
    """What all the contexts of one episode share."""

    episode: int
    seed: int
    journal: Journal
    model: Model
    tokens: int = 0
    notes: dict[str, Any] = field(default_factory=dict)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)


class Context:
    """One branch of an episode: its model, its journal and its own random numbers.

    Plain code calls `ask` and `record`; async code awaits `ask_async` and `record_async`.
    """

    def __init__(self, scope: Scope, branch: str, actor: str = "", instructions: str = "") -> None:
        self.episode = scope.episode
        self.actor = actor
        self.instructions = instructions
        self._scope = scope
        self._branch = branch
        # Not the episode's own seed, from which an agent could work out the hidden state.
        self._seed = derive_seed(scope.seed, branch)
        self._asked = 0
        self._children = 0

    @cached_property
    def random(self) -> Random:
        """Random numbers that come out the same when the episode is run again."""
        return Random(self._seed)

    def branch(self) -> Context:
        """A context for one strand of parallel work, whose calls replay however the strands interleave."""
        self._children += 1
        return Context(self._scope, f"{self._branch}/{self._children}", self.actor, self.instructions)

    def note(self, name: str, value: Any) -> None:
        """Keep a JSON value with the current step."""
        self._scope.notes[name] = _json_value(value, f"The note {name!r}")

    def ask(self, prompt: str | Sequence[Message], **options: Unpack[AskOptions]) -> Reply:
        """Ask the run's model, through the journal."""
        return self._wait("ask", Mailbox(), self.ask_async(prompt, **options))

    async def ask_async(self, prompt: str | Sequence[Message], **options: Unpack[AskOptions]) -> Reply:
        messages = (Message("user", prompt),) if isinstance(prompt, str) else tuple(prompt)
        if not messages or not isinstance(messages[-1], Message):
            raise UsageError("Ask with a string, or with a list of headway.Message(role, text).")
        on_text = options.pop("on_text", None)
        index, scope = self._asked, self._scope
        self._asked += 1
        request = Request(messages, _wishes(options), index, self._seed + index, on_text)
        reply = await scope.journal.call(self._branch, MODEL, request, self._complete)
        scope.tokens += reply.usage.input + reply.usage.output
        if reply.finish == "overflow":
            wrote = reply.usage.output > 0
            raise ContextOverflow(
                "The context filled up while the model wrote." if wrote else reply.reasoning
            )
        return reply

    def record(self, name: str, function: Callable[..., Any], *args: Any, side_effects: bool = False) -> Any:
        """Call `function(*args)` once, and give its stored result whenever the episode is run again.

        The arguments and the result are JSON values. A call with `side_effects` that was cut short
        raises `OutcomeUnknown` instead of running twice.
        """
        mailbox = Mailbox()
        return self._wait("record", mailbox, self._record(name, function, args, side_effects, mailbox.call))

    async def record_async(
        self, name: str, function: Callable[..., Any], *args: Any, side_effects: bool = False
    ) -> Any:
        return await self._record(name, function, args, side_effects, in_thread)

    async def _record(
        self,
        name: str,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        side_effects: bool,
        off_loop: Callable[[Callable[[], Any]], Awaitable[Any]],
    ) -> Any:
        async def perform(_: object) -> Any:
            call = partial(function, *args)
            result = call() if inspect.iscoroutinefunction(function) else await off_loop(call)
            if inspect.isawaitable(result):
                result = await result
            return _json_value(result, f"The result of {name}")

        if not name or not isinstance(name, str):
            raise UsageError("A recorded call needs a name first: context.record('fetch', function, ...).")
        request = _json_value(args, f"An argument of {name}")
        return await self._scope.journal.call(self._branch, name, request, perform, side_effects)

    async def _complete(self, request: Request) -> Reply:
        try:
            return await self._scope.model.complete(request)
        except ContextOverflow as overflow:
            # The agent will act on this, so it is an answer from outside like any other.
            return Reply(
                Message("assistant", ""), finish="overflow", reasoning=clean(str(overflow)), cost=0.0
            )

    def _wait(self, name: str, mailbox: Mailbox, work: Coroutine[Any, Any, T]) -> T:
        if asyncio._get_running_loop() is self._scope.loop:
            work.close()
            raise UsageError(f"context.{name} would block here. Use: await context.{name}_async(...)")
        return mailbox.wait(work, self._scope.loop)


def _wishes(options: dict[str, Any] | AskOptions) -> Wishes:
    given: dict[str, Any] = options  # type: ignore[assignment]
    if "tools" in given:
        given["tools"] = tuple(
            ToolSpec(tool.name, tool.description, as_stored(tool.parameters)) for tool in given["tools"]
        )
    if given.get("schema") is not None:
        given["schema"] = as_stored(given["schema"])
    return Wishes(**given)


def _json_value(value: Any, what: str) -> Any:
    try:
        return as_stored(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{what} cannot be stored ({error}). Use strings, numbers, lists and dicts."
        ) from None
