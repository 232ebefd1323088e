"""Find an aside that may make a text another answer, as in "Paris (Texas)"."""

from __future__ import annotations

import re
from collections.abc import Sequence

from headway.scoring.scripts import literal_pattern_of
from headway.scoring.text import bare, same_text

_ASIDE = re.compile(
    r" \((?P<enclosed>[^()]*)| -+ (?P<dashed>[^.!?]*)|, (?P<pointed>the (?:one|other)\b[^.!?]*)",
    re.IGNORECASE,
)
# These give a reason, a source or a degree of belief.
_ONLY_COMMENTS = re.compile(
    r"(?:because|since|as (?:it|the|this|shown|stated|we|of|per)|given that|see|sources?|per|according to"
    r"|based on|confiden\w+|final answer|i (?:think|believe|am|checked)|i'm|rather than|also (?:known|called)"
    r"|a\.?k\.?a|i\.e)\b|(?:of course|obviously|definitely|probably|confirmed|verified|correct|final|\d+%)$"
)
_CLAUSE = re.compile(r"\b(?:is|are|was|were|has|have|had|it|it's|that's|they|we|you)\b")
_SMALL_WORDS = frozenset(("the", "a", "an", "of", "in", "its", "s", "city"))


def doubtful_aside(answer: str, remark: str, expected: Sequence[str], question: str) -> str | None:
    """Only knowledge of the world tells "Paris (Texas)" from "Paris (France)", unless the question does."""
    found = _ASIDE.match(remark)
    if found is None:
        return None
    aside = found[found.lastgroup or 0].strip()
    words = bare(aside)
    # "Not Lyon" rules out another name, but "not refunded" may speak of the answer itself.
    if re.match(r"[Nn]ot (?:the )?[A-Z][a-z]", aside) and answer[:1].isupper():
        return None
    if _ONLY_COMMENTS.match(words) or (found["dashed"] and _CLAUSE.search(words)):
        return None
    initials = "".join(word[0] for word in answer.split() if word[0].isupper())
    if any(same_text(aside, spelling) for spelling in (*expected, initials) if spelling):
        return None
    # A question that names the answer may name its rivals too.
    asked = question.casefold()
    if bare(answer) not in asked and all(
        re.search(literal_pattern_of(word), asked) for word in set(re.findall(r"\w+", words)) - _SMALL_WORDS
    ):
        return None
    return aside
