"""Tell a goodbye from a sentence that only has the word in it."""

import re

_GOODBYE = r"(?:good ?bye+|bye(?: bye)?)"
_BEFORE = r"(?:ok|okay|well|so|alright|all right|right|thanks|thank you|and|then|oh|anyway|great|now|yes|no)"
_AFTER = r"(?:now|then|for now|for today|thanks|thank you|to you|everyone|all|(?:my )?(?:dear|friend))"
_FAREWELL = re.compile(rf"(?:{_BEFORE} )*{_GOODBYE}(?: {_AFTER})*")
_PARTING = re.compile(r"(?:see you|talk|speak|take care|good ?night|have a|thank|until|my )[\w ]{0,24}|\w+")
_REPORTS = re.compile(r"\b(?:say|says|said|saying|word|called|spell|translate|means?|wrote|sang|song)$")


def is_goodbye(words: str) -> bool:
    """The last clause is a goodbye, or only a name or a parting wish follows one."""
    written = re.split(r"[.,;:!?…\n\u2013\u2014]+| - ", words.casefold())
    clauses = [clause for one in written if (clause := " ".join(re.findall(r"[^\W_]+", one)))]
    if len(clauses) > 1 and not _FAREWELL.fullmatch(clauses[-1]) and _PARTING.fullmatch(clauses[-1]):
        clauses.pop()
    if not clauses or not _FAREWELL.fullmatch(clauses[-1]):
        return False
    return len(clauses) == 1 or not _REPORTS.search(clauses[-2])


def is_only_goodbye(words: str) -> bool:
    return bool(_FAREWELL.fullmatch(" ".join(re.findall(r"[^\W_]+", words.casefold()))))
