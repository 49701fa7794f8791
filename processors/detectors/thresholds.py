"""The `threshold` alert: a user's own rule on a measure over a window. All but plain means are in `limits/`.

A mean fires as soon as it is past the limit. It resolves when it is back by a standard error, or has stayed
back for as many values as the window holds, so a mean that hovers at the limit does not flap.

Where only a sample is judged, `success` is the share of runs that finished times the judged success rate,
each over a window of its own.
"""

from collections.abc import Callable
from math import fsum, hypot, sqrt
from operator import attrgetter
from typing import Any, ClassVar

from msgspec import field

from trackrecord.processors.detectors.limits.limit import VERDICTS, score_of, side_of, value_of
from trackrecord.processors.detectors.limits.metering import Metering, limits_of
from trackrecord.processors.detectors.limits.sentences import rule_gone
from trackrecord.processors.engine import Agent, Call, Outcome, Processor, rounded
from trackrecord.processors.engine.call_log import CallLog
from trackrecord.processors.engine.standing import Alerting
from trackrecord.processors.engine.ticks import Ticking
from trackrecord.processors.record.measures import amount
from trackrecord.processors.record.profiles import Values
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.record.windows import BUCKETS, bucket_width
from trackrecord.processors.stats.accumulator import expire
from trackrecord.processors.stats.exact import exceeds
from trackrecord.schemas.rules import Threshold, last_count
from trackrecord.schemas.threshold_rules import is_plain
from trackrecord.schemas.versions import format_version

_count, _total = attrgetter("n"), attrgetter("total")


