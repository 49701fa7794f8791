"""Each rule of the improvement report, with figures worked out by hand."""

import pytest
from pydantic import ValidationError

from tests.driver import START
from tests.live_driver import LiveDriver
from trackrecord.processors.insights.improvements import debt, evidence
from trackrecord.processors.views.improvements import improvement_report
from trackrecord.schemas.settings import Settings

DAY = 86_400


def runs(driver, count, **fields):
    return [output for _ in range(count) for output in driver.send(**{"success": True, **fields})]


def report(driver):
    fleet = driver.fleet()
    return improvement_report(fleet, fleet.agents())


def items(driver, kind=None, agent="a"):
    return [item for item in report(driver)["agents"][agent]["improvements"] if kind in (None, item["kind"])]


def waste(driver, run_id, tokens, sequence="repeated_read", estimated=False):
    driver.partition.agents["a"].tell("on_waste", run_id, sequence, tokens, estimated)


def test_a_dimension_at_three_or_less_has_its_weighted_priority():
    driver = LiveDriver(improvements={"weights": {"safety": 2, "tone": 0}})
    for number in range(20):
        scores = {"safety": 2 + 2 * (number % 2), "clarity": 2.5, "style": 3.1, "speed": 4.9, "tone": 1}
        driver.send(success=True, run_id=f"r{number}", scores=scores)
    safety, clarity = items(driver)
    assert (safety["subject"], safety["value"], safety["priority"], safety["impact"]) == (
        "safety",
        3,
        4,
        "high",
    )
    assert (clarity["subject"], clarity["priority"], clarity["impact"]) == ("clarity", 2.5, "medium")
    assert clarity["gain"]["predicted"] == 1.5  # The sound ones average 4.
    assert safety["examples"] == ["r14", "r16", "r18"]
    assert driver.agent()["improvements"] == [safety, clarity]


def test_with_nothing_to_compare_there_is_no_predicted_gain():
    driver = LiveDriver()
    runs(driver, 2, scores={"clarity": 2})
    assert items(driver) == []
    runs(driver, 1, scores={"clarity": 2})
    assert [item["gain"] for item in items(driver)] == [None]


def test_a_few_mixed_marks_are_no_item():
    driver = LiveDriver()
    for mark in (1, 4, 3, 4):
        driver.send(success=True, scores={"clarity": mark})
    assert items(driver) == []


@pytest.mark.parametrize(
    ("measure", "at_the_limit", "past_it", "gain", "priority"),
    [
        ("test_coverage", 80, 60, 20, 0.25),
        ("test_coverage", 0.8, 0.6, 20, 0.25),
        ("doc_coverage", 70, 35, 35, 0.5),
        ("code_complexity", 10, 14, 4, 0.4),
        ("coupling", 0.7, 0.84, 0.14, 0.2),
        ("cohesion", 0.5, 0.3, 0.2, 0.4),
    ],
)
def test_gaps_by_location(measure, at_the_limit, past_it, gain, priority):
    driver = LiveDriver()
    runs(driver, 10, location="fine.py", measures={measure: at_the_limit})
    runs(driver, 10, location="pay.py", measures={measure: past_it})
    [item] = items(driver)
    assert (item["kind"], item["location"], item["priority"]) == (measure, "pay.py", priority)
    assert item["gain"]["predicted"] == gain
    assert "pay.py" in item["advice"]


def test_standards_are_settings_for_each_agent():
    driver = LiveDriver(agents={"b": {"improvements": {"test_coverage": 0.95}}})
    for agent in "ab":
        runs(driver, 3, agent=agent, measures={"test_coverage": 90})
    assert items(driver) == []
    assert [item["standard"] for item in items(driver, agent="b")] == [95]


@pytest.mark.parametrize("wrong", [{"least": 11}, {"practices": [{"name": "x"}] * 2}, {"weights": {"x": -1}}])
def test_settings_that_cannot_work_are_refused(wrong):
    with pytest.raises(ValidationError):
        Settings(improvements=wrong)


