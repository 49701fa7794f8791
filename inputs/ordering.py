"""Puts rows in time order in bounded memory: sorted runs go to temporary files, and are merged."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

RUN_BYTES = 48_000_000
_ROW_OVERHEAD = 250
_CHUNK_BYTES = 100_000


class Row(NamedTuple):
    """Compares by time, and then by the order of reading."""

    time: float
    file: int
    line: int
    timeless: bool
    """Its file has no times at all."""
    payload: bytes


_decode = msgspec.msgpack.Decoder(list[Row]).decode


class Spool:
    """Rows in the order added, on disk once they are many. It is read once."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115 - closed after its reading
        self._chunk: list[Row] = []
        self._bytes = 0
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self._chunk.append(row)
        self._bytes += len(row.payload) + _ROW_OVERHEAD
        if self._bytes >= _CHUNK_BYTES:
            encoded = msgspec.msgpack.encode(self._chunk)
            self._file.write(len(encoded).to_bytes(4) + encoded)
            self._chunk, self._bytes = [], 0

    def __iter__(self) -> Iterator[Row]:
        with self._file as file:
            file.seek(0)
            while size := file.read(4):
                yield from _decode(file.read(int.from_bytes(size)))
        yield from self._chunk


def in_time_order(rows: Iterable[Row], run_bytes: int = RUN_BYTES) -> Iterator[Row]:
    runs: list[Iterable[Row]] = []
    run: list[Row] = []
    size = 0
    for row in rows:
        run.append(row)
        size += len(row.payload) + _ROW_OVERHEAD
        if size >= run_bytes:
            run.sort()
            runs.append(Spool(run))
            run, size = [], 0
    run.sort()
    yield from heapq.merge(*runs, run)
