"""A regression opens a review, which a person approves or rejects, or which expires."""

import pytest

from tests.live_driver import LiveDriver
from trackrecord.processors.views.baselines import reviews

DROP = "10010"


def dropped(**fields):
    driver = LiveDriver()
    driver.outcomes("1111111110" * 40, model_version="m1", quality=90)
    driver.command("promote_baseline")
    driver.outcomes(DROP * 30, model_version="m2", **fields)
    driver.restart()
    return driver


@pytest.fixture
def driver():
    return dropped()


def states(driver):
    fleet = driver.fleet()
    agent = fleet.agent("a")
    return [(review["state"], review["firing"]) for review in reviews(agent, fleet.clock(agent))]


def test_a_regression_opens_a_review_that_survives_a_restore(driver):
    [page], [review] = driver.pages(), driver.agent()["reviews"]
    assert (review["state"], review["alert_id"], review["summary"]) == ("open", page.alert_id, page.summary)
    assert review["expires"] == page.time.replace("01T", "02T")


def test_approving_promotes_the_new_level_and_resolves_the_page(driver):
    assert driver.command("approve_review", by="ada", note="cheaper model") is None
    assert [page.reason for page in driver.pages("resolved")] == ["accepted"]
    baseline = driver.agent()["baseline"]
    assert (baseline["version"], baseline["by"], baseline["note"]) == ("m2", "ada", "cheaper model")
    assert baseline["success_rate"] == pytest.approx(0.4, abs=0.02)
    driver.outcomes(DROP * 100, model_version="m2")
    assert (states(driver), driver.agent()["status"]) == ([("approved", False)], "ok")


def test_rejecting_leaves_the_page_firing(driver):
    assert driver.command("reject_review", by="ada", note="fix it") is None
    driver.idle(3 * 86_400)
    driver.restart()
    [review] = driver.agent()["reviews"]
    assert (review["state"], review["by"], review["note"]) == ("rejected", "ada", "fix it")
    assert (driver.pages("resolved"), driver.agent()["status"]) == ([], "critical")


def test_a_day_without_an_answer_leaves_the_page_firing_and_it_can_still_be_approved(driver):
    driver.idle(86_000)
    assert states(driver) == [("open", True)]
    driver.idle(400)
    assert (states(driver), driver.pages("resolved")) == ([("expired", True)], [])
    driver.command("approve_review")
    assert states(driver) == [("approved", False)]


def test_a_page_that_resolves_by_itself_closes_its_review(driver):
    driver.outcomes("1" * 100, model_version="m1")
    assert (states(driver), driver.agent()["reviews"]) == ([("closed", False)], [])


def test_of_several_reviews_one_must_be_named_by_the_start_of_its_id():
    driver = dropped(quality=40)
    first, second = driver.pages()
    reason = driver.command("reject_review")
    assert reason.startswith("a has 2 regressions firing; name one")
    assert first.alert_id in reason
    assert driver.command("reject_review", alert_id=second.alert_id[:8]) is None
    assert states(driver) == [("open", True), ("rejected", True)]
