"""The commands that need no broker, as a user calls them."""

import json
import os
import pty
import subprocess
import sys
import time

import pytest

from deploy.local.processes import free_port
from tests.deployment import TRACKRECORD, clean_environment, trackrecord, write_events
from trackrecord.cli.commands import COMMANDS
from trackrecord.cli.main import command_parser, main
from trackrecord.cli.settings import load_settings
from trackrecord.inputs.simulated_agents import FLEET

GOOD = {"agent": "a", "success": True}


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRACKRECORD_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def run(capsys):
    def run(*args, status=0):
        try:
            returned = main([str(arg) for arg in args])
        except SystemExit as exit_:
            returned = exit_.code
        captured = capsys.readouterr()
        assert returned == status, captured
        return captured

    return run


def test_the_demo_catches_what_is_planted_and_nothing_else(run, tmp_path):
    out = run("demo", "--events", tmp_path / "out.jsonl").out
    assert "simulated" in out
    assert ("caught as a regression" in out, "caught as a shift" in out, "left alone" in out) == (True,) * 3
    assert "MISSED" not in out
    assert "FALSE" not in out
    outputs = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    pages = [
        (o["agent"], o["kind"], o["state"]) for o in outputs if o.get("severity") in ("warning", "critical")
    ]
    planted = [(a.name, a.change.alert_kind, "firing") for a in FLEET if a.change and a.change.alert_kind]
    loops = [("release-helper", "tool_loop", state) for state in ("firing", "resolved") * 3][1:]
    assert sorted(pages) == sorted(planted + loops)
    assert "learned as a lesson" in out
    assert "ticket-router: success rate for tenant initech fell" in out
    assert "research-assistant: the tool fetch_page failed" in out
    assert "support-resolver: success rate in billing fell" in out


def test_the_demo_says_so_when_it_misses(run, monkeypatch):
    monkeypatch.setattr("trackrecord.inputs.simulated.ROUNDS", 20)
    assert "MISSED" in run("demo").out


def test_bad_lines_are_named_and_their_neighbours_count(run, tmp_path):
    good, file = json.dumps(GOOD).encode(), tmp_path / "events.jsonl"
    bad = [b"{oops", b'{"agent": "\x81"}', b'{"success": true}', b'{"agent": "a", "success": 2}']
    bad += [b'{"agent": "a", "tool": 1.5, "ok": NaN}', b'{"agent": "' + b"x" * 2_000_000 + b'"}']
    file.write_bytes(b"\n".join(line for each in bad for line in (good, each)) + b"\n" + good)
    captured = run("replay", file, "--json")
    report = json.loads(captured.out)
    assert (report["accepted"], report["rejected"], report["agents"]["a"]["outcomes"]) == (7, 6, 7)
    causes = [
        "not JSON",
        "not UTF-8",
        "agent: is missing",
        "success: should be",
        "ok: should be",
        "too large",
    ]
    for number, cause in enumerate(causes, 1):
        assert f"{file}:{2 * number}: {cause}" in captured.err


def test_a_refused_command_is_named_with_its_line(run, tmp_path):
    command = {"type": "command", "action": "promote_baseline", "agent": "a", "model_version": "m9"}
    file = write_events(tmp_path / "events.jsonl", [GOOD, command])
    assert f"{file}:2: action: a has no settled outcomes under 'm9'" in run("replay", file).err


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "it is empty"), (b"a\nb\n", "each of the 2 records was refused")],
)
def test_unusable_input_exits_2(run, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "in.jsonl").write_bytes(content)
    captured = run("replay", tmp_path / "in.jsonl", status=2)
    assert (captured.out, cause in captured.err) == ("", True)


def test_the_input_is_never_overwritten(run, tmp_path):
    file = write_events(tmp_path / "in.jsonl", [GOOD])
    assert "would overwrite" in run("replay", tmp_path, "--events", file, status=2).err
    assert json.loads(file.read_text()) == GOOD


