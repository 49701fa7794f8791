"""A seeded, simulated fleet with planted faults, as the events that real agents would send.

Every round gives one outcome for each agent. At `FAULT_ROUND` two agents go wrong, and two others
change in ways that must page nobody. The seed alone decides what happens; the clock only says when.
"""

import hashlib
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

PROMOTION_ROUND = 1000
FAULT_ROUND = 1100
ROUNDS = 1500

_DURATION_SIGMA = 0.45
_TOKENS_SIGMA = 0.5
# Tasks recur, so that the gate can pair them across versions.
_TASKS_PER_DOMAIN = 150
# Most real failures carry no error text.
_SHARE_OF_FAILURES_WITH_ERROR = 0.4


@dataclass(frozen=True)
class Work:
    """One kind of work. `share` is its part of the agent's tasks; `size` scales duration and tokens."""

    domain: str
    task_type: str
    share: float
    success_rate: float
    size: float = 1.0


@dataclass(frozen=True)
class Failure:
    """One way to fail. `{n}` in the error stands for a number that varies."""

    status: str
    error: str


@dataclass(frozen=True)
class Change:
    """What is planted at `FAULT_ROUND`. `alert_kind` is the page that should catch it: none if harmless."""

    description: str
    alert_kind: Literal["regression", "shift"] | None = None
    prompt_version: str | None = None
    work: tuple[Work, ...] | None = None
    duration_factor: float = 1.0
    # A domain, and the way in which it fails from then on.
    new_failure: tuple[str, Failure] | None = None


@dataclass(frozen=True)
class SimulatedAgent:
    """One agent of the fleet. Typical values are medians, for work of size 1."""

    name: str
    model_version: str
    prompt_version: str
    work: tuple[Work, ...]
    typical_duration_s: float
    typical_tokens: int
    usd_per_million_tokens: float
    failures: tuple[Failure, ...]
    typical_quality: float | None = None
    calls_tools: bool = False
    promoted: bool = False
    change: Change | None = None


