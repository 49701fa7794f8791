"""A lesson quotes the cause, claims no more than the calls bear out, and waits for evidence."""

import pytest

from tests.driver import Driver
from tests.live_driver import LiveDriver
from trackrecord import testing
from trackrecord.client import as_prompt
from trackrecord.inputs.arguments import concealed
from trackrecord.inputs.bodies import TEXT_CHARACTERS, error_text
from trackrecord.processors.insights.lessons.causes import cause_of
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.insights.lessons.kept import KeptLesson
from trackrecord.processors.insights.lessons.reflector import Draft
from trackrecord.processors.record.calls.roles import role_of, role_of_call
from trackrecord.processors.record.error_templates import cause_line, teaches_nothing, template
from trackrecord.schemas.call_rules import CallRules
from trackrecord.schemas.entries import Call, digest
from trackrecord.schemas.lessons import Lesson

FRAME = 'Traceback (most recent call last):\n  File "job.py", line 3, in <module>\n    go()\n'
NO_TOML = FRAME + "ModuleNotFoundError: No module named 'toml'"
NOISE = "compiling one more of the many files\n" * 150


def shell(driver, command, error=None, run="r"):
    fields = {"target": command.partition("\n")[0], "args": {"command": command}, "error": error}
    driver.send(type="tool_call", tool="Bash", ok=error is None, run_id=run, **fields)


def lessons(driver):
    return driver.agent()["lessons"]


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        ("ERROR:\n", "The range is empty.", ""),
        ("Exit code 1\n", "fatal: not a git repository", "\nSee 'git help' for more."),
        (FRAME, "shop.errors.OutOfOrder: step 2 came first", "\nCleaning up: done"),
        (FRAME, "OutOfOrder: step 2 came first", "\nNote: see the manual"),
        (f"{FRAME}KeyError: 'a'\n\nDuring handling of the above:\n{FRAME}", "OSError: no device", ""),
        ("a.c:1:1: warning: failed to inline\n", "a.c:9:2: error: unknown type 'u8'", "\nmake: *** Error 1"),
        ("", "error[E0425]: no value `x`", "\n503 |  x + 1\nerror: aborting due to previous error"),
        ("config is ok\n", "/bin/sh: 1: jq: not found", ""),
        ("x.py:3: DeprecationWarning: invalid escape\n", "Unable to reach the registry", "\nbye"),
        ("\x1b[31m", "Error: bad port", "\x1b[0m"),
    ],
)
def test_the_line_that_holds_the_cause(before, line, after):
    assert cause_line(before + line + after) == line


@pytest.mark.parametrize(
    "error",
    [
        f"{NOISE}{FRAME}OSError: no device\n{NOISE}",
        f"{NOISE * 3}{FRAME}OSError: no device\n{NOISE * 3}",
        f"{NOISE}OSError: no device",
    ],
)
def test_the_intake_keeps_the_cause_of_a_long_error(error):
    kept = error_text(error)
    assert (cause_line(kept), len(kept) <= TEXT_CHARACTERS) == ("OSError: no device", True)


def test_a_line_kept_from_the_middle_is_masked():
    kept = error_text(f"{NOISE}OSError: password=hunter2hunter2 was refused\n{NOISE}")
    assert cause_line(kept) == "OSError: password=[secret] was refused"
    inside = error_text(f'{NOISE}secret = "first\nOSError: hunter2\nlast"\n{NOISE}')
    assert "hunter2" not in inside


def test_timeouts_are_one_error_whatever_the_command_and_its_output():
    errors = [
        f"The last command <command>{command}</command> timed out and has been killed.\n{output}"
        for command, output in (("make", ""), (NOISE, NOISE), ("cat <<E\nraise KeyError\nE", NO_TOML))
    ]
    [one] = {template(error_text(error)) for error in errors}
    assert "timed out" in one
    assert template(f"Lines left: {[*range(90)]}. Try again") == template("Lines left: [404]. Try again")
    assert template("No module named 'h5py'") != template("No module named 'json5'")


@pytest.mark.parametrize(
    ("error", "category"),
    [
        ("error: mismatched types\n429 |     send(x)", "unknown"),
        ("429 |     send(x)", "unknown"),
        ("b.go:7:3: not enough arguments in call to send", "unknown"),
        ('error: Could not resolve "./util"', "unknown"),
        ("hook validation failed: trailing space", "unknown"),
        ("Can't locate strict.pm in @INC", "unknown"),
        ("retrying after the rate limit\n" + FRAME + "ValueError: bad year", "unknown"),
        ("TypeError: unsupported value for timeout", "unknown"),
        ("ImportError: cannot import name 'load' from 'shop'", "bad_key"),
        ("bash: import: command not found", "unknown"),
        ("sh: 1: source: not found", "not_bash"),
        ("bash: ./build.sh: Permission denied", "not_executable"),
        ("bash: /etc/hosts: Permission denied", "permission"),
        ("curl: (22) The requested URL returned error: 429", "rate_limit"),
        ("curl: (6) Could not resolve host: shop.example", "service_down"),
    ],
)
def test_no_cause_that_a_commands_text_does_not_bear_out(error, category):
    assert cause_of(error, shell=True)[0].category == category


