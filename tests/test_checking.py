"""One record to a checked event, or to a refusal that names the field and the cause."""

import json
import random

import pytest

from trackrecord.inputs.checking import BadRecordError, check, parse
from trackrecord.schemas.entries import Call, Entry, Outcome, encode_entry, pack, unpack
from trackrecord.schemas.events import EVENTS

SECRET = "sk-proj-" + "a1B2c3D4" * 5
GOOD = b'{"agent":"a","success":true,'


def checked(record):
    return check(parse(record, 100_000), "task_outcome", 5.0)


def event(**fields):
    return checked(json.dumps({"agent": "a", **fields}).encode())


def refusal(record):
    with pytest.raises(BadRecordError) as caught:
        checked(record)
    return caught.value.refusal(record, 5.0)


BAD = [
    (b"", "", "not JSON"),
    (b'{"agent": "a", ', "", "not JSON"),
    (b'{"agent": "caf\xe9"}', "", "not UTF-8: byte 15 is 0xe9"),
    (b"[1]", "", "not a JSON object"),
    (b"null", "", "not a JSON object"),
    (GOOD + b'"error":"' + b"x" * 100_000 + b'"}', "", "too large: over 100,000 bytes"),
    (GOOD + b'"x":' + b"[" * 20_000 + b"]" * 20_000 + b"}", "", "not JSON: recursion limit"),
    (b'{"success":true}', "agent", "is missing"),
    (b'{"agent":" ","success":true}', "agent", "is blank"),
    (b'{"agent":7,"success":true}', "agent", "should be a valid string, not 7"),
    (b'{"agent":"' + b"a" * 201 + b'","success":true}', "agent", "at most 200 characters"),
    (b'{"agent":"a"}', "success", "an outcome needs success or status"),
    (b'{"agent":"a","success":"true"}', "success", 'should be a valid boolean, not "true"'),
    (b'{"agent":"a","success":1}', "success", "should be a valid boolean, not 1"),
    (b'{"agent":"a","status":"ok"}', "status", "should be 'success', 'failure'"),
    (GOOD + b'"type":"alert"}', "type", "should be one of task_outcome, tool_call, feedback, command"),
    (GOOD + b'"type":[]}', "type", "should be one of"),
    (GOOD + b'"tokens":NaN}', "tokens", "should be a finite number, not NaN"),
    (GOOD + b'"tokens":1e999}', "tokens", "should be a finite number, not Infinity"),
    (GOOD + b'"tokens":1' + b"0" * 400 + b"}", "tokens", "should be"),
    (GOOD + b'"tokens":-1}', "tokens", "greater than or equal to 0, not -1"),
    (GOOD + b'"tokens":true}', "tokens", "should be a valid number, not true"),
    (GOOD + b'"quality":101}', "quality", "less than or equal to 100, not 101"),
    (GOOD + b'"domains":"api"}', "domains", "should be a valid list"),
    (GOOD + b'"domains":[null]}', "domains.0", "should be a valid string"),
    (GOOD + b'"measures":{"hit":NaN}}', "measures.hit", "should be a finite number, not NaN"),
    (GOOD + b'"scores":{"clarity":6}}', "scores.clarity", "less than or equal to 5"),
    (GOOD + b'"time":"yesterday"}', "time", "should be RFC 3339"),
    (GOOD + b'"time":NaN}', "time", "should be a finite number"),
    (b'{"agent":"a","type":"tool_call","tool":"Read"}', "ok", "is missing"),
    (b'{"agent":"a","type":"feedback","kind":"eval"}', "run_id", "is missing"),
    (b'{"agent":"a","type":"command","action":"promote"}', "action", "should be 'promote_baseline'"),
]


@pytest.mark.parametrize(("record", "field", "reason"), BAD, ids=[f"{f}: {r}" for _, f, r in BAD])
def test_a_bad_record_is_refused_with_its_field_and_cause(record, field, reason):
    refused = refusal(record)
    assert refused.field == field
    assert reason in refused.reason
    assert len(refused.excerpt.encode()) <= 16_000


def test_any_value_in_any_field_is_either_refused_or_can_be_stored():
    odd = [None, True, -1, 0, 1.5, 2**64, 10**400, float("inf"), "", "\0", "\ud83d", "é" * 1_001, [], {}]
    odd += [[value] for value in odd] + [{"kind": value} for value in odd] + [[{"effort": v}] for v in odd]
    least = {
        "success": True,
        "tool": "Read",
        "ok": True,
        "run_id": "r",
        "kind": "eval",
        "action": "retire_agent",
    }
    accepted = 0
    for kind, model in EVENTS.items():
        for name in model.model_fields:
            for value in odd:
                record = json.dumps({"agent": "a", "type": kind, **least, name: value}).encode()
                try:
                    body = checked(record)
                    accepted += 1
                except BadRecordError as error:
                    body = error.refusal(record, 5.0)
                assert unpack(pack([encode_entry(Entry(body, 0))]))[0].body == body
    assert accepted > 200


