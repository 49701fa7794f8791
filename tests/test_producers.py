"""Real producers, each with its own partitioner, codec and habits."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
from aiokafka import AIOKafkaProducer
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.local.kafka import tool_command

CODECS = ("gzip", "snappy", "lz4", "zstd")


def outcomes(count, tokens, agent="a"):
    """Each producer's `tokens` is a power of a million, so the sum shows whose events were counted."""
    return [
        json.dumps({"agent": agent, "success": n % 4 > 0, "tokens": tokens}).encode() for n in range(count)
    ]


def by_aiokafka(deployment, values, codec, key=None):
    async def produce():
        async with AIOKafkaProducer(bootstrap_servers=deployment.broker, compression_type=codec) as client:
            await asyncio.gather(
                *[await client.send(deployment.topics.outcomes, value, key) for value in values]
            )

    asyncio.run(produce())


def by_confluent(deployment, values, codec, key=None):
    client = confluent_kafka.Producer(
        {"bootstrap.servers": deployment.broker, "compression.type": codec, "enable.idempotence": True}
    )
    for value in values:
        client.produce(deployment.topics.outcomes, value, key)
    assert client.flush(60) == 0


def by_java(deployment, values, codec, key=None):
    flags = ["--bootstrap-server", deployment.broker, "--topic", deployment.topics.outcomes]
    flags += ["--compression-codec", codec]
    if key is not None:
        flags += ["--reader-property", "parse.key=true"]
        values = [key + b"\t" + value for value in values]
    command = tool_command("org.apache.kafka.tools.ConsoleProducer", *flags)
    subprocess.run(command, input=b"\n".join(values), check=True, capture_output=True, timeout=120)


PRODUCERS = {by_aiokafka: 1, by_confluent: 10**5, by_java: 10**10}


def create(deployment, topic, partitions, **config):
    admin = AdminClient({"bootstrap.servers": deployment.broker})
    admin.create_topics([NewTopic(topic, partitions, 1, config=config)])[topic].result()
    return admin


def test_one_agents_events_from_three_producers_at_once_unkeyed(deployment, local_kafka):
    create(deployment, deployment.topics.outcomes, 5)
    workers = [deployment.start_worker(), deployment.start_worker()]
    for worker in workers:
        worker.ready()
    with ThreadPoolExecutor(3) as pool:
        sending = zip(PRODUCERS.items(), CODECS[1:], strict=True)
        for job in [
            pool.submit(send, deployment, outcomes(8_000, mark), codec) for (send, mark), codec in sending
        ]:
            job.result()
    report = deployment.report()
    agent = report["agents"]["a"]
    assert (agent["outcomes"], agent["successes"], agent["failures"]) == (24_000, 18_000, 6_000)
    assert agent["tokens"] == 8_000 * sum(PRODUCERS.values())
    assert (report["duplicates"], report["rejected"], report["warnings"]) == (0, 0, [])
    assert len({record.partition for record in deployment.records(deployment.topics.outcomes)}) == 5


def test_every_codec_with_keys_right_wrong_and_absent(deployment, local_kafka):
    create(deployment, deployment.topics.outcomes, 3)
    worker = deployment.worker()
    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(send, deployment, outcomes(100, mark), codec, key)
            for send, mark in PRODUCERS.items()
            for codec, key in zip(CODECS, (b"a", b"someone-else", None, b"\xc3\xa9"), strict=True)
        ]
    for job in jobs:
        job.result()
    agent = deployment.report()["agents"]["a"]
    assert (agent["outcomes"], agent["tokens"]) == (1_200, 400 * sum(PRODUCERS.values()))
    worker.stop()


def test_aborted_records_and_tombstones_never_count(deployment):
    worker = deployment.worker()
    client = confluent_kafka.Producer(
        {"bootstrap.servers": deployment.broker, "transactional.id": deployment.prefix}
    )
    client.init_transactions(60)
    for tokens, end in ((1, client.commit_transaction), (1_000, client.abort_transaction)) * 2:
        client.begin_transaction()
        for n, value in enumerate(outcomes(50, tokens)):
            client.produce(deployment.topics.outcomes, value, partition=n % 2)
        client.flush(60)
        end(60)
    # The topic now ends in an aborted transaction, which must not look like a backlog.
    report = deployment.report()
    assert (report["agents"]["a"]["tokens"], report["accepted"], report["warnings"]) == (100, 100, [])

    deployment.produce([None, {"agent": "a", "success": True}])
    report = deployment.report()
    assert (report["accepted"], report["rejected"]) == (101, 0)
    assert worker.metric("input_tombstones_total") == [1]
    worker.stop()


def test_a_record_of_several_megabytes_is_one_dead_letter(deployment):
    create(deployment, deployment.topics.outcomes, 1, **{"max.message.bytes": "20000000"})
    small, huge = {"agent": "a", "success": True}, {"agent": "a", "success": False, "error": "x " * 6_000_000}
    deployment.produce([small, huge, small])
    worker = deployment.worker()
    worker.await_events(3)
    assert deployment.report()["agents"]["a"]["outcomes"] == 2
    worker.stop()
    [letter] = deployment.outputs(deployment.topics.dead_letters)
    assert "too large" in letter["reason"]

    deployment.settings["max_record_bytes"] = 16_000_000
    worker = deployment.worker()
    assert "1 record sent again" in deployment.run("dead-letters", "resend").stdout
    assert deployment.report()["agents"]["a"]["failures"] == 1
    worker.stop()


def test_partitions_added_to_an_input_topic_are_read(deployment):
    admin = create(deployment, deployment.topics.outcomes, 1)
    deployment.worker().stop()
    topic = deployment.topics.outcomes
    admin.create_partitions([confluent_kafka.admin.NewPartitions(topic, 4)])[topic].result()
    by_aiokafka(deployment, outcomes(200, 1), None)
    worker = deployment.worker()
    assert deployment.report()["agents"]["a"]["outcomes"] == 200
    worker.stop()
