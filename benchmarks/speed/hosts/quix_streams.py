"""Quix Streams with its state store: RocksDB and a changelog, both written at each commit.

The store takes bytes and has no hook before a commit, so each event encodes its agent. The manual would also
decode it for each event; keeping the object spares that.
"""

from typing import Any

from quixstreams import Application
from quixstreams.models import Serializer

from benchmarks.speed.hosts.folding import (
    LIBRDKAFKA_CONSUMER,
    LIBRDKAFKA_PRODUCER,
    SETTINGS,
    Folding,
    Published,
    entry_of,
    start,
)
from trackrecord.schemas.entries import key_of


class _Value(Serializer):  # type: ignore[misc]
    def __call__(self, value: Published, ctx: object) -> bytes | None:
        return value.value


def run(broker: str, prefix: str, folder: str) -> None:
    folding = Folding(prefix)
    app = Application(
        broker,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        commit_interval=SETTINGS.checkpoint_interval,
        state_dir=folder,
        consumer_extra_config=LIBRDKAFKA_CONSUMER,
        producer_extra_config=LIBRDKAFKA_PRODUCER | {"compression.type": "lz4"},
        loglevel="WARNING",
    )

    def fold(record: bytes, state: Any) -> list[Published]:
        entry = entry_of(record)
        agent = key_of(entry.body)
        if not folding.holds(agent):
            folding.restore(agent, state.get_bytes("agent"))
        published = folding.fold([entry])
        state.set_bytes("agent", folding.snapshot(agent))
        return published

    topics = folding.topics
    frame = app.dataframe(app.topic(topics.outcomes, value_deserializer="bytes"))
    outputs = frame.apply(fold, stateful=True, expand=True)
    for name in (topics.alerts, topics.patterns, topics.dead_letters):
        topic = app.topic(name, value_serializer=_Value())
        outputs.filter(lambda output, name=name: output.topic == name).to_topic(
            topic, key=lambda output: output.key
        )
    app.run()


if __name__ == "__main__":
    run(*start())
