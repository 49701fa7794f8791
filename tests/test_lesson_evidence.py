"""What recurs in several tasks is a lesson only if the line or the record tells its one cause."""

import json

import pytest

from tests.driver import Driver
from tests.test_true_lessons import FRAME, NO_TOML, lessons, shell
from trackrecord import testing
from trackrecord.processors.insights.lessons.causes import cause_of
from trackrecord.processors.record.cause_lines import Form, read_error


def after_runs(*runs):
    """The lessons of an agent that is no longer new. Each run is a task, and a list of commands."""
    driver = testing.Driver()
    driver.outcomes("1" * 10)
    for number, calls in enumerate(runs):
        for command, error in calls:
            shell(driver, command, error, str(number))
        driver.send(run_id=str(number), task_id=str(number), success=True)
    return lessons(driver)


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("python a.py", "SyntaxError: invalid syntax"),
        ("python a.py", FRAME + "KeyError: 'total'"),
        ("python a.py", "ModuleNotFoundError: No module named 'shop.old'"),
        ("python a.py", "python: can't open file 'a.py': [Errno 2] No such file or directory"),
        ("cat a.py", "cat: a.py: No such file or directory"),
        ("cc a.c", "collect2: error: ld returned 1 exit status"),
        ("echo ${a b}", "sh: 1: Bad substitution"),
        ("./tool nonexistent.csv", "Error: cannot open the input file nonexistent.csv"),
        ("timeout 5 ./serve", "Exit code 124"),
    ],
)
def test_a_symptom_a_bug_and_a_failure_on_purpose_give_no_lesson(command, error):
    assert after_runs(*[[(command, error)]] * 6) == []


@pytest.mark.parametrize(
    ("category", "errors"),
    [
        (
            "missing_command",
            [
                "bash: env/bin/pip: No such file or directory",
                "bash: /srv/env/bin/pip: No such file or directory",
                "/srv/env/bin/python: No module named pip",
            ],
        ),
        ("ascii_locale", [f"UnicodeError: 'ascii' codec can't {way}code it" for way in ("en", "de", "de")]),
        ("stated_remedy", ["shop.NotReady: no settings were found. You must call shop.setup() first."] * 3),
    ],
)
def test_one_cause_in_several_wordings(category, errors):
    found = after_runs(*([("x", error)] for error in errors))
    assert [(each["category"], each["frequency"]) for each in found] == [(category, 3)]


@pytest.mark.parametrize(
    ("install", "categories"),
    [("pip install {}", ["installed_elsewhere"]), ("pip install {} | tail", ["missing_module"] * 2)],
)
def test_modules_that_are_missing_after_their_install_are_one_lesson(install, categories):
    def run(module, package):
        failure = ("python job.py", f"ModuleNotFoundError: No module named '{module}'")
        return [failure, (install.format(package), None), failure]

    found = after_runs(*[run("toml", "toml==1.0"), run("yaml", "PyYAML")] * 2)
    assert [each["category"] for each in found] == categories


def test_a_fix_needs_a_second_run_and_must_not_fail_so_itself():
    failure = ("python job.py", NO_TOML)
    fixed = [failure, ("python3 job.py", None)]
    fixes = [
        after_runs(*runs)[0]["fix"]
        for runs in ([fixed * 2, [failure]], [fixed, fixed], [fixed, fixed, [("python3 b.py", NO_TOML)]])
    ]
    assert fixes == [None, 'Such a call then worked with "python3" in place of "python" (2 times).', None]


@pytest.mark.parametrize(("worked", "broken"), [(1, True), (9, False)])
def test_a_tool_that_seldom_works_is_called_so(worked, broken):
    driver = Driver()
    for number in range(11 + worked):
        error = "Error: list index out of range" if number < 11 else None
        driver.send(type="tool_call", tool="outline", ok=not error, error=error, run_id=str(number))
    [lesson] = lessons(driver)
    assert lesson["what_happened"].endswith("That is 11 of its 12 calls.") == broken
    assert (lesson["why"], lesson["prevention"]) == ("", [])


