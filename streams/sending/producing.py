"""Publishes events to the input topics, and commands with their answers."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer

from trackrecord.inputs.checking import check
from trackrecord.inputs.sending import Record
from trackrecord.processors.engine.partition_records import Receipt
from trackrecord.schemas.entries import FLEET_ACTIONS, FLEET_KEY, digest, partition_of
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import SENT_HEADER, Topics
from trackrecord.streams.follower import follower
from trackrecord.streams.kafka import layout
from trackrecord.streams.kafka.admin import connect
from trackrecord.streams.kafka.connection import delivered, producer, sending

_IN_FLIGHT = 5_000


class Sender:
    def __init__(self, client: AIOKafkaProducer, settings: Settings) -> None:
        self._client = client
        self._topics = Topics(settings.prefix)
        self._settings = settings
        self._sends: list[asyncio.Future[object]] = []

    def apart(self) -> "Sender":
        """Another sender on the same connection, whose `flush` waits for its own records alone."""
        return Sender(self._client, self._settings)

    async def send(self, record: Record, topic: str | None = None) -> None:
        """All of an agent's events go to one partition of one topic, which keeps their order."""
        if topic is None:
            confined = record.is_command and self._settings.confine_commands
            topic = self._topics.commands if confined else self._topics.outcomes
        key = None if record.agent is None else self._settings.key_of(record.agent).encode()
        headers = [(SENT_HEADER, record.sent)] if record.sent else []
        async with sending("the events"):
            self._sends.append(await self._client.send(topic, record.value, key, headers=headers))
        if len(self._sends) >= _IN_FLIGHT:
            await self.flush()

    async def flush(self) -> None:
        sends, self._sends = self._sends, []
        async with sending("the events"):
            await delivered(sends)


@contextlib.asynccontextmanager
async def sender(settings: Settings) -> AsyncIterator[Sender]:
    """All is delivered when it closes without an error. It creates the input topics if they are missing."""
    async with connect(settings) as admin:
        await layout.ensure_inputs(admin, settings)
    most = settings.max_record_bytes + layout.HEADROOM_BYTES
    async with producer(
        settings, compressed=True, max_request_size=most, max_batch_size=131_072, linger_ms=5
    ) as client:
        sends = Sender(client, settings)
        yield sends
        await sends.flush()


def as_events(commands: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each with an id, by which its answer is known. One that is bad raises before any is sent."""
    events = [{"type": "command", "id": uuid.uuid4().hex, **fields} for fields in commands]
    for event in events:
        check(dict(event), "command")
    return events


async def command(
    settings: Settings, commands: Sequence[Mapping[str, Any]], patience: float
) -> list[Receipt | None]:
    """Sends commands, and follows the ledger for each one's answer: None if no worker took it in time."""
    events = as_events(commands)
    receipts: dict[bytes, Receipt | None] = {digest(event["id"]): None for event in events}
    async with follower(settings) as following:
        # Order holds only within a topic, and "send, then promote" must see what was sent.
        await following.await_intake(patience)
        for agent in dict.fromkeys(event["agent"] for event in events):
            await following.follow_agent(agent)
        if any(event["action"] in FLEET_ACTIONS for event in events):
            await following.follow([partition_of(FLEET_KEY, following.ledger.partitions)])
        async with sender(settings) as sends:
            for event in events:
                await sends.send(
                    Record(event["agent"], True, json.dumps(event).encode()), following.topics.commands
                )
        deadline = time.monotonic() + patience
        while None in receipts.values() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            for folded in await following.catch_up():
                receipts |= {r.id: r for r in folded.receipts if r.id in receipts and receipts[r.id] is None}
    return list(receipts.values())
