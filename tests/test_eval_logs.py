"""Inspect, promptfoo and JUnit XML: each gives the tool's own verdicts, or none."""

import gzip
import io
import json
import struct
import zipfile
import zlib

import cramjam
import pytest

from tests.reading import Read, sent
from trackrecord.cli.files import doubts
from trackrecord.cli.main import main
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.readers import archives, held_runs, inspect_eval
from trackrecord.inputs.saved import documents, markup

HEADER = {
    "version": 2,
    "status": "success",
    "eval": {"task": "sums", "model": "m1", "dataset": {}, "created": "2026-03-14T09:00:00Z"},
}


def sample(number, value, **more):
    scores = {} if value is None else {"match": {"value": value}}
    return {"id": number, "epoch": 1, "scores": scores} | more


def inspect_log(*samples, **header):
    return json.dumps(HEADER | header | {"samples": samples}, indent=1)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return data.getvalue()


def in_zstandard(members):
    """Stored frames, with the method, checksum and size in the directory then set right."""
    plain = [json.dumps(value).encode() for value in members.values()]
    frames = {name: bytes(cramjam.zstd.compress(each)) for name, each in zip(members, plain, strict=True)}
    data, at = bytearray(zipped(frames, zipfile.ZIP_STORED)), 0
    for each in plain:
        at = data.index(b"PK\1\2", at + 1)
        struct.pack_into("<H4xI", data, at + 10, 93, zlib.crc32(each))
        struct.pack_into("<I", data, at + 24, len(each))
    return bytes(data)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("III", [False] * 3),
        (["C", "P", "N", None], [True, False, False, None]),
        ([1, 0.0, True, "no"], [True, False, True, False]),
        ([1, 5, 3], [None] * 3),
        ([1.0, 0.4], [None] * 2),
    ],
)
def test_an_inspect_verdict_is_the_score_and_never_the_status_of_the_log(tmp_path, values, expected):
    read = Read(tmp_path, inspect_log(*(sample(n, value) for n, value in enumerate(values))))
    assert [run.success for run in read.runs] == expected
    assert (None in expected) == any("no verdict" in doubt for doubt in doubts(read.files))


def test_the_headline_score_decides_and_the_others_are_named(tmp_path):
    scores = {"tone": {"value": "C"}, "rubric": {"value": {"right": 0.5, "kind": "C"}}}
    results = {
        "scores": [
            {"scorer": "tone", "name": "tone"},
            {"scorer": "rubric", "name": "right", "metrics": {"accuracy": {}}},
        ],
        "headline": {"scorer": "rubric", "score": "right"},
    }
    (run,) = Read(tmp_path, inspect_log(sample(1, None, scores=scores), results=results)).runs
    assert (run.success, run.evals) == (False, {"tone": 1, "rubric.right": 0.5, "rubric.kind": 1})


CALL = {"event": "tool", "function": "add", "arguments": {"x": 2}, "error": {"message": "no twos"}}
USAGE = {"m1": {"total_tokens": 30, "total_cost": 0.5}, "judge": {"total_tokens": 12}}
SAMPLES = [
    sample(1, "C", model_usage=USAGE, total_time=2.5, events=[CALL], metadata={"tenant": "acme"}),
    sample(1, None, epoch=2, error={"message": "RuntimeError('gone')"}),
]
MEMBERS = {"header.json": HEADER} | {f"samples/1_epoch_{each['epoch']}.json": each for each in SAMPLES}
CHUNKED = {
    "header.json": HEADER,
    "samples/1_epoch_1/events/0.json": [CALL],
    "samples/1_epoch_1/metadata.json": {"tenant": "acme"},
    "samples/1_epoch_1/sample.json": SAMPLES[0] | {"events": [], "metadata": {}},
    "samples/1_epoch_2.json": SAMPLES[1],
}
INSPECT_FORMS = {
    "json": inspect_log(*SAMPLES),
    "windows": inspect_log(*SAMPLES).replace("\n", "\r\n").encode("utf-16"),
    "eval": zipped(MEMBERS),
    "zstandard": in_zstandard(MEMBERS),
    "chunked": zipped(CHUNKED),
    "gzipped": gzip.compress(zipped(MEMBERS)),
}


