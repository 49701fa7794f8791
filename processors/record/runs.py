"""The one place that amends a run of the log when feedback comes; and the wait for that feedback.

The feedback with the latest time wins, in whatever order it arrives. Feedback that comes first waits for
its run. Runs settle in the order in which they came, even if a later one's verdict is in: complaints
arrive sooner than silence does, and a new version would otherwise begin with nothing but failures.

Once an agent has sent an assumed success, its verdicts are a sample, while every crash is still seen. Each
run is marked here as it arrives, so that the two can be counted apart.
"""

from typing import Any, ClassVar, get_args

from msgspec import field
from msgspec.structs import replace

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.blocks import BLOCK, LoggedRun
from trackrecord.processors.record.measures import FINISHED, JUDGED, MEASURES, SUCCESS, Measure, score
from trackrecord.processors.record.pace import Pace
from trackrecord.processors.record.run_log import RunLog, recent_runs
from trackrecord.schemas.entries import Outcome, Verdict
from trackrecord.schemas.events import FeedbackKind
from trackrecord.schemas.rules import PageRules

MAX_EARLY_RUNS = 1_000
MAX_EARLY_VERDICTS = 16
KINDS: tuple[str, ...] = get_args(FeedbackKind)
MAX_SCORES = 16
_OVERRULED_MEMORY = 100
_CRASHES = ("exception", "timeout")
_SAMPLING_KINDS = ("eval", "rating")
"""The other kinds are complaints, which can come for any run and so are no sample."""


