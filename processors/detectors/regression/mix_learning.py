"""Learns the effect of each frequent value of a dimension, from the run log.

The baseline's own runs give the first effects. A value of which they hold few or none goes on learning from
later runs until it has 200, and is then fixed. It does not learn from the runs under an alert or in
its own rising chart, nor at all while the agent as a whole may be falling.
"""

from collections import Counter
from math import inf

import numpy as np
from msgspec import Struct

from trackrecord.processors.detectors.regression.mix_cuts import MixCuts, is_amount
from trackrecord.processors.detectors.regression.mix_table import (
    are_bad,
    groups,
    is_passing,
    values_of,
    within,
)
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baseline
from trackrecord.processors.record.effects import ABSENT, MAX_NAMES, UNNAMED, ByValue, Effect, Effects
from trackrecord.processors.record.profiles import OTHER
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.additive import Factor, Link, backfit
from trackrecord.processors.stats.dispersion import Array
from trackrecord.schemas.entries import Dimensions

_LEAST_IN_BASELINE, _LEAST_LATER = 10, 20
_EASIER = 0.25
"""In log-odds. A pool that is complete follows only such a change, as when its hard values have left it."""
_SETTLED = 60
COMPLETE = 200
_WINDOW = 5_000
_SHORTEST_WAIT, _LONGEST_WAIT = 200, 2_500
_NEWCOMER = 40
"""A pooled value that has come this often since the last fit brings the next one on."""
_WAIT_A_VALUE = 5
"""The more values there are, the longer a fit takes and the less one more of them matters."""
_MAX_COUNTED = 64
_MAX_TEXT = 10_000
"""The bytes of all values that have an effect."""
_LEAST_FOR_A_DIMENSION = 100
_VALUE_PRECISION = 0.3
"""Values are expected to differ widely: a firmer prior would take a hard customer for easier than it is."""

LeftOut = list[tuple[int, float, Dimensions]]
"""The first and last number of some runs, and the values to which that is confined."""
Coded = dict[str, tuple[Array, list[str]]]


class Pool(Struct, array_like=True, gc=False):
    values: int
    share: float
    """Of the latest runs that have the measure."""