@pytest.mark.parametrize("form", INSPECT_FORMS)
def test_every_form_of_an_inspect_log_gives_epochs_tokens_and_calls(tmp_path, form):
    read = Read(tmp_path, INSPECT_FORMS[form], dimensions=(("tenant", "metadata.tenant"),))
    first, second = read.runs
    assert read.verdicts == [("sums/1", True), ("sums/1", False)]
    assert (first.agent, first.version, first.dimensions) == ("sums", ("m1", "", ""), (("tenant", "acme"),))
    assert (first.tokens, first.cost_usd, first.duration_s, second.status) == (42, 0.5, 2.5, "exception")
    assert [(c.tool, c.ok, c.error, c.run_id) for c in read.calls] == [
        ("add", False, "no twos", first.run_id)
    ]
    assert first.run_id != second.run_id


def test_a_log_and_its_conversion_count_once_under_the_given_agent(tmp_path, capsys):
    (tmp_path / "a.json").write_text(INSPECT_FORMS["json"])
    (tmp_path / "a.eval").write_bytes(INSPECT_FORMS["eval"])
    assert main(["check", str(tmp_path), "--agent", "x", "--map", "m1=new", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["duplicates"], found["agents"]["x"]["versions"]) == (3, {"new": 2})


def test_a_log_beyond_the_size_of_an_event_is_read_and_one_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "WHOLE_BYTES", 1)
    log = inspect_log(sample(1, "I", status="success"), sample(2, "I", output={"text": "x" * 1_100_000}))
    assert [run.success for run in Read(tmp_path, log).runs] == [False, False]
    cut = Read(tmp_path, log[:2_000])
    assert (cut.runs, [reason[:8] for reason in cut.refusals]) == ([], ["not JSON"])


def test_a_broken_sample_costs_only_itself(tmp_path):
    read = Read(tmp_path, zipped(MEMBERS | {"samples/0_epoch_1.json": b"{", "samples/3_epoch_1.json": [1]}))
    assert (len(read.runs), len(read.refusals)) == (2, 2)


def test_zip_bombs_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    bomb = bytearray(zipped({"header.json": HEADER}))
    struct.pack_into("<I", bomb, bomb.index(b"PK\1\2") + 24, 2**31)
    with pytest.raises(UnusableInputError, match="as a zip bomb does"):
        Read(tmp_path, bytes(bomb))
    for understated in map(
        bytearray, (zipped({"header.json": HEADER}), in_zstandard({"header.json": HEADER}))
    ):
        struct.pack_into("<I", understated, understated.index(b"PK\1\2") + 24, 10)
        with pytest.raises(UnusableInputError, match="cannot be unzipped"):
            Read(tmp_path, bytes(understated))
    with pytest.raises(UnusableInputError, match="other than by Deflate"):
        Read(tmp_path, zipped(MEMBERS, zipfile.ZIP_BZIP2))
    monkeypatch.setattr(archives, "MAX_DIRECTORY_BYTES", 100)
    with pytest.raises(UnusableInputError, match="list of members is over"):
        Read(tmp_path, zipped(MEMBERS))


def result(provider, number, success, **more):
    place = {"testIdx": number, "promptIdx": 0, "vars": {"n": number}}
    return place | {"provider": {"id": provider}, "success": success} | more


def promptfoo(results):
    summary = {"version": 3, "timestamp": "2026-03-14T09:00:00Z", "results": results}
    return json.dumps({"evalId": "e", "results": summary})


def test_the_gate_pairs_two_providers(tmp_path, capsys):
    results = [result(name, number, name == "old") for number in range(20) for name in ("old", "new")]
    read = Read(tmp_path, promptfoo(results))
    assert read.verdicts == [(f"n={number}", passed) for number in range(20) for passed in (True, False)]
    assert main(["gate", str(tmp_path / "f"), "--agent", "x", "--baseline", "old", "--candidate", "new"]) == 1
    assert "20" in capsys.readouterr().out


