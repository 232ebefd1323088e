"""Tell a goodbye from a sentence that only has the word in it."""

import re

from headway.apps.chat.phrases import all_phrases

_GOODBYE = r"(?:good ?bye+|bye(?: bye)?)"
_BEFORE = r"(?:ok|okay|well|so|alright|all right|right|thanks|thank you|and|then|oh|anyway|great|now|yes|no)"
_AFTER = r"(?:now|then|for now|for today|thanks|thank you|to you|everyone|all|(?:my )?(?:dear|friend))"
_FAREWELL = re.compile(rf"(?:{_BEFORE} )*{_GOODBYE}(?: {_AFTER})*")
# A goodbye may be followed by one more word, which is a name.
_ENDS_IN_GOODBYE = re.compile(rf"(?:(?P<before>.+?) )??{_GOODBYE}(?: {_AFTER})*|{_GOODBYE} (?!is\b)\w+")
_PARTING = re.compile(
    r"(?:see you|talk|speak|take care|good ?night|have a|thank|until)[\w ]{0,24}"
    r"|(?:my )?(?!no$|wait$|not$)\w+"
)
# After these, the word is a thing that is spoken of.
_REPORTS = re.compile(
    r"\b(?:say|says|said|saying|word|called|spell|translate|means?|wrote|sang|song|a|the|our|my|his|her|their"
    r"|of|to|for|is|was|not|long|last|final|wav\w+|(?:kiss|told|tell|hugg|wav|bid)\w*(?: \w+){0,2})$"
)
_OTHER = re.compile(
    rf"(?:^|[.,;!¡…\u3002\uff0c\u3001])\s*(?:(?:{all_phrases('polite')}),? ){{0,3}}({all_phrases('goodbye')})"
    r"(?:,? \w+)?[\s.!…\u3002\uff01]*$",
    re.IGNORECASE,
)


def farewell_to(words: str) -> str:
    """In the user's own words, if those are not English."""
    found = _OTHER.search(words)
    return f"{found[1].capitalize() if found else 'Goodbye'}{{name}}!"


def is_goodbye(words: str) -> bool:
    """It is the last thing said, but for a name or parting wishes, and is not quoted or asked about."""
    if _OTHER.search(words):
        return True
    text = words.casefold().replace("good-bye", "goodbye")
    if re.search(rf"[\"'\u201c\u2018]{_GOODBYE}|{_GOODBYE}\W*\?", text.strip(" \"'")):
        return False
    written = re.split(r"[.,;:!?…\n\u2013\u2014]+| - ", text)
    clauses = [clause for one in written if (clause := " ".join(re.findall(r"[^\W_]+", one)))]
    while len(clauses) > 1 and "bye" not in clauses[-1] and _PARTING.fullmatch(clauses[-1]):
        clauses.pop()
    found = _ENDS_IN_GOODBYE.fullmatch(clauses[-1]) if clauses else None
    if found and found["before"]:
        return not _REPORTS.search(found["before"])
    return bool(found) and not re.search(r"\b(?:say|says|said|word)$", "".join(clauses[-2:-1]))


def is_only_goodbye(words: str) -> bool:
    return bool(
        _OTHER.match(words) or _FAREWELL.fullmatch(" ".join(re.findall(r"[^\W_]+", words.casefold())))
    )
