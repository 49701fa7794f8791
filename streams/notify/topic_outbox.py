"""The outbox on Kafka: one partition that holds the notices, and how far each endpoint has come in them.

With both in one topic, they expire and are lost together, and no group or further right is needed. A notice
that a new owner decided again is in the topic twice, and is passed over the second time.
"""

import asyncio
import contextlib
import logging
import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Sequence

from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition

from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.schemas.entries import FLEET_KEY, Body, Entry, partition_of
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.connection import sending
from trackrecord.streams.kafka.reading import Reader, reader
from trackrecord.streams.state.ledger import Ledger

log = logging.getLogger(__name__)

MAX_IDS = 100_000
_NOTICE, _PLACE = b"notice:", b"place:"


class TopicOutbox:
    def __init__(
        self, settings: Settings, producer: AIOKafkaProducer, ledger: Ledger, before_send: Callable[[], None]
    ) -> None:
        self._settings, self._producer, self._ledger = settings, producer, ledger
        self._before_send = before_send
        self._partition = TopicPartition(Topics(settings.prefix).notices, 0)
        self._made = time.time()
        self._reader: Reader | None = None
        self._reading = asyncio.Lock()
        self._grown = asyncio.Event()
        self._added = 0
        self._forget()

    def _forget(self) -> None:
        self._read_to, self._seen = 0, -1
        self._ids = RecentIds(MAX_IDS)
        self._offsets: list[int] = []
        """Of the notices that are no repeats."""
        self._places: dict[str, int] = {}
        """The offset from which each endpoint goes on."""
        self._given: dict[str, int] = {}
        self._first_of_ours: int | None = None

    async def add(self, notices: Sequence[Notice]) -> None:
        """Returns once they are in the topic."""
        for notice in notices:
            await self._write(_NOTICE + notice.alert.id.encode(), notice.model_dump_json().encode())
        self._added += 1
        self._grown.set()
        self._grown = asyncio.Event()

    async def _write(self, key: bytes, value: bytes) -> None:
        self._before_send()
        async with sending("notices"):
            await self._producer.send_and_wait(self._partition.topic, value, key, partition=0)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """For as long as this worker is the one that sends. Another may have sent since it last was."""
        async with reader(self._settings) as self._reader:
            self._forget()
            await self._catch_up()
            await self.keep_places()
            yield

    async def keep_places(self) -> None:
        """Writes them again, or a dead endpoint's place would expire before the notices that wait for it."""
        for entry in self._settings.notify:
            await self._write(_PLACE + entry.key.encode(), b"%d" % self._place(entry.key))
        if self._reader is not None:
            start = (await self._reader.span(self._partition)).start
            for entry in self._settings.notify:
                self._pass_expired(entry.key, start)
            del self._offsets[: bisect_left(self._offsets, start)]

    def _place(self, endpoint: str) -> int:
        # A new one starts where the topic ended when this worker did: our fold may be ahead of our reading.
        start = self._read_to if self._first_of_ours is None else self._first_of_ours
        return self._places.setdefault(endpoint, start)

    def _pass_expired(self, endpoint: str, start: int) -> None:
        if (
            lost := bisect_left(self._offsets, start) - bisect_left(self._offsets, self._place(endpoint))
        ) > 0:
            log.error("notify %s: %d notices expired from %s first", endpoint, lost, self._partition.topic)
            self._places[endpoint] = start

    async def _catch_up(self) -> None:
        assert self._reader is not None
        async with self._reading:
            if (added := self._added) == self._seen:
                return
            span = (await self._reader.spans_reaching({self._partition: self._read_to}))[self._partition]
            if span.stop < self._read_to:
                log.error("%s has lost its end, and is read again", self._partition.topic)
                self._forget()
            offsets = range(max(span.start, self._read_to), span.stop)
            async with contextlib.aclosing(self._reader.read(self._partition, offsets)) as records:
                async for record in records:
                    self._index(record)
            self._read_to, self._seen = span.stop, added

    def _index(self, record: ConsumerRecord) -> None:
        key, value = record.key or b"", record.value or b""
        if key.startswith(_PLACE) and value.isdigit():
            endpoint = key.removeprefix(_PLACE).decode(errors="replace")
            self._places[endpoint] = max(int(value), self._places.get(endpoint, 0))
        elif key.startswith(_NOTICE) and self._ids.add(key):
            self._offsets.append(record.offset)
            if self._first_of_ours is None and record.timestamp >= int(self._made * 1_000):
                self._first_of_ours = record.offset

    async def next(self, endpoint: str) -> Notice:
        while True:
            grown = self._grown
            await self._catch_up()
            if not (waiting := self.waiting(endpoint)):
                await grown.wait()
                continue
            offset = self._given[endpoint] = self._offsets[-waiting]
            if (notice := await self._at(offset)) is not None:
                return notice
            log.error("notify %s: the notice at offset %d has expired or cannot be read", endpoint, offset)
            await self.done(endpoint)

    async def _at(self, offset: int) -> Notice | None:
        assert self._reader is not None
        async with contextlib.aclosing(
            self._reader.read(self._partition, range(offset, offset + 1))
        ) as records:
            record = await anext(records, None)
        with contextlib.suppress(ValueError):
            return record and Notice.model_validate_json(record.value or b"")
        return None

    async def done(self, endpoint: str) -> None:
        place = self._given[endpoint] + 1
        await self._write(_PLACE + endpoint.encode(), b"%d" % place)
        self._places[endpoint] = max(place, self._place(endpoint))

    def waiting(self, endpoint: str) -> int:
        return (
            len(self._offsets) - bisect_left(self._offsets, self._place(endpoint)) if self._seen >= 0 else 0
        )

    async def tell(self, body: Body) -> None:
        await self._ledger.append(
            {partition_of(FLEET_KEY, self._ledger.partitions): [Entry(body, time.time())]}
        )
