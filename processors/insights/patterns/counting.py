"""Counts many runs of the run log into slices at once, with the sums that `Slices.add` would give."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from trackrecord.processors.insights.patterns.keys import (
    DAY,
    QUARTER,
    Key,
    of_band,
    of_dimensions,
    of_handover,
    of_quarter,
    of_tags,
    of_work,
)
from trackrecord.processors.insights.patterns.slices import MAX_EXAMPLES, Counts, Slices
from trackrecord.processors.record.run_table import LABELS, Coded, Mask, RunTable
from trackrecord.processors.stats.dispersion import Array

_IN_BULK_FROM = 100
"""For fewer runs, numpy's cost for each call outweighs what it saves."""


def count(slices: Slices, runs: RunTable, overflowed: Callable[[str], None]) -> None:
    if len(runs) < _IN_BULK_FROM:
        for number, run in zip(runs.numbers.tolist(), runs, strict=True):
            slices.add(run, number, overflowed)
    elif runs := runs[runs.column("time") >= slices.first_day * DAY]:
        _count_in_bulk(slices, runs, overflowed)


def _pairs(places: dict[Key, int], keys_of: Callable[..., list[Key]], *columns: Coded) -> tuple[Array, Array]:
    """`keys_of` is asked once for each combination of the columns' values that occurs."""
    shape = [len(values) for _, values in columns]
    distinct, codes = np.unique(
        np.ravel_multi_index([each[0] for each in columns], shape), return_inverse=True
    )
    parts = zip(columns, np.unravel_index(distinct, shape), strict=True)
    found = map(keys_of, *([values[code] for code in part.tolist()] for (_, values), part in parts))
    own = [[places.setdefault(key, len(places)) for key in keys] for keys in found]
    sizes = np.array([*map(len, own)])
    of = np.repeat(np.arange(len(codes)), sizes[codes])
    nth = np.arange(len(of)) - np.searchsorted(of, of)
    return np.fromiter(chain.from_iterable(own), np.intp)[(sizes.cumsum() - sizes)[codes[of]] + nth], of


def _memberships(runs: RunTable) -> tuple[list[Key], Array, Array]:
    """The slices; and each pair of a slice and a run in it, as their two places, by slice and then by run."""
    quarters = (runs.column("time") // QUARTER % 4).astype(np.intp), [*range(4)]
    bands = np.nan_to_num(np.minimum(4, runs.column("complexity") // 20), nan=5).astype(np.intp)
    work, places = runs.coded("work"), dict[Key, int]()
    pairs = [
        _pairs(places, of_work, work),
        _pairs(places, of_quarter, quarters),
        _pairs(places, of_handover, runs.coded("previous_agent")),
        _pairs(places, of_tags, work, runs.coded("tags")),
        _pairs(places, of_band, work, (bands, [*range(0, 100, 20), None])),
        _pairs(places, of_dimensions, runs.coded("dimensions")),
    ]
    rows, of = map(np.concatenate, zip(*pairs, strict=True))
    order = np.argsort(rows, kind="stable")
    return [*places], rows[order], of[order]


def _relatives(slices: Slices, runs: RunTable, judged: Mask) -> Array:
    related, labelled = np.zeros(len(runs), np.intp), runs[judged]
    if any(any(runs.coded(label)[1]) for label in LABELS):
        sessions, tasks = map(labelled.values, LABELS)
        related[judged] = [*map(slices.kinship.add, sessions, tasks, labelled.flags("success").tolist())]
    return related


def _sums(
    slices: Slices, runs: RunTable, keys: list[Key], rows: Array, of: Array, bins: Array
) -> list[Counts]:
    """One for each bin. By `bincount`, which adds in order, and so alike on every machine."""
    success, cost, duration, estimate = map(
        runs.column, ("success", "cost_usd", "duration_s", "estimated_duration_s")
    )
    has_verdict, assumed, crashed = ~np.isnan(success), runs.flags("assumed"), runs.flags("crashed")
    related = _relatives(slices, runs, has_verdict & ~((assumed | crashed) & slices.sampled))
    # A slice holds no more relatives than verdicts.
    earlier = np.cumsum(has_verdict[of]) - has_verdict[of]
    held = np.array([slices.by_key[key].total.n if key in slices.by_key else 0 for key in keys])
    earlier += (held - earlier[np.searchsorted(rows, np.arange(len(keys)))])[rows]

    def total(values: Array) -> Array:
        return np.bincount(bins, np.nan_to_num(values)[of])

    estimated = ~np.isnan(duration + estimate)
    whole = {
        "outcomes": np.bincount(bins),
        "n": total(has_verdict),
        "successes": total(success),
        "costed": total(~np.isnan(cost)),
        "timed": total(~np.isnan(duration)),
        "assumed": total(assumed & runs.flags("sampled")),
        "crashes": total(crashed),
        "pairs": np.bincount(bins, np.minimum(related[of], earlier)),
    }
    sums = {name: each.astype(int) for name, each in whole.items()} | {
        "cost_usd": total(cost),
        "duration_s": total(duration),
        "taken_s": total(duration * estimated),
        "estimated_s": total(estimate * estimated),
    }
    return [*map(Counts, *(sums[name].tolist() for name in Counts.__struct_fields__))]


def _note_examples(
    slices: Slices, runs: RunTable, keys: list[Key], rows: Array, of: Array, days: Array
) -> None:
    success = runs.column("success")
    judged = (~np.isnan(success) & ~(runs.flags("assumed") & slices.sampled))[of]
    rows, of = rows[judged], of[judged]
    groups = 2 * rows + success[of].astype(int)
    order = np.lexsort((days[of], groups))
    groups = np.append(groups[order], [-1] * MAX_EXAMPLES)
    last = order[groups[:-MAX_EXAMPLES] != groups[MAX_EXAMPLES:]]
    places = np.unique(of[last])
    outcomes = dict(zip(places.tolist(), runs[places], strict=True))
    for row, place in zip(rows[last].tolist(), of[last].tolist(), strict=True):
        if (slice_ := slices.by_key.get(keys[row])) is not None:
            slice_.note_example(outcomes[place], int(days[place]))


def _count_in_bulk(slices: Slices, runs: RunTable, overflowed: Callable[[str], None]) -> None:
    times, first_run = runs.column("time"), int(runs.numbers.min())
    slices.note_times(float(times.min()), float(times.max()))
    keys, rows, of = _memberships(runs)
    days = (times // DAY).astype(np.intp)
    width = int(days.max()) + 1
    cells, bins = np.unique(rows * width + days[of], return_inverse=True)
    by_key: dict[Key, dict[int, Counts]] = {key: {} for key in keys}
    for cell, counts in zip(cells.tolist(), _sums(slices, runs, keys, rows, of, bins), strict=True):
        by_key[keys[cell // width]][cell % width] = counts
    sizes = dict(zip(keys, np.bincount(rows).tolist(), strict=True))
    for key, slice_ in slices.with_room(sizes, first_run, overflowed):
        for day, counts in by_key[key].items():
            slice_.add(day, counts)
    _note_examples(slices, runs, keys, rows, of, days)
