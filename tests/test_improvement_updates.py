"""An improvement's life on the topic, marking it done, and what is measured after."""

import random

import pytest

from tests.driver import START
from tests.live_driver import LiveDriver
from tests.test_improvements import DAY, FLAPPING, flap, items, report, runs, waste
from trackrecord.schemas.improvements import Improvement
from trackrecord.schemas.outputs import PatternUpdate
from trackrecord.streams.metrics import Scrape


def updates(outputs):
    return [o for o in outputs if isinstance(o, PatternUpdate) and o.kind == "improvement"]


def life(outputs):
    return [(o.change, Improvement.model_validate(o.pattern).status) for o in updates(outputs)]


def mark_done(driver, item, **fields):
    return driver.command("complete_improvement", improvement_id=item["improvement_id"], **fields)


def covered(driver, count, coverage, location="pay.py", **fields):
    return runs(driver, count, location=location, measures={"test_coverage": coverage}, **fields)


def results(driver):
    return report(driver)["agents"]["a"]["done"]


def test_it_emerges_moves_and_retires():
    driver = LiveDriver()
    for coverage in (50, 51, 70):
        covered(driver, 63, coverage)
    for coverage in (78, 84) * 21:
        covered(driver, 1, coverage)
    assert [(o.change, o.pattern["value"]) for o in updates(driver.outputs)] == [
        ("emerged", 50),
        ("updated", 70),
    ]
    assert items(driver) == []
    assert life(covered(driver, 63, 81)) == [("retired", "open")]


def test_a_mean_that_hovers_at_its_limit_does_not_flap():
    driver, rng = LiveDriver(), random.Random(1)
    for _ in range(2_000):
        driver.send(success=True, scores={"clarity": rng.choice([2, 3, 4])})
    changes = [o.change for o in updates(driver.outputs)]
    assert 1 <= changes.count("emerged") <= 2
    assert len(changes) <= 6


def test_an_idle_agent_is_reviewed_and_its_items_age_out():
    driver = LiveDriver()
    assert updates(covered(driver, 3, 50)) == []
    assert life(driver.idle(600)) == [("emerged", "open")]
    assert updates(driver.idle(29 * DAY)) == []
    assert life(driver.idle(DAY)) == [("retired", "open")]
    assert items(driver) == []


