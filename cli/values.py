"""Turns the text of a flag into its value, or into argparse's error."""

import contextlib
import math
import time
from argparse import ArgumentTypeError
from collections.abc import Iterator

from trackrecord.schemas.dimensions import condition
from trackrecord.schemas.times import parse_time, span_seconds
from trackrecord.schemas.versions import Version, parse_version


@contextlib.contextmanager
def _in_its_own_words() -> Iterator[None]:
    """argparse would replace a `ValueError`'s message by "invalid value"."""
    try:
        yield
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def version(text: str) -> Version:
    with _in_its_own_words():
        return parse_version(text)


def span(text: str) -> float:
    with _in_its_own_words():
        return span_seconds(text)


def where(text: str) -> str:
    with _in_its_own_words():
        condition(text)
    return text


def moment(text: str) -> float:
    """A time, or a span with its unit that is counted back from now."""
    if text.endswith(("d", "h", "m", "s")):
        return max(0.0, time.time() - span(text))
    try:
        # A shorter number is a span that lacks its unit, not a Unix time in 1970.
        if len(text) >= 9:
            return parse_time(text)
    except ValueError:
        pass
    raise ArgumentTypeError("should be a time such as 2026-03-04T12:00:00Z, or a span ago such as 6h")


def positive(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise ArgumentTypeError("should be a number above 0")


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("should be a whole number above 0")
    return int(text)