@pytest.mark.parametrize(
    ("tool", "target", "error", "expected"),
    [
        ("Bash", "cd src && grep -rn total .", "Exit code 1", True),
        ("Bash", "grep -n raise a.py && grep b b.py", "7:    raise Failure('cannot pay')", True),
        ("Bash", "which yarn", "", True),
        ("Grep", "", "No matches found", True),
        ("Bash", "git push", "No, rebase first", True),
        ("Edit", "a.py", "The user doesn't want to proceed with this tool use.", True),
        ("Bash", "npm start", "listening\n^C", True),
        ("Bash", "pytest", "E   KeyError: 'a'\n=== 1 failed, 4 passed in 0.2s ===", True),
        ("Bash", "go test ./...", "--- FAIL: TestPay (0.00s)\nFAIL", True),
        ("Bash", "pytest", f"{NO_TOML}\n=== 1 error in 0.2s ===", False),
        ("Bash", "grep total gone.py", "grep: gone.py: No such file or directory", False),
        ("Bash", "rg total", "bash: rg: command not found", False),
        ("Bash", "bin/test shop", "Exit code 1", False),
        ("Bash", "grep -r total /", "Exit code 137", False),
        ("web_search", "", "HTTP 503", False),
        ("upload", "", "3 failed to upload", False),
    ],
)
def test_what_teaches_nothing(tool, target, error, expected):
    call = Call(agent="a", time=0, tool=tool, ok=False, target=target, error=error)
    assert teaches_nothing(call) == expected


NO_PYTEST = "bash: pytest: command not found"


@pytest.mark.parametrize(
    ("command", "error", "later", "fix"),
    [
        ("python job.py", NO_TOML, ["ls"], None),
        ("python job.py", NO_TOML, ["python other.py"], None),
        ("python job.py", NO_TOML, ["cat job.py"], None),
        ("python job.py", NO_TOML, ["python job.py || true"], None),
        ("python job.py", NO_TOML, ["python job.py 2>&1 | tail"], None),
        ("python job.py", NO_TOML, ["python job.py --help"], None),
        ("python job.py", NO_TOML, ["make a", "make b", "python job.py"], None),
        ("python job.py", NO_TOML, ["python look.py", "python job.py"], None),
        ("python job.py", NO_TOML, ["ls && python job.py"], None),
        ("python job.py", NO_TOML, ["cd src && python job.py"], 'with "cd src &&" added'),
        ("python job.py", NO_TOML, [". env/bin/activate", "python job.py"], 'after ". env/bin/activate"'),
        ("python job.py", NO_TOML, ["ls"] * 10 + ["python3 job.py"], None),
        ("python - <<E\nimport toml\nE", NO_TOML, ["python - <<E\nprint(1)\nE"], None),
        ("python job.py", NO_TOML, ["sed -i 1d job.py && python job.py"], None),
        ("python job.py", NO_TOML, ["python get-it.py", "pip install toml", "python job.py"], None),
        ("pytest t/a.py", NO_PYTEST, ["python get-it.py", "env/bin/pytest t/a.py"], None),
        ("file a.bin", "bash: file: command not found", ["strings a.bin"], None),
        ("nginx", "nginx: bind() failed (Address already in use)", ["nginx -t"], None),
        ("pytest t/a.py", NO_PYTEST, ["python t/a.py"], None),
        ("pytest t/a.py", NO_PYTEST, ["bin/test u/a.py"], None),
        ("python job.py", NO_TOML, ["python job.py"], "when it was tried again unchanged"),
        ("python job.py", NO_TOML, ["ls", "pip install toml", "python job.py"], 'after "pip install toml"'),
        ("python job.py", NO_TOML, ["uv run python job.py"], 'with "uv run" added'),
        ("pytest t/a.py", NO_PYTEST, ["bin/test t/a.py"], 'with "bin/test" in place of "pytest"'),
        ("sudo make it", "sh: 1: sudo: not found", ["whoami && which make && make it"], 'without "sudo"'),
    ],
)
def test_a_fix_is_the_same_command_working_and_says_what_changed(command, error, later, fix):
    driver = Driver()
    shell(driver, command, error)
    for each in later:
        shell(driver, each)
    assert [each["fix"] for each in lessons(driver)] == [fix and f"Such a call then worked {fix} (1 time)."]


@pytest.mark.parametrize(
    ("later", "fix"),
    [
        ({"order_id": 1, "card_id": 6, "note": "a"}, 'with another "card_id"'),
        ({"order_id": 1, "card_id": 5}, None),
        ({"order_id": 1, "card_id": 5, "note": "b"}, None),
        ({"order_id": 2, "card_id": 5, "note": "a"}, None),
        ({"order_id": 2, "card_id": 6, "note": "a"}, None),
    ],
)
def test_a_call_about_something_else_is_no_fix(later, fix):
    driver, call = Driver(), {"type": "tool_call", "tool": "pay", "run_id": "r"}
    driver.send(**call, ok=False, args={"order_id": 1, "card_id": 5, "note": "a"}, error="card not found")
    driver.send(**call, ok=True, args=later)
    assert lessons(driver)[0]["fix"] == (fix and f"Such a call then worked {fix} (1 time).")


