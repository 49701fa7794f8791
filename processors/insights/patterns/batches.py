"""Counts the newest runs into slices, slice by slice, with the sums that `Slices.add` would give.

A batch is at most the run log's open block, so nothing is unpacked, and it is too small for numpy to pay.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from trackrecord.processors.insights.patterns.counts import Counts
from trackrecord.processors.insights.patterns.keys import DAY, Key, keys_of
from trackrecord.processors.insights.patterns.slices import MAX_EXAMPLES, Slices, example_of
from trackrecord.schemas.entries import Outcome


def count_batch(
    slices: Slices, runs: Sequence[Outcome], first_run: int, overflowed: Callable[[str], None]
) -> None:
    for day, of_day in groupby(runs, lambda run: run.time // DAY):
        if day >= slices.first_day:
            _count_day(slices, [*of_day], int(day), first_run, overflowed)


class _Columns:
    """What each run adds to the sums of `Counts`. A column to which none adds is empty."""

    def __init__(self, runs: list[Outcome]) -> None:
        self.successes = [run.success for run in runs]
        self.costs = _unless_absent([run.cost_usd for run in runs])
        self.durations = _unless_absent([run.duration_s for run in runs])
        self.rare: dict[str, Sequence[float]] = {}
        if any(map(_is_marked, runs)):
            estimates = [None if run.duration_s is None else run.estimated_duration_s for run in runs]
            rare: dict[str, Sequence[float]] = {
                "assumed": [run.assumed and run.sampled for run in runs],
                "crashes": [run.crashed for run in runs],
                "estimated_s": [each or 0.0 for each in estimates],
                "taken_s": [
                    0.0 if each is None else run.duration_s or 0.0
                    for run, each in zip(runs, estimates, strict=True)
                ],
            }
            self.rare = {name: values for name, values in rare.items() if any(values)}

    def add(self, own: Callable[[Sequence[Any]], Any], rows: tuple[Counts, Counts]) -> None:
        """Adds the runs that `own` picks to each row, one after the other, so that floats round alike."""
        verdicts = own(self.successes)
        size, won, unknown = len(verdicts), verdicts.count(True), verdicts.count(None)
        for row in rows:
            row.outcomes, row.n, row.successes = (
                row.outcomes + size,
                row.n + size - unknown,
                row.successes + won,
            )
        if self.costs:
            costs = _present(own(self.costs))
            for row in rows:
                row.costed, row.cost_usd = row.costed + len(costs), sum(costs, row.cost_usd)
        if self.durations:
            durations = _present(own(self.durations))
            for row in rows:
                row.timed, row.duration_s = row.timed + len(durations), sum(durations, row.duration_s)
        for name, values in self.rare.items():
            if any(more := own(values)):
                for row in rows:
                    setattr(row, name, sum(more, getattr(row, name)))


def _is_marked(run: Outcome) -> bool:
    return run.assumed or run.crashed or run.estimated_duration_s is not None


def _unless_absent(values: list[float | None]) -> list[float | None]:
    return values if values.count(None) < len(values) else []


def _present(values: Sequence[Any]) -> Sequence[float]:
    return [value for value in values if value is not None] if None in values else values


def _pairs(related: Sequence[int], verdicts: Sequence[bool | None], held: int) -> int:
    """A slice holds no more relatives than verdicts."""
    pairs = 0
    for relatives, verdict in zip(related, verdicts, strict=True):
        pairs += min(relatives, held)
        held += verdict is not None
    return pairs


def _count_day(
    slices: Slices, runs: list[Outcome], day: int, first_run: int, overflowed: Callable[[str], None]
) -> None:
    times = [run.time for run in runs]
    slices.note_times(min(times), max(times))
    members = defaultdict[Key, list[int]](list)
    for place, run in enumerate(runs):
        for key in keys_of(run):
            members[key].append(place)
    columns, sampled = _Columns(runs), slices.sampled
    related = [slices.related(run) if run.task_id or run.session_id else 0 for run in runs]
    won = [example_of(run, day) if run.success and not (run.assumed and sampled) else None for run in runs]
    lost = [example_of(run, day) if run.success is False else None for run in runs]
    most_related, sizes = max(related), dict(zip(members, map(len, members.values()), strict=True))
    for key, slice_ in slices.with_room(sizes, first_run, overflowed):
        places = members[key]
        total, counts = slice_.total, slice_.days.get(day) or slice_.days.setdefault(day, Counts())
        own = itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
        if most_related:
            is_small = total.n < most_related
            pairs = _pairs(own(related), own(columns.successes), total.n) if is_small else sum(own(related))
            total.pairs, counts.pairs = total.pairs + pairs, counts.pairs + pairs
        columns.add(own, (total, counts))
        for kept, examples in ((slice_.won, won), (slice_.lost, lost)):
            if not kept or day >= kept[-1][0]:
                kept.extend(filter(None, own(examples)))
                del kept[:-MAX_EXAMPLES]
