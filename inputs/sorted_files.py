"""Tells quickly whether files are plain JSON Lines that are in time order already, as a log is."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from trackrecord.inputs.lines import STANDARD_INPUT
from trackrecord.schemas.times import parse_time


class _Timed(msgspec.Struct, gc=False):
    agent: str
    time: float | str


_decode = msgspec.json.Decoder(_Timed).decode


def start_if_in_order(paths: Sequence[str], max_line_bytes: int) -> float | None:
    """Their first time. None where their order is in any doubt."""
    first, last = None, -math.inf
    for path in paths:
        if path == STANDARD_INPUT or not Path(path).is_file():
            return None
        try:
            with Path(path).open("rb") as file:
                while line := file.readline(max_line_bytes):
                    if (time := parse_time(_decode(line).time)) < last:
                        return None
                    first, last = time if first is None else first, time
        except (OSError, ValueError, RecursionError):
            return None
    return first
