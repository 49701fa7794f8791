"""The Python API, as a notebook or a test calls it."""

import asyncio
import io
import json
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.deployment import trackrecord, write_events
from tests.test_docs import ROOT
from trackrecord import api
from trackrecord.api import UnusableInputError, compare, replay

START = 1_772_355_600  # 2026-03-01 09:00 UTC
GOOD = {"agent": "a", "success": True}
TABLE = """\
Bot,Created At,Task ID,Passed,Latency ms,Total Tokens,Cost,Domain,Model,evals.tone,Customer,Remark
sales,2026-03-01 09:00:00,7,True,1200,500,0.1,"billing, refunds",4.1,0.5,7,x
sales,2026-03-01 09:01:00.250,,False,,,,billing,4.1,,,
help,,9,True,800.5,20,0.3,,5.0,1,8,
help,2026-03-01 09:03:00,10,,15,1,0,search,5.0,0.25,8,
,2026-03-01 09:04:00,11,True,1,1,1,,,,,
"""


def outcomes(version, count, failing, start=START):
    return [
        {
            "agent": "a",
            "time": start + n,
            "task_id": f"t{n}",
            "model_version": version,
            "success": n >= failing,
        }
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def fallen():
    return outcomes("old", 150, 15) + outcomes("new", 150, 75, START + 150)


def test_the_examples_of_the_docs_run_in_an_event_loop_with_no_process_and_no_output(capfd, monkeypatch):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL)
    monkeypatch.delattr(subprocess, "Popen")
    monkeypatch.delattr("os.fork")
    monkeypatch.setenv("TRACKRECORD_PARTITIONS", "no number")

    async def cell():
        exec("\n".join(code), {})

    asyncio.run(cell())
    assert len(code) == 3
    assert capfd.readouterr() == ("", "")


def test_it_gives_what_the_commands_give(fallen, tmp_path):
    file = write_events(tmp_path / "a.jsonl", [*fallen, {"agent": "a", "success": "so-so", "colour": "red"}])
    results = replay(file)
    done = trackrecord("replay", file, "--json", "--events", events := tmp_path / "out")
    outputs = [json.loads(line) for line in events.read_text().splitlines()]

    assert json.loads(json.dumps(results.report())) == json.loads(done.stdout)
    alerts = [each for each in outputs if each["type"] == "alert"]
    assert (
        [each.model_dump() for each in results.alerts] == [a for a in alerts if a["severity"] != "info"] != []
    )
    assert results.warnings == re.findall("^warning: (.*)", done.stderr, re.M)
    assert results.warnings == [
        "unknown fields were ignored: colour",
        "1 of 301 records refused; the rest were taken",
    ]
    gate = trackrecord(
        "gate", file, "--agent", "a", "--candidate", "new", "--baseline", "old", "--json", status=1
    )
    assert json.loads(json.dumps(asdict(results.gate("a", candidate="new", baseline="old")))) == json.loads(
        gate.stdout
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.convert_dtypes().astype({"Model": "float64"}),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow").astype({"Model": "float64"}),
        lambda frame: frame.astype(
            {"Cost": "float32", "Model": "float32", "Bot": "category", "Task ID": "category"}
        ),
        lambda frame: frame.set_index(["Bot", "Task ID"]),
        lambda frame: frame.set_index("Bot", drop=False),
        lambda frame: frame.set_index("Created At").rename_axis(None),
        lambda frame: frame.set_axis([tuple(f"{name}.".split(".")[:2]) for name in frame], axis=1),
        lambda frame: frame.assign(**{"Latency ms": pd.to_timedelta(frame["Latency ms"], "ms")}),
        lambda frame: frame.assign(
            **{"Created At": frame["Created At"].dt.tz_localize("UTC").dt.tz_convert("+05:30")}
        ),
        lambda frame: frame.assign(
            Domain=[np.array(["billing", "refunds"]), ["billing"], pd.NA, {"search"}, None]
        ),
    ],
)
def test_a_frame_gives_the_same_as_its_table_in_a_file(change):
    reading = {"map": {"Bot": "agent"}, "dimension": {"tenant": "Customer"}}
    frame = pd.read_csv(io.StringIO(TABLE), parse_dates=["Created At"], date_format="ISO8601")
    saved, held = replay(io.StringIO(TABLE), **reading), replay(change(frame), **reading)

    assert held.runs() == saved.runs()
    assert [(run.task_id, run.success, run.duration_s, run.dimensions) for run in held.runs("sales")] == [
        ("7", True, 1.2, {"tenant": "7"}),
        (None, False, None, {}),
    ]
    assert held.report() == saved.report()
    assert held.warnings == saved.warnings
    assert [(each.origin.line, each.field) for each in held.refused] == [(5, "agent")]


