"""The stored form of a partition's state, and the rules for choosing and replacing a checkpoint.

A checkpoint is each changed agent's state, then a cursor with a manifest of every agent's key, then
tombstones for what the cursor has made stale. A key names a place in the ledger and a digest of its value,
so no key ever gets other contents, and a frozen worker that wakes up cannot harm its successor.

The pieces of an agent's state are cut out and stored once, under keys named by their contents. Later
checkpoints name the same pieces.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b, sha256
from itertools import accumulate, chain
from typing import NamedTuple

import cramjam
import msgspec

from trackrecord.processors.engine.partition_records import Shared
from trackrecord.schemas.entries import FORMAT, check_format, digest
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.kafka.layout import RECORD_BYTES
from trackrecord.streams.state.pieces import Piece

CURSOR = "cursor"
_OF_A_CURSOR = f"/{CURSOR}/".encode()
Records = dict[bytes, bytes]
Marks = dict[str, tuple[int, int]]
_SEARCHED_BYTES = 32
"""Preparing the search for a whole piece would take longer than storing it."""
_decode_stretches = msgspec.msgpack.Decoder(list[bytes]).decode
_KEY = re.compile(rb"\d+/\d+/\w+/\d+/-?\d+/[\w-]+/\d+/\d+")


class Place(NamedTuple):
    epoch: int
    """Raised whenever an operator moves the cursor, so that what follows sorts above all that came before."""
    offset: int


class Value(NamedTuple):
    """Names one stored value, which may take several records."""

    place: Place
    subject: str
    """`cursor`, or a digest of an agent's key, or of that key and a piece."""
    digest: str
    parts: int
    format: int = FORMAT
    pieces: tuple[tuple[int, "Value"], ...] = ()
    """What was cut out of it, each with the offset at which it belongs in what is left."""
    lasting: "Value | None" = None
    """Of a piece with lasting stretches. It then lists what lies before, between and after them."""

    def keys(self, partition: int) -> list[bytes]:
        start = (
            f"{self.format}/{partition}/{self.subject}/{self.place.epoch}/{self.place.offset}/{self.digest}"
        )
        return [f"{start}/{self.parts}/{part}".encode() for part in range(self.parts)]

    def all_pieces(self) -> Iterator["Value"]:
        for _, piece in self.pieces:
            yield piece
            if piece.lasting:
                yield piece.lasting


class Cursor(msgspec.Struct):
    ledger: str
    """The id of the topic that the offsets refer to."""
    place: Place
    """The next ledger record to fold."""
    shared: Shared
    manifest: dict[str, Value]
    handed: dict[int, Marks] = {}
    handing: int | None = None
    outputs: int = 0
    """A checksum of the outputs so far."""


class IncompleteCheckpointError(BrokerError):
    """Compaction overtook the reading. Reading again mends it."""


def is_ours(key: bytes | None) -> bool:
    """Later formats keep the form of a key, so that this release can refuse them."""
    return key is not None and _KEY.fullmatch(key) is not None


def is_cursor(key: bytes) -> bool:
    return _OF_A_CURSOR in key


def partition_of_key(key: bytes) -> int:
    check_format(int(key.partition(b"/")[0]), "the stored state")
    return int(key.split(b"/")[1])


def value_of_key(key: bytes) -> Value:
    partition_of_key(key)
    format_, _, subject, epoch, offset, content, parts, _ = key.decode().split("/")
    return Value(Place(int(epoch), int(offset)), subject, content, int(parts), int(format_))


def _stored(partition: int, subject: str, place: Place, data: bytes) -> tuple[Value, Records]:
    packed = bytes(cramjam.zstd.compress(data, level=1))
    parts = [packed[start : start + RECORD_BYTES] for start in range(0, len(packed), RECORD_BYTES)]
    value = Value(place, subject, blake2b(packed, digest_size=6).hexdigest(), len(parts))
    return value, dict(zip(value.keys(partition), parts, strict=True))


