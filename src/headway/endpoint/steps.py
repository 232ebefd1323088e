"""Make a step from a model's reply and the messages that followed it, in a recording or an imported log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from headway.core.attachments import Attachment
from headway.core.cases import CaseInfo, defaults_for
from headway.core.messages import ToolCall
from headway.core.records import Call, Step, attachments_of, responses
from headway.core.tool_results import ResultRule
from headway.wire.incoming import Turn, as_action


@dataclass(frozen=True, slots=True)
class StepBuilder:
    rule: ResultRule
    case: CaseInfo | None
    # The parameters of the tools that were offered to the model, by name.
    schemas: Mapping[str, Any]

    def build(
        self,
        number: int,
        actor: str,
        reply: Turn,
        following: Sequence[Turn],
        *,
        facts: Sequence[Mapping[str, Any]] = (),
        served: Mapping[int, Call] | None = None,
    ) -> Step:
        """Progress and repeats are left at 0.

        `facts` are what an export says of each tool call. `served` has those that Headway ran, by place.
        """
        message = reply.message
        results = _results_for(message.tool_calls, following)
        calls = tuple(
            replace(
                (served or {}).get(place) or self._call(asked, result, facts[place] if facts else {}),
                step=number,
            )
            for place, (asked, result) in enumerate(zip(message.tool_calls, results, strict=True))
        )
        heard = [turn.message.text for turn in following if not any(turn is result for result in results)]
        shown = responses(call.result for call in calls if call.has_result)
        action = as_action(message) or None
        return Step(
            number=number,
            actor=actor,
            thought="\n\n".join(filter(None, [reply.reasoning, message.text if calls else ""])) or None,
            action=action,
            observation="\n".join(filter(None, [shown, *heard])),
            valid=action is not None and all(call.error is None for call in calls),
            progress=0.0,
            repeats=0,
            calls=calls,
            attachments=_heard_attachments(calls, following),
        )

    def _call(self, asked: ToolCall, result: Turn | None, facts: Mapping[str, Any]) -> Call:
        """A server that reports no error may still decline, which the rule tells from the text."""
        text, failed = result.message.text if result else "", facts.get("failed")
        if result:
            failed = result.failed or self.rule.fails(asked.name, text, failed)
        schema = self.schemas.get(asked.name)
        return Call(
            name=asked.name,
            arguments=asked.parsed,
            result=text,
            error=(text or "Error") if failed else None,
            seconds=facts.get("seconds"),
            started=facts.get("started"),
            attachments=tuple(result.message.attachments) if result else (),
            has_result=bool(result or failed) and facts.get("has_result", True),
            defaults=facts.get("defaults") or defaults_for(self.case, asked.parsed, schema),
        )


def _heard_attachments(calls: Sequence[Call], following: Sequence[Turn]) -> tuple[Attachment, ...]:
    """Give those of a step's observation. A program may send one from a tool on in a message of its own."""
    of_calls = attachments_of(calls)
    seen = {attachment.digest for attachment in of_calls}
    sent = (attachment for turn in following for attachment in turn.message.attachments)
    return (*of_calls, *(attachment for attachment in sent if attachment.digest not in seen))


def _results_for(asked: Sequence[ToolCall], following: Sequence[Turn]) -> list[Turn | None]:
    """Match by id and then by order, since a conversation may use one id twice or have none."""
    given, results = [turn for turn in following if turn.message.role == "tool"], list[Turn | None]()
    for call in asked:
        place = next((at for at, turn in enumerate(given) if turn.message.tool_call_id == call.id), None)
        results.append(None if place is None else given.pop(place))
    return [result or (given.pop(0) if given else None) for result in results]
