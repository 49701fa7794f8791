"""Which stretches of an agent's snapshot are stored apart, and written once: older ids, runs and versions.

The pieces follow from the state alone, never from when checkpoints were taken, and one that has gone never
comes back. So what a worker deletes as stale, no worker that is further along the ledger can need.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.msgpack import encode

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.blocks import BLOCK, Block
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.version_records import VersionRecords

_LEAST_BYTES = 500
_BLOCKS_A_PIECE = 10
"""A record for every block would make the cursor large, and a restore slow."""


class Piece(NamedTuple):
    data: bytes
    label: str = ""
    """Tells it from a piece that had the same data at another time."""
    lasting: Sequence[bytes] = ()
    """The stretches within it, in order, that stay as they are when feedback changes the rest."""


def pieces_of(agent: Agent) -> Iterator[Piece]:
    """In the order of the snapshot."""
    # An agent that was forgotten can be sent the same events again.
    life = repr(agent.standing.admitted)
    yield from (Piece(data, f"{life} ids {first}") for first, data in agent.standing.repeats.stretches())
    for each in agent.processors():
        if isinstance(each, VersionRecords):
            for version, record in each.records.items():
                if len(record.packed) >= _LEAST_BYTES:
                    yield Piece(record.packed, f"{life} {version!a} {record.first} {record.packings}")
        elif isinstance(each, Runs):
            yield from _of_runs(each.blocks, each.first // BLOCK, life)


def _of_runs(blocks: list[Block], first: int, life: str) -> Iterator[Piece]:
    """Each whole thousand is a piece. While one is filling or being evicted, each of its blocks is."""
    start = -first % _BLOCKS_A_PIECE
    for number, block in enumerate(blocks[:start], first):
        yield Piece(encode(block), f"{life} leaving {number}")
    while len(rest := blocks[start : start + _BLOCKS_A_PIECE]) == _BLOCKS_A_PIECE:
        lasting = [part for block in rest for part in (block.fixed, block.keys)]
        yield Piece(b"".join(map(encode, rest)), f"{life} from {first + start}", lasting)
        start += _BLOCKS_A_PIECE
    for number, block in enumerate(rest, first + start):
        yield Piece(encode(block), f"{life} filling {number}")
