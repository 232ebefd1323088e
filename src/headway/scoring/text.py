"""An answer's text without what does not change its meaning: markdown, letter case, spacing."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from headway.scoring.scripts import in_usual_forms, without_polite_endings

_SAME_LOOK = str.maketrans(
    {
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        "\u2044": "/",
    }
)
_RAISED = re.compile("[\u00b2\u00b3\u00b9\u2070-\u207b]+")
_AFTER_WHOLE_NUMBER = re.compile("(?<=\\d)(?=[\u00bc-\u00be\u2150-\u215e])")
_DASH_BETWEEN_WORDS = re.compile("(?<=\\S)\u2014(?=[^\\W\\d]{2})")
# Each is a piece of LaTeX that only sets type, and what it stands for.
_TYPESETTING = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\(?:text|textbf|textit|textrm|mathrm|mathbf|mbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1"),
        (r"\\(?:left|right|displaystyle)(?![a-zA-Z])|\\!", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\s*(?:\\circ|\{\\circ\})", "°"),
        (r"\{,\}", ","),
        (r"(?<!\\)\\[,;: ]", " "),
        (r"\\\((.+?)\\\)|\\\[(.+?)\\\]|\$\$(.+?)\$\$", r"\1\2\3"),
        (r"(?<!\\)\$(?! )((?:\\.|[^$\\])+)(?<! )\$(?!\d)|^\$ ([^$]+) \$", r"\1\2"),
        (r"\\([$%])", r"\1"),
    )
]
_EMPHASIS = re.compile(r"""(?<![^\s("'])[*_`]+(?=[^\s*_`])|(?<=[^\s*_`])[*_`]+(?![^\s.,;:!?)"'])""")
_TAG = re.compile(r"</?(?:b|i|u|em|strong|code|mark|p)>|<\|\w+\|>|[\u2705\u2713\u2714\ufe0f\u200b]")
# Before a digit or a sign, these marks may be part of the answer.
_LINE_MARK = re.compile(r"^(?:(?:[>-] +)+(?=[^\W\d]{2}|[*_`(]|[A-Z])|(?:#{1,6}|[*•]) +(?=\S*\w))")
# Punctuation that is part of an answer even at its end, as in C#, A- and 5%.
_MEANINGFUL = "#%&@-()[]{}\\"
_BRACKETED = re.compile(r"\(([^(),]*)\)|\[([^\[\],]*)\]|\{([^{},]*)\}")
_ARTICLE = re.compile(r"^(?:the|an?) (?=\w)")
_SPACE_BY_A_SIGN = re.compile(r" (?=\W)|(?<=\W) ")
_AROUND_SIGNS = "*_`\"'$."


# Marking one reply asks for the same few texts again and again.
@lru_cache(maxsize=32)
def plain(text: str) -> str:
    """On one line, without markdown or typesetting."""
    # Normalising would make 102 of ten squared, and 11/2 of one and a half.
    text = _AFTER_WHOLE_NUMBER.sub(" ", _RAISED.sub(r"^\g<0>", _DASH_BETWEEN_WORDS.sub(" - ", text)))
    text = without_polite_endings(in_usual_forms(text).strip())
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SAME_LOOK).split())
    if not has_words(text):
        return text
    text = without_markdown(text)
    if "\\" in text or "$" in text or "{,}" in text:
        for pattern, meaning in _TYPESETTING:
            text = pattern.sub(meaning, text)
    return " ".join(text.split())


def without_markdown(line: str) -> str:
    return _EMPHASIS.sub("", _LINE_MARK.sub("", _TAG.sub("", line))).strip()


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) ", text)


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


@lru_cache(maxsize=32)
def bare(text: str) -> str:
    """In small letters, without surrounding punctuation. A number keeps its sign and its point."""
    text = _unwrapped(plain(text).casefold().replace("...", "\u2026"))
    if found := _BRACKETED.fullmatch(text):
        return _unwrapped(found[found.lastindex or 1]) or text
    return text if set(text) & set("([{") else _unwrapped(text.rstrip(")]}")) or text


def same_text(given: str, expected: str) -> bool:
    if not has_words(expected):
        return _signs(given, expected) == _signs(expected, expected)
    return _words(given) == _words(expected)


def _words(text: str) -> str:
    return _SPACE_BY_A_SIGN.sub("", _ARTICLE.sub("", bare(text)))


def _signs(text: str, expected: str) -> str:
    """Every sign counts, but for those that wrap the answer and are no part of the expected one."""
    return "".join(plain(text).split()).strip("".join(set(_AROUND_SIGNS) - set(expected)))


def _unwrapped(text: str) -> str:
    start, end = 0, len(text)
    while start < end and _is_wrapping(text[start]) and not re.match(r"\.\d", text[start : start + 2]):
        start += 1
    # After a number, a quote that closes nothing is feet or inches.
    while (
        start < end
        and _is_wrapping(text[end - 1])
        and (start or not re.fullmatch(r"\d['\"]", text[end - 2 : end]))
    ):
        end -= 1
    return text[start:end] or text


def _is_wrapping(character: str) -> bool:
    return character in " `" or (
        unicodedata.category(character).startswith("P") and character not in _MEANINGFUL
    )
