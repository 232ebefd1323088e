"""Tell what a model says from what it thinks aloud in tags."""

import re

_TAG = re.compile(r"[<\[◁](/?)(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE)


def split_reasoning(reply: str) -> tuple[str, str]:
    """The text outside reasoning blocks, and the text inside them."""
    tags = list(_TAG.finditer(reply))
    last_end = max((tag.start() for tag in tags if tag[1]), default=-1)
    outside: list[str] = []
    inside: list[str] = []
    position = depth = 0
    for tag in tags:
        opens_line = (
            tag[0][0] != "[" and not reply[max(tag.start() - 20, 0) : tag.start()].rpartition("\n")[2].strip()
        )
        if not tag[1] and tag.start() > last_end and not opens_line:
            continue  # Never closed, and in mid-sentence: it is only being mentioned.
        (inside if depth else outside).append(reply[position : tag.start()])
        position = tag.end()
        if tag[1] and not depth:
            # Some chat templates open the block in the prompt, so only its end is seen.
            inside, outside = inside + outside, []
        depth = max(depth + (-1 if tag[1] else 1), 0)
    (inside if depth else outside).append(reply[position:])
    return "\n".join(outside).strip(), "\n".join(inside).strip()
