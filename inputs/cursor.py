"""Walks the pieces of a text, and counts its lines."""

from collections.abc import Iterable

from trackrecord.inputs.lines import READ_FAULTS


class Cursor:
    """A position in a stream of text. It buffers only what lies ahead, and reads only on demand."""

    def __init__(self, pieces: Iterable[bytes], line: int = 1) -> None:
        self._pieces = iter(pieces)
        self.data = bytearray()
        self.at = 0
        self.line = line
        self.broken: Exception | None = None
        """Why the text ended before its file did."""

    def more(self) -> bool:
        """Reads another piece; False at the end. This changes `at`, so keep offsets relative to `at`."""
        try:
            piece = next(self._pieces, None)
        except READ_FAULTS as error:
            self.broken, piece = error, None
        if piece is None:
            return False
        del self.data[: self.at]
        self.at = 0
        self.data += piece
        return True

    def stop(self, cause: Exception) -> None:
        """Reads no further: the text ends with what is buffered."""
        self._pieces, self.broken = iter(()), cause

    def held(self) -> int:
        return len(self.data) - self.at

    def peek(self, length: int, offset: int = 0) -> bytes:
        return bytes(self.data[self.at + offset : self.at + offset + length])

    def advance(self, length: int) -> None:
        end = min(self.at + length, len(self.data))
        self.line += self.data.count(b"\n", self.at, end)
        self.at = end

    def line_length(self, limit: int, offset: int = 0) -> int:
        """The length of the line at `offset`, without its line feed; over `limit` if it is too long."""
        searched = offset
        while (end := self.data.find(b"\n", self.at + searched)) < 0:
            searched = max(offset, self.held())
            if searched - offset > limit or not self.more():
                return searched - offset
        return end - self.at - offset

    def skip_line(self) -> None:
        while (end := self.data.find(b"\n", self.at)) < 0:
            self.at = len(self.data)
            if not self.more():
                return
        self.at, self.line = end + 1, self.line + 1

    def take_line(self, limit: int) -> bytes | None:
        """The next line, or None at the end. A line over the limit is cut to `limit + 1` bytes."""
        length = self.line_length(limit)
        if not self.held():
            return None
        line = self.peek(min(length, limit + 1))
        self.skip_line()
        return line