class Gauge(Alerting, omit_defaults=True):
    values: list[float] = []
    buckets: dict[int, Values] = {}
    examples: list[str] = []
    back_for: int = 0
    judged: "Gauge | None" = None
    """The verdicts of a sampled agent. The values are then whether each run finished."""
    judged_rate: float | None = None
    """When they last were enough to go by."""

    def add(self, rule: Threshold, value: float, time: float, now: float) -> tuple[int, float]:
        """The count and sum of the window that ends at `now`, or at a newer value."""
        if (count := last_count(rule.window)) is not None:
            self.values.append(value)
            del self.values[:-count]
            return self.sums()
        width = bucket_width(rule.window)
        if (bucket := self.buckets.get(number := int(time // width))) is None:
            bucket = self.buckets[number] = Values()
        bucket.n += 1
        bucket.total += value
        bucket.squares += value * value
        expire(self.buckets, max(int(now // width), *self.buckets) - BUCKETS + 1)
        return self.sums()

    def sums(self) -> tuple[int, float]:
        if self.values:
            return len(self.values), fsum(self.values)
        buckets = self.buckets.values()
        return sum(map(_count, buckets)), fsum(map(_total, buckets))

    def standard_error(self, n: int, mean: float) -> float:
        squares = fsum([x * x for x in self.values] or [each.squares for each in self.buckets.values()])
        return sqrt(max(0.0, squares / n - mean * mean) / n)


class Thresholds(Processor):
    name: ClassVar[str] = "thresholds"
    needs = (Totals, Traffic)
    alert_kinds = ("threshold",)
    state_version = 2

    gauges: dict[str, Gauge] = {}
    """By the rule's key, which is also the key of its alert."""
    metering: Metering = field(default_factory=Metering)

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        return state | {"$alerts": {key: old.get("alert_id") for key, old in state.get("gauges", {}).items()}}

    def on_load(self, agent: Agent) -> None:
        self._means = [rule for rule in agent.rules.thresholds if is_plain(rule)]
        self.limits = limits_of(agent)
        for key, gauge in self.gauges.items():
            gauge.link(agent.standing, "threshold", key)

    def on_recent(self, agent: Agent, outcome: Outcome) -> None:
        for rule in self._means:
            if rule.measure not in VERDICTS:
                self._take(agent, rule, outcome, value_of(outcome, rule.measure), agent.now)
        self.metering.on_recent(agent, self.limits, outcome)

    def on_step(self, agent: Agent, call: Call, log: CallLog) -> None:
        if call.tokens and (self.limits or self.metering.runaway.bar) and not (log.ended or agent.history):
            self.metering.on_step(agent, self.limits, call, call.tokens)

    def on_closed(self, agent: Agent, run_id: str, log: CallLog) -> None:
        self.metering.on_closed(self.limits, run_id)

    def on_time(self, agent: Agent) -> None:
        self.metering.on_time(agent, self.limits)

    def on_outage(self, agent: Agent, tick: Ticking) -> None:
        tick.changed |= self.metering.board.watch_afresh(self.limits, agent.clock(tick.now))

    def on_end(self, agent: Agent) -> None:
        self.metering.outbox.hand_over(agent)

    def on_settled(self, agent: Agent, outcome: Outcome) -> None:
        if self.limits and not agent.standing.retired:
            self.metering.on_settled(agent, self.limits, outcome)
        for rule in self._means:
            if agent.standing.retired:
                return
            if (
                rule.measure == "success"
                and agent[Runs].is_sampled
                and (outcome.sampled or self._is_split(rule))
            ):
                self._take_sampled(agent, rule, outcome)
            else:
                value = (value_of if rule.measure in VERDICTS else score_of)(outcome, rule.measure)
                # Verdicts lag behind the clock by any amount, so their window ends at the newest of them.
                self._take(agent, rule, outcome, value, outcome.time)

    on_late = on_settled

    def _is_split(self, rule: Threshold) -> bool:
        return rule.key in self.gauges and self.gauges[rule.key].judged is not None

    def _gauge(self, agent: Agent, rule: Threshold, outcome: Outcome, value: float) -> Gauge:
        if (gauge := self.gauges.get(rule.key)) is None:
            gauge = self.gauges[rule.key] = Gauge()
            self.on_load(agent)
        sign, limit = side_of(rule)
        if (example := outcome.run_id or outcome.task_id) and sign * value > sign * limit:
            gauge.examples = [example, *gauge.examples[:4]]
        return gauge

    def _take(self, agent: Agent, rule: Threshold, outcome: Outcome, value: float | None, now: float) -> None:
        if value is None:
            return
        gauge = self._gauge(agent, rule, outcome, value)
        n, total = gauge.add(rule, float(value), outcome.time, now)
        if n >= rule.least:
            self._judge(agent, rule, outcome, n, total / n, lambda: gauge.standard_error(n, total / n))

    def _take_sampled(self, agent: Agent, rule: Threshold, outcome: Outcome) -> None:
        if outcome.success is None:
            return
        gauge = self._gauge(agent, rule, outcome, outcome.success)
        if gauge.judged is None:
            gauge.judged = Gauge()
            if agent.run_number == agent[Runs].sampled_from and outcome.assumed:
                # Until this run, every value was a verdict.
                gauge.judged = Gauge(values=gauge.values, buckets=gauge.buckets)
                gauge.values, gauge.buckets = [], {}
        judged, verdict = gauge.judged, outcome.judged if outcome.sampled else outcome.success
        if outcome.sampled and outcome.finished is not None:
            gauge.add(rule, float(outcome.finished), outcome.time, outcome.time)
        if verdict is not None:
            judged.add(rule, float(verdict), outcome.time, outcome.time)
        (runs, finished), (n, successes) = gauge.sums(), judged.sums()
        if n >= rule.least:
            gauge.judged_rate = successes / n
        share, rate = finished / runs if runs else 1.0, gauge.judged_rate
        if runs < rule.least and finished < runs:
            return
        if rate is None:
            # Too few verdicts so far, but the true rate is no higher than the share that finished.
            if rule.below is not None and runs >= rule.least:
                self._judge(agent, rule, outcome, runs, share, lambda: gauge.standard_error(runs, share))
            return
        n = max(n, rule.least)
        error = hypot(sqrt(share * (1 - share) / max(1, runs)) * rate, sqrt(rate * (1 - rate) / n) * share)
        self._judge(agent, rule, outcome, n, share * rate, lambda: error, new=verdict is not None)

    def _judge(
        self,
        agent: Agent,
        rule: Threshold,
        outcome: Outcome,
        n: int,
        mean: float,
        error: Callable[[], float],
        *,
        new: bool = True,
    ) -> None:
        """`new` if one of the `n` values has just come."""
        gauge, (sign, limit) = self.gauges[rule.key], side_of(rule)
        past = exceeds(sign * mean, sign * limit)
        gauge.back_for = 0 if past else gauge.back_for + new
        if past == (rule.key in agent.firing("threshold")):
            return
        over = f"the last {n:,} values" if last_count(rule.window) else f"{n:,} values in {rule.window}"
        over += (
            ", from the judged runs and the crashes" if gauge.judged and gauge.judged_rate is not None else ""
        )
        figures = f"{agent.name}: mean {rule.measure} is {amount(mean)} over {over}"
        side = "above" if sign > 0 else "below"
        if past:
            version = format_version(outcome.version)
            under = f", under version {version}" if version else ""
            agent.publish.fire(
                "threshold",
                rule.measure,
                key=rule.key,
                severity=rule.severity,
                summary=f"{figures}, {side} the limit of {limit:g}{under}.",
                value=rounded(mean),
                expected=limit,
                count=n,
                examples=gauge.examples,
                version=version or None,
            )
        elif gauge.back_for >= n or sign * (limit - mean) > error():
            summary = f"{figures}, no longer {side} the limit of {limit:g}."
            agent.publish.resolve_key(
                "threshold", rule.key, "recovered", summary, value=rounded(mean), count=n
            )

    def on_rules(self, agent: Agent) -> None:
        self.on_load(agent)
        self.metering.on_rules(agent, self.limits)
        wanted = [rule.key for rule in self._means]
        for key in [key for key in self.gauges if key not in wanted]:
            del self.gauges[key]
            agent.publish.resolve_key("threshold", key, "settings_changed", rule_gone(agent.name))

    def on_retire(self, agent: Agent) -> None:
        self.gauges.clear()
        self.metering.on_retire(agent)
