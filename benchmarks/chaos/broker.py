"""The harness's own view of Kafka, through another client library than the worker's."""

import time
from collections.abc import Iterator, Mapping

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)

_PATIENCE_S = 120


def configure(broker: str, topic: str, values: Mapping[str, object]) -> None:
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in values.items()
    ]
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        admin = AdminClient({"bootstrap.servers": broker, "log_level": 0})
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        try:
            admin.incremental_alter_configs([resource], request_timeout=10)[resource].result()
            return
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def read(broker: str, topic: str, partitions: range) -> Iterator[Message]:
    """All that these partitions hold, each in its order."""
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": "audit",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "log_level": 0,
        }
    )
    try:
        consumer.assign([TopicPartition(topic, number) for number in partitions])
        unfinished: set[int | None] = set(partitions)
        while unfinished:
            if (message := consumer.poll(_PATIENCE_S)) is None:
                raise TimeoutError(f"{topic} could not be read to its end")
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
            else:
                raise KafkaException(error)
    finally:
        consumer.close()
