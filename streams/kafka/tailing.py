"""Follows an output topic, dropping the repeats that a worker's crash leaves in it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition

from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.schemas.published import output_in
from trackrecord.schemas.settings import Settings
from trackrecord.streams.kafka.admin import connect
from trackrecord.streams.kafka.connection import consumer
from trackrecord.streams.kafka.errors import NotSetUpError

log = logging.getLogger(__name__)

MAX_IDS = 200_000


def _ours(record: ConsumerRecord) -> dict[str, Any] | None:
    if event := output_in(record.value):
        return event
    log.warning(
        "%s[%d]@%d is no output of a worker, and is passed over",
        record.topic,
        record.partition,
        record.offset,
    )
    return None


async def tail(
    settings: Settings,
    topic: str,
    *,
    from_start: bool,
    follow: bool,
    on_missing: Callable[[], None] = lambda: None,
) -> AsyncIterator[dict[str, Any]]:
    """Yields each event once. Without `follow` it ends at the topic's present end."""
    async with connect(settings) as admin:
        if not (found := await admin.describe([topic])):
            if not follow:
                raise NotSetUpError(f"there is no topic {topic}: check --prefix, or start a worker")
            on_missing()
            from_start = True
        while not found:
            await asyncio.sleep(0.5)
            found = await admin.describe([topic])
    partitions = [TopicPartition(topic, number) for number in range(found[topic].partitions)]
    seen = RecentIds(MAX_IDS)
    async with consumer(settings, auto_offset_reset="earliest" if from_start else "latest") as client:
        client.assign(partitions)
        ends = await client.end_offsets(partitions)
        while follow or any([await client.position(p) < end for p, end in ends.items()]):
            fetched = await client.getmany(timeout_ms=200)
            for record in sorted(
                (r for records in fetched.values() for r in records), key=lambda r: r.timestamp
            ):
                if record.value is not None and (event := _ours(record)) and seen.add(event["id"]):
                    yield event
