"""Times and spans of time, as users write and read them. Inside, both are seconds."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from math import floor
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

_YEAR_10000 = 253_402_300_800
_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_TWO_DIGITS = [f"{n:02}" for n in range(60)]
_THREE_DIGITS = [f"{n:03}" for n in range(1_000)]
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([dhms]?)")
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_LEAP_SECOND = re.compile(r"(?<=\d\d:\d\d:)60")


def parse_time(value: object) -> float:
    """Unix seconds from RFC 3339 (no zone means UTC) or from Unix time in s, ms, µs or ns."""
    if type(value) is float and 0 <= value < 1e11:
        return value
    seconds: float
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        text, leap = _LEAP_SECOND.subn("59", value, 1) if ":60" in value else (value, 0)
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            raise ValueError("should be RFC 3339, such as 2026-03-04T12:00:00Z, or Unix time") from None
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() + leap
    elif isinstance(value, int | float | str) and not isinstance(value, bool):
        seconds = float(value) if isinstance(value, str) else value
        # As seconds, 1e11 is the year 5138; as milliseconds, 1973.
        for least, per_second in ((1e20, 1), (1e17, 10**9), (1e14, 10**6), (1e11, 10**3)):
            if seconds >= least:
                seconds = seconds / per_second if per_second > 1 else _YEAR_10000
                break
    else:
        raise ValueError("should be RFC 3339 text or a number")
    if not 0 <= seconds < _YEAR_10000:
        raise ValueError("should lie between the years 1970 and 9999")
    return float(seconds)


@lru_cache(maxsize=256)
def _format_hour(hour: int) -> str:
    return f"{datetime.fromtimestamp(hour * 3_600, UTC):%Y-%m-%dT%H}"


@lru_cache(maxsize=16)
def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    # Rounded to microseconds first, as datetime does: 0.123 may be stored as a little less.
    millis = floor(seconds) * 1_000 + round(seconds % 1 * 1e6) // 1_000
    minute, second = _TWO_DIGITS[millis // 60_000 % 60], _TWO_DIGITS[millis // 1_000 % 60]
    return f"{_format_hour(millis // 3_600_000)}:{minute}:{second}.{_THREE_DIGITS[millis % 1_000]}Z"


def format_minute(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def parse_span(value: object) -> object:
    """Seconds from `90s`, `5m`, `1h`, `30d` or a bare number."""
    if not isinstance(value, str):
        return value
    match = _SPAN.fullmatch(value.strip())
    if match is None:
        raise ValueError("should be a span such as 90s, 5m, 1h or 30d")
    return float(match[1]) * _UNITS[match[2] or "s"]


def span_seconds(text: str) -> float:
    seconds = parse_span(text)
    assert isinstance(seconds, float)
    return seconds


def format_span(seconds: float) -> str:
    """The largest unit that fits, rounded: `45s`, `12m`, `3h`, `2d`."""
    for unit, size in _UNITS.items():
        if seconds >= 2 * size or (seconds >= size and seconds % size == 0):
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.2g}s"


_TEXT_OR_NUMBER = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number", "minimum": 0}]})
Time = Annotated[float, BeforeValidator(parse_time), _TEXT_OR_NUMBER]
Seconds = Annotated[float, Field(ge=0, le=3_650 * 86_400), BeforeValidator(parse_span), _TEXT_OR_NUMBER]
