"""One lesson for one cause, none for a line of many causes, and counts that a plain search bears out."""

import random

import pytest

from tests.made_runs import call, mixed
from tests.test_improve_causes import FINE, advice, text
from tests.test_lesson_evidence import after_runs, of_a_tool
from tests.test_true_lessons import lessons, shell
from trackrecord import testing
from trackrecord.api import replay
from trackrecord.processors.record.error_templates import cause_line


def lacks(name):
    return ("x", f"bash: {name}: command not found")


def shown(*runs):
    return sorted((each["error"], each["runs"]) for each in after_runs(*runs))


@pytest.mark.parametrize(
    "twin",
    [
        lacks("rubyc"),
        lacks("ruby3"),
        ("x", "Error: RUBY_ROOT is not set to a valid folder"),
    ],
)
@pytest.mark.parametrize("comes_first", [True, False])
def test_lines_that_share_a_stem_are_one_lesson(twin, comes_first):
    runs = [[lacks("ruby")]] * 9 + [[twin]] * 6
    assert shown(*(runs[::-1] if comes_first else runs)) == [(lacks("ruby")[1], 9)]


def test_an_unknown_line_that_comes_only_with_a_known_one_is_its_effect():
    effect = ("x", "Error: could not build the site from its pages")
    assert len(shown(*[[], [], [lacks("hugo"), effect]] * 6)) == 1
    assert len(shown(*[[], [effect], [lacks("hugo")]] * 6)) == 2


def test_a_program_tried_in_place_of_another_is_shown_once_it_is_missed_alone():
    runs = [[lacks("curl")]] * 3 + [[lacks("curl"), lacks("wget")]] * 2
    assert shown(*runs) == [(lacks("curl")[1], 5)]
    assert shown(*runs, [lacks("wget")]) == [(lacks("curl")[1], 5), (lacks("wget")[1], 3)]


@pytest.mark.parametrize(("others", "count"), [(20, 1), (100, 0)])
def test_a_commands_time_limit_is_a_lesson_only_if_many_runs_meet_it(others, count):
    assert len(shown(*[[]] * others, *[[("x", "Command timed out")]] * 5)) == count


def test_a_missing_path_is_a_lesson_only_if_it_is_the_same_path():
    assert of_a_tool("open", [f"File src/{name}.py not found" for name in "abcdef"]) == []
    assert of_a_tool("open", ["File src/a.py not found"] * 6) == [("missing_file", 6)]
    error = "find: '/data': No such file or directory"
    assert shown(*[[("find /data", error)]] * 4) == [(error, 4)]


def test_text_that_a_tool_quotes_back_is_not_its_error():
    error = "No edit was made, text `def f():\n    g()\nTypeError: no` did not appear in a.py."
    assert cause_line(error) == "No edit was made, text `…` did not appear in a.py."


@pytest.mark.parametrize(("error", "count"), [("out_of_budget", 0), ("the budget was spent", 1)])
def test_a_run_that_ends_with_a_code_gives_no_lesson(error, count):
    driver = testing.Driver()
    for number in range(12):
        driver.send(success=number < 2, error=error, domains=["a" if number % 5 else "b"])
    said = f'10 runs failed with "{error}", 8 of them in a.'
    assert [each["what_happened"] for each in lessons(driver)] == [said] * count


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_those_of_a_plain_search(seed):
    generator, driver = random.Random(seed), testing.Driver()
    lines = [lacks("jq")[1], "./go.sh: line 2: zip: command not found", "No space left on device"]
    runs = []
    for number in range(40):
        errors = ["\n".join(generator.sample(lines, generator.randint(1, 2))) for _ in range(number % 3)]
        for error in errors:
            shell(driver, "x", error, str(number))
        runs.append((errors, generator.random() < 0.5))
        driver.send(run_id=str(number), task_id=str(number), success=runs[-1][1])
    found = lessons(driver)
    assert len(found) == 3
    for lesson in found:
        hits = [(n, ok) for errors, ok in runs if (n := sum(lesson["error"] in each for each in errors))]
        times, failed = sum(n for n, _ in hits), sum(not ok for _, ok in hits)
        if lesson["category"] == "missing_command":
            assert f"{times} times in {len(hits)} runs, of which {failed} failed" in lesson["what_happened"]
        else:
            assert ("at least" in lesson["what_happened"], lesson["frequency"] <= times) == (True, True)


def test_improve_leads_with_wrong_results_where_they_outnumber_a_cause():
    slow = [call(error="Command timed out after 120 s"), call()]
    first, second, *_ = advice(mixed((60, True, FINE), (60, False, FINE), (20, False, slow)))
    assert first["advice"].startswith("100% of the failed runs ended with no error, and their result was")
    assert second["kind"] == "failure_cause"


def test_improve_names_the_error_that_runs_end_with_though_good_ones_have_it():
    spent = {"error": "out_of_budget"}
    [item] = advice(
        mixed((6, True, FINE, spent), (2, True, FINE), (30, False, FINE, spent), (10, False, FINE))
    )
    assert item["advice"].startswith('75% of the failed runs ended with the error "out_of_budget"')


def test_a_limit_that_no_good_run_comes_near_is_not_blamed():
    [item] = advice(mixed((30, True, FINE), (30, False, [call(target=str(n)) for n in range(12)])))
    assert ("judged wrong" in item["advice"], "more may not help" in item["observations"][0]) == (True, True)


def test_a_recurring_loop_alert_is_listed_after_the_causes_as_waste():
    stuck = [call(error="Error: the door is locked", args={"door": 1})] * 6
    events = mixed((60, True, FINE), (30, False, stuck))
    for number, event in enumerate(events):
        event["time"] = 1_700_000_000 + number
    said = text(replay(events).improve())
    assert said.index("Causes of waste") < said.index("keeps coming back") < said.index("Health")
    assert "critical" not in said


def test_a_long_preamble_does_not_merge_two_reasons():
    preamble = "The order could not be handed over to the warehouse for packing and shipping"
    errors = [f"{preamble}: {reason}" for reason in ("street unknown", "parcel overweight")]
    assert [count for _, count in of_a_tool("ship", errors * 6)] == [6, 6]
    names = [f"{preamble}: {name}" for name in ("Ada Moss", "Ben Roe")]
    assert [count for _, count in of_a_tool("ship", names * 6)] == [12]


def test_edits_that_do_not_parse_are_one_lesson_whatever_the_mistake():
    mistakes = ("unexpected indent", "invalid syntax", "expected an indented block after 'if' statement")
    errors = [f"Edit failed for a.py: Syntax error: {mistake} (line 5)" for mistake in mistakes]
    assert of_a_tool("edit", errors * 6) == [("edit_rejected", 18)]


@pytest.mark.parametrize("prefix", ["#9 0.412 ", "0.412 "])
def test_the_cause_is_found_in_a_docker_builds_output(prefix):
    missing = "/bin/sh: 1: pytest: not found"
    error = f"#9 [5/5] RUN pytest\n{prefix}{missing}\nERROR: failed to solve: exit code: 127"
    assert cause_line(error) == missing


def test_a_line_is_one_lesson_with_and_without_a_heading():
    line = "The request could not be parsed."
    errors = [line] * 9 + [f"Error: the message was refused\n{line}"] * 6
    assert [count for _, count in of_a_tool("send", errors)] == [9]
