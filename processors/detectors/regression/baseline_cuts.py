"""One measure of a baseline, made ready for judging outcomes.

Each value becomes good or bad by a cut through the baseline's values for the same kind of work: a failure,
a quality in the worst third, a duration in the worst twentieth. The test then needs nothing but counts, so
it keeps its budget whatever the shape of the distribution, and when there is no variance at all.

A kind of work with under 10 values is pooled with the other rare ones of its domains, or else with all
rare ones. Work that the baseline has not seen has nothing to be compared with, and is not judged.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import repeat
from math import inf, log
from operator import attrgetter, gt, itemgetter, lt
from typing import Self

from msgspec import Struct

from trackrecord.processors.record.measures import Measure, Score, percent
from trackrecord.processors.record.profiles import OTHER, ByWork, Values, pool_of, together
from trackrecord.schemas.entries import Work
from trackrecord.schemas.rules import PageRules
from trackrecord.schemas.versions import Version

Scope = tuple[Version | None, str]
"""A version or all; and a domain, the mark of a dimension's value, or all."""
Steps = list[tuple[int, float]]
"""Some charts, each with what a value adds to it."""
Groups = dict[Work, list[Values]]
"""By a stratum's key, the values of each kind of work in it."""

LEAST_VALUES = 10
MAX_DOMAINS_AN_OUTCOME = 4
_MAX_REMEMBERED = 1_000
_REST = (OTHER,)
_HALF = [0.5, 0.5]
_count, _first = attrgetter("n"), itemgetter(0)

# Each chart: the share of the baseline that its cut calls bad, and the rise in the odds that it looks for.
_SUCCESS_CHARTS = ((0.0, 1.7), (0.0, 2.8), (0.0, 6.5))
# The last is for a few runaway runs, which can double the mean and leave the other values as they were.
_VALUE_CHARTS = ((0.35, 2.0), (0.35, 6.0), (0.05, 6.0), (0.005, 10.0))


class Cut(Struct, gc=False):
    beyond: float
    """Values past this, on the worse side, are bad."""
    bad: float
    good: float
    """The baseline's counts, each with the half of Jeffreys' prior."""
    rate: float
    odds: float
    rise: float
    fall: float
    """What a bad and a good value add to the chart's log-likelihood ratio."""

    @property
    def drift(self) -> float:
        """How fast the chart sinks while nothing has changed."""
        return -(self.rate * self.rise + (1 - self.rate) * self.fall)


class Stratum(Struct, gc=False):
    key: Work
    scopes: list[Scope]
    """The charts, over all versions, that its values feed."""
    n: int
    mean: float
    cuts: tuple[Cut, ...]
    edges: list[float]
    """The lowest and the highest `beyond` among its cuts."""
    steps: object = None
    """Unused, and kept for callers of the released constructor."""


