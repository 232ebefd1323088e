"""Get a validated value of a given type from a model, which reasons first."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pydantic

from headway.core.context import Context
from headway.core.errors import HeadwayError, UsageError
from headway.core.messages import Message, Reply
from headway.core.text import excerpt, to_json
from headway.core.validation import bounded, complaints, plain_schema
from headway.models.reasoning import split_reasoning

T = TypeVar("T")
DEFAULT_CORRECTIONS = 2
_HOW = (
    'Reply with one JSON object. First think briefly in "analysis", then give your answer in "conclusion". '
    "It must fit this schema:\n"
)
# After a reply that ran past its limit, the next is held to these.
_BRIEF_CHARACTERS, _BRIEF_ITEMS = 80, 5
_KEPT_OF_BAD_REPLY = 2000


@dataclass(frozen=True, slots=True)
class Explained(Generic[T]):
    analysis: str
    conclusion: T


class NoValidValue(HeadwayError):
    """The model answered, but never with a value of the type."""


class TypedCall(Generic[T]):
    def __init__(
        self, result: Any, corrections: int = DEFAULT_CORRECTIONS, analysis_characters: int | None = None
    ) -> None:
        """A grammar holds the analysis to its length. A longer one from another model is not refused."""
        self._corrections = corrections
        bound: dict[str, Any] = {"maxLength": analysis_characters} if analysis_characters else {}
        analysis = pydantic.Field(json_schema_extra=bound)
        try:
            self._model = pydantic.create_model("Reply", analysis=(str, analysis), conclusion=(result, ...))
            self._schema = plain_schema(self._model.model_json_schema())
        except (pydantic.PydanticUserError, TypeError) as error:
            raise UsageError(
                f"{result!r} cannot be a result type. Use a dataclass, a pydantic model, an enum, bool or "
                f"another type that JSON can hold. ({excerpt(str(error), 120)})"
            ) from None

    async def ask(
        self, context: Context, prompt: str, model: str | Mapping[str, Any] | None = None
    ) -> Explained[T]:
        # Several servers hold a reply to the schema without ever showing it to the model.
        messages = [Message("system", _HOW + to_json(self._schema)), Message("user", prompt)]
        schema = self._schema
        for _ in range(self._corrections + 1):
            reply = await context.ask_async(messages, schema=schema, model=model)
            try:
                checked: Any = self._model.model_validate_json(_json_in(reply.text))
            except pydantic.ValidationError as error:
                problem = _problem(reply, error)
            else:
                return Explained(checked.analysis, checked.conclusion)
            if reply.finish == "length":
                schema = bounded(self._schema, _BRIEF_CHARACTERS, _BRIEF_ITEMS)
            said = Message("assistant", reply.text[: 200 if reply.finish == "length" else _KEPT_OF_BAD_REPLY])
            messages += [
                said,
                Message("user", f"That is not valid. {problem} Reply again, with the JSON object."),
            ]
        raise NoValidValue(f"The model gave no valid value in {self._corrections + 1} tries. {problem}")


def _problem(reply: Reply, error: pydantic.ValidationError) -> str:
    if reply.finish == "length":
        return "The reply was cut off at its token limit, so it must be briefer."
    return (
        f"The model refused: {excerpt(reply.text or reply.reasoning)}"
        if reply.finish == "refusal"
        else complaints(error)
    )


def _json_in(reply: str) -> str:
    """The first JSON object in a reply that may have prose or a code fence around it."""
    text = reply if reply.lstrip().startswith("{") else split_reasoning(reply)[0]
    try:
        start = text.index("{")
        return to_json(json.JSONDecoder(strict=False).raw_decode(text, start)[0])
    except (ValueError, RecursionError):
        return text
