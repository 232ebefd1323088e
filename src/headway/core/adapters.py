"""The boundary: read the members of a user's task or agent, fill in the defaults, and call its methods."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import lru_cache, partial
from numbers import Real
from typing import Any, Literal, Protocol

from headway.core.attachments import MEDIA_TYPES
from headway.core.cases import CaseInfo, case_from
from headway.core.context import Context, add_detail, current_context
from headway.core.errors import UsageError
from headway.core.forms import Form, read_form
from headway.core.messages import ToolSpec
from headway.core.outlook import Outlook
from headway.core.records import Call, Decision, Feedback, Observation, ToolUse
from headway.core.text import as_stored, clean, excerpt
from headway.core.threads import Worker

SOLE_ACTOR = "agent"
Factory = Callable[[], Any]


def actors_of(task: object) -> tuple[str, ...]:
    actors = getattr(task, "actors", None)
    if isinstance(actors, str):
        return (actors or SOLE_ACTOR,)
    names = tuple(actors) if isinstance(actors, Iterable) else ()
    return names if names and all(isinstance(name, str) for name in names) else (SOLE_ACTOR,)


def has_member(target: object, name: str, arguments: int = 0) -> bool:
    """False also for a method that takes other arguments: the user means something else by that name."""
    member = getattr(target, name, None)
    if not callable(member):
        return member is not None and not arguments
    if inspect.ismethod(member):
        return _fits_method(member.__func__, arguments + 1)
    return can_call(member, arguments)


def can_call(function: Callable[..., Any], arguments: int) -> bool:
    extras = {name: None for name in ("context", "actor") if takes(function, name)}
    try:
        inspect.signature(function).bind(*[None] * arguments, **extras)
    except TypeError:
        return False
    except ValueError:  # It does not tell its signature.
        pass
    return True


_fits_method = lru_cache(maxsize=512)(can_call)


def is_built_in(target: object) -> bool:
    made = target.func if isinstance(target, partial) else target
    return str(getattr(made, "__module__", "")).startswith("headway.")


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in _shape(function)[1]


class Toolbox(Protocol):
    """The tools of one actor in one episode."""

    async def open(self, context: Context) -> tuple[ToolSpec, ...]: ...

    def read(self, action: str) -> tuple[ToolUse, ...]:
        """The call that this action is, if it starts with a tool's keyword."""

    async def use(self, uses: tuple[ToolUse, ...], context: Context) -> list[Call]: ...


@dataclass(frozen=True, slots=True)
class TaskTools:
    """What a task offers in one episode: `Tool`s of functions that work on its state."""

    tools: Sequence[Any]
    context: Context
    # Whether a plain function runs on the episode's thread.
    blocking: bool


def tools_in(member: object) -> Sequence[Any]:
    """A task's `tools`, if they are `Tool`s of functions."""
    listed = member if isinstance(member, list | tuple) else ()
    for function in filter(inspect.isroutine, listed):
        raise UsageError(
            f"The task's `tools` holds the bare function {function.__name__}. To offer it to the agent, wrap "
            f"it: headway.Tool({function.__name__}). To keep it from the agent, give the list another name."
        )
    return (
        listed if all(is_built_in(one) and callable(getattr(one, "source", None)) for one in listed) else ()
    )


