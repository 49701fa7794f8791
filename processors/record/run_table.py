"""Some runs of a run log as numpy columns, for work over many runs at once.

A column is unpacked when it is first asked for, and shared by every selection from the table. The table is
good until the log next changes. It is too slow for per-event code: numpy takes microseconds for each call.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.record.blocks import BLOCK, BlockColumns, Column, LoggedRun, column_of
from trackrecord.processors.record.run_facts import FactColumns, PackedFacts, decompressed
from trackrecord.processors.record.run_log import RunLog
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.entries import Outcome

Mask = NDArray[np.bool_]
Coded = tuple[NDArray[np.intp], list[Any]]
LABELS = ("session_id", "task_id")
"""Runs that share either are a bunch."""
_LEAST_FOR_A_LEVEL = 200


def _is_constant(values: list[Any]) -> bool:
    """Most columns are, and this tells it far sooner than converting or hashing each value would."""
    return bool(values) and values[0] == values[-1] and values == values[:1] * len(values)


def _floats(values: list[Any]) -> NDArray[np.float64]:
    if _is_constant(values):
        return np.array(values[:1], np.float64).repeat(len(values))
    return np.fromiter(values, np.float64, len(values))


def _coded(sealed: list[Column], rest: list[Any]) -> Coded:
    """One coding for the blocks, each of which has its own, and for the values after them."""
    values: list[Any] = []
    starts = []
    for own, _ in sealed:
        starts.append(len(values))
        values += own
    start_of_rest = len(values)
    if _is_constant(values := values + rest):
        return np.zeros(len(sealed) * BLOCK + len(rest), np.intp), values[:1]
    known: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(known.__getitem__, values), np.intp, len(values))
    if sealed:
        own_codes = np.frombuffer(b"".join([own for _, own in sealed]), np.uint8)
        codes = np.concatenate([codes[np.array(starts).repeat(BLOCK) + own_codes], codes[start_of_rest:]])
    return codes, [*known]


class RunTable(Sequence[Outcome]):
    def __init__(self, log: RunLog, last: int | None = None) -> None:
        """With `last`, only so many of the latest runs, and no older block is unpacked."""
        kept = log.end - log.first
        older = max(0, kept - (kept if last is None else last))
        skipped = min(older // BLOCK, len(log.blocks))
        self._log, self._first = log, log.first + skipped * BLOCK
        self._sealed = BlockColumns(log.blocks[skipped:])
        self._places: NDArray[np.intp] = np.arange(older - skipped * BLOCK, kept - skipped * BLOCK)
        self._unpacked: dict[str, Any] = {}
        self._relabelled: Mapping[str, Coded] = {}

    @classmethod
    def of(cls, runs: Iterable[Outcome]) -> "RunTable":
        return runs if isinstance(runs, RunTable) else cls(RunLog(open=[*map(LoggedRun, runs)]))

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Outcome]:
        ordered = np.sort(self.numbers).tolist()
        runs = dict(zip(ordered, self._log.at(ordered), strict=True))
        return (runs[number].outcome for number in self.numbers.tolist())

    @overload
    def __getitem__(self, which: int) -> Outcome: ...
    @overload
    def __getitem__(self, which: slice | NDArray[Any]) -> "RunTable": ...
    def __getitem__(self, which: int | slice | NDArray[Any]) -> "Outcome | RunTable":
        """One run; or a selection, by a slice, a mask or an array of places."""
        if isinstance(which, int):
            return next(self._log.at([int(self.numbers[which])])).outcome
        selection = object.__new__(RunTable)
        vars(selection).update(vars(self), _places=self._places[which])
        return selection

    def __add__(self, other: "RunTable") -> "RunTable":
        """The runs of both, which are from one log."""
        both = (self if self._first <= other._first else other)[:]
        both._places = np.concatenate([self.numbers, other.numbers]) - both._first
        return both

    @property
    def numbers(self) -> NDArray[np.intp]:
        return self._places + self._first

    def column(self, name: str) -> NDArray[np.float64]:
        """A number or a flag of each run, or a measure's `field`. An absent one is NaN."""
        if name in ("finished", "judged"):
            success, sampled, crashed = self.column("success"), self.flags("sampled"), self.flags("crashed")
            if name == "finished":
                return np.where(sampled & ~np.isnan(success), ~crashed, success)
            return np.where(sampled & ~crashed & ~self.flags("assumed"), success, np.nan)
        if name not in self._unpacked:
            stored, _, score = name.partition(".")
            each = self._sealed.values(stored) + column_of(self._log.open, stored)
            if score:
                each = [evals.get(score) if evals else None for evals in each]
            self._unpacked[name] = _floats(each)
        values: NDArray[np.float64] = self._unpacked[name][self._places]
        return values

    def facts(self) -> FactColumns:
        """As the log has them. `contrasts.traits.Traits` adds the calls that it has yet to be told of."""
        if "facts" not in self._unpacked:
            parts = [decompressed(block.facts, BLOCK) for block in self._sealed.blocks]
            self._unpacked["facts"] = FactColumns.of([*parts, PackedFacts.of(self._log.open_facts())])
        whole: FactColumns = self._unpacked["facts"]
        return whole.at(self._places)

    def flags(self, name: str) -> Mask:
        """Where a flag is set: neither false nor absent."""
        return np.abs(self.column(name)) > 0

    def coded(self, name: str) -> Coded:
        """Of an interned column: each run's code, and the value that each code stands for."""
        if name in self._relabelled:
            return self._relabelled[name][0][self._places], self._relabelled[name][1]
        if name not in self._unpacked:
            self._unpacked[name] = _coded(self._sealed.columns(name), column_of(self._log.open, name))
        codes, values = self._unpacked[name]
        return codes[self._places], values

    def relabelled(self, columns: Mapping[str, Coded]) -> "RunTable":
        """With these interned columns added or replaced. Each spans the table that this was selected from."""
        selection = self[:]
        selection._relabelled = {**self._relabelled, **columns}
        return selection

    def dimension(self, name: str) -> Coded:
        """As `coded`, of one dimension. Code 0 is the empty text, for the runs that lack it."""
        codes, distinct = self.coded("dimensions")
        if (key := f"dimensions.{name}") not in self._unpacked:
            known = {"": 0}
            own = [known.setdefault(dict(each).get(name, ""), len(known)) for each in distinct]
            self._unpacked[key] = np.array(own, np.intp), [*known]
        return self._unpacked[key][0][codes], self._unpacked[key][1]

    def where(self, where: Where) -> "RunTable":
        runs = self
        for name, wanted in where.wanted:
            codes, values = runs.dimension(name)
            runs = runs[np.array([value in wanted for value in values], bool)[codes]]
        return runs

    def values(self, name: str) -> list[Any]:
        codes, values = self.coded(name)
        return [*map(values.__getitem__, codes.tolist())]

    def matching(self, name: str, holds: Callable[[Any], object]) -> Mask:
        """`holds` is asked once for each value of an interned column."""
        codes, values = self.coded(name)
        return np.array([bool(holds(value)) for value in values], bool)[codes]

    def among(self, name: str, wanted: Collection[Any]) -> Mask:
        return self.matching(name, lambda value: value in wanted)

    def in_domains(self, *domains: str) -> Mask:
        """In any of them."""
        return self.matching("work", lambda work: any(domain in domains for domain in work[1:]))

    def having(self, name: str) -> "RunTable":
        return self[~np.isnan(self.column(name))]

    def by_time(self) -> "RunTable":
        return self[np.argsort(self.column("time"), kind="stable")]

    def settled(self) -> "RunTable":
        """The runs that the version records hold."""
        return self[self.flags("history") | (self.numbers < self._log.end - self._log.waiting)]

    def sums(self, name: str, by: str) -> dict[Any, tuple[int, float]]:
        """The count and total of a column for each value of `by`, in the order in which those first came."""
        codes, values = self.coded(by)
        counts, totals = np.bincount(codes).tolist(), np.bincount(codes, self.column(name)).tolist()
        return {values[code]: (counts[code], totals[code]) for code in dict.fromkeys(codes.tolist())}

    def bunches(self, label: str) -> NDArray[np.intp]:
        """A code for each run's bunch. A run without the label is a bunch of its own."""
        codes, values = self.coded(label)
        if "" not in values:
            return codes
        return np.where(codes == values.index(""), np.arange(len(values), len(values) + len(codes)), codes)

    def labelled_bunches(self) -> list[NDArray[np.intp]]:
        """By each of `LABELS` that is in use."""
        return [self.bunches(label) for label in LABELS if any(self.coded(label)[1])]

    def residuals(self, values: NDArray[Any]) -> tuple[NDArray[np.float64], float]:
        """Each run's value less the mean of its kind of work and of its version; and their variance."""
        rest, means = values.astype(float), 0
        for by, least in (("work", 10), ("version", _LEAST_FOR_A_LEVEL)):
            codes, distinct = self.coded(by)
            if len(distinct) > 1:
                codes += 1
                codes *= np.bincount(codes)[codes] >= least
            sizes = np.bincount(codes)
            rest -= (np.bincount(codes, rest) / np.maximum(sizes, 1))[codes]
            means += int(np.count_nonzero(sizes))
        return rest, float(rest @ rest) / max(1, len(rest) - means + 1)
