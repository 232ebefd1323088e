"""The boundary: call the methods of a user's task or agent, and check what they give."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import partial
from numbers import Real
from typing import Any, Literal, Protocol

from headway.core.cases import CaseInfo
from headway.core.context import Context, add_detail, current_context
from headway.core.errors import UsageError
from headway.core.forms import Form, read_form
from headway.core.messages import ToolCall, ToolSpec
from headway.core.records import Call, Decision, Feedback, Observation
from headway.core.signatures import has_member, is_instance, shape_of, takes
from headway.core.task_info import SOLE_ACTOR, TaskInfo, tools_in
from headway.core.text import clean, excerpt
from headway.core.threads import Worker

Factory = Callable[[], Any]


class Toolbox(Protocol):
    """The tools of one actor in one episode."""

    async def open(self, context: Context) -> tuple[ToolSpec, ...]: ...

    def read(self, action: str) -> tuple[ToolCall, ...]:
        """The call that this action is, if it starts with a tool's keyword."""

    async def use(self, uses: tuple[ToolCall, ...], context: Context) -> list[Call]: ...


@dataclass(frozen=True, slots=True)
class TaskTools:
    """What a task offers in one episode: `Tool`s of functions that work on its state."""

    tools: Sequence[Any]
    context: Context
    # Whether a plain function runs on the episode's thread.
    blocking: bool


class Adapter:
    """A user's object. Its plain methods run on the episode's thread, unless it says `blocking = False`."""

    def __init__(self, target: Any, context: Context, worker: Worker) -> None:
        self.target = target
        self._context = context
        self._worker = worker if _is_blocking(target) else None

    async def close(self) -> None:
        if has_member(self.target, "close"):
            await self._value(self.target.close)

    async def _value(self, member: Any, *args: Any, actor: str = SOLE_ACTOR) -> Any:
        """The result of a method, or the value of an attribute."""
        return await self._call(member, args, actor) if callable(member) else member

    async def _call(self, function: Callable[..., Any], args: tuple[Any, ...], actor: str) -> Any:
        is_async, parameters = shape_of(function)
        extras: dict[str, Any] = {}
        if "context" in parameters:
            extras["context"] = self._context
        if "actor" in parameters:
            extras["actor"] = actor
        token = current_context.set(self._context)
        try:
            if is_async:
                return await function(*args, **extras)
            if self._worker is None:
                return function(*args, **extras)
            result = await self._worker.call(partial(function, *args, **extras))
            return await result if inspect.isawaitable(result) else result
        finally:
            current_context.reset(token)


async def build(factory: Factory, worker: Worker) -> Any:
    """Make the object on the thread that will call it: a database connection or a browser insists."""
    kind = factory.func if isinstance(factory, partial) else factory
    method = getattr(kind, "step", None) or getattr(kind, "act", None)
    if not _is_blocking(kind) or inspect.iscoroutinefunction(method):
        return factory()
    return await worker.call(factory)


class TaskAdapter(Adapter):
    def __init__(self, target: Any, context: Context, worker: Worker) -> None:
        super().__init__(target, context, worker)
        self.info = TaskInfo(target)

    async def reset(self, seed: int) -> Feedback:
        opening = await self._value(self.target.reset, seed)
        # Only now, since a task may set these in its reset.
        self.actors, self.action_is_answer = self.info.actors, self.info.action_is_answer
        self.imposes = self.info.imposed_action is not None
        self._observes = self.info.observe is not None
        self._calls_turns = self.info.whose_turn is not None
        self._exempts = self.info.may_repeat is not None
        return _checked("reset", Feedback(opening) if isinstance(opening, str) else opening)

    async def imposed_action(self, actor: str) -> str | None:
        return as_decision(await self._value(self.info.imposed_action, actor=actor)).action

    async def mark_unanswered(self) -> Feedback | None:
        """Ask a task that marks the agent's work, not its answer, to mark what the agent left."""
        feedback = await self._value(self.info.mark_unanswered)
        return None if feedback is None else _checked("mark_unanswered", feedback)

    def case(self) -> CaseInfo | None:
        return self.info.case

    async def tools(self) -> TaskTools | None:
        tools = tools_in(await self._value(self.info.tools))
        return TaskTools(tools, self._context, self._worker is not None) if tools else None

    def state(self) -> Any:
        return self.info.state

    async def step(self, action: str, actor: str) -> Feedback:
        feedback = _checked("step", await self._call(self.target.step, (action,), actor))
        board = await self._value(self.info.board, actor=actor)
        # An array, or a dict keyed by squares, is the task's own and not for the viewer.
        if isinstance(board, dict | list | tuple | str) and board:
            with suppress(UsageError):
                add_detail(self._context, "board", board)
        return feedback

    async def whose_turn(self, steps: int) -> str:
        if not self._calls_turns:
            return self.actors[steps % len(self.actors)]
        actor = await self._value(self.info.whose_turn)
        if actor not in self.actors:
            raise UsageError(f"The task's whose_turn gave {_shown(actor)}, which is none of {self.actors}.")
        return str(actor)

    async def instructions(self, actor: str) -> str:
        return _as_text(await self._value(self.info.instructions, actor=actor))

    async def news(self, actor: str) -> str:
        return _as_text(await self._value(self.info.observe, actor=actor)) if self._observes else ""

    async def form(self, actor: str) -> Form | None:
        return read_form(await self._value(self.info.action_form, actor=actor))

    async def state_key(self, actor: str) -> Hashable:
        return _by_value(await self._value(self.info.state_key, actor=actor))  # type: ignore[no-any-return]

    async def progress_from_tool(self, call: Call, actor: str) -> float | None:
        await self._value(self.info.on_any_tool, call, actor=actor)
        if not call.succeeded:
            return None
        member = self.info.on_tool
        more = [call.arguments] if callable(member) and takes(member, "arguments") else []
        progress = await self._value(member, call.name, call.result, *more, actor=actor)
        return _checked("on_tool", Feedback("", progress)).progress

    async def may_repeat(self, action: str, actor: str) -> bool:
        return self._exempts and bool(await self._value(self.info.may_repeat, action, actor=actor))

    async def is_done(self, action: str, actor: str) -> bool | None:
        """Whether what this action would bring about is already so. None if the task does not tell."""
        member = self.info.is_done
        return None if member is None else bool(await self._value(member, action, actor=actor))


