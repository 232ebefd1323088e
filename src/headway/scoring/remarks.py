"""Tell an answer from the words around it, and find a second candidate among those."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from headway.scoring.text import bare, plain

_LEAD_IN = re.compile(
    r"""(?:(?:i\ (?:think|believe|choose|pick|say|get|got)
    |i(?:'d|'ll|\ would|\ will)\ (?:say|go\ with|choose|pick)
    |(?:it|that)(?:'s|\ is|\ must\ be)|so|thus|therefore|hence|then|clearly|simply|definitely|indeed|probably
    |(?:most\ )?likely|exactly|approximately|about|roughly|option|choice|letter)\b[,:]?\ )+""",
    re.IGNORECASE | re.VERBOSE,
)
_EXPLAINS = r"(?:because|since|given that|which|as (?:it|the|this|shown|we))\b"
# Where an answer may end and a remark begin. "Paris, Lyon" has no such place.
_REMARK = re.compile(
    rf"""[.!](?=["')]?\ )|[,;:]?\ (?={_EXPLAINS})|\ (?=\(\w)|\ -+\ (?=[^\W\d])
    |[,;]\ (?=(?:as|so|not|i|the|it|with|but|or|though|although|of\ course|wait|no,|actually|maybe)\b)
    |\ (?=is\ (?:correct|right)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_FILLERS = r"""(?:[\s,.:!(\-\u2026]|(?:no|it's|it|that's|that|is|be|was|could
    |might|may|should|must|also|maybe|perhaps|possibly|probably|rather|actually|else|even|just|really
    |i|think|mean|meant|guess|make|the|answer|option|choice|wrong)\b(?=.))*"""
_DOUBT = re.compile(
    r"""(?:\b(?:wait|actually|maybe|perhaps|possibly|alternative(?:ly)?|correction|sorry|oops|i\ meant?
    |on\ second\ thoughts?|scratch\ that|make\ that|(?:could|might|may)\ (?:also\ )?be)\b
    |(?:^|[.!?(]|,(?=\ no,))\W*(?:or\b|no,))""",
    re.IGNORECASE | re.VERBOSE,
)
_SKIPPED = re.compile(_FILLERS, re.IGNORECASE | re.VERBOSE)
_CLAUSE_END = re.compile(
    rf"[.!?,;)](?= |$)| (?:or|and|instead|too|also|as well|is (?:correct|right)|{_EXPLAINS})\b|$",
    re.IGNORECASE,
)
_OWN_SENTENCE_END = re.compile(rf"[.!?] |\b(?:not|neither|{_EXPLAINS})", re.IGNORECASE)
_JOINED = re.compile(r"""[\s.,;:!?/&|"'()$*-]*(?:and\b ?)?""")
_RETRACTED = re.compile(
    r"\b(?:wait|no|actually|sorry|oops)\W+(?:that|this|it)(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct))"
    r"|^\W*is (?:wrong|incorrect|not\b)",
    re.IGNORECASE,
)
_MOST_CUTS = 12


def without_lead_in(text: str) -> str:
    found = _LEAD_IN.match(text)
    return text[found.end() :] if found else text


def cuts(text: str) -> Iterator[tuple[str, str]]:
    """Each way to take the text as an answer and a remark, from the shortest answer to the whole."""
    for _, found in zip(range(_MOST_CUTS), _REMARK.finditer(text), strict=False):
        if found.start():
            yield text[: found.start()], text[found.start() :]
    yield text, ""


def as_sentences(lines: str) -> str:
    return ". ".join(map(plain, lines.split("\n")))


def next_candidate(remark: str) -> str:
    """What stands right after the answer, as the next item of a list would."""
    joined = _JOINED.match(remark)
    return _clause(remark, joined.end() if joined else 0)


def hedges(answer: str, remark: str, is_other: Callable[[str], bool]) -> bool:
    """Whether the remark offers another candidate, or takes the answer back."""
    end = _OWN_SENTENCE_END.search(remark)
    alternatives = re.finditer(r"\bor\b", remark[: end.start()] if end else remark, re.IGNORECASE)
    for doubt in (*alternatives, *_DOUBT.finditer(remark)):
        skipped = _SKIPPED.match(remark, doubt.end())
        start = skipped.end() if skipped else doubt.end()
        # "No" is a filler before a candidate, and may be the candidate itself.
        offered = _clause(remark, start) or ("no" if "no" in remark[doubt.end() : start].lower() else "")
        if offered and is_other(offered):
            return True
    denials = re.finditer(r"(?:answer is|it is|it's) not |answer isn't ", remark, re.IGNORECASE)
    denied = any(bare(_clause(remark, denial.end())) == bare(answer) for denial in denials)
    return denied or _RETRACTED.search(remark) is not None


def _clause(text: str, start: int) -> str:
    end = _CLAUSE_END.search(text, start)
    return text[start : end.start() if end else len(text)].strip(" \"'")
