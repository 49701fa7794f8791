"""An agent's outcomes counted by slice and by UTC day.

In a sort that is full, a new slice takes the place of one too thin to be a pattern, or else goes uncounted. A
dimension may have thousands of values, so there a value must first prove commoner than the thinnest slice.

The stored counts hold every outcome. `verdicts` leaves out what a sampled agent only assumed, and `inflation`
says how many of the rest weigh as one.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct, field

from trackrecord.processors.insights.patterns.counts import Counts as Counts
from trackrecord.processors.insights.patterns.counts import is_assumed as is_assumed
from trackrecord.processors.insights.patterns.keys import (
    ALL,
    MAX_SLICES,
    MAX_VALUES,
    MAX_VALUES_OF_A_DIMENSION,
    Key,
    is_dimension,
    keys_of,
)
from trackrecord.processors.insights.patterns.keys import DAY as DAY
from trackrecord.processors.insights.patterns.keys import day_of as day_of
from trackrecord.processors.insights.patterns.kinship import Kinship
from trackrecord.processors.record.bunching import WORTH_ALLOWING_FOR, Bunching
from trackrecord.processors.record.run_log import MAX_EXAMPLE_LENGTH
from trackrecord.processors.stats.probability import effective, judged_counts
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.patterns import Fall
from trackrecord.schemas.versions import Version

_MAX_CONTENDERS = 128
MAX_EXAMPLES = 3
_THIN = 3


class Slice(Struct, array_like=True):
    first_run: int
    total: Counts
    days: dict[int, Counts] = {}
    won: list[tuple[int, str]] = []
    lost: list[tuple[int, str]] = []
    """The last runs, with their days."""
    was: Literal["", "strength", "weakness"] = ""
    """What it was last published as."""
    flipped_on: int | None = None

    def add(self, day: int, counts: Counts) -> None:
        """It may keep `counts` as the day's own."""
        self.total.merge(counts)
        if (own := self.days.setdefault(day, counts)) is not counts:
            own.merge(counts)

    def note_example(self, outcome: Outcome, day: int) -> None:
        kept = self.won if outcome.success else self.lost
        if (example := example_of(outcome, day)) is not None and (not kept or day >= kept[-1][0]):
            kept.append(example)
            del kept[:-MAX_EXAMPLES]


def example_of(outcome: Outcome, day: int) -> tuple[int, str] | None:
    name = outcome.run_id or outcome.task_id
    return (day, name) if outcome.success is not None and 0 < len(name) <= MAX_EXAMPLE_LENGTH else None


