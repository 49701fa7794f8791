"""Takes a checkpoint of a position, and writes it in the one order that is safe."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from aiokafka import AIOKafkaProducer
from aiokafka.structs import RecordMetadata

from trackrecord.streams.kafka.connection import delivered, sending
from trackrecord.streams.state.checkpoints import Cursor, Place, Records, agent_records, cursor_records, stale
from trackrecord.streams.state.pieces import pieces_of
from trackrecord.streams.state.position import Position

_IN_FLIGHT_BYTES = 8_000_000


@dataclass
class Checkpoint:
    position: Position
    cursor: Cursor
    changed: dict[str, Place]
    agents: Records
    cursor_records: Records


async def take(position: Position) -> Checkpoint:
    """Nothing may be folded into the position until this returns."""
    manifest = dict(position.manifest)
    agents: Records = {}
    for count, (key, place) in enumerate(position.changed.items(), 1):
        if (agent := position.partition.agents.get(key)) is None:
            manifest.pop(key, None)
            continue
        manifest[key], records = agent_records(
            position.number, key, place, agent.snapshot(), [*pieces_of(agent)], manifest.get(key)
        )
        agents |= records
        if not count % 20:
            await asyncio.sleep(0)
    shared, in_order = position.partition.shared, dict(sorted(manifest.items()))
    cursor = Cursor(
        position.ledger, position.place, shared, in_order, position.handed, position.handing, position.outputs
    )
    return Checkpoint(
        position, cursor, dict(position.changed), agents, cursor_records(position.number, cursor)
    )


async def write(
    checkpoint: Checkpoint,
    stored: set[bytes],
    producer: AIOKafkaProducer,
    topic: str,
    before_send: Callable[[], None] = lambda: None,
) -> int:
    """`stored` holds the keys known to be in the topic, and is kept so. Returns the last offset written.

    It may be cancelled or fail at any point: the checkpoint before it stays whole until this one is.
    """
    position, last = checkpoint.position, -1

    async def send(records: Iterable[tuple[bytes, bytes | None]]) -> None:
        nonlocal last
        sends: list[asyncio.Future[RecordMetadata]] = []
        size = 0
        for key, value in records:
            before_send()
            async with sending("a checkpoint"):
                if size > _IN_FLIGHT_BYTES:
                    await delivered(sends)
                    sends, size = [], 0
                sends.append(await producer.send(topic, value, key, partition=position.number))
                size += len(value or key)
        async with sending("a checkpoint"):
            await delivered(sends)
        last = sends[-1].result().offset if sends else last

    stored.update(checkpoint.agents, checkpoint.cursor_records)
    await send(checkpoint.agents.items())
    await send(checkpoint.cursor_records.items())
    position.manifest = checkpoint.cursor.manifest
    position.changed = {key: at for key, at in position.changed.items() if checkpoint.changed.get(key) != at}
    deleted = stale(stored, checkpoint.cursor)
    await send((key, None) for key in deleted)
    stored.difference_update(deleted)
    return last
