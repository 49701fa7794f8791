"""Pearson's correlation of duration with quality, and of each measure with success, by UTC day.

The runs are counted from the run log when the library counts them. The interval is Fisher's. A
correlation is published once it is clear, again when it has moved, and retires when its interval includes
zero or it has shrunk well below the least size.

Where only a sample is judged, success is that of the judged runs and of as large a share of the crashes.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from math import atanh, sqrt, tanh
from operator import attrgetter
from statistics import NormalDist
from typing import ClassVar, Literal

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from trackrecord.processors.engine import Agent, Processor, rounded
from trackrecord.processors.insights.patterns.keys import DAY, day_of
from trackrecord.processors.insights.patterns.library import Library
from trackrecord.processors.insights.patterns.slices import Counts, Slices, is_assumed
from trackrecord.processors.record.blocks import BLOCK
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.accumulator import Accumulator, expire
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.patterns import Correlation
from trackrecord.schemas.rules import PatternRules

Pair = tuple[str, Literal["success", "quality"]]
MAX_PAIRS = 40
LEAST_RUNS = 20
_LEAST_OF_EACH_VERDICT = 5
"""With fewer, one odd failure would make a correlation, and the interval would not hold."""
_AS_NUMBER = {True: 1.0, False: 0.0, None: None}
_FIELDS = ("duration_s", "tokens", "cost_usd", "complexity")
BUILT_IN_PAIRS: list[Pair] = [*((name, "success") for name in _FIELDS), ("duration_s", "quality")]


class Moments(Accumulator):
    n: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    yy: float = 0.0
    xy: float = 0.0


class Series(Struct, array_like=True):
    first_run: int
    origin: float
    """Taken off each value, so that the squares of large ones do not swallow their spread."""
    days: dict[int, Moments] = {}
    assumed: dict[int, Moments] = {}
    crashed: dict[int, Moments] = {}
    """These two are parts of `days`."""

    def judged_since(self, day: int) -> Moments:
        rest, assumed, crashed = (
            Moments.since(each, day) for each in (self.days, self.assumed, self.crashed)
        )
        if assumed.n:
            rest.merge(assumed, -1)
            rest.merge(crashed, -1)
            if kept := round(crashed.n * rest.n / (rest.n + assumed.n)):
                rest.merge(Moments(kept, *(each * kept / crashed.n for each in astuple(crashed)[1:])))
        return rest


def _values(outcome: Outcome) -> list[tuple[Pair, float | None, float | None]]:
    success = None if outcome.success is None else float(outcome.success)
    values: list[tuple[Pair, float | None, float | None]] = [
        (("duration_s", "success"), outcome.duration_s, success),
        (("tokens", "success"), outcome.tokens, success),
        (("cost_usd", "success"), outcome.cost_usd, success),
        (("complexity", "success"), outcome.complexity, success),
        (("duration_s", "quality"), outcome.duration_s, outcome.quality),
    ]
    if outcome.detail is not None:
        values += [
            ((f"measures.{name}", "success"), x, success) for name, x in outcome.detail.measures.items()
        ]
    return values


def _add_all(
    into: Moments, origin: float, values: Iterable[float | None], ys: Iterable[float | None]
) -> None:
    n, sum_x, sum_y, xx, yy, xy = astuple(into)
    for value, y in zip(values, ys, strict=True):
        if value is not None and y is not None:
            n += 1
            sum_x += (x := value - origin)
            xx += x * x
            if y:
                sum_y, yy, xy = sum_y + y, yy + y * y, xy + x * y
    into.n, into.x, into.y, into.xx, into.yy, into.xy = n, sum_x, sum_y, xx, yy, xy


class Pairs(Struct, omit_defaults=True):
    series: dict[Pair, Series] = {}

    def add(self, outcome: Outcome, run: int, sign: int, *, new: bool = False) -> bool:
        """False if some measure had no room. Only a `new` outcome, and no amended one, starts a series."""
        day, weight, had_room = day_of(outcome.time), float(sign), True
        for pair, value, y in _values(outcome):
            if value is None:
                continue
            series = self.series.get(pair)
            if series is None:
                if not new or (len(self.series) >= MAX_PAIRS and pair[0] not in _FIELDS):
                    had_room = False
                    continue
                series = self.series[pair] = Series(run, value)
            # Made even with no verdict, so that the series is still there when feedback brings one.
            moments = series.days.get(day)
            if moments is None:
                moments = series.days[day] = Moments()
            if y is None or run < series.first_run:
                continue
            x = value - series.origin
            moments.n += sign
            moments.x += (signed := weight * x)
            moments.xx += signed * x
            if y:
                moments.y += weight * y
                moments.yy += weight * y * y
                moments.xy += signed * y
            if outcome.sampled and pair[1] == "success" and (outcome.crashed or is_assumed(outcome)):
                part = series.crashed if outcome.crashed else series.assumed
                part.setdefault(day, Moments()).merge(Moments(1, x, y, x * x, y, x * y), sign)
        return had_room

    def add_all(self, runs: Sequence[Outcome], first_run: int, first_day: int) -> bool:
        """As `add` does for each new run from `first_day` on. They are numbered from `first_run`."""
        had_room = True
        for day, group in groupby(runs, lambda run: run.time // DAY):
            of_day = [*group]
            if day >= first_day:
                had_room &= self._add_day(of_day, first_run, int(day))
            first_run += len(of_day)
        return had_room

    def _columns(self, runs: list[Outcome]) -> dict[Pair, list[float | None]]:
        columns = {pair: [*map(attrgetter(pair[0]), runs)] for pair in BUILT_IN_PAIRS}
        names = dict.fromkeys(name for run in runs if run.detail for name in run.detail.measures)
        fresh = [name for name in names if (f"measures.{name}", "success") not in self.series]
        known = [name for name in names if (f"measures.{name}", "success") in self.series]
        for name in (*known, *fresh[:MAX_PAIRS]):
            values = [run.detail.measures.get(name) if run.detail else None for run in runs]
            columns[f"measures.{name}", "success"] = values
        return {pair: values for pair, values in columns.items() if values.count(None) < len(runs)}

    def _add_day(self, runs: list[Outcome], first_run: int, day: int) -> bool:
        against: dict[str, list[float | None]] = {
            "success": [_AS_NUMBER[run.success] for run in runs],
            "quality": [run.quality for run in runs],
        }
        sampled = runs if any(map(attrgetter("sampled"), runs)) else []
        crashed = [run.success if run.sampled and run.crashed else None for run in sampled]
        assumed = [
            run.success if run.sampled and run.assumed and not run.crashed else None for run in sampled
        ]
        had_room = True
        for pair, values in self._columns(runs).items():
            if (series := self.series.get(pair)) is None:
                if len(self.series) >= MAX_PAIRS and pair[0] not in _FIELDS:
                    had_room = False
                    continue
                first = next((first_run + at, x) for at, x in enumerate(values) if x is not None)
                series = self.series[pair] = Series(*first)
            moments, ys = series.days.setdefault(day, Moments()), against[pair[1]]
            if ys.count(None) < len(runs):
                _add_all(moments, series.origin, values, ys)
            for part, verdicts in ((series.assumed, assumed), (series.crashed, crashed)):
                if pair[1] == "success" and verdicts.count(None) < len(verdicts):
                    _add_all(moments := part.get(day) or Moments(), series.origin, values, verdicts)
                    if moments.n:
                        part[day] = moments
        return had_room

    def copy(self) -> "Pairs":
        def copied(days: dict[int, Moments]) -> dict[int, Moments]:
            return {day: replace(moments) for day, moments in days.items()}

        return Pairs(
            {
                pair: Series(
                    each.first_run, each.origin, *map(copied, (each.days, each.assumed, each.crashed))
                )
                for pair, each in self.series.items()
            }
        )

    def found(
        self, since_day: int, rules: PatternRules, slices: Slices | None = None, least: float = 0.0
    ) -> list[Correlation]:
        """Strongest first, down to `least`. `slices` knows whether the agent is sampled, and how bunched."""
        measured, slices = [], slices or Slices()
        total = slices.total
        for pair, series in self.series.items():
            moments = (
                series.judged_since(since_day) if slices.sampled else Moments.since(series.days, since_day)
            )
            if (r := _coefficient(pair, moments)) is not None:
                measured.append((pair, moments.n, r))
        found = []
        for pair, n, r in measured:
            if abs(rounded(r)) < least:
                continue
            z = NormalDist().inv_cdf(1 - 0.025 / len(measured))
            inflation = slices.inflation(Counts(n=n, pairs=total.pairs * n // max(1, total.n)))
            found.append(_described(pair, n, n / inflation, r, z, rules))
        return sorted(found, key=lambda each: (-abs(each.coefficient), each.measure, each.against))


def _coefficient(pair: Pair, m: Moments) -> float | None:
    if m.n < LEAST_RUNS or (pair[1] == "success" and min(m.y, m.n - m.y) < _LEAST_OF_EACH_VERDICT):
        return None
    spread_x, spread_y = m.xx - m.x * m.x / m.n, m.yy - m.y * m.y / m.n
    if spread_x <= 1e-9 * m.xx or spread_y <= 1e-9 * m.yy:
        return None
    return max(-1.0, min(1.0, (m.xy - m.x * m.y / m.n) / sqrt(spread_x) / sqrt(spread_y)))


def _described(
    pair: Pair, n: int, weight: float, r: float, corrected_z: float, rules: PatternRules
) -> Correlation:
    measure, against = pair
    centre, error = atanh(max(-1 + 1e-12, min(1 - 1e-12, r))), 1 / sqrt(max(weight - 3, 0.1))
    clear = abs(r) >= rules.least_correlation and abs(centre) > corrected_z * error
    name = measure.removeprefix("measures.")
    if not clear:
        advice = f"Nothing to act on: {name} has no clear bearing on {against}"
    elif against == "quality":
        advice = "Allow it time: longer runs are better" if r > 0 else "Look at its long runs: they are worse"
    else:
        advice = f"Look at its runs with {'low' if r > 0 else 'high'} {name}: they fail more often"
    return Correlation(
        measure=measure,
        against=against,
        frequency=n,
        coefficient=rounded(r),
        interval=[rounded(tanh(centre + side * 1.959964 * error)) for side in (-1, 1)],
        clear=clear,
        recommendation=f"{advice} (r = {r:.2f} over {n:,} runs).",
    )


class Correlations(Processor):
    name: ClassVar[str] = "correlations"
    needs = (Library,)

    pairs: Pairs = field(default_factory=Pairs)
    first_day: int = 0
    shown: dict[Pair, float] = {}
    unreviewed: int = 0
    """Stored by an earlier release, and no longer read."""
    uncounted: int = 0
    """The runs at the end of the log that are not in `pairs` yet."""
    reviews: int = 0
    """The library's, when it was last reviewed itself."""

    def on_load(self, agent: Agent) -> None:
        self._library, self._log = agent[Library], agent[Runs]

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        self.uncounted += 1
        if self.reviews != self._library.reviews:
            self._review(agent)
        elif not len(self._log.open) % BLOCK:
            self._catch_up(agent)

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        if agent.run_number < agent[Runs].end - self.uncounted and day_of(before.time) >= self.first_day:
            self.pairs.add(before, agent.run_number, -1)
            self.pairs.add(after, agent.run_number, 1)
        self.on_time(agent)

    def on_time(self, agent: Agent) -> None:
        if self.reviews != self._library.reviews:
            self._review(agent)

    on_rules = on_end = on_time

    def on_retire(self, agent: Agent) -> None:
        self.shown.clear()

    def present(self, agent: Agent) -> Pairs:
        """With the runs that are not counted yet. It changes no state."""
        if not self.uncounted:
            return self.pairs
        self._count(agent[Runs], pairs := self.pairs.copy())
        return pairs

    def _count(self, log: Runs, pairs: Pairs) -> bool:
        runs = log.last_outcomes(self.uncounted)
        return pairs.add_all(runs, log.end - len(runs), self.first_day)

    def _catch_up(self, agent: Agent) -> None:
        if self.uncounted and not self._count(agent[Runs], self.pairs):
            agent.overflowed("correlations")
        self.uncounted = 0

    def _expire(self, first: int) -> None:
        if first > self.first_day:
            for pair, series in list(self.pairs.series.items()):
                for days in (series.days, series.assumed, series.crashed):
                    expire(days, first)
                if not series.days:
                    del self.pairs.series[pair]
        self.first_day = first

    def _review(self, agent: Agent) -> None:
        library, rules, kept = agent[Library], agent.rules.patterns, {}
        self.reviews = library.reviews
        self._expire(library.slices.first_day)
        self._catch_up(agent)
        slices = max(library.parts, key=lambda part: part.total.n)
        least = rules.least_correlation - rules.move
        for each in () if agent.standing.retired else self.pairs.found(self.first_day, rules, slices, least):
            pair, r = (each.measure, each.against), each.coefficient
            if each.clear or (each.interval[0] * each.interval[1] > 0 and pair in self.shown):
                kept[pair] = self.shown.get(pair, r)
                if pair not in self.shown or abs(r - kept[pair]) >= max(rules.move, 1 / sqrt(each.frequency)):
                    kept[pair] = r
                    agent.publish.pattern("correlation", repr(pair), each.model_dump())
        for pair in self.shown:
            if pair not in kept:
                agent.publish.retire_pattern("correlation", repr(pair))
        self.shown = kept