FLEET: tuple[SimulatedAgent, ...] = (
    SimulatedAgent(
        name="support-resolver",
        model_version="atlas-2",
        prompt_version="p14",
        work=(
            Work("billing", "resolve_ticket", 0.4, 0.85),
            Work("shipping", "resolve_ticket", 0.3, 0.87),
            Work("accounts", "resolve_ticket", 0.3, 0.83),
        ),
        typical_duration_s=14,
        typical_tokens=5200,
        usd_per_million_tokens=6,
        failures=(
            Failure("exception", "Order {n} not found for this customer"),
            Failure("timeout", "CRM lookup timed out after 30 s"),
        ),
        promoted=True,
        change=Change(
            "bad release: with prompt p15, success in billing falls from 85% to 35%",
            alert_kind="regression",
            prompt_version="p15",
            work=(
                Work("billing", "resolve_ticket", 0.4, 0.35),
                Work("shipping", "resolve_ticket", 0.3, 0.87),
                Work("accounts", "resolve_ticket", 0.3, 0.83),
            ),
            new_failure=("billing", Failure("exception", "Refund {n} rejected: amount must be in cents")),
        ),
    ),
    SimulatedAgent(
        name="code-reviewer",
        model_version="atlas-2",
        prompt_version="p7",
        work=(Work("backend", "review", 0.6, 0.93), Work("frontend", "review", 0.4, 0.88)),
        typical_duration_s=38,
        typical_tokens=11000,
        usd_per_million_tokens=6,
        failures=(Failure("incorrect_result", "Comment refers to line {n}, which is not in the diff"),),
        typical_quality=84,
        promoted=True,
        change=Change("harmless release: prompt p8 does just as well as p7", prompt_version="p8"),
    ),
    SimulatedAgent(
        name="sql-analyst",
        model_version="borealis-1",
        prompt_version="p3",
        work=(Work("sales", "write_query", 0.75, 0.92), Work("forecasting", "analyse", 0.25, 0.6, 1.3)),
        typical_duration_s=21,
        typical_tokens=6800,
        usd_per_million_tokens=4,
        failures=(
            Failure("exception", 'column "region_id" does not exist at character {n}'),
            Failure("timeout", "canceling statement due to statement timeout"),
        ),
        promoted=True,
        change=Change(
            "harder tasks: forecasting grows from 25% to 70% of its work; no domain gets worse",
            work=(Work("sales", "write_query", 0.3, 0.92), Work("forecasting", "analyse", 0.7, 0.6, 1.3)),
        ),
    ),
    SimulatedAgent(
        name="bug-fixer",
        model_version="atlas-2-large",
        prompt_version="p21",
        work=(
            Work("backend", "fix_bug", 0.45, 0.7),
            Work("frontend", "fix_bug", 0.3, 0.53),
            Work("concurrency", "fix_bug", 0.25, 0.3, 1.5),
        ),
        typical_duration_s=160,
        typical_tokens=32000,
        usd_per_million_tokens=15,
        failures=(
            Failure("incorrect_result", "AssertionError: tests/test_orders.py:{n}: expected 200, got 500"),
            Failure("timeout", "Test run timed out after 600 s"),
        ),
        calls_tools=True,
        promoted=True,
    ),
    SimulatedAgent(
        name="ticket-router",
        model_version="comet-mini",
        prompt_version="p2",
        work=(Work("billing", "classify", 0.5, 0.99), Work("shipping", "classify", 0.5, 0.99)),
        typical_duration_s=1.2,
        typical_tokens=650,
        usd_per_million_tokens=0.5,
        failures=(Failure("exception", "Reply is not valid JSON: unexpected end at position {n}"),),
        promoted=True,
    ),
    SimulatedAgent(
        name="invoice-extractor",
        model_version="comet-vision",
        prompt_version="p5",
        work=(Work("invoices", "extract", 0.7, 0.95), Work("receipts", "extract", 0.3, 0.9, 0.8)),
        typical_duration_s=6,
        typical_tokens=2900,
        usd_per_million_tokens=2,
        failures=(Failure("incorrect_result", "Line items do not add up to the total of {n}.00"),),
        change=Change(
            "slowdown: tasks take 2.5 times as long, with the same version and success rate",
            alert_kind="shift",
            duration_factor=2.5,
        ),
    ),
    SimulatedAgent(
        name="test-writer",
        model_version="borealis-1",
        prompt_version="p9",
        work=(Work("backend", "write_tests", 0.55, 0.84), Work("frontend", "write_tests", 0.45, 0.68)),
        typical_duration_s=75,
        typical_tokens=16000,
        usd_per_million_tokens=4,
        failures=(Failure("exception", "ModuleNotFoundError: No module named 'factories'"),),
        typical_quality=76,
        calls_tools=True,
    ),
    SimulatedAgent(
        name="research-assistant",
        model_version="atlas-2-large",
        prompt_version="p4",
        work=(Work("market", "summarise", 0.6, 0.78), Work("legal", "summarise", 0.4, 0.58, 1.4)),
        typical_duration_s=95,
        typical_tokens=24000,
        usd_per_million_tokens=15,
        failures=(
            Failure("incorrect_result", "Citation {n} does not support the claim"),
            Failure("exception", "429 Too Many Requests from the search API"),
        ),
        typical_quality=72,
    ),
)


def events(
    seed: int, start: float, seconds_per_round: float, rounds: int | None
) -> Iterator[dict[str, object]]:
    """Yield the fleet's events in time order, from Unix time `start`; for ever if `rounds` is None.

    Rounds count from 0. `start` changes only times, ids and run ids, so that a second simulation sent
    to the same topics is not dropped as duplicates.
    """
    # Draw through random() alone: Python promises to keep the sequence of no other method.
    generator = random.Random(seed)
    simulation = hashlib.sha256(f"{seed} {float(start)!r}".encode()).hexdigest()[:10]
    for round_number in itertools.count() if rounds is None else range(rounds):
        for turn, agent in enumerate(FLEET):
            run_id = f"{simulation}-{agent.name}-{round_number}"
            change = agent.change if agent.change and round_number >= FAULT_ROUND else _UNCHANGED
            bodies = [_promotion(agent)] if agent.promoted and round_number == PROMOTION_ROUND else []
            bodies += [{**body, "run_id": run_id} for body in _run(generator, agent, change)]
            for step, body in enumerate(bodies):
                elapsed_rounds = round_number + (turn + step / len(bodies)) / len(FLEET)
                time = start + elapsed_rounds * seconds_per_round
                yield {"id": f"{run_id}-{step}", "time": time, "agent": agent.name, **body}


