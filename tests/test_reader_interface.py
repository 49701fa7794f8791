"""A user's package adds a reader, and it gets every container."""

import io
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.reading import Read
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.readers import Container, RecordReader, Table, registry


class Arena(RecordReader):
    format = "Arena's results"

    @classmethod
    def recognizes(cls, record):
        return {"bout", "won"} <= record.keys()

    def take(self, record):
        yield {"default_agent": "arena", "task_id": record["bout"], "success": record["won"]}


class Book(Container):
    format, magic = "a book", b"BOOK"
    sheets = ()

    def tables(self, file):
        if file.read() != self.magic:
            with self.source.needs("books"):
                __import__("no_such_library")
        return self.sheets


@pytest.fixture(autouse=True)
def points(tmp_path, monkeypatch):
    (info := tmp_path / "arena-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: arena\nVersion: 1\n")
    points = info / "entry_points.txt"
    points.write_text(f"[trackrecord.readers]\narena = {__name__}:Arena\nbook = {__name__}:Book\n")
    monkeypatch.syspath_prepend(tmp_path)
    forget = registry.installed.cache_clear
    forget()
    yield points
    forget()


A, B = {"bout": "a", "won": True, "rounds": [{"status": "ok"}]}, {"bout": "b", "won": False}
FORMS = {
    "lines": f"{json.dumps(A)}\n{json.dumps(B)}",
    "array": json.dumps([A, B], indent=1),
    "pages": f"{json.dumps({'data': [A]})}\n{json.dumps({'data': [B]})}",
    "wrapper": json.dumps({"bouts": [A, B]}),
    "csv": "bout;won\na;TRUE\nb;FALSE\n",
    "container": b"BOOK",
}


@pytest.mark.parametrize("form", FORMS)
def test_one_reader_serves_every_container(tmp_path, monkeypatch, form):
    monkeypatch.setattr(Book, "sheets", [Table([("a", True), ("b", False)], ["bout", "won"])])
    read = Read(tmp_path, FORMS[form])
    assert (read.verdicts, read.files.facts[0].format) == ([("a", True), ("b", False)], Arena.format)


def test_a_fault_in_a_reader_costs_one_record(tmp_path):
    read = Read(tmp_path, "\n".join(map(json.dumps, (A, {"won": True}, B))))
    assert (len(read.runs), read.refusals) == (2, ["not as Arena's results should be: KeyError: 'bout'"])


def test_a_sheet_from_standard_input_is_mapped_as_a_csv_is(monkeypatch):
    noon = datetime(2026, 3, 14, 12, tzinfo=UTC)
    rows = [
        ("Runs",),
        (),
        ("Agent Name", "Passed", "Time", "Latency (ms)"),
        ("a", 1, noon, timedelta(seconds=2)),
    ]
    sheets = [Table([("About", "this")], name="Notes"), Table([*rows, ("Total", 1)], name="Runs")]
    monkeypatch.setattr(Book, "sheets", sheets)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"BOOK"))))
    ((run, _, line),) = EventFiles(["-"], 10_000, 2e9).bodies()
    assert (run.agent, run.success, run.time, run.duration_s, line) == ("a", True, noon.timestamp(), 2, 4)


def test_a_missing_extra_gives_the_line_that_installs_it(tmp_path):
    with pytest.raises(UnusableInputError, match=r"no_such_library: pip install '\.\[books\]'"):
        Read(tmp_path, b"BOOK, heavy")


def test_a_reader_that_cannot_be_loaded_is_named(tmp_path, points):
    points.write_text("[trackrecord.readers]\narena = json:loads\n")
    with pytest.raises(UnusableInputError, match=r"the reader arena \(json:loads\) cannot be loaded"):
        Read(tmp_path, FORMS["lines"])


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/guides/eval-logs.md").read_text()
    exec(page.partition("```python\n")[2].partition("```")[0], scope := {})
    monkeypatch.setattr(registry, "installed", lambda: (scope["Arena"],))
    assert Read(tmp_path, "bout,won,seconds\na,no,2").verdicts == [("a", False)]