class Adapter:
    """A user's object. Its plain methods run on the episode's thread, unless it says `blocking = False`."""

    def __init__(self, target: Any, context: Context, worker: Worker) -> None:
        self.target = target
        self._context = context
        self._worker = worker if _is_blocking(target) else None

    async def close(self) -> None:
        if has_member(self.target, "close"):
            await self._member("close")

    async def _member(self, name: str, *args: Any, actor: str = SOLE_ACTOR) -> Any:
        """The value of an attribute, the result of a method, or None if there is neither."""
        member = getattr(self.target, name, None)
        return await self._call(member, args, actor) if callable(member) else member

    async def _call(self, function: Callable[..., Any], args: tuple[Any, ...], actor: str) -> Any:
        is_async, parameters = _shape(function)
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
    async def reset(self, seed: int) -> Feedback:
        opening = await self._member("reset", seed)
        # Only now, since a task may set these in its reset.
        self.actors = actors_of(self.target)
        self.action_is_answer = getattr(self.target, "action_is_answer", False) is True
        self.tells_done = has_member(self.target, "is_done", arguments=1)
        self._observes = has_member(self.target, "observe")
        self._calls_turns = _is_method_or(self.target, "whose_turn", str)
        # These are the world's, and no part of a task's contract.
        own = self.target if is_built_in(self.target) else None
        self.outlook: Callable[[str], Outlook] | None = getattr(own, "_outlook", None)
        self.imposed: Callable[[str], Awaitable[str | None]] | None = getattr(own, "_imposed", None)
        self._exempts = _is_method_or(self.target, "may_repeat", int)
        return _checked("reset", Feedback(opening) if isinstance(opening, str) else opening)

    @property
    def more_steps(self) -> int:
        return self.target._more_steps if self.imposed else 0

    @property
    def why_unjudged(self) -> str | None:
        """Only a built-in task can say that an episode's result is unknown."""
        return getattr(self.target, "_why_unjudged", None)

    async def mark_unanswered(self) -> Feedback | None:
        """Ask a built-in task that marks the agent's work, not its answer, to mark what the agent left."""
        return await self._member("_mark_unanswered") if is_built_in(self.target) else None

    def case(self) -> CaseInfo | None:
        case = getattr(self.target, "case", None)
        if not isinstance(case, Mapping):
            return case if isinstance(case, CaseInfo) else None
        try:
            return case_from(case)
        except (TypeError, ValueError, RecursionError, UsageError):  # It is the task's own.
            return None

    async def tools(self) -> TaskTools | None:
        tools = tools_in(await self._member("tools")) if has_member(self.target, "tools") else ()
        return TaskTools(tools, self._context, self._worker is not None) if tools else None

    def state(self) -> Any:
        return getattr(self.target, "state", self.target)

    async def step(self, action: str, actor: str) -> Feedback:
        feedback = _checked("step", await self._call(self.target.step, (action,), actor))
        if has_member(self.target, "board"):
            board = await self._member("board", actor=actor)
            # An array, or a dict keyed by squares, is the task's own and not for the viewer.
            if isinstance(board, dict | list | tuple | str) and board:
                with suppress(UsageError):
                    add_detail(self._context, "board", board)
        return feedback

    async def whose_turn(self, steps: int) -> str:
        if not self._calls_turns:
            return self.actors[steps % len(self.actors)]
        actor = await self._member("whose_turn")
        if actor not in self.actors:
            raise UsageError(f"The task's whose_turn gave {_shown(actor)}, which is none of {self.actors}.")
        return str(actor)

    async def instructions(self, actor: str) -> str:
        return _as_text(await self._member("instructions", actor=actor))

    async def news(self, actor: str) -> str:
        return _as_text(await self._member("observe", actor=actor)) if self._observes else ""

    async def form(self, actor: str) -> Form | None:
        return read_form(await self._member("action_form", actor=actor))

    async def state_key(self, actor: str) -> Hashable:
        return _by_value(await self._member("state_key", actor=actor))  # type: ignore[no-any-return]

    async def progress_from_tool(self, call: Call, actor: str) -> float | None:
        if is_built_in(on_call := getattr(self.target, "_on_call", None)) and on_call:
            on_call(call)
        if not call.succeeded:
            return None
        member = getattr(self.target, "on_tool", None)
        more = [call.arguments] if callable(member) and takes(member, "arguments") else []
        progress = await self._member("on_tool", call.name, call.result, *more, actor=actor)
        return _checked("on_tool", Feedback("", progress)).progress

    async def may_repeat(self, action: str, actor: str) -> bool:
        return self._exempts and bool(await self._member("may_repeat", action, actor=actor))

    async def is_done(self, action: str, actor: str) -> bool:
        return bool(await self._member("is_done", action, actor=actor))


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