class MixLearning(Struct, omit_defaults=True):
    start: int = 0
    """It learns from no earlier run, apart from the baseline's own."""
    seen: int = 0
    fitted_at: int = 0
    due: int = 0
    wait: int = 0
    """In values. It doubles with each fit, and a change of mix brings it down again."""
    newcomers: dict[str, int] = {}
    shifted: dict[str, int] = {}
    """By dimension, the run from which the mix within its pool was last found to differ."""
    pools: dict[str, Pool] = {}
    ignored: list[str] = []
    """Dimensions that are passing, or beyond the cap."""

    def is_due(self, dimensions: Dimensions, cuts: MixCuts) -> bool:
        """Counts one value of the measure."""
        self.seen += 1
        for name, value in dimensions:
            if (marks := cuts.marks.get(name)) is not None and value not in marks:
                counts = self.newcomers
                # Put last, so that the one dropped is the longest unseen.
                count = counts[value] = counts.pop(value, 0) + 1
                if count >= _NEWCOMER:
                    self.wait = max(_NEWCOMER, _WAIT_A_VALUE * len(cuts.effects))
                    self.due = min(self.due, self.fitted_at + self.wait)
                elif len(counts) > _MAX_COUNTED:
                    del counts[next(iter(counts))]
        return self.seen >= self.due

    def pool_shifted(self, name: str, first_run: int) -> None:
        self.shifted[name], self.wait = first_run, _SHORTEST_WAIT
        self.due = min(self.due, self.seen + _SHORTEST_WAIT)

    def fit(
        self, agent: Agent, baseline: Baseline, cuts: MixCuts, paged: LeftOut, rising: dict[str, int]
    ) -> None:
        """`rising` has the first run of each chart that may be falling, by its mark or domain."""
        log, name = agent[Runs], cuts.measure.name
        self.fitted_at, self.newcomers = self.seen, {}
        self.wait = min(_LONGEST_WAIT, max(_SHORTEST_WAIT, 2 * self.wait))
        self.due = self.seen + self.wait
        effects = baseline.effects.setdefault(name, Effects())
        if effects.size != cuts.size and baseline.origin != "imported":
            own = _own_runs(_usable(RunTable(log), cuts), baseline, cuts, paged)
            effects.size, effects.learning = cuts.size, {}
            effects.last_run = int(own.numbers[-1]) if len(own) else 0
            effects.fixed = _fitted(own, self._coded(agent, own), {}, cuts, later=False)
        runs_a_value = max(1, (log.end - self.start) // self.seen) if self.seen else log.end
        recent = _usable(RunTable(log, _WINDOW * runs_a_value), cuts)[-_WINDOW:]
        coded = self._coded(agent, recent)
        for table in (effects.fixed, effects.learning):
            for ignored in self.ignored:
                table.pop(ignored, None)
        self.shifted = {each: first for each, first in self.shifted.items() if each in coded}
        if name not in baseline.filling or self.seen > 2 * agent.rules.baseline.size or self.shifted:
            self._learn_on(effects, recent, coded, cuts, paged, rising)
        _trim(agent, effects, coded)
        cuts.use(in_force(agent, effects))
        self.pools = {}
        for dimension, (codes, values) in coded.items():
            pooled = np.array([value not in cuts.marks.get(dimension, (ABSENT,)) for value in values], bool)
            if pooled.any():
                self.pools[dimension] = Pool(int(pooled.sum()), round(float(pooled[codes].mean()), 4))

    def _learn_on(
        self,
        effects: Effects,
        runs: RunTable,
        coded: Coded,
        cuts: MixCuts,
        paged: LeftOut,
        rising: dict[str, int],
    ) -> None:
        known, is_calm = effects.in_force(), "" not in rising
        coded = {name: column for name, column in coded.items() if is_calm or name in known}
        later = (runs.numbers > max(effects.last_run, self.start)) & _healthy(runs, paged)
        falling: LeftOut = [
            (first, inf, cuts.named([part])) for part, first in rising.items() if part in cuts.pairs
        ]
        keep, young = _healthy(runs, falling), set()
        for name, (codes, values) in coded.items():
            # A new hard customer itself makes charts rise, so waiting for calm would never learn it.
            counts, fixed = np.bincount(codes, later).tolist(), effects.fixed.get(name, {})
            young |= {
                (name, value)
                for value, count in zip(values, counts, strict=False)
                if count >= _LEAST_LATER and value not in fixed
                if (effect := known.get(name, {}).get(value)) is None or effect.n < _SETTLED
            }
            keep |= np.array([(name, value) in young for value in values], bool)[codes]
            if name in self.shifted:
                young.add((name, OTHER))
                has_effect = np.array([value in known.get(name, ()) for value in values], bool)[codes]
                later &= has_effect | (runs.numbers >= self.shifted[name])
        keep &= later
        chosen = {name: (codes[keep], values) for name, (codes, values) in coded.items()}
        for name, fitted in _fitted(runs[keep], chosen, effects.fixed, cuts, later=True).items():
            _take(effects, name, {v: each for v, each in fitted.items() if is_calm or (name, v) in young})

    def _coded(self, agent: Agent, runs: RunTable) -> Coded:
        codes, combinations = runs.coded("dimensions")
        counts: Counter[str] = Counter()
        for code, count in enumerate(np.bincount(codes).tolist()):
            for name, _ in combinations[code] if count else ():
                counts[name] += count
        names = [
            n
            for n in sorted(counts, key=lambda n: (-counts[n], n))
            if n not in agent.rules.dimensions.unwatched
        ]
        coded = {name: values_of(runs, name) for name in names[:MAX_NAMES]}
        lasting = {name: column for name, column in coded.items() if not is_passing(runs, *column)}
        self.ignored = [name for name in names[: 2 * MAX_NAMES] if name not in lasting]
        if len(names) > MAX_NAMES:
            agent.overflowed("watched_dimensions", len(names) - MAX_NAMES)
        least = min(_LEAST_FOR_A_DIMENSION, len(runs) / 2)
        return {name: lasting[name] for name in sorted(lasting) if counts[name] >= least}


def in_force(agent: Agent, effects: Effects | None) -> ByValue:
    unwatched = agent.rules.dimensions.unwatched
    return (
        {name: each for name, each in effects.in_force().items() if name not in unwatched} if effects else {}
    )


def _usable(runs: RunTable, cuts: MixCuts) -> RunTable:
    runs = runs.settled().having(cuts.measure.field)
    return runs[runs.matching("work", cuts.stratum)]


def _healthy(runs: RunTable, left_out: LeftOut) -> Array:
    numbers, healthy = runs.numbers, ~runs.flags("history")
    for first, last, dimensions in left_out:
        places = np.flatnonzero((numbers >= first) & (numbers <= last))
        healthy[places[within(runs[places], dimensions)]] = False
    return healthy


def _own_runs(runs: RunTable, baseline: Baseline, cuts: MixCuts, left_out: LeftOut) -> RunTable:
    """The last before its promotion, and then the first after it, as many as the baseline holds."""
    own = runs.column("time") >= (baseline.since or -inf)
    if baseline.versions is not None and cuts.measure.name not in baseline.spanning:
        own &= runs.among("version", baseline.versions)
    promoted = runs.numbers <= baseline.last_run
    before = np.flatnonzero(own & promoted)[-cuts.size :]
    after = np.flatnonzero(own & ~promoted & _healthy(runs, left_out))
    return runs[np.concatenate([before, after])[: cuts.size]]


def _fitted(runs: RunTable, coded: Coded, priors: ByValue, cuts: MixCuts, *, later: bool) -> ByValue:
    """The effects of the values that these runs hold. `later` if they are not the baseline's own."""
    if not coded or not len(runs):
        return {}
    least = _LEAST_LATER if later else _LEAST_IN_BASELINE
    levels = {name: _levels(*column, priors.get(name, {}), least) for name, column in coded.items()}
    kinds, works = runs.coded("work")
    joint, firsts = groups([kinds, *(codes for codes, _ in levels.values())])
    counts, values = np.bincount(joint), runs.column(cuts.measure.field)
    strata = [cuts.stratum(work) for work in works]
    none = Effect(0, (0.0,) * cuts.width)
    before = {
        name: [_prior(priors.get(name, {}), value, none, later=later) for value in kept]
        for name, (_, kept) in levels.items()
    }

    def column(link: Link, totals: Array, start: Array, place: int | None) -> list[list[float]]:
        factors = [
            Factor(
                levels[name][0][firsts],
                np.array([effect.mean if place is None else effect.offsets[place] for effect, _ in known]),
                np.array([n for _, n in known], float),
                _VALUE_PRECISION,
            )
            for name, known in before.items()
        ]
        fitted = backfit(link, counts, np.bincount(joint, totals), start[kinds[firsts]], factors)
        return [[float(f"{each:.4g}") for each in effects.round(9).tolist()] for effects in fitted]

    columns = []
    for place in range(cuts.width):
        edges, rates = np.array(
            [(s.cuts[place].beyond, s.cuts[place].rate) if s else (0, 0.5) for s in strata]
        ).T
        bad = are_bad(runs, cuts, edges[kinds])
        columns.append(column("logit", bad, np.log(rates / (1 - rates)), place))
    means = np.array([stratum.mean if stratum else 0.0 for stratum in strata])
    if is_amount(cuts.measure):
        columns.append(column("log", values, np.log(np.maximum(means, 1e-12)), None))
    elif not cuts.measure.is_rate:
        columns.append(column("identity", values, means, None))
    result: ByValue = {}
    for index, (name, (codes, kept)) in enumerate(levels.items()):
        result[name] = {}
        for code, count in enumerate(np.bincount(codes, minlength=len(kept)).tolist()):
            if count and (n := before[name][code][1] + count) < inf:
                fitted = [each[index][code] for each in columns]
                result[name][kept[code]] = Effect(int(n), tuple(fitted[: cuts.width]), *fitted[cuts.width :])
    return result


def _levels(
    codes: Array, values: list[str], priors: dict[str, Effect], least: int
) -> tuple[Array, list[str]]:
    """The codes again, with all rare values under the last."""
    counts = np.bincount(codes, minlength=len(values)).tolist()
    frequent = [
        value
        for value, count in zip(values, counts, strict=True)
        if count and value != OTHER and (count >= least or value in priors or value == ABSENT)
    ]
    kept = {value: code for code, value in enumerate(frequent)}
    return np.array([kept.get(value, len(kept)) for value in values], np.intp)[codes], [*kept, OTHER]


def _prior(priors: dict[str, Effect], value: str, none: Effect, *, later: bool) -> tuple[Effect, float]:
    """A value's effect so far, and the values that this rests on; infinity if it learns no more."""
    # The pool's members come and go, so it is measured afresh.
    effect = None if value == OTHER else priors.get(value)
    if effect is None or len(effect.offsets) != len(none.offsets):
        # A release that stops sending a dimension is no new customer.
        return none, inf if later and value == ABSENT else 0
    return effect, inf if value == ABSENT or effect.n >= COMPLETE else effect.n


def _take(effects: Effects, name: str, fitted: dict[str, Effect]) -> None:
    learning = effects.learning.setdefault(name, {})
    for value, effect in fitted.items():
        old = effects.fixed.get(name, {}).get(value)
        if value == OTHER and old and old.n >= COMPLETE:
            if effect.n >= COMPLETE and effect.offsets[0] < old.offsets[0] - _EASIER:
                effects.fixed[name][value] = effect
        elif effect.n >= COMPLETE:
            effects.fixed.setdefault(name, {})[value] = effect
            learning.pop(value, None)
        elif value == OTHER or value not in learning or effect.n >= learning[value].n:
            learning[value] = effect


def _trim(agent: Agent, effects: Effects, coded: Coded) -> None:
    """Keeps the values that are the most frequent now."""
    known = effects.in_force()
    counts = {
        name: dict(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))
        for name, (codes, values) in coded.items()
    }
    for name in sorted(known, key=lambda name: name not in coded)[MAX_NAMES:]:
        for table in (known, effects.fixed, effects.learning):
            table.pop(name, None)
    ranked = sorted(
        (-counts.get(name, {}).get(value, 0), -effect.n, name, value)
        for name, values in known.items()
        for value, effect in values.items()
        if value not in UNNAMED
    )
    text = 0
    for place, (_, _, name, value) in enumerate(ranked):
        text += len(value.encode())
        if place >= agent.rules.dimensions.watched_values or text > _MAX_TEXT:
            for table in (effects.fixed, effects.learning):
                table.get(name, {}).pop(value, None)
            agent.overflowed("watched_values")
