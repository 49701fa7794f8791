"""Watches calls that come in bunches for a rise in the rate of bad ones.

A bunch gives evidence only up to its first bad call and the one after, so a hundred retries weigh as one.
Each call is held against the usual rate for its place in the bunch. Two CUSUM charts, for a mild and a sharp
rise in the odds, find where a rise began. A Bayes factor that takes the usual rates as uncertain confirms it.

Nothing is learned while a chart is above zero, and what was held back is dropped if it proves a rise.
"""

from collections import Counter
from math import log

from msgspec import Struct, field

from trackrecord.processors.stats.probability import beta_likelihood
from trackrecord.processors.stats.usual_rate import EARLY, LATER, RETRY, UsualRate

LEAST_BUNCHES = 30

# A bunch's state is its number of calls up to _LATER_FROM. From _SPENT on, it counts good calls in a row.
_LATER_FROM, _RETRYING, _SPENT, _OPEN_AGAIN = 4, 5, 6, 16
_MILD, _SHARP = 4, 20
_LEAST_RATE = 0.01
"""The charts take no rate as lower: a rise from one error in 10,000 to one in 500 should wake nobody."""
_RAISED_WEIGHT = 6
_MOST_DISCOUNT = 3
"""Of the Bayes factor, for related bunches. Few usual values cap it, however long an outage lasts."""
_LEAST_HELD, _MAX_HELD = 100, 1_000
_PLAINLY_UP = 0.4
"""The sharp chart's gain from each value."""
_BURST_BEGINS, _BURST_ENDS = 6.0, 2.5
_RECOVERED = 8.0
_BLIP, _LONGEST_BLIP = 10, 30
"""A rise that is over after so few bad values is learned: it may be how this series always behaves."""
_PLAIN_RISE = 0.35
"""Recovery is judged against no higher a rise than this, so that a part of an outage is no recovery."""


class Chart(Struct, array_like=True, gc=False):
    since: float
    start: int
    """Its first value's place among those held."""
    score: float = 0.0
    calls: int = 0
    bad_calls: int = 0


class Rise(Struct, array_like=True, gc=False):
    """While it lasts: its values, and a CUSUM for the return to the usual rate."""

    n: int
    bad: int
    expected: float
    values: list[int]
    """As they are held. None is added once it is too long for a blip."""
    all_calls: int
    all_bad_calls: int
    score: float = 0.0
    calls: int = 0
    bad_calls: int = 0
    """These two count from when the score was last zero."""

    def count(self, bad: bool) -> None:
        self.calls, self.bad_calls = self.calls + 1, self.bad_calls + bad
        self.all_calls, self.all_bad_calls = self.all_calls + 1, self.all_bad_calls + bad

    def weigh(self, stratum: int, rate: float, bad: bool) -> None:
        if self.bad <= _LONGEST_BLIP and len(self.values) < _MAX_HELD:
            self.values.append(2 * stratum + bad)
        self.n, self.bad, self.expected = self.n + 1, self.bad + bad, self.expected + rate
        seen = self.bad / (self.n - self.bad + 1) * (self.n - self.expected) / self.expected
        odds = max(3.0, min(seen, max(_MILD, 1 + _PLAIN_RISE / (1 - _PLAIN_RISE) / rate)))
        self.score -= _step(odds, rate, bad)
        if self.score <= 0:
            self.score, self.calls, self.bad_calls = 0.0, 0, 0


def _step(odds: float, rate: float, bad: bool) -> float:
    return log((odds if bad else 1) / (1 - rate + odds * rate))


def _place(state: int, bad: bool) -> tuple[int | None, int]:
    """The stratum of a bunch's later call, or None if it is no evidence, and the bunch's next state."""
    if state <= _LATER_FROM:
        return (EARLY, _RETRYING if bad else state + 1) if state < _LATER_FROM else (LATER, state + bad)
    if state == _RETRYING:
        return RETRY, _SPENT
    return None, _SPENT if bad else state + 1 if state + 1 < _OPEN_AGAIN else _LATER_FROM


