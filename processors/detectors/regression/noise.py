"""Learns how bunched an agent's healthy outcomes are, so that a chart's evidence can be discounted to match.

It is asked only when a chart would otherwise fire, and reads the run log from before that chart began. So the
fall that is being judged is never part of what is learned. Nor are the outcomes under earlier alerts, with
two exceptions that ended by themselves: a brief burst, and a mild dip that has come twice or now comes
back at the same time of day.

Three things count: the variance ratio of the history, the sessions and tasks that repeat among the chart's
own outcomes, and how high the same chart has climbed in the history before falling back.
"""

from collections.abc import Callable
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts, Scope
from trackrecord.processors.detectors.regression.cusum import Chart
from trackrecord.processors.detectors.regression.firing import FiringAlert
from trackrecord.processors.detectors.regression.mix_check import Answer
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts
from trackrecord.processors.detectors.regression.mix_table import (
    are_bad,
    cuts_of,
    in_part,
    is_dense,
    values_of,
)
from trackrecord.processors.detectors.regression.sample import Sample
from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.record.baselines import Baseline, Baselines
from trackrecord.processors.record.run_table import LABELS, RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.stats.dispersion import Array, correlation_within, ratio_at, variance_ratios
from trackrecord.schemas.versions import Version

MAX_SPANS = 32
_HISTORY = 10_000
_LEAST_BAD = 15
"""With fewer bad values in the history, two in a row would pass for bunching."""
_RECORD_BEYOND_CHANCE = 3.0
"""Independent values climb this far above their usual record in about one history in twenty."""
_HIGHEST_SCORE = 90.0
"""Whatever the history holds, some 200 outcomes of a halved rate still fire."""
_BRIEF = 100
_PROMOTABLE = 300
"""A dip that is mild, or up to this long, is normal once a person has promoted its version."""
_MILD = 1.75
"""Bad values at most this many times as common as in the baseline."""
_DAY = 86_400
# These come from simulation; `make bench-alerts` measures the result on other traffic.
_ABOVE_RECORD = 1.7
_ABOVE_BURST = 3.0
_IN_BASELINE = 0.75
_BY_LABEL = {"session_id": 0.96, "task_id": 0.58}
"""A fall itself makes retries, so a task that repeats says less than its design effect claims."""


class Allowance(NamedTuple):
    inflation: float = 1.0
    """So many of the chart's values weigh as one."""
    in_baseline: float = 1.0
    """The same for the baseline's."""
    least_score: float = 0.0
    check_mix: Callable[[BaselineCuts, float], Answer] | None = None
    """The last question before an alert, given the discounted cuts and the evidence needed."""


class Learned(Struct, array_like=True):
    before: int
    """It is from the runs numbered below this."""
    values: int
    ratios: list[float]
    least_score: float
    correlations: list[float]
    """Within a bunch, for each of `LABELS`."""


class Span(Struct, array_like=True, gc=False):
    first_run: int
    last_run: int
    is_mild: bool
    values: int = _PROMOTABLE + 1
    version: Version | None = None
    since: float = 0.0
    seconds: float = 0.0

    def is_due_again(self, now: float) -> bool:
        """It was mild, and at this time of an earlier day."""
        return self.is_mild and (now - self.since) % _DAY < self.seconds < _DAY