def test_an_approved_practice_is_missed_only_on_work_that_it_fits():
    driver = LiveDriver(
        improvements={"practices": [{"name": "tdd", "task_types": ["fix"], "domains": ["api"]}]}
    )
    runs(driver, 9, task_type="fix", domains=["ui"], practices=[])
    runs(driver, 9, task_type="docs", domains=["api"], practices=[])
    fits = {"task_type": "fix", "domains": ["api", "db"], "location": "pay.py"}
    runs(driver, 9, **fits)  # It does not say.
    assert items(driver) == []
    runs(driver, 5, **fits, practices=["tdd"])
    runs(driver, 10, **fits, practices=[])
    runs(driver, 5, **fits, practices=["pairing"])
    [item] = items(driver)
    assert (item["location"], item["value"]) == (None, 0.75)
    assert (
        item["evidence"]
        == "“tdd” is missing from 15 of the 20 runs that it fits (75%). It is missing at pay.py."
    )


def test_a_practice_that_is_missing_at_one_location():
    driver = LiveDriver(improvements={"practices": [{"name": "tdd", "locations": ["src/*"]}]})
    runs(driver, 20, location="src/a.py", practices=["tdd"])
    for location in ("src/b.py", "docs/c.md"):
        runs(driver, 4, location=location, practices=[])
    assert [item["location"] for item in items(driver)] == ["src/b.py"]


def test_waste_counts_whether_it_comes_before_or_after_the_outcome():
    driver = LiveDriver()
    runs(driver, 4, tokens=10_000)
    for number in range(2):
        waste(driver, f"early{number}", 2_000)
        driver.send(success=True, run_id=f"early{number}", tokens=10_000)
        driver.send(success=True, run_id=f"late{number}", tokens=10_000)
        waste(driver, f"late{number}", 1_000, estimated=True)
        waste(driver, f"late{number}", 1_000)
    [item] = items(driver)
    assert (item["priority"], item["gain"]["predicted"]) == (0.2, 0.1)
    assert item["evidence"].endswith(
        "20% of the tokens in 4 of 8 runs: an estimated 8,000 tokens in 6 calls."
    )


@pytest.mark.parametrize(("wasted", "clean", "found"), [(50, 0, 0), (51, 0, 1), (500, 27, 1), (500, 28, 0)])
def test_waste_needs_more_than_a_twentieth_of_a_tenth_of_the_runs(wasted, clean, found):
    driver = LiveDriver()
    runs(driver, clean, tokens=1_000)
    for run_id in "xyz":
        # With no tokens in the outcome, its calls' stand in.
        driver.send(type="tool_call", run_id=run_id, tool="Bash", ok=True, tokens=1_000)
        driver.send(success=True, run_id=run_id)
        waste(driver, run_id, wasted, "stuck_loop")
    assert len(items(driver)) == found


def flap(driver, times):
    for _ in range(times):
        runs(driver, 10, measures={"cache_hit": 0})
        runs(driver, 10, measures={"cache_hit": 1})


FLAPPING = [{"measure": "cache_hit", "below": 0.4, "window": "last_10", "least": 10}]


def test_a_page_seen_more_than_twice_before_is_critical():
    driver = LiveDriver(thresholds=FLAPPING)
    flap(driver, 3)
    assert (len(driver.pages("firing")), items(driver)) == (3, [])
    flap(driver, 1)
    [item] = items(driver)
    assert (item["impact"], item["horizon"], item["frequency"]) == ("critical", "now", 4)
    assert item["value"] == pytest.approx(1_000 * 3 / 57)  # At outcomes 10, 27, 47 and 67.
    assert report(driver)["agents"]["a"]["health"]["formula"] == "(success 100) / 1 − 10 × 1 recurring alerts"


