"""The ledger partitions that this worker owns: folding them, publishing what comes of it, checkpointing.

For the packs in hand: fold them, send the outputs, await their delivery. A checkpoint is taken only
between such steps, and never after one that failed, so whatever a checkpoint covers has been delivered.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition

from trackrecord.schemas.entries import Entry
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.outputs import Output
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.batches import send_all
from trackrecord.streams.kafka.connection import delivered, sending
from trackrecord.streams.kafka.reading import Reader
from trackrecord.streams.notify.topic_outbox import TopicOutbox
from trackrecord.streams.state import checkpointing
from trackrecord.streams.state.checkpoints import (
    Cursor,
    IncompleteCheckpointError,
    Place,
    Records,
    latest_cursor,
)
from trackrecord.streams.state.garbage import long_lived
from trackrecord.streams.state.ledger import Ledger, check_position
from trackrecord.streams.state.noting import note
from trackrecord.streams.state.position import Position
from trackrecord.streams.state.restoring import read_checkpoint
from trackrecord.streams.worker.late_updates import LateUpdates

log = logging.getLogger(__name__)

_OUTPUTS_AT_ONCE = 5_000


class Pack(NamedTuple):
    partition: int
    offset: int
    record: bytes | None


class Owned(Position):
    may_lack_features = True
    wanted = 0
    """The next offset that the consumer may hand to the Faust agent."""
    stored: set[bytes]
    gaps: dict[int, int]
    """Stretches ahead that hold no record, as their ends by their starts."""
    checkpointed: Place
    written_to = -1
    """The changelog offset at which our last checkpoint ends."""
    moved_at = 0.0


class OwnedPartitions:
    def __init__(
        self,
        topics: Topics,
        ledger_id: str,
        ledger: Ledger,
        producer: AIOKafkaProducer,
        reader: Reader,
        before_send: Callable[[], None],
        session_timeout: float = 6,
        outbox: TopicOutbox | None = None,
    ) -> None:
        self._outbox = outbox
        self._late = LateUpdates(session_timeout)
        self._topics = topics
        self._ledger_id = ledger_id
        self._ledger = ledger
        self._producer = producer
        self._reader = reader
        self._before_send = before_send
        self._between_packs = asyncio.Lock()
        self._one_checkpoint = asyncio.Lock()
        self._broken = False
        self.by_number: dict[int, Owned] = {}
        """Only those that are wholly restored."""
        self.is_checkpoint_due = False
        """The rules have dropped a feature that we lack. Followers that lack it too wait for a checkpoint."""
        self.checkpoints = 0
        self.batches = 0
        self.records = 0
        self.dead_letters: Counter[str] = Counter()

    def keep_only(self, numbers: Collection[int]) -> None:
        self.by_number = {number: owned for number, owned in self.by_number.items() if number in numbers}

    def written_to(self, number: int) -> int:
        return self.by_number[number].written_to if number in self.by_number else -1

    async def restore(self, numbers: list[int], records: Mapping[int, Records]) -> dict[int, Owned]:
        """What `by_number` should become. A fold that we hold is kept: it is right as far as it has come."""
        restored = {}
        for number in numbers:
            owned, stored = self.by_number.get(number), records[number]
            if owned is None:
                cursor, stored = await self._whole(number, stored)
                owned = await self.loaded(number, cursor, stored)
            owned.stored.update(stored)
            restored[number] = owned
        async with self._between_packs:
            for owned in restored.values():
                owned.wanted, owned.moved_at = owned.place.offset, time.monotonic()
        await self.check_positions(restored.values())
        return restored

    async def loaded(self, number: int, cursor: Cursor | None, records: Records) -> Owned:
        with long_lived():
            owned = await Owned.restored(number, self._ledger_id, cursor, records)
        owned.topic, owned.partitions = self._ledger.topic, self._ledger.partitions
        owned.check_ledger(self._ledger.topic, self._ledger_id)
        owned.stored, owned.gaps, owned.checkpointed = set(), {}, owned.place
        return owned

    async def _whole(self, number: int, records: Records) -> tuple[Cursor | None, Records]:
        """Compaction can overtake a reading, and a rebalance can cut one short."""
        with contextlib.suppress(IncompleteCheckpointError):
            if (cursor := latest_cursor(records, number)) is not None:
                return cursor, records
        return await read_checkpoint(self._reader, self._topics, number)

    async def pass_gap(self, owned: Owned, offset: int) -> bool:
        """True if the offsets from `wanted` up to this one hold no record."""
        between = range(owned.wanted, offset)
        if not between or not await self._reader.is_gap(TopicPartition(owned.topic, owned.number), between):
            return False
        owned.gaps[between.start] = offset
        return owned.wanted == between.start

    async def check_positions(self, partitions: Iterable[Owned]) -> None:
        topic = self._ledger.topic
        positions = {TopicPartition(topic, owned.number): owned.wanted for owned in partitions}
        spans = await self._reader.spans_reaching(positions)
        for partition, position in positions.items():
            check_position(topic, partition.partition, position, spans[partition])

    async def fold(self, packs: Iterable[Pack]) -> None:
        """Several at once share one wait for Kafka, so that a worker that is behind gains on the ledger."""
        async with self._between_packs:
            if self._broken:
                return
            # Stays set if anything below raises or is cancelled.
            self._broken = True
            outputs: list[Output] = []
            notices: list[Notice] = []
            handed: dict[int, list[Entry]] = {}
            moved = []
            for number, offset, record in packs:
                owned = self.by_number.get(number)
                if owned is None or offset < owned.place.offset:
                    continue
                owned.skip_to(owned.gaps.pop(owned.place.offset, owned.place.offset))
                if offset != owned.place.offset:
                    # Faust dropped a record from its queue. The consumer goes back for it.
                    owned.wanted = owned.place.offset
                    continue
                lacked = bool(owned.partition.lineup.lacking)
                folded, place = await owned.fold_gently(record)
                self.is_checkpoint_due |= lacked and not owned.partition.lineup.lacking
                outputs += folded.outputs
                notices += folded.notices
                for target, entry in owned.addressed(folded, place):
                    handed.setdefault(target, []).append(entry)
                moved.append((owned, owned.received or 0, folded.outputs))
                await asyncio.sleep(0)
            await self._publish(outputs, handed)
            if notices and self._outbox is not None:
                await self._outbox.add(notices)
            self._broken = False
            self.batches += bool(moved)
            self.records += len(moved)
            for owned, received, sent in moved:
                owned.moved_at = time.monotonic()
                self._late.delivered(owned.number, received, sent)

    async def mend_late_updates(self) -> None:
        await self._ledger.append(self._late.requests(self.by_number))

    async def _publish(self, outputs: list[Output], handed: dict[int, list[Entry]]) -> None:
        for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
            note(some := outputs[start : start + _OUTPUTS_AT_ONCE], self.dead_letters, log)
            async with sending("alerts, pattern updates or dead letters"):
                records = map(self._topics.record_of, some)
                await delivered(await send_all(self._producer, records, self._before_send))
        if handed:
            await self._ledger.append(handed)

    async def checkpoint(self, most_changed: float = math.inf) -> None:
        """Of each partition in which at most so many agents have changed."""
        self.is_checkpoint_due = False
        for number in [n for n, owned in self.by_number.items() if len(owned.changed) <= most_changed]:
            await self.checkpoint_one(number)

    async def checkpoint_one(self, number: int) -> None:
        async with self._one_checkpoint:
            async with self._between_packs:
                owned = self.by_number.get(number)
                if owned is None or self._broken or owned.place == owned.checkpointed:
                    return
                checkpoint = await checkpointing.take(owned)
            owned.written_to = await checkpointing.write(
                checkpoint, owned.stored, self._producer, self._topics.checkpoints, self._before_send
            )
            owned.checkpointed = checkpoint.cursor.place
            self.checkpoints += 1