def test_damaged_bytes_are_either_refused_or_accepted():
    rng, refused = random.Random(1), 0
    whole = GOOD + b'"error":"\\ud83d\\ude00 \xc3\xa9","time":"2026-01-01T00:00:00Z","measures":{"a":1.5}}'
    for _ in range(2_000):
        record = bytearray(whole)
        record[rng.randrange(len(record))] = rng.randrange(256)
        try:
            assert isinstance(checked(bytes(record)), Outcome)
        except BadRecordError as error:
            refused += bool(error.refusal(bytes(record), 0).reason)
    assert 1_000 < refused < 2_000


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"status": "success"}, True),
        *[({"status": status}, False) for status in ("failure", "timeout", "incorrect_result", "exception")],
        ({"status": "cancelled"}, None),
        ({"status": "unknown", "success": None}, None),
        ({"status": "timeout", "success": True}, True),
        ({"status": "cancelled", "success": False}, False),
    ],
)
def test_success_is_the_verdict_and_status_the_detail(fields, verdict):
    assert event(**fields).success is verdict


def test_absent_is_unknown_and_unknown_fields_are_ignored():
    assert event(success=True, type=None, tokens=None, mood="fine") == Outcome(
        agent="a", time=5.0, success=True
    )


def test_zero_is_not_absent():
    outcome = event(success=True, tokens=0, measures={"hit": False}, findings=[{"kind": "todo", "effort": 0}])
    assert (outcome.tokens, outcome.detail.measures) == (0, {"hit": 0})
    assert outcome.detail.findings == ({"kind": "todo", "effort": 0},)


def test_numbers_serve_as_ids_and_versions():
    assert event(success=True, id=7, run_id=8, model_version=4.1) == event(
        success=True, id="7", run_id="8", model_version="4.1"
    )


def test_the_kind_of_work_does_not_depend_on_the_order_of_the_domains():
    assert event(success=True, task_type="fix", domains=["ui", "api", "ui", ""]).work == ("fix", "api", "ui")


def test_domains_and_tags_are_kept_up_to_a_kilobyte():
    names = [f"{number:02}" + "é" * 99 for number in range(64)]
    outcome = event(success=True, domains=names[::-1], tags=names)
    assert outcome.work[1:] == outcome.tags == tuple(names[:5])


def test_half_an_emoji_or_a_byte_order_mark_does_not_cost_the_event():
    record = b"\xef\xbb\xbf" + GOOD + rb'"error":"\ud83d\ude00 \\ud83d \ud83d"}'
    assert checked(record).detail.error == "😀 \\ud83d \ufffd"


def test_arguments_and_results_become_digests():
    def call(**fields):
        return event(type="tool_call", tool="Read", ok=None, **fields)

    assert (
        call(args={"a": 1, "b": 2}).args
        == call(args={"b": 2, "a": 1}).args
        != call(args={"a": 2, "b": 2}).args
    )
    assert call() == Call(agent="a", time=5.0, tool="Read")
    assert call(result="").result != b""
    assert b"confidential" not in encode_entry(Entry(call(args="confidential", result=["confidential"]), 0))


@pytest.mark.parametrize(
    "fields",
    [
        *[
            {"success": False, name: SECRET}
            for name in ("error", "description", "iteration_reason", "location")
        ],
        {"success": False, "findings": [{"location": SECRET}]},
        *[{"type": "tool_call", "tool": "Bash", "ok": False, name: SECRET} for name in ("target", "error")],
        {"type": "command", "action": "retire_agent", "note": SECRET},
    ],
)
def test_no_secret_reaches_the_ledger(fields):
    stored = encode_entry(Entry(event(**fields), 0))
    assert (b"[secret]" in stored, b"a1B2c3D4" in stored) == (True, False)


@pytest.mark.parametrize(
    "record",
    [
        f'{{"error": "{SECRET}"'.encode(),
        f'{{"error": "{SECRET}"}}'.encode("utf-16-le"),
        b"\xff" + SECRET.encode(),
        GOOD + f'"tokens":"{SECRET}"}}'.encode(),
        GOOD + f'"measures":{{"{SECRET}":"x"}}}}'.encode(),
        b" " * 15_980 + SECRET.encode(),
    ],
    ids=["not JSON", "UTF-16", "not UTF-8", "as the value", "as the field", "at the cut"],
)
def test_no_secret_reaches_a_refusal(record):
    stored = encode_entry(Entry(refusal(record), 0))
    assert (b"[secret]" in stored, b"a1B2c3D4" in stored) == (True, False)
