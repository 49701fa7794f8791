"""False alerts and delay on traffic that comes in bunches, beside a CUSUM fitted to it afterwards."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import log

import numpy as np
from numpy.typing import NDArray

from benchmarks.alerts import traffic
from benchmarks.alerts.behaviour import START
from benchmarks.alerts.figures import LEAD_IN, LIFE, PATIENCE, Plan, median, print_table, rate, shown
from benchmarks.alerts.traffic import Kind, outcomes
from benchmarks.alerts.trial import BASELINE
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry, Order
from trackrecord.schemas.outputs import Alert, DeadLetter

# Each kind, and whether it is run with its labels, without them, or both.
KINDS: tuple[tuple[str, Kind, tuple[bool, ...]], ...] = (
    ("Retries", traffic.retries, (True, False)),
    ("A hopeless task, 25 times", traffic.hopeless, (True, False)),
    ("Conversations", traffic.conversations, (True, False)),
    ("Batches of 40", traffic.batches, (True, False)),
    ("Day and night", traffic.day_and_night, (False,)),
    ("Twelve conversations at a time", traffic.side_by_side, (True, False)),
    ("Conversations, worse at night", traffic.nightly_conversations, (True, False)),
    ("Batches with retries", traffic.retried_batches, (True, False)),
    ("Wandering difficulty", traffic.wandering, (False,)),
    ("The same 50 tasks", traffic.same_tasks, (True,)),
)
FALLS = (0.6, 0.4)
_FALLS_AT = BASELINE + LEAD_IN
_FITTED_ON = 1_000_000
_RECEIVED = START + 100 * 365 * 86_400


def pages(
    kind: Kind, seed: str, level: Callable[[int], float], most: int, *, labelled: bool
) -> Iterator[int]:
    """The number of each outcome that fires an alert, in the `most` that follow a promoted baseline."""
    entries = (Entry(outcome, _RECEIVED) for outcome in outcomes(kind, seed, level, labelled=labelled))
    partition = Partition(processors=[Regression])
    partition.fold(islice(entries, BASELINE))
    promotion = Order(agent="a", time=START + 60 * BASELINE, action="promote_baseline", since=START)
    partition.fold([Entry(promotion, _RECEIVED)])
    for _ in range(most // 50):
        for output in partition.fold(islice(entries, 50)).outputs:
            if isinstance(output, DeadLetter):
                raise RuntimeError(output.reason)
            if isinstance(output, Alert) and output.state == "firing":
                yield output.outcomes_seen


def _fall_to(fall: float) -> Callable[[int], float]:
    return lambda number: fall / 0.8 if number > _FALLS_AT else 1.0


def _steady(number: int) -> float:
    return 1.0


def _successes(kind: Kind, seed: str, level: Callable[[int], float], count: int) -> NDArray[np.bool_]:
    return np.array([run.success for run in islice(outcomes(kind, seed, level, labelled=False), count)])


def _scores(successes: NDArray[np.bool_], fall: float) -> NDArray[np.float64]:
    sums = np.where(successes, log(fall / 0.8), log((1 - fall) / 0.2)).cumsum()
    scores: NDArray[np.float64] = sums - np.minimum.accumulate(np.minimum(sums, 0))
    return scores


def _fitted_delays(kind: Kind, plan: Plan, seeds: list[str]) -> Iterator[float]:
    """Of a CUSUM that is told both rates, with the threshold that gives it 1 false page in 100,000."""
    healthy = _successes(kind, f"{plan.seed} fit", _steady, _FITTED_ON)
    for fall in FALLS:
        scores = _scores(healthy, fall)
        peaks = np.sort(np.maximum.reduceat(scores, np.flatnonzero(scores == 0)))
        threshold, delays = peaks[-_FITTED_ON // 100_000 - 1], []
        for seed in seeds:
            run = _successes(kind, seed, _fall_to(fall), _FALLS_AT + 1_000)[BASELINE:]
            crossings = np.flatnonzero(_scores(run, fall)[LEAD_IN:] > threshold)
            delays.append(int(crossings[0]) + 1 if len(crossings) else None)
        yield median(delays)


def _delay(kind: Kind, seed: str, fall: float, *, labelled: bool) -> int | None:
    fired = pages(kind, seed, _fall_to(fall), LEAD_IN + PATIENCE, labelled=labelled)
    return next((number - _FALLS_AT for number in fired if number > _FALLS_AT), None)


def _rows(plan: Plan, only: str) -> Iterator[tuple[str, ...]]:
    for name, kind, labellings in KINDS:
        if only.lower() not in name.lower():
            continue
        healthy, falling = plan.seeds(name, 200), plan.seeds(f"{name} falls", 200)
        fitted = list(_fitted_delays(kind, plan, falling))
        for labelled in labellings:
            false = sum(len([*pages(kind, seed, _steady, LIFE, labelled=labelled)]) for seed in healthy)
            delays = [
                median(_delay(kind, seed, fall, labelled=labelled) for seed in falling) for fall in FALLS
            ]
            yield (
                name,
                "yes" if labelled else "no",
                rate(false, len(healthy) * LIFE),
                *(f"{shown(own)} ({own / best:.2f} ×)" for own, best in zip(delays, fitted, strict=True)),
            )


def _decline(number: int) -> float:
    return 1 - 0.25 * min(1, max(0, number - BASELINE) / 5_000)


def _declines(plan: Plan) -> Iterator[tuple[str, ...]]:
    for kind in (traffic.independent, traffic.conversations, traffic.day_and_night):
        seeds = plan.seeds(f"decline {kind.__name__}", 100)
        fired = [next(pages(kind, seed, _decline, 5_000, labelled=False), None) for seed in seeds]
        caught = f"{len(seeds) - fired.count(None)} of {len(seeds)}"
        yield kind.__name__.replace("_", " ").capitalize(), caught, f"{median(fired) - BASELINE:,.0f}"


def run(plan: Plan, only: str = "") -> None:
    falls = (f"80% → {fall:.0%}" for fall in FALLS)
    print_table(("Traffic", "Labels", "False alerts in 100,000 (count)", *falls), _rows(plan, only))
    if not only:
        print_table(("80% to 60% over 5,000 outcomes", "Caught by then", "Median outcomes"), _declines(plan))
