"""One host's topics, driven from outside: events go in, and the broker's clock dates what comes out."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from aiokafka.partitioner import murmur2
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed.hosts.folding import SETTINGS
from benchmarks.speed.workload import Event, is_comparable
from trackrecord.schemas.entries import partition_of
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka import layout
from trackrecord.streams.kafka.admin import connect

BROKER = {"log.message.timestamp.type": "LogAppendTime"}
_PARTITIONS = range(SETTINGS.partitions)
_PATIENCE_S = 1_800


def _probes() -> list[Event]:
    """Commands for unknown agents, one for each way from an input partition to a ledger partition."""
    ways: dict[tuple[int, int], Event] = {}
    names = (f"probe-{number}" for number in itertools.count())
    while len(ways) < len(_PARTITIONS) ** 2:
        name = next(names)
        way = (murmur2(name.encode()) & 0x7FFFFFFF) % len(_PARTITIONS), partition_of(name, len(_PARTITIONS))
        command = {"type": "command", "agent": name, "action": "retire_agent"}
        ways[way] = Event(name.encode(), msgspec.json.encode(command))
    return list(ways.values())


def _appended(message: Any) -> float:
    # The broker cuts its clock to whole milliseconds.
    return float(message.timestamp()[1] + 0.5) / 1_000


class Trial:
    def __init__(self, broker: str, prefix: str) -> None:
        self.broker, self.prefix, self.topics = broker, prefix, Topics(prefix)
        asyncio.run(self._create_topics())
        self._probes = _probes()
        self._bulk = self._producer(linger_ms=50)
        self._prompt = self._producer(linger_ms=0)
        self._dead_letters = self._consumer([self.topics.dead_letters])

    async def _create_topics(self) -> None:
        settings, topics = (
            SETTINGS.model_copy(update={"broker": self.broker, "prefix": self.prefix}),
            self.topics,
        )
        async with connect(settings) as admin:
            await layout.ensure(
                admin, settings, [topics.outcomes, topics.alerts, topics.patterns, topics.dead_letters]
            )

    def _producer(self, linger_ms: int) -> Producer:
        producer = Producer(
            {
                "bootstrap.servers": self.broker,
                "enable.idempotence": True,
                "compression.type": "lz4",
                "linger.ms": linger_ms,
                "socket.nagle.disable": True,
                "queue.buffering.max.messages": 0,
                # Java's. With librdkafka's own, each input partition would feed just one ledger partition.
                "partitioner": "murmur2_random",
                "log_level": 0,
            }
        )
        producer.list_topics(self.topics.outcomes)
        return producer

    def _consumer(self, topics: list[str], *, to_the_end: bool = False) -> Consumer:
        consumer = Consumer(
            {
                "bootstrap.servers": self.broker,
                "group.id": "unused",
                "enable.auto.commit": False,
                "enable.partition.eof": to_the_end,
                "fetch.queue.backoff.ms": 10,
            }
        )
        consumer.assign(
            [TopicPartition(t, number, OFFSET_BEGINNING) for t in topics for number in _PARTITIONS]
        )
        return consumer

    def close(self) -> None:
        self._dead_letters.close()

    def drain(self, events: Sequence[Event], check_alive: Callable[[], None]) -> float:
        """Writes them as fast as Kafka takes them. Returns the seconds until the host has answered all."""
        began = time.time()
        self._answered_at(events, check_alive)
        # What the agents hand to the fleet's state goes into the ledger behind the first probes.
        return self._answered_at([], check_alive) - began

    def _answered_at(self, events: Sequence[Event], check_alive: Callable[[], None]) -> float:
        began = time.time()
        for key, value in itertools.chain(events, self._probes):
            self._bulk.produce(self.topics.outcomes, value, key)
        self._bulk.flush()
        # Each probe is refused with a dead letter, once all before it has been folded.
        waiting: set[bytes | None] = {probe.key for probe in self._probes}
        ended = began
        while waiting:
            check_alive()
            if time.time() - began > _PATIENCE_S:
                raise SystemExit(f"{self.prefix} did not finish within {_PATIENCE_S} s")
            if (message := self._dead_letters.poll(0.5)) is not None and message.key() in waiting:
                waiting -= {message.key()}
                ended = max(ended, _appended(message))
        return ended

    def pace(self, events: Sequence[Event], rate: int) -> list[float]:
        """Returns when each was sent."""
        began, sent = time.time(), []
        for number, (key, value) in enumerate(events):
            time.sleep(max(0, began + number / rate - time.time()))
            sent.append(time.time())
            self._prompt.produce(self.topics.outcomes, value, key)
        self._prompt.flush()
        return sent

    def _read(self, topics: list[str]) -> Iterator[Any]:
        consumer, ended = self._consumer(topics, to_the_end=True), set[object]()
        while len(ended) < len(topics) * len(_PARTITIONS):
            for message in consumer.consume(1_000, 0.05):
                if message.error():
                    ended.add((message.topic(), message.partition()))
                else:
                    yield message
        consumer.close()

    def outputs(self) -> dict[bytes, float]:
        """Each comparable output, with the time at which it reached its topic."""
        topics, probes = self.topics, {probe.key for probe in self._probes}
        arrived: dict[bytes, float] = {}
        for message in self._read([topics.alerts, topics.patterns, topics.dead_letters]):
            if message.value() and is_comparable(message.key()) and message.key() not in probes:
                arrived.setdefault(message.value(), _appended(message))
        return arrived

    def stored_bytes(self) -> int:
        """Of the worker's checkpoints, as compaction leaves them."""
        return sum({m.key(): len(m.value() or b"") for m in self._read([self.topics.checkpoints])}.values())