def _around(data: bytes, stretches: Iterable[bytes]) -> list[bytes]:
    """What lies before, between and after them."""
    gaps, taken = [], 0
    for stretch in stretches:
        start = data.index(stretch[:_SEARCHED_BYTES], taken)
        if not data.startswith(stretch, start):
            start = data.index(stretch, start)
        gaps.append(data[taken:start])
        taken = start + len(stretch)
    return [*gaps, data[taken:]]


def agent_records(
    partition: int,
    key: str,
    changed_at: Place,
    snapshot: bytes,
    pieces: Sequence[Piece] = (),
    before: Value | None = None,
) -> tuple[Value, Records]:
    """Of the snapshot's `pieces`, only those are written that the value `before` lacks."""
    known = {piece.subject: piece for piece in before.all_pieces()} if before else {}
    records: Records = {}

    def once(label: str, data: bytes, lasting: Value | None = None) -> Value:
        subject = sha256(b"%b%b\0%b" % (agent, label.encode(), data)).hexdigest()[:24]
        if subject not in known:
            value, new = _stored(partition, subject, changed_at, data)
            known[subject] = value._replace(lasting=lasting)
            records.update(new)
        return known[subject]

    def stored(piece: Piece) -> Value:
        if not piece.lasting:
            return once(piece.label, piece.data)
        lasting = once(piece.label, msgspec.msgpack.encode(piece.lasting))
        return once(lasting.subject, msgspec.msgpack.encode(_around(piece.data, piece.lasting)), lasting)

    agent, gaps = digest(key), _around(snapshot, (piece.data for piece in pieces))
    cut_out = tuple(zip(accumulate(map(len, gaps)), map(stored, pieces), strict=False))
    value, own = _stored(partition, agent.hex(), changed_at, b"".join(gaps))
    return value._replace(pieces=cut_out), records | own


def cursor_records(partition: int, cursor: Cursor) -> Records:
    return _stored(partition, CURSOR, cursor.place, msgspec.msgpack.encode(cursor))[1]


def load(records: Mapping[bytes, bytes], partition: int, value: Value) -> bytes:
    rest = bytes(cramjam.zstd.decompress(b"".join(records[key] for key in value.keys(partition))))
    if value.lasting:
        stretches = [*_decode_stretches(load(records, partition, value.lasting)), b""]
        return b"".join(chain.from_iterable(zip(_decode_stretches(rest), stretches, strict=True)))
    parts, taken = [], 0
    for offset, piece in value.pieces:
        parts += [rest[taken:offset], load(records, partition, piece)]
        taken = offset
    return b"".join([*parts, rest[taken:]])


def latest_cursor(records: Mapping[bytes, bytes], partition: int) -> Cursor | None:
    """The highest cursor whose manifest is complete; None if no checkpoint was ever finished."""

    def is_whole(value: Value) -> bool:
        return all(key in records for each in (value, *value.all_pieces()) for key in each.keys(partition))

    for start in {key.partition(b"/")[0] for key in records}:
        check_format(int(start), "the stored state")
    values = {value_of_key(key) for key in records if is_cursor(key)}
    cursors = sorted(filter(is_whole, values), reverse=True)
    for value in cursors:
        cursor = msgspec.msgpack.decode(load(records, partition, value), type=Cursor)
        if all(map(is_whole, cursor.manifest.values())):
            return cursor
    if cursors:
        raise IncompleteCheckpointError(f"no checkpoint of partition {partition} could be read whole")
    return None


def stale(keys: Iterable[bytes], cursor: Cursor) -> list[bytes]:
    """The keys that neither this cursor nor any later one can name."""
    # Compared without the digest: another release may have stored the same state as other bytes.
    live = {(value.subject, value.place) for value in cursor.manifest.values()}
    # Compared without the place: another worker may have written the same piece in an earlier checkpoint.
    pieces = {piece.subject for value in cursor.manifest.values() for piece in value.all_pieces()}
    return [
        key
        for key in keys
        if (value := value_of_key(key)).place < cursor.place
        and (value.subject, value.place) not in live
        and value.subject not in pieces
    ]
