"""What a check says."""

from typing import Literal, NamedTuple

Status = Literal["ok", "note", "warning", "fail"]


class Finding(NamedTuple):
    status: Status
    """A `note` is a cost that may be accepted, or something that could not be checked."""
    what: str
    remedy: str | None = None


def unreachable(error: Exception, otherwise: str) -> Finding:
    """An error that ends in advice has that as its remedy."""
    what, advises, remedy = str(error).rpartition(". Check ")
    return Finding("fail", what, f"Check {remedy}") if advises else Finding("fail", str(error), otherwise)


def some(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
