"""ATIF trajectories, and the folders of Harbor's trials around them."""

import gzip
import json

import pytest

from tests.agent_files import Read, write
from trackrecord.cli.main import main
from trackrecord.inputs.trial_folders import once_each


def step(command="ls", content="a.py", tokens=10, result=None, **fields):
    return {
        "step_id": 1,
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": "c1", "function_name": "bash", "arguments": {"command": command}}],
        "observation": {"results": [{"source_call_id": "c1", "content": content, **(result or {})}]},
        "metrics": {"prompt_tokens": tokens, "cached_tokens": 5, "completion_tokens": 1, "cost_usd": 0.25},
    } | fields


def trajectory(*steps, **fields):
    agent = {"name": "coder", "version": "2.0", "model_name": "m1"}
    return {"schema_version": "ATIF-v1.6", "session_id": "s1", "agent": agent, "steps": steps} | fields


def delegating(**reference):
    return step("delegate", result={"subagent_trajectory_ref": [reference]})


def trial(job, task="t1", rewards=None, exception=None, steps=None, **fields):
    folder = job / f"{task}__abc"
    result = {
        "id": f"{job.name}-{task}",
        "task_name": task,
        "trial_name": folder.name,
        "source": "bench",
        "agent_info": {"name": "coder", "version": "2.0", "model_info": {"name": "m1"}},
        "verifier_result": rewards and {"rewards": rewards},
        "exception_info": exception and {"exception_type": exception, "exception_message": "why"},
        "agent_execution": {"started_at": "2026-03-04T12:00:00Z", "finished_at": "2026-03-04T12:00:30Z"},
    }
    write(folder / "result.json", result | fields)
    write(folder / "config.json", {"agent": {"name": "coder"}})
    (folder / "trial.log").touch()
    if steps:
        write(folder / "agent/trajectory.json", trajectory(*steps))
    write(job / "result.json", {"id": "j", "n_total_trials": 1, "stats": {}})
    return folder


@pytest.mark.parametrize("version", [f"ATIF-v1.{minor}" for minor in (0, 5, 8, 9)] + [None])
def test_a_trajectory_is_one_run_and_finishing_is_no_verdict(tmp_path, version):
    steps = (
        step(timestamp="2026-03-04T12:00:00Z"),
        step("finish", tokens="10", timestamp="2026-03-04T12:00:09Z"),
    )
    found = Read(write(tmp_path / "t.json", trajectory(*steps, schema_version=version, extra={"task_id": 7})))
    names = (
        "agent",
        "status",
        "run_id",
        "model_version",
        "system_version",
        "tokens",
        "cost_usd",
        "duration_s",
    )
    assert found.runs(*names) == [("coder", "unknown", "s1", "m1", "2.0", 22, 0.5, 9)]
    assert [str(task) for task in found.runs("task_id")] == ["7"]
    assert found.calls("target", "ok") == [("ls", True), ("finish", True)]
    assert len(set(found.calls("id"))) == 2


@pytest.mark.parametrize(
    ("given", "ok"),
    [
        (step(result={"extra": {"tool_result_is_error": True}}), False),
        (step(result={"extra": {"error": "gone"}}), False),
        (step(extra={"metadata": {"is_error": True}}), False),
        (step(extra={"tool_call_details": {"c1": {"metadata": {"exit_code": 2}}}}), False),
        (step(content="<returncode>1</returncode>\n<output>no</output>"), False),
        (step(content='{"returncode": 1, "output": "no"}'), False),
        (step(content="no\n[Command finished with exit code 1]"), False),
        (step(content=[{"type": "text", "text": "Error: rate limit"}]), False),
        (step(content="Error: a line of a log", result={"extra": {"is_error": False}}), True),
        (step(content="log:\nError: old"), True),
        (step(observation=None), None),
    ],
)
def test_a_call_failed_if_its_agent_or_its_text_says_so(tmp_path, given, ok):
    found = Read(write(tmp_path / "t.json", trajectory(given)))
    assert found.calls("ok") == [ok]
    assert bool(found.calls("error")[0]) == (ok is False)


