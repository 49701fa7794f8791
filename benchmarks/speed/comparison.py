"""The same checks and processors in five hosts: each drains a backlog, then takes a steady stream.

The release's worker drains the same backlog. Its fold is another, so its outputs are not compared.
"""

import re
import statistics
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.speed import workload
from benchmarks.speed.environments import release_trackrecord
from benchmarks.speed.hosts.folding import entry_of
from benchmarks.speed.running import Drain, Running, peer, workers
from benchmarks.speed.targets import Target, at_least, at_most
from trackrecord.schemas.entries import Call, Outcome
from trackrecord.schemas.times import format_time

RATE = 1_000
_KEEPING_UP_S = 1
_REVIEWED = ("strength", "weakness", "correlation", "profile")
_TIME = re.compile(rb'"time":"[^"]*"')


class Peer(NamedTuple):
    module: str
    least_ratio: float


PEERS = {
    "faust": Peer("plain_faust", 20),
    "quix": Peer("quix_streams", 3),
    "bytewax": Peer("bytewax_flow", 1),
    "bare": Peer("bare_loop", 0.9),
}
HOSTS = ["worker", "release", *PEERS]
_LEAST_AGAINST_RELEASE = 1.5


class Result(NamedTuple):
    drain: Drain
    delays: list[float]
    behind: float
    """Seconds of work left when the steady stream ended."""
    expected: int
    missing: int
    extra: int
    hastened: int

    def percentile(self, which: int) -> float:
        return statistics.quantiles(self.delays, n=100, method="inclusive")[which - 1]

    def __str__(self) -> str:
        if self.behind > _KEEPING_UP_S:
            delay = f"cannot keep up, and ends {self.behind:.0f} s behind"
        elif len(self.delays) < 2:
            delay = "too few outputs to time"
        else:
            median, worst = (1e3 * self.percentile(which) for which in (50, 99))
            delay = f"median {median:.0f} ms, 99th percentile {worst:.0f} ms, of {len(self.delays):,} outputs"
        return (
            f"{self.drain}\n{'':9}at {RATE:,} a second: {delay}\n"
            f"{'':9}{self.expected:,} outputs expected, {self.missing} missing, {self.extra} extra, "
            f"{self.hastened} from a review that the clock brought forward"
        )


def _hastened(missing: set[bytes], extra: set[bytes], events: list[workload.Event]) -> set[bytes]:
    """A review that is due comes at the agent's next event or the next tick. Only the worker has ticks.

    So its pattern updates may differ in their time, or be extra if no event of that agent followed.
    """
    later = {_TIME.sub(b"", each, count=1): each for each in missing}
    last_events = [entry_of(value).body for value in dict(events).values()]
    ends = {each.agent: format_time(each.time) for each in last_events if isinstance(each, Outcome | Call)}
    found = set()
    for output in extra:
        if (update := msgspec.json.decode(output)).get("kind") not in _REVIEWED:
            continue
        if twin := later.get(_TIME.sub(b"", output, count=1)):
            found |= {output, twin}
        elif update["agent"] in ends and update["time"] >= ends[update["agent"]]:
            found.add(output)
    return found


def _measure(
    running: Running, events: list[workload.Event], backlog: int, causes: dict[bytes, int]
) -> Result:
    drain = running.drain(events[:backlog])
    sent = running.trial.pace(events[backlog:], RATE)
    behind = running.drain([]).seconds
    arrived = running.trial.outputs()
    expected = causes.keys()
    delays = [
        arrived[output] - sent[causes[output] - backlog]
        for output in expected & arrived.keys()
        if causes[output] >= backlog
    ]
    missing, extra = expected - arrived.keys(), arrived.keys() - expected
    hastened = _hastened(missing, extra, events) if running.workers else set()
    missing, extra = missing - hastened, extra - hastened
    for label, outputs in (("missing", missing), ("extra", extra)):
        for output in sorted(outputs)[:2]:
            print(f"{label}: {output[:400].decode(errors='replace')}")
    return Result(drain, delays, behind, len(expected), len(missing), len(extra), len(hastened - expected))


def compare(
    broker: str, folder: Path, hosts: list[str], name: str, backlog: int, seconds: int
) -> list[Target]:
    events = workload.BY_NAME[name](backlog + seconds * RATE)
    causes = workload.causes(events)
    kinds = Counter(msgspec.json.decode(output).get("kind", "dead letter") for output in causes)
    print("Outputs:", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()), flush=True)
    results, release = {}, None
    for host in hosts:
        if host == "release":
            with workers(broker, folder, command=release_trackrecord()) as run:
                print(f"{host:9}{(release := run.drain(events[:backlog]))}", flush=True)
            continue
        with workers(broker, folder) if host == "worker" else peer(broker, folder, PEERS[host].module) as run:
            results[host] = _measure(run, events, backlog, causes)
        print(f"{host:9}{results[host]}", flush=True)
    return _targets(results, release)


def _targets(results: dict[str, Result], release: Drain | None) -> list[Target]:
    same = not any(result.missing or result.extra for result in results.values())
    targets = [
        Target(
            "every host gives the same outputs, byte for byte, apart from what order or the clock decides",
            same,
        )
    ]
    if (ours := results.pop("worker", None)) is None:
        return targets
    if release is not None:
        ratio = ours.drain.rate / release.rate
        targets.append(at_least("events a second, against the release", ratio, _LEAST_AGAINST_RELEASE))
    for host, result in results.items():
        ratio = ours.drain.rate / result.drain.rate
        targets.append(at_least(f"events a second, against {host}", ratio, PEERS[host].least_ratio))
    if "bytewax" in results and len(ours.delays) > 1:
        ratio = ours.percentile(99) / results["bytewax"].percentile(99)
        targets.append(at_most("99th percentile, against bytewax", ratio, 3))
    return targets