def test_the_quality_trend_is_the_last_ten_against_the_ten_before():
    driver = LiveDriver()
    for quality in [10] + [88, 92] * 5 + [68, 72] * 5:
        driver.send(success=True, quality=quality)
        driver.send(success=True)
    assert report(driver)["agents"]["a"]["quality_trend"] == {"earlier": 90, "last": 70, "change": -20}
    assert [(item["value"], item["gain"]["predicted"]) for item in items(driver)] == [(70, 20)]


def test_a_fall_stays_until_it_is_made_good_or_accepted():
    recovering, accepted = LiveDriver(), LiveDriver()
    for driver in (recovering, accepted):
        runs(driver, 20, quality=90)
        runs(driver, 60, quality=70)
        assert [(item["standard"], item["value"]) for item in items(driver)] == [(90, 70)]
    runs(recovering, 10, quality=90)
    assert accepted.command("promote_baseline", since=START + 25) is None
    assert items(recovering) == items(accepted) == []


def test_a_difference_within_the_noise_is_shown_but_no_item():
    driver = LiveDriver()
    for quality in [60, 100] * 5 + [50, 90] * 5:
        driver.send(success=True, quality=quality)
    assert (report(driver)["agents"]["a"]["quality_trend"]["change"], items(driver)) == (-10, [])


def test_iterations_and_their_reasons():
    driver = LiveDriver()
    runs(driver, 7, iterations=1)
    runs(driver, 1, iterations=1, success=False)
    runs(driver, 2, iterations=2, iteration_reason="typo")
    for line in range(8):
        driver.send(success=True, iterations=5, iteration_reason=f"lint failed on line {line}")
    runs(driver, 2, iterations=3, iteration_reason="tests failed")
    assert report(driver)["agents"]["a"]["process"] == {
        "mean_iterations": 2.9,
        "first_time_success": 0.35,
        "reasons": [{"reason": "lint failed on line …", "runs": 8}, {"reason": "tests failed", "runs": 2}],
    }
    [item] = items(driver)
    assert (item["kind"], item["gain"]["predicted"]) == ("iterations", 1.4)  # The other 12 average 1.5.
    assert "lint failed" in item["advice"]


def test_few_first_time_successes():
    driver = LiveDriver()
    runs(driver, 6, iterations=1)
    runs(driver, 12, iterations=2, iteration_reason="wrong format")
    runs(driver, 2, iterations=2)
    [item] = items(driver)
    assert (item["kind"], item["value"], item["gain"]["predicted"]) == ("first_time_success", 0.3, 0.45)


def test_feedback_amends_the_evidence():
    driver = LiveDriver()
    for number in range(10):
        driver.send(success=True, run_id=f"r{number}", iterations=1)
    for number in range(10):
        driver.feedback(f"r{number}", success=number > 1, quality=50)
    parts = report(driver)["agents"]["a"]["health"]["parts"]
    assert parts == {"success": 80, "quality": 50, "first_time_success": 80}


def test_debt_is_merged_and_ranked_by_severity_over_effort():
    driver = LiveDriver()
    findings = [
        {"kind": "God class", "severity": "critical", "effort": "large"},
        {"kind": "sql injection", "location": "db.py", "severity": "medium", "effort": 4},
        {"kind": "naming", "severity": "low", "effort": "trivial"},
        {"kind": "todo", "severity": "whatever"},
    ]
    driver.send(success=True, location="pay.py", findings=findings)
    again = {"kind": "SQL  injection", "location": "db.py", "severity": 4, "effort": "1"}
    driver.send(success=True, findings=[again, again])
    ranked = [tuple(each.values()) for each in report(driver)["agents"]["a"]["debt"]]
    assert ranked == [
        ("sql injection", "db.py", 4, 1, 2, 4),
        ("naming", "pay.py", 2, 1, 1, 2),
        ("god class", "pay.py", 5, 4, 1, 1.25),
        ("todo", "pay.py", None, None, 1, 1),
    ]
    injection, god_class = items(driver)
    assert (injection["horizon"], god_class["horizon"], injection["gain"]) == ("now", "next", None)
    whole = report(driver)
    assert (
        whole["quick_wins"]
        == whole["plan"]["now"]
        == [{"agent": "a", "improvement_id": injection["improvement_id"]}]
    )
    assert (
        whole["strategic"]
        == whole["plan"]["next"]
        == [{"agent": "a", "improvement_id": god_class["improvement_id"]}]
    )


