"""What plain English gives away without a model: who a clause is about, and whether something ends or adds.

In another language none of this matches, and the model is asked more often.
"""

from __future__ import annotations

import re

# Surely the end of something, and then anything that may be.
ENDS = re.compile(
    r"\b(?:no longer|no more|any ?more|sold|died|passed away|put down|put to sleep|quit|stopped|gave|given"
    r"|rid of|used to|broke up|split up|divorc\w+|retired|rehomed|outgr\w+)\b"
)
MAY_END = re.compile(
    ENDS.pattern + r"|n't\b|\b(?:no|not|never|away|dead|passed|left|lost|forget|ex|over|ended|dropped|gone)\b"
)
ADDS = re.compile(r"\b(?:also|too|another|as well|second|third|besides|in addition|on top of)\b")
REPLACES = re.compile(r"\b(?:instead|actually|switched|swapped|changed|traded|replaced|moved|renamed)\b")
_SPEAKER = re.compile(r"\b(?:i|we|me|us)\b")
_OWNER = re.compile(r"\b(?:i|we|my|our|mine)\b")
_OTHER = re.compile(r"\b(?:he|she|his|her|they|their)\b")
_RELATION = re.compile(
    r"\b(?:my|our) (?:\w+ )?((?:grand)?(?:son|daughter|mother|father|child|ma|pa)|wife|husband|partner"
    r"|brother|sister|mum|mom|dad|aunt|uncle|cousin|niece|nephew|\w*friend|neighbou?r|boss|colleague|dog|cat"
    r"|baby)\b"
)


def plain(words: str) -> str:
    return words.lower().replace("\u2019", "'")


def statements(words: str) -> str:
    """Without the questions, but for those in which the user speaks of themselves."""
    sentences = re.findall(r"[^.!?]+[.!?]*", words)
    return "".join(one for one in sentences if "?" not in one or "," in one or _OWNER.search(plain(one)))


def clauses(words: str) -> list[str]:
    return re.split(r"[.;!?]+\s|,?\s(?:and|but|so|while|because)\s(?=(?:i|we|my|our|he|she)\b)", plain(words))


def other_person(clause: str, words: str) -> str | None:
    """Who the clause is about, if that is plainly not the user."""
    if _SPEAKER.search(clause):
        return None
    found = _RELATION.search(clause) or (_OTHER.search(clause) and _RELATION.search(plain(words)))
    return found[1] if found else None
