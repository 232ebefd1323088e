"""Get a validated value of a given type from a model, which reasons first."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import pydantic

from headway.core.context import Context
from headway.core.errors import HeadwayError, NoVerdict, UsageError
from headway.core.messages import Message, Reply
from headway.core.text import excerpt, to_json
from headway.core.validation import bounded, complaints, plain_schema
from headway.wire.reasoning import split_reasoning

T = TypeVar("T")
DEFAULT_CORRECTIONS = 2
_HOW = (
    'Reply with one JSON object. First think briefly in "analysis", then give your answer in "conclusion". '
    "It must fit this schema:\n"
)
# After a reply that ran past its limit, the next is held to these.
_BRIEF_CHARACTERS, _BRIEF_ITEMS = 80, 5
_KEPT_OF_BAD_REPLY = 2000
_OBJECT = re.compile(r'\{\s*"')
_CONCLUSION = re.compile(r'"conclusion"\s*:')
_MOST_OBJECTS = 1000
# In the sentence that leads up to an object, these show that it is quoted or supposed.
_QUOTING = re.compile(
    r"\b(?:if|had|would|could|might|wrote|writes|said|says|replied|contains|quot\w+|example|format)\b",
    re.IGNORECASE,
)
# After an object, these go on with its sentence or come to a conclusion of their own.
_GOING_ON = re.compile(
    r"^[ `]*[,;a-z]|(?i:n't\b|\b(?:conclusion|verdict|but|however|wait|actually|no|not|true|false"
    r"|(?:in)?correct|wrong|injection)\b)"
)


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
            written = _concluding_json(reply)
            try:
                checked: Any = self._model.model_validate_json(written)
            except pydantic.ValidationError as error:
                problem = _problem(reply, error)
                if not written and reply.finish not in ("length", "refusal"):
                    problem = "The reply must end with its own JSON object, on a line of its own."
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

    async def judge(self, context: Context, prompt: str, model: str | None) -> Explained[T]:
        """`ask`, for a task. With no valid value, the episode is left unscored."""
        try:
            return await self.ask(context, prompt, model)
        except NoValidValue as failure:
            message = f"The judge gave no verdict, so this is not scored. {failure}"
            raise NoVerdict(message, calls=self._corrections + 1) from None


def _problem(reply: Reply, error: pydantic.ValidationError) -> str:
    if reply.finish == "length":
        return "The reply was cut off at its token limit, so it must be briefer."
    if reply.finish == "refusal":
        return f"The model refused: {excerpt(reply.text or reply.error or reply.reasoning)}"
    return complaints(error)


def _concluding_json(reply: Reply) -> str:
    """The last object with a conclusion. Earlier ones are drafts, or quote what is being judged."""
    decoder = json.JSONDecoder(strict=False)
    with suppress(ValueError, RecursionError):
        return to_json(decoder.decode(reply.text))
    text, last, end = split_reasoning(reply.text)[0], None, 0
    span = (0, 0)
    for opening in islice(_OBJECT.finditer(text), _MOST_OBJECTS):
        if opening.start() >= end:
            try:
                value, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            if "conclusion" in value or last is None:
                last, span = value, (opening.start(), end)
    # A later conclusion that is broken, or was never reached, must not leave a draft standing.
    unfinished = _CONCLUSION.search(text, end) or (reply.finish == "length" and text[end:].strip("` \n"))
    if last is None or unfinished or not _is_its_own(text[: span[0]], text[span[1] :]):
        return ""
    return to_json(last)


def _is_its_own(before: str, after: str) -> bool:
    """An object concludes a reply if it ends it, or if it opens it and nothing later goes against it."""
    before = before.rstrip().removesuffix("json").rstrip("` \t\r\n")
    if not any(map(str.isalnum, after)):
        return not _QUOTING.search(re.split(r"[.!?}](?:\s|$)|\n", before)[-1])
    return not before and not _GOING_ON.search(after)
