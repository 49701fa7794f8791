"""The named sequences of tool calls: each found, each nearly missed, alone and with another run between."""

import json

import pytest

from tests.driver import Driver


def call(tool, target="a.py", ok=True, **fields):
    return {"type": "tool_call", "tool": tool, "target": target, "ok": ok, **fields}


def api(tool="lookup", result="same", **args):
    return call(tool, None, args=args, result=result)


def refused(error="no such order", **args):
    return call("refund", None, False, args=args, error=error)


READ, EDIT, GREP, TASK = call("Read"), call("Edit"), call("Grep", "src"), call("Task", None)
PASS, FAIL = call("Bash", "pytest"), call("Bash", "pytest", False)
A, B, C, D, E = (api(q=letter) for letter in "abcde")

CASES = {
    "read_edit_test": (
        [READ, EDIT, PASS],
        [[READ, EDIT, FAIL], [READ, EDIT, call("Bash", ok=None)], [EDIT, READ, PASS]],
    ),
    "search_read_edit": ([GREP, READ, EDIT], [[READ, GREP, EDIT], [GREP, READ, call("Edit", ok=False)]]),
    "read_delegate_edit": ([READ, TASK, EDIT], [[TASK, READ, EDIT], [READ, TASK, READ]]),
    "repeated_read": (
        [READ, call("Edit", "b.py"), READ, GREP, READ, READ],
        [
            [READ, READ],
            [READ, READ, EDIT, READ, READ],
            [READ, READ, call("Read", "b.py")],
            [call("Read", args={"offset": offset, "limit": 50}) for offset in (0, 50, 100)],
            [call("Read", result=text) for text in "xyz"],
            [call("Read", args="[REDACTED]")] * 3,
        ],
    ),
    "build_before_edit": ([FAIL, FAIL, FAIL, EDIT], [[FAIL, EDIT], [FAIL, PASS, EDIT], [FAIL, FAIL, READ]]),
    "edit_test_loop": ([EDIT, FAIL] * 4, [[EDIT, FAIL, EDIT, PASS], [FAIL, EDIT, FAIL], [EDIT, FAIL, EDIT]]),
    "stuck_loop": (
        [A, B, C, D] * 5,
        [
            [A, A, B, A, A],
            ([A, B, C, D] * 3)[:-1],
            [A, B, C, D, E] * 3,
            [api(result=state, job=1) for state in ("10%", "40%", "90%")],
            [api(q=1, result=None)] * 3,
            [call("lookup", result="same")] * 3,
            [call("lookup", result="same", args="<redacted>")] * 3,
            [api(q="***")] * 3,
            [api(body={"text": ["[REDACTED]"]})] * 3,
            [api(result="[hidden]", q=1)] * 3,
        ],
    ),
    "repeated_failure": (
        [refused(id=1), A, refused(id=1), B, C, refused(id=1), D, refused(id=1)],
        [
            [refused(id=1), A, refused(id=1)],
            [refused(id=number) for number in (1, 2, 3)],
            [refused(error, id=1) for error in ("x", "y", "x")],
            [call("refund", None, False, error="no such order")] * 3,
        ],
    ),
}


def fed(*runs, **settings):
    """The runs take turns, call by call."""
    driver = Driver(**settings)
    for place in range(max(map(len, runs))):
        for number, calls in enumerate(runs):
            if place < len(calls):
                driver.send(**calls[place], run_id=f"r{number}")
    return driver


def found(driver, name):
    return next((each for each in driver.agent()["sequence_patterns"] if each["name"] == name), None)


@pytest.mark.parametrize("name", CASES)
def test_it_is_found_once_for_a_stretch(name):
    calls, misses = CASES[name]
    assert found(fed(calls), name)["frequency"] == 1
    among_others = found(fed(misses[0], calls, misses[1]), name)
    assert (among_others["frequency"], among_others["examples"]) == (1, ["r1"])


@pytest.mark.parametrize(
    ("name", "calls"), [(name, miss) for name, (_, misses) in CASES.items() for miss in misses]
)
def test_a_near_miss_is_not(name, calls):
    assert found(fed(calls), name) is None
    assert found(fed(calls, calls), name) is None


@pytest.mark.parametrize("name", CASES)
def test_calls_of_different_runs_or_of_none_make_no_sequence(name):
    calls = CASES[name][0]
    assert found(fed(*([each] for each in calls)), name) is None
    driver = Driver()
    for each in calls:
        driver.send(**each)
    assert found(driver, name) is None


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_cycles_of_each_length_and_a_second_stretch(length):
    cycle = [A, B, C, D][:length]
    assert found(fed(cycle * 3 + [E] + cycle * 4), "stuck_loop")["frequency"] == 2


def test_key_order_makes_no_difference():
    orders = [{"a": 1, "b": {"x": 1, "y": 2}}, {"b": {"y": 2, "x": 1}, "a": 1}]
    calls = [call("lookup", args=args, result=args) for args in orders]
    calls.append(call("lookup", args=json.dumps(orders[1], indent=1), result=orders[0]))
    assert found(fed(calls), "stuck_loop")["frequency"] == 1


def test_other_names_for_the_same_tools():
    reads = [call(tool, None, args={"path": "a.py"}) for tool in ("read_file", "mcp__fs__read_file", "peek")]
    assert found(fed(reads), "repeated_read") is None
    assert found(fed(reads, calls={"roles": {"peek": "read"}}), "repeated_read")["frequency"] == 1


@pytest.mark.parametrize(
    ("name", "calls", "tokens"),
    [
        ("repeated_read", [READ] * 4, 3_000),
        ("build_before_edit", [FAIL, FAIL, EDIT], 800),
        ("edit_test_loop", [EDIT, FAIL] * 3, 4_500),
        ("read_edit_test", [READ, EDIT, PASS], 1_500),
        ("search_read_edit", [GREP, READ, EDIT], 1_800),
        ("read_delegate_edit", [READ, TASK, EDIT], 2_500),
    ],
)
def test_tokens_are_estimated_where_the_calls_report_none(name, calls, tokens):
    sequence = found(fed(calls), name)
    assert (sequence["tokens"], sequence["estimated"]) == (tokens, True)


def test_a_wasted_call_is_booked_once():
    driver = fed([refused(id=1) | {"tokens": 100}] * 5)
    assert driver.agent()["sequences"] == {
        "repeated_read": 0,
        "build_before_edit": 0,
        "edit_test_loop": 0,
        "stuck_loop": 1,
        "repeated_failure": 1,
    }
    assert sum(each["tokens"] or 0 for each in driver.agent()["sequence_patterns"]) == 400


def edit(old, new):
    return call("Edit", args={"old_string": old, "new_string": new})


@pytest.mark.parametrize(
    ("calls", "efficiency"),
    [
        ([READ, EDIT, PASS, READ], 1),
        ([READ, EDIT, FAIL, PASS], 0.75),
        ([READ, READ, A, A], 0.5),
        ([A, EDIT, A, B], 1),
        ([edit("x", "y"), edit("p", "q"), edit("y", "x"), PASS], 0.75),
        ([*(call("Write", args={"content": text}) for text in ("one", "two", "one")), PASS], 0.75),
        ([call("Read", ok=None)], None),
    ],
)
def test_efficiency(calls, efficiency):
    assert fed(calls).agent()["efficiency"] == efficiency
