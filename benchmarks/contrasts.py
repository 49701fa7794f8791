"""`python -m benchmarks.contrasts`: does a planted cause rank first, and is anything claimed with none?

Simulated agents go through the fold's run log and call logs, event by event. Each has 50 innocent traits
and more.
"""

import argparse
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import exp, log
from statistics import median

from trackrecord.processors.engine import Agent
from trackrecord.processors.partition import Partition
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.contrasts import ranking, traits
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.views.estimates import wilson
from trackrecord.schemas.entries import Call, Detail, Entry, Outcome, Verdict

START = 1_767_225_600.0
TRAFFIC = {"independent": 1_000, "sessions": 2_000, "retries": 2_000, "batches": 3_000, "sampled": 5_000}
"""With the runs of one trial."""
CAUSES = {
    "error": "error:the ledger is locked",
    "outcome's error": "error:the sandbox was lost",
    "tool": "tool:migrate",
    "sequence": "sequence:repeated_failure",
    "pair": "sequence:deploy → verify",
    "dimension": "dimension:plan=trial",
    "domain": "domain:refunds",
    "task type": "task_type:import",
    "version": "version:model-b",
    "calls": "length:at least",
    "duration": "length:at least",
}
USUAL, WITH_CAUSE, COPIED = 0.15, 0.5, 0.6
_WORDS = ("amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heath", "inlet", "jade")
_OF_THE_TASK = ("dimension", "domain", "task type", "version")


@dataclass(frozen=True)
class Task:
    """What the runs of a bunch share."""

    has_cause: bool
    ease: float
    tenant: str
    region: str
    domain: str
    task_type: str
    prompt: str
    tool: str


def _task(rng: random.Random, has_cause: bool, spread: float) -> Task:
    def pick(prefix: str, count: int, *, follows: bool = False) -> str:
        copies = follows and has_cause and rng.random() < COPIED
        return f"{prefix}-{_WORDS[0 if copies else rng.randrange(count)]}"

    return Task(
        has_cause,
        rng.gauss(0, spread),
        pick("tenant", 10, follows=True),
        pick("region", 4),
        pick("domain", 8, follows=True),
        pick("type", 5),
        pick("prompt", 3),
        pick("tool", 10, follows=True),
    )


def _calls(rng: random.Random, task: Task, cause: str) -> list[tuple[str, str, bytes]]:
    """Each call's tool, error and arguments. `cause` is empty unless this run has it."""
    count = rng.randrange(8, 13) if cause == "calls" else rng.randrange(3)
    tools = [task.tool, *(f"tool-{rng.choice(_WORDS)}" for _ in range(count))]
    calls = [(tool, f"no {rng.choice(_WORDS)} here" if rng.random() < 0.15 else "", b"") for tool in tools]
    if cause == "error":
        calls.insert(0, ("tool-birch", CAUSES[cause].partition(":")[2], b""))
    elif cause == "tool":
        calls.insert(0, ("migrate", "", b""))
    elif cause == "sequence":
        for _ in range(3):
            calls[:0] = [("tool-amber", "no cedar here", b"same"), ("tool-birch", "", b"")]
    if cause == "pair" or rng.random() < 0.2:
        calls[:0] = [(tool, "", b"") for tool in ("deploy", "verify")[:: 1 if cause == "pair" else -1]]
    return calls


def events(traffic: str, kind: str | None, seed: int, runs: int) -> Iterator[Call | Outcome | Verdict]:
    """The cause takes 10% to 30% of the runs from 15% failures to 50%, and makes them up to twice as long.

    A tenant, a domain and a tool go with it three times in five. In half of the trials, failing is slow too.
    """
    rng = random.Random(f"{traffic} {kind} {seed}")
    prevalence, slow_cause, slow_failures = (
        rng.uniform(0.1, 0.3),
        rng.uniform(1, 2),
        rng.choice((1, 1, 1.5, 3)),
    )
    number = bunch = 0
    spread = {"sessions": 1.5, "retries": 1.5, "batches": 0.7}.get(traffic, 0.0)
    while number < runs:
        bunch += 1
        size = {"sessions": rng.randint(1, 9), "retries": 4, "batches": rng.randint(10, 30)}.get(traffic, 1)
        task = _task(rng, rng.random() < prevalence, spread)
        for _ in range(size):
            number += 1
            if kind not in _OF_THE_TASK and size > 1 and rng.random() < 0.5:
                task = replace(task, has_cause=rng.random() < prevalence)
            cause, at, run_id = (kind or "") if task.has_cause else "", START + 20 * number, f"r{number}"
            is_lost = cause == "outcome's error" and rng.random() < (WITH_CAUSE - USUAL) / (1 - USUAL)
            rate = WITH_CAUSE if cause and cause != "outcome's error" else USUAL
            failed = is_lost or rng.random() < 1 / (1 + exp(task.ease - log(rate / (1 - rate))))
            calls = _calls(rng, task, cause)
            for tool, error, args in calls:
                yield Call(agent="a", time=at, run_id=run_id, tool=tool, ok=not error, error=error, args=args)
            size_of_run = (
                len(calls) * (slow_cause if cause else 1) * (slow_failures if failed and kind else 1)
            )
            outcome = Outcome(
                agent="a",
                time=at,
                run_id=run_id,
                success=not failed,
                session_id=f"s{bunch}" if traffic == "sessions" else "",
                task_id=f"t{bunch}" if traffic == "retries" else "",
                version=("model-b", "", "") if cause == "version" else ("model-a", task.prompt, ""),
                work=(
                    "import" if cause == "task type" else task.task_type,
                    "refunds" if cause == "domain" else task.domain,
                ),
                dimensions=(
                    ("plan", "trial" if cause == "dimension" else "paid"),
                    ("region", task.region),
                    ("tenant", task.tenant),
                ),
                duration_s=size_of_run * rng.lognormvariate(2, 0.6) + 300 * (cause == "duration"),
                tokens=round(size_of_run * rng.lognormvariate(6, 0.6)),
            )
            if is_lost:
                outcome.detail = Detail(error=CAUSES[cause].partition(":")[2])
            yield from _sampled(rng, outcome, task, cause) if traffic == "sampled" else (outcome,)
            if traffic == "retries" and not failed:
                break


