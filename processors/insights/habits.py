"""Learns which sequences of two and three calls go with an agent's successes, and which with its failures.

A sequence counts once a run, and must differ from the other runs by Fisher's test, corrected for the number
of sequences. The counts are halved every 1,000 runs, so old habits fade. Where only a sample is judged,
they hold the judged runs and as large a share of the crashes.
"""

from functools import cached_property, lru_cache
from typing import ClassVar, Literal

from msgspec import Struct

from trackrecord.processors.engine import Agent, Processor, rounded
from trackrecord.processors.engine.call_log import CallLog
from trackrecord.processors.record.bunching import Bunching
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.measures import percent
from trackrecord.processors.record.run_facts import ARROW, FAILED, MAX_TOOL_LENGTH
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.probability import chance_of_so_many, effective
from trackrecord.schemas.entries import Call, Outcome
from trackrecord.schemas.sequences import Sequence

MAX_SEQUENCES = 500
MAX_SEQUENCES_A_RUN = 100
MAX_AWAITING = 200
MOST = 10
_HALVE_AT = 2_000
_LEAST_RUNS = 5
_LEAST_GAP = 0.1
_REVIEW_EVERY = 25


class RunSequences(Struct, array_like=True):
    sequences: list[str] = []
    success: bool | None = None
    """The verdict under which the run's sequences are counted."""
    ended: bool = False
    """Its outcome has come, and is one of a sampled agent."""


@lru_cache(maxsize=4_096)
def _sequences(*calls: tuple[str, bool | None] | None) -> tuple[str, ...]:
    """Those that end with the last call. Cached, so that runs also share one copy of each."""
    names = [tool[:MAX_TOOL_LENGTH] + FAILED * (ok is False) for tool, ok in filter(None, calls)]
    return tuple(ARROW.join(names[-length:]) for length in range(2, len(names) + 1))


