"""Allows for bunches that have no labels, until an agent has run often enough for `Bunching` to measure them.

Where one kind of work comes several times in a row, those runs may be one conversation or one batch.
"""

import numpy as np

from trackrecord.processors.insights.patterns.keys import ALL
from trackrecord.processors.insights.patterns.slices import Slices
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs

_BUNCH = 4
_FADES_FROM, _GONE_AT = 500, 1_000
_LATEST = 200
_LEAST_SWITCHES = 3
_BEYOND_CHANCE = 0.2


def caution(slices: Slices, log: Runs) -> float:
    """How many verdicts to take as one, at the least, when a slice is held against the other work."""
    if log.end > _GONE_AT or slices.kinship.recent or not slices.total.n:
        return 1.0
    codes = RunTable(log, _LATEST).coded("work")[0]
    if (switches := np.count_nonzero(np.diff(codes))) < _LEAST_SWITCHES:
        return 1.0
    sizes = np.bincount(codes)
    if 1 - switches / (len(codes) - 1) < int(sizes @ sizes) / len(codes) ** 2 + _BEYOND_CHANCE:
        return 1.0
    fading = min(1.0, (_GONE_AT - log.end) / (_GONE_AT - _FADES_FROM))
    judged = slices.total.n / slices.by_key[ALL].total.outcomes
    return 1 + (_BUNCH - 1) * fading * judged
