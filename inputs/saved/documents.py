"""The JSON objects of a text: one a line, pretty-printed, back to back, in arrays, or inside a wrapper.

Each is cut out and then parsed whole. A streaming parser would stop at the first fault, know no line
numbers, and hold a text of any length; here a broken object costs only itself.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace
from pydantic_core import from_json, to_json

from trackrecord.inputs.checking import BadRecordError, check_if_usual, parse, too_large
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import MAX_DOCUMENT_BYTES, WINDOWS_1252, from_windows_1252
from trackrecord.inputs.readers import RecordReader
from trackrecord.inputs.saved.extents import (
    STRING,
    TOO_DEEP,
    length_of_value,
    next_mark,
    skip_if_over,
    skip_value,
)
from trackrecord.inputs.saved.names import KEY
from trackrecord.inputs.saved.shapes import Shapes
from trackrecord.inputs.translation import Fields
from trackrecord.schemas.entries import InputEvent

WHOLE_BYTES = 16 * 1_048_576
"""The largest object that is parsed whole. A longer one can only be a wrapper, whose arrays are streamed."""
MAX_FOREIGN_BYTES = MAX_DOCUMENT_BYTES
_START_BYTES = 1_048_576
_WRAPPER_DEPTH = 3
_TABLE = "a JSON table"
UNDER = "a JSON array under"
_MAX_OUTER_FIELDS = 100
_OUTER_BYTES = 10_000
_MAX_MISSES = 8
"""After so many unusual lines in a row, the rest of what is held is not tried as usual ones."""
_LAST_COMMA = re.compile(rb"(" + STRING + rb'|"[^\n]*+)|,(?=\s*+[\]}])')
# A file of lines whose first was cut inside an array. A wrapper's first line ends with its bracket.
_CUT_FIRST_LINE = re.compile(rb"[^\n]*+(?<!\[)(?=\n\{)")


class Document(Struct, gc=False):
    line: int
    record: bytes
    value: Fields | BadRecordError
    item: int = 0
    """The object's position in its array, if other objects share its line."""
    is_finite: bool = False
    """It is known to hold no NaN and no infinity."""
    event: InputEvent | None = None
    """It was checked straight from its bytes, and its `value` is empty until it is `parsed`."""

    def parsed(self) -> "Document":
        return (
            self if self.event is None else Document(self.line, self.record, from_json(self.record), 0, True)
        )


class FileSetup(Struct):
    """What holds for a whole file. The caller may change it between two documents."""

    shapes: Shapes
    max_record_bytes: int
    traits: list[str]
    foreign: bool = False
    """The documents are another program's: they may be far larger, and are never wrappers of events."""
    layout: str = ""
    reader: type[RecordReader] | None = None
    """Of a document that was known by its start alone."""
    checks: bool = False
    """Whether a line may come as an `event`."""

    @property
    def limit(self) -> int:
        return MAX_FOREIGN_BYTES if self.foreign else max(WHOLE_BYTES, self.max_record_bytes)