def test_ticks_change_nothing_while_events_keep_coming():
    def outputs(ticks):
        driver = LiveDriver(step=400 - ticks)
        for number in range(500):
            driver.send(success=True, scores={"x": 2 + 3 * (number // 100 % 2)}, time=START + 400 * number)
            if ticks:
                driver.idle(ticks)
        return updates(driver.outputs)

    assert len(outputs(0)) > 4
    assert outputs(399) == outputs(0)


def test_a_change_of_standards_and_a_retirement():
    driver = LiveDriver()
    covered(driver, 30, 85)
    assert life(driver.change_rules(improvements={"test_coverage": 95})) == [("emerged", "open")]
    assert life(driver.send(type="command", action="retire_agent")) == [("retired", "open")]
    assert items(driver) == []
    assert life(covered(driver, 30, 85)) == [("emerged", "open")]


def test_the_topic_keeps_the_items_of_most_impact():
    driver = LiveDriver(improvements={"most": 1})
    covered(driver, 30, 70, "small.py")
    covered(driver, 30, 69, "alike.py")
    covered(driver, 30, 10, "large.py")
    changes = [(o.change, o.pattern["location"]) for o in updates(driver.outputs)]
    assert changes == [("emerged", "small.py"), ("retired", "small.py"), ("emerged", "large.py")]
    assert (len(items(driver)), driver.agent()["overflow"]["improvements"]) == (3, 2)


def test_a_fix_that_works_is_measured_and_retires():
    driver = LiveDriver()
    covered(driver, 30, 60)
    assert mark_done(driver, items(driver)[0], by="ada", note="wrote tests") is None
    covered(driver, 5, 0, time=START)  # Late, and from before the fix.
    covered(driver, 9, 90)
    driver.restart()
    assert (items(driver), results(driver)[0]["measuring"]) == ([], True)
    covered(driver, 1, 90)
    assert life(driver.outputs) == [
        ("emerged", "open"),
        ("updated", "done"),
        ("updated", "done"),
        ("retired", "done"),
    ]
    result = updates(driver.outputs)[-1].pattern["result"]
    assert [result[name] for name in ("by", "before", "after", "effectiveness")] == ["ada", 60, 90, 1.5]


def test_effectiveness_scales_later_predictions_of_its_kind_only():
    driver = LiveDriver()
    covered(driver, 30, 60)
    mark_done(driver, items(driver)[0])
    assert life(covered(driver, 10, 70)) == [("updated", "open")]
    runs(driver, 3, location="new.py", measures={"test_coverage": 40, "doc_coverage": 40})
    gains = {(item["kind"], item["location"]): item["gain"]["predicted"] for item in items(driver)}
    assert gains == {
        ("test_coverage", "pay.py"): 5,
        ("test_coverage", "new.py"): 20,
        ("doc_coverage", "new.py"): 30,
    }
    # Again half of the unscaled 40: the scale stays a half.
    mark_done(driver, items(driver, "test_coverage")[0])
    covered(driver, 10, 60, "new.py")
    assert [each["effectiveness"] for each in results(driver)] == [0.5, 0.5]
    scrape = Scrape("p")
    scrape.add_agent(driver.fleet().agent("a"), driver.time)
    labels = '{agent="a",kind="test_coverage",prefix="p"}'
    assert {
        f"trackrecord_improvement_effectiveness_ratio{labels} 0.5",
        f"trackrecord_improvements_done_total{labels} 2.0",
        f"trackrecord_open_improvements{labels} 2.0",
        'trackrecord_health_score{agent="a",prefix="p"} 50.0',
    } <= set(scrape.text().decode().splitlines())


def test_a_fix_that_harms_predicts_nothing_for_the_next():
    driver = LiveDriver()
    covered(driver, 5, 60)
    mark_done(driver, items(driver)[0])
    covered(driver, 10, 50)
    [item] = items(driver)
    assert (item["result"]["effectiveness"], item["gain"]["scale"], item["gain"]["predicted"]) == (-0.5, 0, 0)


def test_less_waste_is_measured():
    driver = LiveDriver()
    for number in range(31):
        driver.send(success=True, run_id=f"r{number}", tokens=1_000)
        waste(driver, f"r{number}", 200 if number < 10 else 40)
        if number == 9:
            mark_done(driver, items(driver)[0])
    assert [(each["after"], each["effectiveness"]) for each in results(driver)] == [(0.04, 0.8)]
    assert items(driver) == []


def test_a_page_that_stays_away_is_measured():
    driver = LiveDriver(thresholds=FLAPPING)
    flap(driver, 4)
    mark_done(driver, items(driver)[0])
    runs(driver, 50)
    assert results(driver)[0]["measuring"]
    runs(driver, 8)  # It fired every 19 outcomes.
    assert (results(driver)[0]["effectiveness"], items(driver)) == (1, [])


def test_a_spread_practice_is_measured_against_the_gain_in_the_command():
    driver = LiveDriver()
    runs(driver, 5, agent="expert", task_type="fix", quality=95, practices=["tdd"])
    runs(driver, 5, task_type="fix", quality=75)
    assert mark_done(driver, items(driver)[0], predicted_gain=20) is None
    runs(driver, 20, task_type="fix", quality=90, practices=["tdd"])
    assert (results(driver)[0]["effectiveness"], items(driver)) == (0.75, [])


def test_debt_that_is_done_opens_again_if_it_is_reported_again():
    driver, findings = LiveDriver(), [{"kind": "leak", "severity": "high"}]
    driver.send(success=True, findings=findings)
    mark_done(driver, items(driver)[0])
    assert (items(driver), results(driver)[0]["effectiveness"]) == ([], None)
    driver.send(success=True, findings=findings)
    driver.idle(600)
    assert [change for change, _ in life(driver.outputs)] == ["emerged", "updated", "retired", "emerged"]


def test_a_measurement_whose_runs_never_come_is_given_up():
    driver = LiveDriver()
    covered(driver, 30, 60)
    mark_done(driver, items(driver)[0])
    assert life(driver.idle(31 * DAY)) == [("retired", "done")]
    assert [(each["measuring"], each["after"]) for each in results(driver)] == [(False, None)]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (None, "give the item's improvement_id"),
        ("debt-0", "a has no open improvement"),
        ("same", "done already"),
    ],
)
def test_a_command_that_cannot_take_effect_is_refused(given, reason):
    driver = LiveDriver()
    covered(driver, 5, 60)
    [item] = items(driver)
    mark_done(driver, item)
    assert reason in mark_done(driver, item if given == "same" else {"improvement_id": given})
    assert len(results(driver)) == 1
