"""A Gymnasium space of any text. Gymnasium's own `Text` holds only the characters that it lists."""

from __future__ import annotations

import multiprocessing
import string
from collections.abc import Sequence
from random import Random
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

from headway.core.errors import UsageError
from headway.core.forms import Form, allowed

LONGEST = 250_000
_LONGEST_SAMPLE = 16
_LENGTH_BYTES = 4


class AnyText(Text):
    """While it has a `form`, its samples are actions of that form."""

    def __init__(self) -> None:
        super().__init__(LONGEST, min_length=0, charset=string.printable)
        self.form: Form | None = None

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None:
            return super().sample(mask, probability)
        if self.form and allowed(self.form) is not None:
            return self.form.sample(Random(int(self.np_random.integers(2**63))))
        return super().sample((int(self.np_random.integers(1, _LONGEST_SAMPLE + 1)), None))

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "AnyText()"


class _SharedTexts(Sequence[str]):
    """A view, since `AsyncVectorEnv` reads its shared memory once and then hands out copies of that."""

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        buffer = self._buffers[index]
        length = int.from_bytes(buffer[:_LENGTH_BYTES])
        return buffer[_LENGTH_BYTES : _LENGTH_BYTES + length].decode()

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    # UTF-8 takes up to four bytes a character.
    return tuple(ctx.RawArray("c", _LENGTH_BYTES + 4 * space.max_length) for _ in range(n))


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, shared_memory: Any, n: int = 1) -> _SharedTexts:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, value: str, shared_memory: Any) -> None:
    if value not in space:
        raise UsageError(
            f"An observation of {len(value):,} characters does not fit in shared memory, which takes "
            f"{space.max_length:,}. Give the vector environment shared_memory=False."
        )
    data = value.encode()
    shared_memory[index][: _LENGTH_BYTES + len(data)] = len(data).to_bytes(_LENGTH_BYTES) + data
