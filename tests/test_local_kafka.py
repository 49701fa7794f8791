"""The brokers that other tests stand on do what those tests assume."""

import asyncio
import subprocess

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError as ClientError
from aiokafka.helpers import create_ssl_context

from deploy.local.kafka import Cluster, KafkaError, tool_command, why_unavailable
from tests.secured_kafka import SASL_MECHANISMS, SecuredKafka


def send(address: str, topic: str, **security) -> int:
    """Send one record, and return its offset."""

    async def produce() -> int:
        producer = AIOKafkaProducer(bootstrap_servers=address, enable_idempotence=True, **security)
        try:
            await producer.start()
            return (await producer.send_and_wait(topic, b"hello", partition=0)).offset
        finally:
            await producer.stop()

    return asyncio.run(produce())


def first_value(address: str, topic: str) -> bytes:
    async def consume() -> bytes:
        async with AIOKafkaConsumer(
            topic, bootstrap_servers=address, group_id=topic, auto_offset_reset="earliest"
        ) as consumer:
            return (await asyncio.wait_for(consumer.getone(), 30)).value

    return asyncio.run(consume())


def sasl_login(kafka: SecuredKafka, protocol: str, mechanism: str, password: str) -> dict:
    return {
        "security_protocol": protocol,
        "ssl_context": create_ssl_context(cafile=kafka.ca_certificate),
        "sasl_mechanism": mechanism,
        "sasl_plain_username": kafka.username,
        "sasl_plain_password": password,
    }


def test_the_console_producer_reaches_a_consumer_group(local_kafka, broker, prefix):
    producer = "org.apache.kafka.tools.ConsoleProducer"
    command = tool_command(producer, "--bootstrap-server", broker, "--topic", prefix)
    subprocess.run(command, input=b"from Java\n", check=True)
    assert first_value(broker, prefix) == b"from Java"


def test_a_restarted_node_has_its_records(local_kafka, tmp_path, prefix):
    with Cluster(tmp_path) as cluster:
        assert send(cluster.address, prefix) == 0
        cluster.restart(0)
        assert send(cluster.address, prefix) == 1
    assert not cluster.nodes[0].running


def test_a_failed_start_shows_the_log(local_kafka, tmp_path):
    with pytest.raises(KafkaError, match=r"Invalid value many for configuration num\.partitions"):
        Cluster(tmp_path, properties={"num.partitions": "many"}).start()


@pytest.mark.parametrize(
    ("version", "reason"),
    [(None, "does not run"), ("1.8.0_402", "is Java 8"), ("11.0.2", "is Java 11"), ("21", "install maven")],
)
def test_what_is_missing_is_named(tmp_path, monkeypatch, version, reason):
    for variable in ("JAVA_HOME", "PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    if version:
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        java.chmod(0o755)
    assert reason in why_unavailable()


@pytest.mark.parametrize("mechanism", SASL_MECHANISMS)
@pytest.mark.parametrize("protocol", ["SASL_SSL", "SASL_PLAINTEXT"])
def test_sasl_takes_only_the_right_password(secured_kafka, prefix, protocol, mechanism):
    address = secured_kafka.addresses[protocol]
    right = sasl_login(secured_kafka, protocol, mechanism, secured_kafka.password)
    assert send(address, prefix, **right) == 0
    with pytest.raises(ClientError):
        send(address, prefix, **sasl_login(secured_kafka, protocol, mechanism, "wrong"))


def test_ssl_requires_a_client_certificate(secured_kafka, prefix):
    address = secured_kafka.addresses["SSL"]
    context = create_ssl_context(cafile=secured_kafka.ca_certificate)
    with pytest.raises(ClientError):
        send(address, prefix, security_protocol="SSL", ssl_context=context)
    context.load_cert_chain(secured_kafka.client_certificate, secured_kafka.client_key)
    assert send(address, prefix, security_protocol="SSL", ssl_context=context) == 0
