"""How soon, and in how much memory, is a file past a limit refused? Each figure is of the whole command."""

import gzip
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow
import pyarrow.parquet

from benchmarks.big_files import MAX_MEGABYTES, replayed

MAX_PLAIN_S = 1.0
MAX_S = 5.0
_REFUSED = 2
_SHEET = "xl/worksheets/sheet1.xml"
_MIB = 2**20
_Files = Iterator[tuple[str, bytes]]


def _plain() -> _Files:
    units = {"zeros": b"\0", "newlines": b"\n", "one valid line": b'{"agent": "a", "success": true}\n'}
    for name, unit in units.items():
        yield f"1 GB of {name}, gzipped", gzip.compress(unit * (10_000_000 // len(unit))) * 100
    yield "arrays 100,000 deep", b"[" * 100_000 + b"]" * 100_000
    yield "objects 100,000 deep", b'{"a":' * 100_000 + b"1" + b"}" * 100_000


def _zipped(members: dict[str, bytes]) -> bytes:
    with ZipFile(data := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def _eval_logs() -> _Files:
    tenfold = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    entities = f'<!DOCTYPE t [<!ENTITY e0 "abc">{tenfold}]><testsuite name="&e9;"/>'
    yield "XML entities that would expand to 3 GB", entities.encode()
    yield "an attribute of 40 MB that never ends", b'<testsuite name="' + b"a" * 40_000_000
    yield "a zip of 300 MiB of zeros", _zipped({"header.json": bytes(300 * _MIB)})


def _workbook(filling: bytes) -> bytes:
    book = openpyxl.Workbook()
    for row in (["agent", "success"], ["a", True]):
        book.worksheets[0].append(row)
    book.save(data := io.BytesIO())
    with ZipFile(data) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return _zipped(members | {_SHEET: members[_SHEET].replace(b"</sheetData>", filling + b"</sheetData>")})


def _parquet(**columns: object) -> bytes:
    pyarrow.parquet.write_table(pyarrow.table(columns), data := io.BytesIO())
    return data.getvalue()


def _tables() -> _Files:
    yield "a workbook with 200 MiB of spaces", _workbook(b" " * (200 * _MIB))
    yield "a workbook with 10 million cells", _workbook(b"<row>%s</row>" % (b"<c/>" * 1_000) * 10_000)
    yield "Parquet with 50 million empty rows", _parquet(success=pyarrow.nulls(50_000_000))
    repeats = pyarrow.DictionaryArray.from_arrays([0] * 64, ["a" * 3_000_000])
    yield "Parquet with 64 rows of 3 MB", _parquet(agent=repeats, success=[True] * 64)


def main() -> int:
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "file")).touch()
        print(f"an empty file, for the cost of starting: {replayed(path).seconds:.2f} s")
        for files, most_seconds in ((_plain(), MAX_PLAIN_S), (_eval_logs(), MAX_S), (_tables(), MAX_S)):
            for name, content in files:
                path.write_bytes(content)
                status, seconds, megabytes, _ = replayed(path)
                print(f"{name}: exit {status} after {seconds:.2f} s, in {megabytes:.0f} MB", flush=True)
                passed &= status == _REFUSED and seconds < most_seconds and megabytes < MAX_MEGABYTES
    print("passed" if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
