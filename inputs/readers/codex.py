"""Codex's session files (rollouts). A turn is a run, and nothing in the file judges it.

Lines are `{timestamp, type, payload}`. Early releases wrote a header and then the API's items bare, and the
first ones a single document, `{session, items}`.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.readers import BadRecordError, Fields, RecordReader, Source, Translated
from trackrecord.inputs.readers.codex_session import Session
from trackrecord.inputs.session_clock import elapsed, time_of
from trackrecord.inputs.untyped import mapping, name

_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "token_usage_record", "compacted")
_HEADER = frozenset({"id", "timestamp", "instructions"})
_UUID_LENGTH = 36
_COPIED_WITHIN_S = 5


def _is_header(record: Fields) -> bool:
    return _HEADER <= record.keys() <= _HEADER | {"git"}


class Codex(RecordReader):
    format = "a Codex session"
    why_empty = "no turn of a session is in it"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._session: Session | None = None
        self._just_opened: float | None = None
        """The time of the line before, if that opened a session."""

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        if record.get("type") in _LINES:
            return isinstance(record.get("payload"), dict) and "timestamp" in record
        return _is_header(record) or ("items" in record and _is_header(mapping(record.get("session"))))

    def take(self, record: Fields) -> Iterator[Translated]:
        kind, payload = name(record.get("type")), record.get("payload")
        opened, self._just_opened = self._just_opened, None
        if "session" in record and "items" in record:
            for each in (mapping(record["session"]), *blocks(record["items"])):
                yield from self.take(each)
        elif kind in _LINES and not isinstance(payload, dict):
            yield BadRecordError("should be an object in a line of a Codex session", "payload")
        elif kind == "session_meta" or _is_header(record):
            yield from self._open(mapping(payload) or record, time_of(record.get("timestamp")), opened)
        elif isinstance(payload, dict):
            yield from self._current().take(kind, payload, record)
        elif kind:
            yield from self._current().take("response_item", record, record)

    def finish(self) -> Iterator[Fields]:
        if self._session is not None:
            yield from self._session.finish(time.time())

    def _open(self, meta: Fields, at: float | None, opened: float | None) -> Iterator[Fields]:
        """A fork's copy starts with its parent's first line. Any other starts the next of joined files."""
        session, since = self._session, elapsed(opened, at)
        if session and session.thread == meta.get("id"):
            return
        self._just_opened = at
        is_older = (elapsed(time_of(meta.get("timestamp")), opened) or 0) > 0
        follows = is_older and since is not None and since < _COPIED_WITHIN_S
        if session and (follows or (session.copying and session.parent == meta.get("id"))):
            session.copies_from(at)
        else:
            yield from self.finish()
            self._session = Session(self.source, meta, at)

    def _current(self) -> Session:
        if self._session is None:
            # The file's start is missing, but its name ends in the thread's id.
            thread = Path(self.source.name).name.partition(".")[0][-_UUID_LENGTH:]
            self._session = Session(self.source, {"id": thread}, None)
        return self._session


READER = Codex