@pytest.mark.parametrize(("batch", "oks"), [(1, [False]), (2, [True, True])])
def test_a_screen_is_blamed_only_on_keystrokes_that_had_it_alone(tmp_path, batch, oks):
    keys = [{"function_name": "bash_command", "arguments": {"keystrokes": "mk\n"}}] * batch
    screen = {"results": [{"content": "$ mk\nbash: mk: command not found\n$"}]}
    found = Read(write(tmp_path / "t.json", trajectory(step(tool_calls=keys, observation=screen))))
    assert found.calls("target", "ok") == [("mk", ok) for ok in oks]


@pytest.mark.parametrize("totals", [None, {"total_prompt_tokens": 1_000}, {"total_prompt_tokens": 1_110}])
def test_continuations_and_subagents_count_once_in_their_run(tmp_path, totals):
    first = trajectory(delegating(trajectory_path="sub/a.json"), continued_trajectory_ref="/logs/a.json")
    copied = step("delegate", is_copied_context=True)
    write(tmp_path / "z.json", first)
    write(tmp_path / "sub/a.json", trajectory(copied, step("grep", tokens=100)))
    write(tmp_path / "a.json", trajectory(copied, step("make", tokens=1_000), final_metrics=totals))
    for found in (Read(tmp_path), Read(tmp_path / "z.json")):
        assert found.runs("tokens") == [1_113]
        assert found.calls("run_id", "target") == [("s1", "delegate"), ("s1/1", "grep"), ("s1", "make")]


def test_an_embedded_subagent_is_not_read_from_its_file_too(tmp_path):
    child = trajectory(step("grep"), trajectory_id="kid")
    parent = trajectory(delegating(trajectory_id="kid", trajectory_path="x"), subagent_trajectories=[child])
    found = Read(write(tmp_path / "t.json", parent))
    assert (found.runs("tokens"), found.calls("target"), found.warnings) == ([22], ["delegate", "grep"], [])


@pytest.mark.parametrize("reference", ["../other.json", "s3://bucket/x.json", "link.json", "gone.json"])
def test_a_reference_out_of_the_folder_is_not_followed_and_is_told(tmp_path, reference):
    path = write(tmp_path / "in/t.json", trajectory(step(), continued_trajectory_ref=reference))
    (tmp_path / "in/link.json").symlink_to(write(tmp_path / "other.json", trajectory(step("make"))))
    found = Read(path)
    assert (found.calls("target"), len(found.warnings)) == (["ls"], 1)


def test_trajectories_that_continue_each_other_in_a_circle_count_once(tmp_path):
    for own, other in ("ab", "ba"):
        write(tmp_path / f"{own}.json", trajectory(step(own), continued_trajectory_ref=f"{other}.json"))
    assert Read(tmp_path).calls("target") == ["a", "b"]


def test_runs_of_one_session_in_one_file_stay_apart(tmp_path):
    found = Read(write(tmp_path / "all.jsonl", trajectory(step("a")), {"steps": 3}, trajectory(step("b"))))
    assert (len(set(found.runs("id"))), len(found.refusals)) == (2, 1)


@pytest.mark.parametrize(
    ("given", "status", "evals"),
    [
        ({"rewards": {"reward": 1.0}}, "success", None),
        ({"rewards": {"reward": "1"}}, "success", None),
        ({"rewards": {"reward": -2}}, "unknown", {"reward": -2}),
        ({"rewards": {"passed": 0}}, "failure", None),
        ({"rewards": {"reward": 0.5}}, "failure", {"reward": 0.5}),
        ({"rewards": {"reward": 1, "style": 0.2}}, "success", {"reward": 1, "style": 0.2}),
        ({"rewards": {"speed": 1, "style": 1}}, "unknown", {"speed": 1, "style": 1}),
        ({"rewards": {"reward": 1}, "exception": "AgentTimeoutError"}, "success", None),
        ({"rewards": {"reward": 0}, "exception": "AgentTimeoutError"}, "timeout", None),
        ({"rewards": {"reward": 1}, "exception": "ApiError", "reward_valid": False}, "exception", None),
        ({"exception": "VerifierTimeoutError"}, "unknown", None),
        ({"exception": "CancelledError"}, "cancelled", None),
        ({}, "unknown", None),
    ],
)
def test_the_verifier_gives_the_verdict(tmp_path, given, status, evals):
    assert Read(trial(tmp_path, **given) / "result.json").runs("status", "evals") == [(status, evals)]


