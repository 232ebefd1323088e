"""Tell what a model says from what it thinks aloud in tags."""

import re

_TAG = re.compile(r"[<\[◁](/?)(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE)
_IN_A_SENTENCE = re.compile(r"\w [<\[][/\w:]{5,20}[>\]] [a-z]")


_Span = tuple[int, int]


def split_reasoning(reply: str) -> tuple[str, str]:
    """The text outside reasoning blocks, and the text inside them."""
    outside, inside = _spans(reply)
    return _joined(reply, outside), _joined(reply, inside)


def spans_outside_reasoning(reply: str) -> list[_Span]:
    """The start and end of each part of the text that is outside reasoning blocks."""
    return _spans(reply)[0]


def _joined(reply: str, spans: list[_Span]) -> str:
    return "\n".join(reply[start:end] for start, end in spans).strip()


def _spans(reply: str) -> tuple[list[_Span], list[_Span]]:
    outside: list[_Span] = []
    inside: list[_Span] = []
    position = depth = 0
    for tag in _TAG.finditer(reply):
        closes = bool(tag[1])
        if not (closes and depth) and _IN_A_SENTENCE.match(reply, max(tag.start() - 2, 0)):
            continue  # It is only being mentioned.
        (inside if depth else outside).append((position, tag.start()))
        position = tag.end()
        if closes and not depth:
            # Some chat templates open the block in the prompt, so only its end is seen.
            inside += outside
            outside = []
        depth = max(depth + (-1 if closes else 1), 0)
    (inside if depth else outside).append((position, len(reply)))
    return outside, inside
