"""Files of events, checked line by line and given their times.

An event without a time takes that of the event before it; at the start of a file, that of the first one
with a time. A file with no times at all is one instant: the last time of the file before it, or else the
first of the next, or else now.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from trackrecord.inputs.checking import NO_TIME, BadRecordError, check, parse
from trackrecord.inputs.lines import STANDARD_INPUT, BrokenFileError, UnusableInputError, expand, lines
from trackrecord.inputs.ordering import Row, Spool, in_time_order
from trackrecord.schemas.entries import DIGEST_BYTES, InputEvent, Refusal
from trackrecord.schemas.events import EVENTS

_KNOWN_FIELDS = frozenset(name for model in EVENTS.values() for name in model.model_fields)
_MAX_IGNORED = 30


@dataclass(slots=True)
class Checked:
    record: bytes
    fields: dict[str, Any] | None
    """None if the record is no JSON object."""
    body: InputEvent | Refusal


@dataclass
class EventFiles:
    paths: Sequence[str]
    max_record_bytes: int
    now: float
    in_order: bool = False
    """Take the lines as they come, without waiting for the end to sort them."""
    on_refusal: Callable[[str, Refusal], None] = lambda place, refusal: None
    """Told each bad line, as `file:line`."""
    on_progress: Callable[[str, int], None] = lambda stage, count: None

    read: int = 0
    refused: int = 0
    ignored_fields: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._files = expand(self.paths)
        # A file's name need not be UTF-8, and a dead letter must.
        self.names = [
            "stdin" if name == STANDARD_INPUT else os.fsencode(name).decode(errors="replace")
            for name in self._files
        ]
        self._digest = blake2b(digest_size=DIGEST_BYTES)

    def digest(self) -> bytes:
        """Of all lines read so far. Unless `in_order`, that is all of them before the first row comes."""
        return self._digest.digest()

    def rows(self, payload: Callable[[Checked], bytes]) -> Iterator[Row]:
        """`payload` picks what is kept of each line."""
        if self.in_order:
            return self._as_they_come(payload)
        return in_time_order(self._timed(payload))

    def _as_they_come(self, payload: Callable[[Checked], bytes]) -> Iterator[Row]:
        time = NO_TIME
        for file in range(len(self._files)):
            for line, checked in self._checked(file):
                if checked.body.time != NO_TIME:
                    time = checked.body.time
                yield Row(
                    self.now if time == NO_TIME else time, file, line, time == NO_TIME, payload(checked)
                )

    def _timed(self, payload: Callable[[Checked], bytes]) -> Iterator[Row]:
        last = NO_TIME
        timeless_files = Spool()
        for file in range(len(self._files)):
            leading: Spool | None = Spool()
            for line, checked in self._checked(file):
                if checked.body.time != NO_TIME:
                    last = checked.body.time
                    if leading is not None:
                        yield from (row._replace(time=last) for row in timeless_files)
                        yield from (row._replace(time=last, timeless=False) for row in leading)
                        timeless_files, leading = Spool(), None
                if leading is None:
                    yield Row(last, file, line, False, payload(checked))
                else:
                    leading.add(Row(last, file, line, True, payload(checked)))
            if leading is not None and last != NO_TIME:
                yield from leading
            elif leading is not None:
                for row in leading:
                    timeless_files.add(row)
        yield from (row._replace(time=self.now) for row in timeless_files)

    def _checked(self, file: int) -> Iterator[tuple[int, Checked]]:
        name = self.names[file]
        try:
            for count, (line, record) in enumerate(lines(self._files[file], self.max_record_bytes)):
                if not count:
                    _refuse_other_formats(name, record)
                self._digest.update(record)
                fields = None
                try:
                    fields = parse(record, self.max_record_bytes)
                    if fields.get("type") is None:
                        fields["type"] = "task_outcome" if fields.get("tool") is None else "tool_call"
                    if not _KNOWN_FIELDS.issuperset(fields) and len(self.ignored_fields) < _MAX_IGNORED:
                        self.ignored_fields.update(sorted(fields.keys() - _KNOWN_FIELDS)[:_MAX_IGNORED])
                    checked = Checked(record, fields, check(fields, ""))
                except BadRecordError as error:
                    checked = self._refused(f"{name}:{line}", error, record, fields)
                self.read += 1
                if not self.read % 5_000:
                    self.on_progress("read", self.read)
                yield line, checked
        except BrokenFileError as error:
            self.read += 1
            yield error.line, self._refused(f"{name}:{error.line}", BadRecordError(str(error)), b"", None)

    def _refused(
        self, place: str, error: BadRecordError, record: bytes, fields: dict[str, Any] | None
    ) -> Checked:
        refusal = error.refusal(record, NO_TIME)
        self.refused += 1
        self.on_refusal(place, refusal)
        return Checked(record, fields, refusal)


def _refuse_other_formats(name: str, first_line: bytes) -> None:
    if first_line in (b"[", b"{") or first_line.startswith(b"[{"):
        raise UnusableInputError(
            f"{name}: this is one JSON document, and events are read as JSON Lines, one object a line; "
            "`jq -c '.[]'` converts an array"
        )
