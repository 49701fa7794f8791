"""The times in a coding agent's session file, which may be missing, equal, or out of order."""

from trackrecord.schemas.times import parse_time

_TICK = 0.001
_LATEST = 1e10
"""In the year 2286. A later time is a fault, which would carry all the events after it along."""


def elapsed(start: float | None, end: float | None) -> float | None:
    """Seconds from start to end. None if either is missing, or the clock went back."""
    return None if start is None or end is None or end < start else round(end - start, 3)


def time_of(value: object) -> float | None:
    try:
        time = parse_time(value)
    except (ValueError, OverflowError):
        return None
    return time if time < _LATEST else None


class Clock:
    """Events are sorted by time later on, so each gets a time after the one before."""

    def __init__(self) -> None:
        self.now: float | None = None
        self._stamped = 0.0

    def advance(self, time: float | None) -> None:
        if time is not None:
            self.now = max(time, self.now or 0)

    def stamp(self, earlier: float | None = None) -> float | None:
        """`earlier` is for a turn that is only now known to have ended."""
        if self.now is None:
            return None
        self._stamped = round(max(earlier or self.now, self._stamped + _TICK), 3)
        return self._stamped
