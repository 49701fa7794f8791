"""Claude Code's hooks as events, and the command that publishes them."""

import json
import random
import socket
import subprocess

import pytest

from tests.claude_lines import answer, call, fields, folded, session, translated, user
from tests.deployment import TRACKRECORD, clean_environment, trackrecord, write_events
from tests.driver import START
from tests.test_claude_transcripts import mutated
from trackrecord.inputs.checking import BadRecordError, check
from trackrecord.inputs.claude_code.hooks import hook_events
from trackrecord.inputs.claude_code.transcripts import last_model
from trackrecord.schemas.input_settings import ClaudeCodeSettings

MAKE = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "t1"}


def hook(kind, **more):
    path = "/nowhere/projects/-home-ann-shop/s1.jsonl"
    common = {"session_id": "s1", "cwd": "/home/ann/shop/src", "transcript_path": path}
    return {"hook_event_name": kind, **common, **more}


def events_of(*hooks, **settings):
    named = ClaudeCodeSettings(**settings)
    return [event for n, one in enumerate(hooks) for event in hook_events(one, named, START + n)]


@pytest.mark.parametrize(
    ("kind", "more", "ok", "error"),
    [
        ("PostToolUse", {"tool_response": {"stdout": "", "interrupted": False}}, True, None),
        ("PostToolUse", {"tool_response": {"interrupted": True}}, None, None),
        ("PostToolUse", {"tool_response": {"isError": True, "content": "No row"}}, False, "No row"),
        ("PostToolUseFailure", {"error": "Exit code 2"}, False, "Exit code 2"),
        ("PostToolUseFailure", {"error": "Stopped", "is_interrupt": True}, None, None),
        ("PostToolUseFailure", {"error": "Sibling tool call errored"}, None, None),
        ("PermissionDenied", {}, None, None),
    ],
)
def test_how_a_call_went(kind, more, ok, error):
    events = events_of(hook(kind, **MAKE, **more))
    assert fields(events, "agent", "run_id", "id", "time", "ok", "error", kind="tool_call") == [
        ("shop", "s1", "t1", START, ok, error)
    ]


def test_stops_end_runs():
    events = events_of(
        hook("Stop", agent_type="reviewer", last_assistant_message="Done."),
        hook("SubagentStop", agent_id="a7", agent_type="Explore"),
        hook("StopFailure", error="rate_limit", error_details="429"),
        prompt_version="p1",
    )
    assert fields(events, "agent", "run_id", "status", "error", "prompt_version") == [
        ("shop", "s1", "unknown", None, "p1"),
        ("shop/Explore", "s1/a7", "unknown", None, "p1"),
        ("shop", "s1", "exception", "rate_limit: 429", "p1"),
    ]


def test_what_is_ignored():
    chore = hook("SubagentStop", agent_id="a7", agent_type="")
    again = hook("Stop", stop_hook_active=True)
    assert events_of(hook("PreToolUse", **MAKE), {"hook_event_name": "NotYetInvented"}, chore, again) == []


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "not a JSON object"),
        ({}, "hook_event_name: is missing"),
        (hook("Stop", session_id=7), "session_id: should be a name"),
        (hook("PostToolUse"), "tool_name: is missing"),
    ],
)
def test_a_malformed_hook_is_refused(document, message):
    with pytest.raises(BadRecordError, match=message):
        events_of(document)


def test_a_subagents_call_is_the_same_as_in_its_transcript():
    lines = session(user("go"), *call("t1", "Bash", {"command": "make"}), isSidechain=True, agentId="a7")
    written = translated([line | {"attributionAgent": "Plan"} for line in lines])
    hooked = events_of(hook("PostToolUse", **MAKE, agent_id="a7", agent_type="Plan"))
    names = ("agent", "run_id", "id", "target", "args")
    assert fields(hooked, *names, kind="tool_call") == fields(written, *names, kind="tool_call") != []


def test_a_loop_in_a_later_turn_alerts_although_the_timings_differ():
    glob = {"tool_name": "Glob", "tool_input": {"pattern": "*.py"}}
    calls = [
        hook("PostToolUse", **glob, tool_use_id=f"t{n}", tool_response={"filenames": [], "durationMs": n})
        for n in range(3)
    ]
    driver = folded(events_of(hook("Stop"), *calls, hook("Stop")))
    assert [(page.kind, page.state) for page in driver.pages()] == [
        ("tool_loop", "firing"),
        ("tool_loop", "resolved"),
    ]


