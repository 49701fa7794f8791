"""Signals, by hand: the thresholds, and the quiet period."""

import random
from fractions import Fraction
from statistics import mean, variance

import pytest

from tests.driver import START, Driver
from trackrecord.schemas.outputs import Alert


def signals_of(earlier, value, metric="duration_s", **fields):
    driver = Driver(signals={"quiet": 0})
    for each in earlier:
        driver.send(status="unknown", **{metric: each})
    return driver.send(status="unknown", **{metric: value}, **fields)


@pytest.mark.parametrize(
    ("earlier", "value", "kinds"),
    [
        ([10, 12, 11, 13, 9], 15, ["anomaly"]),
        ([10, 12, 11, 13, 9], 17, ["anomaly", "moving_average"]),
        ([10, 12, 11, 13, 9], 7, ["anomaly"]),
        ([10, 12, 11, 13, 9], 14, []),
        ([10, 12, 11, 13], 1_000, []),
        ([0.1] * 50, 0.1, []),
        ([0.1] * 50, 0.10000000001, ["anomaly"]),
        ([0] * 5, 0, []),
        ([0] * 5, 1, ["anomaly", "moving_average"]),
        # A mean of 1.1 and a deviation of 0.1: these are exactly two deviations away.
        ([1.0, 1.0, 1.1, 1.2, 1.2], 1.3, []),
        ([1.0, 1.0, 1.1, 1.2, 1.2], 0.9, []),
        ([1.0, 1.0, 1.1, 1.2, 1.2], 1.3000001, ["anomaly"]),
        # In floats, 1.5 × 0.7 is less than 1.05.
        ([0.7] * 5, 1.05, ["anomaly"]),
        ([1_000] + [10] * 50, 11, ["anomaly"]),
        ([1_000] + [10] * 49, 11, []),
    ],
)
def test_thresholds_are_exact(earlier, value, kinds):
    assert [alert.kind for alert in signals_of(earlier, value)] == kinds


def test_quality_has_no_moving_average():
    assert [alert.kind for alert in signals_of([10] * 5, 90, "quality")] == ["anomaly"]


def test_a_signal_carries_its_figures():
    [alert] = signals_of([10, 12, 11, 13, 9], 15, run_id="r6", model_version="m1")
    assert (alert.severity, alert.metric, alert.value, alert.expected) == ("info", "duration_s", 15, 11)
    assert (alert.examples, alert.version, alert.outcomes_seen) == (["r6"], "m1", 6)
    assert "2.5 deviations above the mean of 11 s" in alert.summary


def test_one_is_published_in_five_minutes_saying_how_many_it_stands_for():
    driver = Driver()
    for _ in range(5):
        driver.send(status="unknown", tokens=1, time=START)
    for power, seconds in enumerate([0, 100, 299, 300, 599, 900], 1):
        driver.send(status="unknown", tokens=10**power, time=START + seconds)
    for kind in ("anomaly", "moving_average"):
        published = [
            (o.time[14:19], o.count) for o in driver.outputs if isinstance(o, Alert) and o.kind == kind
        ]
        assert published == [("00:00", 1), ("05:00", 3), ("15:00", 2)]
        assert driver.agent()["signals"][kind] == {"tokens": 6}


@pytest.mark.parametrize("level", [0, 1e9])
def test_anomalies_stay_exact_after_huge_values_have_left_the_window(level):
    rng, driver = random.Random(1), Driver(signals={"quiet": 0, "anomaly_size": 9, "anomaly_z": 3})
    values = [
        1e15 if rng.random() < 0.03 else level + rng.choice([0, 0, 0, 0.25, 0.5, 1]) for _ in range(600)
    ]
    found = [any(s.kind == "anomaly" for s in driver.send(status="unknown", tokens=v)) for v in values]
    for n in range(5, len(values)):
        earlier = [Fraction(value) for value in values[max(0, n - 9) : n]]
        assert found[n] == ((Fraction(values[n]) - mean(earlier)) ** 2 > 9 * variance(earlier)), n


def test_an_anomaly_is_found_among_values_whose_squares_underflow():
    driver = Driver(signals={"quiet": 0, "anomaly_size": 5})
    for digit in (2, 5, 8, 7, 3, 7, 5):
        driver.send(status="unknown", cost_usd=float(f"{digit}e-161"))
    # The last five have a mean of 6 and a deviation of 2.
    assert [alert.kind for alert in driver.send(status="unknown", cost_usd=1.99e-161)] == ["anomaly"]
