"""What several views build their answers from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trackrecord.processors.record.run_table import RunTable

Figures = dict[str, Any]
SPARK_POINTS = 10


def present(**parts: object) -> Figures:
    """Without the empty parts."""
    return {name: part for name, part in parts.items() if part}


def counts_of(runs: RunTable, column: str) -> Iterator[tuple[Any, int]]:
    """Each value that these runs have in an interned column, with the number of its runs."""
    codes, values = runs.coded(column)
    return (
        (value, count) for value, count in zip(values, np.bincount(codes).tolist(), strict=False) if count
    )
