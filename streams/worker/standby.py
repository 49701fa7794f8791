"""Holds other workers' partitions as of their last checkpoints, so that taking one over needs no restore.

It folds the ledger up to each new cursor and never beyond, and sends nothing: the owner has delivered all
that a cursor covers. A fold that did not give the owner's counts and outputs is replaced by the checkpoint.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.kafka.reading import Reader
from trackrecord.streams.state.checkpoints import Cursor, Records, is_cursor, is_ours, latest_cursor
from trackrecord.streams.state.restoring import read_checkpoint
from trackrecord.streams.worker.owned import Owned, OwnedPartitions

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1
_STEP_S = 2
_FRESH_S = 120
"""One that was last level before this may have fallen behind the ledger's retention."""


@dataclass
class _Held:
    position: Owned
    records: Records
    """The changelog, with only the cursors' values."""
    level_at: float = field(default_factory=time.monotonic)


class Standby:
    def __init__(self, topics: Topics, partitions: int, owned: OwnedPartitions, reads: Reader) -> None:
        """`reads` is its own, or the owned partitions would wait for it."""
        self._topics, self._partitions, self._owned, self._reads = topics, partitions, owned, reads
        self._held: dict[int, _Held] = {}
        """Only those that stand at a checkpoint."""
        self._in_hand: set[int] = set()
        """One that was held, and is on its way to the next."""
        self._stepping = asyncio.Lock()

    @property
    def count(self) -> int:
        return len(self._held.keys() | self._in_hand)

    async def run(self, is_serving: Callable[[], bool]) -> None:
        said: list[int] = []
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            for number in range(self._partitions):
                if number in self._owned.by_number:
                    self._held.pop(number, None)
                elif is_serving():
                    self._in_hand = {number} & self._held.keys()
                    try:
                        async with self._stepping:
                            await self._step(number)
                    except (BrokerError, KafkaError) as error:
                        log.warning("not standing by for ledger partition %d for now: %s", number, error)
                    self._in_hand = set()
            if said != (said := sorted(self._held)):
                log.info("standing by for ledger partitions %s", said)

    async def pause(self) -> None:
        """In a rebalance: waits a little for the partition in hand, which otherwise has to be restored."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STEP_S), self._stepping:
                pass

    def hand_over(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            held = self._held.pop(number, None)
            if held and number not in self._owned.by_number and time.monotonic() - held.level_at < _FRESH_S:
                held.position.stored = set(held.records)
                self._owned.by_number[number] = held.position
                log.info("taking over ledger partition %d without a restore", number)

    async def _step(self, number: int) -> None:
        changelog = TopicPartition(self._topics.checkpoints, number)
        span = await self._reads.span(changelog)
        if (held := self._held.pop(number, None)) is None or not await self._follow(held, changelog, span):
            held = None
            cursor, records = await read_checkpoint(self._reads, self._topics, number)
            if cursor is None:
                return
            cursors = {key: value if is_cursor(key) else b"" for key, value in records.items()}
            held = _Held(await self._owned.loaded(number, cursor, records), cursors)
        held.position.written_to, held.level_at = span.stop - 1, time.monotonic()
        self._held[number] = held

    async def _follow(self, held: _Held, changelog: TopicPartition, span: range) -> bool:
        """False if it no longer stands at the highest checkpoint."""
        has_new_cursor = False
        async for record in self._reads.read(changelog, range(held.position.written_to + 1, span.stop)):
            if record.value is None:
                held.records.pop(record.key, None)
            elif is_ours(record.key):
                held.records[record.key] = record.value if is_cursor(record.key) else b""
                has_new_cursor |= is_cursor(record.key)
        if not has_new_cursor:
            return True
        cursor = latest_cursor(held.records, changelog.partition)
        return cursor is not None and await self._fold_to(held.position, cursor)

    async def _fold_to(self, position: Owned, cursor: Cursor) -> bool:
        ledger = TopicPartition(position.topic, position.number)
        offsets = range(position.place.offset, cursor.place.offset)
        async with contextlib.aclosing(self._reads.read(ledger, offsets)) as records:
            async for record in records:
                # With a feature that only the owner has, its state would fall behind unnoticed.
                if record.offset != position.place.offset or position.partition.lineup.lacking:
                    return False
                await position.fold_gently(record.value)
                await asyncio.sleep(0)
        ours = position.ledger, position.place, position.partition.shared, position.handed, position.outputs
        if ours != (cursor.ledger, cursor.place, cursor.shared, cursor.handed, cursor.outputs):
            log.info("ledger partition %d folded otherwise here, and is read again", position.number)
            return False
        position.manifest, position.changed, position.checkpointed = cursor.manifest, {}, cursor.place
        return not position.partition.lineup.lacking
