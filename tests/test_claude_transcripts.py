"""Claude Code's transcripts as turns and calls."""

import copy
import gzip
import json
import random

import pytest

from tests.claude_lines import (
    USAGE,
    answer,
    assistant,
    call,
    fields,
    folded,
    result,
    session,
    translated,
    use,
    user,
)
from tests.driver import START
from trackrecord.inputs.checking import BadRecordError, check
from trackrecord.inputs.claude_code.transcripts import is_transcript
from trackrecord.inputs.translation import Notes

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
API_ERROR = answer("e1", "API Error: 529 Overloaded", model="<synthetic>", isApiErrorMessage=True)
TWO_TURNS = session(
    user("fix it"),
    *call("t1", "Read", {"file_path": "/a.py"}, "x = 1"),
    *call("t2", "Edit", {"file_path": "/a.py", "old_string": "1", "new_string": "2"}),
    *call("t3", "Bash", {"command": "pytest"}),
    answer("m1"),
    user([{"type": "text", "text": "again"}]),
    *call("t4", "Bash", {"command": "make"}, [{"type": "text", "text": "Exit code 2"}], is_error=True),
    answer("m2"),
)


def sample(real_data, name):
    return [json.loads(line) for line in (real_data / "native/claude-code" / name).read_bytes().splitlines()]


def sequences(*lines):
    found = folded(translated(session(user("go"), *lines, answer("end")))).agent("shop")["sequences"]
    return {name: count for name, count in found.items() if count}


def test_the_recorded_session(real_data):
    lines, notes = sample(real_data, "main.jsonl"), Notes()
    assert all(map(is_transcript, lines))
    events = translated(lines, notes=notes)
    agent = folded(events).agent("workspace")
    assert [agent[name] for name in ("outcomes", "tool_calls", "tool_errors", "failures")] == [5, 10, 2, 0]
    assert notes["output tokens"] == 1_480
    # 9 + 5,061 + 12,834 + 8, and 12 + 558 + 17,895 + 1.
    assert fields(events, "tokens", "model_version")[0] == (36_378, "claude-haiku-4-5-20251001")
    assert "Hello, World" not in json.dumps(events)


def test_the_recorded_subagent(real_data):
    assert fields(translated(sample(real_data, "subagent.jsonl")), "agent", "run_id", "tokens") == [
        ("workspace/subagent", "c45af7b1-cb7c-4e51-93db-8cbb250a877a/af1ff21", 880)
    ]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"type": "summary", "summary": "A fix", "leafUuid": "u1"}, True),
        ({"type": "queue-operation", "operation": "enqueue", "sessionId": "s"}, True),
        ({"type": "not-yet-invented", "parentUuid": None, "status": "x"}, True),
        ({"agentType": "Explore", "description": "look"}, True),
        ({"agent": "a", "success": True, "sessionId": "s"}, False),
        ({"type": "task_outcome", "sessionId": "s", "parentUuid": "p"}, False),
        ({"type": "user", "sessionId": "s", "success": True}, False),
        ({"agentType": "planner", "Success": True}, False),
        ({"type": ["user"]}, False),
        ({"resourceSpans": []}, False),
        ([], False),
    ],
)
def test_which_lines_are_a_transcripts(document, expected):
    assert is_transcript(document) is expected


def test_each_turn_is_an_outcome_of_the_session():
    events = translated(TWO_TURNS)
    assert fields(events, "agent", "run_id", "status", "tokens", "measures", "duration_s") == [
        ("shop", "s1", "unknown", 1_300, {"output_tokens": 16}, 7),
        ("shop", "s1", "unknown", 650, {"output_tokens": 8}, 3),
    ]
    assert fields(events, "id", "target", "ok", "error", "continues", kind="tool_call") == [
        ("t1", "/a.py", True, None, True),
        ("t2", "/a.py", True, None, True),
        ("t3", "pytest", True, None, True),
        ("t4", "make", False, "Exit code 2", True),
    ]


def test_feedback_on_the_session_judges_its_last_turn():
    driver = folded(translated(session(user("a"), API_ERROR, user("b"), answer("m1"))))
    driver.send(agent="shop", type="feedback", run_id="s1", kind="eval", success=True, time=START + 60)
    assert (driver.agent("shop")["successes"], driver.agent("shop")["failures"]) == (1, 1)


