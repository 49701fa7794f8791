"""Users' own rules on the mean of a measure."""

import pytest

from tests.driver import START, Driver
from tests.live_driver import LiveDriver

CACHE = {"measure": "cache_hit", "below": 0.4, "window": "last_10", "least": 10}
FAILING = {"measure": "success", "below": 0.5, "window": "5m", "least": 10}


def hits(driver, marks, **fields):
    for mark in marks.replace(" ", ""):
        driver.send(status="unknown", measures={"cache_hit": mark == "1"}, **fields)
    return [page.state for page in driver.pages()]


def test_it_fires_once_past_the_limit_and_not_at_it():
    driver = Driver(thresholds=[CACHE | {"severity": "critical"}])
    assert hits(driver, "1111 000000") == []
    assert hits(driver, "0000", run_id="r", model_version="m1") == ["firing"]
    [page] = driver.pages()
    assert (page.kind, page.severity, page.value, page.expected) == ("threshold", "critical", 0.3, 0.4)
    assert page.summary == (
        "a: mean cache_hit is 0.3 over the last 10 values, below the limit of 0.4, under version m1."
    )


def test_it_needs_its_least_number_of_values():
    driver = Driver(thresholds=[CACHE])
    driver.outcomes("1" * 20)
    assert hits(driver, "0" * 9) == []
    assert hits(driver, "0") == ["firing"]


@pytest.mark.parametrize("window", ["last_30", "1h"])
def test_a_mean_equal_to_the_limit_as_written_is_not_above_it(window):
    driver = Driver(thresholds=[{"measure": "cost_usd", "above": 0.15, "window": window, "least": 2}])
    for _ in range(15):
        driver.send(success=True, cost_usd=0.1)
        driver.send(success=True, cost_usd=0.2)
    assert driver.pages() == []


def test_a_mean_that_hovers_at_the_limit_does_not_flap():
    driver = Driver(thresholds=[CACHE])
    assert hits(driver, "1001001000 1001001001 0001001001" * 5) == ["firing"]
    assert hits(driver, "1" * 10) == ["firing", "resolved"]
    assert driver.pages()[1].reason == "recovered"


def test_a_mean_that_stays_just_inside_the_limit_resolves_in_the_end():
    driver = Driver(thresholds=[CACHE])
    assert hits(driver, "0" * 10 + "1001010010" * 3) == ["firing", "resolved"]


@pytest.mark.parametrize(
    ("measure", "fields"),
    [
        ("duration_s", {"duration_s": 4}),
        ("complexity", {"complexity": 4}),
        ("quality", {"quality": 4}),
        ("iterations", {"iterations": 4}),
        ("clarity", {"scores": {"clarity": 4}}),
        ("retries", {"measures": {"retries": 4}}),
    ],
)
def test_any_measure_can_be_watched(measure, fields):
    driver = Driver(thresholds=[{"measure": measure, "above": 3, "least": 1}])
    driver.send(success=True, **fields)
    assert [(page.metric, page.value) for page in driver.pages()] == [(measure, 4)]


def test_a_window_of_time_forgets_and_takes_nothing_older():
    driver = Driver(thresholds=[CACHE | {"window": "5m"}])
    hits(driver, "1" * 100)
    driver.time += 400
    assert hits(driver, "0" * 9) == []
    assert hits(driver, "0" * 9, time=START) == []
    assert hits(driver, "0") == ["firing"]


def test_history_feeds_no_rule():
    driver = Driver(thresholds=[CACHE])
    driver.send(success=True)
    assert hits(driver, "0" * 20, time=START - 2 * 86_400) == []


def test_a_wait_for_verdicts_does_not_widen_the_window():
    driver = LiveDriver(thresholds=[FAILING], verdict_wait="1h")
    driver.outcomes("1" * 50)
    driver.idle(600)
    for number in range(10):
        driver.send(success=True, run_id=number)
        driver.feedback(number, success=False)
    assert [(page.value, page.count) for page in driver.pages()] == [(0, 10)]


def test_runs_that_settle_long_after_their_wait_are_still_judged():
    driver = Driver(thresholds=[FAILING], verdict_wait="1h")
    for number in range(10):
        driver.send(success=False, run_id=number)
    driver.send(success=True, run_id="next day", time=START + 86_400)
    assert [(page.value, page.count) for page in driver.pages()] == [(0, 10)]


def test_a_page_ends_with_its_rule_and_outlasts_other_changes():
    driver = LiveDriver(thresholds=[CACHE])
    hits(driver, "0" * 10)
    assert driver.change_rules(thresholds=[FAILING, CACHE | {"least": 5}]) == []
    driver.restart()
    [page] = driver.change_rules(thresholds=[CACHE | {"below": 0.2}])
    assert (page.state, page.reason) == ("resolved", "settings_changed")
