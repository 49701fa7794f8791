"""What a subagent's parent said. A side question (`/btw`) or a forked subagent starts with a copy of it."""

import contextlib
from functools import lru_cache
from pathlib import Path

from trackrecord.inputs.checking import BadRecordError, parse
from trackrecord.inputs.cursor import Cursor
from trackrecord.inputs.lines import UnusableInputError, pieces_of
from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import mapping, name

MAX_IDS = 200_000
_MAX_LINE_BYTES = 16 * 1_048_576


def ids_of(line: Fields) -> list[str]:
    """A copy has a new `requestId`, and may have a new `uuid`, but keeps the API's id of the message."""
    return [each for each in (name(line.get("uuid")), name(mapping(line.get("message")).get("id"))) if each]


def ids_beside(path: str, session: str) -> frozenset[str]:
    """The ids in `SESSION.jsonl`, in the folder of the subagent's file or in one of the four above it."""
    with contextlib.suppress(OSError, ValueError, UnusableInputError):
        own = Path(path).absolute()
        for folder in own.parents[:5] if session and Path(session).name == session else ():
            for parent in (folder / f"{session}.jsonl", folder / f"{session}.jsonl.gz"):
                if parent.is_file():
                    return _ids_in(parent, parent.stat().st_size, parent.stat().st_mtime_ns)
    return frozenset()


@lru_cache(maxsize=2)
def _ids_in(path: Path, size: int, changed: int) -> frozenset[str]:
    """`size` and `changed` only key the cache: a session's subagents are read one after another."""
    ids: set[str] = set()
    cursor = Cursor(pieces_of(str(path), None, []))
    while len(ids) < MAX_IDS and (line := cursor.take_line(_MAX_LINE_BYTES)) is not None:
        ids.update(_own_ids(line))
    return frozenset(ids)


def _own_ids(record: bytes) -> list[str]:
    try:
        line = parse(record, _MAX_LINE_BYTES)
    except BadRecordError:
        return []
    return [] if line.get("isSidechain") is True else ids_of(line)
