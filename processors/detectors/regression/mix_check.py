"""Asks, before an alert fires, whether a shift among pooled values explains it.

Rare values share one expectation, so a new hard customer, or more work from the rare hard ones, looks like a
fall. Where a chart needs the pooled outcomes to cross, each value is compared with its own earlier runs
(Mantel and Haenszel, 1959), which no change of mix can move.
"""

from math import log, sqrt
from typing import Literal

import numpy as np

from trackrecord.processors.detectors.regression.baseline_cuts import Scope
from trackrecord.processors.detectors.regression.cusum import Cells, Chart, weigh
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts
from trackrecord.processors.detectors.regression.mix_table import (
    are_bad,
    cuts_of,
    in_part,
    is_dense,
    is_passing,
    values_of,
    within,
)
from trackrecord.processors.detectors.regression.sample import Sample
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.effects import Effect, Effects
from trackrecord.processors.record.profiles import OTHER
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.dispersion import Array
from trackrecord.schemas.entries import Dimensions

Answer = Literal["fell", "unsure", "mix"]

_HISTORY = 10_000
_LEAST_HISTORY = 200
_WELL_KNOWN = 20
"""An effect from fewer values leans toward none, so it is doubted as the pool is."""
_SURE_Z = 4.2
_SURE_OF_A_MIX = 3.0
_EXPLAINED = 0.4
"""The mix explains a fall if the values themselves show less than this share of it."""
_PICKED = 4.0
_WIDEST_SHIFT = 2.5
"""In standard deviations between values: how much worse any wide choice of them can be than all."""
_WIDE = 0.6


def check_mix(
    agent: Agent,
    scope: Scope,
    chart: Chart,
    cuts: MixCuts,
    place: int,
    needed: float,
    paged: list[Dimensions],
) -> tuple[Answer, str]:
    """The answer, and the dimension that it is about. The outcomes within `paged` are in no chart."""
    doubted = []
    for name, marks in cuts.marks.items():
        if scope[1] in marks.values():
            continue
        thin = {
            mark for mark in marks.values() if mark in cuts.effects and cuts.effects[mark].n < _WELL_KNOWN
        }
        thin.add(marks[OTHER])
        known = {key: cell for key, cell in chart.cells.items() if thin.isdisjoint(key[1])}
        if len(known) < len(chart.cells) and (not known or weigh(known, cuts, place)[0] < needed):
            doubted.append(name)
    if not doubted:
        return "fell", ""
    runs = _runs(agent, scope, chart, cuts, paged)
    if not (runs.numbers >= chart.first_run).any():
        return "fell", ""
    edges, rates, _, _ = cuts_of(runs, cuts, place)
    residuals, inside = are_bad(runs, cuts, edges) - rates, runs.numbers >= chart.first_run
    if scope[0] is not None:
        inside &= runs.among("version", (scope[0],))
    judged = (rates > 0) & (inside | (runs.numbers < chart.first_run))
    runs, residuals, inside = runs[judged], residuals[judged], inside[judged]
    sample = Sample.of(chart.cells, cuts, place)
    for name in doubted:
        codes, texts = values_of(runs, name)
        pooled = np.array([text not in cuts.marks[name] for text in texts], bool)[codes]
        if is_passing(runs, codes, texts) or _is_beyond_any_mix(codes, residuals, inside, pooled, sample):
            continue
        if (answer := _within_values(codes, residuals, inside, sample, cuts.inflation)) != "fell":
            return answer, name
    return "fell", ""


def _runs(agent: Agent, scope: Scope, chart: Chart, cuts: MixCuts, paged: list[Dimensions]) -> RunTable:
    kept = agent[Runs]
    runs = RunTable(kept, kept.end - chart.first_run + _HISTORY if is_dense(cuts.measure) else None)
    runs = runs.settled().having(cuts.measure.field)
    runs = runs[-(_HISTORY + int((runs.numbers >= chart.first_run).sum())) :]
    runs = in_part(runs, cuts, scope[1])
    for dimensions in paged:
        runs = runs[~within(runs, dimensions)]
    return runs


def _is_beyond_any_mix(codes: Array, residuals: Array, inside: Array, pooled: Array, sample: Sample) -> bool:
    """The fall is spread over many pooled values, and those have never differed so much."""
    now, earlier = codes[inside & pooled], ~inside & pooled
    if len(np.unique(now)) < max(5, _WIDE * min(len(now), _LEAST_HISTORY)):
        return False
    if (~inside).sum() < _LEAST_HISTORY:
        # As after an import: nothing could ever show the fall.
        return True
    if (count := int(earlier.sum())) < _LEAST_HISTORY:
        return False
    centred = residuals[earlier] - residuals[earlier].mean()
    sizes, sums = np.bincount(codes[earlier]), np.bincount(codes[earlier], centred)
    pairs, squares = max(2, int(sizes @ (sizes - 1))), float(centred @ centred)
    between = max(0.0, (float(sums @ sums) - squares) / pairs) + 2 * squares / count / sqrt(pairs / 2)
    # The chart picked these outcomes for being bad, and may have done so on top of a shift.
    surely = (sample.excess - _PICKED * sqrt(sample.variance)) / len(now)
    return round(surely - _WIDEST_SHIFT * sqrt(between), 6) > 0


def _within_values(codes: Array, residuals: Array, inside: Array, sample: Sample, inflation: float) -> Answer:
    sizes, sums = np.maximum(1, np.bincount(codes)), np.bincount(codes, residuals)
    now = np.bincount(codes, inside)
    weights = now * (sizes - now) / sizes
    excess = float(residuals[inside].sum() - now @ (sums / sizes))
    spreads = (np.bincount(codes, residuals**2) - sums**2 / sizes) / np.maximum(1, sizes - 1)
    error = sqrt(max(1e-9, float(weights @ spreads)) * inflation)
    if round(excess / error, 6) >= _SURE_Z:
        return "fell"
    claimed = float(weights.sum()) * sample.excess / sample.n
    return (
        "mix"
        if round(min(_EXPLAINED * claimed - excess, claimed - excess - _SURE_OF_A_MIX * error), 6) > 0
        else "unsure"
    )


def relevel(agent: Agent, name: str, cells: Cells, cuts: MixCuts, place: int) -> Effects:
    """The pool is learned anew. Until then, it is expected to be more as it is in these outcomes."""
    baseline, mark = agent[Baselines].current, cuts.marks[name][OTHER]
    assert baseline is not None
    sample = Sample.of({key: cell for key, cell in cells.items() if mark in key[1]}, cuts, place)
    effects = baseline.effects[cuts.measure.name]
    if not sample.n:
        return effects
    seen, expected = (sample.bad + 0.5) / (sample.n + 1), sample.expected_bad / sample.n
    # Half of it: the outcomes of a chart were picked for being bad.
    step = max(0.0, log(seen / (1 - seen) * (1 - expected) / expected)) / 2
    old = cuts.effects.get(mark) or Effect(int(sample.n), (0.0,) * cuts.width)
    offsets = tuple(round(offset + step, 3) for offset in old.offsets)
    effects.fixed.get(name, {}).pop(OTHER, None)
    effects.learning.setdefault(name, {})[OTHER] = Effect(old.n, offsets, old.mean)
    return effects
