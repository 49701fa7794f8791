"""Files as people save them: each form gives the same events, or a message that names the cause."""

import csv
import gzip
import io
import json
import random

import pytest

from trackrecord.inputs.checking import BadRecordError, check, parse
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.saved import documents
from trackrecord.inputs.saved.names import Names
from trackrecord.inputs.saved.shapes import Shapes
from trackrecord.inputs.saved.survey import Options
from trackrecord.inputs.sending import records
from trackrecord.schemas.times import format_time
from trackrecord.streams.replay import file_entries

LIMIT = 2_000
A, B = '{"agent": "a", "success": true}', '{"agent": "é]}", "success": false}'
BOTH = [("a", True), ("é]}", False)]
PRETTY = [json.dumps(json.loads(each), indent=2) for each in (A, B)]


@pytest.fixture
def opened(tmp_path):
    def opened(content, **options):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        return EventFiles([str(tmp_path / "f")], LIMIT, 2e9, in_order=True, options=Options(**options))

    return opened


@pytest.fixture
def read(opened):
    def read(content, **options):
        """The events; and for each refusal, its line and its message."""
        entries = [(entry.index, entry.body) for entry in file_entries(opened(content, **options))]
        return [
            (line, f"{b.field}: {b.reason}".lstrip(": ")) if hasattr(b, "reason") else b
            for line, b in entries
        ]

    return read


def verdicts(events):
    return [each[0] if isinstance(each, tuple) else (each.agent, each.success) for each in events]


FORMS = {
    "array": f"[{A},{B}]",
    "pretty array": f"// runs\n[\n{PRETTY[0]},\n{PRETTY[1]},\n]\n",
    "pages": f"[{A}]\n[{B}]",
    "pretty objects": "\n".join(PRETTY),
    "no indent": "\n".join(PRETTY).replace("  ", ""),
    "back to back": A + B,
    "commas": f"{A},\n{B[:-1]},}},\n",
    "fence": f"```json\n{A}\n{B}\n```",
    "wrapper": f'{{"count": 2, "tags": [1], "events": [\n{A},\n{B}\n]}}',
    "an API's answer": f'{{"success": true, "data": {{"runs": [{A}, {B}]}}}}',
    "a wrapper a line": f'{{"data": [{A}]}}\n{{"data": [{B}]}}',
    "the wrapper names the agent": f'{{"agent": "a", "evals": [{{"passed": true}}, {B}]}}',
    "pandas": '{"agent": {"0": "a", "1": "é]}"}, "success": {"0": true, "1": false}}',
    "pandas by index": f'{{"0": {A}, "1": {B}}}',
    "pandas split": '{"columns": ["agent", "success"], "data": [["a", true], ["é]}", false]]}',
    "numbered rows": "#,agent,success\n1,a,1\n2,é]},0",
    "csv": "agent,success\na,true\né]},false\n",
    "tsv": "Agent Name\tStatus\na\tCompleted\n\t\né]}\tFAILED",
    "sep": "sep=;\nagentName;passed;\na;1;\né]};0;\n;;\nTotal;1;\n",
    "titles": 'Runs, March\nStatus,Completed\n\n"AGENT", "Failed", "Run ID"\na, no, 1\né]}, YES, 2\n',
    "units": "```\nagent,success,measures.x\n-,-,%\na,1\né]},0\n```",
    "joined tables": "agent,result\na,pass\n\ufeffresult,agent\nfail,é]}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events_in_every_encoding(read, form):
    text = FORMS[form].replace("\n", "\r\n")
    saved = [text.encode("utf-8-sig"), gzip.compress(text.encode("utf-16")), text.encode("cp1252", "ignore")]
    assert [verdicts(read(content)) for content in (FORMS[form], *saved)] == [BOTH] * 4


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f'{{"agent": "x", "succ\n{A}\n{B}', 1),
        (f'{{"agent": "x", "tags": ["y",\n{A}\n{B}', 1),
        (f"starting up\n{A}\n{B}", 1),
        (f'[\n{A},\n{{"agent": "x,\n{B}]', 3),
        (f"[{A},\n7, {B}]", 2),
        (f"[{A},\n{B},\n", 3),
        (f'{{"runs": [\n{A},\n{{"agent": x}},\n{B}]}}', 3),
        (f'[{A},\n{{"agent": "{"x" * LIMIT}"}}, {B}]', 2),
        ('agent,success\na,1\n"x,1\né]},0', 3),
        ("agent,success\na,1\nx,y,1\né]},0", 3),
        (f"agent,success\na,1\n{'x' * LIMIT},1\né]}},0", 3),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_record_costs_only_itself(read, content, line):
    found = verdicts(read(content))
    assert ([each for each in found if each != line], found.count(line)) == (BOTH, 1)


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_json_nested_100_000_deep_is_refused(read, opening):
    deep = opening * 100_000 + "1" + ("]" if opening == "[" else "}") * 100_000
    assert read(deep) == [(1, "JSON nested over 200 deep")]
    assert verdicts(read(f"{A}\n{deep}\n{B}")) == [BOTH[0], 2, BOTH[1]]