_UNCHANGED = Change("nothing changes")


def _promotion(agent: SimulatedAgent) -> dict[str, object]:
    return {
        "type": "command",
        "action": "promote_baseline",
        "model_version": agent.model_version,
        "prompt_version": agent.prompt_version,
        "by": "release-pipeline",
    }


def _run(generator: random.Random, agent: SimulatedAgent, change: Change) -> list[dict[str, object]]:
    """Return one run: its tool calls, if the agent reports them, and then its outcome."""
    work = _pick_work(generator, change.work or agent.work)
    task_number = 1 + _below(generator, _TASKS_PER_DOMAIN)
    success = generator.random() < work.success_rate
    duration_s = agent.typical_duration_s * work.size * math.exp(_DURATION_SIGMA * _normal(generator))
    tokens = round(agent.typical_tokens * work.size * math.exp(_TOKENS_SIGMA * _normal(generator)))
    outcome: dict[str, object] = {
        "type": "task_outcome",
        "task_id": f"{work.task_type}-{work.domain}-{task_number}",
        "task_type": work.task_type,
        "domains": [work.domain],
        "model_version": agent.model_version,
        "prompt_version": change.prompt_version or agent.prompt_version,
        "success": success,
        "duration_s": round(duration_s * change.duration_factor, 2),
        "tokens": tokens,
        "cost_usd": round(tokens * agent.usd_per_million_tokens / 1e6, 6),
    }
    if agent.typical_quality is not None:
        quality = agent.typical_quality + 7 * _normal(generator) - (0 if success else 15)
        outcome["quality"] = round(min(100.0, max(0.0, quality)), 1)
    if not success and generator.random() < _SHARE_OF_FAILURES_WITH_ERROR:
        failure = agent.failures[_below(generator, len(agent.failures))]
        if change.new_failure and change.new_failure[0] == work.domain:
            failure = change.new_failure[1]
        outcome["status"] = failure.status
        outcome["error"] = failure.error.format(n=10 + _below(generator, 990))
    if not agent.calls_tools:
        return [outcome]
    return [*_tool_calls(generator, f"src/{work.domain}/module_{task_number}.py", success), outcome]


def _tool_calls(generator: random.Random, path: str, success: bool) -> list[dict[str, object]]:
    """Return two to four calls. Runs that fail more often skip the tests, which gives a pattern to learn."""
    steps = [("Read", path, 700), ("Edit", path, 250)]
    if generator.random() < 0.5:
        steps.insert(0, ("Grep", "src", 140))
    if generator.random() < (0.85 if success else 0.45):
        steps.append(("Bash", "pytest -q", 220))
    calls: list[dict[str, object]] = []
    for tool, target, typical_tokens in steps:
        call: dict[str, object] = {
            "type": "tool_call",
            "tool": tool,
            "target": target,
            "ok": True,
            "tokens": round(typical_tokens * math.exp(0.3 * _normal(generator))),
        }
        if tool == "Bash" and not success:
            call |= {"ok": False, "error": f"pytest exited with code 1: {1 + _below(generator, 4)} failed"}
        calls.append(call)
    return calls


def _pick_work(generator: random.Random, kinds: tuple[Work, ...]) -> Work:
    remaining = generator.random()
    for work in kinds:
        remaining -= work.share
        if remaining < 0:
            return work
    return kinds[-1]


def _below(generator: random.Random, count: int) -> int:
    return int(generator.random() * count)


def _normal(generator: random.Random) -> float:
    """Draw from the standard normal distribution, by the Box–Muller transform."""
    return math.sqrt(-2 * math.log(1 - generator.random())) * math.cos(math.tau * generator.random())