def test_pythons_and_numpys_values_are_read():
    @dataclass
    class Row:
        agent: np.str_
        success: np.bool_
        time: np.datetime64
        duration_s: timedelta
        tokens: np.int64
        cost_usd: Decimal
        quality: np.float32
        evals: dict

    values = (
        np.datetime64("2026-03-01T09:00:00.500000000"),
        timedelta(minutes=2),
        np.int64(7),
        Decimal("0.1"),
    )
    row = Row(np.str_("zoë"), np.False_, *values, np.float32(80.1), {"tone": np.float16(0.5), "x": np.nan})
    absent = GOOD | {
        "time": np.datetime64("NaT", "ns"),
        "duration_s": np.timedelta64("NaT", "s"),
        "run_id": pd.NaT,
    }
    results = replay(iter([row, absent]))
    [run], [other] = results.runs("zoë"), results.runs("a")
    assert (run.success, run.time) == (False, datetime(2026, 3, 1, 9, 0, 0, 500_000, UTC))
    assert (run.duration_s, run.tokens, run.cost_usd, run.quality, run.evals) == (
        120,
        7,
        0.1,
        80.1,
        {"tone": 0.5},
    )
    assert (other.time, other.duration_s, other.run_id, results.refused) == (run.time, None, None, [])


def test_calls_outcomes_and_feedback_may_share_a_frame_and_runs_show_the_feedback():
    events = [
        {"agent": "a", "run_id": 1, "tool": "search", "ok": False, "args": {"q": "x"}},
        {"agent": "a", "run_id": 1, "id": "e", "success": True},
        {"agent": "a", "run_id": 1, "id": "e", "success": True},
        {"agent": "a", "run_id": 1, "type": "feedback", "kind": "eval", "success": False},
    ]
    results = replay(pd.DataFrame(events))
    assert [(run.run_id, run.success) for run in results.runs()] == [("1", False)]
    [row] = results.agents_frame().to_dict("records")
    assert (row["outcomes"], row["failures"], row["tool_calls"], row["tool_errors"]) == (1, 1, 1, 1)


def test_frames_have_their_columns_and_types_even_if_empty(fallen):
    full = replay(fallen, {"agent": "b", "time": START, "evals": {"tone": 1}}, {"success": True})
    empty = replay({"agent": "a", "tool": "search", "ok": True})
    for results in (full, empty):
        runs, alerts = results.runs_frame(), results.alerts_frame()
        assert (str(runs.success.dtype), runs.cost_usd.dtype, str(runs.time.dt.tz)) == (
            "boolean",
            float,
            "UTC",
        )
        assert (list(alerts)[:3], str(alerts.since.dt.tz)) == (["time", "agent", "kind"], "UTC")
    assert [len(each) for each in (empty.runs_frame(), empty.alerts_frame(), empty.refused_frame())] == [
        0
    ] * 3
    assert full.runs_frame().success.value_counts(dropna=False).to_dict() == {True: 210, False: 90, pd.NA: 1}
    assert full.runs_frame("b")["evals.tone"].tolist() == [1]
    assert full.refused_frame()[["file", "line", "field"]].to_numpy().tolist() == [["<dicts 3>", 1, "agent"]]
    assert full.agents_frame().set_index("agent").success_rate.dropna().to_dict() == {"a": 0.7}
    assert replay(full.runs_frame()).runs() == full.runs()


def test_paths_folders_and_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "runs").mkdir()
    for name in "ab":
        write_events(folder / f"{name}.jsonl", [{"agent": name, "success": True, "cost_usd": 9}])
    for source in (folder, "~/runs", folder.glob("*"), [str(path) for path in folder.iterdir()]):
        assert replay(source).agents == ["a", "b"]
    rule = {"measure": "cost_usd", "above": 5, "window": "last_1", "least": 1}
    (config := tmp_path / "s.toml").write_text(
        "[[agents.b.thresholds]]\n" + "".join(f"{name} = {value!r}\n" for name, value in rule.items())
    )
    for settings in (config, {"agents": {"b": {"thresholds": [rule]}}}):
        assert [(each.agent, each.kind) for each in replay(folder, settings=settings).firing] == [
            ("b", "threshold")
        ]


def test_signals_are_kept_only_if_asked_for():
    events = [GOOD | {"duration_s": seconds} for seconds in (10, 12, 11, 13, 9, 15)]
    assert replay(events).alerts == []
    assert [each.kind for each in replay(events, signals=True).alerts] == ["anomaly"]