def test_a_wrapper_too_large_to_hold_is_streamed(monkeypatch):
    monkeypatch.setattr(documents, "WHOLE_BYTES", 0)
    text = f'{{"log": "{"x" * 50_000}", "runs": [{",".join([A] * 2_000)}], "resourceSpans": [{{}}]}}'.encode()
    cursor = Cursor(text[at : at + 500] for at in range(0, len(text), 500))
    reading = documents.FileSetup(Shapes(Names()), LIMIT, [])
    found = [(each.value, len(cursor.data)) for each in documents.Documents(cursor, reading)]
    assert [value for value, _ in found] == [json.loads(A)] * 2_000 + [{"resourceSpans": [{}]}]
    assert max(held for _, held in found) < 2 * LIMIT


@pytest.mark.parametrize(
    ("column", "cell", "field", "expected"),
    [
        ("Duration (s)", "1.234,5", "duration_s", 1234.5),
        ("duration_s", "1\xa0234,5 s", "duration_s", 1234.5),
        ("duration_s", "0:01:30", "duration_s", 90),
        ("durationMs", "1500", "duration_s", 1.5),
        ("duration_ms", "2 s", "duration_s", 2),
        ("Cost", "$1,234.50", "cost_usd", 1234.5),
        ("cost_usd", "1,5E-03", "cost_usd", 0.0015),
        ("total_tokens", "1.234", "tokens", 1234),
        ("tokens", "1,234", "tokens", 1234),
        ("tokens", "n/a", "tokens", None),
        ("quality", "83%", "quality", 83),
        ("session_id", "007", "run_id", "007"),
        ("id", "NULL", "id", b""),
        ("Domain", "b, a", "work", ("", "a", "b")),
        ("tags", "['b', 'a, c']", "tags", ("a, c", "b")),
        ("tags", "{a,b}", "tags", ("a", "b")),
        ("status", "Timed out", "status", "timeout"),
        ("model", "e\u0301", "version", ("é", "", "")),
    ],
)
def test_a_cell_as_a_spreadsheet_writes_it(read, column, cell, field, expected):
    (event,) = read(f"agent;success;{column}\na;FALSE;{cell}")
    assert getattr(event, field) == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14 13:30:00", "14/03/2026 13:30", "3/14/26 1:30 PM", "14.03.2026 14:30 +01:00"),
        *("14-Mar-2026 13:30", "Sat, 14 Mar 2026 13:30:00 GMT", "March 14, 2026 at 1:30 pm", "46095,5625"),
        *("2026/3/14 13:30 UTC", "1773495000", "1773495000000", "20260314133000", "2026-03-14 8:30:00 -5"),
    ],
)
def test_a_date_as_a_spreadsheet_writes_it(read, cell):
    (event,) = read(f"agent;success;timestamp\na;1;{cell}")
    assert format_time(event.time) == "2026-03-14T13:30:00.000Z"


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("time", "1.77E+09", "time: has lost its last digits"),
        ("time", "31/02/2026", "time: should be a real date"),
        ("time", "2026-03-14 13:30 EST", "time: should be a date such as"),
        ("success", "mostly", "--map mostly=success"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(read, column, cell, message):
    ((line, said),) = read(f"agent;{column};completed\na;{cell};1")
    assert (line, message in said) == (2, True)


@pytest.mark.parametrize(
    ("field", "cell", "proof", "flag", "expected"),
    [
        ("time", "03/04/1970", "13/04/1970", {"dates": "day-first"}, 92 * 86_400),
        ("time", "03/04/1970", "04/13/1970", {"dates": "month-first"}, 62 * 86_400),
        ("duration_s", "1,234", "0,5", {"decimal": "comma"}, 1.234),
        ("duration_s", "1.234", "0,5", {"decimal": "comma"}, 1234),
        ("duration_s", "1,234", "0.5", {"decimal": "point"}, 1234),
    ],
)
def test_what_is_ambiguous_is_settled_by_a_later_row_or_a_flag(read, field, cell, proof, flag, expected):
    table = f"agent;success;{field}\na;1;{cell}\n"
    with pytest.raises(UnusableInputError, match=rf"f:2: {field}: {cell} .* give --{next(iter(flag))} "):
        read(table)
    assert (
        getattr(read(table, **flag)[0], field) == getattr(read(f"{table}a;1;{proof}")[0], field) == expected
    )


def test_a_date_as_a_json_number_is_unix_time_only_under_our_own_name(read):
    given = ['"date": 46095', '"ts": 20260314', '"ts": 20260314000000', '"ts": 1773446400', '"time": 46095']
    events = read("\n".join(f"{A[:-1]}, {each}}}" for each in given))
    assert [event.time for event in events] == [1_773_446_400] * 4 + [46_095]


def test_a_point_is_a_decimal_point_except_among_semicolons(read):
    tables = [f"agent{mark}success{mark}cost\na{mark}1{mark}1.234" for mark in ",\t"]
    assert [read(table)[0].cost_usd for table in tables] == [1.234, 1.234]


def test_one_table_holds_outcomes_calls_and_feedback(read):
    outcome, failed, unknown, feedback = read(
        "Date,Time,Type,Run,Tool,Success,Kind,"
        "measures.cache_hit,Scores.Code Style,input_tokens,output_tokens\n"
        "1970-01-02,01:00,,r,,timeout,,TRUE,4,10,5\n,,,r,Read,no\n,,,r,Read,\n,,Feedback,r,,yes,Eval\n",
        agent="a",
        renamed=(("run", "run_id"),),
    )
    assert (outcome.time, outcome.success, outcome.status, outcome.tokens) == (90_000, False, "timeout", 15)
    assert (outcome.detail.measures, outcome.detail.scores) == ({"cache_hit": 1}, {"code_style": 4})
    assert (failed.ok, unknown.ok, feedback.kind, feedback.success) == (False, None, "eval", True)


def test_map_renames_and_drops_columns_and_renames_values(read):
    renamed = [("bot", "agent"), ("State", "status"), ("won", "success"), ("old", "new"), ("type", "")]
    events = read(
        '{"bot": "bot", "state": "Won", "type": "bug"}\n{"bot": "old", "success": 0}', renamed=renamed
    )
    assert verdicts(events) == [("bot", True), ("new", False)]


def test_differences_that_nobody_can_see_are_removed_from_a_strict_line_too(read):
    spaced, split, pasted = read(
        '{"agent": " a", "success": true}\n{"agent": "a", "success": true, "tags": ["e\u0301"]}\n'
        '{"agent": "a", "success": true, "description": "b\xa0c"}'
    )
    assert (spaced.agent, split.tags, pasted.detail.description) == ("a", ("é",), "b c")


def test_our_own_name_wins_over_a_synonym(read):
    (event,) = read('{"agent": "a", "status": "failure", "completed": true, "session_id": 1, "run_id": 2}')
    assert (event.success, event.run_id) == (False, "2")


@pytest.mark.parametrize(
    ("table", "advice"), [("bot,success\na,1", "--agent NAME"), ("agent,won\na,1", "--map COLUMN=success")]
)
def test_a_table_that_lacks_a_column_says_which_flag_supplies_it(read, table, advice):
    with pytest.raises(UnusableInputError, match=advice):
        read(table)


def test_any_events_survive_any_layout_and_any_division_into_reads(read):
    rng = random.Random(1)
    for _ in range(60):
        texts = [
            "<" + "".join(rng.choices('a é"\\,;\t\n{}[]:#/😀', k=rng.randrange(12))) + ">" for _ in range(4)
        ]
        events = [{"agent": "a", "success": True, "description": text} for text in texts]
        table = io.StringIO()
        writer = csv.DictWriter(table, events[0], delimiter=rng.choice(",;\t"), quoting=rng.choice([0, 1]))
        writer.writeheader()
        writer.writerows(events)
        assert [event.detail.description for event in read(table.getvalue())] == texts
        style = {"indent": rng.choice([None, 0, 2]), "ensure_ascii": rng.random() < 0.5}
        parts = rng.choice([events, [events], [{"data": events}]])
        text = rng.choice(["", "\n"]).join(json.dumps(part, **style) for part in parts).encode()
        size = rng.randrange(1, 9)
        cursor = Cursor(text[at : at + size] for at in range(0, len(text), size))
        found = documents.Documents(cursor, documents.FileSetup(Shapes(Names()), LIMIT, []))
        assert [each.value for each in found] == events


def accepted_by_a_worker(record):
    try:
        return bool(check(parse(record.value, LIMIT), "task_outcome"))
    except BadRecordError:
        return False


def test_no_damage_crashes_a_reader_or_parts_a_worker_from_a_replay(opened):
    rng, taken = random.Random(2), 0
    rich = {"Agent": "a", "ts": "14/03/2026 1:30 pm", "passed": "yes", "cost": "$1,5", "tags": "['a']"}
    rich |= {"duration_ms": 5, "measures.x": "7%", "scores": '{"a": 1}', "date": 1, "input_tokens": "1e3"}
    samples = [
        *FORMS.values(),
        *[json.dumps([rich] * 2), f"{';'.join(rich)}\n{';'.join(map(str, rich.values()))}"] * 8,
    ]
    scraps = [
        *(bytes([byte]) for byte in b'"\\,;:{}[]\n\r\0\xff\xc3 9-.e'),
        b"null",
        b"1e999",
        b"\\ud800",
        b"[]",
    ]
    for _ in range(1_000):
        content = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 1, 8])] = rng.choice(scraps) * rng.choice([0, 1, 1, 30])
        try:
            sent = list(records(opened(bytes(content))))
        except UnusableInputError:
            continue
        assert [accepted_by_a_worker(each) for each in sent] == [each.agent is not None for each in sent], (
            content
        )
        taken += sum(each.agent is not None for each in sent)
    assert taken > 300
