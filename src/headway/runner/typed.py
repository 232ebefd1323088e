"""A prompt and a result type as an ordinary function."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Sequence
from functools import partial
from string import Formatter
from typing import Any, Generic, TypeVar, overload

from headway.core.context import Context, Scope, current_context, wait_in
from headway.core.control import Control, active_control
from headway.core.errors import HeadwayError, Paused, UsageError, check_number, unknown_name
from headway.core.journal import Entry, Journal
from headway.core.messages import Model
from headway.core.options import MODEL_OPTIONS, ModelSettings
from headway.core.records import Opening, Step, Tally
from headway.models.gateway import Gateway
from headway.models.keys import guard_known_keys
from headway.models.resolve import resolve_model
from headway.models.typed import DEFAULT_CORRECTIONS, Explained, TypedCall
from headway.net.retry import RateLimits
from headway.runner.background import wait_for
from headway.runner.scheduler import RunListener

T = TypeVar("T")


class TypedFunction(Generic[T]):
    """Call it for the conclusion, or call `explain` for the analysis too."""

    def __init__(
        self, prompt: str, result: Any, model: str | Model | None, corrections: int, options: dict[str, Any]
    ) -> None:
        known = MODEL_OPTIONS.keys() - {"cache"}
        for option in options.keys() - known:
            raise unknown_name("option of a typed call", option, known)
        check_number("corrections", corrections, 0, whole=True)
        self._prompt = self.__doc__ = prompt
        self._call: TypedCall[T] = TypedCall(result, corrections)
        self._model = model
        self._options = options
        self._settings = ModelSettings(**options)
        self._rate_limits = RateLimits()
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, kind) for name in _placeholders(prompt)]
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> T:
        return self.explain(*args, **kwargs).conclusion

    async def call_async(self, /, *args: Any, **kwargs: Any) -> T:
        return (await self.explain_async(*args, **kwargs)).conclusion

    def explain(self, /, *args: Any, **kwargs: Any) -> Explained[T]:
        context, work = current_context.get(), self.explain_async(*args, **kwargs)
        return wait_in(context, work, "A typed function", "its call_async") if context else wait_for(work)

    async def explain_async(self, /, *args: Any, **kwargs: Any) -> Explained[T]:
        prompt = self._prompt.format(**self.__signature__.bind(*args, **kwargs).arguments)
        context = current_context.get()
        if context is None:
            return await self._alone(prompt)
        if not isinstance(self._model, str | None):
            raise UsageError(
                "Inside an episode, a typed function's model is the run's, or one given by name."
            )
        choice = {**({"model": self._model} if self._model else {}), **self._options}
        return await self._call.ask(context, prompt, choice or None)

    async def _alone(self, prompt: str) -> Explained[T]:
        """Outside an episode there are the same retries, but no record."""
        import secrets

        guard_known_keys()
        control = Control(RunListener())
        pace = partial(self._rate_limits.wait, control=control)
        model = Gateway(resolve_model(self._model, self._settings), control, pace=pace)
        scope = Scope(0, secrets.randbits(32), Journal(_Unrecorded(), control), model)
        token = active_control.set(control)
        try:
            return await self._call.ask(Context(scope, "call"), prompt)
        except Paused as pause:
            raise HeadwayError(str(pause)) from None
        finally:
            active_control.reset(token)
            await model.close()


@overload
def typed(
    prompt: str, result: type[T], *, model: str | Model | None = None, corrections: int = ..., **options: Any
) -> TypedFunction[T]: ...
@overload
def typed(
    prompt: str, result: Any, *, model: str | Model | None = None, corrections: int = ..., **options: Any
) -> TypedFunction[Any]: ...
def typed(
    prompt: str,
    result: Any,
    *,
    model: str | Model | None = None,
    corrections: int = DEFAULT_CORRECTIONS,
    **options: Any,
) -> TypedFunction[Any]:
    """A function whose parameters are the prompt's `{placeholders}`, and which returns a valid `result`.

    A reply that is not valid goes back with the error, `corrections` times at most, and then it raises.
    """
    return TypedFunction(prompt, result, model, corrections, options)


def _placeholders(prompt: str) -> list[str]:
    try:
        fields = [field for _, field, _, _ in Formatter().parse(prompt) if field is not None]
    except ValueError:
        fields = [""]
    names = [field.partition(".")[0].partition("[")[0] for field in fields]
    if not all(name.isidentifier() for name in names):
        raise UsageError("A prompt's placeholders are names, as in {text}. Write {{ and }} for plain braces.")
    return list(dict.fromkeys(names))


class _Unrecorded:
    def save_opening(self, opening: Opening) -> None: ...

    def save_call(self, entry: Entry) -> Awaitable[None]:
        return self._nothing()

    def save_step(self, step: Step) -> None: ...

    def save_unanswered(self, entries: Sequence[Entry]) -> None: ...

    def save_end(self, tally: Tally) -> None: ...

    async def _nothing(self) -> None: ...