@pytest.mark.parametrize(
    ("quality", "uses", "task_type", "gains"),
    [(95, 4, "fix", [20]), (90, 4, "fix", []), (95, 3, "fix", []), (95, 4, "docs", [])],
)
def test_a_practice_spreads_above_ninety_and_three_uses(quality, uses, task_type, gains):
    driver = LiveDriver()
    runs(driver, uses, agent="expert", task_type=task_type, quality=quality, practices=["tdd"])
    runs(driver, 5, agent="as good", task_type="fix", quality=93)
    runs(driver, 5, task_type="fix", quality=75)
    assert [item["gain"]["predicted"] for item in items(driver)] == gains
    assert [item["advice"] for item in items(driver)] == ["Use “tdd” on fix tasks, like expert."] * len(gains)
    assert items(driver, agent="expert") == items(driver, agent="as good") == []


def test_a_few_runs_that_happen_to_agree_show_no_gap():
    driver = LiveDriver()
    for quality in (86, 100) * 30:
        driver.send(agent="expert", success=True, task_type="fix", quality=quality, practices=["tdd"])
    runs(driver, 3, task_type="fix", quality=86)
    assert items(driver) == []


def test_the_health_score_is_the_mean_of_the_parts_that_have_data():
    driver = LiveDriver(improvements={"weights": {"safety": 3}})
    fields = {
        "quality": 70,
        "scores": {"safety": 5, "clarity": 1},
        "measures": {"coupling": 0.9, "cohesion": 0.9},
    }
    runs(driver, 9, **fields)
    runs(driver, 1, **fields, success=False)
    runs(driver, 10, agent="b", success=False)
    runs(driver, 9, agent="new")
    runs(driver, 20, agent="unjudged", success=None, status="unknown")
    whole = report(driver)
    health = whole["agents"]["a"]["health"]
    assert health["formula"] == "(success 90 + quality 70 + judged 75 + standards_met 50) / 4"
    assert [each["health"]["score"] for each in whole["agents"].values()] == [71.2, 0, None, None]
    assert whole["health"] == {"score": 35.6, "agents": 2}


def test_a_backfill_does_not_displace_recent_runs():
    driver = LiveDriver()
    runs(driver, 10, measures={"coupling": 0.2})
    runs(driver, 30, measures={"coupling": 0.9}, time=START - 3 * DAY)
    assert items(driver) == []


def test_what_does_not_fit_is_counted():
    driver = LiveDriver()
    runs(
        driver, 3, location="kept.py", measures={"coupling": 0.9}, findings=[{"kind": "leak", "severity": 5}]
    )
    for number in range(500):
        driver.send(
            success=True, location=f"{number}.py", measures={"coupling": 0.9}, findings=[{"severity": 1}]
        )
    overflow = driver.agent()["overflow"]
    assert overflow["improvement_series"] == 501 - evidence.MAX_GAPS
    assert overflow["debt"] == 501 - debt.MAX_DEBTS
    assert [item["location"] for item in items(driver)] == ["kept.py"] * 2


def test_runs_that_nobody_judged_have_no_health_score():
    driver = LiveDriver()
    for run in range(20):
        driver.send(tool="Read", type="tool_call", ok=True, target=f"f{run}", tokens=100, run_id=run)
        driver.send(status="cancelled", tokens=500, run_id=run)
    assert report(driver)["agents"]["a"]["health"]["score"] is None
