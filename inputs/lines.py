"""The text of files, folders or standard input, a piece at a time.

Gzip, UTF-16, UTF-32 and any line ending are recognised by content. Other bytes pass as they are, so that
each record is decoded on its own and a bad byte spoils only that one.
"""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

from trackrecord.inputs.trial_folders import once_each

STANDARD_INPUT = "-"
MAX_UNZIPPED_RATIO = 100
ANY_RATIO_BYTES = 64 * 1_048_576
MAX_DOCUMENT_BYTES = 256 * 1_048_576
"""Of anything from another program that must be held whole."""
WINDOWS_1252 = "Windows-1252"
READ_FAULTS = (OSError, EOFError, UnicodeError, zlib.error)
"""What the pieces of a damaged file raise."""
_PIECE = 65_536
_IN_FOLDERS = re.compile(
    r"\.(jsonl|ndjson|json|csv|tsv|xlsx?|xlsm|ods|parquet|xml|eval|jsonl\.zst)(\.gz)?$", re.IGNORECASE
)
# Claude Code keeps these beside its transcripts. A tool's saved result may well look like events.
_SIDE_FILES = re.compile(r"(^|/)(tool-results/|\._[^/]*$|~\$[^/]*$|sessions-index\.json$)|\.meta\.json$")
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a workbook or a zip archive; save the sheet as CSV, or unpack the archive",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    rb"PAR1": "Parquet; export it as CSV or JSON Lines",
    rb"SQLite format 3": "an SQLite database; export the table as CSV",
    rb"%PDF-": "a PDF",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x1f\x8b": "compressed other than by gzip; unpack it",
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MULTIBYTE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")


class UnusableInputError(Exception):
    """A whole file that cannot be read."""


class NotEventsError(UnusableInputError):
    """A file that holds something other than events. In a folder it is skipped."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name}: {reason}")
        self.reason = reason


class InFolder(str):
    """The path of a file that was found in a folder, rather than named by the user."""


def expand(paths: Sequence[str]) -> list[str]:
    """Each folder becomes the files below it that may hold events, in order of their names."""
    files: list[str] = []
    for name in paths:
        path = Path(name)
        if name != STANDARD_INPUT and path.is_dir():
            found = sorted(InFolder(p) for p in path.rglob("*") if _is_wanted(p, path))
            if not found:
                raise UnusableInputError(
                    f"{name}: no .jsonl, .ndjson, .json, .csv or .tsv files in this folder, nor .xml, .eval, "
                    ".parquet or .xlsx"
                )
            if not (found := once_each(found, path)):
                raise UnusableInputError(f"{name}: no trial in this folder has a result yet")
            files += found
        elif name == STANDARD_INPUT or path.exists():
            files.append(name)
        else:
            raise UnusableInputError(f"{name}: no such file or folder")
    return files


def _is_wanted(path: Path, folder: Path) -> bool:
    within = path.relative_to(folder).as_posix()
    return bool(_IN_FOLDERS.search(within)) and not _SIDE_FILES.search(within) and path.is_file()


def most_unpacked(packed_bytes: int) -> int:
    """A file that unpacks to more is taken for a bomb."""
    return max(ANY_RATIO_BYTES, MAX_UNZIPPED_RATIO * packed_bytes)


def from_windows_1252(record: bytes) -> bytes | None:
    """The record recoded as UTF-8. None if any of it is UTF-8 already, or if it is not Windows-1252."""
    if record.isascii() or _MULTIBYTE.search(record):
        return None
    try:
        return record.decode("cp1252").encode()
    except UnicodeDecodeError:
        return None


class _Counted:
    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.taken = file, 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.taken += len(data)
        return data


def _unzipped(name: str, file: io.BufferedReader) -> Iterator[bytes]:
    zipped, size, held = _Counted(file), 0, list[bytes]()
    unzipping = gzip.GzipFile(mode="rb", fileobj=cast("BinaryIO", zipped))
    try:
        while piece := unzipping.read1(_PIECE):
            allowed, size = MAX_UNZIPPED_RATIO * zipped.taken, size + len(piece)
            if size > max(ANY_RATIO_BYTES, allowed):
                raise UnusableInputError(
                    f"{name}: it unzips to over {MAX_UNZIPPED_RATIO} times its size, as a gzip bomb "
                    "does; if it is sound, unzip it first"
                )
            held.append(piece)
            # Held back until the ratio applies: a bomb of valid lines would take minutes to parse that far.
            if allowed >= ANY_RATIO_BYTES:
                yield from held
                held.clear()
    except (OSError, EOFError, zlib.error) as error:
        yield from held
        raise EOFError("the gzip data is cut short") if isinstance(error, EOFError) else error from None
    yield from held


def _start(pieces: Iterator[bytes]) -> bytes:
    start = b""
    while len(start) < 4 and (piece := next(pieces, None)) is not None:
        start += piece
    return start


def refuse_binary(name: str, start: bytes) -> None:
    if start.startswith((b'{"', b"[{")):
        return
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise NotEventsError(name, f"this is {what}")
    if len(_CONTROL.findall(start)) > 2 + len(start) // 25:
        raise NotEventsError(name, "this is a binary file; events are read from JSON, JSON Lines, CSV or TSV")


def pieces_of(name: str, encoding: str | None, traits: list[str]) -> Iterator[bytes]:
    """The file as UTF-8, with every line ending as a line feed. Adds `gzip` or its encoding to `traits`."""
    return as_text(name, bytes_of(name, traits), encoding, traits)


def bytes_of(name: str, traits: list[str]) -> Iterator[bytes]:
    """The file as it is, but for gzip."""
    with contextlib.ExitStack() as stack:
        try:
            opened = (
                sys.stdin.buffer if name == STANDARD_INPUT else stack.enter_context(Path(name).open("rb"))
            )
        except OSError as error:
            raise UnusableInputError(f"{name}: {error.strerror}") from None
        file = cast("io.BufferedReader", opened)
        pieces: Iterator[bytes] = iter(lambda: file.read1(_PIECE), b"")
        if file.peek(2).startswith(b"\x1f\x8b"):
            traits.append("gzip")
            pieces = _unzipped(name, file)
        yield from pieces


def with_start(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the pieces still. A fault in reading is left for whoever reads those."""

    def again() -> Iterator[bytes]:
        if fault is not None:
            raise fault
        yield start
        yield from pieces

    try:
        start, fault = _start(pieces), None
    except READ_FAULTS as error:
        start, fault = b"", error
    return start, again()


def as_text(name: str, pieces: Iterator[bytes], encoding: str | None, traits: list[str]) -> Iterator[bytes]:
    for number, piece in enumerate(filter(None, _recoded(pieces, encoding, traits))):
        if not number:
            refuse_binary(name, piece[:1_024])
        yield piece


def _recoded(pieces: Iterator[bytes], encoding: str | None, traits: list[str]) -> Iterator[bytes]:
    start = _start(pieces)
    # By the byte-order mark, or else by the zero bytes in the first character, so it serves CSV too.
    encoding = {"utf-8": encoding, "utf-8-sig": None}.get(found := json.detect_encoding(start), found)
    traits += [encoding.upper()] if encoding else []
    # Latin-1 there and back leaves every byte as it is.
    source, target = (encoding, "utf-8") if encoding else ("latin-1", "latin-1")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(source)("replace"), translate=True)
    for piece in itertools.chain([start], pieces, [b""]):
        yield decoder.decode(piece, final=not piece).encode(target, "replace")