def test_a_message_counts_once_at_its_last_usage_even_around_a_result():
    later = assistant("m1", {"type": "text", "text": "So."}, usage=USAGE | {"output_tokens": 90})
    lines = session(user("go"), use("t1", "Read", {}, "m1"), result("t1", ""), later)
    assert fields(translated(lines), "tokens", "measures") == [(411, {"output_tokens": 90})]


def test_what_is_no_prompt_begins_no_turn():
    lines = session(
        user("go"),
        *call("t1", "Read", {}),
        user("The story so far", isCompactSummary=True),
        user("Stop hook feedback: go on", isMeta=True),
        user("<task-notification>done</task-notification>"),
        user("<command-name>/cost</command-name>"),
        user("<local-command-stdout>$1</local-command-stdout>"),
        answer("m1"),
        user("<bash-input>ls</bash-input>"),
        user("<bash-stdout>a</bash-stdout>"),
        answer("x", "No response requested.", model="<synthetic>"),
        user("never answered"),
    )
    assert fields(translated(lines), "tokens", "model_version") == [(650, "m1")]


@pytest.mark.parametrize(
    "prompt",
    ["<command-message>review</command-message>", "<task-notification>done", [{"type": "image"}]],
)
def test_whatever_gets_an_answer_begins_a_turn(prompt):
    lines = session(user("go"), answer("m1"), user(prompt), user("Review it", isMeta=True), answer("m2"))
    assert fields(translated(lines), "tokens") == [(325,), (325,)]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([API_ERROR], ("exception", "API Error: 529 Overloaded", None, None)),
        ([answer("m1"), API_ERROR], ("exception", "API Error: 529 Overloaded", "m1", 325)),
        ([API_ERROR, answer("m1")], ("unknown", None, "m1", 325)),
        ([user("[Request interrupted by user]")], ("cancelled", None, None, None)),
        (
            [*call("t", "Bash", {}, REFUSED, True), user("[Request interrupted by user for tool use]")],
            ("cancelled", None, "m1", 325),
        ),
    ],
)
def test_how_a_turn_ends(lines, expected):
    events = translated(session(user("go"), *lines))
    assert fields(events, "status", "error", "model_version", "tokens") == [expected]


@pytest.mark.parametrize(
    ("error", "extra", "ok"),
    [
        (REFUSED, {}, None),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, None),
        ("<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>", {}, None),
        ("Permission to use Bash with command rm -r x has been denied.", {}, None),
        ("Exit code 137\n[Request interrupted by user for tool use]", {}, None),
        ("Not on a Friday", {"toolDenialKind": "permission-rule"}, None),
        ("Exit code 1\ngrep: Sibling tool call errored", {}, False),
        ("Exit code 1\nPermission denied", {}, False),
    ],
)
def test_a_call_that_did_not_run_is_no_failure(error, extra, ok):
    events = translated(session(user("go"), *call("t", "Bash", {"command": "x"}, error, True, **extra)))
    assert fields(events, "ok", kind="tool_call") == [(ok,)]


def thrice(make):
    return [line for number in range(3) for line in make(f"t{number}")]


def test_a_loop_is_found_whatever_its_captions():
    lines = thrice(lambda n: call(n, "Bash", {"command": "make", "description": n}, "Exit code 2", True))
    assert sequences(*lines) == {"stuck_loop": 1, "repeated_failure": 1}


def test_polling_and_dropped_calls_are_no_loop():
    assert sequences(*thrice(lambda n: call(n, "Bash", {"command": "status"}, n))) == {}
    dropped = thrice(lambda n: call(n, "Read", {"file_path": "/a"}, "Sibling tool call errored", True))
    assert sequences(*dropped) == {}


def test_a_read_repeats_through_reminders_and_the_note_that_nothing_changed():
    said = {
        "t0": "x",
        "t1": "x\n<system-reminder>Hi</system-reminder>",
        "t2": "File unchanged since last read.",
    }
    lines = thrice(lambda n: call(n, "Read", {"file_path": "/a"}, said[n]))
    assert sequences(*lines) == {"repeated_read": 1, "stuck_loop": 1}
    assert sequences(*thrice(lambda n: call(n, "Read", {"file_path": "/a", "offset": n}, "x"))) == {}


def test_sequences_stay_within_a_turn():
    assert sequences(*thrice(lambda n: [*call(n, "Bash", {"command": "ls"}), answer(n), user("again")])) == {}
    patterns = folded(translated(TWO_TURNS)).agent("shop")["sequence_patterns"]
    assert "read_edit_test" in json.dumps(patterns)


