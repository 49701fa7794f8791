"""One run: a cluster, supervised workers, a steady load, the faults, and then the audit."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.chaos import mutations
from benchmarks.chaos.audit import Audit, Findings
from benchmarks.chaos.broker import configure
from benchmarks.chaos.faults import ODD_OUTCOME, RECOVERY_S, SESSION_S, Faults, NoEffectError
from benchmarks.chaos.supervisor import Exit, Supervisor
from benchmarks.load import Feed, Load, Sent
from benchmarks.workers import TRACKRECORD, total, wait_until
from deploy.local.kafka import Cluster
from trackrecord.schemas.topics import Topics
from trackrecord.streams.features import load_features

_PREFIX = "chaos"
_QUIET_S = 30
PLUG_IN = "examples.timeouts.trackrecord_timeouts:Timeouts"


@dataclass
class Plan:
    seed: int = 1
    faults: int = 200
    events: int = 1_000_000
    """At least: the load goes on for as long as the faults do."""
    rate: int = 700
    copies: int = 25
    """Of the simulated fleet, which has ten agents."""
    partitions: int = 6
    checkpoint_interval: float = 5
    kinds: list[str] = field(default_factory=list)
    """By default, all."""
    mutation: str | None = None


@dataclass
class Result:
    injected: Counter[str]
    sent: Sent
    sent_under_faults: int
    exits: list[Exit]
    findings: Findings


def run(plan: Plan, folder: Path) -> Result:
    topics = Topics(_PREFIX)
    command = (sys.executable, "-m", mutations.__name__, plan.mutation) if plan.mutation else TRACKRECORD
    load_features({"timeouts": PLUG_IN})
    with Cluster(folder, nodes=3) as cluster:
        # A standby could hide a mutation of the checkpoints, since it seldom reads one.
        with Supervisor(folder, _settings(plan, cluster), command, standbys=not plan.mutation) as supervisor:
            if not wait_until(supervisor.all_ready, RECOVERY_S):
                raise RuntimeError(f"the workers did not start: {supervisor.exits}")
            _hasten_compaction(plan, cluster, topics)
            load = Load(topics, plan.seed, plan.copies, time.time(), 1 / plan.rate, idling=True)
            feed = Feed(cluster.address, load.records())
            with _feeding(feed, load.sent, plan.rate):
                faults = Faults(cluster, supervisor, topics, plan.seed, load)
                injected, hangs = _inject(plan, faults, supervisor)
            under_faults = load.sent.records
            feed.send(max(0, plan.events - under_faults))
            feed.flush()
            for _ in range(faults.written_apart):
                load.sent.again(ODD_OUTCOME)
            exported = _settled(supervisor, load.sent.records)
            _stop(supervisor)
        if plan.mutation == "one-key":
            # The audit has to find the tables under their mutated keys. Its fold stays as it is.
            mutations.one_key()
        findings = Audit(cluster.address, _PREFIX, plan.partitions).run(load.sent, exported)
    logs = "".join(log.read_text() for log in folder.glob("worker-*.log"))
    findings.seen["partitions taken over by a standby"] = logs.count("without a restore")
    findings.seen["partitions that a standby read again"] = logs.count("folded otherwise")
    findings.faults["unexplained worker exits"] = sum(not each.explained for each in supervisor.exits)
    findings.faults[f"recoveries longer than {RECOVERY_S} s"] = hangs
    return Result(injected, load.sent, under_faults, supervisor.exits, findings)


def _settings(plan: Plan, cluster: Cluster) -> dict[str, object]:
    return {
        "broker": cluster.address,
        "prefix": _PREFIX,
        "partitions": plan.partitions,
        "session_timeout": SESSION_S,
        "checkpoint_interval": plan.checkpoint_interval,
        "tick_interval": 1,
        # These agents' runs settle by the clock, so that the ticks change state too.
        'agents."code-reviewer-*".verdict_wait': 3,
        "features.timeouts": PLUG_IN,
    }


def _hasten_compaction(plan: Plan, cluster: Cluster, topics: Topics) -> None:
    quick = {
        "segment.ms": int(2_000 * plan.checkpoint_interval),
        "delete.retention.ms": 20_000,
        "min.cleanable.dirty.ratio": 0.1,
        "file.delete.delay.ms": 1_000,
    }
    configure(cluster.address, topics.checkpoints, quick)
    # The audit needs every update that was published.
    configure(cluster.address, topics.patterns, {"min.compaction.lag.ms": 86_400_000})


@contextmanager
def _feeding(feed: Feed, sent: Sent, rate: int) -> Iterator[None]:
    stop, began = threading.Event(), time.monotonic()

    def keep_feeding() -> None:
        while not stop.wait(0.05):
            feed.send(max(0, int((time.monotonic() - began) * rate) - sent.records))

    with ThreadPoolExecutor(1) as thread:
        feeding = thread.submit(keep_feeding)
        try:
            yield
        finally:
            stop.set()
        feeding.result()


def _inject(plan: Plan, faults: Faults, supervisor: Supervisor) -> tuple[Counter[str], int]:
    injected, hangs, began = Counter[str](), 0, time.monotonic()
    schedule = faults.schedule(plan.kinds or list(faults.kinds))
    time.sleep(plan.checkpoint_interval)
    for _ in range(2 * plan.faults):
        kind, pause = next(schedule)
        start, exits, note = time.monotonic(), len(supervisor.exits), ""
        try:
            faults.kinds[kind]()
            injected[kind] += 1
        except NoEffectError:
            note = "; it had no effect, and does not count"
        if pause is not None:
            time.sleep(pause)
        elif wait_until(supervisor.all_ready, RECOVERY_S):
            time.sleep(plan.checkpoint_interval / 2)
        else:
            hangs += 1
            note += f"; not recovered: {[(w.log.name, w.get('/readyz', 5)) for w in supervisor.workers]}"
        note += "".join(f"; {each}" for each in supervisor.exits[exits:] if not each.explained)
        line = f"{start - began:6.0f} s  {injected.total():3} {kind}, {time.monotonic() - start:.0f} s{note}"
        print(time.strftime("%H:%M:%S", time.gmtime()), line, file=sys.stderr, flush=True)
        if injected.total() == plan.faults or hangs == 3:
            break
    return injected, hangs


def _settled(supervisor: Supervisor, records: int) -> list[dict[str, float]]:
    """What the workers export once they have caught up. If events were lost, once they stand still."""
    last, since = -1.0, time.monotonic()
    while True:
        ready = wait_until(supervisor.all_ready, RECOVERY_S)
        exported = [worker.series() for worker in supervisor.workers]
        folded = sum(total(series, "trackrecord_events_total") for series in exported)
        if folded != last:
            last, since = folded, time.monotonic()
        elif not ready or time.monotonic() - since > (2 if folded == records else _QUIET_S):
            return exported
        time.sleep(0.5)


def _stop(supervisor: Supervisor) -> None:
    """Cleanly, so that each takes a last checkpoint."""
    supervisor.wanted, workers = 0, supervisor.workers
    for worker in workers:
        supervisor.excuse(worker, "0 ")
        worker.process.terminate()
    if not wait_until(lambda: not supervisor.workers, 60):
        for worker in workers:
            worker.process.kill()
            worker.process.wait()
    supervisor.excuse_all(None)
