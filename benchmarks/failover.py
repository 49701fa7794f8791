"""How soon are a killed worker's partitions served again? Two workers, default settings, 10,000 agents.

The agents are copies of the simulated fleet's, stored as checkpoints with a history behind each. A steady
load then reaches all of them, for long enough that the changelog holds its usual share of stale records and
tombstones. The time runs from SIGKILL until a command sent at that moment has been answered by every ledger
partition, through every input partition: so it covers the restore and the catching up.
The release's workers are measured first, on agents that the release has stored; last come workers that
stand by for each other.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import mmap
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.load import Feed, Load, agent_name
from benchmarks.speed.environments import RELEASE, ROOT, release_python, release_trackrecord
from benchmarks.workers import TRACKRECORD, WorkerProcess, wait_until
from deploy.local.kafka import Cluster
from deploy.local.processes import end
from trackrecord.inputs import simulated
from trackrecord.inputs.checking import check
from trackrecord.inputs.simulated_agents import FLEET
from trackrecord.processors.engine import Agent
from trackrecord.processors.engine.partition_records import Shared
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry, partition_of
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.admin import connect
from trackrecord.streams.kafka.connection import producer
from trackrecord.streams.kafka.reading import reader
from trackrecord.streams.kafka.setup import prepare
from trackrecord.streams.state import checkpointing
from trackrecord.streams.state.checkpoints import Place
from trackrecord.streams.state.position import Position

TARGET_S = 15
_SERVING = re.compile(r"with (\d+) agents, after (\S+) s")
_HOSTS = ("release", "worker", "standby")
_HISTORIES = [10_000] + [1_000] * 9 + [200] * 90
"""Outcomes behind each of a hundred agents. The first has reached the caps on ids and runs."""
_HISTORY_S = 30 * 86_400
_STORE_AS_RELEASED = """
import asyncio, gc, sys
broker, copies, our_libraries = sys.argv[1:]
sys.path.append(our_libraries)
from benchmarks.failover import Settings, _store
gc.disable()
asyncio.run(_store(Settings(broker=broker, prefix="failover"), int(copies)))
"""


def _aged(outcomes: int) -> dict[str, Agent]:
    partition, now = Partition(), time.time()
    events = simulated.events(1, now - _HISTORY_S, _HISTORY_S / outcomes, outcomes)
    partition.fold(Entry(check(event, "task_outcome"), now) for event in events)
    return partition.agents


def _agents(copies: int) -> Iterator[tuple[str, Agent]]:
    """A snapshot does not hold the agent's name, so one object serves for many."""
    aged = {outcomes: _aged(outcomes) for outcomes in set(_HISTORIES)}
    for copy in range(copies):
        for name, agent in aged[_HISTORIES[copy % len(_HISTORIES)]].items():
            yield agent_name(name, copy), agent


async def _store(settings: Settings, copies: int) -> None:
    topics, agents, size = Topics(settings.prefix), dict(_agents(copies)), 0
    batching = producer(settings, max_batch_size=500_000)
    async with connect(settings) as admin, reader(settings) as reads, batching as client:
        ledger = (await prepare(admin, reads, settings))[topics.ledger].id
        for number in range(settings.partitions):
            its = {k: agent for k, agent in agents.items() if partition_of(k, settings.partitions) == number}
            partition = Partition(Shared(rules=settings.as_json()))
            partition.agents = its
            position = Position(number, ledger, partition, Place(1, 0))
            position.changed = dict.fromkeys(its, Place(0, 0))
            checkpoint = await checkpointing.take(position)
            await checkpointing.write(checkpoint, set(), client, topics.checkpoints)
            size += sum(map(len, checkpoint.agents.values()))
    print(f"{len(agents):,} agents stored in {size / 1e6:.0f} MB", flush=True)