class AgentAdapter(Adapter):
    async def act(self, observation: Observation) -> Decision:
        act = getattr(self.target, "act", self.target)
        return as_decision(await self._call(act, (observation,), self._context.actor))


def as_decision(move: object) -> Decision:
    if not isinstance(move, Decision):
        move = Decision(move)  # type: ignore[arg-type]
    if not isinstance(move.action, str | None) or not isinstance(move.thought, str | None):
        raise UsageError(
            f"An action is a string or a headway.Decision of strings, not {_shown(move.action)}."
        )
    action, thought = move.action and clean(move.action), move.thought and clean(move.thought)
    if action is move.action and thought is move.thought:
        return move
    return Decision(action, thought, move.problem, move.uses)


def _is_blocking(target: object) -> bool:
    stated = getattr(target, "blocking", True)
    return bool(stated) if isinstance(stated, int | None) else True


def _as_text(value: object) -> str:
    try:
        return clean(str(value or ""))
    except ValueError:  # An array or a data frame is the task's own.
        return ""


def _checked(method: str, feedback: object) -> Feedback:
    if not isinstance(feedback, Feedback) or not isinstance(feedback.text, str):
        wanted = "a string" if method == "reset" else "headway.Feedback(text, ...)"
        raise UsageError(f"The task's {method} must return {wanted}, not {_shown(feedback)}.")
    progress, reward = feedback.progress, feedback.reward
    if reward is not None and not (isinstance(reward, Real) and math.isfinite(reward)):
        raise UsageError(f"The task's {method} gave the reward {_shown(reward)}. A reward is a number.")
    if progress is not None and not (
        (type(progress) is float or isinstance(progress, Real)) and 0 <= progress <= 1
    ):
        raise UsageError(f"The task's {method} gave progress {progress!r}. Progress runs from 0 to 1.")
    if progress is not None and (progress == 1) != bool(feedback.solved):
        raise UsageError(
            f"The task's {method} gave progress {progress} with solved={feedback.solved}. "
            "Progress is 1 on success, and only then."
        )
    return feedback


def _by_value(key: Any) -> Any:
    """A copy that compares by content, since the task may go on changing the original."""
    if key is None or isinstance(key, str | bytes | Real | Enum):
        return key
    if is_dataclass(key):
        return tuple(_by_value(getattr(key, field.name)) for field in fields(key))
    if hasattr(key, "tolist"):
        return _by_value(key.tolist())
    if isinstance(key, Mapping | Set):
        return frozenset(map(_by_value, key.items() if isinstance(key, Mapping) else key))
    if isinstance(key, Iterable):
        return tuple(map(_by_value, key))
    return _by_value(vars(key)) if hasattr(key, "__dict__") else repr(key)


def _shown(value: object) -> str:
    return excerpt(repr(value), 80)


@dataclass(frozen=True, slots=True)
class AgentInfo:
    """What an agent, its class or its factory states about itself."""

    # A policy is a function from an observation to an action. The others make an agent, or are one.
    kind: Literal["instance", "policy", "factory", "from_task"]
    act: Callable[..., Any] | None
    # None if it has the means to ask a model, and may or may not.
    uses_model: bool | None
    interactive: bool
    default_prompt: str | None
    # A member that its task must have.
    needs_of_task: str | None
    sources: Sequence[Any]


def read_agent_info(agent: Any, is_policy: bool) -> AgentInfo:
    act = getattr(agent, "act", agent if is_policy else None)
    kind: Literal["instance", "policy", "factory", "from_task"] = "policy" if is_policy else "factory"
    if hasattr(agent, "for_task"):
        kind = "from_task"
    elif is_instance(agent, "act"):
        kind = "instance"
    uses_model = getattr(agent, "uses_model", None)
    if uses_model is None and act is not None and not takes(act, "context"):
        uses_model = False
    sources = getattr(agent, "sources", ())
    return AgentInfo(
        kind,
        act,
        uses_model,
        interactive=bool(getattr(agent, "interactive", False)),
        default_prompt=getattr(agent, "default_prompt", None),
        needs_of_task=getattr(agent, "needs_of_task", None),
        sources=sources if isinstance(sources, list | tuple) else (),
    )
