"""Tables that are not text."""

import sys
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from tests.exported import Replayed, opened, warnings_of
from tests.test_exports import COUNTS, phoenix
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.readers import excel

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
SHEET = "xl/worksheets/sheet1.xml"


def read(path):
    files = opened(path)
    return [body for body, _, _ in files.bodies()], warnings_of(files)


def saved(path, change=lambda sheet: None, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book.worksheets[0])
    book.save(path)
    return path


def edited(path, member, old, new):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    members[member] = members[member].replace(old, new)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def parquet(path, columns, **options):
    import pyarrow.parquet

    path.parent.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)
    return path


@pytest.fixture
def book(tmp_path):
    return saved(tmp_path / "f.xlsx", runs=[["agent", "success", "tokens"], ["a", True, "=2*3"]])


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    def dress(sheet):
        sheet.merge_cells("A4:A5")
        sheet["F4"].number_format = "0%"

    runs = [
        ["Weekly runs"],
        [],
        ["Agent", "Success", "Date", "Time", "duration_s", "Quality", "Tokens"],
        ["a", True, date(2026, 3, 4), time(12), timedelta(seconds=90), 0.83, 5],
        [None, False, date(2026, 3, 4), time(12, 1), 2.5, 40, "#DIV/0!"],
    ]
    more = [["agent", "status", "time"], ["b", "failed", NOON.replace(minute=2, tzinfo=None)]]
    found, warnings = read(saved(tmp_path / "f", dress, runs=runs, notes=[["Ask", "Kim"]], more=more))
    assert [
        (r.agent, r.success, r.time - NOON.timestamp(), r.duration_s, r.quality, r.tokens) for r in found
    ] == [
        ("a", True, 0, 90, 83, 5),
        ("a", False, 60, 2.5, 40, None),
        ("b", False, 120, None, None, None),
    ]
    assert warnings[0] == "error cells in column G of 'runs' were left out"
    assert "'notes' were passed over" in warnings[1]


@pytest.mark.parametrize(("cached", "tokens"), [(b"", None), (b"0", None), (b"6", 6)])
def test_a_formula_counts_only_if_it_was_calculated(book, cached, tokens):
    (run,), warnings = read(edited(book, SHEET, b"</f><v />", b"</f><v>%s</v>" % cached))
    assert (run.success, run.tokens) == (True, tokens)
    assert ["column C of 'runs' were never calculated" in each for each in warnings] == [True] * (not tokens)


def test_a_sheet_that_understates_its_size_is_read_whole(book):
    assert len(read(edited(book, SHEET, b'ref="A1:C2"', b'ref="A1"'))[0]) == 1


@pytest.mark.parametrize(
    ("member", "before", "filling", "times", "reason"),
    [
        (SHEET, b"</sheetData>", b" " * 1_000, 70_000, "zip bomb"),
        (SHEET, b"</row></sheetData>", b"<c/>", 2_000_000, "a row of"),
        (SHEET, b"</sheetData>", b"<row><c/></row>", 2_000, "cells"),
        (SHEET, b"</sheetData>", b'<row r="2000000000"/>', 1, "spans over"),
        (SHEET, b"<worksheet", b'<!DOCTYPE a [<!ENTITY a "a">]>', 1, "damaged"),
        ("xl/styles.xml", b"</styleSheet>", b"<a/>", 2_000_000, "styles.xml is over"),
    ],
)
def test_a_workbook_past_a_limit_is_refused_in_little_memory(
    book, monkeypatch, member, before, filling, times, reason
):
    monkeypatch.setattr(excel, "MAX_CELLS", 1_000)
    monkeypatch.setattr(excel, "MAX_ROWS", 200)
    edited(book, member, before, filling * times + before)
    tracemalloc.start()
    try:
        with pytest.raises(UnusableInputError, match=reason):
            read(book)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def test_parquet_keeps_its_types_and_its_partitions(tmp_path):
    import pyarrow as arrow

    columns = {
        "time": arrow.array([int(NOON.timestamp()) * 10**9 + 1], arrow.timestamp("ns", "Asia/Tokyo")),
        "success": [False],
        "duration_s": [timedelta(seconds=90)],
        "cost_usd": [Decimal("0.25")],
        "tags": [["x", "y"]],
        "evals": arrow.array([[("tone", 0.5)]], arrow.map_(arrow.string(), arrow.float64())),
    }
    parquet(tmp_path / "agent=a%2Fb" / "0.parquet", columns)
    (run,), _ = read(tmp_path)
    assert (run.agent, run.time, run.success, run.duration_s) == ("a/b", NOON.timestamp(), False, 90)
    assert (run.cost_usd, run.tags, run.evals) == (0.25, ("x", "y"), {"tone": 0.5})


def test_an_export_in_parquet_is_known(tmp_path):
    spans = phoenix()
    columns = {key: [span[key] for span in spans] for key in spans[0]}
    assert Replayed(parquet(tmp_path / "f", columns, row_group_size=3)).counts() == COUNTS


def test_parquet_that_unpacks_to_far_more_is_refused(tmp_path):
    import pyarrow as arrow

    repeats = arrow.DictionaryArray.from_arrays([0] * 64, ["a" * 3_000_000])
    with pytest.raises(UnusableInputError, match="rows hold over"):
        read(parquet(tmp_path / "long", {"agent": repeats, "success": [True] * 64}))
    with pytest.raises(UnusableInputError, match="as a bomb does"):
        read(parquet(tmp_path / "many", {"success": arrow.nulls(5_000_000)}))


def test_a_missing_library_gives_the_line_that_installs_it(book, tmp_path, monkeypatch):
    for path, library, extra in (
        (book, "openpyxl", "excel"),
        (parquet(tmp_path / "f", {"success": [True]}), "pyarrow", "parquet"),
    ):
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(UnusableInputError, match=rf"pip install '\.\[{extra}\]'"):
            read(path)