class RateWatch(Struct, array_like=True):
    usual: UsualRate = field(default_factory=UsualRate)
    bunches: int = 0
    """Counted up to `LEAST_BUNCHES`."""
    last_bad: bool = False
    charts: dict[int, Chart] = {}
    """Those above zero, by their odds."""
    held: list[int] = []
    """Twice the stratum, and 1 if the value was bad."""
    held_calls: int = 0
    held_bad_calls: int = 0
    rise: Rise | None = None

    @property
    def is_ready(self) -> bool:
        return self.bunches >= LEAST_BUNCHES

    def add(self, bad: bool, state: int, opening: int, now: float) -> int:
        """Returns the bunch's next state. A new bunch has the state 0, and its call the stratum `opening`."""
        stratum, state = _place(state, bad) if state else (opening, _RETRYING if bad else 1)
        self.last_bad, usual = bad, self.usual
        if (rise := self.rise) is not None:
            rise.count(bad)
            if stratum is not None:
                rise.weigh(stratum, max(_LEAST_RATE, usual.rate(stratum)), bad)
        elif self.charts or (bad and stratum is not None and self.is_ready):
            self._hold(stratum, bad, now)
        else:
            usual.calls += 1
            usual.bad_calls += bad
            if stratum is not None:
                usual.learn(stratum, bad)
                if self.bunches < LEAST_BUNCHES and stratum < EARLY:
                    self.bunches += 1
        return state

    def _hold(self, stratum: int | None, bad: bool, now: float) -> None:
        charts, usual = self.charts, self.usual
        if stratum is not None:
            rate = max(_LEAST_RATE, usual.rate(stratum))
            for odds in (_MILD, _SHARP):
                if bad and odds not in charts:
                    charts[odds] = Chart(now, len(self.held))
                if (chart := charts.get(odds)) is not None:
                    chart.score += _step(odds, rate, bad)
                    if chart.score <= 0:
                        del charts[odds]
            self.held.append(2 * stratum + bad)
        self.held_calls += 1
        self.held_bad_calls += bad
        for chart in charts.values():
            chart.calls += 1
            chart.bad_calls += bad
        if not charts or (len(self.held) >= _LEAST_HELD and self._has_waited_enough()):
            self._learn(self.held, self.held_calls, self.held_bad_calls)
            self.reset()

    def _has_waited_enough(self) -> bool:
        """Usual rates from few values are often too low, and would keep a chart above zero for ever."""
        sharp = self.charts.get(_SHARP)
        unclear = sharp is None or sharp.score < _PLAINLY_UP * (len(self.held) - sharp.start)
        return len(self.held) >= (min(self.usual.n, _MAX_HELD) if unclear else _MAX_HELD)

    def _learn(self, values: list[int], calls: int, bad_calls: int) -> None:
        self.usual.calls += calls
        self.usual.bad_calls += bad_calls
        for value in values:
            self.usual.learn(value >> 1, value & 1)

    def reset(self) -> None:
        """Forgets all but the usual rates."""
        self.charts, self.held, self.held_calls, self.held_bad_calls, self.rise = {}, [], 0, 0, None

    def bad_bunches(self, chart: Chart) -> int:
        return sum(value & 1 for value in self.held[chart.start :] if value >> 1 != RETRY)

    def _shows(self, odds: int, threshold: float, least_bunches: int, related: float) -> bool:
        chart, usual = self.charts.get(odds), self.usual
        if chart is None or chart.score < threshold * related or chart.score < threshold * usual.inflation():
            return False
        if self.bad_bunches(chart) < least_bunches or chart.bad_calls <= usual.of_calls() * chart.calls:
            return False
        counts, inflation, evidence = Counter(self.held[chart.start :]), usual.inflation(), 0.0
        for stratum in sorted({value >> 1 for value in counts}):
            seen, (a, b) = (counts[2 * stratum + 1], counts[2 * stratum]), usual.beta(stratum)
            rate = max(_LEAST_RATE, a / (a + b))
            raised = odds * rate / (1 - rate + odds * rate)
            gain = beta_likelihood(*seen, _RAISED_WEIGHT * raised, _RAISED_WEIGHT * (1 - raised))
            evidence += gain - beta_likelihood(*seen, a, b)
        return evidence >= threshold * max(inflation, min(related, _MOST_DISCOUNT))

    def is_in_burst(self, was: bool, related: float = 1) -> bool:
        """A hint of a sharp rise, which a healthy series shows under 1% of the time."""
        if was:
            return _SHARP in self.charts and self.charts[_SHARP].score > _BURST_ENDS
        return self._shows(_SHARP, _BURST_BEGINS, 2, related)

    def risen(self, threshold: float, least_bunches: int, related: float) -> Chart | None:
        """The chart that shows a rise. Without one, that takes at least e^threshold values on average.

        `related` of the latest bad bunches are known to weigh as one.
        """
        for odds in (_SHARP, _MILD):
            if self._shows(odds, threshold, least_bunches, related):
                return self.charts[odds]
        return None

    def begin_rise(self, chart: Chart) -> None:
        values = self.held[chart.start :]
        expected = sum(max(_LEAST_RATE, self.usual.rate(value >> 1)) for value in values)
        self.reset()
        bad = sum(value & 1 for value in values)
        self.rise = Rise(len(values), bad, expected, values, chart.calls, chart.bad_calls)

    def end_rise(self) -> None:
        """Once it has recovered."""
        rise = self.rise
        if (
            rise
            and len(rise.values) == rise.n
            and rise.bad <= min(_LONGEST_BLIP, _BLIP * self.usual.inflation())
        ):
            self._learn(rise.values, rise.all_calls, rise.all_bad_calls)
        self.reset()

    def has_recovered(self) -> bool:
        return self.rise is not None and self.rise.score >= _RECOVERED * self.usual.inflation()
