"""What a busy agent takes in a worker's memory and in its checkpoints, beside the release.

Each worker drains the same backlog, which leaves every agent a history, and then takes a steady stream
for some checkpoints. Memory is the growth over the idle worker's. A checkpoint's bytes are the keys and
values that reach the changelog, cursors and tombstones included.
"""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition

from benchmarks.speed import workload
from benchmarks.speed.environments import release_trackrecord
from benchmarks.speed.hosts.folding import SETTINGS
from benchmarks.speed.running import workers
from benchmarks.speed.targets import Target, at_most
from benchmarks.speed.trial import BROKER, Trial
from benchmarks.speed.workload import Event
from benchmarks.workers import TRACKRECORD
from deploy.local.kafka import Cluster

_MOST_KB = 440


class Taken(NamedTuple):
    """In KB an agent."""

    peak: float
    stored: float
    written: float


def _checkpoint_bytes(trial: Trial, events: Sequence[Event], rate: int) -> float:
    """The mean, from each partition's first cursor to its last. Read as it comes, ahead of compaction."""
    written, at_first, at_last, cursors = (Counter[int]() for _ in range(4))
    options = {"bootstrap.servers": trial.broker, "group.id": "unused", "enable.auto.commit": False}
    with contextlib.closing(Consumer(options)) as changelog:
        partitions = [TopicPartition(trial.topics.checkpoints, n) for n in range(SETTINGS.partitions)]
        ends = [changelog.get_watermark_offsets(partition)[1] for partition in partitions]
        changelog.assign([TopicPartition(trial.topics.checkpoints, *each) for each in enumerate(ends)])
        for start in range(0, len(events), rate):
            trial.pace(events[start : start + rate], rate)
            for message in changelog.consume(100_000, 0):
                number, key, value = message.partition() or 0, message.key() or b"", message.value()
                written[number] += len(key) + len(value or b"")
                if value and b"/cursor/" in key:
                    at_first.setdefault(number, written[number])
                    at_last[number] = written[number]
                    cursors[number] += 1
    return sum((at_last[n] - at_first[n]) / (cursors[n] - 1) for n in range(SETTINGS.partitions))


def _measure(
    broker: str, folder: Path, command: Sequence[str], events: Sequence[Event], args: argparse.Namespace
) -> Taken:
    backlog, kb = args.agents * args.events, 1e3 * args.agents
    with workers(broker, folder, command=command) as running:
        idle = running.peak_bytes()
        print(running.drain(events[:backlog]), f"from {idle / 1e6:.0f} MB", flush=True)
        peak = running.peak_bytes()
        written = _checkpoint_bytes(running.trial, events[backlog:], args.rate)
        running.check_alive()
        return Taken((peak - idle) / kb, running.trial.stored_bytes() / kb, written / kb)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.busy_agents", description=__doc__)
    parser.add_argument("--workload", choices=workload.BY_NAME, default="mixed")
    parser.add_argument("--agents", type=int, default=workload.AGENTS)
    parser.add_argument("--events", type=int, default=8_000, help="behind each agent (default 8000)")
    parser.add_argument("--rate", type=int, default=1_000, help="events a second after that (default 1000)")
    parser.add_argument("--checkpoints", type=int, default=7, help="to take the mean of (default 7)")
    parser.add_argument("--hosts", nargs="+", choices=("release", "worker"), default=("release", "worker"))
    args = parser.parse_args()
    steady = int(args.rate * SETTINGS.checkpoint_interval * (args.checkpoints + 1))
    events, taken = workload.BY_NAME[args.workload](args.agents * args.events + steady, args.agents), {}
    with (
        tempfile.TemporaryDirectory(prefix="busy-") as folder,
        Cluster(Path(folder), properties=BROKER) as cluster,
    ):
        for host in args.hosts:
            command = release_trackrecord() if host == "release" else TRACKRECORD
            each = taken[host] = _measure(cluster.address, Path(folder), command, events, args)
            print(
                f"{host}, an agent: {each.peak:,.0f} KB of the peak, {each.stored:,.0f} KB stored, "
                f"{each.written:,.1f} KB written by a checkpoint",
                flush=True,
            )
    if len(taken) < 2:
        return 0
    ours, theirs = taken["worker"], taken["release"]
    targets = [
        at_most("a checkpoint's bytes, against the release", ours.written / theirs.written, 0.2),
        Target(f"an agent's memory: {ours.peak:,.0f} KB, at most {_MOST_KB}", ours.peak <= _MOST_KB),
    ]
    for target in targets:
        print("met   " if target.met else "MISSED", target.what)
    return int(not all(target.met for target in targets))


if __name__ == "__main__":
    sys.exit(main())
