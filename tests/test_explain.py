"""Why an agent is failing."""

import json

import pytest

from tests.deployment import write_events
from tests.driver import Driver
from tests.made_runs import call, mixed, run
from trackrecord.api import replay
from trackrecord.cli.main import main
from trackrecord.processors.views.explanation import explanation


def explained(driver):
    return explanation(driver.fleet().agent("a"))


def healthy(driver, hard=1):
    for number in range(100):
        error = "HTTP 429" if number % 20 == 0 else None
        driver.send(success=number % 10 > 0, domains=["easy"], error=error, model_version="m")
        if number % 10 < hard:
            driver.send(success=number // 10 % 2 == 0, domains=["hard"], model_version="m")


def test_the_work_and_the_errors_that_grew_and_what_is_left():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.command("promote_baseline", model_version="m")
    for _ in range(3):
        healthy(driver)
    assert (explained(driver)["slices"], [lesson["grew"] for lesson in explained(driver)["lessons"]]) == (
        [],
        [False],
    )
    for number in range(60):
        driver.send(success=False, domains=["hard"], error="KeyError: 'id'" if number % 2 else None)
    result = explanation(driver.fleet().agent("a"), last=390)
    [grown] = result["slices"]
    assert (grown["conditions"], grown["change"], grown["failures"]) == ({"domain": "hard"}, "fails_more", 75)
    assert [(each["category"], each["grew"], each["failures"]) for each in result["lessons"]] == [
        ("bad_key", True, 30),
        ("rate_limit", False, 15),
    ]
    assert (result["failures"], result["unexplained"]) == (105, 15)


def test_promoting_the_good_version_late_hides_nothing():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.outcomes("0" * 40, domains=["easy"], model_version="bad", error="KeyError: 'id'")
    # A lesson needs an error that recurs.
    for _ in range(12):
        driver.send(type="tool_call", tool="t", ok=False, error="No module named 'x'")
    driver.command("promote_baseline", model_version="m")
    result = explained(driver)
    assert [found["conditions"] for found in result["slices"]] == [{"domain": "easy"}]
    assert [(each["category"], each["grew"]) for each in result["lessons"]] == [
        ("bad_key", True),
        ("rate_limit", False),
        ("missing_module", False),
    ]


def test_harder_work_is_named_as_that():
    driver = Driver()
    for _ in range(3):
        healthy(driver)
    driver.command("promote_baseline", model_version="m")
    healthy(driver, hard=10)
    [grown] = explained(driver)["slices"]
    assert (grown["conditions"], grown["change"], grown["share"]) == ({"domain": "hard"}, "is_commoner", 0.5)


def test_tasks_that_fail_again_and_again():
    driver = Driver()
    for task, verdicts in {"never": "000", "twice": "00", "broken": "1000", "mended": "0001"}.items():
        driver.outcomes(verdicts, task_id=task)
    result = explained(driver)
    assert [(task["task_id"], task["always"]) for task in result["failing_tasks"]] == [
        ("never", True),
        ("broken", False),
    ]
    # At 11 failures in 14, a task fails three times in a row about every second time by chance.
    assert (result["unexplained"], result["unexplained_share"]) == (11, 1)
    for task in range(20):
        driver.outcomes("111", task_id=f"sound-{task}")
    result = explained(driver)
    assert (result["unexplained"], result["unexplained_share"]) == (5, 5 / 11)


def test_no_verdicts_explain_nothing():
    driver = Driver()
    driver.send(status="unknown")
    assert (explained(driver)["outcomes"], explained(driver)["unexplained_share"]) == (0, None)


LOCKED, NOISE = "OperationalError: database is locked", "bash: htop: command not found"


def traits(contrasts):
    return [each["trait"] for each in contrasts]


def test_only_the_error_that_good_runs_lack_explains():
    noisy, locked = call(error=NOISE), call(error=LOCKED)
    result = replay(
        mixed(
            (50, True, [noisy, call(), call()]),
            (20, False, [noisy, locked, call()]),
            (10, False, [noisy, call(), call()]),
        )
    ).explain("a")
    [found] = result["contrasts"]
    assert (found["value"], found["bad_share"], found["good_share"]) == (LOCKED, 0.6667, 0)
    assert 0 < found["interval"][0] < 2 / 3 < found["interval"][1]
    lessons = {
        each["error"]: (each["explains"], each["failures"], each["good_runs"]) for each in result["lessons"]
    }
    assert lessons == {LOCKED: (True, 20, 0), NOISE: (False, 30, 50)}
    assert (result["explained"]["lessons"], result["unexplained"]) == (20, 10)
    assert f'The error "{NOISE}": 10 of 10 failed runs, and 50 of 50 good runs.' in result["observations"]


def test_a_loop_of_an_editor_is_shown_and_explains_nothing_without_good_runs():
    steps = [
        step
        for n in range(3)
        for step in (
            call("str_replace_editor", target="m.py", args={"command": "str_replace", "new_str": str(n)}),
            call("execute_bash", f"{n + 1} failed", "pytest"),
        )
    ]
    result = replay(run("only", False, *steps)).explain("a")
    assert [(each["sequence"], each["runs"], each["explains"]) for each in result["loops"]] == [
        ("edit_test_loop", ["only"], False)
    ]
    assert not [each for each in result["observations"] if "gave no error" in each]


def release():
    """Both versions fail by `NOISE`; the new one also by `LOCKED`, for one tenant."""

    def of(version, tenant):
        return {"model_version": version, "dimensions": {"tenant": tenant}}

    def usual(version, tenant, good):
        return (good, True, [call()], of(version, tenant)), (
            10,
            False,
            [call(error=NOISE)],
            of(version, tenant),
        )

    old = mixed(*usual("m1", "acme", 90), *usual("m1", "zeta", 90), prefix="old")
    broken = (60, False, [call(error=LOCKED)], of("m2", "acme"))
    return [*old, *mixed(*usual("m2", "acme", 30), *usual("m2", "zeta", 90), broken, prefix="new")]


@pytest.fixture(scope="module")
def released():
    return replay(release())


def test_two_versions_differ_by_what_is_new(released):
    result = released.explain("a", candidate="m2", baseline="m1")
    assert (result["outcomes"], result["failures"], result["before"]) == (
        200,
        80,
        {"outcomes": 200, "failures": 20},
    )
    assert traits(result["contrasts"])[0] == f"error:{LOCKED}"
    assert f"error:{NOISE}" not in traits(result["contrasts"])
    assert all(name.startswith("new") for name in result["contrasts"][0]["examples"])
    assert result["contrasts"][0]["bad_share"] == 60 / 80


def test_a_filter_narrows_both_sides(released):
    result = released.explain("a", candidate="m2", baseline="m1", where={"tenant": "zeta"})
    assert (result["failures"], result["before"]["failures"], result["contrasts"]) == (10, 10, [])
    assert traits(result["other_contrasts"]) == [f"error:{NOISE}"]
    assert [each["error"] for each in result["lessons"]] == [NOISE]
    assert released.explain("a", where={"tenant": "nobody"})["outcomes"] == 0


def test_an_alert_is_explained_by_the_runs_since_its_change(released):
    alert = next(each for each in released.firing if each.kind == "regression")
    result = released.explain(alert=alert.alert_id[:8])
    assert (result["agent"], result["alert"]["alert_id"]) == ("a", alert.alert_id)
    assert traits(result["contrasts"])[0] == f"error:{LOCKED}"
    assert all(name.startswith("new") for name in result["contrasts"][0]["examples"])


def test_a_resolved_alert_leaves_out_the_runs_after_it():
    later = mixed((150, True, [call()], {"model_version": "m1"}), prefix="back")
    other = mixed((30, False, [call(error="KeyError: 'x'")], {"model_version": "m2"}), prefix="later")
    results = replay([*release(), *later, *other])
    alert = next(each for each in results.alerts if each.kind == "regression" and each.state == "resolved")
    result = results.explain(alert=alert.alert_id)
    assert (result["alert"]["resolved"], traits(result["contrasts"])[0]) == (alert.time, f"error:{LOCKED}")
    assert "KeyError" not in json.dumps([result["contrasts"], result["other_contrasts"], result["lessons"]])


@pytest.mark.parametrize(
    ("asked", "error", "says"),
    [
        ({"agent": "a", "baseline": "m1"}, ValueError, "needs a candidate"),
        ({"alert": "x", "candidate": "m1"}, ValueError, "not both"),
        ({"agent": "a", "candidate": "m1", "baseline": "m1"}, ValueError, "same version"),
        ({"agent": "a", "candidate": "m3", "baseline": "m1"}, LookupError, "under m3 .it has run m2; m1"),
        ({"agent": "a", "alert": "0123456789"}, LookupError, "a has no alert '0123456789'"),
        ({"agent": "b"}, LookupError, "no events of an agent 'b'"),
    ],
)
def test_a_wrong_question_says_what_is_wrong(released, asked, error, says):
    with pytest.raises(error, match=says):
        released.explain(**asked)


def test_an_agent_needs_a_name_only_among_several(tmp_path, capsys):
    events = [{"agent": "a", "success": False}, {"agent": "a", "success": True}]
    assert main(["explain", str(write_events(tmp_path / "one.jsonl", events))]) == 0
    assert capsys.readouterr().out.startswith("a failed 1 of its last 2 runs.")
    events.append({"agent": "b", "success": True})
    assert main(["explain", str(write_events(tmp_path / "two.jsonl", events))]) == 2
    assert "name an agent or an alert: there are a, b" in capsys.readouterr().err


def test_the_command_leads_with_the_contrast(tmp_path, capsys):
    file = str(write_events(tmp_path / "events.jsonl", release()))
    assert main(["explain", file, "--agent", "a", "--candidate", "m2", "--where", "tenant=acme"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert text.startswith("a under m2 failed 70 of its last 100 runs with tenant acme. Under m1")
    assert f'What is new in the bad runs 86% of the failed runs have the error "{LOCKED}", against 0%' in text
