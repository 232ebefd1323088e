"""Read the thought and the first action out of a reply, however a model has dressed them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from headway.core.forms import Form

_REASONING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|scratchpad)>", re.IGNORECASE)
_LABEL = re.compile(
    r"""^[ \t]{0,16}(?P<bullet>(?:[-*+•>]|\d{1,3}[.)])[ \t]{1,4})?(?P<heading>\#{1,6}[ \t]{0,4})?[*_`]{0,4}
    (?P<name>thought|action|observation)(?:[ ]?\d{1,3})?
    (?:[*_` \t]{0,6}[:\uff1a](?:[*_]{1,3}(?=\s|$))?|(?(heading)[*_ \t\r]{0,6}$|(?!)))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# On the thought's own line, only a label in capitals that opens a sentence is taken for one.
_INLINE_ACTION = re.compile(r"(?<=[.!?])[ \t]{1,8}[*_]{0,3}ACTION[*_]{0,3}:(?:[*_]{1,3}(?=\s))?")
_INLINE_LABEL = re.compile(r"[ \t][*_]{0,3}(?:THOUGHT|ACTION|OBSERVATION)[*_]{0,3}:")
_FENCE = re.compile(r"```[\w+-]{0,20}[ \t\r]{0,8}\n")
_WORD_END = re.compile(r"[\s,;]")
_EMPHASIS = (("```", "```"), ("**", "**"), ("`", "`"))
_QUOTES = (*_EMPHASIS, ('"', '"'), ("'", "'"), ("“", "”"), ("*", "*"), ("_", "_"), ("[", "]"), ("<", ">"))
_LONGEST_SEARCHED = 400
_HOW = "Write THOUGHT: and your reasoning, then on a new line ACTION: and one action."


@dataclass(frozen=True, slots=True)
class Reading:
    thought: str | None
    action: str | None
    # What to show the model as its own turn: no reasoning block, and nothing after the action.
    kept: str
    # Why there is no action.
    problem: str = ""


def read_reply(reply: str, form: Form | None = None, cut_off: bool = False) -> Reading:
    text, reasoning = _split_reasoning(reply)
    if text.startswith(("{", "```json")) and (reading := _read_json(text, form)):
        return reading
    thought_label, action_label = _find_labels(text)
    start = thought_label.end() if thought_label else 0
    thought = (
        text[start : action_label.start() if action_label else None].strip("` \t\r\n") or reasoning or None
    )
    if action_label is None:
        return _unreadable(thought, text, cut_off, "had no ACTION line" if text else "had no text to read")
    written, end = _value(text, action_label.end(), whole_block=form is None)
    action = _tidy(written, form)
    if not action:
        return _unreadable(thought, text, cut_off, "had nothing after ACTION:")
    if cut_off and end >= len(text) and not reply.endswith("\n") and not (form and form.fits(action)):
        return _unreadable(thought, text, cut_off, "")
    return Reading(thought, action, text[:end].rstrip())


def _unreadable(thought: str | None, text: str, cut_off: bool, why: str) -> Reading:
    why = "was cut off before its action was complete, so be briefer" if cut_off else why
    return Reading(thought, None, text, f"Your reply {why}. {_HOW}")


def _split_reasoning(reply: str) -> tuple[str, str]:
    """The text outside reasoning blocks, and the text inside them."""
    if "<" not in reply:
        return reply.strip(), ""
    outside: list[str] = []
    inside: list[str] = []
    position = depth = 0
    for tag in _REASONING_TAG.finditer(reply):
        (inside if depth else outside).append(reply[position : tag.start()])
        position = tag.end()
        if tag[1] and not depth and not inside:
            # Some chat templates open the block in the prompt, so only its end is seen.
            inside, outside = outside, []
        depth = max(depth + (-1 if tag[1] else 1), 0)
    (inside if depth else outside).append(reply[position:])
    return "\n".join(outside).strip(), "\n".join(inside).strip()


def _find_labels(text: str) -> tuple[re.Match[str] | None, re.Match[str] | None]:
    thought = None
    for label in _LABEL.finditer(text):
        name = label["name"].lower()
        if name == "thought":
            thought = thought or label
        # A list inside the thought may go over earlier actions.
        elif name == "action" and not (label["bullet"] and thought and not thought["bullet"]):
            return thought, label
    return thought, _INLINE_ACTION.search(text)


def _value(text: str, start: int, whole_block: bool) -> tuple[str, int]:
    """What follows the label, on its line or the next, and where that ends."""
    rest = text[start:].lstrip()
    begin = len(text) - len(rest)
    if fence := _FENCE.match(rest):
        block, closing, _ = rest[fence.end() :].partition("```")
        end = begin + fence.end() + len(block) + len(closing)
        return block.strip("\r\n") if whole_block else block.strip().partition("\n")[0], end
    if "\n" in text[start:begin] and _LABEL.match(rest):
        return "", begin
    line = rest.partition("\n")[0]
    if ":" in line and (label := _INLINE_LABEL.search(line)):
        line = line[: label.start()]
    value = line.strip()
    # Emphasis or a fence that opened before the label closes after the action.
    lead = text[text.rfind("\n", 0, start) + 1 : start]
    for mark in ("**", "`"):
        if lead.count(mark) % 2 and value.endswith(mark):
            value = value.removesuffix(mark).rstrip()
    return value, begin + len(line)


def _tidy(written: str, form: Form | None) -> str:
    """The action without its wrapping. The form tells an action from what is said after it."""
    if form is None:
        return _unwrap(written, _EMPHASIS)
    if form.fits(written):
        return _unwrap(written, _EMPHASIS) if form.fits(_unwrap(written, _EMPHASIS)) else written
    listed = {choice.casefold(): choice for choice in form.choices}
    ends = [found.start() for found in _WORD_END.finditer(written, 0, _LONGEST_SEARCHED)]
    for end in (len(written), *reversed(ends)):
        candidate = _unwrap(_unwrap(written[:end].rstrip(".!,; "), _QUOTES).rstrip(".!"), _QUOTES)
        for spelling in (candidate, listed.get(candidate.casefold(), candidate.lower())):
            if spelling and form.fits(spelling):
                return spelling
    return _unwrap(written, _EMPHASIS)


def _unwrap(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for _ in range(2):
        for left, right in pairs:
            inner = text[len(left) : -len(right)]
            if text.startswith(left) and text.endswith(right) and inner and right not in inner:
                text = inner.strip()
    return text


def _read_json(text: str, form: Form | None) -> Reading | None:
    try:
        parsed, _ = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    strings = {key.lower(): value for key, value in parsed.items() if isinstance(value, str)}
    action = _tidy(strings.get("action", "").strip(), form)
    return Reading(strings.get("thought"), action, text) if action else None
