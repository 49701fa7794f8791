"""A lesson adds to its quote only what holds wherever that line can come."""

import pytest

from tests.made_runs import call, mixed
from tests.test_improve_causes import FINE, advice, text
from tests.test_lesson_evidence import after_runs, of_a_tool
from tests.test_lesson_twins import lacks, shown
from tests.test_true_lessons import FRAME, lessons
from trackrecord import testing
from trackrecord.api import replay

REFUSED = "Your edit has introduced new syntax error(s). Retry it.\n\nERRORS:\n- {}\nNothing was changed."


def quotes(tool, errors):
    driver = testing.Driver()
    driver.outcomes("1" * 10)
    for number, error in enumerate(errors):
        driver.send(type="tool_call", tool=tool, ok=False, error=error, run_id=str(number))
        driver.send(run_id=str(number), task_id=str(number), success=True)
    return sorted((each["error"], each["frequency"]) for each in lessons(driver))


def test_the_cause_under_a_heading_is_quoted_and_counted_apart():
    under = ["E999 IndentationError: unexpected indent", "E999 SyntaxError: invalid syntax"] * 5
    under += [f"F821 undefined name '{name}'" for name in "abcd"]
    assert quotes("edit", map(REFUSED.format, under)) == [
        ("Your edit has introduced new syntax error(s) … E999 IndentationError: unexpected indent", 5),
        ("Your edit has introduced new syntax error(s) … E999 SyntaxError: invalid syntax", 5),
        ("Your edit has introduced new syntax error(s) … F821 undefined name 'a'", 4),
    ]
    error = 'Invalid parameters for "sail".\n1. Unknown parameter "knots"'
    assert quotes("sail", [error] * 3) == [('Invalid parameters for "sail". … Unknown parameter "knots"', 3)]


@pytest.mark.parametrize("tool", ["sail", "Bash"])
def test_a_usage_message_is_a_lesson(tool):
    assert of_a_tool(tool, ["Usage: sail <from_port> <to_port>"] * 6) == [("unknown", 6)]


@pytest.mark.parametrize(
    ("tool", "errors"),
    [
        ("Bash", [f"{FRAME}ValueError: the log's path must be absolute"] * 6),
        ("create", ["bash: line 6: syntax error near unexpected token `('"] * 6),
        ("create", ["bash: line 6: package: command not found"] * 6),
        ("Bash", ["ERROR: file or directory not found: test_a.py"] * 12),
        ("create", ["Error: File 'notes.md' already exists."] * 6),
        ("fetch", [f"not found: docs/{name}.md" for name in "abcdef"]),
        ("Bash", ["Error: Cannot find module '@shop/core/testing'"] * 6),
        ("Bash", ["bash: line 2: syntax error near `('\nbash: line 3: public: command not found"] * 6),
        ("Bash", [f"{FRAME}TypeError: 'NoneType' object is not subscriptable"] * 12),
    ],
)
def test_what_is_withheld(tool, errors):
    assert of_a_tool(tool, errors) == []


@pytest.mark.parametrize(("tasks", "count"), [(9, 0), (10, 1)])
def test_a_specific_exception_is_a_lesson_once_many_tasks_have_it(tasks, count):
    errors = (f"{FRAME}TypeError: model shop.M{'x' * n}y declares no table of its own" for n in range(tasks))
    found = after_runs(*([("python a.py", error)] for error in errors))
    assert [(each["frequency"], each["why"], each["prevention"]) for each in found] == [(10, "", [])] * count


def test_an_exception_blames_no_tool():
    assert of_a_tool("grade", [f"{FRAME}IndexError: list index out of range"] * 3) == [("unknown", 3)]


@pytest.mark.parametrize(
    ("commoner", "rarer"),
    [
        (("x", "bash: ./antw: No such file or directory"), lacks("ant")),
        (lacks("jest"), lacks("eslint")),
        (
            ("x", "Error: the plugin '/ci/tap.js' is not a valid kind of output"),
            ("x", "Error: could not load a reporter from '/ci/tap.js'"),
        ),
    ],
)
def test_one_cause_under_two_names(commoner, rarer):
    assert shown(*[[commoner]] * 9, *[[rarer]] * 6) == [(commoner[1], 9)]


@pytest.mark.parametrize("argument", ["line", "command"])
def test_a_call_with_nothing_in_common_is_no_fix(argument):
    driver, goto = testing.Driver(), {"type": "tool_call", "tool": "goto", "run_id": "r", "target": "a.py"}
    driver.send(**goto, ok=False, args={argument: 90}, error="Error: the command's line must be under 50")
    driver.send(**goto, ok=True, args={argument: 7})
    assert lessons(driver)[0]["fix"] is None


def test_a_step_limit_in_two_wordings_is_one_ending_and_no_lesson():
    spent = [(20, False, FINE, {"error": f"{how} (max_steps)"}) for how in ("submitted", "no_answer")]
    events = mixed((100, True, FINE), *spent, (30, False, FINE))
    found = replay(events).improve()["agents"]["a"]
    assert found["how_failures_ended"].startswith("57% of the failed runs ended at their step limit")
    assert "step limit" in found["improvements"][0]["advice"]
    assert [each["kind"] for each in found["improvements"]].count("failure_cause") == 1
    driver = testing.Driver()
    for event in events:
        driver.send(**event)
    assert lessons(driver) == []


def test_a_check_that_good_runs_fail_too_is_not_the_headline():
    calls = [call("Edit", target="m.py"), call(error="1 failed", target="pytest")]
    first = advice(mixed((30, True, calls), (30, False, calls)))[0]
    assert "judged wrong. Its last check fails in most runs" in first["advice"]
    assert "30 of 30 failed runs, and 30 of 30 good runs" in first["observations"][0]


def test_an_agent_that_seldom_fails_is_told_how_those_runs_ended():
    said = text(replay(mixed((90, True, FINE), (10, False, FINE))).improve())
    assert "a: 100% of the failed runs ended with no error" in said
