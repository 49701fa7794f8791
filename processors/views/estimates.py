"""A success rate or a mean, with a 95% interval that allows for bunches and for a judge that samples."""

from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.bunching import Bunching
from trackrecord.processors.record.named_scores import Moments
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tally import Tally
from trackrecord.processors.views.figures import Figures

_Z = 1.959963984540054
_STUDENT = (12.706, 4.303, 3.182)
"""For 1 to 3 degrees of freedom, where the series falls short."""


def wilson(successes: float, n: float, inflation: float = 1.0) -> tuple[float, float]:
    """The 95% Wilson score interval, where `inflation` verdicts weigh as one."""
    successes, n = successes / inflation, n / inflation
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    half = _Z * sqrt(max(0.0, successes * (n - successes)) / n + _Z**2 / 4) / (n + _Z**2)
    return (centre - half if successes else 0.0), (centre + half if successes < n else 1.0)


class Estimate(NamedTuple):
    verdicts: int = 0
    """Those that it rests on. Of a sampled agent, the judged runs."""
    rate: float | None = None
    interval: list[float] | None = None
    judged_share: float | None = None
    """Of the runs that did not crash. Only a sampled agent has this and the next."""
    crash_rate: float | None = None

    def figures(self) -> dict[str, float | list[float] | None]:
        return {
            "success_rate": self.rate,
            "interval": self.interval,
            "judged_runs": None if self.crash_rate is None else self.verdicts,
            "judged_share": self.judged_share,
            "crash_rate": self.crash_rate,
        }


def estimate(agent: Agent, tally: Tally, inflation: float = 1.0) -> Estimate:
    """`inflation` is that of these very runs, where it is known. The agent's holds if it is larger."""
    n, bunching = tally.successes + tally.failures, agent[Bunching]
    if not n:
        return Estimate()
    if agent[Runs].is_sampled:
        return from_sample(tally, bunching, inflation)
    return Estimate(
        n, tally.successes / n, list(wilson(tally.successes, n, max(inflation, bunching.inflation(n))))
    )


def from_sample(tally: Tally, bunching: Bunching, least_inflation: float = 1.0) -> Estimate:
    """The runs that finished succeed as often as the judged ones among them.

    Runs from before the sampling count as they are. The interval joins two Wilson intervals (Zou and Donner's
    method): that of all runs, had each been judged, and what judging only a sample adds.
    """
    # A window that an older release filled has not counted the assumed successes that feedback takes away.
    n, assumed = tally.successes + tally.failures, max(0, tally.assumed)
    passed, judged = tally.passed, tally.passed + tally.rejected
    earlier_successes = max(0, tally.successes - assumed - passed)
    verdicts = max(judged, n - tally.crashed - assumed)
    beside = verdicts / (verdicts + assumed) if verdicts + assumed else None, tally.crashed / n
    if assumed and not judged:
        if earlier_successes < assumed:
            return Estimate(0, None, None, *beside)
        passed, judged, earlier_successes = earlier_successes, verdicts, 0
    finished, inflation = assumed + judged, max(least_inflation, bunching.inflation(verdicts or n))
    successes = earlier_successes + (finished * passed / judged if judged else 0)
    rate, (low, high) = successes / n, wilson(successes, n, inflation)
    if assumed:
        weight = finished / n * sqrt(assumed / finished)
        down, up = (weight * (end - passed / judged) for end in wilson(passed, judged, inflation))
        low, high = max(0.0, rate - hypot(rate - low, down)), min(1.0, rate + hypot(high - rate, up))
    return Estimate(verdicts, rate, [low, high], *beside)


def moments_of(values: NDArray[np.float64]) -> Moments:
    """NaN is left out."""
    values = values[~np.isnan(values)]
    flags = int(np.count_nonzero((values == 0) | (values == 1)))
    return Moments(len(values), float(values.sum()), float(values @ values), flags)


def mean_figures(agent: Agent, values: Moments) -> Figures:
    mean = values.total / values.n if values.n > 0 else None
    return {"values": values.n, "mean": mean, "interval": mean_interval(agent, values)}


def mean_interval(agent: Agent, values: Moments) -> list[float] | None:
    """Wilson's for flags, and otherwise Student's."""
    if values.n <= 0:
        return None
    inflation = agent[Bunching].inflation(values.n)
    if values.flags == values.n:
        return list(wilson(round(values.total), values.n, inflation))
    if (freedom := int(values.n / inflation) - 1) < 1:
        return None
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    mean = values.total / values.n
    variance = max(0.0, values.squares - values.total * mean) / (values.n - 1)
    half = (_STUDENT[freedom - 1] if freedom <= len(_STUDENT) else t) * sqrt(variance * inflation / values.n)
    return [mean - half, mean + half]