def test_a_file_sent_as_it_grows_gives_what_the_whole_gives():
    whole = translated(TWO_TURNS)
    for end in range(len(TWO_TURNS)):
        part = translated(TWO_TURNS[:end])
        assert part == whole[: len(part)]


def test_a_turn_under_way_waits_for_a_day():
    lines, notes = session(user("go"), use("t1", "Bash", {})), Notes()
    assert translated(lines, notes=notes) == []
    assert notes == {"turns still under way": 1, "output tokens": 4}
    events = translated(lines, now=START + 90_000)
    assert (fields(events, "ok", kind="tool_call"), fields(events, "tokens")) == ([(None,)], [(325,)])


def test_resumed_and_forked_sessions_count_nothing_twice():
    renumbered = [line | {"sessionId": "s2", "uuid": f"new-{line['uuid']}"} for line in TWO_TURNS]
    fork = [line | {"forkedFrom": {"sessionId": "s1"}} for line in renumbered]
    assert translated(fork) == translated(TWO_TURNS + TWO_TURNS) == translated(TWO_TURNS)
    more = session(user("more"), answer("m3"), sessionId="s2")
    agent = folded(translated(TWO_TURNS), translated(renumbered + more)).agent("shop")
    assert (agent["outcomes"], agent["tool_calls"], agent["tokens"]) == (3, 4, 2_275)


@pytest.mark.parametrize("time", [None, "2020-01-01T00:00:00Z", "soon", "9999-01-01T00:00:00Z"])
def test_times_rise_whatever_the_lines_say(time):
    lines = TWO_TURNS[:3] + [line | {"timestamp": time} for line in TWO_TURNS[3:]]
    times = [event["time"] - START for event in translated(lines)]
    assert times == pytest.approx([2, 2.001, 2.002, 2.003, 2.004, 2.005], abs=1e-5)


def test_no_time_is_made_up():
    events = translated([line | {"timestamp": None} for line in TWO_TURNS])
    assert fields(events, "time", "duration_s") == [(None, None)] * 2


def test_events_are_small_and_hold_no_prompt_contents_or_secret():
    private, key = "private words " * 80_000, "ghp_" + "a1B2" * 9
    lines = session(
        user(private),
        *call("t1", "Write", {"file_path": "/a", "content": private}, private),
        *call(
            "t2", "Bash", {"command": f"GH={key} cat > a <<E\n{private}"}, f"{key} {'. ' * 9_000}End", True
        ),
        *call("t3", "Edit", {}, f"<tool_use_error>Not found.\nString: {private}</tool_use_error>", True),
        answer("m1", private),
    )
    events = translated(lines)
    sent = json.dumps(events)
    assert (len(sent) < 4_000, "private" in sent, key in sent) == (True, False, False)
    assert (events[1]["error"][-3:], events[2]["error"]) == ("End", "Not found.")


@pytest.mark.parametrize(
    ("cwd", "path", "agent"),
    [
        ("/home/ann/my.shop/src", "projects/-home-ann-my-shop/s1.jsonl", "my.shop"),
        ("C:\\Users\\ann\\shop\\src", "projects\\C--Users-ann-shop\\s1.jsonl", "shop"),
        ("/home/ann/shop/.claude/worktrees/brave-owl", "s1.jsonl", "shop"),
        ("/", "s1.jsonl", "claude-code"),
    ],
)
def test_the_agent_is_the_projects_folder(cwd, path, agent):
    lines = session(user("go", cwd=cwd), answer("m1", cwd="/tmp" if cwd != "/" else cwd))
    assert fields(translated(lines, path), "agent") == [(agent,)]


def test_settings_name_the_agent_and_its_version():
    names = {"agent": "a", "model_version": "m", "prompt_version": "p", "system_version": "s"}
    assert fields(translated(TWO_TURNS, **names), *names)[0] == ("a", "m", "p", "s")


def test_a_subagent_is_named_by_its_type(tmp_path):
    side = {"isSidechain": True, "agentId": "a7"}
    lines = session(
        user("go"), user("look", **side), answer("m1", attributionAgent="Plan", **side), answer("m2")
    )
    assert sorted(fields(translated(lines), "agent", "run_id")) == [("shop", "s1"), ("shop/Plan", "s1/a7")]
    (tmp_path / "agent-a7.meta.json").write_text('{"agentType": "Explore"}')
    events = translated(session(user("look"), answer("m1"), **side), tmp_path / "agent-a7.jsonl")
    assert fields(events, "agent") == [("shop/Explore",)]


