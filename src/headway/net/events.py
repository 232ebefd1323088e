"""Split a stream of server-sent events, wherever its chunks happen to break."""

from codecs import BOM_UTF8
from collections.abc import Iterator


class EventSplitter:
    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each event that this chunk completes. Comments and other fields are passed over."""
        if not chunk:
            return
        # A line ends in CR, LF or both, and a chunk may break between the two.
        skipped = 1 if self._after_return and chunk.startswith(b"\n") else 0
        self._after_return = chunk.endswith(b"\r")
        *lines, rest = chunk[skipped:].replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial = []
        self._partial.append(rest)
        for line in lines:
            line = line.removeprefix(BOM_UTF8)
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line and self._data:
                data, self._data = b"\n".join(self._data), []
                yield data

    def finish(self) -> Iterator[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")
