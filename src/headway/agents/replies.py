"""Read the thought and the first action out of a reply, however a model has dressed them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from headway.agents.keywords import called_tool, is_an_answer
from headway.agents.tidying import end_of_action, first_action, has_second_fence, inside_fence, tidy, unfenced
from headway.core.forms import Form
from headway.core.messages import ToolSpec
from headway.wire.reasoning import split_reasoning

_CLOSING_EMPHASIS = r"(?:\*\*(?![^*\n]{1,200}\*\*)|[*_]{1,3}(?=\s|$))?"
_LABEL = re.compile(
    rf"""^[ \t]{{0,16}}(?P<bullet>(?:[-*+•>]|\d{{1,3}}[.)])[ \t]{{1,4}})?
    (?P<heading>\#{{1,6}}[ \t]{{0,4}}|\*\*)?[*_`]{{0,4}}
    (?P<name>thought|action|observation)(?P<number>[ ]?\d{{1,3}})?
    (?:[*_` \t]{{0,6}}[:\uff1a]{_CLOSING_EMPHASIS}|(?(heading)[*_ \t\r]{{0,6}}$|(?!)))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_INLINE_ACTION = re.compile(
    rf"(?:[ \t][*_]{{0,3}}ACTION|(?<=[.!?]) [*_]{{0,3}}Action)[*_]{{0,3}}:{_CLOSING_EMPHASIS}"
)
_INLINE_LABEL = re.compile(r"[ \t][*_]{0,3}(?:THOUGHT|ACTION|OBSERVATION)[*_]{0,3}:")
_INLINE_OBSERVATION = re.compile(r"[ \t][*_]{0,3}OBSERVATION[*_]{0,3}:")
_NEXT_MESSAGE = re.compile(f"{_LABEL.pattern}|^(?-i:RESPONSE)\\b", _LABEL.flags)
_JSON_ACTION = re.compile(r'"action"\s*:', re.IGNORECASE)
_LIST_MARK = re.compile(r"^(?:[*•]|-(?= +[^\d ])|\d{1,2}[.)]) +")
# Most replies are just as asked, with nothing in them that could be a label, a tag or emphasis.
_PLAIN = re.compile(r"THOUGHT: (\w[^\n:<\[◁`]*(?<!\s))\nACTION: ([A-Za-z0-9][^\n:<\[◁`*]*(?<!\s))")
_MOST_LABELS = 200
_HOW = "Write THOUGHT: and your reasoning, then on a new line ACTION: and one action."
Label = re.Match[str]


@dataclass(slots=True)
class Reading:
    thought: str | None
    action: str | None
    # What to show the model as its own turn: no reasoning block, and no observation that it made up.
    kept: str
    # Why there is no action.
    problem: str = ""
    # Whether the reply had a further action, which is not taken.
    dropped: bool = False


def read_reply(
    reply: str,
    form: Form | None = None,
    cut_off: bool = False,
    tools: Sequence[ToolSpec] = (),
    is_answer: bool = False,
) -> Reading:
    """With `is_answer`, the task finds the answer in the action itself, and is given all that was said."""
    form = None if is_answer else form
    plain = _PLAIN.fullmatch(reply)
    if plain and not cut_off and (form is None or form.fits(plain[2])):
        return Reading(plain[1], plain[2], reply)
    return _read_dressed(reply, form, cut_off, tools, is_answer)


def _read_dressed(
    reply: str, form: Form | None, cut_off: bool, tools: Sequence[ToolSpec] = (), is_answer: bool = False
) -> Reading:
    text, reasoning = split_reasoning(reply.removeprefix("\ufeff"))
    labels = list(islice(_LABEL.finditer(text), _MOST_LABELS))
    if not labels and "{" in text and (reading := _read_json(text, form)):
        return reading
    chosen = _action_label(text, labels, form)
    before = [label for label in labels if chosen is None or label.start() < chosen.start()]
    stop = chosen.start() if chosen else len(text)
    start = next((label.end() for label in before if _name(label) == "thought"), 0)
    thought = text[start:stop].strip("` \t\r\n") or reasoning or None
    said = _without_observations(text, before, stop)
    if chosen is None:
        if is_answer and not cut_off and is_an_answer(said, may_be_other=bool(tools or labels)):
            return Reading(reasoning or None, said.strip(), said)
        return _unreadable(thought, said, cut_off, "had no ACTION line" if text else "had no text to read")
    written, end = _value(text, chosen.end())
    later = _later_actions(text, labels, end)
    if is_call := called_tool(written, tools):
        action, dropped = _tool_call(written)
    elif is_answer:
        written, end = _value(text, later[-1].end()) if later else (written, end)
        action, dropped = tidy(unfenced(written), None), False
    else:
        action, dropped = _action(written, form)
    if cut_off and not text[end:].strip() and not (form and not is_call and form.fits(action)):
        # An answer's whole lines stand, however much the model went on after them.
        action = action.rpartition("\n")[0].strip() if is_answer and not is_call else ""
        if not action:
            return _unreadable(thought, text, cut_off, "")
    if not action:
        return _unreadable(thought, text, cut_off, "had nothing after ACTION:")
    # One that follows an observation which the model made up is not taken either.
    has_more = later or any(_name(label) == "action" and label.start() >= end for label in labels)
    if (has_more or _INLINE_ACTION.search(text, end)) and (is_call or not is_answer):
        dropped = True
    return Reading(thought, action, (said + text[stop:end]).rstrip(), dropped=dropped)


def _tool_call(written: str) -> tuple[str, bool]:
    keyword, *rest = tidy(written, None).split(maxsplit=1)
    if rest and (fenced := inside_fence(rest[0])):
        return f"{keyword} {fenced[0]}", has_second_fence(rest[0])
    return tidy(written, None), False


def _action(written: str, form: Form | None) -> tuple[str, bool]:
    """The action, and whether another was dropped."""
    fenced = inside_fence(written)
    if form is None:
        return fenced[0] if fenced else tidy(written, None), has_second_fence(written)
    action, dropped = first_action(fenced[0].strip() if fenced else written, form)
    return action, dropped or has_second_fence(written)


def _later_actions(text: str, labels: list[Label], start: int) -> list[Label]:
    """Those after the one that is taken, up to an observation that the model made up."""
    made_up = [label.start() for label in labels if _name(label) == "observation" and label.start() >= start]
    inline = _INLINE_OBSERVATION.search(text, max(start - 1, 0))
    end = min([*made_up, inline.start() if inline else len(text)])
    own_lines = [label for label in labels if _name(label) == "action" and start <= label.start() < end]
    return own_lines or list(islice(_INLINE_ACTION.finditer(text, start, end), 1))


def _unreadable(thought: str | None, text: str, cut_off: bool, why: str) -> Reading:
    why = "was cut off before its action was complete, so be briefer" if cut_off else why
    return Reading(thought, None, text, f"Your reply {why}. {_HOW}")


def _name(label: Label) -> str:
    return label["name"].lower()


def _action_label(text: str, labels: list[Label], form: Form | None) -> Label | None:
    """The first action that is a move, and not the thought going over an earlier one."""
    thought = next((label for label in labels if _name(label) == "thought"), None)
    actions = [label for label in labels if _name(label) == "action"]
    shouted_later = any(label["name"].isupper() for label in actions[1:])

    def is_recap(label: Label) -> bool:
        """It is in a list or numbered where the thought is not, or is a remark in a quieter style."""
        if thought is None:
            return False
        if any(label[part] and not thought[part] for part in ("bullet", "number")):
            return True
        quieter = shouted_later and thought["name"].isupper() and not label["name"].isupper()
        return quieter and len(text[label.end() : label.end() + 200].partition("\n")[0].split()) > 1

    # What follows an observation belongs to a step that the model made up, unless no move came before it.
    made_up = [label.start() for label in labels if _name(label) == "observation" and not is_recap(label)]
    if inline_observation := _INLINE_OBSERVATION.search(text):
        made_up.append(inline_observation.start())
    for end in (*sorted(made_up)[:1], len(text)):
        before = [label for label in actions if label.start() < end]
        if move := next((label for label in before if not is_recap(label)), None):
            return move
        for label in (*before[-1:], *list(_INLINE_ACTION.finditer(text, 0, end))[-1:]):
            if _ends_reply(text[:end], label, form):
                return label
    return None


def _ends_reply(text: str, label: Label, form: Form | None) -> bool:
    """A label inside the thought counts only if an action, and nothing else, follows it."""
    rest = text[label.end() :].strip()
    if form is None:
        return len(rest.split()) == 1 or ("ACTION" in label[0] and not re.search(r"\n|[.!?] ", rest))
    return form.fits(tidy(rest, form, with_remark=False))


def _without_observations(text: str, labels: list[Label], stop: int) -> str:
    parts, position = [], 0
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        if _name(label) == "observation":
            parts.append(text[position : label.start()])
            position = following.start() if following else stop
    return "".join([*parts, text[position:stop]])


def _value(text: str, start: int) -> tuple[str, int]:
    """All that follows the label, up to the next label outside a fence, and where that ends."""
    end = end_of_action(text, start, _NEXT_MESSAGE)
    first_line = text[start:end].partition("\n")[0]
    if ":" in first_line and (label := _INLINE_LABEL.search(first_line)):
        end = start + label.start()
    value = text[start:end].strip()
    if "\n" not in value and not first_line.strip():
        value = _LIST_MARK.sub("", value)
    # Emphasis that opened before the label closes at the end of its line.
    lead = text[text.rfind("\n", 0, start) + 1 : start]
    line, newline, rest = value.partition("\n")
    for mark in ("**", "`"):
        if lead.count(mark) % 2 and line.rstrip(". \r").endswith(mark):
            line = line.rstrip(". \r").removesuffix(mark).rstrip()
    return line + newline + rest, end


def _read_json(text: str, form: Form | None) -> Reading | None:
    try:
        parsed, end = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    strings = {key.lower(): value for key, value in parsed.items() if isinstance(value, str)}
    action = tidy(strings.get("action", "").strip(), form)
    dropped = _JSON_ACTION.search(text, end) is not None
    return Reading(strings.get("thought"), action, text, dropped=dropped) if action else None
