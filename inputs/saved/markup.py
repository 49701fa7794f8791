"""The chosen elements of an XML file, one at a time. Entities are refused, and every buffer has a cap."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, SubElement

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import WINDOWS_1252, from_windows_1252
from trackrecord.inputs.readers import Source, XmlReader, registry
from trackrecord.inputs.saved.extents import MAX_NESTING

MAX_TAG_BYTES = 16 * 1_048_576
MAX_TEXT_CHARACTERS = 100_000
"""Of a longer text, the start and the end are kept."""
MAX_ELEMENTS = 10_000
MAX_RECORD_CHARACTERS = 32 * 1_048_576
MAX_NAMES = 10_000
_PIECE_BYTES = 65_536
_DECLARATION = re.compile(rb"<\?xml\s[^>]*>")
_ENCODING = re.compile(rb"encoding\s*=\s*[\"']([\w.-]+)")
# Test runners copy a terminal's colours into their reports, though XML forbids such characters.
_FORBIDDEN = re.compile(
    r"(?:\x1b|&#27;|&#x1[bB];)\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[\da-fA-F]));"
)


class Found(NamedTuple):
    line: int
    element: Element
    parents: tuple[Element, ...]


class Elements:
    """The target of the parser. `reader` is known from the first element on."""

    def __init__(self, cursor: Cursor, source: Source, traits: list[str]) -> None:
        self.reader: type[XmlReader] | None = None
        self._cursor, self._source, self._traits = cursor, source, traits
        self._parser = DefusedXMLParser(target=self)
        self._expat = self._parser.parser
        # A default value in a DTD is copied into every element, as an entity would be.
        self._expat.AttlistDeclHandler = self._refuse_defaults
        self._first_line = cursor.line
        self._open: list[Element] = []
        self._found: deque[Found] = deque()
        self._names: set[str] = set()
        self._record_depth = self._record_line = self._elements = self._characters = self._quiet_bytes = 0

    def __iter__(self) -> Iterator[Found | BadRecordError]:
        try:
            for text in self._texts():
                self._quiet_bytes += len(text)
                if self._quiet_bytes > MAX_TAG_BYTES:
                    raise self._source.unusable(f"a tag or a comment is over {MAX_TAG_BYTES:,} bytes")
                self._parser.feed(_FORBIDDEN.sub("", text))
                while self._found:
                    yield self._found.popleft()
            self._parser.close()
        except DefusedXmlException:
            raise self._source.unusable("its XML declares entities or defaults, which are refused") from None
        except ParseError as error:
            cause = str(error).partition(": line")[0]
            reason = f"not XML from line {error.position[0] + self._first_line - 1} on: {cause}"
            if self.reader is None:
                raise self._source.not_events(reason) from None
            yield from self._found
            yield BadRecordError(reason)
        else:
            yield from self._found

    def line(self) -> int:
        return int(self._expat.CurrentLineNumber) + self._first_line - 1

    def _texts(self) -> Iterator[str]:
        """Editors and .NET leave a declared encoding that is not the file's, so UTF-8 is tried first."""
        cursor, declared = self._cursor, None
        cursor.line_length(200)
        if declaration := _DECLARATION.match(cursor.peek(200)):
            cursor.advance(declaration.end())
            self._first_line, declared = cursor.line, _legacy_encoding(declaration[0])
        while cursor.held() or cursor.more():
            # The parser reads an unfinished tag again with each piece, so the pieces grow with it.
            while cursor.held() < max(_PIECE_BYTES, self._quiet_bytes) and cursor.more():
                pass
            # Whole lines, or else whole tags, so that no character is cut in two.
            piece = cursor.peek(cursor.held())
            piece = piece[: (piece.rfind(b"\n") + 1 or piece.rfind(b">") + 1) or _whole_characters(piece)]
            cursor.advance(len(piece))
            yield self._decoded(piece, declared)

    def _decoded(self, piece: bytes, declared: str | None) -> str:
        try:
            return piece.decode()
        except UnicodeDecodeError:
            if declared:
                return piece.decode(declared, "replace")
        if (recoded := from_windows_1252(piece)) and WINDOWS_1252 not in self._traits:
            self._traits.append(WINDOWS_1252)
        return (recoded or piece).decode(errors="replace")

    def _refuse_defaults(self, *declaration: object) -> None:
        raise DefusedXmlException

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        # The parser keeps every name that it has seen.
        self._names.update((tag, *attributes))
        self._quiet_bytes, tag = 0, tag.rpartition("}")[2]
        if self.reader is None:
            self.reader = next((each for each in registry.of_kind(XmlReader) if tag in each.roots), None)
            if self.reader is None:
                raise self._source.not_events(f"this is XML that no reader knows (its root is {tag[:50]})")
        if len(self._open) >= MAX_NESTING or len(self._names) > MAX_NAMES:
            raise self._source.unusable(
                f"XML nested over {MAX_NESTING} deep, or with over {MAX_NAMES:,} names"
            )
        if not self._record_depth:
            self._open.append(Element(tag, attributes))
            if tag in self.reader.records:
                self._record_depth, self._record_line = len(self._open), self.line()
                self._elements = self._characters = 0
            return
        self._open.append(SubElement(self._open[-1], tag, attributes))
        self._elements += 1
        self._count(sum(map(len, attributes.values())))

    def data(self, text: str) -> None:
        self._quiet_bytes = 0
        if self._record_depth and not len(element := self._open[-1]):
            before = element.text or ""
            if len(text := before + text) > 2 * MAX_TEXT_CHARACTERS:
                text = f"{text[: MAX_TEXT_CHARACTERS // 2]}\n{text[-MAX_TEXT_CHARACTERS // 2 :]}"
            element.text = text
            self._count(len(text) - len(before))

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if len(self._open) < self._record_depth:
            self._record_depth = 0
            self._found.append(Found(self._record_line, element, tuple(self._open)))

    def close(self) -> None:
        """The parser calls it last."""

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self._elements > MAX_ELEMENTS or self._characters > MAX_RECORD_CHARACTERS:
            limits = f"{MAX_ELEMENTS:,} others or {MAX_RECORD_CHARACTERS:,} characters"
            raise self._source.unusable(f"the element at line {self._record_line} holds over {limits}")


def _legacy_encoding(declaration: bytes) -> str | None:
    try:
        name = codecs.lookup(found[1].decode() if (found := _ENCODING.search(declaration)) else "utf-8").name
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        return None
    return None if name.startswith(("utf", "ascii")) else name


def _whole_characters(piece: bytes) -> int:
    return codecs.utf_8_decode(piece, "replace", False)[1] or len(piece)
