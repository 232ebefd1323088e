"""Find where a reply takes back the answer that it has stated."""

from __future__ import annotations

import re

from headway.scoring.kinds import Kind
from headway.scoring.statements import DENIAL
from headway.scoring.text import bare, sentences

_WRONG = r"(?:wrong|incorrect|not (?:right|correct|the answer)|too (?:small|low|big|large|high))"
_CALLED_WRONG = re.compile(
    rf"\b(?:wait|no|actually|sorry|oops|hmm+)\W+(?:that|this|it)(?:'s| is| was) {_WRONG}"
    r"|^\W*is (?:wrong|incorrect|not\b)",
    re.IGNORECASE,
)
# As where a reply goes through the choices: "B) Incorrect", "B) Mars - wrong".
_RULED_OUT = re.compile(
    rf"(?:\W*|[^.,;()]{{1,40}} - )(?:(?:but )?(?:that|this|it)(?:'s| is) )?{_WRONG}"
    r"(?=[,.;!)]|$| because| since)",
    re.IGNORECASE,
)
# Right after an answer, these withdraw it or make it depend on something.
_UNSAID = re.compile(
    r"""\ ?(?:[-(\[,.;!\u2026]+\ ?|(?![a-z]))(?:(?:but|well|though|ok|okay),?\ )?
    (?:(?P<denial>not(?:\ (?:really|quite|yet|actually|exactly|at\ all|any\ ?more))?|no\ longer|never|nope
            |nicht|nein|不对|不對|不是|いや|아니)
        |(?:(?:just|only)\ )?(?:kidding|joking)|jk|sarcasm|untrue|allegedly|supposedly|or\ not|i\ lied
        |(?:only\ )?(?:partly|partially|in\ part|conditionally)|sort\ of|kind\ of
        |等等|错了|訂正)(?=\ ?[-)\].,;!]|$)""",
    re.IGNORECASE | re.VERBOSE,
)
_NEGATIVE = re.compile(r"(?:no|not|false|never|none|nein|non|нет)\b|不|否|いいえ|아니")
# Each holds what is denied.
_DENIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:answer is not|answer isn't|it is not|it's not) (.{1,80}?)(?:[.!?,;)](?= |$)| because|$)",
        rf"{DENIAL}(?:the answer is|it is|it's) (.{{1,80}}?)(?:[.!?,;)](?= |$)| because| after all|$)",
        r"(?:^|[.!?,;] )([^,;]{1,40}?) is (?:wrong|incorrect)\b",
    )
]
# After a fault is admitted, the answer stands only if it is given again. After a pause, a "yes" will do.
_SECOND_THOUGHT = re.compile(
    r"""(?P<fault>(?<!if\ )\bi(?:'ve|\ have)?\ (?:made\ an?\ (?:\w+\ )?(?:error|mistake)|forgot|overlooked
        |mis(?:read|counted|calculated|understood)|was\ wrong)\b
        (?![^.]{0,60}\b(?:earlier|before|previous|initial|at\ first))
    |\b(?:scratch\ that|oops|(?:correction|edit):|my\ (?:mistake|bad)(?=[,.:!])
        |let(?:\ me|'s)\ (?:redo|correct|fix|start\ over|try\ again))
    |^\W*(?:but|however),?\ (?:that|this)\ (?:ignores|forgets|misses|overlooks|leaves\ out))
    |(?:^|(?<=[.!?,-]\ )|\b(?:but|no|oh)\ )(?:wait|hold\ on|hmm+)(?=[,.!:]|\ (?:-|no|let|i)\b)
    |\bon\ (?:reflection|second\ thought|closer\ (?:look|inspection))
    |\blet(?:\ me|'s)\ re-?(?:consider|think|calculate|compute)
    |(?P<aside>(?:^|(?<=[.!?]\ ))(?:(?:but\ )?(?:actually|no,)
        |(?:but|however)\b(?=[^.]{0,200}\b(?:so|therefore|thus|go\ with|choose|pick)\b)))""",
    re.IGNORECASE | re.VERBOSE,
)
_CONFIRMS = re.compile(
    r"\b(?:yes|correct|right|confirm\w*|checks out|holds|stands|matches|consistent|fine)\b", re.IGNORECASE
)
_OBJECTS = re.compile(r"n't\b|\b(?:not|wrong|incorrect|than|instead|too)\b", re.IGNORECASE)
_MOST_THOUGHTS = 20


def takes_back(answer: str, remark: str, kind: Kind) -> bool:
    """`remark` is all that follows the answer, on one line."""
    denied = {bare(found[1]) for denial in _DENIALS for found in denial.finditer(remark)}
    if bare(answer) in denied or _CALLED_WRONG.search(remark):
        return True
    # "No, not really" says the same twice.
    if (unsaid := _UNSAID.match(remark)) and not (unsaid["denial"] and _NEGATIVE.match(bare(answer))):
        return True
    # "No, that is wrong" speaks of the question.
    if _RULED_OUT.match(remark) and bare(answer) not in ("no", "false"):
        return True
    thoughts = list(_SECOND_THOUGHT.finditer(remark))[-_MOST_THOUGHTS:]
    return any(not _stands(answer, thought, kind) for thought in thoughts)


def _stands(answer: str, thought: re.Match[str], kind: Kind) -> bool:
    """The last sentence after a second thought that names a value, or that confirms, decides."""
    rest = sentences(thought.string[thought.end() :])
    # "Actually" or "however" may bring in a mere fact, so it needs another value in its own sentence.
    if thought["aside"]:
        named = kind.named_in(rest[0], answer)
        if not named or not kind.is_other(named[-1], answer):
            return True
    is_confirmed = False
    for sentence in reversed(rest):
        named, objects = kind.named_in(sentence, answer), _OBJECTS.search(sentence)
        is_confirmed = is_confirmed or bool(_CONFIRMS.search(sentence) and not objects)
        if named:
            is_same = [not kind.is_other(one, answer) for one in named]
            # A check may work backwards from the answer, as in "18 / 2 = 9. Yes."
            return not objects and (is_same[-1] or (is_confirmed and any(is_same) and not thought["fault"]))
    return is_confirmed and not thought["fault"]
