"""One file, whatever its format, as checked events and refusals. The format is told by content."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.claude_code.transcripts import Transcript
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import NotEventsError, as_text, bytes_of, refuse_binary, with_start
from trackrecord.inputs.otlp.files import OtlpFile, is_otlp
from trackrecord.inputs.readers import (
    BinaryReader,
    Container,
    FileReader,
    Reader,
    RecordReader,
    Source,
    Table,
)
from trackrecord.inputs.readers.guards import Guarded, guarded, opening
from trackrecord.inputs.saved import binary
from trackrecord.inputs.saved.documents import UNDER, WHOLE_BYTES, Document, Documents, FileSetup
from trackrecord.inputs.saved.extents import next_mark
from trackrecord.inputs.saved.markup import Elements
from trackrecord.inputs.saved.records import HELD_BYTES, Checker
from trackrecord.inputs.saved.records import LOOK_AHEAD_ROWS as LOOK_AHEAD_ROWS
from trackrecord.inputs.saved.records import Checked as Checked
from trackrecord.inputs.saved.records import Context as Context
from trackrecord.inputs.saved.shapes import Shapes
from trackrecord.inputs.saved.sheets import sheet_rows
from trackrecord.inputs.saved.survey import FileFacts
from trackrecord.inputs.saved.tables import SEPARATORS, Header, Rows, find_header
from trackrecord.inputs.translation import Translated, Translator

OTLP = "OTLP JSON"
TRANSCRIPT = "a Claude Code transcript"
_FIRST_DOCUMENTS = 50
_BEFORE_XML = re.compile(rb"(?:\s|\xef\xbb\xbf)*+(?=<(?:\?xml|!|[\w:.-]++(?:\s|/?>\s*+(?:<|$))))")


class SavedFile:
    def __init__(self, path: str, facts: FileFacts, context: Context) -> None:
        self._path = path
        self._facts = facts
        self._context = context
        self._source = Source(facts.name, context.options, context.survey.notes)
        self._checker = Checker(facts, context)

    def __iter__(self) -> Iterator[Checked]:
        context, facts = self._context, self._facts
        start, pieces = with_start(bytes_of(self._path, facts.traits))
        if readers := binary.candidates(start):
            yield from self._binary(start, pieces, readers)
            return
        cursor = Cursor(as_text(self._path, pieces, context.options.encoding, facts.traits))
        _skip_blank_lines(cursor)
        cursor.line_length(200)
        if before := _BEFORE_XML.match(cursor.peek(1_000)):
            cursor.advance(before.end())
            yield from self._xml(cursor)
        elif cursor.held() and (header := find_header(cursor, context.names)):
            yield from self._csv(cursor, header)
        elif next_mark(cursor):
            yield from self._json(cursor)
        if cursor.broken is not None:
            error = BadRecordError(f"the rest of the file cannot be read: {cursor.broken}")
            yield self._checker.refused(Document(cursor.line, b"", error), error)

    def _binary(
        self, start: bytes, pieces: Iterator[bytes], kinds: list[type[FileReader]]
    ) -> Iterator[Checked]:
        source, is_gzipped = self._source, "gzip" in self._facts.traits
        with opening(source.unusable), binary.seekable(self._path, pieces, is_gzipped=is_gzipped) as file:
            with opening(source.not_events):
                kind = binary.reader_of(file, kinds)
            if kind is None:
                refuse_binary(self._facts.name, start[:1_024])
                raise source.not_events("no reader knows this file")
            reader = kind(source)
            if isinstance(reader, Container):
                yield from self._tables(reader, reader.tables(file))
            elif isinstance(reader, BinaryReader):
                self._is_read_by(reader)
                for number, each in enumerate(itertools.chain(reader.read(file), reader.finish()), 1):
                    yield self._checker.from_reader(each, number)

    def _tables(self, container: Container, tables: Iterable[Table]) -> Iterator[Checked]:
        context, passed_over, has_events = self._context, list[tuple[str, NotEventsError]](), False
        self._facts.format = container.format
        for table in tables:
            header, rows = sheet_rows(table, context.names, context.survey.notes)
            if not any(header.columns):
                continue
            # Each sheet has its own way of writing dates.
            self._checker = Checker(self._facts, context)
            try:
                checked = self._table(header, rows, container.format)
            except NotEventsError as error:
                passed_over.append((table.name, error))
                continue
            has_events = True
            yield from checked
        if passed_over and not has_events:
            raise passed_over[0][1]
        for name, _ in passed_over:
            self._source.warn(
                f"sheets named {name[:50]!r} were passed over, as no column says how a run went"
            )

    def _xml(self, cursor: Cursor) -> Iterator[Checked]:
        elements, reader = Elements(cursor, self._source, self._facts.traits), None
        for found in itertools.chain(elements, [None]):
            assert elements.reader is not None
            if reader is None:
                self._is_read_by(reader := elements.reader(self._source))
            if found is None:
                line, events = elements.line(), guarded(reader, reader.finish)
            elif isinstance(found, BadRecordError):
                line, events = elements.line(), iter([found])
            else:
                line, events = found.line, guarded(reader, reader.take, found.element, found.parents)
            yield from (self._checker.from_reader(each, line) for each in events)

    def _csv(self, cursor: Cursor, header: Header) -> Iterator[Checked]:
        context, facts = self._context, self._facts
        facts.format = SEPARATORS[header.separator]
        # A reader's rows may be longer than an event, and the first row shows whether they are a reader's.
        longest = max(WHOLE_BYTES, context.max_record_bytes)
        rows = Rows(cursor, header, context.names, longest, facts.traits, context.survey.notes)
        checked = self._table(header, iter(rows), facts.format)
        rows.allow(longest if facts.foreign else context.max_record_bytes)
        return checked

    def _table(self, header: Header, rows: Iterator[Document], container: str) -> Iterator[Checked]:
        context, first = self._context, list[Document]()
        for row in itertools.islice(rows, _FIRST_DOCUMENTS):
            first.append(row)
            if isinstance(row.value, dict):
                break
        rows = itertools.chain(first, rows)
        if first and (kind := Shapes(context.names).reader_of(first[-1].value)):
            return self._records(rows, kind, container)
        columns = f"its columns are {', '.join(filter(None, header.columns))[:300]}"
        if not header.is_of_events():
            reason = f"no column says how a run went ({columns}); name one with --map COLUMN=success"
            raise self._source.not_events(reason)
        if "agent" not in header.fields and context.options.agent is None:
            reason = f"no column names the agent ({columns}); give --agent NAME or --map COLUMN=agent"
            raise self._source.unusable(reason)
        self._checker.expect_table(header.separator)
        return self._checker.events(rows)

    def _json(self, cursor: Cursor) -> Iterator[Checked]:
        context, facts, shapes = self._context, self._facts, Shapes(self._context.names)
        setup = FileSetup(shapes, context.max_record_bytes, facts.traits)
        rest, first, size = iter(Documents(cursor, setup)), [], 0
        value: object = None
        kind = None
        # A transcript may start with lines that say nothing.
        for document in rest:
            first.append(document)
            value, size = document.value, size + len(document.record)
            if kind := setup.reader or shapes.reader_of(value):
                break
            if isinstance(value, dict) and (shapes.is_foreign(value) or shapes.is_event(value)):
                break
            value = None
            if len(first) >= _FIRST_DOCUMENTS or size > HELD_BYTES:
                break
        documents, options = itertools.chain(first, rest), context.options
        facts.format, shapes.readers = setup.layout or "JSON Lines", [kind] if kind else []
        if kind:
            # The pages of an API's answers are each a wrapper again.
            setup.foreign = not setup.layout.startswith(UNDER)
            return self._records(documents, kind)
        if isinstance(value, dict) and is_otlp(value):
            facts.format, facts.foreign = OTLP, True
            suggest = context.survey.suggest if context.suggests else None
            spans = OtlpFile(options.otlp, context.survey.notes, suggest, options.agent)
            return self._translated(documents, spans, self._checker.foreign)
        if isinstance(value, dict) and shapes.is_transcript(value):
            facts.format, facts.foreign, setup.foreign = TRANSCRIPT, True, True
            transcript = Transcript(options.claude_code, context.survey.notes, self._path)
            return self._translated(documents, transcript, self._checker.foreign)
        if value is None and facts.in_folder:
            keys = [key for each in first if isinstance(each.value, dict) for key in each.value]
            if keys:
                named = ", ".join(dict.fromkeys(keys[:12]))[:200]
                raise NotEventsError(facts.name, f"its objects are no events (their keys are {named})")
        setup.checks = context.bodies_only and not (options.renamed or options.dimensions)
        return self._checker.events(documents)

    def _is_read_by(self, reader: Reader, container: str = "") -> None:
        facts = self._facts
        facts.format, facts.foreign, facts.why_empty = reader.format, True, reader.why_empty
        if container and container not in facts.traits:
            facts.traits.append(container)

    def _records(
        self, documents: Iterable[Document], kind: type[RecordReader], container: str = ""
    ) -> Iterator[Checked]:
        self._is_read_by(reader := kind(self._source), container)
        return self._translated(documents, Guarded(reader), self._checker.from_reader)

    def _translated(
        self,
        documents: Iterable[Document],
        translator: Translator,
        check: Callable[[Translated, int], Checked],
    ) -> Iterator[Checked]:
        line = 1
        for document in documents:
            line = document.line
            if isinstance(document.value, BadRecordError):
                yield self._checker.refused(replace(document, record=b""), document.value)
            else:
                yield from (check(each, line) for each in translator.take(document.value))
        yield from (check(each, line) for each in translator.finish())


def _skip_blank_lines(cursor: Cursor) -> None:
    while not cursor.held() or cursor.peek(1) == b"\n":
        cursor.advance(cursor.held() - len(cursor.data[cursor.at :].lstrip(b"\n")))
        if not cursor.held() and not cursor.more():
            return
