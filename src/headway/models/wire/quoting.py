"""Tell whether the next thing in a text is only being quoted."""

import re

_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)([^`]*)$")
# A straight quotation mark after a digit is taken for inches, unless it ends a JSON string.
_QUOTE_MARK = re.compile(r'`+|(?<![\\\d])"|(?<=\d)"(?=[,:}\]])|[\u201c\u201d]')
_BLOCK_QUOTE = re.compile(r" {0,3}>|(?: {4}|\t)\s*$")
_ANNOUNCES_EXAMPLE = re.compile(
    r"\b(?:for (?:example|instance)[,:][^.!?\n]*|(?:an|for) example[:.]?|example(?: call)?:"
    r"|(?:says|said|wrote|reads):"
    r"|(?:e\.g\.|like this|looks? like|such as)[:,]?)[\s*]*\Z",
    re.IGNORECASE,
)
# Marks around a quotation or reasoning that may span lines, with the mark that ends each.
_BLOCKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("code", "pre", "example", "blockquote", "analysis")},
    "<!--": "-->",
    '"""': '"""',
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_BLOCK_MARK = re.compile("|".join(map(re.escape, [*_BLOCKS, *_BLOCKS.values()])))
_KEPT = 200


class Quoting:
    """Follows a text as it is added. Only what came before counts, so that a stream need not wait."""

    def __init__(self) -> None:
        self._recent = ""
        self._fence = ""
        self._end_of_block = ""
        self._since_asked: list[str] = []
        self._begin_line()

    def _begin_line(self) -> None:
        self._line: list[str] = []
        self._start_of_line = ""
        # The mark that opened a quotation in this line, and how many of its pieces have been searched.
        self._open = ""
        self._searched = 0

    def add(self, text: str) -> None:
        self._since_asked.append(text)
        self._recent = (self._recent + text[-_KEPT:])[-_KEPT:]
        for number, piece in enumerate(text.split("\n")):
            if number:
                self._follow_fence("".join(self._line))
                self._begin_line()
            self._line.append(piece)
            self._start_of_line = (self._start_of_line + piece[:_KEPT])[:_KEPT]

    def is_quoted(self) -> bool:
        """In a code fence, a block quote, backticks, quotation marks or one of the other blocks."""
        for block_mark in _BLOCK_MARK.findall("".join(self._since_asked)):
            if not self._end_of_block:
                self._end_of_block = _BLOCKS.get(block_mark, "")
            elif block_mark == self._end_of_block:
                self._end_of_block = ""
        self._since_asked.clear()
        for found in _QUOTE_MARK.finditer("".join(self._line[self._searched :])):
            mark = found[0].replace("\u201c", '"').replace("\u201d", '"')
            if not self._open:
                self._open = mark
            elif mark == self._open:
                self._open = ""
        self._searched = len(self._line)
        return bool(
            self._fence or self._end_of_block or self._open or _BLOCK_QUOTE.match(self._start_of_line)
        )

    def announces_example(self) -> bool:
        return bool(_ANNOUNCES_EXAMPLE.search(self._recent))

    def is_in_sentence(self) -> bool:
        words = self._recent.rpartition("\n")[2].rstrip()
        return bool(words) and not words.endswith((".", "!", "?", "\u3002", ">"))

    def _follow_fence(self, line: str) -> None:
        if fence := _FENCE.match(line):
            if not self._fence:
                self._fence = fence[1]
            elif fence[1].startswith(self._fence) and not fence[2].strip():
                self._fence = ""
        elif self._fence and line.rstrip().endswith(self._fence) and line.count(self._fence) == 1:
            self._fence = ""  # Models also close a fence at the end of its last line.
