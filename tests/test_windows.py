"""Rolling windows, by hand: intervals, percentiles, late and future events, and the idle clock."""

import random

import pytest

from tests.driver import START, Driver
from tests.live_driver import LiveDriver
from trackrecord.processors.record.windows import Windows

DAY = 86_400


def counts(driver, name="a"):
    return [window["outcomes"] for window in driver.agent(name)["windows"].values()]


@pytest.mark.parametrize(
    ("successes", "n", "interval"),
    [(8, 10, (0.4902, 0.9433)), (0, 10, (0, 0.2775)), (10, 10, (0.7225, 1)), (50, 100, (0.4038, 0.5962))],
)
def test_wilson_interval(successes, n, interval):
    driver = Driver()
    driver.outcomes("1" * successes + "0" * (n - successes))
    assert driver.agent()["windows"]["1h"]["interval"] == pytest.approx(interval, abs=1e-4)


def test_percentiles_are_of_the_last_100_only():
    driver = Driver()
    for duration in [9_999] * 20 + list(range(100, 0, -1)):
        driver.send(success=True, duration_s=duration)
    window = driver.agent()["windows"]["last_100"]
    assert (window["median_duration_s"], window["p95_duration_s"]) == pytest.approx((50.5, 95.05))


def test_no_data_gives_no_figure():
    driver = Driver()
    driver.send(status="cancelled")
    driver.send(status="unknown")
    for window in driver.agent()["windows"].values():
        known = {name: figure for name, figure in window.items() if figure is not None}
        assert known == {"outcomes": 2, "successes": 0, "failures": 0}


def test_a_late_event_joins_the_windows_that_still_cover_it():
    driver = Driver()
    for age in (0, 200, 1_000, 7_200, 5 * DAY, 40 * DAY):
        driver.send(success=True, time=START - age)
    assert counts(driver) == [2, 3, 4, 5, 6]


@pytest.mark.parametrize("kind", [Driver, LiveDriver])
def test_a_far_future_time_flushes_and_freezes_nothing(kind):
    driver = kind()
    driver.outcomes("1" * 10)
    driver.send(success=True, time="2999-01-01T00:00:00Z")
    assert counts(driver) == [11] * 5
    driver.outcomes("0" * 9)
    assert counts(driver) == [20] * 5
    assert driver.agent()["streak"]["state"] == "cold"
    assert driver.agent()["overflow"] == {"future_times": 1}


def test_a_first_event_from_the_far_future_happens_when_it_is_received():
    driver = LiveDriver()
    driver.send(success=True, time="2999-01-01T00:00:00Z")
    assert driver.agent()["last_event"] == "2026-01-01T00:00:01.000Z"


def test_live_an_idle_agents_windows_empty():
    driver = LiveDriver()
    driver.outcomes("111")
    for idle, expected in [(200, [3] * 5), (200, [0, 3, 3, 3, 3]), (DAY, [0, 0, 0, 3, 3])]:
        driver.idle(idle)
        assert counts(driver) == expected


def test_live_a_backfilled_agents_clock_runs_on_from_its_newest_event():
    driver = LiveDriver()
    driver.send(success=True, time=START - 90 * DAY)
    assert counts(driver) == [1] * 5
    driver.idle(400)
    assert counts(driver) == [0, 1, 1, 1, 1]


def test_a_replay_reports_as_of_its_newest_event():
    driver = Driver()
    driver.send(success=True, time=START)
    assert counts(driver) == [1] * 5
    driver.send(agent="b", success=True, time=START + 7_200)
    assert driver.report()["as_of"] == "2026-01-01T02:00:00.000Z"
    assert (counts(driver), counts(driver, "b")) == ([0, 0, 1, 1, 1], [1] * 5)


def test_windows_can_be_chosen():
    driver = Driver(step=60, windows=["10m"], last_outcomes=3)
    driver.outcomes("0" * 20 + "111")
    windows = driver.agent()["windows"]
    assert {name: (w["outcomes"], w["successes"]) for name, w in windows.items()} == {
        "10m": (10, 3),
        "last_3": (3, 3),
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_measure_still_comes_only_if_one_of_the_latest_by_time_has_it(seed):
    draw, driver, sent = random.Random(seed), Driver(last_outcomes=10), []
    for number in range(260):
        # Mostly late runs have tokens, so the last to arrive may have them and not be among the latest.
        late = draw.choice([0, 0, 0, 4, 12, 150])
        tokens = 5 if draw.random() < (0.5 if late else 0.02) else None
        driver.send(success=True, time=START + number - late, tokens=tokens)
        sent.append((number - late, number, tokens))
        expected = any(tokens for *_, tokens in sorted(sent)[-10:])
        [agent] = driver.fleet().agents()
        assert agent[Windows].has_latest("tokens") == expected
