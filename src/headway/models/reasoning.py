"""Tell what a model says from what it thinks aloud in tags."""

import re

_TAG = re.compile(r"[<\[◁](/?)(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE)
_IN_A_SENTENCE = re.compile(r"\w [<\[][/\w:]{5,20}[>\]] [a-z]")


def split_reasoning(reply: str) -> tuple[str, str]:
    """The text outside reasoning blocks, and the text inside them."""
    outside: list[str] = []
    inside: list[str] = []
    position = depth = 0
    for tag in _TAG.finditer(reply):
        closes = bool(tag[1])
        if not (closes and depth) and _IN_A_SENTENCE.match(reply, max(tag.start() - 2, 0)):
            continue  # It is only being mentioned.
        (inside if depth else outside).append(reply[position : tag.start()])
        position = tag.end()
        if closes and not depth:
            # Some chat templates open the block in the prompt, so only its end is seen.
            inside += outside
            outside = []
        depth = max(depth + (-1 if closes else 1), 0)
    (inside if depth else outside).append(reply[position:])
    return "\n".join(outside).strip(), "\n".join(inside).strip()