def test_promptfoo_gives_the_same_runs_in_each_of_its_layouts(tmp_path):
    prompt = {"raw": "Say 1", "label": "Say {{n}}, kindly"}
    answer = {"tokenUsage": {"total": 7}}
    results = [
        result("a", 1, True, prompt=prompt, response=answer, latencyMs=1500, namedScores={"tone": 0.5}),
        result("a", 2, False, prompt=prompt, error="429", failureReason=2),
        result("a", 3, True, prompt=prompt, gradingResult={"reason": "No assertions"}),
    ]
    old = [{key: value for key, value in each.items() if not key.endswith("Idx")} for each in results]
    for text in (
        promptfoo(results),
        "\n".join(map(json.dumps, results)),
        json.dumps({"version": 1, "results": old}),
    ):
        first, second, third = Read(tmp_path, text).runs
        assert (first.tokens, first.duration_s, first.evals, first.assumed) == (7, 1.5, {"tone": 0.5}, False)
        assert (second.status, second.detail.error, third.assumed) == ("exception", "429", True)
        assert first.version == third.version
        assert first.version[1].startswith("Say-n-kindly-")


def test_a_promptfoo_task_is_known_by_its_content_and_keeps_no_secret(tmp_path):
    def case(number, check, **variables):
        return result("a", number, True, testCase={"vars": variables, "assert": [check]})

    secret = "sk-ant-api03-" + "aB3" * 12
    cases = [case(0, "x", q="hi"), case(1, "x", q="hi"), case(2, "y", q="hi"), case(3, "x", key=secret)]
    first, repeat, other, keyed = (run.task_id for run in Read(tmp_path, promptfoo(cases)).runs)
    assert (first == repeat, first == other, secret in keyed) == (True, False, False)