def test_what_is_not_kept_is_said_and_the_gate_still_knows_of_every_refusal(monkeypatch):
    monkeypatch.setattr("trackrecord.api.results.MAX_REFUSED", 2)
    good = outcomes("old", 100, 0) + outcomes("new", 100, 0, START + 100)
    assert replay(good).gate("a", candidate="new", baseline="old")
    results = replay(good, [{"agent": "a", "success": "so-so"}] * 30)
    assert (len(results.refused), results.warnings[-1]) == (
        2,
        "only the first 2 refused records are listed; there are 28 more",
    )
    assert results.gate("a", candidate="new", baseline="old").verdict == "inconclusive"
    results = replay(good, settings={"horizons": {"runs": 100}})
    assert len(results.runs()) == 100
    assert "only the last 100 of the 200 runs of a" in results.warnings[0]


def test_two_sets_are_compared_and_a_failed_assertion_names_the_tasks():
    old, new = ([{"case": f"t{n}", "ok": n >= failing} for n in range(60)] for failing in (0, 12))
    old, new = (replay(pd.DataFrame(each), agent="a", map={"case": "task_id"}) for each in (old, new))
    result = compare(old, new)
    assert (bool(result), result.verdict, result.not_worse) == (False, "fail", False)
    assert repr(result).startswith("FAIL a: the candidate against the baseline\n")
    assert set(re.search("12 broke: (.*)", repr(result))[1].split(", ")) == {f"t{n}" for n in range(12)}

    few = outcomes("m", 12, 2)
    assert (bool(compare(few, few)), compare(few, few).not_worse) == (False, True)
    assert not compare(few, few[:6]).not_worse
    cheap, dear = ([each | {"cost_usd": cost} for each in outcomes("m", 100, 0)] for cost in (1, 2))
    assert compare(cheap, dear)
    assert compare(cheap, dear, max_cost_ratio=1.5).verdict == "fail"


def test_the_repr_says_what_matters_and_keeps_names_on_their_line(fallen):
    lines = repr(
        replay(fallen, {"agent": "b\u202e", "time": START, "status": "running"}, {"x\ny": 1})
    ).splitlines()
    assert lines[0] == "Results of <dicts>, <dicts 2>, <dicts 3>: 301 accepted, 0 repeated, 1 refused"
    assert re.search(r"^a +\w+ +300 +70.0% \(\d\d% to \d\d%\)$", "\n".join(lines), re.M)
    assert re.search(r"^b\\u202e +not yet watched +1 +unknown$", "\n".join(lines), re.M)
    assert "refused: <dicts 3>:1: agent: is missing" in lines
    assert r"warning: unknown fields were ignored: x\ny" in lines


def holds_itself():
    row = dict(GOOD)
    row["args"] = row
    return row


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (replay, TypeError, "nothing to replay"),
        (lambda: replay(7), TypeError, "cannot replay int"),
        (lambda: replay([GOOD, ["a", True]]), TypeError, "<dicts>:2: a row should be a dict, not list"),
        (lambda: replay([]), UnusableInputError, "<dicts>: no events: it is empty"),
        (lambda: replay(pd.DataFrame()), UnusableInputError, "<frame>: no events: it is empty"),
        (lambda: replay("-"), UnusableInputError, "no such file"),
        (lambda: replay(""), ValueError, "path is empty"),
        (lambda: replay(holds_itself()), UnusableInputError, "<dicts>:1: it holds itself"),
        (lambda: replay({"success": True}), UnusableInputError, "<dicts>:1: agent: is missing"),
        (lambda: replay(GOOD | {"time": "03/04/2026"}), UnusableInputError, "<dicts>:1: time: .* --dates"),
        (lambda: replay(GOOD, dates="us"), ValueError, "'day-first' or 'month-first'"),
        (lambda: replay(GOOD, rename={}), TypeError, "no keyword 'rename'; there are map"),
        (lambda: replay(GOOD, settings={"pagez": {}}), ValueError, "settings: pagez: no such setting"),
        (lambda: replay(GOOD).runs("aa"), LookupError, "is it a"),
        (lambda: replay(GOOD).report(where="tenant=acme"), TypeError, "should be a dict"),
        (lambda: replay(GOOD).gate("a", candidate="m", baseline="m"), ValueError, "the same version"),
        (lambda: compare(GOOD, GOOD, max_cost=2), TypeError, "no keyword 'max_cost'"),
        (lambda: compare(GOOD, GOOD, max_cost_ratio=0), ValueError, "above 0"),
        (lambda: compare(GOOD, GOOD | {"agent": "b"}), ValueError, "give agent=.* a, b"),
        (lambda: compare([GOOD], [GOOD], max_missing=0.5), ValueError, "below a half"),
    ],
)
def test_a_wrong_call_raises_with_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_pandas_only_the_frames_are_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    results = replay(GOOD | {"time": datetime(2026, 3, 1, tzinfo=UTC)})
    assert len(results.runs()) == 1
    with pytest.raises(ImportError, match=re.escape("needs pandas: pip install '.[pandas]'")):
        results.runs_frame()


def test_every_public_name_is_there():
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__