def _sampled(rng: random.Random, outcome: Outcome, task: Task, cause: str) -> Iterator[Outcome | Verdict]:
    """A cause leads to wrong answers, which a judge sees in a tenth of the runs; most in one region."""
    success = outcome.success
    if outcome.detail or (
        not success and rng.random() < (0.3 if cause in ("", "outcome's error") else 0.3 * USUAL / WITH_CAUSE)
    ):
        outcome.status = "" if outcome.detail is None else "exception"
        yield outcome
        return
    outcome.success, outcome.assumed = True, True
    yield outcome
    if rng.random() < (0.25 if task.region.endswith(_WORDS[0]) else 0.05):
        yield Verdict(agent="a", time=outcome.time, run_id=outcome.run_id, kind="eval", success=success)


def folded(traffic: str, kind: str | None, seed: int, runs: int | None = None) -> Agent:
    partition = Partition(processors=[CallLogs], pages_only=True)
    partition.fold(Entry(e, e.time) for e in events(traffic, kind, seed, runs or TRAFFIC[traffic]))
    return partition.agents["a"]


def ranks_first(agent: Agent, kind: str) -> bool:
    found = ranking.of_failures(agent)
    return bool(found) and (
        found[0].trait.startswith(CAUSES[kind])
        if kind in ("calls", "duration")
        else found[0].trait == CAUSES[kind]
    )


def _share(hits: int, n: int) -> str:
    low, high = wilson(hits, n)
    return f"{hits} of {n}, {hits / n:.1%} ({low:.1%} to {high:.1%})"


def _speed(seed: int) -> str:
    agent, times = folded("sessions", "error", seed, 5_000), []
    for _ in range(9):
        start = time.process_time()
        ranking.of_failures(agent)
        times.append(time.process_time() - start)
    log = agent[Runs]
    count, size = (
        len(traits.Traits(agent, RunTable(log)).every()),
        sum(len(block.facts) for block in log.blocks),
    )
    return (
        f"5,000 runs, {count} traits: {median(times) * 1e3:.0f} ms; {size / 5_000:.0f} bytes of facts a run"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planted", type=int, default=4, help="trials for each kind of cause and of traffic")
    parser.add_argument("--unplanted", type=int, default=60, help="trials for each kind of traffic")
    parser.add_argument("--first-seed", type=int, default=1_000, help="lower seeds were used in development")
    parser.add_argument("--traffic", nargs="+", choices=TRAFFIC, default=list(TRAFFIC))
    options = parser.parse_args()
    by_kind = dict.fromkeys(CAUSES, 0)
    print("| Traffic | Runs | The cause ranks first | With none, something is claimed |")
    print("| --- | --- | --- | --- |")
    for traffic in options.traffic:
        seeds = range(options.first_seed, options.first_seed + options.planted)
        hits = {kind: sum(ranks_first(folded(traffic, kind, s), kind) for s in seeds) for kind in CAUSES}
        by_kind = {kind: by_kind[kind] + hits[kind] for kind in CAUSES}
        seeds = range(options.first_seed, options.first_seed + options.unplanted)
        claims = sum(bool(ranking.of_failures(folded(traffic, None, seed))) for seed in seeds)
        first = _share(sum(hits.values()), len(CAUSES) * options.planted)
        print(f"| {traffic} | {TRAFFIC[traffic]:,} | {first} | {_share(claims, len(seeds))} |", flush=True)
    trials = len(options.traffic) * options.planted
    print(f"\nFirst of {trials}, by cause:", ", ".join(f"{kind} {hits}" for kind, hits in by_kind.items()))
    print(_speed(options.first_seed))


if __name__ == "__main__":
    main()
