"""Only errors that are a fair part of an agent's work are shown, each once, whatever its tools are called."""

import pytest

from tests.made_runs import call, mixed
from tests.test_improve_causes import FINE, advice
from tests.test_lesson_claims import quotes
from tests.test_true_lessons import FRAME, lessons
from trackrecord import testing

UNKNOWN, KNOWN = "The ferry cannot take this vehicle", "bash: htop: command not found"


def meet(driver, runs, *calls):
    for _ in range(runs):
        run = f"r{driver.partition.agents['a'].standing.outcomes}"
        for tool, command, error in calls:
            fields = {"tool": tool, "target": command, "args": {"command": command}, "error": error}
            driver.send(type="tool_call", ok=error is None, run_id=run, **fields)
        driver.send(run_id=run, task_id=run, success=True)
    return lessons(driver)


def after(outcomes):
    driver = testing.Driver()
    driver.outcomes("1" * outcomes)
    return driver


@pytest.mark.parametrize(
    ("tool", "error", "before", "needed"),
    [("sail", UNKNOWN, 190, 10), ("Bash", KNOWN, 190, 5), ("sail", UNKNOWN, 2_000, 20)],
)
def test_an_error_needs_a_share_of_the_runs_or_twenty(tool, error, before, needed):
    driver = after(before)
    assert meet(driver, needed - 1, (tool, "htop", error)) == []
    assert [each["runs"] for each in meet(driver, 1, (tool, "htop", error))] == [needed]


def test_an_early_error_is_withdrawn_once_it_proves_rare():
    driver = after(10)
    assert len(meet(driver, 3, ("sail", "x", UNKNOWN))) == 1
    driver.outcomes("1" * 57)
    assert lessons(driver) == []


@pytest.mark.parametrize("tool", ["execute", "bash_execute", "sandbox"])
def test_a_bug_in_the_code_that_a_tool_was_sent_is_no_lesson(tool):
    assert meet(after(10), 6, (tool, "f()", f"{FRAME}TypeError: 'NoneType' object is not iterable")) == []


@pytest.mark.parametrize(
    ("tool", "fix"),
    [("execute", 'Such a call then worked after "!pip install toml" (3 times).'), ("sandbox", None)],
)
def test_a_fix_names_the_command_and_never_a_general_tool(tool, fix):
    fails = (tool, "!python a.py", f"{FRAME}ModuleNotFoundError: No module named 'toml'")
    [lesson] = meet(after(10), 3, fails, (tool, "!pip install toml", None), (tool, "!python a.py", None))
    assert lesson["fix"] == fix


def test_a_fix_has_every_word_that_was_added():
    fails = ("Bash", "pnpm build", "bash: pnpm: command not found")
    [lesson] = meet(after(10), 3, fails, ("Bash", "npm install -g pnpm && pnpm build", None))
    assert lesson["fix"] == 'Such a call then worked with "npm install -g pnpm &&" added (3 times).'


def test_two_errors_of_the_same_few_runs_are_one_lesson():
    calls = [("Bash", "python a.py", f"ModuleNotFoundError: No module named '{m}'") for m in ("toml", "lxml")]
    assert len(meet(after(60), 4, *calls)) == 1


@pytest.mark.parametrize(
    "error", ["[Output exceeded 9K. See the file.]", "Error: finder command failed: exit status 2"]
)
def test_a_notice_or_a_wrapper_is_no_cause(error):
    assert quotes("sail", [error] * 6) == []


def test_the_excerpts_in_an_error_do_not_split_its_lesson():
    said = "Could not place these lines anywhere in the file that is open"
    errors = [f"{said}:\n```\nraise {name}\n{name}Error: no\n```" for name in ("Key", "Type", "Value", "Os")]
    assert quotes("edit", errors) == [(said, 4)]


def test_a_bare_timeout_of_a_command_counts_with_the_others():
    assert quotes("Bash", ["Timeout"] * 3 + ["Timed out after 300 seconds"] * 2) == [("Timeout", 5)]


def test_a_bare_exit_code_is_not_an_error_to_stop():
    assert advice(mixed((30, True, [call(error="Exit code 3"), *FINE]))) == []


def test_a_second_ending_that_is_nearly_as_common_has_its_own_item():
    ends = [{"agent": "a", "success": False, "error": f"Out of {what}"} for what in ("fuel", "rope")]
    first, second = advice([ends[number % 9 > 4] | {"run_id": f"r{number}"} for number in range(45)])
    assert ("Out of fuel" in first["advice"], second["advice"].count("Out of rope")) == (True, 1)
    assert second["evidence"] == '44% of the failed runs ended with the error "Out of rope".'