def test_a_trial_is_the_same_run_by_its_result_its_trajectory_or_its_job(tmp_path):
    spent = {"n_input_tokens": 70, "n_cache_tokens": 50, "n_output_tokens": 7, "cost_usd": 2}
    folder = trial(tmp_path, rewards={"reward": 1}, steps=[step()], agent_result=spent)
    found = Read(folder / "result.json")
    names = ("run_id", "task_id", "domains", "tokens", "cost_usd", "duration_s")
    assert found.runs(*names) == [("t1__abc", "t1", ["bench"], 77, 2, 30)]
    assert found.calls("run_id") == ["t1__abc"]
    assert (
        Read(folder / "agent/trajectory.json").events == Read(tmp_path / "result.json").events == found.events
    )


def test_the_steps_of_a_trial_add_up(tmp_path):
    folder = trial(tmp_path, rewards={"reward": 1}, step_results=[{"step_name": "a"}, {"step_name": "b"}])
    for each in "ab":
        write(folder / f"steps/{each}/agent/trajectory.json", trajectory(step(each)))
    found = Read(folder / "result.json")
    assert (found.runs("tokens"), found.calls("target")) == ([22], ["a", "b"])


def test_a_broken_trajectory_does_not_cost_the_verdict(tmp_path):
    folder = trial(tmp_path, rewards={"reward": 0}, steps=[step()])
    (folder / "agent/trajectory.json").write_text('{"steps": [')
    found = Read(folder / "result.json")
    assert found.runs("status") == ["failure"]
    assert "trajectory.json cannot be read" in found.refusals[0]


def test_a_trial_under_way_waits_for_its_result(tmp_path):
    folder = trial(tmp_path, steps=[step()])
    (folder / "result.json").unlink()
    found = Read(folder / "agent/trajectory.json")
    assert (found.events, len(found.warnings)) == ([], 1)


def test_a_reward_file_judges_a_trajectory_without_a_result(tmp_path):
    (write(tmp_path / "verifier/reward.txt")).write_text("1\r\n", encoding="utf-16")
    assert Read(write(tmp_path / "agent/trajectory.json", trajectory(step()))).runs("status") == ["success"]


def test_a_job_folder_gives_only_each_trials_result(tmp_path):
    folder = trial(tmp_path / "job", steps=[step()])
    write(folder / "agent/sessions/rollout.jsonl")
    write(folder / "verifier/junit.xml")
    mine = write(tmp_path / "job/feedback.jsonl")
    files = sorted(str(path) for path in tmp_path.rglob("*") if path.is_file())
    assert once_each(files, tmp_path) == [str(mine), str(folder / "result.json")]


def test_a_loop_in_a_trajectory_without_times_is_found(tmp_path):
    path = tmp_path / "t.json"
    path.write_text(json.dumps(trajectory(*[step("make", "Error: no rule")] * 3), indent=2), "utf-8-sig")
    assert main(["replay", str(path), "--events", str(tmp_path / "out")]) == 0
    assert '"tool_loop"' in (tmp_path / "out").read_text()


def test_a_damaged_file_beside_a_trajectory_does_not_cost_it(tmp_path):
    (tmp_path / "other.json.gz").write_bytes(gzip.compress(b"{}")[:10] + b"\xff" * 20)
    read = Read(write(tmp_path / "run.json", trajectory(step())))
    assert (read.runs("tokens"), read.refusals) == ([11], [])