SUITE = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="s" timestamp="2026-03-14T09:00:00">
<properties><property name="model_version" value="m1"/><property name="os.name" value="Linux"/></properties>
<testcase classname="C" name="café" time="1,234.5">
<properties><property name="evals.tone" value="0.5"/></properties></testcase>
<testcase classname="C" name="flaky"><flakyFailure message="once"/></testcase>
<testcase classname="C" name="bad"><failure message="no">\x1b[31mat line 3</failure><rerunError/></testcase>
<testcase classname="C" name="later"><skipped/></testcase>
<testcase classname="same" name="same" time="NaN"><error type="Boom"/></testcase>
</testsuite></testsuites>"""
JUNIT_FORMS = {
    "plain": SUITE,
    "mark and blank lines": "\ufeff\r\n" + SUITE.replace("\n", "\r\n"),
    "utf-16 that says utf-8": SUITE.encode("utf-16"),
    "utf-8 that says utf-16": SUITE.replace("UTF-8", "UTF-16"),
    "windows-1252": SUITE.encode("cp1252"),
    "mac": SUITE.replace("UTF-8", "macintosh").encode("mac-roman"),
    "bare, with a namespace": SUITE.partition("\n")[2].replace("<testsuites>", '<testsuites xmlns="urn:x">'),
    "gzipped": gzip.compress(SUITE.encode()),
}


@pytest.mark.parametrize("form", JUNIT_FORMS)
def test_each_attempt_at_a_test_case_is_a_run_and_skipped_is_no_verdict(tmp_path, form):
    read = Read(tmp_path, JUNIT_FORMS[form], agent="x")
    assert read.verdicts == [
        *(("C::café", True), ("C::flaky", False), ("C::flaky", True), ("C::bad", False), ("C::bad", False)),
        *(("C::later", None), ("same", False)),
    ]
    first = read.runs[0]
    assert (first.agent, first.version[0], first.duration_s, first.evals) == (
        "x",
        "m1",
        1234.5,
        {"tone": 0.5},
    )
    assert (first.time, read.runs[4].detail.error, read.refusals) == (1773478800, "no\nat line 3", [])


def test_pytests_empty_reruns_are_failures_and_its_teardown_is_no_second_run(tmp_path):
    cases = """<testcase name="a"/><testcase name="a"/><testcase name="b"><failure/></testcase>
    <testcase name="b"><error message="failed on teardown with x"/></testcase>"""
    read = Read(tmp_path, f'<testsuite name="pytest">{cases}</testsuite>')
    assert read.verdicts == [("pytest::a", False), ("pytest::a", True), ("pytest::b", False)]
    assert doubts(read.files) == [
        "test cases that pytest lists again, and so are read as attempts that failed: 1"
    ]


def test_the_figures_of_a_case_count_once_over_its_attempts(tmp_path):
    said = {"tokens": 7, "evals.tone": 1, "model_version": "m"}
    properties = "".join(f'<property name="{name}" value="{value}"/>' for name, value in said.items())
    case = f'<testcase name="a"><properties>{properties}</properties><flakyFailure/></testcase>'
    runs = Read(tmp_path, f"<testsuite>{case}</testsuite>").runs
    assert [(run.tokens, bool(run.evals), run.version[0]) for run in runs] == [
        (None, False, "m"),
        (7, True, "m"),
    ]


def test_a_suite_that_broke_fails_and_a_report_cut_short_says_so(tmp_path):
    read = Read(tmp_path, '<testsuite name="s" timestamp="noon CET"><error message="x"/>\n<testcase name="a')
    assert (read.verdicts, [reason[:19] for reason in read.refusals]) == (
        [("s", False)],
        ["not XML from line 2"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite name="&b;"/>', "declares entities"),
        ('<!DOCTYPE t [<!ENTITY a SYSTEM "f">]><testsuite>&a;</testsuite>', "declares entities"),
        ('<!DOCTYPE t [<!ATTLIST testcase name CDATA "a">]><testsuite/>', "declares entities or defaults"),
        ("<testsuite>" * 300, "nested over 200"),
        ("<testsuite><testcase>" + "<a/>" * 10_001, "holds over 10,000"),
        ('<testsuite name="' + "a" * 300_000, "a tag or a comment is over"),
        ("<project><name/></project>", "its root is project"),
    ],
    ids=range(7),
)
def test_xml_past_a_limit_is_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(markup, "MAX_TAG_BYTES", 200_000)
    with pytest.raises(UnusableInputError, match=message):
        Read(tmp_path, text)


@pytest.mark.parametrize(
    "content", [SUITE, zipped(MEMBERS), promptfoo([result("a", 1, True)] * 2)], ids=range(3)
)
def test_sending_again_gives_the_same_ids_and_no_two_alike(tmp_path, content):
    ids = [json.loads(record.value)["id"] for record in sent(tmp_path, content)]
    assert ids == [json.loads(record.value)["id"] for record in sent(tmp_path, content)]
    assert len(set(ids)) == len(ids) > 1


@pytest.mark.parametrize(
    ("name", "verdicts", "tokens"),
    [
        ("inspect-popularity.json", [True, True, False], 198),
        ("inspect-popularity.eval", [None] * 10, 640),
        ("promptfoo-simple.json", [True] * 8, 0),
    ],
)
def test_real_logs(tmp_path, real_data, name, verdicts, tokens):
    runs = Read(tmp_path, (real_data / "native/evals" / name).read_bytes()).runs
    assert [run.success for run in sorted(runs, key=lambda run: run.task_id)] == verdicts
    assert sum(run.tokens or 0 for run in runs) == tokens


def test_a_provider_listed_twice_is_two_versions(tmp_path):
    runs = Read(tmp_path, promptfoo([result("a", 0, True), result("a", 0, False, promptIdx=1)])).runs
    assert [run.version for run in runs] == [("a", "", "column-0"), ("a", "", "column-1")]


def test_promptfoos_lines_tell_tests_and_columns_apart_as_its_document_does(tmp_path):
    results = [
        result("a", 1, True, promptIdx=column, testCase={"assert": [check]})
        for check in "xy"
        for column in (0, 1)
    ]
    document, by_line = (
        [(run.task_id, run.version) for run in Read(tmp_path, text).runs]
        for text in (promptfoo(results), "\n".join(map(json.dumps, results)))
    )
    assert (by_line, len(set(by_line))) == (document, 4)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"success": False, "model": "m", "evalId": "e", "version": "v1"}),
        json.dumps({"success": False, "model": "m", "vars": {}, "prompt": "draw a cat"}),
        json.dumps({"success": False, "model": "m", "agent": "a", "testIdx": 0, "promptIdx": 0}),
        "success,model,testIdx,promptIdx\nfalse,m,0,0",
    ],
)
def test_plain_events_with_promptfoos_words_stay_plain(tmp_path, text):
    read = Read(tmp_path, text, agent="a")
    assert ([(run.success, run.version[0]) for run in read.runs], read.refusals) == ([(False, "m")], [])


def test_a_prompt_of_format_2_is_the_same_under_each_provider(tmp_path):
    results = [result(name, 1, True, prompt={"display": f"[{name}] kind"}) for name in "ab"]
    assert [run.version[:2] for run in Read(tmp_path, promptfoo(results)).runs] == [
        ("a", "kind"),
        ("b", "kind"),
    ]


def evals_of(count, error="no"):
    samples = [sample(n, "I", error={"message": error}) for n in range(count)]
    results = [result("a", n, False, error=error) for n in range(count)]
    return [
        inspect_log(*samples),
        zipped({"header.json": HEADER} | {f"samples/{each['id']}_epoch_1.json": each for each in samples}),
        promptfoo(results),
        "\n".join(map(json.dumps, results)),
    ]


@pytest.mark.parametrize("form", range(4))
def test_an_eval_is_held_only_up_to_its_limits(tmp_path, monkeypatch, form):
    monkeypatch.setattr(held_runs, "MAX_RUNS", 3)
    monkeypatch.setattr(held_runs, "MAX_DOCUMENT_BYTES", 3_000)
    assert len(Read(tmp_path, evals_of(3)[form]).runs) == 3
    with pytest.raises(UnusableInputError, match="one eval has over 3 runs"):
        Read(tmp_path, evals_of(4)[form])
    with pytest.raises(UnusableInputError, match="take over 3,000 bytes"):
        Read(tmp_path, evals_of(3, "no " * 400)[form])


def test_the_limit_on_a_sample_is_on_all_its_members_together(tmp_path, monkeypatch):
    monkeypatch.setattr(inspect_eval, "MAX_DOCUMENT_BYTES", 1_000)
    read = Read(tmp_path, zipped(CHUNKED | {f"samples/1_epoch_1/events/{n}.json": [CALL] for n in range(20)}))
    assert (len(read.runs), read.refusals) == (1, ["samples/1_epoch_1: too large: over 1,000 bytes"])


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(("sizes", "runs"), [([900], 0), ([900, 2], 2), ([9_000, 2], 2), ([20] * 30, 600)])
def test_a_document_over_the_limit_costs_only_itself(tmp_path, monkeypatch, sizes, runs, indent):
    monkeypatch.setattr(
        documents.FileSetup, "limit", property(lambda setup: 20_000 if setup.foreign else 900)
    )
    monkeypatch.setattr(documents, "MAX_FOREIGN_BYTES", 20_000)
    monkeypatch.setattr(documents, "_START_BYTES", 900)
    evals = [json.loads(promptfoo([result("a", n, True) for n in range(size)])) for size in sizes]
    read = Read(tmp_path, "\n".join(json.dumps(each, indent=indent) for each in evals))
    assert len(read.runs) == runs
    assert read.refusals == ["too large: over 20,000 bytes"] * (sizes[0] > 20)