class BaselineCuts:
    further_charts: tuple[tuple[float, float], ...] = ()

    def __init__(
        self,
        by_work: ByWork,
        measure: Measure,
        rules: PageRules,
        *,
        filling: bool = False,
        earlier: "BaselineCuts | None" = None,
    ) -> None:
        """`earlier` is from before the same baseline last grew. Its strata that gained nothing are kept."""
        if isinstance(measure, Score) and _are_flags(by_work, measure):
            measure = replace(measure, is_rate=True, show=percent)
        self.measure = measure
        self.inflation = self.in_baseline = 1.0
        """How many values weigh as one: of those being judged, and of the baseline's."""
        self.rules = rules
        self.filling = filling
        self.size = sum(map(_count, by_work.values()))
        self._by_work = by_work
        self.charts = _SUCCESS_CHARTS if measure.is_rate else _VALUE_CHARTS + self.further_charts
        self._by_share, self._in_place = _walk(self.charts)
        types, lengths = set(map(_first, by_work)), set(map(len, by_work))
        self._has_types, self._has_domains = any(types), bool(lengths - {1})
        groups, keys = _pooled(by_work)
        self.domain_count = len({key[1:] for key in groups})
        self.has_several_domains = self.domain_count > 1
        if earlier and (earlier.charts, earlier.has_several_domains) != (
            self.charts,
            self.has_several_domains,
        ):
            earlier = None
        self._limits: dict[int | None, float] = earlier._limits if earlier else {}
        """Where bad values begin, by the last bin that is good."""
        self._groups: Groups = groups if filling else {}
        old, old_groups = (earlier._strata, earlier._groups) if earlier else ({}, {})
        strata: dict[Work, Stratum] = {}
        for key, parts in groups.items():
            stratum, is_pool = old.get(key), len(parts) > 1
            n = sum(map(_count, parts)) if is_pool else parts[0].n
            if stratum is None or stratum.n != n or old_groups[key] != parts:
                stratum = self._stratum(key, together(parts) if is_pool else parts[0])
            strata[key] = stratum
        self._strata: dict[Work, Stratum] = strata
        self._found: dict[Work, Stratum | None] = {}
        if "" not in types and 1 not in lengths:
            # All the work is labelled, so each kind is judged by the stratum that holds it.
            self._found.update(zip(by_work, map(strata.get, keys, repeat(strata.get(_REST))), strict=True))

    @cached_property
    def drifts(self) -> list[float]:
        """Of each chart, on the baseline's mix of work."""
        total = sum(stratum.n for stratum in self._strata.values()) or 1
        return [
            sum([stratum.n * stratum.cuts[chart].drift for stratum in self._strata.values()]) / total
            for chart in range(len(self.charts))
        ]

    def allowing(self, inflation: float, in_baseline: float) -> Self:
        """The same cuts, for outcomes that come in bunches."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), inflation=inflation, in_baseline=in_baseline)
        return other

    def stratum(self, work: Work) -> Stratum | None:
        found = self._found.get(work)
        if found is None and work not in self._found:
            if len(self._found) >= _MAX_REMEMBERED:
                self._found.clear()
            found = self._found[work] = self._find(work)
        return found

    def _find(self, work: Work) -> Stratum | None:
        # A release that starts or stops labelling its work must not leave the agent unwatched.
        task_type = work[0] if self._has_types else ""
        domains = work[1:] if self._has_domains else ()
        key = (task_type, *domains)
        if key in self._strata:
            return self._strata[key]
        if (self._has_types and not task_type) or (self._has_domains and not domains):
            alike = together(
                values
                for other, values in self._by_work.items()
                if task_type in ("", other[0]) and domains in ((), other[1:])
            )
            if alike.n >= LEAST_VALUES and task_type != OTHER:
                return self._stratum(key, alike)
        return self._strata.get(pool_of(key)) or self._strata.get(_REST)

    def _stratum(self, key: Work, values: Values) -> Stratum:
        n, total = values.n, values.total
        if self.measure.is_rate:
            cuts, edges = _rate_cuts(n, round(total if self.measure.higher_is_worse else n - total)), _HALF
        else:
            cuts, edges = self._value_cuts(values)
        return Stratum(key, _scopes(key if self.has_several_domains else _REST), n, total / n, cuts, edges)

    def _value_cuts(self, values: Values) -> tuple[tuple[Cut, ...], list[float]]:
        """Each share is cut at the bin edge that has most nearly that share of the values beyond it."""
        n, bins, higher_is_worse = values.n, values.bins, self.measure.higher_is_worse
        numbers, limits = sorted(bins, reverse=not higher_is_worse), self._limits
        best, bad, beyond = None, n, 0
        cuts: list[Cut] = []
        for share, odds in self._by_share:
            distance = inf if best is None else abs(bad / n - share)
            while numbers and (off := beyond / n - share) < distance:
                number = numbers.pop()
                # Nothing can fall below a quality of 0, so that is no cut.
                if -off < distance and (higher_is_worse or number):
                    best, bad, distance = number, beyond, -off if off < 0 else off
                beyond += bins[number]
            cuts.append(Cut(limits.get(best) or self._limit(best), *_chances(n, bad, odds)))
        first, last = cuts[0].beyond, cuts[-1].beyond
        return self._in_place(cuts), [first, last] if first < last else [last, first]

    def _limit(self, number: int | None) -> float:
        edge = 0.0 if number is None else self.measure.worst_in(number)
        limit = self._limits[number] = self.measure.beyond(edge, self.rules)
        return limit

    def steps(self, value: float, stratum: Stratum) -> tuple[Steps, Steps]:
        """The charts that fall at this value, and those that rise."""
        steps = [*enumerate(cut.rise if self.is_bad(value, cut) else cut.fall for cut in stratum.cuts)]
        return [each for each in steps if each[1] <= 0], [each for each in steps if each[1] > 0]

    def tally(self, values: list[tuple[Work, float]]) -> tuple[int, list[float]]:
        """How many are bad by the first cut, and the baseline's rate for each that can be judged."""
        found, higher_is_worse, bad, rates = self._found, self.measure.higher_is_worse, 0, []
        for work, value in values:
            if stratum := found.get(work) or self.stratum(work):
                rates.append((cut := stratum.cuts[0]).rate)
                if value > cut.beyond if higher_is_worse else value < cut.beyond:
                    bad += 1
        return bad, rates

    def count_bad(self, values: list[float], cut: Cut) -> int:
        return sum(map(gt if self.measure.higher_is_worse else lt, values, repeat(cut.beyond)))

    def is_bad(self, value: float, cut: Cut) -> bool:
        return value > cut.beyond if self.measure.higher_is_worse else value < cut.beyond


