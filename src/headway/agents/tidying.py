"""Take an action out of its wrapping, without ever making a right action of a wrong one."""

import re

from headway.core.forms import Form

_EMPHASIS = (("```", "```"), ("**", "**"), ("`", "`"))
_QUOTES = (*_EMPHASIS, ("“", "”"), ("[", "]"), ("<", ">"), ("(", ")"), *((mark, mark) for mark in "\"'*_"))
# Where an action may end and a remark begin. "1,000" and "12 + 30" have no such place.
_BREAK = re.compile(r"[,;.!] |\s[(#]|\s-\s(?=[^\W\d])|\s?[\u2013\u2014]|\s?<\||\sbecause\s")
_DOUBT = re.compile(
    r"\b(?:or|wait|maybe|perhaps|actually|else|instead|either|wrong|thousand|\w+illion)\b|^\W*(?:no|not)\b",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"^(?:[*•-]|\d{1,2}[.)]) +")
_SENTENCE = re.compile(r"[(*_]*[A-Z](?:[a-z']| [a-z]).*[.!?:](?:[)*_]*| .*)")
_LONGEST_SEARCHED = 400


def tidy(written: str, form: Form | None, with_remark: bool = True) -> str:
    """The task's form tells an action from a remark after it. A second candidate is no remark."""
    plain = _unwrap(written, _EMPHASIS)
    if form is None or form.fits(plain):
        return plain
    if form.fits(written):
        return written
    breaks = list(_BREAK.finditer(written, 0, _LONGEST_SEARCHED)) if with_remark else []
    for end in (len(written), *(found.start() for found in reversed(breaks))):
        if action := _spelling(written[:end], form):
            return action if _is_remark(written[end:], form) else plain
    return plain


def first_action(block: str, form: Form) -> tuple[str, bool]:
    """The action in one or more lines, and whether further actions were dropped.

    Lines that are neither actions nor sentences about it belong to it, so then it stays whole.
    """
    whole = tidy(block, form, with_remark="\n" not in block)
    if "\n" not in block or form.fits(whole):
        return whole, False
    lines = [line.strip() for line in block.split("\n") if line.strip()]
    if all(map(_LIST_MARK.match, lines[:2])):
        lines = [_LIST_MARK.sub("", line) for line in lines]
    first, *rest = lines
    talk = [line for line in rest if not form.fits(tidy(line, form))]
    if all(map(_SENTENCE.fullmatch, talk)) and not any(_DOUBT.match(line) for line in talk):
        return tidy(first, form), len(talk) < len(rest)
    return whole, False


def _is_remark(rest: str, form: Form) -> bool:
    clauses = re.split(r"[,;.!()#]|\s-\s|[\u2013\u2014]|\b(?:and|then)\b", rest[:_LONGEST_SEARCHED])
    return not _DOUBT.search(rest) and not any(_spelling(clause.strip(), form) for clause in clauses)


def _spelling(written: str, form: Form) -> str | None:
    bare = _unwrap(_unwrap(written.rstrip(".!,; "), _QUOTES).rstrip(".!"), _QUOTES)
    listed = next((choice for choice in form.choices if choice.casefold() == bare.casefold()), bare.lower())
    return next((spelling for spelling in (bare, listed) if spelling and form.fits(spelling)), None)


def _unwrap(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for left, right in pairs * 2 if text and not text[0].isalnum() else ():
        inner = text[len(left) : -len(right)]
        if text.startswith(left) and text.endswith(right) and inner and right not in inner:
            text = inner.strip()
    return text
