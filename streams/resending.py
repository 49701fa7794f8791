"""Sends refused records again. A dead letter holds only a masked excerpt, so the original is read anew."""

from collections.abc import AsyncIterable, AsyncIterator, Mapping
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from pydantic_core import to_json

from trackrecord.inputs.checking import BadRecordError, check, excerpt, parse
from trackrecord.inputs.sending import Record
from trackrecord.schemas.entries import Order
from trackrecord.schemas.outputs import DeadLetter
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.producing import sender
from trackrecord.streams.reading import Reader, reader

RESENT_STAGES = ("intake", "limit")
"""The others were counted, or were commands that may no longer be wanted."""


async def _original(reads: Reader, letter: DeadLetter) -> ConsumerRecord:
    origin = letter.origin
    assert origin.offset is not None
    partition = TopicPartition(origin.topic, origin.partition)
    if origin.offset in await reads.span(partition):
        for record in [r async for r in reads.read(partition, range(origin.offset, origin.offset + 1))]:
            # A topic that was made again has other records at the same offsets.
            if record.value is not None and (
                letter.stage != "intake" or excerpt(record.value) == letter.excerpt
            ):
                return record
    raise BadRecordError("the record is no longer in its topic")


def _mended(
    record: ConsumerRecord, letter: DeadLetter, fixes: Mapping[str, Any], settings: Settings
) -> Record:
    topics = Topics(settings.prefix)
    fields = parse(record.value, max(len(record.value), 1)) | dict(fixes)
    # The letter's id makes a second resending a duplicate.
    for name, default in (("type", topics.inputs[record.topic]), ("id", letter.id), ("time", letter.time)):
        if fields.get(name) in (None, ""):
            fields[name] = default
    value = to_json(fields)
    event = check(parse(value, settings.max_record_bytes), "")
    if isinstance(event, Order) and settings.confine_commands and record.topic != topics.commands:
        raise BadRecordError(f"commands are taken only from {topics.commands}")
    return Record(event.agent, isinstance(event, Order), value)


async def resend(
    settings: Settings, letters: AsyncIterable[DeadLetter], fixes: Mapping[str, Any], *, dry_run: bool = False
) -> AsyncIterator[tuple[DeadLetter, str | None]]:
    """Each letter, with why its record was not sent. All is delivered when the iteration ends."""
    inputs = Topics(settings.prefix).inputs
    async with sender(settings) as sends, reader(settings) as reads:
        async for letter in letters:
            try:
                if letter.origin.topic not in inputs:
                    raise BadRecordError("it is from no input topic of this prefix")
                record = _mended(await _original(reads, letter), letter, fixes, settings)
            except BadRecordError as error:
                yield letter, str(error)
            else:
                if not dry_run:
                    await sends.send(record)
                yield letter, None