class Documents:
    def __init__(self, cursor: Cursor, setup: FileSetup) -> None:
        self._cursor = cursor
        self._setup = setup
        self._one_a_line = False
        self._faulty = False

    def __iter__(self) -> Iterator[Document]:
        cursor, setup = self._cursor, self._setup
        while first := next_mark(cursor):
            if first in b"]}" and self._faulty:
                cursor.advance(1)
            elif first in b"{[" and not self._one_a_line:
                yield from self._value(first)
            elif (length := cursor.line_length(setup.limit)) > setup.limit and first not in b"{[":
                yield Document(cursor.line, cursor.peek(setup.max_record_bytes + 1), self._too_large())
                cursor.skip_line()
            elif length > setup.limit or cursor.peek(length).rstrip() in (b"{", b"["):
                yield from self._value(first)
            else:
                yield from self._line(length)
            if self._one_a_line:
                yield from self._plain_lines()

    def _plain_lines(self) -> Iterator[Document]:
        """The fast path: the whole lines that are held, for as long as each is plainly one object."""
        cursor, setup, misses = self._cursor, self._setup, 0
        data = cursor.data
        while (end := data.find(b"\n", cursor.at)) >= 0:
            record, event = bytes(data[cursor.at : end]).strip(), None
            if setup.checks and misses < _MAX_MISSES:
                event = check_if_usual(record, "task_outcome" if record.find(b'"tool"') < 0 else "tool_call")
                misses = 0 if event else misses + 1
            if event:
                yield Document(cursor.line, record, {}, 0, True, event)
            elif record:
                try:
                    value = from_json(record, allow_inf_nan=False)
                except ValueError:
                    return
                if not isinstance(value, dict):
                    return
                if not ("agent" in value and ("success" in value or "tool" in value)) and self._wraps(value):
                    return
                yield Document(cursor.line, record, value, 0, True)
            cursor.at = end + 1
            cursor.line += 1

    def _value(self, first: bytes) -> Iterator[Document]:
        if first == b"[":
            return self._array({}, "a JSON array")
        return self._object({}, top=True)

    def _line(self, length: int) -> Iterator[Document]:
        """Reads one line of JSON Lines on its own, so that a broken line cannot swallow the next."""
        cursor = self._cursor
        record, line = cursor.peek(length).strip(), cursor.line
        cursor.advance(length)
        value = self._parsed(record)
        if isinstance(value, dict):
            yield from self._unwrapped(Document(line, record, value), {})
        elif value.reason != TOO_DEEP and self._is_several(record):
            yield from self._within(record, line)
        else:
            yield Document(line, record, value)

    def _is_several(self, record: bytes) -> bool:
        """Whether the line is all valid objects: back to back, in an array, or with a trailing comma."""
        if not record.startswith((b"{", b"[{")):
            return False
        return all(isinstance(part.value, dict) for part in self._within(record, 0))

    def _within(self, record: bytes, line: int) -> "Documents":
        return Documents(Cursor([record], line), self._setup)

    def _array(self, outer: Fields, layout: str, depth: int = 0) -> Iterator[Document]:
        cursor, item, line, sound = self._cursor, 0, self._cursor.line, True
        self._setup.layout = self._setup.layout or layout
        cursor.advance(1)
        while (first := next_mark(cursor)) not in (b"]", b""):
            item += 1
            crowded, line = cursor.line == line, cursor.line
            if first == b"[" and not depth:
                yield from self._array(outer, layout, 1)
                continue
            for document in self._object(outer):
                sound = isinstance(document.value, dict)
                yield replace(document, item=item) if crowded and not document.item else document
        cursor.advance(1)
        if not first and sound and not depth and not cursor.broken:
            yield Document(cursor.line, b"", BadRecordError("not JSON: it ends inside an array"))

    def _object(self, outer: Fields, *, top: bool = False) -> Iterator[Document]:
        cursor, setup, line = self._cursor, self._setup, self._cursor.line
        length = length_of_value(cursor, setup.limit)
        if length is None and not setup.foreign and self._starts_foreign(cursor.peek(_START_BYTES)):
            if top and skip_if_over(cursor, MAX_FOREIGN_BYTES):
                setup.foreign = True
                yield Document(line, b"", self._too_large())
                return
            length = length_of_value(cursor, MAX_FOREIGN_BYTES)
            setup.foreign = length is None or not setup.layout.startswith(UNDER)
        if length is None:
            too_long = Document(line, cursor.peek(setup.max_record_bytes + 1), self._too_large())
            if cursor.peek(1) == b"{" and not setup.foreign:
                yield from _or_else(self._members(dict(outer), 0), too_long)
            else:
                skip_value(cursor)
                yield too_long
            return
        record = cursor.peek(length).rstrip()
        value = self._parsed(record)
        if isinstance(value, BadRecordError):
            self._faulty = True
            if top and (cut := _CUT_FIRST_LINE.match(record)):
                record, length, self._one_a_line = cut[0], cut.end(), True
        elif top and not self._wraps(value):
            may_be_table = setup.layout in ("", _TABLE) and not setup.foreign
            is_ours = may_be_table and not (setup.shapes.is_foreign(value) or setup.shapes.reader_of(value))
            if is_ours and (rows := setup.shapes.rows(value)):
                setup.layout = _TABLE
                cursor.advance(length)
                for item, row in enumerate(rows, 1):
                    yield Document(line, to_json({k: v for k, v in row.items() if k != KEY}), row, item)
                return
            self._one_a_line = b"\n" not in record
            setup.layout = setup.layout or ("JSON Lines" if self._one_a_line else "JSON objects")
        cursor.advance(length)
        yield from self._unwrapped(Document(line, record, value), outer)

    def _unwrapped(self, document: Document, outer: Fields) -> Iterator[Document]:
        """The document itself, or the events that it wraps. A broken wrapper may still hold valid events."""
        value = document.value
        if isinstance(value, BadRecordError):
            wraps = document.record.startswith(b"{") and value.reason != TOO_DEEP and not self._setup.foreign
            wraps = wraps and not self._starts_foreign(document.record[:_START_BYTES])
        elif wraps := self._wraps(value):
            outer = outer | value
        elif outer:
            document = replace(document, value=self._setup.shapes.shared(outer, value))
        if not wraps:
            return iter([document])
        inner = self._within(document.record, document.line)
        next_mark(inner._cursor)
        return _or_else(inner._members(dict(outer), 0), document)

    def _starts_foreign(self, start: bytes) -> bool:
        """Whether a reader knows this document, whose parts must then never pass for plain events."""
        if self._setup.shapes.readers == []:
            return False
        try:
            value = from_json(start.decode(errors="replace"), allow_partial=True)
        except ValueError:
            return False
        reader = self._setup.shapes.reader_of(value)
        self._setup.reader = self._setup.reader or reader
        return reader is not None

    def _wraps(self, value: Fields, depth: int = 0) -> bool:
        shapes = self._setup.shapes
        if self._setup.foreign or (not depth and shapes.reader_of(value)):
            return False
        if shapes.is_foreign(value):
            return depth > 0
        for key, inner in value.items():
            if isinstance(inner, list):
                first = inner[0] if inner else None
                if isinstance(first, dict) and shapes.starts_events(value, key, first):
                    return True
            elif (
                isinstance(inner, dict)
                and depth < _WRAPPER_DEPTH
                and shapes.may_wrap(value, key)
                and self._wraps(inner, depth + 1)
            ):
                return True
        return False

    def _members(self, outer: Fields, depth: int) -> Iterator[Document]:
        """Walks an object without holding it, and streams its arrays of events."""
        cursor, shapes = self._cursor, self._setup.shapes
        cursor.advance(1)
        while next_mark(cursor) == b'"':
            key = str(self._small_value())
            first = next_mark(cursor)
            if first == b"[" and shapes.is_foreign({key: []}):
                yield from self._foreign(key)
            elif first == b"[" and shapes.may_wrap(outer, key) and self._starts_events(outer, key):
                yield from self._array(outer, f"{UNDER} {key[:50]!r}")
            elif first == b"{" and depth < _WRAPPER_DEPTH and shapes.may_wrap(outer, key):
                yield from self._members(dict(outer), depth + 1)
            elif first in b"[{" or len(outer) >= _MAX_OUTER_FIELDS:
                skip_value(cursor)
            else:
                outer[key] = self._small_value()
        if next_mark(cursor) == b"}":
            cursor.advance(1)

    def _foreign(self, key: str) -> Iterator[Document]:
        for part in Documents(self._cursor, replace(self._setup, foreign=True))._array({}, ""):
            yield replace(part, value={key: [part.value]}) if isinstance(part.value, dict) else part

    def _starts_events(self, outer: Fields, key: str) -> bool:
        cursor, longest = self._cursor, self._setup.max_record_bytes
        while cursor.held() < longest and cursor.more():
            pass
        ahead = Cursor(cursor.peek(4_096, start) for start in range(1, min(longest, cursor.held()), 4_096))
        if next_mark(ahead) != b"{":
            return False
        first = self._parsed(ahead.peek(length_of_value(ahead, longest) or 0))
        return self._setup.shapes.starts_events(outer, key, first if isinstance(first, dict) else {})

    def _small_value(self) -> object:
        cursor = self._cursor
        text = cursor.peek(length_of_value(cursor, _OUTER_BYTES) or 0)
        skip_value(cursor)
        try:
            return from_json(from_windows_1252(text) or text)
        except ValueError:
            return None

    def _parsed(self, record: bytes) -> Fields | BadRecordError:
        setup = self._setup
        try:
            return parse(record, MAX_FOREIGN_BYTES)
        except BadRecordError as error:
            fault = error
        if "recursion limit" in fault.reason:
            return BadRecordError(TOO_DEEP)
        recoded = from_windows_1252(record)
        try:
            mended = _LAST_COMMA.sub(lambda match: match[1] or b"", recoded or record)
            value = parse(mended, MAX_FOREIGN_BYTES)
        except BadRecordError as error:
            return error if recoded else fault
        if recoded and WINDOWS_1252 not in setup.traits:
            setup.traits.append(WINDOWS_1252)
        return value

    def _too_large(self) -> BadRecordError:
        if self._setup.foreign:
            return BadRecordError(f"too large: over {MAX_FOREIGN_BYTES:,} bytes")
        return too_large(self._setup.max_record_bytes)


def _or_else(documents: Iterator[Document], fallback: Document) -> Iterator[Document]:
    yield next(documents, fallback)
    yield from documents