def test_one_lesson_for_one_cause():
    driver = Driver()
    errors = {
        "bash: env/bin/ruff: No such file or directory": 3,
        "bash: ./gradlew: No such file or directory": 1,
        "Error: File 'notes.md' not found.": 1,
        "/opt/bin/python3: No module named pytest": 3,
        NO_PYTEST: 1,
    }
    for error, times in errors.items():
        for _ in range(times):
            shell(driver, "x", error, run=str(driver.time))
    for tool in ("make_plan", "try_harder"):
        driver.send(type="tool_call", tool=tool, ok=False, error=f"Error: No such tool available: {tool}")
    assert {each["error"]: each["frequency"] for each in lessons(driver)} == {
        **dict(list(errors.items())[:3]),
        "/opt/bin/python3: No module named pytest": 4,
        "Error: No such tool available: make_plan": 2,
    }


def test_an_error_is_shown_once_it_has_come_in_enough_tasks():
    driver = testing.Driver()

    def run(task, error):
        run_id = str(driver.time)
        shell(driver, "python job.py", error, run_id)
        driver.restart()
        driver.send(run_id=run_id, task_id=task, success=False)
        return [each["runs"] for each in lessons(driver)]

    assert run("a", NO_TOML) == [1]
    driver.outcomes("1" * 9)
    assert [run("a", NO_TOML), run("b", NO_TOML)] == [[], [3]]
    changes = [output.change for output in driver.outputs if getattr(output, "kind", "") == "lesson"]
    assert changes == ["emerged", "retired", "emerged"]
    bug = FRAME + "IndexError: list index out of range"
    assert [len(run(task, bug)) for task in "abcde"] == [1] * 5


def test_a_prompt_has_no_filler_and_tries_of_one_task_rank_low():
    driver = Driver()
    for number, (task, error) in enumerate(
        [("a", "Error: mast fell")] * 4 + [(t, "Error: keel broke") for t in "bcd"]
    ):
        shell(driver, "sail", error, str(number))
        driver.send(run_id=str(number), task_id=task, success=True)
    _, first, second = as_prompt([Lesson(**each) for each in lessons(driver)]).splitlines()
    assert first.endswith('with "Error: keel broke": at least 3 times in 3 runs, of which 0 failed.')
    assert "mast" in second


def test_a_released_lesson_keeps_its_id_and_drops_its_unchecked_fix():
    driver = LiveDriver()
    driver.outcomes("1" * 20)
    agent, error = driver.partition.agents["a"], "bash: ./go.sh: Permission denied"
    draft = Draft("permission", "Bash", "", "bash: …: Permission denied")
    old = agent.publish.pattern_id("lesson", draft.subject)[:12]
    agent[Curator].entries[old] = KeptLesson(old, draft, error, frequency=1, runs=1, fixes=1)
    shell(driver, "./go.sh", error)
    driver.send(success=True, lessons_applied=[old])
    [lesson] = lessons(driver)
    assert (lesson["id"], lesson["frequency"], lesson["fix"], lesson["applied"]["runs"]) == (old, 2, None, 1)


@pytest.mark.parametrize(
    ("role", "tools"),
    [
        ("read", "Read read_many_files mcp__fs__read_multiple_files view_image"),
        (
            "search",
            "search_dir find_file grep_files glob_file_search list_code_definition_names directory_tree",
        ),
        ("edit", "str_replace_editor str_replace_based_edit_tool file_editor insert_content apply_diff"),
        ("shell", "execute_bash run_terminal_cmd exec_command run_shell_command"),
        ("other", "open_ticket create insert"),
    ],
)
def test_the_common_agents_tools_have_roles(role, tools):
    assert {role_of(tool, CallRules()) for tool in tools.split()} == {role}


@pytest.mark.parametrize(("command", "role"), [("view", "read"), ("create", "write"), ("insert", "edit")])
def test_an_editors_role_is_by_its_command(command, role):
    for sent in (command, concealed({"command": command})["command"]):
        call = Call(agent="a", time=0, tool="str_replace_editor", arguments={"command": digest(sent)})
        assert role_of_call(call, CallRules()) == role


@pytest.mark.parametrize(("command", "loops"), [("str_replace", 1), ("view", 0)])
def test_an_editor_and_failing_tests_make_a_loop_only_if_it_edits(command, loops):
    driver = Driver()
    for number in range(3):
        args = {"command": command, "path": "a.py", "new_str": number}
        driver.send(type="tool_call", tool="str_replace_editor", ok=True, args=args, run_id="r")
        shell(driver, "pytest", f"{number + 1} failed")
    assert driver.agent()["sequences"].get("edit_test_loop", 0) == loops


def test_a_tool_that_the_settings_call_a_shell_has_its_empty_searches_passed_over():
    call = Call(agent="a", time=0, tool="box", ok=False, target="grep -rn retry src", error="Exit code 1")
    assert not teaches_nothing(call)
    assert teaches_nothing(call, CallRules(roles={"box": "shell"}))