LINE = "the mast is not raised"


@pytest.mark.parametrize(
    "error",
    [
        f'{{\n  "status": "error",\n  "tool": "sail",\n  "error": "{LINE}"\n}}',
        f'{{"error": {{"code": 7, "message": "{LINE}"}}}}',
        f"{{'ok': False, 'stdout': 'no errors', 'stderr': '{LINE}\\n'}}",
        f'{{"status": "error", "error": "{LINE}',
        json.dumps([{"type": "text", "text": json.dumps({"error": LINE})}]),
        json.dumps({"output": LINE, "metadata": {"exit_code": 1}}),
        f"<tool_use_error>{LINE}</tool_use_error>",
        f"<returncode>1</returncode>\n<output>\n{LINE}\n</output>",
        f"Exit code: 1\nWall time: 0.2 seconds\nOutput:\n{LINE}",
        f"Command: sail --on-error\nDirectory: (root)\nStdout: (empty)\nStderr: {LINE}\nError: (none)",
        f"The tool execution failed with the following error:\n<error>\n{LINE}\n</error>",
        f"New Terminal Output:\nroot@box:/app# sail || echo failed\n{LINE}\nroot@box:/app#",
        f"{LINE}\n[The command completed with exit code 1.]\n[Current working directory: /errors]",
    ],
)
def test_the_line_is_found_inside_a_harness_envelope(error):
    assert read_error(error) == (LINE, Form.PLAIN)


def of_a_tool(tool, errors):
    """Each error comes in a task of its own."""
    driver = testing.Driver()
    driver.outcomes("1" * 10)
    for number, error in enumerate(errors):
        driver.send(type="tool_call", tool=tool, ok=False, error=error, run_id=str(number))
        driver.send(run_id=str(number), task_id=str(number), success=True)
    return [(each["category"], each["frequency"]) for each in lessons(driver)]


@pytest.mark.parametrize(
    ("tool", "errors"),
    [
        ("poll", ["(no new output)\n\nProcess exited with signal SIGTERM."]),
        ("Bash", ["Exit code 124"]),
        ("Bash", ["Command not found"]),
        ("Bash", ["bash: line 3: Note: command not found"]),
        ("Bash", ["Error: Cannot find module './job.js'"]),
        ("Bash", ["Error: command not found"]),
        ("Bash", [f"ImportError while importing test module 't.py'.\n{NO_TOML}"]),
        ("sail", ['{\n  "status": "error",\n  "ticket": 7\n}']),
        ("sail", ["An unexpected error occurred. Please try again."]),
        ("sail", ["Leaving the harbour at dawn"]),
        ("sail", [f"Could not leave the harbour\n{why}" for why in ("Low tide", "Crew asleep")]),
    ],
)
def test_a_line_that_is_not_seen_to_state_the_cause_gives_no_lesson(tool, errors):
    assert of_a_tool(tool, errors * 6) == []


def test_a_tools_own_statement_of_a_failure_gives_one():
    assert of_a_tool("sail", ["Could not leave the harbour\nLow tide"] * 3) == [("unknown", 3)]


def test_a_crash_is_no_refusal():
    errors = (
        "TypeError: '<' not supported between instances of 'str' and 'int'",
        "TypeError: is not allowed",
    )
    assert [cause_of(error)[0].category for error in errors] == ["unknown", "unknown"]


def test_each_missing_program_counts_but_not_a_second_name_for_one():
    def lacking(*names):
        return ("x", "\n".join(f"bash: {name}: command not found" for name in names))

    found = after_runs(*[[lacking("jq", "python3"), lacking("python")]] * 2)
    assert sorted((each["error"].split()[1], each["frequency"]) for each in found) == [
        ("jq:", 2),
        ("python3:", 2),
    ]
