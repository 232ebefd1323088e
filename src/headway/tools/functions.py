"""A typed Python function as a tool. Its schema comes from its signature and its docstring."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache, partial
from types import MethodType
from typing import Annotated, Any

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from headway.core.attachments import Attachment, take_attachments
from headway.core.context import Context
from headway.core.errors import ModelError, UsageError
from headway.core.messages import ToolSpec
from headway.core.records import ToolResult
from headway.core.signatures import is_built_in
from headway.core.text import excerpt
from headway.core.threads import in_thread
from headway.core.validation import complaints, plain_schema
from headway.files.text import decode
from headway.plugins.arguments import named_parameters
from headway.tools.base import BadCall, Output, Source, Tool, timed_out, usage

_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters|Returns|Raises|Examples?):?$|:param |:return)", re.MULTILINE
)


def _without_bytes(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_bytes(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_bytes(item) for item in value]
    if not isinstance(value, bytes | bytearray):
        return value
    text = decode(bytes(value))
    return f"({len(value):,} bytes that are not text)" if text is None else text


def _output_of(result: Any) -> Output:
    result, found = take_attachments(_without_bytes(result))
    if found and isinstance(result, list) and all(isinstance(part, str) for part in result):
        result = "\n".join(result)
    if not isinstance(result, str | None):
        result = pydantic_core.to_json(result, serialize_unknown=True).decode()
    return result or "", [attachment for _, attachment in found]


def _mentions_attachment(function: Callable[..., Any]) -> bool:
    """In its return type, which may be a text. The user's own class of that name does not count."""
    written = str(getattr(function, "__annotations__", {}).get("return"))
    is_ours = getattr(function, "__globals__", {}).get("Attachment") is Attachment
    return bool(re.search(r"\bAttachment\b" if is_ours else r"\bheadway[\w.]*\.Attachment\b", written))


class Function(Source):
    uses_model: bool | None = None

    def __init__(self, options: Tool, function: Callable[..., Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        super().__init__(options, getattr(inner, "__name__", type(inner).__name__))
        self._function = function
        self.may_report_failure = self.on_state or not is_built_in(function)
        self.gives_attachments = _mentions_attachment(inner)
        try:
            # Each episode has its own instance of a class, and a schema takes milliseconds to make.
            is_method = inspect.ismethod(function)
            self._signature = _method_signature(function.__func__) if is_method else _signature(function)  # type: ignore[attr-defined]
        except pydantic.PydanticUserError as error:
            raise UsageError(
                f"The parameters of the tool {self.name} are not JSON: {excerpt(str(error))}"
            ) from None
        self._spec = ToolSpec(
            self.name, options.description or self._signature.summary, self._signature.schema
        )

    @property
    def names_in_memory(self) -> list[str]:
        return [] if is_built_in(self._function) else [self.name]

    @property
    def parameters(self) -> list[str]:
        return list(self._signature.parameters)

    async def specs(self, context: Context) -> list[ToolSpec]:
        return [self._spec]

    async def call(self, name: str, arguments: dict[str, Any], context: Context) -> ToolResult:
        return await self.journaled(name, arguments, context, partial(self._run, self._bind(arguments)))

    def _bind(self, arguments: dict[str, Any]) -> Callable[[], Any]:
        parameters = self._signature.parameters
        try:
            # A copy, since the function may change a list that it is given, and the record must not change.
            checked = self._signature.model.model_validate(deepcopy(arguments))
        except pydantic.ValidationError as error:
            raise BadCall(f"Bad arguments. {complaints(error)} Write: {usage(self._spec)}") from None
        values = dict(zip(parameters, vars(checked).values(), strict=True))
        by_place = [values.pop(key) for key, one in parameters.items() if one.kind is one.POSITIONAL_ONLY]
        return partial(self._function, *by_place, **values)

    async def _run(self, bound: Callable[[], Any]) -> Output:
        limit = asyncio.timeout(self.options.timeout)
        try:
            async with limit:
                result = bound() if inspect.iscoroutinefunction(bound) else await self._run_plain(bound)
                result = await result if inspect.isawaitable(result) else result
            return _output_of(result)
        except (BadCall, ModelError, UsageError):  # The agent can mend neither an outage nor the code.
            raise
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise self._too_slow(
                    f"{self.name} did not finish within {self.options.timeout:g} s."
                ) from None
            raise BadCall(f"{type(error).__name__}: {error}") from None

    async def _run_plain(self, bound: Callable[[], Any]) -> Any:
        return await in_thread(bound)

    def _too_slow(self, message: str) -> Exception:
        return timed_out(message, self.options)


@dataclass(frozen=True, slots=True)
class _Signature:
    parameters: dict[str, inspect.Parameter]
    model: type[pydantic.BaseModel]
    schema: dict[str, Any]
    summary: str


def _signature(function: Callable[..., Any]) -> _Signature:
    parameters = named_parameters(function)
    docstring = inspect.getdoc(function.func if isinstance(function, partial) else function) or ""
    # Fields get neutral names, since a parameter may well be called `json` or `_id`.
    fields: dict[str, Any] = {}
    for place, (name, parameter) in enumerate(parameters.items()):
        said = re.search(rf"^\s*(?::param )?{name}(?: ?\([^)\n]*\))?: +(.+)", docstring, re.MULTILINE)
        default = ... if parameter.default is parameter.empty else parameter.default
        kind = Any if parameter.annotation is parameter.empty else parameter.annotation
        described: dict[str, Any] = {"description": said[1]} if said else {}
        if isinstance(default, FieldInfo):
            fields[f"field_{place}"] = Annotated[kind, pydantic.Field(alias=name)], default
        else:
            fields[f"field_{place}"] = kind, pydantic.Field(default, alias=name, **described)
    settings = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    model = pydantic.create_model("Arguments", __config__=settings, **fields)
    summary = " ".join(_SECTION.split(docstring)[0].split())
    return _Signature(parameters, model, plain_schema(model.model_json_schema()), summary)


@lru_cache(maxsize=512)
def _method_signature(function: Callable[..., Any]) -> _Signature:
    return _signature(MethodType(function, object()))