def _store_as_released(broker: str, copies: int, folder: Path) -> None:
    """With the release's own copy of this file, which takes its Kafka client from our environment."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "benchmarks", "deploy"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    arguments = [broker, str(copies), sysconfig.get_path("platlib")]
    subprocess.run([release_python(), "-c", _STORE_AS_RELEASED, *arguments], cwd=folder, check=True)


def _keep_feeding(feed: Feed, rate: int, stop: threading.Event) -> None:
    due = time.monotonic()
    while not stop.wait(max(0, (due := due + 0.1) - time.monotonic())):
        feed.send(rate // 10)


def _probe(settings: Settings, tag: str) -> None:
    """A command about an unknown agent is answered with a dead letter, by the fold of its partition."""
    topics, numbers = Topics(settings.prefix), range(settings.partitions)
    client, awaited = Producer({"bootstrap.servers": settings.broker}), set()
    for source, target in itertools.product(numbers, numbers):
        names = (f"probe-{tag}-{source}-{attempt}" for attempt in itertools.count())
        name = next(name for name in names if partition_of(name, len(numbers)) == target)
        command = json.dumps({"agent": name, "action": "retire_agent"})
        client.produce(topics.commands, command.encode(), partition=source)
        awaited.add(name.encode())
    client.flush(60)
    options = {"group.id": "probe", "auto.offset.reset": "earliest", "enable.auto.commit": "false"}
    with contextlib.closing(Consumer({"bootstrap.servers": settings.broker, **options})) as letters:
        letters.assign([TopicPartition(topics.dead_letters, number) for number in numbers])
        deadline = time.monotonic() + 600
        while awaited:
            if time.monotonic() > deadline:
                raise SystemExit("the other worker did not take over")
            if (letter := letters.poll(1)) is not None:
                awaited.discard(letter.key() or b"")


def _cpu_seconds(worker: WorkerProcess) -> float:
    stat = Path(f"/proc/{worker.process.pid}/stat").read_text()
    return sum(map(int, stat.rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def _failover(cluster: Cluster, settings: Settings, victim: WorkerProcess, survivor: WorkerProcess) -> float:
    changelog = sum(path.stat().st_size for path in cluster.nodes[0].folder.glob("data/*checkpoints-*/*.log"))
    load, began, worked = os.getloadavg()[0], time.monotonic(), _cpu_seconds(survivor)
    end(victim.process)
    _probe(settings, victim.log.stem)
    served, worked = time.monotonic() - began, _cpu_seconds(survivor) - worked
    # Not from its metrics: the first scrape of so many agents would outlast the failover.
    agents, restore = _SERVING.findall(survivor.log.read_text())[-1]
    pages = int(Path(f"/proc/{survivor.process.pid}/statm").read_text().split()[1])
    print(
        f"served again after {served:.1f} s, of which {restore} s rebalance and restore; "
        f"{worked:.1f} s of CPU; {int(agents):,} agents in {pages * mmap.PAGESIZE / 1e6:,.0f} MB; "
        f"changelog {changelog / 1e6:,.0f} MB; load average {load:.1f}",
        flush=True,
    )
    return served


def _measure(host: str, args: argparse.Namespace) -> list[float]:
    print(f"{host}:", flush=True)
    copies, stop = args.agents // len(FLEET), threading.Event()
    command = release_trackrecord() if host == "release" else TRACKRECORD
    with tempfile.TemporaryDirectory(prefix="failover-") as folder, Cluster(Path(folder)) as cluster:
        given = {"broker": cluster.address, "prefix": "failover"}
        given |= {"standby": "true"} if host == "standby" else {}
        settings = Settings.model_validate(given)
        if host == "release":
            _store_as_released(cluster.address, copies, Path(folder))
        else:
            asyncio.run(_store(settings, copies))
        load = Load(Topics(settings.prefix), 2, copies, time.time(), 1 / args.rate, idling=False)
        feed = Feed(cluster.address, load.records())
        feeding = threading.Thread(target=_keep_feeding, args=(feed, args.rate, stop))
        workers, times = [WorkerProcess(Path(folder, "worker-0.log"), given, command)], list[float]()
        feeding.start()
        try:
            for kill in range(1, args.kills + 1):
                workers.append(WorkerProcess(Path(folder, f"worker-{kill}.log"), given, command))
                if not wait_until(lambda: all(worker.is_ready() for worker in workers[-2:]), 600):
                    raise SystemExit(f"no two workers are ready: {[w.last_error() for w in workers[-2:]]}")
                _probe(settings, f"level-{kill}")
                # Not a multiple of the interval, so that each kill comes at another point of it.
                time.sleep(args.warm_up if kill == 1 else settings.checkpoint_interval + 8 * kill)
                times.append(_failover(cluster, settings, *workers[-2:]))
        finally:
            stop.set()
            feeding.join()
            for worker in workers:
                end(worker.process)
    return times


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.failover", description=__doc__)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--rate", type=int, default=500, help="events a second (default 500)")
    parser.add_argument("--warm-up", type=float, default=660, help="seconds of load before the first kill")
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--hosts", nargs="+", choices=_HOSTS, default=_HOSTS)
    args = parser.parse_args()
    longest = {host: max(_measure(host, args)) for host in args.hosts}
    for host, seconds in longest.items():
        print(f"{'met   ' if seconds <= TARGET_S else 'MISSED'} {host}: the longest took {seconds:.1f} s")
    return int(any(seconds > TARGET_S for host, seconds in longest.items() if host != "release"))


if __name__ == "__main__":
    sys.exit(main())
