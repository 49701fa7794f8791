"""Loops, token budgets, efficiency, phases and learned sequences."""

import random

import pytest

from tests.live_driver import LiveDriver
from tests.test_sequences import FAIL, READ, A, B, call
from trackrecord.schemas.outputs import Alert, PatternUpdate


def alerts(outputs, kind):
    return [output for output in outputs if isinstance(output, Alert) and output.kind == kind]


def run(driver, run_id, calls, **outcome):
    outputs = [output for each in calls for output in driver.send(**each, run_id=run_id)]
    return outputs + (driver.send(run_id=run_id, **outcome) if outcome else [])


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (lambda driver: driver.send(**B, run_id="r"), "recovered"),
        (lambda driver: driver.send(run_id="r", success=False), "run_ended"),
        (lambda driver: driver.idle(3_600), "run_ended"),
    ],
)
def test_a_loop_pages_once_while_its_run_is_going_and_resolves(end, reason):
    driver = LiveDriver()
    assert alerts(run(driver, "r", [A, A]), "tool_loop") == []
    [page] = alerts(run(driver, "r", [A]), "tool_loop")
    assert (page.severity, page.state, page.examples) == ("warning", "firing", ["r"])
    assert "run r is stuck: it has called lookup 3 times" in page.summary
    assert alerts(run(driver, "r", [A] * 9) + run(driver, "other", [B], success=True), "tool_loop") == []
    driver.restart()
    [resolved] = alerts(end(driver), "tool_loop")
    assert (resolved.alert_id, resolved.reason, driver.agent()["active_alerts"]) == (
        page.alert_id,
        reason,
        [],
    )


def test_calls_that_come_after_their_outcome_still_count():
    driver = LiveDriver()
    run(driver, "before", [], success=False)
    run(driver, "before", [A] * 3)
    run(driver, "between", [A, A], success=False)
    run(driver, "between", [A])
    assert (driver.agent()["sequences"]["stuck_loop"], driver.pages()) == (2, [])


def test_a_loop_in_history_counts_and_pages_nobody():
    driver = LiveDriver()
    driver.send(success=True)
    assert alerts(run(driver, "old", [A | {"time": driver.time - 200_000}] * 3), "tool_loop") == []
    assert driver.agent()["sequences"]["stuck_loop"] == 1


def test_runs_that_never_end_are_capped_and_counted():
    driver = LiveDriver(calls={"open_runs": 30})
    for number in range(100):
        run(driver, f"r{number}", [A] * 3)
    agent = driver.agent()
    assert (agent["sequences"]["stuck_loop"], agent["overflow"]["open_runs"]) == (100, 70)
    assert len(agent["active_alerts"]) <= 20


@pytest.mark.parametrize(
    ("tool", "limit", "advice"),
    [
        ("Read", 2_000, "read a range"),
        ("Edit", 800, "split it"),
        ("Write", 3_000, "generate less"),
        ("Bash", 1_000, "quieten it"),
        ("Glob", 500, "narrow it"),
        ("Grep", 800, "narrow it"),
        ("Task", 8_000, "hand over less"),
        ("query", 50, "ask it for less"),
    ],
)
def test_token_budgets(tool, limit, advice):
    driver = LiveDriver(calls={"token_limits": {"query": 50}})
    assert (
        alerts(
            driver.send(**call(tool, tokens=limit)) + driver.send(**call("other", tokens=1e9)), "token_budget"
        )
        == []
    )
    [signal] = alerts(driver.send(**call(tool, tokens=limit + 1)), "token_budget")
    assert (signal.severity, signal.expected, signal.summary.endswith(f"{advice}.")) == ("info", limit, True)
    assert alerts(driver.send(**call(tool, tokens=limit + 1)), "token_budget") == []
    assert sum(driver.agent()["signals"]["token_budget"].values()) == 2


def test_a_wasteful_run_is_one_signal():
    def calls(failed):
        return [FAIL] * failed + [call("Read", f"{n}.py") for n in range(20 - failed)]

    driver = LiveDriver(signals={"quiet": 0})
    run(driver, "at the target", calls(3), success=True)
    run(driver, "short", [FAIL] * 9, success=True)
    run(driver, "below", calls(4), success=True)
    driver.idle(100)
    assert [(signal.examples, signal.value) for signal in alerts(driver.outputs, "efficiency")] == [
        (["below"], 0.8)
    ]


def phased(driver, *tokens, late=False):
    """The phase signals of one run."""
    names = ("plan", "build", "check", "ship")
    calls = [
        call("step", tokens=amount, plugin="p", phase=name)
        for name, amount in zip(names, tokens, strict=True)
    ]
    run_id = str(driver.time)
    run(driver, run_id, calls[:2] if late else calls, success=True)
    run(driver, run_id, calls[2:] if late else [])
    return alerts(driver.idle(400), "phase")


def test_phases_against_the_usual_then_its_own_history_or_a_profile():
    assert phased(LiveDriver(), 15, 30, 30, 25, late=True) == []
    driver = LiveDriver()
    for _ in range(5):
        [signal] = phased(driver, 50, 20, 15, 15)
    assert (signal.value, signal.expected) == (0.5, 0.15)
    assert "50% of its tokens in plan, against 5% to 15% by the usual workflow" in signal.summary
    assert phased(driver, 55, 15, 15, 15) == []
    assert "by its 6 runs before" in phased(driver, 15, 30, 30, 25)[0].summary
    driver.change_rules(calls={"phases": {"p": {"ship": [0.3, 0.5]}}})
    assert phased(driver, 5, 5, 50, 40) == []
    assert [signal.expected for signal in phased(driver, 50, 20, 15, 15)] == [0.3]


@pytest.mark.parametrize("verdict", ["after the calls", "before the last call", "by feedback"])
def test_it_learns_what_goes_with_success(verdict):
    generator, driver = random.Random(1), LiveDriver(step=5)
    for number in range(300):
        tested, run_id = generator.random() < 0.5, f"r{number}"
        success = generator.random() < (0.9 if tested else 0.4)
        calls = [
            call(generator.choice("vwxy")),
            call("Edit"),
            call("Bash") if tested else call(generator.choice("vwxy")),
        ]
        if verdict == "by feedback":
            run(driver, run_id, calls, status="unknown")
            driver.idle(100)
            driver.feedback(run_id, success=success)
        else:
            run(driver, run_id, calls if verdict == "after the calls" else calls[:2], success=success)
            run(driver, run_id, [] if verdict == "after the calls" else calls[2:])
    [good] = [each for each in driver.agent()["sequence_patterns"] if each["effect"] == "success"]
    assert good["name"] == "Edit → Bash"
    assert (good["success_rate"], good["other_runs_rate"]) == pytest.approx((0.9, 0.4), abs=0.09)
    assert any(isinstance(o, PatternUpdate) and o.pattern.get("name") == good["name"] for o in driver.outputs)


def test_calls_that_have_no_bearing_teach_nothing():
    generator, driver = random.Random(2), LiveDriver()
    for number in range(400):
        run(
            driver,
            f"r{number}",
            [READ, *(call(generator.choice("uvwxyz")) for _ in range(4))],
            success=generator.random() < 0.7,
        )
    assert driver.agent()["sequence_patterns"] == []