def _are_flags(by_work: ByWork, measure: Measure) -> bool:
    flags = {0, measure.bin_of(1)}
    return all(
        each.bins.keys() <= flags and each.total == each.n - each.bins.get(0, 0) for each in by_work.values()
    )


# These depend on little, so all strata of all agents share them.
@lru_cache(maxsize=4_096)
def _chances(n: int, bad: int, odds: float) -> tuple[float, float, float, float, float, float]:
    """The fields of a cut, after `beyond`."""
    rate = (bad + 0.5) / (n + 1)
    fall = -log(1 - rate + odds * rate)
    return bad + 0.5, n - bad + 0.5, rate, odds, log(odds) + fall, fall


@lru_cache(maxsize=2_048)
def _rate_cuts(n: int, bad: int) -> tuple[Cut, ...]:
    return tuple([Cut(0.5, *_chances(n, bad, odds)) for _, odds in _SUCCESS_CHARTS])


@lru_cache(maxsize=2_048)
def _scopes(key: Work) -> list[Scope]:
    return [(None, domain) for domain in ("", *key[1 : 1 + MAX_DOMAINS_AN_OUTCOME])]


@lru_cache(maxsize=8)
def _walk(
    charts: tuple[tuple[float, float], ...],
) -> tuple[list[tuple[float, float]], Callable[[list[Cut]], tuple[Cut, ...]]]:
    """The charts as one walk from a histogram's worst end meets them, and what puts their cuts back."""
    by_share = sorted(charts)
    return by_share, itemgetter(*map(by_share.index, charts))


def _pooled(by_work: ByWork) -> tuple[Groups, list[Work]]:
    """Also each kind of work's group, which is gone if it was too small and joined the rest."""
    keys = [work if values.n >= LEAST_VALUES else pool_of(work) for work, values in by_work.items()]
    groups: Groups = {}
    for key, values in zip(keys, by_work.values(), strict=True):
        if (parts := groups.get(key)) is None:
            groups[key] = [values]
        else:
            parts.append(values)
    rest: list[Values] = []
    for key in [key for key in groups if key[0] == OTHER]:
        if key == _REST or sum(map(_count, groups[key])) < LEAST_VALUES:
            rest += groups.pop(key)
    if sum(map(_count, rest)) >= LEAST_VALUES:
        groups[_REST] = rest
    return groups, keys
