"""Split a stream of server-sent events, wherever its chunks happen to break."""

from collections.abc import Iterator


class EventSplitter:
    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each event that this chunk completes. Comments and other fields are passed over."""
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial = []
        self._partial.append(rest)
        for line in lines:
            line = line.removesuffix(b"\r")
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line and self._data:
                data, self._data = b"\n".join(self._data), []
                yield data

    def finish(self) -> Iterator[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")