def test_the_scoreboard_is_worst_first_and_shows_names_as_text(run, tmp_path):
    events = [{"agent": "fine", "success": n % 10 > 0} for n in range(400)]
    events += [{"agent": "worse", "success": n < 300 and n % 10 > 0} for n in range(400)]
    events += [{"agent": "new\x1b[2J\nfake  ok", "success": True}]
    out = run("replay", write_events(tmp_path / "in.jsonl", events)).out
    rows = [line.split("  ")[0] for line in out.splitlines()[1:4]]
    assert rows == ["worse", r"new\u001b[2J\nfake", "fine"]
    assert "not yet watched" in out.splitlines()[2]
    assert "its baseline has 1 of the 100 verdicts" in out


def test_the_real_counts(run, real_data):
    agent = json.loads(run("report", real_data / "airline.jsonl", "--json").out)["agents"]["airline-support"]
    counts = [agent[name] for name in ("outcomes", "successes", "failures", "tool_calls", "tool_errors")]
    assert counts == [200, 84, 116, 1_164, 73]
    agents = json.loads(run("replay", real_data / "fleet.jsonl", "--json").out)["agents"].values()
    assert [sum(a[name] for a in agents) for name in ("outcomes", "successes", "failures")] == [
        9_524,
        6_479,
        3_045,
    ]