class Slices(Struct, omit_defaults=True, dict=True):
    by_key: dict[Key, Slice] = {}
    first_day: int = 0
    """Earlier days have expired."""
    instant: float | None = None
    """The time of all outcomes while they share one, as in a file with no times; then −1."""
    sampled: bool = False
    """The agent has verdicts, so an assumed success is none."""
    kinship: Kinship = field(default_factory=Kinship)
    contenders: dict[Key, int] = {}
    """Misra and Gries' counts of the dimensions' values that have no slice."""
    version: Version | None = None
    """Whose runs these are. None where versions are mixed."""
    first_run: int = 0
    span: tuple[float, float] = (0.0, 0.0)
    """The times of its oldest and its newest run, or 0 where that is not known."""

    @cached_property
    def _values(self) -> Counter[str]:
        """How many slices each dimension has."""
        return Counter(key[0] for key in self.by_key if is_dimension(key))

    @cached_property
    def bunching(self) -> Bunching:
        """The agent's own is put here, and is not stored with the slices."""
        return Bunching()

    @cached_property
    def falls(self) -> list[Fall]:
        """The library puts this and the next four on the slices that it gives out."""
        return []

    @cached_property
    def caution(self) -> float:
        return 1.0

    @cached_property
    def under_alert(self) -> set[Key]:
        return set()

    @cached_property
    def recounted(self) -> dict[Key, "Slices"]:
        """Once some slices hold only their runs since a change: for each slice, all the runs of its time."""
        return {}

    @cached_property
    def versions(self) -> dict[Version | None, tuple[int, bool]]:
        """Each counted version's verdicts, and whether it is live."""
        return {}

    def start_sampling(self) -> None:
        self.sampled, self.kinship = True, Kinship()
        for slice_ in self.by_key.values():
            if slice_.total.assumed == slice_.total.successes:
                slice_.won, slice_.was = [], ""
                for counts in (slice_.total, *slice_.days.values()):
                    counts.pairs = 0

    def verdicts(self, counts: Counts) -> Counts:
        """The counts that a rate rests on."""
        if not (counts.assumed and self.sampled):
            return counts
        successes, n = judged_counts(counts.successes, counts.n, counts.assumed, counts.crashes)
        return msgspec.structs.replace(counts, n=n, successes=successes, assumed=0, crashes=0)

    def of(self, key: Key) -> Counts:
        if (slice_ := self.by_key.get(key)) is None:
            return Counts()
        return self.verdicts(slice_.total) if self.sampled else slice_.total

    def beside(self, key: Key) -> Counts:
        """Of all the other work in the same time."""
        by_key = self.recounted.get(key, self).by_key
        return self.verdicts(by_key[ALL].total.less(by_key[key].total))

    def rate_beside(self, key: Key) -> float | None:
        by_key = self.recounted.get(key, self).by_key
        whole, own = by_key[ALL].total, by_key[key].total
        if self.sampled:
            whole, own = self.beside(key), Counts()
        return (whole.successes - own.successes) / (whole.n - own.n) if whole.n > own.n else None

    def inflation(self, verdicts: Counts) -> float:
        """Kish's design effect of their own sessions and tasks, or the agent's bunching if that is more."""
        labelled = 1.0
        if verdicts.pairs > 0 and verdicts.n:
            rate = (self.total.successes + 1) / (self.total.n + 2)
            labelled += min(verdicts.n - 1, 2 * verdicts.pairs / verdicts.n) * self.kinship.correlation(rate)
        return max(labelled if labelled >= WORTH_ALLOWING_FOR else 1.0, self.bunching.inflation(verdicts.n))

    def effective(self, verdicts: Counts) -> tuple[int, int]:
        """The independent successes and verdicts that weigh as much."""
        return effective(verdicts.successes, verdicts.n, self.inflation(verdicts))

    def related(self, outcome: Outcome) -> int:
        if outcome.success is None or not (outcome.task_id or outcome.session_id):
            return 0
        if self.sampled and (outcome.assumed or outcome.crashed):
            return 0
        return self.kinship.add(outcome.session_id, outcome.task_id, outcome.success)

    def note_times(self, oldest: float, newest: float) -> None:
        if self.instant is None:
            self.instant, self.span = oldest, (oldest, newest)
        if not self.instant == oldest == newest:
            self.instant, self.span = -1.0, (min(oldest, self.span[0]), max(newest, self.span[1]))

    def add(self, outcome: Outcome, run: int, overflowed: Callable[[str], None]) -> list[Key]:
        """Returns the slices that counted the outcome, and that another of its slices did not evict.

        This is the plain way to count. `batches` and `counting` give the same sums sooner for many runs.
        """
        day = day_of(outcome.time)
        if day < self.first_day:
            return []
        self.note_times(outcome.time, outcome.time)
        related, taken = self.related(outcome), []
        for key in keys_of(outcome):
            for _, slice_ in self.with_room({key: 1}, run, overflowed):
                # A slice holds no more relatives than verdicts.
                slice_.add(day, Counts.of(outcome, pairs=min(related, slice_.total.n)))
                if not (outcome.assumed and self.sampled):
                    slice_.note_example(outcome, day)
                taken.append(key)
        return [key for key in taken if key in self.by_key]

    def with_room(
        self, sizes: Mapping[Key, int], first_run: int, overflowed: Callable[[str], None]
    ) -> Iterator[tuple[Key, Slice]]:
        """The slices for so many more runs: those that are kept, then the new ones that find room.

        Count into each before taking the next, since which is too thin to keep depends on these runs too.
        """
        by_key, new = self.by_key, []
        for key in sizes:
            if key in by_key:
                yield key, by_key[key]
            else:
                new.append(key)
        for key in sorted(new, key=sizes.__getitem__, reverse=True):
            # It has a try for each of its runs.
            if any(self._make_room(key, overflowed) for _ in range(sizes[key])):
                yield key, by_key.setdefault(key, Slice(first_run, Counts()))

    def _contends(self, key: Key) -> int:
        """Counts a value, and gives the least that it has had."""
        if key in self.contenders or len(self.contenders) < _MAX_CONTENDERS:
            self.contenders[key] = self.contenders.get(key, 0) + 1
        else:
            self.contenders = {other: count - 1 for other, count in self.contenders.items() if count > 1}
        return self.contenders.get(key, 0)

    def _make_room_for_value(self, key: Key, overflowed: Callable[[str], None]) -> bool:
        is_full = self._values[key[0]] >= MAX_VALUES_OF_A_DIMENSION
        if is_full or self._values.total() >= MAX_VALUES:
            overflowed("dimension_slices")
            # At each doubling only, since finding the thinnest is slow.
            if (count := self._contends(key)) < 2 or count & (count - 1):
                return False
            rivals = (k for k in self.by_key if (k[0] == key[0] if is_full else is_dimension(k)))
            thinnest = min(rivals, key=lambda rival: self.by_key[rival].total.outcomes)
            if self.by_key[thinnest].total.outcomes >= count:
                return False
            del self.by_key[thinnest]
            self._values -= Counter([thinnest[0]])
        self.contenders.pop(key, None)
        self._values[key[0]] += 1
        return True

    def _make_room(self, key: Key, overflowed: Callable[[str], None]) -> bool:
        if is_dimension(key):
            return self._make_room_for_value(key, overflowed)
        cap = MAX_SLICES.get("within a domain" if key[2] else key[0])
        if cap is None or len(self.by_key) < cap:
            return True
        alike = [k for k in self.by_key if (k[2] if key[2] else k[0] == key[0] and not k[2])]
        if len(alike) < cap:
            return True
        overflowed("slices")
        for other in alike:
            if self.by_key[other].total.outcomes < _THIN:
                del self.by_key[other]
                return True
        return False

    def amend(self, before: Outcome, after: Outcome, run: int) -> list[Key]:
        day, example, amended = day_of(before.time), before.run_id, []
        change = Counts(n=int(before.success is None), successes=bool(after.success) - bool(before.success))
        change.assumed = is_assumed(after) - is_assumed(before)
        change.crashes = after.crashed - before.crashed
        if change == Counts() or after.success is None:
            return []
        related = self.related(after) if change.n or change.assumed else 0
        for key in keys_of(before):
            slice_ = self.by_key.get(key)
            if slice_ is None or run < slice_.first_run or day not in slice_.days:
                continue
            change.pairs = min(related, slice_.total.n)
            for counts in (slice_.total, slice_.days[day]):
                counts.n += change.n
                counts.successes += change.successes
                counts.assumed += change.assumed
                counts.crashes += change.crashes
                counts.pairs += change.pairs
            slice_.won, slice_.lost = (
                [e for e in each if e[1] != example] for each in (slice_.won, slice_.lost)
            )
            slice_.note_example(after, day)
            amended.append(key)
        return amended

    def since(self, first_day: int) -> "Slices":
        """Without the earlier days. It shares what has not changed."""
        kept = {}
        for key, slice_ in self.by_key.items():
            days = {day: counts for day, counts in slice_.days.items() if day >= first_day}
            if len(days) == len(slice_.days):
                kept[key] = slice_
            elif days:
                kept[key] = msgspec.structs.replace(slice_, days=days, total=Counts.summed(days.values()))
        return self.holding(kept, first_day=max(first_day, self.first_day))

    def holding(self, by_key: dict[Key, Slice], **changes: object) -> "Slices":
        slices = msgspec.structs.replace(self, by_key=by_key, **changes)
        slices.bunching = self.bunching
        return slices

    def copy(self) -> "Slices":
        """One that can count on, and leave this one as it is."""
        replace = msgspec.structs.replace
        by_key = {
            key: replace(
                each,
                total=replace(each.total),
                days={day: replace(counts) for day, counts in each.days.items()},
                won=[*each.won],
                lost=[*each.lost],
            )
            for key, each in self.by_key.items()
        }
        kinship = replace(self.kinship, recent=dict(self.kinship.recent))
        return self.holding(by_key, kinship=kinship, contenders=dict(self.contenders))

    @property
    def total(self) -> Counts:
        return self.of(ALL)
