"""CSV and TSV: finds the separator and the header below any title, and gives each row by its columns."""

import csv
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from trackrecord.inputs.checking import BadRecordError, too_large, utf8_text
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import WINDOWS_1252, from_windows_1252
from trackrecord.inputs.saved.documents import Document
from trackrecord.inputs.saved.names import TELLING, Names
from trackrecord.inputs.saved.shapes import Shapes
from trackrecord.inputs.translation import Notes

SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
MAX_TITLE_LINES = 100
_HEAD_BYTES = 100_000
_ENOUGH_FIELDS = 3
_JSON = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*([\[{\]]|//|$))')
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt|average|mean", re.IGNORECASE)
_FIGURE = re.compile(r"[-+$\d.,%:\s]*")
_UNIT = re.compile(r"[(\[]?(s|ms|sec|seconds|min|h|usd|\$|%|utc|count|tokens|-)[)\]]?", re.IGNORECASE)


class Header(NamedTuple):
    offset: int
    """Where the header line starts, in bytes from the cursor."""
    separator: str
    columns: list[str]
    fields: set[str]

    def is_of_events(self) -> bool:
        return not TELLING.isdisjoint(self.fields) or any(name.startswith("evals") for name in self.fields)

    def is_enough(self) -> bool:
        """Whether to look no further for a better one."""
        return (self.is_of_events() and len(self.fields) >= _ENOUGH_FIELDS) or self.is_of_an_export()

    def is_of_an_export(self) -> bool:
        """Its rows may look more like a header than it does: they have cells such as `TOOL` and `ERROR`."""
        return Shapes(Names()).reader_of(dict.fromkeys(self.columns, "")) is not None


def header_score(header: Header, *, is_first: bool) -> tuple[bool, int, int]:
    # A row of data can have a `success` too, so a later line needs two known names to win.
    known = len(header.fields) if len(header.fields) > 1 or len(header.columns) == 1 or is_first else 0
    is_telling = (header.is_of_events() and known > 1) or header.is_of_an_export()
    return is_telling, known, sum(map(bool, header.columns))


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except (csv.Error, StopIteration):
        return []


def find_header(cursor: Cursor, names: Names) -> Header | None:
    """The line that names the most fields, or else the first with the most cells. None if no table."""
    best, best_score, offset = None, (False, 0, 1), 0
    for _ in range(MAX_TITLE_LINES):
        length = cursor.line_length(_HEAD_BYTES, offset)
        raw = cursor.peek(min(length, _HEAD_BYTES), offset).removeprefix(BOM_UTF8)
        if _JSON.match(raw):
            return best if best and best.is_of_events() and len(best.fields) > 1 else None
        if offset + length > _HEAD_BYTES or offset >= cursor.held():
            break
        line = (from_windows_1252(raw) or raw).decode(errors="replace")
        for separator in SEPARATORS if not line.startswith("{") else ():
            columns = _cells(line, separator)
            header = Header(offset, separator, columns, names.fields(columns))
            score = header_score(header, is_first=best is None)
            if score > best_score and (len(columns) > 1 or header.is_of_events()):
                best, best_score = header, score
        if best and best.is_enough():
            break
        offset += length + 1
    return best


class Records:
    """Rows by their columns, without those that are empty, units, totals or the header again."""

    def __init__(self, columns: list[str], names: Names, notes: Notes) -> None:
        self._written, self._names, self._notes = columns, names, notes

    def of(self, rows: Iterable[tuple[int, bytes, Sequence[object] | BadRecordError]]) -> Iterator[Document]:
        written = self._written
        columns, first = _distinct(written), True
        for line, record, cells in rows:
            if isinstance(cells, BadRecordError):
                yield Document(line, record, cells)
            elif not (filled := [cell for cell in cells if cell not in ("", None)]) or filled == ["```"]:
                continue
            elif filled[0] in written and sorted(_texts(cells)) == sorted(written):
                # Files that were joined repeat their header.
                columns = _distinct(_texts(cells))
            elif first and all(map(_UNIT.fullmatch, _texts(filled))):
                self._notes.add("rows of units")
                units = _texts(cells) + [""] * len(columns)
                columns = [self._with_unit(*pair) for pair in zip(columns, units, strict=False)]
            elif _TOTAL.fullmatch(str(filled[0])) and all(map(_FIGURE.fullmatch, _texts(filled[1:]))):
                self._notes.add("rows of totals, left out")
            elif any(cells[len(columns) :]):
                reason = (
                    f"{len(cells)} cells under {len(columns)} columns; quote a cell that holds the separator"
                )
                yield Document(line, record, BadRecordError(reason))
            else:
                yield Document(line, record, dict(zip(columns, cells, strict=False)))
            first = False

    def _with_unit(self, name: str, unit: str) -> str:
        both = f"{name} ({unit})"
        return both if unit and self._names.meaning(both) and not self._names.meaning(name) else name


def _texts(cells: Sequence[object]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]


class Rows:
    def __init__(
        self, cursor: Cursor, header: Header, names: Names, limit: int, traits: list[str], notes: Notes
    ) -> None:
        self._cursor = cursor
        self._header = header
        self._names = names
        self._traits = traits
        self._notes = notes
        self._again: deque[tuple[int, bytes]] = deque()
        self._taken: list[tuple[int, bytes]] = []
        """The lines of the row that is being read."""
        self.allow(limit)

    def __iter__(self) -> Iterator[Document]:
        self._cursor.advance(self._header.offset)
        self._cursor.skip_line()
        yield from Records(self._header.columns, self._names, self._notes).of(self._rows())

    def allow(self, limit: int) -> None:
        """Sets the longest row from here on."""
        self._limit = limit
        csv.field_size_limit(max(csv.field_size_limit(), limit))

    def _rows(self) -> Iterator[tuple[int, bytes, list[str] | BadRecordError]]:
        separator, taken = self._header.separator, self._taken
        while True:
            try:
                for cells in csv.reader(
                    self._lines(), delimiter=separator, skipinitialspace=True, strict=True
                ):
                    yield taken[0][0], b"\n".join(raw for _, raw in taken), [cell.strip() for cell in cells]
                    taken.clear()
                return
            except (csv.Error, BadRecordError) as error:
                # A quote that never closes must cost only its own line.
                (line, record), *rest = taken
                self._again.extendleft(reversed(rest))
                taken.clear()
                if isinstance(error, BadRecordError) and not rest:
                    yield line, record, error
                elif record.count(b'"') % 2:
                    yield line, record, BadRecordError("a quote opens a cell, and none closes it")
                else:
                    yield line, record, _cells(self._text(record), separator)

    def _lines(self) -> Iterator[str]:
        size = 0
        while True:
            if self._again:
                line, raw = self._again.popleft()
            else:
                line = self._cursor.line
                if (next_line := self._cursor.take_line(self._limit)) is None:
                    return
                raw = next_line.removeprefix(BOM_UTF8)
            size = len(raw) + (size + 1 if self._taken else 0)
            self._taken.append((line, raw))
            if size > self._limit:
                raise too_large(self._limit)
            yield self._text(raw) + "\n"

    def _text(self, raw: bytes) -> str:
        if (recoded := from_windows_1252(raw)) and WINDOWS_1252 not in self._traits:
            self._traits.append(WINDOWS_1252)
        return utf8_text(recoded or raw)


def _distinct(columns: list[str]) -> list[str]:
    """A column with no name, or with that of an earlier one, is named by its place."""
    seen: set[str] = set()
    names = []
    for place, name in enumerate(columns, 1):
        names.append(name if name and name not in seen else f"{name} (column {place})".strip())
        seen.add(name)
    return names