def test_the_note_that_a_file_has_not_changed_is_a_repeated_read():
    read = {"tool_name": "Read", "tool_input": {"file_path": "/a"}}
    kinds = ("text", "file_unchanged", "file_unchanged")
    events = events_of(*(hook("PostToolUse", **read, tool_response={"type": kind}) for kind in kinds))
    assert folded(events).agent("shop")["sequences"]["repeated_read"] == 1


def test_mutated_hooks_give_valid_events_or_refusals():
    rng, counts = random.Random(8), {"taken": 0, "refused": 0}
    more = MAKE | {"tool_response": {"content": "x"}, "error": "e", "duration_ms": 5, "model": "m"}
    for _ in range(1_000):
        kind = rng.choice(["PostToolUse", "PostToolUseFailure", "SubagentStop", "StopFailure"])
        try:
            events = events_of(mutated(hook(kind, **more, agent_id="a", agent_type="b"), rng))
        except BadRecordError:
            counts["refused"] += 1
        else:
            counts["taken"] += len([check(json.loads(json.dumps(event)), event["type"]) for event in events])
    assert min(counts.values()) > 100


def test_the_model_is_that_of_the_last_real_answer(tmp_path):
    lines = session(
        user("x" * 3_000_000),
        answer("1", model="old"),
        answer("2", model="new"),
        answer("3", model="small", isSidechain=True),
        answer("4", model="<synthetic>"),
    )
    path = write_events(tmp_path / "s1.jsonl", lines)
    with path.open("a") as file:
        file.write('{"message": {"model": "half-writ')
    assert (last_model(path, of_subagent=False), last_model(path, of_subagent=True)) == ("new", "small")
    assert last_model(tmp_path, of_subagent=False) == last_model(tmp_path / "none", of_subagent=False) == ""


@pytest.mark.parametrize(
    ("args", "stdin", "message"),
    [
        (["hook", "--brokr", "x"], "{}", "unrecognized arguments"),
        (["--prefix", "p", "hook"], "{}", "invalid choice"),
        (["hook", "--timeout", "nan"], "{}", "--timeout"),
        (["hook", "--set", "partitions=none"], "{}", "partitions"),
        (["hook", "--config", "/nowhere/t.toml"], "{}", "No such file"),
        (["hook", "--agent", "a" * 201], "{}", "agent"),
        (["hook"], "", "not JSON"),
        (["hook"], "[" * 100_000, "not JSON"),
        (["hook"], "{}", "hook_event_name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_command_fails_with_status_1_and_no_output(args, stdin, message):
    done = trackrecord(*args, stdin=stdin, status=1)
    assert (done.stdout, message in done.stderr) == ("", True)


@pytest.fixture
def silent_broker():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_an_ignored_hook_needs_no_broker(silent_broker):
    done = trackrecord("hook", "--broker", silent_broker, stdin=json.dumps(hook("SessionStart")))
    assert done.stdout + done.stderr == ""


def test_the_command_gives_up_on_a_broker_that_never_answers(silent_broker):
    done = subprocess.run(
        [*TRACKRECORD, "hook", "--broker", silent_broker, "--timeout", "1"],
        input=json.dumps(hook("Stop")),
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (done.returncode, done.stdout, "gave up after 1 s" in done.stderr) == (1, "", True)


def test_the_command_publishes_to_kafka(deployment, tmp_path):
    path = write_events(tmp_path / "s1.jsonl", session(user("go"), answer("1", model="m9")))
    env = deployment.env | {"CLAUDE_PROJECT_DIR": "/home/ann/till"}
    for document in hook("PostToolUse", **MAKE), hook("Stop", transcript_path=str(path)):
        # In this process, a timeout would end the whole test run.
        done = trackrecord(
            "hook", "--prompt-version", "p1", "--timeout", 600, stdin=json.dumps(document), env=env
        )
        assert done.stdout + done.stderr == ""
    events = deployment.outputs(deployment.topics.outcomes)
    assert fields(events, "agent", "id", kind="tool_call") == [("till", "t1")]
    assert fields(events, "agent", "model_version", "prompt_version") == [("till", "m9", "p1")]