class Noise(Struct, omit_defaults=True):
    spans: list[Span] = []
    """The runs under alerts that have ended."""
    learned: dict[int, Learned] = {}
    """By the index of the baseline's cut."""
    by_dimension: dict[str, dict[int, Learned]] = {}
    """The same for the charts of a dimension's values, which see each value's runs one after another."""

    def ended(self, agent: Agent, page: FiringAlert, alert: Alert) -> None:
        self.learned.clear()
        self.by_dimension.clear()
        recovered, level = alert.reason == "recovered", page.recovery.level
        values = sum(cell.n for cell in page.cells.values()) - ((alert.count or 0) if recovered else 0)
        if (alert.reason == "accepted" and not page.dimensions) or (recovered and values <= _BRIEF):
            return
        is_mild = recovered and level.bad <= _MILD * level.expected_bad
        version, runs = page.version or agent[Traffic].current, (page.first_run, agent.standing.outcomes)
        # A value's accepted fall stays out of the history, whatever baseline comes next.
        version = None if alert.reason == "accepted" else version
        self.leave_out(agent, Span(*runs, is_mild, values, version, page.since, agent.now - page.since))

    def leave_out(self, agent: Agent, span: Span) -> None:
        self.spans.append(span)
        if len(self.spans) > MAX_SPANS:
            # Merged, so that no fall comes back into the history.
            self.spans[:2] = [Span(self.spans[0].first_run, self.spans[1].last_run, False)]
            agent.overflowed("alert_spans")

    def under(self, baseline: Baseline) -> "Noise":
        """What still holds after a change of baseline."""

        def is_promoted(span: Span) -> bool:
            is_normal = span.is_mild or span.values <= _PROMOTABLE
            return is_normal and span.version is not None and baseline.takes(span.version)

        return Noise([span for span in self.spans if baseline.origin != "promoted" or not is_promoted(span)])

    def learn(
        self,
        agent: Agent,
        before: int,
        cuts: BaselineCuts,
        place: int,
        firing: list[FiringAlert],
        dimension: str = "",
    ) -> Learned:
        """It changes nothing, so a view may call it."""
        baseline, kept = agent[Baselines].current, agent[Runs]
        runs = RunTable(kept, kept.end - before + 2 * _HISTORY if is_dense(cuts.measure) else None)
        runs = runs.having(cuts.measure.field)
        numbers = runs.numbers
        healthy = (numbers < min([before, *(page.first_run for page in firing)])) & ~runs.flags("history")
        recurring = sum(span.is_mild for span in self.spans) > 1
        for span in self.spans:
            if not ((span.is_mild and recurring) or span.is_due_again(agent.now)):
                healthy &= (numbers < span.first_run) | (numbers > span.last_run)
        if baseline is not None and baseline.since is not None:
            healthy &= runs.column("time") >= baseline.since
        runs = runs[healthy & runs.matching("work", cuts.stratum)][-_HISTORY:]
        if dimension:
            runs = runs[np.argsort(values_of(runs, dimension)[0], kind="stable")]
        beyond, rate, rise, fall = cuts_of(runs, cuts, place)
        bad = are_bad(runs, cuts, beyond)
        residuals, variance = runs.residuals(bad - rate if isinstance(cuts, MixCuts) else bad)
        ratios = variance_ratios(residuals, variance) if bad.sum() >= _LEAST_BAD else []
        record, margin = _record(fall + (residuals + rate) * (rise - fall), bad)
        by_chance = log(max(1.0, len(runs) * cuts.drifts[place])) + _RECORD_BEYOND_CHANCE
        least_score = round(min(_HIGHEST_SCORE, record * margin), 2) if ratios or record > by_chance else 0.0
        correlations = [correlation_within(residuals, variance, runs.bunches(label)) for label in LABELS]
        return Learned(before, len(runs), ratios, least_score, correlations)

    def allowance(
        self,
        agent: Agent,
        scope: Scope,
        chart: Chart,
        cuts: BaselineCuts,
        place: int,
        firing: list[FiringAlert],
    ) -> Allowance:
        dimension = cuts.pairs[scope[1]][0] if isinstance(cuts, MixCuts) and scope[1] in cuts.pairs else ""
        known = self.by_dimension.setdefault(dimension, {}) if dimension else self.learned
        learned = known.get(place)
        if learned is None or not 0 <= chart.first_run - learned.before <= learned.values / 8:
            learned = known[place] = self.learn(agent, chart.first_run, cuts, place, firing, dimension)
        count = sum(cell.n for cell in chart.cells.values())
        if dimension:
            # One customer's sessions can hang together far more than the average customer's do.
            learned = replace(learned, correlations=[sqrt(each) for each in learned.correlations])
        # This reads the run log, and a level just within its limit would ask again on every outcome.
        may_fire = any(learned.correlations) and Sample.of(chart.cells, cuts, place).is_worse(cuts)
        labelled = round(_design_effect(agent, scope, chart, cuts, learned), 2) if may_fire else 1.0
        return allowance_for(learned, count, cuts.size, labelled)


def allowance_for(learned: Learned, count: int, baseline_size: int, labelled: float = 1.0) -> Allowance:
    # A ratio from a short history is as likely to be too low as too high, and too low costs far more.
    doubt = 1 + 0.25 * max(0.0, sqrt(1_000 / max(learned.values, 100)) - 1)
    inflation = max(labelled, 1 + (ratio_at(learned.ratios, count) - 1) * doubt)
    in_baseline = 1 + (ratio_at(learned.ratios, baseline_size) - 1) * _IN_BASELINE
    return Allowance(inflation, in_baseline, learned.least_score)


def _record(steps: Array, bad: Array) -> tuple[float, float]:
    """The chart's highest score, and the margin to keep above it: solid bursts can come two at a time."""
    sums = np.concatenate([[0.0], steps.cumsum()])
    scores = sums - np.minimum.accumulate(sums)
    peak = int(scores.argmax())
    climb = bad[int(sums[: peak + 1].argmin()) : peak]
    is_burst = len(climb) >= 20 and np.convolve(climb, np.ones(20), "valid").max() == 20
    return float(scores[peak]), _ABOVE_BURST if is_burst else _ABOVE_RECORD


def _design_effect(agent: Agent, scope: Scope, chart: Chart, cuts: BaselineCuts, learned: Learned) -> float:
    """Of the bunches among the chart's own outcomes. A label that recurs at its usual pace is no bunch."""
    kept, (version, domain) = agent[Runs], scope
    length = kept.end - chart.first_run
    runs = RunTable(kept, length + min(10 * length + 1_000, _HISTORY)).settled().having(cuts.measure.field)
    runs = in_part(runs, cuts, domain)
    inside = runs.numbers >= chart.first_run
    earlier = ~inside
    if version is not None:
        inside &= runs.among("version", (version,))
    effects, count = [1.0], int(inside.sum())
    for label, correlation in zip(LABELS, learned.correlations, strict=True) if count else ():
        if not correlation:
            continue
        bunches = runs.bunches(label)
        sizes = np.bincount(bunches, inside)
        usual = np.bincount(bunches, earlier) * count / max(int(earlier.sum()), 10 * count)
        pairs = float(sizes @ np.maximum(0, sizes - 1 - 2 * usual))
        effects.append(1 + _BY_LABEL[label] * correlation * pairs / count)
    return max(effects)
