"""Figures as the reports write them. One that is not known is a dash."""

from collections.abc import Mapping, Sequence
from typing import Any

from trackrecord.processors.record.measures import amount, percent

Report = Mapping[str, Any]


def figure(value: float | None) -> str:
    return "-" if value is None else amount(value)


def minute(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def success(figures: Report) -> str:
    return with_interval(figures["success_rate"], figures["interval"])


def rate(value: float | None) -> str:
    return "-" if value is None else percent(value)


def with_interval(value: float | None, interval: Sequence[float] | None) -> str:
    """The ends have as many decimals as the rate, or 99.8% would lie outside its own 100-100."""
    if value is None or interval is None:
        return "-"
    shown = percent(value)
    decimals = len(shown.removesuffix("%").partition(".")[2])
    return f"{shown} ({interval[0] * 100:.{decimals}f}-{interval[1] * 100:.{decimals}f})"
