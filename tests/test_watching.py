"""An agent that the pages cannot see is never shown as ok."""

import pytest

from tests.live_driver import LiveDriver
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.views.report import agent_report

HEALTHY = "1111111110"


def seen(driver):
    fleet = driver.fleet(despite_errors=True)
    agent = agent_report(fleet.agent("a"), fleet.clock(fleet.agent("a")))
    return agent["status"], agent["blind_spots"]


@pytest.fixture
def driver():
    driver = LiveDriver(step=10)
    driver.outcomes(HEALTHY * 20, domains=["api"], tokens=100)
    driver.command("promote_baseline")
    return driver


def test_a_watched_agent_is_ok_and_says_what_is_watched(driver):
    assert (seen(driver), driver.agent()["watched"]) == (("ok", []), ["success_rate", "tokens"])


def test_without_a_usable_baseline_it_is_not_yet_watched():
    driver = LiveDriver()
    driver.send(type="tool_call", tool="Read", ok=True)
    assert seen(driver) == ("not yet watched", ["its baseline has 0 of the 100 verdicts that it needs"])
    driver.outcomes("1" * 99)
    assert seen(driver) == ("not yet watched", ["its baseline has 99 of the 100 verdicts that it needs"])
    assert driver.agent()["watched"] == []


def test_it_is_blind_when_verdicts_stop(driver):
    for _ in range(100):
        driver.send(status="unknown", domains=["api"], tokens=100)
    assert seen(driver) == ("blind", ["none of its last 100 outcomes has a verdict"])
    assert driver.agent()["watched"] == ["tokens"]


def test_it_is_blind_when_most_work_is_new_to_the_baseline_until_one_is_promoted(driver):
    driver.outcomes(HEALTHY * 2, domains=["new"])
    status, [spot] = seen(driver)
    assert (status, "has not seen, and is not judged" in spot) == ("ok", True)
    driver.outcomes(HEALTHY * 10, domains=["new"])
    assert seen(driver)[0] == "blind"
    driver.command("promote_baseline")
    assert seen(driver) == ("ok", [])


def test_it_is_blind_while_feedback_overrules_what_the_pages_saw(driver):
    for number in range(30):
        driver.send(success=True, run_id=number, domains=["api"])
        driver.feedback(number, success=False)
    assert seen(driver) == (
        "blind",
        ["feedback changed 30 verdicts after the alerts had seen them; set verdict_wait"],
    )
    driver.outcomes(HEALTHY * 50, domains=["api"])
    assert seen(driver) == ("ok", [])


def test_it_is_blind_while_a_processor_fails_on_it(monkeypatch):
    def broken(*_):
        raise KeyError("oops")

    driver = LiveDriver()
    driver.outcomes(HEALTHY * 20)
    with monkeypatch.context() as patch:
        patch.setattr(Regression, "on_late", broken)
        driver.outcomes("0" * 50)
    driver.restart()
    assert seen(driver) == (
        "blind",
        ["the processor regression failed on its recent events; see the dead letters"],
    )
    driver.outcomes(HEALTHY * 10)
    assert seen(driver) == ("ok", [])


def test_it_is_silent_after_far_longer_than_its_usual_gap(driver):
    driver.idle(800)
    assert seen(driver) == ("ok", [])
    driver.idle(7_200)
    assert seen(driver) == ("silent", ["it has sent no outcome for 2h"])


def test_tool_calls_do_not_hide_that_outcomes_have_stopped(driver):
    driver.idle(7_200)
    driver.send(type="tool_call", tool="Read", ok=True)
    assert seen(driver) == ("silent", ["it has sent no outcome for 2h"])


def test_an_agent_with_no_known_pace_is_silent_after_a_day():
    driver = LiveDriver(last_outcomes=1)
    driver.outcomes("1" * 100)
    driver.idle(2 * 86_400)
    assert seen(driver)[0] == "silent"


def test_an_agent_that_works_once_a_night_is_not_silent_by_day():
    driver = LiveDriver()
    for _ in range(5):
        driver.outcomes(HEALTHY * 4)
        driver.idle(86_000)
    assert seen(driver) == ("ok", [])


def test_the_worst_firing_page_is_the_status():
    rule = {"measure": "tokens", "least": 1}
    driver = LiveDriver(thresholds=[rule | {"above": 1}, rule | {"above": 9, "severity": "critical"}])
    for tokens, status in [(5, "warning"), (50, "critical")]:
        driver.send(success=True, tokens=tokens)
        assert seen(driver)[0] == status


def test_the_budget_is_given_in_false_pages_a_week(driver):
    # An outcome every 10 s is 60,480 a week, for each of two measures.
    assert driver.report()["false_pages_a_week"] == pytest.approx(2 * 60_480 / 100_000, rel=0.01)


def test_it_is_blind_when_its_judge_stops_and_all_that_does_not_crash_succeeds(driver):
    driver.outcomes("1" * 100, assumed=True, domains=["api"])
    status, spots = seen(driver)
    assert (status, spots[0]) == (
        "blind",
        "its verdicts have stopped: no success in its last 100 outcomes was judged",
    )
    driver.outcomes(HEALTHY, domains=["api"])
    assert seen(driver)[0] == "ok"


def test_it_is_not_blind_for_verdicts_that_are_awaited_or_never_came():
    waits, unjudged = LiveDriver(verdict_wait="1h"), LiveDriver()
    for number in range(400):
        waits.send(success=True, assumed=True, run_id=number)
        if number < 250:
            waits.feedback(number, success=True)
        unjudged.send(success=True, assumed=number >= 5)
    assert (seen(waits)[0], seen(unjudged)[0]) == ("ok", "not yet watched")
