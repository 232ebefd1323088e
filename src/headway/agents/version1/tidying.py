"""Take an action out of its wrapping, without ever making a right action of a wrong one."""

import re

from headway.core.forms import Form

_EMPHASIS = (("```", "```"), ("**", "**"), ("`", "`"))
_QUOTES = (*_EMPHASIS, ("“", "”"), ("[", "]"), ("<", ">"), ("(", ")"), *((mark, mark) for mark in "\"'*_"))
# Where an action ends and a remark or a second action begins. "1,000" and "12 + 30" have no such place.
_BREAK = re.compile(r"[,;.!] |\s[(#]|\s-\s(?=[^\W\d])|\s?[\u2013\u2014]|\s?<\||\s(?:or|and|then|because)\s")
_LONGEST_SEARCHED = 400


def tidy(written: str, form: Form | None, trim: bool = True) -> str:
    """With `trim`, the task's form tells an action from what is said after it."""
    plain = _unwrap(written, _EMPHASIS)
    if form is None or form.fits(plain):
        return plain
    if form.fits(written):
        return written
    ends = [found.start() for found in _BREAK.finditer(written, 0, _LONGEST_SEARCHED)] if trim else []
    for end in (len(written), *reversed(ends)):
        if action := _spelling(written[:end], form):
            return action
    words = plain.split()
    in_a_row = trim and len(set(map(len, words))) == 1 and all(map(form.fits, words))
    return words[0] if in_a_row else plain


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
