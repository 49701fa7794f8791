"""Runs of the run log by their scopes, strata and dimensions, as numpy columns."""

import numpy as np

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts, Stratum
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts, is_amount
from trackrecord.processors.record.effects import ABSENT
from trackrecord.processors.record.measures import Measure
from trackrecord.processors.record.profiles import OTHER
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.stats.dispersion import Array
from trackrecord.schemas.entries import Dimensions

_LEAST_TO_PASS = 20
_RETURNING = 0.03


def values_of(runs: RunTable, name: str) -> tuple[Array, list[str]]:
    """Each run's code for its value of one dimension, and the values in the order of their text."""
    codes, combinations = runs.coded("dimensions")
    present, places = np.unique(codes, return_inverse=True)
    given = [dict(combinations[code]).get(name, ABSENT) for code in present.tolist()]
    values = {value: code for code, value in enumerate(sorted(set(given)))}
    return np.array([values[value] for value in given], np.intp)[places], list(values)


def within(runs: RunTable, dimensions: Dimensions) -> Mask:
    """Those that have, in each dimension named, one of the values given."""
    inside = np.ones(len(runs), bool)
    for name in dict(dimensions):
        codes, values = values_of(runs, name)
        inside &= np.array([(name, value) in dimensions for value in values], bool)[codes]
    return inside


def is_dense(measure: Measure) -> bool:
    """Most runs have it, so its last values lie among about as many of the last runs."""
    return measure.field in ("success", "finished") or is_amount(measure)


def in_part(runs: RunTable, cuts: BaselineCuts, part: str) -> RunTable:
    """Those of a scope's domain, or of the value that it has the mark of."""
    if isinstance(cuts, MixCuts) and part in cuts.pairs:
        return runs[within(runs, cuts.named([part]))]
    return runs[runs.in_domains(part)] if part else runs


def are_bad(runs: RunTable, cuts: BaselineCuts, edges: Array) -> Mask:
    """Each run by its own cut's edge."""
    values = runs.column(cuts.measure.field)
    return values > edges if cuts.measure.higher_is_worse else values < edges


def groups(columns: list[Array]) -> tuple[Array, Array]:
    """Of rows that agree in all these codes: each row's group, and each group's first row."""
    joint = firsts = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        _, firsts, joint = np.unique(
            joint * (codes.max(initial=0) + 1) + codes, return_index=True, return_inverse=True
        )
    return joint, firsts


def _strata_of(runs: RunTable, cuts: MixCuts) -> tuple[Array, list[Stratum | None]]:
    """Each run's code, and the stratum that each code stands for."""
    kinds, works = runs.coded("work")
    columns = [kinds]
    for name, marks in cuts.marks.items():
        codes, values = values_of(runs, name)
        kept = [
            code if value in marks and value != OTHER else len(values) for code, value in enumerate(values)
        ]
        columns.append(np.array(kept, np.intp)[codes])
    joint, firsts = groups(columns)
    codes, combinations = runs.coded("dimensions")
    pairs = zip(kinds[firsts].tolist(), codes[firsts].tolist(), strict=True)
    return joint, [cuts.stratum(cuts.key(works[kind], combinations[code])) for kind, code in pairs]


def cuts_of(runs: RunTable, cuts: BaselineCuts, place: int) -> Array:
    """Four rows with a column for each run: its cut's edge and rate, and the chart's two steps."""
    if isinstance(cuts, MixCuts):
        codes, strata = _strata_of(runs, cuts)
    else:
        codes, works = runs.coded("work")
        strata = [cuts.stratum(work) for work in works]
    table = np.zeros((len(strata), 4))
    for code, stratum in enumerate(strata):
        if stratum is not None:
            cut = stratum.cuts[place]
            table[code] = cut.beyond, cut.rate, cut.rise, cut.fall
    return table[codes].T


def is_passing(runs: RunTable, codes: Array, values: list[str]) -> bool:
    """Whether a dimension names no lasting group: its values never return, or only follow the version.

    Each of its values would be learned as a new customer is, which would hide every fall.
    """
    given = np.array([value != ABSENT for value in values], bool)[codes]
    codes, versions = codes[given], runs.coded("version")[0][given]
    distinct = len(np.unique(codes))
    if 1 < distinct == len(np.unique(versions)) == len(groups([codes, versions])[1]):
        return True
    third = len(codes) // 3
    return distinct >= _LEAST_TO_PASS and np.isin(codes[-third:], codes[:third]).mean() < _RETURNING
