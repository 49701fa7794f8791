"""The lines of files, folders and standard input, and their order."""

import gzip
import io
import random
import sys

import pytest

from trackrecord.inputs.lines import BrokenFileError, UnusableInputError, expand, lines
from trackrecord.inputs.ordering import Row, Spool, in_time_order

TEXT = '{"a": "é\u2028\x85"}\n\n  \n{"b": 2}'
EXPECTED = [(1, '{"a": "é\u2028\x85"}'.encode()), (4, b'{"b": 2}')]


@pytest.fixture
def read(tmp_path):
    def read(content, max_bytes=1_000):
        (tmp_path / "events").write_bytes(content)
        return lines(str(tmp_path / "events"), max_bytes)

    return read


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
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
    found = []
    with pytest.raises(BrokenFileError, match="the rest of the file cannot be read") as caught:
        found.extend(read(gzip.compress(b"a\nb\n")[:-4]))
    assert (found, caught.value.line) == ([(1, b"a"), (2, b"b")], 3)


def test_a_folder_is_its_event_files_in_order_of_name(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("c.JSONL", "a.ndjson.gz", "b/x.jsonl", "notes.txt"):
        (tmp_path / name).touch()
    names = ["a.ndjson.gz", "b/x.jsonl", "c.JSONL"]
    assert expand([str(tmp_path), "-"]) == [*(str(tmp_path / name) for name in names), "-"]


def test_unusable_input_is_named(tmp_path):
    with pytest.raises(UnusableInputError, match=r"no \.jsonl or \.ndjson files in this folder"):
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
