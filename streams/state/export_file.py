"""The whole state as one file, and back.

The file is gzipped JSON Lines: a head, then each partition's cursor followed by its agents, then an end
mark. Each agent's state is the same bytes that a checkpoint holds.
"""

import gzip
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trackrecord.processors.engine.partition_records import Counts, Shared
from trackrecord.processors.partition import Partition
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.entries import (
    FLEET_KEY,
    FORMAT,
    UnreadableFormatError,
    check_format,
    is_agent,
    partition_of,
)
from trackrecord.streams.state.checkpoints import Place
from trackrecord.streams.state.position import Position


class _Head(Struct, tag="trackrecord-state"):
    format: int
    ledger: str
    partitions: int


class _Cursor(Struct, tag="partition"):
    number: int
    place: Place
    shared: bytes
    handing: int | None = None


class _Agent(Struct, tag="agent"):
    key: str
    state: bytes


class _End(Struct, tag="end"):
    agents: int


def write_file(path: Path, positions: list[Position], only: Collection[str] | None = None) -> int:
    """Replaces the file only once it is whole. Returns the number of agents. `only` has keys to keep."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        agents = _write(partial, positions, only)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return agents


def _write(path: Path, positions: list[Position], only: Collection[str] | None) -> int:
    agents = 0
    with gzip.open(path, "wb", compresslevel=3) as file:

        def write(line: Struct) -> None:
            file.write(msgspec.json.encode(line) + b"\n")

        write(_Head(FORMAT, positions[0].ledger, len(positions)))
        for position in positions:
            shared = msgspec.msgpack.encode(position.partition.shared)
            write(_Cursor(position.number, position.place, shared, position.handing))
            for key, agent in sorted(position.partition.agents.items()):
                if only is None or key in only:
                    write(_Agent(key, agent.snapshot()))
                    agents += is_agent(key)
        write(_End(agents))
    return agents


def _lines(path: Path) -> Iterator[_Head | _Cursor | _Agent | _End]:
    with gzip.open(path, "rb") as file:
        for number, line in enumerate(file):
            if not number:
                check_format(int(msgspec.json.decode(line)["format"]), str(path))
            yield msgspec.json.decode(line, type=_Head | _Cursor | _Agent | _End)


def read_file(path: Path) -> list[Position]:
    positions: list[Position] = []
    ledger, whole = "", False
    try:
        for line in _lines(path):
            if isinstance(line, _Head):
                ledger = line.ledger
            elif isinstance(line, _Cursor):
                partition = Partition(msgspec.msgpack.decode(line.shared, type=Shared))
                positions.append(Position(line.number, ledger, partition, line.place))
                if line.handing is not None:
                    positions[-1].handing = line.handing
            elif isinstance(line, _Agent):
                positions[-1].partition.load(line.key, line.state)
            whole = isinstance(line, _End)
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, LookupError, TypeError) as error:
        raise UnreadableFormatError(
            f"{path} is damaged, or not from `trackrecord state export`: {error}"
        ) from None
    if not whole or not positions:
        raise UnreadableFormatError(f"{path} is cut short")
    return positions


def write_part(path: Path, positions: list[Position], agent: str | None) -> None:
    """What a command needs to answer about one agent, or about all. For an unknown name, that is all."""
    found = Fleet({each.number: each.partition for each in positions}, 0, live=False).agent(agent or "")
    write_file(path, positions, None if found is None else (found.key, FLEET_KEY))


def regrouped(positions: list[Position], count: int) -> list[Partition]:
    """The same agents over another number of partitions."""
    if count == len(positions):
        return [position.partition for position in positions]
    old = [position.partition for position in positions]
    marks: dict[str, tuple[int, int]] = {}
    for partition in old:
        marks |= {
            source: max(mark, marks.get(source, mark)) for source, mark in partition.shared.marks.items()
        }
    floor = max(max([p.shared.floor, *p.shared.forgotten.values()]) for p in old)
    shared = Shared(rules=old[0].shared.rules, floor=floor, features=old[0].shared.features)
    shared.clock = max(partition.shared.clock for partition in old)
    shared.deaf_until = max(partition.shared.deaf_until for partition in old)
    new = [Partition(replace(shared, marks=dict(marks), counts=Counts(), forgotten={})) for _ in range(count)]
    new[0].shared.counts = Fleet(dict(enumerate(old)), 0, live=False).counts()
    for partition in old:
        for key, agent in partition.agents.items():
            new[partition_of(key, count)].load(key, agent.snapshot())
    return new
