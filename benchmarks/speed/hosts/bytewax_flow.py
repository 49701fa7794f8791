"""Bytewax with recovery on. Its batch operators call Python once a batch, and encode only at a snapshot."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from benchmarks.speed.hosts.folding import (
    LIBRDKAFKA_CONSUMER,
    LIBRDKAFKA_PRODUCER,
    SETTINGS,
    Folding,
    Published,
    entry_of,
    start,
)
from trackrecord.schemas.entries import Entry, key_of

_BATCH = 1_000


class _Agent(op.StatefulBatchLogic):  # type: ignore[misc]
    def __init__(self, folding: Folding, resumed: tuple[str, bytes] | None) -> None:
        self._folding = folding
        self._name = ""
        if resumed:
            self._name = resumed[0]
            folding.restore(*resumed)

    def on_batch(self, values: list[Entry]) -> tuple[list[Published], bool]:
        self._name = key_of(values[0].body)
        return self._folding.fold(values), False

    def snapshot(self) -> tuple[str, bytes]:
        return self._name, self._folding.snapshot(self._name)


def _keyed(messages: list[Any]) -> list[tuple[str, Entry]]:
    return [(key_of((entry := entry_of(message.value)).body), entry) for message in messages]


def _messages(outputs: list[tuple[str, Published]]) -> list[Any]:
    return [KafkaSinkMessage(key, value, topic) for _, (topic, key, value) in outputs]


def run(broker: str, prefix: str, folder: str) -> None:
    folding, flow = Folding(prefix), Dataflow("speed")
    source = KafkaSource(
        [broker], [folding.topics.outcomes], add_config=LIBRDKAFKA_CONSUMER, batch_size=_BATCH
    )
    entries = op.flat_map_batch("check", op.input("events", flow, source), _keyed)
    outputs = op.stateful_batch("fold", entries, lambda resumed: _Agent(folding, resumed))
    sink = KafkaSink([broker], None, LIBRDKAFKA_PRODUCER)
    op.output("outputs", op.flat_map_batch("encode", outputs, _messages), sink)
    init_db_dir(Path(folder), 1)
    cli_main(
        flow,
        epoch_interval=timedelta(seconds=SETTINGS.checkpoint_interval),
        recovery_config=RecoveryConfig(Path(folder), timedelta(0)),
    )


if __name__ == "__main__":
    run(*start())
