"""Regular expressions as small trees, which can be sampled and have words taken out of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from random import Random

# The standard library has no public parser for its own patterns.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt

Ranges = tuple[tuple[int, int], ...]
MOST_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Chars:
    ranges: Ranges

    def __contains__(self, char: str) -> bool:
        return any(low <= ord(char) <= high for low, high in self.ranges)

    def minus(self, ranges: Iterable[tuple[int, int]]) -> Chars:
        left = list(self.ranges)
        for start, end in ranges:
            pieces = [((low, min(high, start - 1)), (max(low, end + 1), high)) for low, high in left]
            left = [piece for pair in pieces for piece in pair if piece[0] <= piece[1]]
        return Chars(tuple(left))


@dataclass(frozen=True, slots=True)
class Chain:
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    item: Node
    least: int
    most: int | None


Node = Chars | Chain | Either | Repeat

_ANY = Chars(((0x20, 0x7E), (0xA0, 0xD7FF), (0xE000, 0x10FFFF)))
_DIGIT: Ranges = ((0x30, 0x39),)
_CLASSES: dict[str, Ranges] = {
    "DIGIT": _DIGIT,
    "SPACE": ((0x20, 0x20),),
    "WORD": (*_DIGIT, (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
}
_LONGEST_OPEN_REPEAT = 8


def literal(text: str) -> Chain:
    return Chain(tuple(Chars(((ord(char), ord(char)),)) for char in text))


@lru_cache(maxsize=256)
def parse(pattern: str) -> Node:
    try:
        return _chain(_parser.parse(pattern, re.ASCII))
    except (re.error, ValueError) as error:
        raise UsageError(f"The action pattern {pattern!r} cannot be used: {error}.") from None


def _chain(parsed: Iterable[tuple[Any, Any]]) -> Chain:
    return Chain(tuple(_node(str(code), value) for code, value in parsed))


def _node(code: str, value: Any) -> Node:
    match code:
        case "LITERAL" | "RANGE" | "CATEGORY":
            return Chars(_ranges(code, value))
        case "NOT_LITERAL":
            return _ANY.minus([(value, value)])
        case "ANY":
            return _ANY
        case "IN":
            ranges = tuple(span for kind, item in value for span in _ranges(str(kind), item))
            return _ANY.minus(ranges) if str(value[0][0]) == "NEGATE" else Chars(ranges)
        case "BRANCH":
            return Either(tuple(_chain(option) for option in value[1]))
        case "SUBPATTERN":
            return _chain(value[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, item = value
            return Repeat(_chain(item), least, None if most == _parser.MAXREPEAT else most)
        case "AT" if "BOUNDARY" not in str(value):
            return Chain(())
    raise ValueError("write it without look-arounds, back-references, word boundaries or atomic groups")


def _ranges(code: str, value: Any) -> Ranges:
    if code == "LITERAL":
        return ((value, value),)
    if code == "RANGE":
        return (value,)
    if code == "CATEGORY":
        ranges = _CLASSES[str(value).rpartition("_")[2]]
        return _ANY.minus(ranges).ranges if "_NOT_" in str(value) else ranges
    return ()


def sample(node: Node, random: Random) -> str:
    match node:
        case Chars():
            ranges = node.minus([(0x7F, 0x10FFFF)]).ranges or node.ranges
            ((low, high),) = random.choices(ranges, [high - low + 1 for low, high in ranges])
            return chr(random.randint(low, high))
        case Chain(items):
            return "".join(sample(item, random) for item in items)
        case Either(options):
            return sample(random.choice(options), random)
        case Repeat(item, least, most):
            count = random.randint(least, least + _LONGEST_OPEN_REPEAT if most is None else most)
            return "".join(sample(item, random) for _ in range(count))


def without(node: Node, words: Collection[str]) -> Node | None:
    """What the node matches apart from `words`, or None if that is nothing."""
    return _without([node], words)


def _without(nodes: list[Node], words: Collection[str]) -> Node | None:
    """Walk the words letter by letter. Whatever leaves their path is free to go on as it likes."""
    if not words:
        return _either(nodes)
    openings = list(dict.fromkeys(opening for node in nodes for opening in _openings(node)))
    heads = sorted({word[0] for word in words if word})
    options: list[Node] = [Chain(())] if "" not in words and any(map(_may_be_empty, nodes)) else []
    for chars, rest in openings:
        others = chars.minus((ord(head), ord(head)) for head in heads)
        if others.ranges:
            options.append(Chain((others, *rest)))
    for head in heads:
        rests: list[Node] = [Chain(rest) for chars, rest in openings if head in chars]
        tail = _without(rests, {word[1:] for word in words if word[:1] == head}) if rests else None
        if tail is not None:
            options.append(Chain((literal(head), tail)))
    return _either(options)


def _either(options: list[Node]) -> Node | None:
    return Either(tuple(options)) if options else None


def _openings(node: Node) -> Iterator[tuple[Chars, tuple[Node, ...]]]:
    """Each way that a match can begin: its first character, and what must follow."""
    match node:
        case Chars():
            yield node, ()
        case Chain(items):
            for place, item in enumerate(items):
                yield from ((chars, rest + items[place + 1 :]) for chars, rest in _openings(item))
                if not _may_be_empty(item):
                    break
        case Either(options):
            for option in options:
                yield from _openings(option)
        case Repeat(item, least, most) if most != 0:
            more = () if most == 1 else (Repeat(item, max(least - 1, 0), most and most - 1),)
            yield from ((chars, rest + more) for chars, rest in _openings(item))


def _may_be_empty(node: Node) -> bool:
    match node:
        case Chars():
            return False
        case Chain(items):
            return all(map(_may_be_empty, items))
        case Either(options):
            return any(map(_may_be_empty, options))
        case Repeat(item, least, _):
            return least == 0 or _may_be_empty(item)


def is_found(pattern: re.Pattern[str], text: str) -> bool:
    return _matches(_limited(pattern).search, pattern, text)


def is_full_match(pattern: re.Pattern[str], text: str) -> bool:
    return _matches(_limited(pattern).fullmatch, pattern, text)


def _matches(match: Any, pattern: re.Pattern[str], text: str) -> bool:
    try:
        return match(text, timeout=MOST_SECONDS) is not None
    except TimeoutError:
        raise UsageError(
            f"The pattern {excerpt(pattern.pattern, 80)} took more than {MOST_SECONDS:g} s on "
            f"{excerpt(text, 40)!r}. Rewrite it so that no repeated part can match one text in two ways."
        ) from None


@lru_cache(maxsize=256)
def _limited(pattern: re.Pattern[str]) -> Any:
    import regex

    # The two libraries number their flags differently.
    flags = sum(regex.RegexFlag[str(flag.name)] for flag in re.RegexFlag(pattern.flags))
    return regex.compile(pattern.pattern, flags)
