"""Two sets of runs side by side, for each domain, task type and value of a dimension."""

from collections.abc import Collection, Iterator

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.views.figures import Figures, counts_of
from trackrecord.processors.views.groups import Codes, Groups
from trackrecord.schemas.dimensions import MAX_DIMENSIONS

Grouped = tuple[RunTable, Codes]
MAX_ROWS = 20
_STANDS_OUT = 3.0
"""Standard errors. A value that moved so far has a row, however rare it is."""


def side_figures(groups: Groups, group: int) -> Figures:
    return {"outcomes": int(groups.outcomes[group]), **groups.estimate(group).figures()}


def _by_work(sides: list[RunTable], part: slice) -> tuple[list[Grouped], list[str]]:
    """A run with two domains is in both."""
    works = sides[0].coded("work")[1]
    known = {"": 0}
    own = [[known.setdefault(name, len(known)) for name in work[part] if name] for work in works]
    grouped = []
    for runs in sides:
        layers = [
            np.array([each[n] if n < len(each) else 0 for each in own], np.intp)[runs.coded("work")[0]]
            for n in range(max([1, *map(len, own)]))
        ]
        places = np.concatenate([np.flatnonzero(codes) for codes in layers])
        grouped.append((runs[places], np.concatenate([codes[codes > 0] for codes in layers])))
    return grouped, [*known]


def _chosen(old: Groups, new: Groups, values: list[str], failing: Collection[str]) -> tuple[list[int], int]:
    """The groups that get a row, the largest fall first; and how many do not."""
    (before, worth_before), (after, worth_after) = old.rates(), new.rates()
    pooled = (before * worth_before + after * worth_after + 1) / (worth_before + worth_after + 2)
    change = np.nan_to_num(
        (after - before) / np.sqrt(pooled * (1 - pooled) * (1 / worth_before + 1 / worth_after))
    )
    moved = np.where(np.abs(change) >= _STANDS_OUT, np.where(change < 0, -2 * change, change), 0)
    fails, runs = np.array([value in failing for value in values]), old.outcomes + new.outcomes
    ranked = np.lexsort((-runs, -np.minimum(old.outcomes, new.outcomes), -moved, ~fails))
    ranked = ranked[(ranked > 0) & (runs[ranked] > 0)]
    shown = sorted(ranked[:MAX_ROWS].tolist(), key=lambda group: (not fails[group], change[group]))
    return shown, len(ranked) - len(shown)


def _groupings(sides: list[RunTable]) -> Iterator[tuple[str, str, list[Grouped], list[str]]]:
    yield "domain", "domain", *_by_work(sides, slice(1, None))
    yield "task_type", "task type", *_by_work(sides, slice(1))
    sizes: dict[str, int] = {}
    for pairs, size in counts_of(sides[0] + sides[1], "dimensions"):
        for name, _ in pairs:
            sizes[name] = sizes.get(name, 0) + size
    for name in sorted(sorted(sizes, key=sizes.__getitem__, reverse=True)[: 2 * MAX_DIMENSIONS]):
        yield (
            "dimension",
            name,
            [(runs, runs.dimension(name)[0]) for runs in sides],
            sides[0].dimension(name)[1],
        )


def breakdown(
    agent: Agent, before: RunTable, after: RunTable, failing_domains: Collection[str]
) -> list[Figures]:
    """Both are selections from one table."""
    tables = []
    for kind, name, grouped, values in _groupings([before, after]):
        if len(values) == 1:
            continue
        old, new = (Groups(agent, runs, groups, len(values)) for runs, groups in grouped)
        failing = failing_domains if kind == "domain" else ()
        with np.errstate(divide="ignore", invalid="ignore"):
            shown, left_out = _chosen(old, new, values, failing)
        rows = [
            {
                "value": values[group],
                "baseline": side_figures(old, group),
                "candidate": side_figures(new, group),
                "fails": values[group] in failing,
            }
            for group in shown
        ]
        if rows:
            tables.append({"kind": kind, "name": name, "rows": rows, "left_out": left_out})
    return tables
