"""trackrecord and its rivals on the same streams: 80% success, and falls from there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal

from river import drift

from benchmarks.alerts.behaviour import Behaviour, Stream
from benchmarks.alerts.figures import LEAD_IN, LIFE, PATIENCE, Plan, falls, false_pages, median
from benchmarks.alerts.rivals import Rival, cold_streak, from_river, last_100, told_cusum
from benchmarks.alerts.trial import BASELINE

HEALTHY = 0.8
FALLS = (0.7, 0.6, 0.4)
_HEALTHY_AGENTS = 300
_FALLING_AGENTS = 400

Family = Literal["trackrecord", "simple rule", "River, defaults", "River, tuned", "optimal CUSUM"]

# Tuned on other streams than these: the most sensitive setting tried that kept to 1 false alarm in 100,000.
# HDDM-A's defaults were that setting.
_RIVALS: tuple[tuple[str, Family, Rival], ...] = (
    ("Last 100 below 0.95 × baseline", "simple rule", last_100),
    ("Cold streak", "simple rule", cold_streak),
    ("ADWIN", "River, defaults", from_river(drift.ADWIN)),
    ("Page-Hinkley", "River, defaults", from_river(drift.PageHinkley)),
    ("HDDM-A", "River, defaults", from_river(drift.binary.HDDMA)),
    ("HDDM-W", "River, defaults", from_river(drift.binary.HDDMW)),
    ("ADWIN", "River, tuned", from_river(partial(drift.ADWIN, delta=0.05, clock=4), rises_only=True)),
    (
        "Page-Hinkley",
        "River, tuned",
        from_river(partial(drift.PageHinkley, delta=0.05, threshold=13, alpha=1, mode="up")),
    ),
    (
        "HDDM-W",
        "River, tuned",
        from_river(partial(drift.binary.HDDMW, drift_confidence=1e-4, lambda_val=0.02)),
    ),
)
_TOLD_THRESHOLDS = {0.7: 7.63, 0.6: 8.72, 0.4: 9.64}
"""By simulation, each gives one false alarm in 100,000 outcomes."""


@dataclass(frozen=True)
class Result:
    name: str
    family: Family
    false_pages: int
    outcomes: int
    delays: dict[float, float]
    """The median, by the rate that it fell to."""


def _verdicts(seed: str, lead_in: int, rate: float, outcomes: int) -> tuple[bytes, bytes]:
    """What `Trial` gives the processors for this seed, before and after the change."""
    stream = Stream(seed)
    before = bytes(bool(o.success) for o in islice(stream.outcomes(Behaviour(HEALTHY)), BASELINE + lead_in))
    return before, bytes(bool(o.success) for o in islice(stream.outcomes(Behaviour(rate)), outcomes))


def _alarms(rival: Rival, before: bytes, after: bytes) -> Iterator[int]:
    """At which of the outcomes in `after` it alarms."""
    detect = rival([bool(success) for success in before[:BASELINE]])
    for success in before[BASELINE:]:
        detect(bool(success))
    return (number for number, success in enumerate(after, 1) if detect(bool(success)))


def compare(plan: Plan) -> Iterator[Result]:
    seeds = plan.seeds("healthy", _HEALTHY_AGENTS)
    fall_seeds = {rate: plan.seeds(f"fall to {rate}", _FALLING_AGENTS) for rate in FALLS}
    outcomes = len(seeds) * LIFE
    delays = {
        rate: median(delay for _, delay in falls(fall_seeds[rate], Behaviour(HEALTHY), Behaviour(rate)))
        for rate in FALLS
    }
    yield Result(
        "trackrecord", "trackrecord", false_pages(seeds, Behaviour(HEALTHY)).total(), outcomes, delays
    )

    healthy = [_verdicts(seed, 0, HEALTHY, LIFE) for seed in seeds]
    falling = {
        rate: [_verdicts(seed, LEAD_IN, rate, PATIENCE) for seed in fall_seeds[rate]] for rate in FALLS
    }

    def measure(name: str, family: Family, rival: Rival, rates: tuple[float, ...]) -> Result:
        alarms = sum(1 for stream in healthy for _ in _alarms(rival, *stream))
        delays = {rate: median(next(_alarms(rival, *s), None) for s in falling[rate]) for rate in rates}
        return Result(name, family, alarms, outcomes, delays)

    for name, family, rival in _RIVALS:
        yield measure(name, family, rival, FALLS)
    for rate, threshold in _TOLD_THRESHOLDS.items():
        yield measure(
            f"Told 80% and {rate:.0%}", "optimal CUSUM", told_cusum(HEALTHY, rate, threshold), (rate,)
        )
