"""The lines of files, folders and standard input, and their order."""

import gzip
import io
import os
import random
import sys

import pytest

from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import NotEventsError, UnusableInputError, expand, pieces_of
from trackrecord.inputs.ordering import Row, Spool, in_time_order, ties_reversed

TEXT = '{"a": "é\u2028\x85"}\n\n  \n{"b": 2}'
EXPECTED = [(1, '{"a": "é\u2028\x85"}'.encode()), (4, b'{"b": 2}')]


def lines(name, max_bytes):
    cursor, found = Cursor(pieces_of(name, None, [])), []
    while (number := cursor.line) and (line := cursor.take_line(max_bytes)) is not None:
        if line := line.removeprefix(b"\xef\xbb\xbf").strip():
            found.append((number, line))
    return found if cursor.broken is None else [*found, (cursor.line, str(cursor.broken))]


@pytest.fixture
def read(tmp_path):
    def read(content, max_bytes=1_000):
        (tmp_path / "events").write_bytes(content)
        return lines(str(tmp_path / "events"), max_bytes)

    return read


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]
)
def test_the_form_of_a_file_is_told_by_its_content(read, encoding, ending, zipped):
    content = TEXT.replace("\n", ending).encode(encoding)
    assert list(read(gzip.compress(content) if zipped else content)) == EXPECTED


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(TEXT.encode()))))
    assert list(lines("-", 1_000)) == EXPECTED
    assert not sys.stdin.closed


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf", b"\xff\xfe", gzip.compress(b"", mtime=0)])
def test_an_empty_file_has_no_lines(read, content):
    assert list(read(content)) == []


def test_a_bad_byte_spoils_only_its_own_line(read):
    assert list(read(b"a\n\xff\nb")) == [(1, b"a"), (2, b"\xff"), (3, b"b")]


def test_half_an_emoji_in_utf_16_does_not_cost_the_file(read):
    content = "a\n\ud83d\nb".encode("utf-16", "surrogatepass")
    assert list(read(content)) == [(1, b"a"), (2, "\ufffd".encode()), (3, b"b")]


@pytest.mark.parametrize("length", [11, 21, 22, 500])
def test_a_line_over_the_limit_is_cut_just_past_it(read, length):
    content = b"a" * 10 + b"\n" + b"x" * length + b"\nb\n"
    assert list(read(content, 10)) == [(1, b"a" * 10), (2, b"x" * 11), (3, b"b")]


def test_a_gzip_file_cut_short_gives_its_lines_and_then_says_where_it_broke(read):
    assert read(gzip.compress(b"a\nb\n")[:-4]) == [(1, b"a"), (2, b"b"), (3, "the gzip data is cut short")]


def test_gzip_files_that_were_joined_or_padded_are_one(read):
    assert read(gzip.compress(b"a\n") + gzip.compress(b"b\n") + bytes(9)) == [(1, b"a"), (2, b"b")]


def test_a_gzip_file_that_is_no_bomb_is_read_whole_however_well_it_zips(read):
    sparse, dense = b"a" * 3_000_000, random.Random(1).randbytes(1_000_000).hex().encode()
    assert read(gzip.compress(sparse + b"\n" + dense), 10**7) == [(1, sparse), (2, dense)]


def test_a_gzip_file_that_fails_its_checksum_says_so(read):
    assert "CRC" in read(gzip.compress(b"a\nb\n")[:-8] + bytes(8))[-1][1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pipe_gives_each_line_before_the_next_is_written(monkeypatch, encoding):
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe, os.fdopen(writing, "w", encoding=encoding, buffering=1) as writer:
        monkeypatch.setattr(sys, "stdin", pipe)
        cursor = Cursor(pieces_of("-", None, []))
        for line in ("first", "é"):
            writer.write(f"{line}\r\n")
            assert cursor.take_line(100) == line.encode()


def test_a_line_ending_that_two_reads_divide_is_one(read):
    assert read(b"a" * 65_535 + b"\r\nb", 100_000)[1] == (2, b"b")


@pytest.mark.parametrize("unit", [b"\0", b"\n", b'{"agent": "a", "success": true}\n'])
def test_a_gzip_bomb_is_refused_before_any_of_it_is_given_out(tmp_path, unit):
    (tmp_path / "bomb").write_bytes(gzip.compress(unit * (1_048_576 // len(unit))) * 1_000)
    with pytest.raises(UnusableInputError, match="bomb: it unzips to over 100 times its size"):
        next(pieces_of(str(tmp_path / "bomb"), None, []))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04\x14\x00", "save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel workbook"),
        (b"PAR1\x15\x04", "Parquet"),
        (gzip.compress(b"a.jsonl".ljust(257, b"\0") + b"ustar\0", mtime=0), "tar archive"),
        (random.Random(1).randbytes(2_000), "binary file"),
    ],
    ids=["xlsx", "xls", "parquet", "tar.gz", "noise"],
)
def test_a_file_that_is_no_text_is_named_for_what_it_is(read, content, advice):
    with pytest.raises(NotEventsError, match=advice):
        read(content)


def test_a_folder_is_its_event_files_in_order_of_name(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("c.JSONL", "a.ndjson.gz", "b/x.jsonl", "notes.txt", "b/y.meta.json", "b/._y.csv", "d.csv"):
        (tmp_path / name).touch()
    names = ["a.ndjson.gz", "b/x.jsonl", "c.JSONL", "d.csv"]
    assert expand([str(tmp_path), "-"]) == [*(str(tmp_path / name) for name in names), "-"]


def test_unusable_input_is_named(tmp_path):
    with pytest.raises(UnusableInputError, match=r"no \.jsonl, .* or \.tsv files in this folder"):
        expand([str(tmp_path)])
    with pytest.raises(UnusableInputError, match="gone: no such file or folder"):
        expand([str(tmp_path / "gone")])


@pytest.mark.parametrize("run_bytes", [5_000, 300_000, 10**9])
def test_rows_come_in_time_order_and_equal_times_in_the_order_of_reading(run_bytes):
    rng = random.Random(1)
    rows = [
        Row(float(rng.randrange(50)), n // 1_000, n % 1_000, False, rng.randbytes(9)) for n in range(3_000)
    ]
    assert list(in_time_order(rows, run_bytes)) == sorted(rows, key=lambda row: row.time)
    assert list(Spool(rows)) == rows


@pytest.mark.parametrize("tied", [2, 2_000])
def test_only_the_instants_of_a_file_that_is_newest_first_are_turned_round(tied):
    rows = [Row(time, file, n, False, b"") for time in (1.0, 2.0) for file in (0, 1) for n in range(tied)]
    forwards = list(range(tied))
    assert [row.line for row in ties_reversed(iter(rows), {1})] == (forwards + forwards[::-1]) * 2
