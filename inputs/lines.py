"""The lines of files, folders or standard input, as UTF-8, one at a time.

Gzip, a byte-order mark, UTF-16 and any line ending are recognised by content. No more of a line is held
than the limit allows.
"""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

STANDARD_INPUT = "-"
_IN_FOLDERS = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
# Latin-1 maps bytes to characters one to one, so each line is checked as UTF-8 on its own, later.
_BYTES = "latin-1"


class UnusableInputError(Exception):
    """A whole file that cannot be read."""


def expand(paths: Sequence[str]) -> list[str]:
    """Each folder becomes the event files below it, in order of their names."""
    files = []
    for name in paths:
        path = Path(name)
        if name != STANDARD_INPUT and path.is_dir():
            found = sorted(
                str(p) for p in path.rglob("*") if p.name.lower().endswith(_IN_FOLDERS) and p.is_file()
            )
            if not found:
                raise UnusableInputError(f"{name}: no {' or '.join(_IN_FOLDERS[:2])} files in this folder")
            files += found
        elif name == STANDARD_INPUT or path.exists():
            files.append(name)
        else:
            raise UnusableInputError(f"{name}: no such file or folder")
    return files


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:4:2] == b"\0\0" and start[0]:
        return "utf-16-le"
    if start[0:4:2] == b"\0\0" and start[1]:
        return "utf-16-be"
    return _BYTES


class BrokenFileError(Exception):
    """A file that could be read only up to some line."""

    def __init__(self, line: int, cause: Exception) -> None:
        super().__init__(f"the rest of the file cannot be read: {cause}")
        self.line = line


def lines(name: str, max_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number. One over the limit is cut just past it."""
    number = 0
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if name == STANDARD_INPUT else stack.enter_context(Path(name).open("rb"))
        except OSError as error:
            raise UnusableInputError(f"{name}: {error.strerror}") from None
        try:
            text = _as_text(cast("io.BufferedReader", file))
            stack.callback(text.detach)
            back = _BYTES if text.encoding == _BYTES else "utf-8"
            while line := text.readline(max_bytes + 1):
                number += 1
                rest = line
                while len(rest) > max_bytes and not rest.endswith("\n"):
                    rest = text.readline(max_bytes + 1)
                record = line.encode(back)
                if rest is line:
                    # A mark stands at the start of every file that was joined into this one.
                    record = record.removeprefix(codecs.BOM_UTF8).strip()
                if record:
                    yield number, record
        except (OSError, EOFError, zlib.error) as error:
            raise BrokenFileError(number + 1, error) from None


def _as_text(file: "io.BufferedReader") -> io.TextIOWrapper:
    source: gzip.GzipFile | io.BufferedReader = file
    if file.peek(2)[:2] == b"\x1f\x8b":
        source = gzip.GzipFile(fileobj=file)
    return io.TextIOWrapper(cast("IO[bytes]", source), _encoding(source.peek(4)[:4]), errors="replace")