class Runs(RunLog):
    name: ClassVar[str] = "runs"
    state_version: ClassVar[int] = 2

    early: dict[str, list[Verdict]] = {}
    runs_by_kind: dict[str, int] = {}
    overruled: int = 0
    """Verdicts that feedback changed after the detectors had seen them. It resets once that has stopped."""
    overruled_share: float = 0.0
    """Their share of the recent runs."""
    sampled_from: int = 0
    """The number of the first run whose success was only assumed."""
    has_verdicts: bool = False
    """Some run was judged, as opposed to assumed or crashed."""
    judges_inline: bool = False
    """Since `sampled_from`, some outcome brought its own verdict of success."""
    scores: list[str] = []
    """The named scores that are kept."""
    sampled_at: float = 0.0
    """The time of the run `sampled_from`."""
    pace: Pace = field(default_factory=Pace)
    """Of the verdicts since then."""

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        totals = others.get("totals", {})
        assumed = totals.get("assumed", 0)
        marks = {"sampled_from": int(assumed > 0), "has_verdicts": totals.get("tally", [0, 0])[1] > assumed}
        return super().migrate(version, state, others) | marks

    @property
    def is_sampled(self) -> bool:
        """It has both verdicts and assumed successes."""
        return bool(self.sampled_from) and self.has_verdicts

    def measures(self, rules: PageRules) -> tuple[Measure, ...]:
        """All that the agent's baselines record, as the agent's alerts name them."""
        success = (FINISHED, JUDGED) if self.is_sampled else (SUCCESS,)
        scores = (score(name, lower_is_better=name in rules.lower_is_better) for name in self.scores)
        return (*success, *MEASURES[1:], *scores)

    def on_record(self, agent: Agent, outcome: Outcome) -> None:
        if outcome.assumed:
            if not self.sampled_from:
                self.sampled_from, self.sampled_at = agent.run_number, outcome.time
            if not agent.history:
                self.pace.missed(agent)
        elif outcome.success:
            self.has_verdicts, self.judges_inline = True, self.sampled_from > 0
        elif outcome.success is False:
            outcome.crashed = self._is_crash(outcome)
            self.has_verdicts |= bool(self.sampled_from) and not outcome.crashed
        outcome.sampled = sampled = self.sampled_from > 0
        if sampled and outcome.judged is not None:
            self.pace.heard(agent.now)
        if outcome.evals:
            outcome.evals = self._with_room(agent, outcome.evals)
        RunLog.on_record(self, agent, outcome)

    def _is_crash(self, failure: Outcome) -> bool:
        if failure.status in _CRASHES or not self.sampled_from:
            return failure.status in _CRASHES
        # Where no outcome brings a good verdict, no judge has seen this one yet either.
        return failure.status != "incorrect_result" and (
            not self.judges_inline or bool(failure.detail and failure.detail.error)
        )

    def _with_room(self, agent: Agent, evals: dict[str, float]) -> dict[str, float] | None:
        self.scores += [name for name in evals if name not in self.scores][: MAX_SCORES - len(self.scores)]
        kept = {name: value for name, value in evals.items() if name in self.scores}
        if len(kept) < len(evals):
            agent.overflowed("named_scores", len(evals) - len(kept))
        return kept or None

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        run = self.open[-1]
        if run.history:
            agent.tell("on_history", run.outcome)
        if self.early:
            for verdict in self.early.pop(outcome.run_id, ()):
                self._amend(agent, run, verdict, settled=run.history)
        if self.waiting != 1 or agent.rules.verdict_wait or run.history:
            self.on_time(agent)
            return
        # Most agents wait for no verdict, so each run settles as it comes.
        self.waiting = 0
        self._settle(agent, run)
        if len(self.open) >= BLOCK:
            self._seal(agent)

    def on_time(self, agent: Agent) -> None:
        rules = agent.rules
        while self.waiting:
            run = self.open[-self.waiting]
            if rules.verdict_wait and run.outcome.run_id and not run.history and run.success_at < 0:
                due = run.outcome.time + rules.verdict_wait
                if agent.now < due:
                    if self.waiting <= recent_runs(rules):
                        agent.wake(due)
                        break
                    agent.overflowed("waiting_runs")
            self.waiting -= 1
            if not run.history:
                agent.run_number = self.end - self.waiting - 1
                self._settle(agent, run)
        if len(self.open) - self.waiting >= BLOCK:
            self._seal(agent)

    on_rules = on_time

    def _settle(self, agent: Agent, run: LoggedRun) -> None:
        agent.show("on_settled", run.outcome)
        if self.overruled:
            self.overruled_share *= 1 - 1 / _OVERRULED_MEMORY
            if self.overruled_share < 0.5 / _OVERRULED_MEMORY:
                self.overruled, self.overruled_share = 0, 0.0

    def on_verdict(self, agent: Agent, verdict: Verdict) -> None:
        if (number := self.number_of(verdict.run_id)) is None:
            self._keep_for_later(agent, verdict)
            return
        agent.run_number, run = number, next(self.at([number]))
        self._amend(agent, run, verdict, settled=run.history or number < self.end - self.waiting)
        if number >= self.end - len(self.open):
            self.on_time(agent)

    def _keep_for_later(self, agent: Agent, verdict: Verdict) -> None:
        verdicts = self.early.setdefault(verdict.run_id, [])
        verdicts.append(replace(verdict, agent="", id=b"", sent=None, run_id=""))
        if len(verdicts) > MAX_EARLY_VERDICTS:
            verdicts.remove(min(verdicts, key=lambda kept: kept.time))
            agent.overflowed("feedback")
        if len(self.early) > MAX_EARLY_RUNS:
            agent.overflowed("feedback", len(self.early.pop(next(iter(self.early)))))

    def _amend(self, agent: Agent, run: LoggedRun, verdict: Verdict, *, settled: bool) -> None:
        bit = 1 << KINDS.index(verdict.kind)
        if not run.kinds & bit:
            run.kinds |= bit
            self.runs_by_kind[verdict.kind] = self.runs_by_kind.get(verdict.kind, 0) + 1
        before = after = run.outcome
        if verdict.success is not None and verdict.time >= run.success_at:
            complaint = after.sampled and verdict.kind not in _SAMPLING_KINDS and before.judged is None
            crashed = not verdict.success and (after.crashed or complaint)
            assumed = complaint and after.assumed and verdict.success
            after = replace(after, success=verdict.success, assumed=assumed, crashed=crashed)
            run.success_at, self.has_verdicts = verdict.time, self.has_verdicts or not (crashed or assumed)
        for name, value in ((verdict.evals and self._with_room(agent, verdict.evals)) or {}).items():
            if verdict.time >= (times := run.evals_at or {}).get(name, -1):
                after = replace(after, evals=(after.evals or {}) | {name: value})
                run.evals_at = times | {name: verdict.time}
        if verdict.quality is not None and verdict.time >= run.quality_at:
            after, run.quality_at = replace(after, quality=verdict.quality), verdict.time
        run.outcome = after
        self._store(agent.run_number, run)
        if after == before:
            return
        if before.judged is None and after.judged is not None:
            self.pace.heard(agent.now, 0.0 if run.history else agent.now - before.time)
        agent.tell("on_amended", before, after, settled)
        if not settled:
            return
        first_verdict = before.assumed and after.judged is not None
        if not (run.history or first_verdict) and before.success not in (None, after.success):
            self.overruled += 1
            self.overruled_share = min(1.0, self.overruled_share + 1 / _OVERRULED_MEMORY)
        success = after.success if before.success is None or first_verdict else None
        quality = after.quality if before.quality is None else None
        evals = {
            name: value for name, value in (after.evals or {}).items() if name not in (before.evals or ())
        }
        if success is not None or quality is not None or evals:
            news = replace(after, success=success, quality=quality, evals=evals, end_counted=first_verdict)
            news.duration_s = news.tokens = news.cost_usd = None
            agent.tell("on_history" if run.history else "on_late", news)


def verdict_measure(agent: Agent) -> Measure:
    """That by which a fall in its success would be seen."""
    return JUDGED if agent[Runs].is_sampled else SUCCESS
