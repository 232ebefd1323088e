"""What a GGUF file's chat template says of its model."""

import mmap
import re
from pathlib import Path

SMOLLM3_TEMPLATE = Path(__file__).with_name("smollm3.jinja")
# The key, and the type number of a string. The string's length follows, in eight bytes.
_KEY = b"tokenizer.chat_template" + (8).to_bytes(4, "little")
_LONGEST_HEADER = 64 << 20
_THINKING = re.compile(rb"enable_thinking|<think>|\[THINK\]|reasoning_effort")


def can_think(path: Path) -> bool:
    return bool(_THINKING.search(_template_of(path)))


def thinks_only_when_asked(path: Path) -> bool:
    return _template_of(path).startswith(b"{#- Thinks only when asked.")


def _template_of(path: Path) -> bytes:
    """The key is searched for, because the `gguf` package takes seconds to read a large vocabulary."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        place = data.find(_KEY, 0, _LONGEST_HEADER)
        if place < 0:
            return b""
        start = place + len(_KEY) + 8
        end = start + int.from_bytes(data[start - 8 : start], "little")
        return data[start : min(end, _LONGEST_HEADER)]