def test_standard_input_and_progress_on_a_terminal_only():
    lines = f"{json.dumps(GOOD)}\n" * 20_000
    assert trackrecord("replay", "-", stdin=lines[: 2_000 * len(lines) // 20_000]).stderr == ""
    ours, theirs = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(
        [*TRACKRECORD, "replay", "-", "--json"], env=clean_environment(), **pipes
    ) as process:
        process.stdin.write(lines[: len(lines) // 2].encode())
        # Progress shows only once a fifth of a second has passed.
        time.sleep(0.25)
        out, _ = process.communicate(lines[len(lines) // 2 :].encode())
    assert b" events read ..." in os.read(ours, 100_000)
    os.close(ours)
    os.close(theirs)
    assert json.loads(out)["accepted"] == 20_000


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text(
        '\ufeffbroker = "file:1"\nprefix = "file"\nport = 1\n[pages]\nshift_ratio = 2\nfailure_ratio = 4'
    )
    monkeypatch.setenv("TRACKRECORD_CONFIG", str(config))
    monkeypatch.setenv("TRACKRECORD_BROKER", "variable:1")
    monkeypatch.setenv("TRACKRECORD_PREFIX", "variable")
    monkeypatch.setenv("TRACKRECORD_PAGES__SHIFT_RATIO", "3")
    # What Kubernetes sets beside a Service of the same name.
    monkeypatch.setenv("TRACKRECORD_PORT", "tcp://10.0.0.1:8066")
    flags = ["--broker", "flag:1", "--set", 'agents."v1.*".labels.team=core', "--set", 'windows=["1m"]']
    settings = load_settings(command_parser("worker").parse_args(flags))
    assert (settings.broker, settings.prefix, settings.port, settings.host) == (
        "flag:1",
        "variable",
        1,
        "127.0.0.1",
    )
    assert (settings.pages.shift_ratio, settings.pages.failure_ratio, settings.windows) == (3, 4, ("1m",))
    assert settings.for_agent("v1.2").labels == {"team": "core"}


def test_a_wrong_setting_is_named_with_its_source(run, tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text("[pages]\nfalse_page_evry = 5")
    assert (
        f"{config}: pages.false_page_evry: no such setting" in run("demo", "--config", config, status=2).err
    )
    config.write_text("[pages\n")
    assert "line 1" in run("demo", "--config", config, status=2).err
    assert "--broker: broker: should be HOST:PORT" in run("report", "--broker", "http://x", status=2).err
    monkeypatch.setenv("TRACKRECORD_BROKR", "x")
    monkeypatch.setenv("TRACKRECORD_VERDICT_WAIT", "soon")
    err = run("demo", status=2).err
    assert "TRACKRECORD_BROKR is not a setting" in err
    assert "TRACKRECORD_VERDICT_WAIT: verdict_wait: should be a span" in err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    assert f"usage: trackrecord {command}" in run(command, "--help").out


def test_wrong_calls_exit_2(run, tmp_path):
    file = write_events(tmp_path / "in.jsonl", [{**GOOD, "agent": "billing"}])
    assert "trackrecord demo" in run(status=2).err
    assert "invalid choice" in run("reply", status=2).err
    assert "is it billing?" in run("report", file, "--agent", "biling", status=2).err
    assert "either files or --broker" in run("report", file, "--broker", "x:1", status=2).err
    assert "--success, --failure or --quality" in run("feedback", "--agent", "a", "--run", "r", status=2).err
    assert (
        "quality: should be less"
        in run("feedback", "--agent", "a", "--run", "r", "--quality", 101, status=2).err
    )
    assert "not from `baseline export`" in run("baseline", "import", file, status=2).err


def test_a_replay_loads_no_kafka_client():
    code = "import sys, trackrecord.cli.commands.replay; sys.exit('aiokafka' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_route_says_that_a_candidate_is_retired(run, tmp_path):
    events = [GOOD, GOOD | {"agent": "b"}, {"type": "command", "action": "retire_agent", "agent": "a"}]
    file = write_events(tmp_path / "in.jsonl", events)
    assert "a is retired, and is left out" in run("route", file, "--among", "a", "--among", "b").err


@pytest.mark.parametrize("flag", ["--baselines", "--config"])
def test_nor_is_a_file_of_baselines_or_settings_overwritten(run, tmp_path, flag):
    file, other = write_events(tmp_path / "in.jsonl", [GOOD]), tmp_path / "other"
    other.write_text("# kept")
    assert "would overwrite" in run("replay", file, flag, other, "--events", other, status=2).err
    assert other.read_text() == "# kept"


def test_an_export_of_baselines_does_not_overwrite_its_events(run, tmp_path):
    file = write_events(tmp_path / "in.jsonl", [GOOD])
    assert "would overwrite" in run("baseline", "export", file, "--out", file, status=2).err
    assert json.loads(file.read_text()) == GOOD


def test_the_gate_takes_no_flag_for_files_without_files(run):
    flags = ("--agent", "a", "--candidate", "new", "--broker", f"127.0.0.1:{free_port()}")
    for flag in ("--map=bot=agent", "--dimension=tenant"):
        assert "go with files" in run("gate", *flags, flag, status=2).err


def test_an_interval_holds_its_rate_and_the_totals_stand_apart(run, tmp_path):
    file = write_events(tmp_path / "in.jsonl", [GOOD | {"success": n % 500 > 0} for n in range(3_000)])
    out = run("report", file).out
    # Wilson's interval for 2,994 of 3,000 is 99.56% to 99.91%.
    assert "99.8% (99.6-99.9)" in out
    assert "No weaknesses\n\nAll agents" in out


def test_the_fleets_lessons_come_by_value_and_not_by_agent(run, tmp_path):
    once = {"agent": "a", "success": False, "error": "something odd"}
    often = {"agent": "b", "success": False, "error": "bash: python: command not found"}
    file = write_events(tmp_path / "in.jsonl", [once, *[often] * 50])
    assert [each["agent"] for each in json.loads(run("lessons", file, "--json").out)["lessons"]] == ["b", "a"]


@pytest.mark.parametrize("name", ["before", "after"])
def test_the_gate_counts_refused_records_under_either_name_of_an_agent(run, tmp_path, name):
    good = {"agent": "after", "success": True}
    events = [good | {"model_version": version} for version in ("old", "new") for _ in range(100)]
    file = write_events(tmp_path / "in.jsonl", [*events, *[good | {"success": -1}] * 50])
    flags = ("--agent", name, "--candidate", "new", "--set", "aliases.before=after")
    assert "50 records that may be its runs" in run("gate", file, *flags, status=3).out