def _is_method_or(target: object, name: str, kind: type) -> bool:
    member = getattr(target, name, None)
    return callable(member) or isinstance(member, kind)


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


def _shape(function: Callable[..., Any]) -> tuple[bool, frozenset[str]]:
    """Whether the function is async, and its parameters' names."""
    plain = getattr(function, "__func__", function)
    return _function_shape(plain) if inspect.isfunction(plain) else _function_shape.__wrapped__(plain)


@lru_cache(maxsize=512)
def _function_shape(function: Callable[..., Any]) -> tuple[bool, frozenset[str]]:
    try:
        parameters = frozenset(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions do not tell.
        parameters = frozenset()
    return inspect.iscoroutinefunction(function), parameters


@dataclass(frozen=True, slots=True)
class TaskInfo:
    """What a task states about itself. A member of another type is the user's own, and is ignored."""

    actors: tuple[str, ...]
    version: Any
    max_steps: int | None
    episodes: int | None
    most_episodes: int
    deterministic: bool
    model_judged: bool
    action_is_answer: bool
    # The models that it asks itself. None stands for the run's own.
    models: tuple[str | None, ...]
    notices: tuple[str, ...]
    check_tools: Callable[[set[str]], None] | None
    has_solver: bool
    check_scorers: Callable[[set[str]], None] | None
    # The part of its version that changes with its cases.
    cases_digest: str | None
    # Those that it offers before its reset.
    tools: Sequence[Any]
    needs_sandbox: bool
    # The next three are for built-in tasks. This one runs the agent's answer, and gives the agent no tools.
    runs_answer_only: bool
    has_own_images: bool
    # It is given the run's options, and gives notices.
    check_sandbox: Callable[[Any], Iterable[str]] | None
    # The media types of the attachments that it will show.
    attachment_types: tuple[str, ...] = ()


def read_task_info(task: Any) -> TaskInfo:
    def stated(name: str, kinds: Any, default: Any = None) -> Any:
        value = getattr(task, name, None)
        return value if isinstance(value, kinds) else default

    def listed(name: str, kinds: Any) -> tuple[Any, ...]:
        items = stated(name, list | tuple, ())
        return tuple(items) if all(isinstance(item, kinds) for item in items) else ()

    return TaskInfo(
        actors=actors_of(task),
        version=_storable(getattr(task, "version", None)),
        # A number in quotes is a slip, which is named when the run is created.
        max_steps=stated("max_steps", Real | str),
        episodes=stated("episodes", Real | str),
        most_episodes=stated("most_episodes", int, sys.maxsize),
        deterministic=bool(stated("deterministic", int, True)),
        model_judged=bool(stated("model_judged", int, False)),
        action_is_answer=stated("action_is_answer", bool, False),
        models=listed("models", str | None),
        notices=listed("notices", str),
        check_tools=task.check_tools if has_member(task, "check_tools", arguments=1) else None,
        has_solver=callable(getattr(task, "solver", None)),
        check_scorers=task.check_scorers if has_member(task, "check_scorers", arguments=1) else None,
        cases_digest=stated("cases_digest", str),
        tools=_tools_before_reset(task),
        needs_sandbox=stated("needs_sandbox", bool, False),
        runs_answer_only=stated("_runs_answer_only", bool, False),
        has_own_images=stated("_has_own_images", bool, False),
        check_sandbox=getattr(task, "_check_sandbox", None) if is_built_in(type(task)) else None,
        attachment_types=tuple(one for one in listed("attachment_types", str) if one in MEDIA_TYPES),
    )


def _tools_before_reset(task: Any) -> Sequence[Any]:
    member = None
    with suppress(Exception):  # They may work on what only `reset` makes.
        member = task.tools
        if callable(member) and not inspect.iscoroutinefunction(member):
            member = member()
    return tools_in(member)


def _storable(value: object) -> Any:
    try:
        return as_stored(value)
    except (TypeError, ValueError):
        return None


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


def is_instance(target: Any, method: str) -> bool:
    return not inspect.isclass(target) and hasattr(target, method)
