"""Read the thought and the first action out of a reply, however a model has dressed them."""

from __future__ import annotations

import json
import re

from headway.agents.replies import Reading
from headway.agents.version1.tidying import tidy
from headway.core.forms import Form
from headway.models.reasoning import split_reasoning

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
_FENCE = re.compile(r"```[\w+-]{0,20}[ \t\r]{0,8}\n")
_LIST_MARK = re.compile(r"^(?:[*•]|-(?= +[^\d ]| +\d.*\n- )|\d{1,2}[.)]) +")
# Most replies are just as asked, with nothing in them that could be a label, a tag or emphasis.
_PLAIN = re.compile(r"THOUGHT: (\w[^\n:<\[◁`]*(?<!\s))\nACTION: ([A-Za-z0-9][^\n:<\[◁`*]*(?<!\s))")
_MOST_LABELS = 200
_HOW = "Write THOUGHT: and your reasoning, then on a new line ACTION: and one action."
Label = re.Match[str]


def read_reply(reply: str, form: Form | None = None, cut_off: bool = False) -> Reading:
    plain = _PLAIN.fullmatch(reply)
    if plain and not cut_off and (form is None or form.fits(plain[2])):
        return Reading(plain[1], plain[2], reply)
    return _read_dressed(reply, form, cut_off)


def _read_dressed(reply: str, form: Form | None, cut_off: bool) -> Reading:
    text, reasoning = split_reasoning(reply.removeprefix("\ufeff"))
    labels = [label for label, _ in zip(_LABEL.finditer(text), range(_MOST_LABELS), strict=False)]
    if not labels and "{" in text and (reading := _read_json(text, form)):
        return reading
    chosen = _action_label(text, labels, form)
    before = [label for label in labels if chosen is None or label.start() < chosen.start()]
    stop = chosen.start() if chosen else len(text)
    start = next((label.end() for label in before if _name(label) == "thought"), 0)
    thought = text[start:stop].strip("` \t\r\n") or reasoning or None
    said = _without_observations(text, before, stop)
    if chosen is None:
        return _unreadable(thought, said, cut_off, "had no ACTION line" if text else "had no text to read")
    written, end = _value(text, chosen.end(), whole_block=form is None)
    action = tidy(written, form)
    if not action:
        return _unreadable(thought, text, cut_off, "had nothing after ACTION:")
    if cut_off and end >= len(text) and not reply.endswith("\n") and not (form and form.fits(action)):
        return _unreadable(thought, text, cut_off, "")
    return Reading(thought, action, (said + text[stop:end]).rstrip())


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
    return form.fits(tidy(rest, form, trim=False))


def _without_observations(text: str, labels: list[Label], stop: int) -> str:
    parts, position = [], 0
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        if _name(label) == "observation":
            parts.append(text[position : label.start()])
            position = following.start() if following else stop
    return "".join([*parts, text[position:stop]])


def _value(text: str, start: int, whole_block: bool) -> tuple[str, int]:
    """What follows the label, on its line or the next, and where that ends."""
    rest = text[start:].lstrip()
    begin = len(text) - len(rest)
    if fence := _FENCE.match(rest):
        block, closing, _ = rest[fence.end() :].partition("```")
        end = begin + fence.end() + len(block) + len(closing)
        return block.strip("\r\n") if whole_block else block.strip().partition("\n")[0], end
    on_next_line = "\n" in text[start:begin]
    if on_next_line and _LABEL.match(rest):
        return "", begin
    line = rest.partition("\n")[0]
    if ":" in line and (label := _INLINE_LABEL.search(line)):
        line = line[: label.start()]
    mark_of_list = _LIST_MARK.match(rest) if on_next_line else None
    value = line[mark_of_list.end() if mark_of_list else 0 :].strip()
    # Emphasis or a fence that opened before the label closes after the action.
    lead = text[text.rfind("\n", 0, start) + 1 : start]
    for mark in ("**", "`"):
        if lead.count(mark) % 2 and value.rstrip(".").endswith(mark):
            value = value.rstrip(".").removesuffix(mark).rstrip()
    return value, begin + len(line)


def _read_json(text: str, form: Form | None) -> Reading | None:
    try:
        parsed, _ = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    strings = {key.lower(): value for key, value in parsed.items() if isinstance(value, str)}
    action = tidy(strings.get("action", "").strip(), form)
    return Reading(strings.get("thought"), action, text) if action else None
