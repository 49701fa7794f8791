"""A partition's fold together with its place in the ledger. Workers and followers share it."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from typing import Self
from zlib import crc32

from trackrecord.processors.engine.declarations import FeatureError
from trackrecord.processors.engine.partition_records import Folded
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry, Refusal, key_of, partition_of, salvage, topic_source
from trackrecord.schemas.outputs import Tombstone
from trackrecord.streams.kafka.errors import DataLostError
from trackrecord.streams.state.checkpoints import Cursor, Marks, Place, Value, load

_BREATHE_EVERY_S = 0.05


class Position:
    may_lack_features = False
    """A follower that folded on without a feature would show what no worker has."""

    def __init__(self, number: int, ledger: str, partition: Partition, place: Place) -> None:
        self.number = number
        self.ledger = ledger
        """The ledger topic's id."""
        self.topic, self.partitions = "ledger", 1
        """Its name and size. A host that folds on from here sets them."""
        self.partition = partition
        self.place = place
        """The next record to fold."""
        self.manifest: dict[str, Value] = {}
        """Each agent's state as of the last checkpoint."""
        self.changed: dict[str, Place] = {}
        """Where each agent last changed, if that was since."""
        self.received: float | None = None
        """When the last entry folded had been received."""
        self.handed: dict[int, Marks] = {}
        """The marks that each partition has once it has taken all that this one has handed to it."""
        self.handing = place.epoch
        """Names those marks. It changes only when offsets are used again, not when they are folded again."""
        self.outputs = 0
        """A checksum of the ids of all outputs and notices, by which a standby knows that it folds alike."""

    @classmethod
    async def restored(
        cls, number: int, ledger: str, cursor: Cursor | None, records: Mapping[bytes, bytes]
    ) -> Self:
        if cursor is None:
            return cls(number, ledger, Partition(), Place(0, 0))
        position = cls(number, cursor.ledger, Partition(cursor.shared), cursor.place)
        position.manifest, position.handed = cursor.manifest, cursor.handed
        position.outputs = cursor.outputs
        if cursor.handing is not None:
            position.handing = cursor.handing
        for count, (key, value) in enumerate(cursor.manifest.items(), 1):
            position.partition.load(key, load(records, number, value))
            if not count % 50:
                await asyncio.sleep(0)
        return position

    def check_ledger(self, topic: str, ledger: str) -> None:
        if ledger and self.ledger and ledger != self.ledger:
            raise DataLostError(f"the topic {topic} was deleted and made again since the last checkpoint")

    def skip_to(self, offset: int) -> None:
        """Past offsets that hold no record."""
        self.place = Place(self.place.epoch, offset)

    def fold(self, record: bytes | None) -> tuple[Folded, Place]:
        """The record at `place`. Returns what came of it, and where it was."""
        entries = self._entries(record)
        return self._moved(entries, self.partition.fold(entries))

    async def fold_gently(self, record: bytes | None) -> tuple[Folded, Place]:
        """The same, and lets other tasks run: new rules for 10,000 agents take many seconds."""
        entries, breathed = self._entries(record), time.monotonic()
        steps = self.partition.steps(entries)
        while (folded := next(steps)) is None:
            if time.monotonic() - breathed > _BREATHE_EVERY_S:
                await asyncio.sleep(0)
                breathed = time.monotonic()
        return self._moved(entries, folded)

    def _entries(self, record: bytes | None) -> list[Entry]:
        if not self.may_lack_features:
            for name, why in self.partition.lineup.lacking.items():
                raise FeatureError(
                    f"the workers run the feature {name}, and {why}: install what they have. "
                    "If it was taken from them too, try again once they have restarted"
                )
        entries, fault = salvage(record)
        if fault:
            now = self.partition.shared.clock
            refusal = Refusal(time=now, reason=f"set aside, since it cannot be read: {fault}"[:500])
            entries.append(Entry(refusal, now, self._source(".unreadable"), self.place.offset))
        return entries

    def _moved(self, entries: list[Entry], folded: Folded) -> tuple[Folded, Place]:
        place = self.place
        self.changed |= dict.fromkeys(folded.changed, place)
        ids = [each.pattern_id if isinstance(each, Tombstone) else each.id for each in folded.outputs]
        self.outputs = crc32("".join(ids + [each.alert.id for each in folded.notices]).encode(), self.outputs)
        self.skip_to(place.offset + 1)
        self.received = entries[-1].received if entries else self.received
        for number, entry in self.addressed(folded, place):
            self.handed.setdefault(number, {})[entry.source] = entry.offset, entry.index
        return folded, place

    def _source(self, kind: str = "") -> str:
        return topic_source(self.topic, f"{self.ledger[:12]}.{self.handing}{kind}", self.number)

    def addressed(self, folded: Folded, place: Place) -> Iterator[tuple[int, Entry]]:
        """What a fold hands on, and to whom. Its source is its origin, so the marks drop a repeat."""
        for index, body in enumerate(folded.handed):
            entry = Entry(body, time.time(), self._source(), place.offset, index)
            yield partition_of(key_of(body), self.partitions), entry
        for came in folded.renamed:
            # A source of its own: it is in no order with what the intake sends there directly.
            start, _, number = came.source.rpartition("/")
            source = f"{start}.via{self.number}/{number}"
            entry = Entry(came.body, came.received, source, came.offset, came.index)
            yield partition_of(key_of(came.body), self.partitions), entry
