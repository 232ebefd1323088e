"""Tell an answer from the words around it, and find a second candidate among those."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from headway.scoring.text import plain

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
    |,?\ (?=因为|因為|なぜなら|왜냐하면|เพราะ|(?:weil|denn|parce\ que|porque|perché|потому\ что)\b)
    |\ (?=is\ (?:correct|right)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_FILLERS = r"""(?:[\s,:!(\u2026]|\.(?!\d)|-(?![\d\\$.])|(?:no|it's|it|that's|that|is|be|was|could
    |might|may|should|must|also|maybe|perhaps|possibly|probably|rather|actually|else|even|just|really
    |i|think|mean|meant|guess|make|the|answer|option|choice|wrong)\b(?=.))*"""
_DOUBT = re.compile(
    r"""(?:\b(?:wait|actually|maybe|perhaps|possibly|alternative(?:ly)?|correction|sorry|oops|i\ meant?
    |on\ second\ thoughts?|scratch\ that|make\ that|(?:could|might|may)\ (?:also\ )?be)\b
    |(?:^|[.!?(]|,(?=\ no,))\W{0,8}(?:or\b|no,))""",
    re.IGNORECASE | re.VERBOSE,
)
_SKIPPED = re.compile(_FILLERS, re.IGNORECASE | re.VERBOSE)
_CLAUSE_END = re.compile(
    rf"[.!?,;)](?= |$)| (?:or|and|instead|too|also|as well|is (?:correct|right)|{_EXPLAINS})\b|$",
    re.IGNORECASE,
)
_OWN_SENTENCE_END = re.compile(rf"[.!?] |\b(?:not|neither|{_EXPLAINS})", re.IGNORECASE)
_JOINED = re.compile(r"""[\s.,;:!?/&|"'()$*-]*(?:and\b ?)?""")
# A remark that opens so offers an alternative, whatever that is: "18 or more".
_OR_AT_ONCE = re.compile(
    r"[\s.,;:(-]*(?:or\b(?!,? (?:in other words|put |equivalently))"
    r"|(?:maybe|perhaps|possibly)(?= (?:more|less|fewer|not)\b))",
    re.IGNORECASE,
)
# Words that go on from a candidate, as in "C if there is no friction".
_AFTER_CANDIDATE = re.compile(
    r" (?:if|when|unless|depending|assuming|with|without|in|for|after|before|per|a day|otherwise)\b.*",
    re.IGNORECASE,
)
_APPROVED = re.compile(
    r"""(?:^|[.!?,;:]\ |\(|\ -\ )(?:(?:but|though|although|and|however|while|so)\ )?
    (?!(?:this|that|it|which|the|my|y?our|their|all|everything|neither|only)\b)
    (?P<candidate>(?:[^\s,;(]{1,30}(?<![.!?:])\ ){1,3}?)
    (?:(?:is|seems|(?:could|might|may)(?:\ also)?\ be|would\ also\ be)(?:\ also|\ equally)?
        \ (?:correct|right|possible|acceptable|better)|(?:is|seems)\ (?:also|equally)\ (?:valid|plausible)
    |also\ (?:fits|works)|(?:fits|works)\ (?:better|best|too|as\ well))(?=[.,;!)]|$|\ (?:too|as|if|here)\b)
    (?!,?\ (?:but|only)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_ON_A_CONDITION = re.compile(
    r"(?:[,;] |\()(?:and |but )?(?!(?:even|and|but|as|at least)\b)([^,;(]{1,40}?)"
    r" (?:otherwise|if|when|unless)\b",
    re.IGNORECASE,
)
_LONGEST_CLAUSE = 200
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


def hedges(remark: str, is_other: Callable[[str], bool], is_same: Callable[[str], bool]) -> bool:
    """Whether the remark offers another candidate. "0.75 or 3/4" only says the same again."""
    if (at_once := _OR_AT_ONCE.match(remark)) and not any(map(is_same, _offered(remark, at_once.end()))):
        return True
    own = own_sentence(remark)
    doubts = (
        *re.finditer(r"\b(?:or|otherwise|but(?= \W?\d))\b", own, re.IGNORECASE),
        *_DOUBT.finditer(remark),
    )
    candidates = [one for doubt in doubts for one in _offered(remark, doubt.end())]
    candidates += [found["candidate"].strip() for found in _APPROVED.finditer(remark)]
    return any(map(is_other, {*candidates, *_ON_A_CONDITION.findall(own)}))


def own_sentence(remark: str) -> str:
    """What is left of the answer's own sentence, short of any reason for it."""
    end = _OWN_SENTENCE_END.search(remark)
    return remark[: end.start()] if end else remark


def _offered(remark: str, start: int) -> list[str]:
    """What follows a word of doubt, with and without the words that go on from it."""
    text = remark[start : start + _LONGEST_CLAUSE]
    skipped = _SKIPPED.match(text)
    end = skipped.end() if skipped else 0
    # "No" is a filler before a candidate, and may be the candidate itself.
    clause = _clause(text, end) or ("no" if "no" in text[:end].lower() else "")
    if not clause or clause.lower().startswith("let "):  # "Wait, let me check" offers nothing yet.
        return []
    return [clause, _AFTER_CANDIDATE.sub("", clause)]


def _clause(text: str, start: int) -> str:
    end = _CLAUSE_END.search(text, start)
    return text[start : end.start() if end else len(text)].strip(" \"'")
