"""Tell whether the next thing in a text is only being quoted."""

import re

_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)([^`]*)$")
# A straight quotation mark after a digit is taken for inches, unless it ends a JSON string.
_QUOTE_MARK = re.compile(r'`+|(?<![\\\d])"|(?<=\d)"(?=[,:}\]])|[\u201c\u201d]')
_BLOCK_QUOTE = re.compile(r" {0,3}>|(?: {4}|\t)\s*$")
_ANNOUNCES_EXAMPLE = re.compile(
    r"\b(?:for (?:example|instance)[,:][^.!?\n]*|(?:an|for) example[:.]?|example(?: call)?:"
    r"|(?<![\w,] )(?:the|this|that|your) (?:\w+ ){1,2}(?:says|said|wrote|reads):"
    r"|(?:e\.g\.|like this|looks? like|such as)[:,]?)[\s*]*\Z",
    re.IGNORECASE,
)
# Marks around a quotation or reasoning that may span lines, with the mark that ends each.
# One counts only at the start of a line. Elsewhere it is likelier to be mentioned.
_BLOCKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("code", "pre", "example", "blockquote", "analysis")},
    "<!--": "-->",
    '"""': '"""',
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_KEPT = 200


class Quoting:
    """Follows a text as it is added. Only what came before counts, so that a stream need not wait."""

    def __init__(self) -> None:
        self._recent = ""
        self._fence = ""
        self._end_of_block = ""
        self._begin_line()

    def _begin_line(self) -> None:
        self._line: list[str] = []
        self._start_of_line = ""
        # The mark that opened a quotation in this line, and how many of its pieces have been searched.
        self._open = ""
        self._searched = 0

    def add(self, text: str) -> None:
        self._recent = (self._recent + text[-_KEPT:])[-_KEPT:]
        for number, piece in enumerate(text.split("\n")):
            if number:
                line = "".join(self._line)
                self._end_of_block = self._block_after(line, line)
                self._follow_fence(line)
                self._begin_line()
            self._line.append(piece)
            self._start_of_line = (self._start_of_line + piece[:_KEPT])[:_KEPT]

    def is_quoted(self) -> bool:
        """In a code fence, a block quote, backticks, quotation marks or one of the other blocks."""
        for found in _QUOTE_MARK.finditer("".join(self._line[self._searched :])):
            mark = found[0].replace("\u201c", '"').replace("\u201d", '"')
            if not self._open:
                self._open = mark
            elif mark == self._open:
                self._open = ""
        self._searched = len(self._line)
        in_block = self._block_after(self._start_of_line, self._recent.rpartition("\n")[2])
        return bool(self._fence or in_block or self._open or _BLOCK_QUOTE.match(self._start_of_line))

    def announces_example(self) -> bool:
        return bool(_ANNOUNCES_EXAMPLE.search(self._recent))

    def is_in_sentence(self) -> bool:
        words = self._recent.rpartition("\n")[2].rstrip()
        return bool(words) and not words.endswith((".", "!", "?", "\u3002", ">"))

    def _block_after(self, start_of_line: str, end_of_line: str) -> str:
        """The mark that must still end a block after this line, if one is open."""
        if self._end_of_block:
            return "" if self._end_of_block in end_of_line else self._end_of_block
        for opening, end in _BLOCKS.items():
            if not self._fence and start_of_line.lstrip().startswith(opening):
                return "" if end in end_of_line.lstrip().removeprefix(opening) else end
        return ""

    def _follow_fence(self, line: str) -> None:
        if fence := _FENCE.match(line):
            if not self._fence:
                self._fence = fence[1]
            elif fence[1].startswith(self._fence) and not fence[2].strip():
                self._fence = ""
        elif self._fence and line.rstrip().endswith(self._fence) and line.count(self._fence) == 1:
            self._fence = ""  # Models also close a fence at the end of its last line.
