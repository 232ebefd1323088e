"""What plain English gives away without a model: who a clause is about, and whether something ends or adds.

In another language none of this matches, and the model is asked more often.
"""

from __future__ import annotations

import re

from headway.apps.chat.facts import gist
from headway.apps.chat.topics import PEOPLE

# Surely the end of something, and then anything that may be.
ENDS = re.compile(
    r"\b(?:no longer|no more|any ?more|sold|died|passed away|put down|put to sleep|quit|stopped|gave|given"
    r"|rid of|used to|broke up|split up|divorc\w+|retired|rehomed|outgr\w+|give (?:\w+ ){0,2}(?:away|up)"
    r"|(?:came|come|took me|taken me|i'm) off|done with|cancell?ed|dumped)\b"
)
MAY_END = re.compile(
    ENDS.pattern + r"|n't\b|\b(?:no|not|never|away|dead|passed|left|lost|forget|ex|over|ended|dropped|gone)\b"
)
ADDS = re.compile(
    r"\b(?:also|too\W*$|another|other|as much as|as well|second|third|besides|in addition|on top of)"
)
REPLACES = re.compile(
    r"\b(?:instead|switched|swapped|changed|traded|replaced|renamed|promoted|from now on)\b"
)
MAY_REPLACE = re.compile(REPLACES.pattern + r"|\b(?:actually|moved)\b")
PREFERS = re.compile(
    r"favou?rite|\b(?:prefer|best|love|like|most|these days|now|adore|fan|support|beats?|go-to|top)"
)
PRONOUN = re.compile(r"\b(?:he|him|she|her|it|them|they)\b")
_SPEAKER = re.compile(
    r"\b(?:i|we|me and|and me|my (?:job|work)|(?:put|got|gave|took|taken|made|started) (?:me|us))\b"
)
_OWNER = re.compile(r"\b(?:i|we|my|our|mine)\b")
_RELATION = re.compile(rf"\b(?:my|our) (?:\w+ )?({'|'.join(PEOPLE.split())}|dog|cat)\b")
_SENTENCE = re.compile(r"[^.!?]+[.!?]*")
_JOINT = re.compile(
    r"[.;!?]+\s|,?\s(?:but|because|since)\s|,?\s(?:and|so|while)\s(?=(?:i|we|my|our|he|she|now)\b)"
)
# In "Jade and I broke up", "and" joins no clauses.
_A_PAIR = re.compile(
    rf"(?:(?:^|[,.;!?] )(?:my \w+ )?\w+|\bmy (?:{'|'.join(PEOPLE.split())})) (?=and i\b)|\bme (?=and my\b)"
)


def plain(words: str) -> str:
    return words.lower().replace("\u2019", "'")


def statements(words: str) -> str:
    """Without the questions, but for those in which the user speaks of themselves."""
    return "".join(one for one in _SENTENCE.findall(words) if "?" not in one or "," in one or is_owned(one))


def without_questions(words: str) -> str:
    return "".join(one for one in _SENTENCE.findall(words) if "?" not in one)


def clauses(words: str) -> list[str]:
    tied = _A_PAIR.sub(lambda pair: f"{pair[0][:-1]}\0", plain(words))
    return [clause.replace("\0", " ") for clause in _JOINT.split(tied)]


def clause_of(terms: frozenset[str], words: str) -> str:
    """The first that has the most of them."""
    best = max(clauses(words), key=lambda clause: len(terms & gist(clause)))
    return best if terms & gist(best) else ""


def is_owned(words: str) -> bool:
    """Whether the user speaks of themselves or of what is theirs."""
    return bool(_OWNER.search(plain(words)))


def leans_on_question(words: str) -> bool:
    """Its speaker is not in it, or it ends something that it does not name."""
    return not _OWNER.search(words) or bool(ENDS.search(words) and PRONOUN.search(words))


def denied(words: str) -> list[str]:
    """What follows a bare "no" or "not", as in "Joy, not Jo"."""
    return re.findall(r"(?:,|\bso|\band) (?:no|not) ((?:a |an )?\w+)", plain(words))


def other_person(clause: str, words: str) -> str | None:
    """Who the clause is about, if that is plainly not the user."""
    if not clause or _SPEAKER.search(clause):
        return None
    earlier = "" if _OWNER.search(clause) else plain(words).partition(clause)[0]
    found = _RELATION.search(clause) or _RELATION.search(earlier)
    return found[1] if found else "someone" if re.match(r"(?:he|she)\b", clause) else None