def test_what_overflows_is_still_counted():
    waiting = translated(session(user("go"), *(use(f"t{n}", "Read", {}) for n in range(230))))
    assert fields(waiting, "id", kind="tool_call") == [(f"t{n}",) for n in range(30)]
    many = [line for n in range(100) for line in session(user("go"), answer(f"m{n}"), sessionId=f"s{n}")]
    assert len(translated(many)) == 100


ODD = [
    None,
    True,
    -1,
    1e308,
    float("nan"),
    10**400,
    "",
    " ",
    "x" * 1_500,
    "\ud83d",
    [],
    [None],
    {},
    {"a": []},
]


def mutated(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        value = copy.copy(value)
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key = "message" if "message" in keys and rng.random() < 0.5 else rng.choice(keys)
        value[key] = mutated(value[key], rng)
        return value
    return rng.choice(ODD)


def test_mutated_lines_give_valid_events_in_order_or_refusals():
    rng, checked = random.Random(8), 0
    whole = TWO_TURNS + session(user("go"), API_ERROR, isSidechain=True, agentId="a", sessionId="s2")
    for _ in range(400):
        lines = [mutated(line, rng) if rng.random() < 0.4 else line for line in whole]
        assert {is_transcript(line) for line in lines} <= {True, False}
        if rng.random() < 0.3:
            rng.shuffle(lines)
        last = {}
        for event in translated([line for line in lines if isinstance(line, dict)], now=START + 1e6):
            if not isinstance(event, BadRecordError):
                body = check(json.loads(json.dumps(event)), event["type"])
                assert "time" not in event or body.time > last.get(body.run_id, -1)
                last[body.run_id] = body.time
                checked += 1
    assert checked > 1_500


def spent(output, **more):
    return {"input_tokens": 10 * output, "output_tokens": output, **more}


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("side_file", ["s1/subagents/agent-aside.jsonl", "agent-aside.jsonl"])
def test_what_a_side_question_copies_from_its_parent_counts_in_the_parent_alone(
    tmp_path, side_file, renumbered
):
    history = [user("List them"), *call("t1", "Bash", {"command": "ls"}), answer("m2")]
    side = session(
        *history, user("And a.py?"), answer("m3", usage=spent(5)), isSidechain=True, agentId="aside"
    )
    if renumbered:
        side = [line | {"uuid": f"copy-{line['uuid']}"} for line in side]
    assert fields(translated(side, tmp_path / side_file), "tokens") == [(650,), (55,)], "no parent is there"

    # The parent's lines of progress quote the subagent's own messages.
    progress = {"type": "progress", "data": {"message": side[-1]}}
    (tmp_path / "s1.jsonl").write_text("\r\n".join(map(json.dumps, [*session(*history), progress])))
    events = translated(side, tmp_path / side_file)
    assert [(event["type"], event["tokens"]) for event in events] == [("task_outcome", 55)]


@pytest.mark.parametrize(
    ("iterations", "tokens", "output"),
    [
        ([spent(1, type="message"), spent(70, type="advisor_message"), spent(3, type="message")], 814, 74),
        ([spent(100, type="compaction"), spent(4, type="message")], 1_144, 104),
        ([spent(4, type="message")], 44, 4),
        ([], 44, 4),
        ("odd", 44, 4),
    ],
)
def test_the_tokens_of_an_advisor_or_a_compaction_count_once(iterations, tokens, output):
    line = answer("m1", usage=spent(4, iterations=iterations))
    events = translated(session(user("Plan it"), line, line))
    assert fields(events, "tokens", "measures") == [(tokens, {"output_tokens": output})]


@pytest.mark.parametrize("damage", [lambda data: data[:-6], lambda data: data[:10] + b"\xff" * 20])
def test_a_damaged_parent_does_not_cost_its_subagent(tmp_path, damage):
    side = session(user("And a.py?"), answer("m3", usage=spent(5)), isSidechain=True, agentId="aside")
    side = [line | {"uuid": f"own-{line['uuid']}"} for line in side]
    parent = "\n".join(map(json.dumps, session(user("List them"), answer("m2"))))
    (tmp_path / "s1.jsonl.gz").write_bytes(damage(gzip.compress(parent.encode())))
    assert fields(translated(side, tmp_path / "agent-aside.jsonl"), "tokens") == [(55,)]
