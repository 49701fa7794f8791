"""The files around a trajectory: those that it refers to, and those that refer to it.

A reference is followed only to a plain file in or under the trajectory's own folder, never to a URL.
"""

import contextlib
import itertools
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from trackrecord.inputs.checking import BadRecordError, parse_value
from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.lines import (
    MAX_DOCUMENT_BYTES,
    READ_FAULTS,
    UnusableInputError,
    from_windows_1252,
    pieces_of,
)
from trackrecord.inputs.readers import Fields
from trackrecord.inputs.untyped import mapping, text

MAX_NEIGHBOURS = 2_000


def is_trajectory(record: Fields) -> bool:
    if text(record.get("schema_version")).startswith("ATIF-v"):
        return True
    # Harbor's model has a default for the version, so a writer can leave it out.
    first = next(iter(blocks(record.get("steps"))), {})
    return isinstance(record.get("agent"), dict) and {"step_id", "source"} <= first.keys()


def load(path: Path, mark: bytes = b"") -> object:
    """The file's JSON, or None if it is absent or its start lacks `mark`. Raises `BadRecordError`."""
    data = bytearray()
    try:
        for piece in pieces_of(str(path), None, []) if path.is_file() else ():
            if not data and mark not in piece:
                return None
            data += piece
            if len(data) > MAX_DOCUMENT_BYTES:
                raise BadRecordError(f"too large: over {MAX_DOCUMENT_BYTES:,} bytes")
        return parse_value(from_windows_1252(bytes(data)) or bytes(data)) if data else None
    except (BadRecordError, UnusableInputError, ValueError, *READ_FAULTS) as error:
        raise BadRecordError(f"{path} cannot be read: {error}") from None


def referred(folder: Path | None, reference: str) -> Path | None:
    if folder is None or not reference:
        return None
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        # A path in the agent's container, such as /logs/agent/x.json, is now that name in this folder.
        for relative in (reference, Path(reference.replace("\\", "/")).name, f"{reference}.gz"):
            path = (folder / relative).resolve()
            if path.is_relative_to(folder.resolve()) and path.is_file():
                return path
    return None


def results_of(step: Fields) -> list[Fields]:
    return blocks(mapping(step.get("observation")).get("results"))


def subagent_references(trajectory: Fields) -> Iterator[str]:
    """The files of the subagents that are not embedded."""
    embedded = [each.get("trajectory_id") for each in blocks(trajectory.get("subagent_trajectories"))]
    for step in blocks(trajectory.get("steps")):
        for result in () if step.get("is_copied_context") is True else results_of(step):
            for ref in blocks(result.get("subagent_trajectory_ref")):
                if not ref.get("trajectory_id") or ref["trajectory_id"] not in embedded:
                    yield text(ref.get("trajectory_path"))


def whole_of(path: Path) -> Path | None:
    """The trajectory that this file continues or is a subagent of, in its folder or the one above."""
    path = path.resolve()
    for folder in path.parents[:2]:
        with contextlib.suppress(OSError):
            if whole := _wholes(folder, folder.stat().st_mtime_ns).get(path):
                return whole
    return None


@lru_cache(maxsize=4)
def _wholes(folder: Path, changed: int) -> dict[Path, Path]:
    """`changed` only keys the cache: a folder's files are read one after another."""
    wholes: dict[Path, Path] = {}
    for path in sorted(itertools.islice(folder.glob("*.json*"), MAX_NEIGHBOURS)):
        with contextlib.suppress(BadRecordError):
            trajectory = mapping(load(path, b'"ATIF-v'))
            for each in (text(trajectory.get("continued_trajectory_ref")), *subagent_references(trajectory)):
                if (part := referred(folder, each)) and not _leads_to(wholes, path, part):
                    wholes.setdefault(part, path)
    return wholes


def _leads_to(wholes: dict[Path, Path], path: Path | None, part: Path) -> bool:
    """Of files that refer to each other in a circle, one must remain the whole."""
    while path is not None and path != part:
        path = wholes.get(path)
    return path is not None