class Habits(Processor):
    name: ClassVar[str] = "habits"
    needs = (Bunching, CallLogs, Runs)

    runs: dict[str, RunSequences] = {}
    """The open runs."""
    awaiting: dict[str, RunSequences] = {}
    """Runs that are over and have no verdict yet."""
    counts: dict[str, list[int]] = {}
    """Failures and successes of the runs with each sequence."""
    total: list[int] = []
    shown: dict[str, tuple[float, float]] = {}
    unreviewed: int = 0
    holds_assumed: bool = False
    finished: int = 0
    judged: int = 0
    """Of the sampled runs that finished."""
    crashes_due: float = 0.0

    @cached_property
    def _bunching(self) -> Bunching:
        return Bunching()

    def on_load(self, agent: Agent) -> None:
        self._bunching = agent[Bunching]

    def on_step(self, agent: Agent, call: Call, log: CallLog) -> None:
        run = self.runs.get(call.run_id)
        if run is None:
            run = self.runs[call.run_id] = self.awaiting.pop(call.run_id, RunSequences())
            if log.ended:
                ended = agent[Runs].find(call.run_id) if agent[Runs].sampled_from else None
                self._judge(agent, run, log.success if ended is None else self._verdict(agent, run, ended))
        if len(steps := log.steps) < 2:
            return
        earlier = (steps[-3].tool, steps[-3].ok) if len(steps) > 2 else None
        for sequence in _sequences(earlier, (steps[-2].tool, steps[-2].ok), (call.tool, call.ok)):
            if sequence not in run.sequences:
                if len(run.sequences) >= MAX_SEQUENCES_A_RUN:
                    agent.overflowed("sequences")
                    return
                run.sequences.append(sequence)
                if run.success is not None:
                    self._add(agent, sequence, run.success)

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        if (run := self.runs.get(outcome.run_id) or self.awaiting.get(outcome.run_id)) is not None:
            self._judge(
                agent, run, self._verdict(agent, run, outcome) if outcome.sampled else outcome.success
            )
            if self.awaiting and run.success is not None:
                self.awaiting.pop(outcome.run_id, None)

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        self.on_outcome(agent, after)

    def _verdict(self, agent: Agent, run: RunSequences, outcome: Outcome) -> bool | None:
        """What the run counts as."""
        if not outcome.sampled or outcome.success is None:
            return outcome.success
        sampled = agent[Runs].is_sampled
        if sampled and self.holds_assumed:
            self.counts, self.total, self.holds_assumed = {}, [], False
            self.finished = self.judged = 0
            for each in (*self.runs.values(), *self.awaiting.values()):
                each.success, each.ended = None, False
        is_new, run.ended = not run.ended, True
        self.finished += is_new and not outcome.crashed
        if not sampled:
            self.holds_assumed |= outcome.assumed
            return outcome.success
        if outcome.judged is not None:
            self.judged += run.success is None
        elif outcome.crashed and is_new:
            due, self.crashes_due = divmod(self.crashes_due + min(1, self.judged / max(1, self.finished)), 1)
            return False if due else None
        return outcome.judged

    def on_closed(self, agent: Agent, run_id: str, log: CallLog) -> None:
        if (run := self.runs.pop(run_id, None)) is not None and run.success is None:
            self.awaiting[run_id] = run
            # Most runs of a sampled agent never get a verdict, so those that leave are no overflow.
            if len(self.awaiting) > MAX_AWAITING and not self.awaiting.pop(next(iter(self.awaiting))).ended:
                agent.overflowed("runs_without_verdict")

    def on_retire(self, agent: Agent) -> None:
        self.runs.clear()
        self.shown.clear()

    def _judge(self, agent: Agent, run: RunSequences, success: bool | None) -> None:
        if success is None or success == run.success:
            return
        self.total = self.total or [0, 0]
        if run.success is not None:
            for counts in (self.total, *(self.counts[s] for s in run.sequences if s in self.counts)):
                counts[run.success] = max(0, counts[run.success] - 1)
        run.success = success
        self.total[success] += 1
        for sequence in run.sequences:
            self._add(agent, sequence, success)
        if sum(self.total) >= _HALVE_AT:
            self.total = [count // 2 for count in self.total]
            self.finished, self.judged = self.finished // 2, self.judged // 2
            self.counts = {
                s: [lost // 2, won // 2] for s, (lost, won) in self.counts.items() if lost + won > 2
            }
        self.unreviewed += 1
        is_due = self.unreviewed >= _REVIEW_EVERY and self.unreviewed >= sum(self.total) // 10
        if is_due and not agent.standing.retired:
            self._review(agent)

    def _add(self, agent: Agent, sequence: str, success: bool) -> None:
        if (known := self.counts.get(sequence)) is not None:
            known[success] += 1
            return
        if len(self.counts) >= MAX_SEQUENCES:
            agent.overflowed("sequences")
            if (thin := next((s for s, counts in self.counts.items() if sum(counts) < 2), None)) is None:
                return
            del self.counts[thin]
        self.counts[sequence] = [0, 1] if success else [1, 0]

    def learned(self) -> list[Sequence]:
        """Most significant first. A sequence that only lengthens or shortens a stronger one is left out."""
        tested = {s: counts for s, counts in self.counts.items() if sum(counts) >= _LEAST_RUNS}
        ranked = []
        for sequence, (lost, won) in tested.items():
            other_lost, other_won = max(0, self.total[0] - lost), max(0, self.total[1] - won)
            n, others = lost + won, other_lost + other_won
            if others >= _LEAST_RUNS and abs(won / n - other_won / others) >= _LEAST_GAP / (
                1 + (sequence in self.shown)
            ):
                hits, size = effective(won, n, self._bunching.inflation(n))
                other_hits, rest = effective(other_won, others, self._bunching.inflation(others))
                chance = min(
                    chance_of_so_many(hits, size, other_hits, rest),
                    chance_of_so_many(size - hits, size, rest - other_hits, rest),
                )
                # A published sequence needs less evidence to stay, so that it does not flap.
                if chance < 0.025 / len(tested) * (10 if sequence in self.shown else 1):
                    ranked.append(
                        (sequence not in self.shown, chance, sequence, n, won / n, other_won / others)
                    )
        found: list[Sequence] = []
        for *_, sequence, n, rate, other in sorted(ranked):
            described = _described(sequence, n, rate, other)
            if not any(each.effect == described.effect and _overlap(sequence, each.name) for each in found):
                found.append(described)
        return found[:MOST]

    def _review(self, agent: Agent) -> None:
        self.unreviewed, kept = 0, {}
        for each in self.learned():
            assert each.success_rate is not None and each.other_runs_rate is not None
            rates = each.success_rate, each.other_runs_rate
            kept[each.name] = before = self.shown.get(each.name, (-1.0, -1.0))
            if (
                max(abs(new - old) for new, old in zip(rates, before, strict=True))
                >= agent.rules.patterns.move
            ):
                kept[each.name] = rates
                agent.publish.pattern("sequence", each.name, each.model_dump())
        for sequence in self.shown:
            if sequence not in kept:
                agent.publish.retire_pattern("sequence", sequence)
        self.shown = kept


def _overlap(one: str, other: str) -> bool:
    one, other = (f"{ARROW}{each}{ARROW}" for each in (one, other))
    return one in other or other in one


def _described(sequence: str, n: int, rate: float, other: float) -> Sequence:
    figures = f"{percent(rate)} of the {n:,} runs with it succeed, against {percent(other)} of the rest"
    effect: Literal["success", "failure"] = "success" if rate > other else "failure"
    tasks = "easier" if rate > other else "harder"
    return Sequence(
        name=sequence,
        effect=effect,
        description="these calls in a row",
        frequency=n,
        success_rate=rounded(rate),
        other_runs_rate=rounded(other),
        recommendation=f"{sequence} goes with {effect}: {figures}. Check whether it is the cause, or "
        f"marks {tasks} tasks.",
    )
