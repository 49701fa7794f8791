"""Streaks, by hand."""

import pytest

from tests.driver import START, Driver
from tests.live_driver import LiveDriver


@pytest.mark.parametrize(
    ("verdicts", "state", "trend", "series"),
    [
        ("1101001010 1111101111", "hot", 0.4, 4),
        ("1111101111 1101001010", "cold", -0.4, -1),
        # In floats, 0.8 − 0.6 is more than 0.2.
        ("1111110000 0011111111", "steady", 0.2, 8),
        ("0011111111 1111110000", "steady", -0.2, -4),
        ("111111111", "unknown", None, 9),
        ("00000 11111", "hot", 1, 5),
        ("11111 000111", "cold", -0.5, 3),
        ("00000 1111111111 1111111111", "steady", 0, 20),
    ],
)
def test_state_trend_and_series(verdicts, state, trend, series):
    driver = Driver()
    driver.outcomes(verdicts)
    assert driver.agent()["streak"] == pytest.approx({"state": state, "trend": trend, "series": series})


def streaks(outputs):
    return [output for output in outputs if output.kind == "streak"]


def test_a_change_of_state_is_a_pattern_update_and_no_alert():
    driver = Driver()
    outputs = streaks(driver.outcomes("1" * 20 + "0" * 5))
    assert {output.type for output in driver.outputs} == {"pattern_update"}
    assert [(o.kind, o.change, o.revision, o.pattern["state"]) for o in outputs] == [
        ("streak", "emerged", 1, "steady"),
        ("streak", "updated", 2, "cold"),
    ]
    assert outputs[0].pattern_id == outputs[1].pattern_id


@pytest.mark.parametrize(("behind", "series"), [(86_400, -1), (86_401, 1)])
def test_history_begins_at_more_than_a_day_behind(behind, series):
    driver = Driver()
    driver.send(success=True, time=START)
    driver.send(success=False, time=START - behind)
    assert (driver.agent()["streak"]["series"], driver.agent()["failures"]) == (series, 1)


def test_a_streak_is_judged_anew_when_its_rules_change():
    driver = LiveDriver()
    driver.outcomes("11100 11111")
    assert driver.agent()["streak"]["state"] == "hot"
    [update] = streaks(driver.change_rules(streak={"trend": 0.5}))
    assert update.pattern["state"] == driver.agent()["streak"]["state"] == "steady"
    [update] = streaks(driver.change_rules(streak={"least": 15}))
    assert update.pattern["state"] == "unknown"
    assert driver.agent()["streak"] == {"state": "unknown", "trend": None, "series": 5}
