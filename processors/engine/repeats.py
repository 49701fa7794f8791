"""Tells an event that an agent has had before, by its `id` or by its place in a file that was sent."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from trackrecord.schemas.entries import DIGEST_BYTES, AgentEvent

MAX_FILES = 100
_SHARDS = 32
_CONTENT_BYTES = 2
_UNKNOWN = bytes(_CONTENT_BYTES)
_ROW = np.dtype([("id", f"V{DIGEST_BYTES}"), ("content", f"V{_CONTENT_BYTES}")])
_IDS_A_STRETCH = 500


def _content(event: AgentEvent) -> bytes:
    return (event.content % 0xFFFF + 1).to_bytes(_CONTENT_BYTES) if event.content else _UNKNOWN


class Repeats(Struct, omit_defaults=True):
    """A set of ids takes eleven bytes an id this way, an eighth of what Python's own takes."""

    shards: dict[int, bytearray] = {}
    """The ids' digests, oldest first, split by their first byte to keep each search short."""
    order: bytearray = bytearray()
    """Each id's shard, oldest first."""
    files: dict[bytes, int] = {}
    """How far each sending of files has come. It covers files with more events than there are ids."""
    contents: dict[int, bytearray] = {}
    """A checksum for each of a shard's newest ids. Those that an earlier release stored have none."""
    dropped: int = 0
    """How many ids have passed the horizon."""
    rows: bytes = b""
    """Only when stored: each id and its checksum, oldest first, so that new ids leave the rest in place."""

    def packed(self) -> "Repeats":
        """The form to store."""
        if self.dropped + len(self.order) < _IDS_A_STRETCH:
            return self
        return Repeats(files=self.files, dropped=self.dropped, rows=self._rows())

    def _rows(self) -> bytes:
        shards = sorted(self.shards.items())
        contents = b"".join(
            self.contents.get(number, b"").rjust(len(shard) // DIGEST_BYTES * _CONTENT_BYTES, b"\0")
            for number, shard in shards
        )
        rows = np.empty(len(self.order), _ROW)
        places = np.frombuffer(bytes(self.order), np.uint8).argsort(kind="stable")
        rows["id"][places] = np.frombuffer(b"".join(shard for _, shard in shards), _ROW["id"])
        rows["content"][places] = np.frombuffer(contents, _ROW["content"])
        return rows.tobytes()

    def unpack(self) -> None:
        if not self.rows:
            return
        order = np.frombuffer(self.rows, np.uint8)[:: _ROW.itemsize] % _SHARDS
        rows = np.frombuffer(self.rows, _ROW)[order.argsort(kind="stable")]
        self.order, self.rows, start = bytearray(order.tobytes()), b"", 0
        ids, contents = rows["id"].tobytes(), rows["content"].tobytes()
        for number, end in enumerate(np.bincount(order).cumsum().tolist()):
            self.shards[number] = bytearray(ids[start * DIGEST_BYTES : end * DIGEST_BYTES])
            self.contents[number] = bytearray(contents[start * _CONTENT_BYTES : end * _CONTENT_BYTES])
            start = end

    def stretches(self) -> Iterator[tuple[int, bytes]]:
        """Each whole five hundred of the stored rows, with the number of its first."""
        starts = range(-self.dropped % _IDS_A_STRETCH, len(self.order) - _IDS_A_STRETCH + 1, _IDS_A_STRETCH)
        rows, size = self._rows() if starts else b"", _ROW.itemsize
        for start in starts:
            yield self.dropped + start, rows[start * size : (start + _IDS_A_STRETCH) * size]

    def is_repeat(self, event: AgentEvent, horizon: int, overflow: dict[str, int]) -> bool:
        """Also remembers the event."""
        return self.recall(event, horizon, overflow) != "new"

    def recall(
        self, event: AgentEvent, horizon: int, overflow: dict[str, int]
    ) -> Literal["new", "repeat", "conflict"]:
        """Remembers the event if it is new. In a conflict, a different event has had its id."""
        if event.sent is not None and self._was_sent(*event.sent, overflow):
            return "repeat"
        if not event.id:
            return "new"
        number = event.id[0] % _SHARDS
        shard = self.shards.get(number)
        if shard is None:
            shard = self.shards[number] = bytearray()
        elif (found := shard.find(event.id)) >= 0:
            return (
                "conflict" if self._differs(event, number, (len(shard) - found) // DIGEST_BYTES) else "repeat"
            )
        shard += event.id
        if (contents := self.contents.get(number)) is not None:
            contents += _content(event)
        elif event.content:
            self.contents[number] = bytearray(_content(event))
        order = self.order
        order.append(number)
        while len(order) > horizon:
            shard, contents = self.shards[order[0]], self.contents.get(order[0])
            if contents and len(contents) // _CONTENT_BYTES == len(shard) // DIGEST_BYTES:
                del contents[:_CONTENT_BYTES]
            del shard[:DIGEST_BYTES], order[0]
            self.dropped += 1
        return "new"

    def _differs(self, event: AgentEvent, shard: int, from_end: int) -> bool:
        contents = self.contents.get(shard, b"")
        start = len(contents) - from_end * _CONTENT_BYTES
        if start < 0 or not event.content:
            return False
        return contents[start : start + _CONTENT_BYTES] not in (_UNKNOWN, _content(event))

    def _was_sent(self, files: bytes, number: int, overflow: dict[str, int]) -> bool:
        reached = self.files.get(files, 0)
        # Only an unbroken series counts: a sending that broke off may have left a hole.
        if number == reached + 1:
            self.files[files] = number
            if len(self.files) > MAX_FILES:
                del self.files[next(iter(self.files))]
                overflow["sent_files"] = overflow.get("sent_files", 0) + 1
        return number <= reached
