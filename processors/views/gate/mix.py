"""Keeps a change in the mix of customers, regions or the like from deciding a release.

A dimension counts if its mix differs between the versions, or its values differ in success. Each value is
then compared with itself, as each kind of work is. Where the versions met too few of the same values for
that, out of many, the values are taken as drawn at random, and each one's runs as a bunch.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from trackrecord.processors.record.measures import SUCCESS
from trackrecord.processors.record.profiles import size
from trackrecord.processors.record.run_table import Coded, Mask, RunTable
from trackrecord.processors.views.figures import counts_of
from trackrecord.processors.views.gate.sides import Sides
from trackrecord.processors.views.gate.strata import PAIRING, Codes, Side

_BEYOND_CHANCE = 2.33
_MANY_VALUES = 30
_LEAST_OVERLAP = 0.6
_LEAST_OVERLAP_AFTER_A_SHIFT = 0.2
"""Leaving most runs out rules out a pass, which is better than a verdict that the shift decides."""
_ENOUGH_KEPT = 1_000
_MOST_NAMES = 16


@dataclass
class Mix:
    adjusted_for: list[str] = field(default_factory=list)
    """The dimensions whose values were each compared with themselves."""
    as_bunches: list[str] = field(default_factory=list)
    """Those with too few shared values for that."""
    unchecked: list[str] = field(default_factory=list)
    """Those that one version's kept runs mostly lack."""


def _differ(groups: Codes, flags: Mask) -> bool:
    """Pearson's test that the flag is as common in each group, with a variance that holds for tiny groups."""
    sizes, hits = np.bincount(groups), np.bincount(groups, flags)
    sizes, hits, share = sizes[sizes > 0], hits[sizes > 0], float(flags.mean()) if len(flags) else 0.0
    if (freedom := len(sizes) - 1) < 1 or not (spread := share * (1 - share)):
        return False
    seen = float(((hits - sizes * share) ** 2 / sizes).sum()) / spread
    variance = float((2 + (1 - 6 * spread) / (sizes * spread)).mean()) * freedom
    if seen <= freedom or sizes.max() == 1:
        return False
    # Wilson and Hilferty's approximation, to a chi-squared with that mean and variance.
    width = max(variance, 1.0) / (9 * freedom**2)
    return bool(((seen / freedom) ** (1 / 3) - 1 + width) / sqrt(width) > _BEYOND_CHANCE)


def _crossed(*columns: Codes) -> Codes:
    codes = columns[0]
    for column in columns[1:]:
        codes = np.unique(codes * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return codes


def _names_in(runs: RunTable) -> list[str]:
    """The commonest first."""
    counts: dict[str, int] = {}
    for dimensions, count in counts_of(runs, "dimensions"):
        for name, _ in dimensions:
            counts[name] = counts.get(name, 0) + count
    return sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_NAMES]


def _is_well_kept(logged: Side, side: Side) -> bool:
    return len(logged.table) >= min(_ENOUGH_KEPT, size(side.profile, SUCCESS) / 2)


class Adjustment:
    """`sides` are those to compare. Every array here has a place for each run of the log."""

    def __init__(self, sides: Sides, by: Collection[str], ignored: Collection[str]) -> None:
        self.sides, self.mix, self._log = sides, Mix(), sides.log
        self.notes: list[str] = []
        if not (names := [name for name in _names_in(sides.candidate.table) if name not in ignored]):
            return
        logged = sides.logged()
        self._old, self._new = (np.isin(self._log.numbers, side.table.numbers) for side in logged.both())
        self._old &= bool(logged.baseline.table)
        self._paired = self._cleanly_paired()
        self._work, self._works = self._like_work(logged)
        self._cells = np.zeros(len(self._log), np.intp)
        self._wanted = np.ones(len(self._log), bool)
        is_well_kept = all(map(_is_well_kept, logged.both(), sides.both()))
        for name in sorted(names, key=lambda name: len(self._log.dimension(name)[1])):
            self._consider(name, is_asked=name in by, is_well_kept=is_well_kept)
        if self.mix.unchecked:
            self.notes.append(
                f"the mix of {' and '.join(self.mix.unchecked)} is not compared: too few of one "
                "version's kept runs have it"
            )
        if self.mix.as_bunches:
            self.sides = sides.relabelled({"session_id": self._sessions(*self.mix.as_bunches)})
            logged = self.sides.logged()
            self.notes.append(
                f"the versions share too few values of {self.mix.as_bunches[0]} to compare each with itself, "
                "so each one's runs count as a session"
            )
        if self.mix.adjusted_for:
            first, wanted = self._log.numbers[0], self._wanted
            self.sides = logged.relabelled(self._labels()).only(
                lambda runs: runs[wanted[runs.numbers - first]]
            )

    def _cleanly_paired(self) -> Mask:
        """A task that each version ran for just one customer stays paired, whoever that was."""
        tasks, names = self._log.coded("task_id")
        cells, clean = _crossed(tasks, self._log.coded("dimensions")[0]), np.array([*map(bool, names)])
        for side in (self._old, self._new):
            clean &= (
                np.bincount(tasks[side][np.unique(cells[side], return_index=True)[1]], None, len(names)) == 1
            )
        paired: Mask = clean[tasks]
        return paired

    def _like_work(self, sides: Sides) -> Coded:
        """Without a label that only one side sends, as in `Layout`."""
        kinds = [side.profile.get(SUCCESS.name, {}) for side in sides.both()]
        by_type = all(any(work[0] for work in each) for each in kinds)
        self._by_domain = all(any(work[1:] for work in each) for each in kinds)
        codes, works = self._log.coded("work")
        return codes, [(work[0] if by_type else "", *work[1:]) for work in works]

    def _overlap(self, values: Codes) -> float:
        """The share of the candidate's runs that would still have something to be compared with."""
        known: dict[tuple[str, ...], int] = {}
        kinds = [known.setdefault(work if self._by_domain else work[:1], len(known)) for work in self._works]
        cells = _crossed(np.array(kinds, np.intp)[self._work], self._cells, values)
        return float((np.isin(cells, cells[self._old & ~self._paired]) | self._paired)[self._new].mean())

    def _consider(self, name: str, *, is_asked: bool, is_well_kept: bool) -> None:
        values, old, new = self._log.dimension(name)[0], self._old & ~self._paired, self._new & ~self._paired
        if not new.any():
            return
        shares = [float((values[side] > 0).mean()) if side.any() else 0.0 for side in (self._old, self._new)]
        if 2 * min(shares) < max(shares):
            self.mix.unchecked.append(name)
            return
        # A session counts once, or every conversation's customer would look like a shift.
        units = _crossed(self._log.bunches("session_id"), values, new.astype(np.intp))
        firsts = np.flatnonzero(old | new)[np.unique(units[old | new], return_index=True)[1]]
        has_shifted = _differ(values[firsts], new[firsts])
        success = self._log.column("success")
        judged = ~np.isnan(success) & ~self._log.flags("assumed")
        matters = any(_differ(values[side & judged], success[side & judged] == 1) for side in (old, new))
        if not (has_shifted or (is_well_kept and (matters or is_asked))):
            return
        overlap, are_many = self._overlap(values), len(np.unique(values[new])) >= _MANY_VALUES
        if are_many and overlap < (_LEAST_OVERLAP_AFTER_A_SHIFT if has_shifted else _LEAST_OVERLAP):
            self.mix.as_bunches = self.mix.as_bunches or [name]
        elif overlap >= _LEAST_OVERLAP or has_shifted:
            self.mix.adjusted_for.append(name)
            self._cells = _crossed(self._cells, values)
            if are_many:
                # No candidate could meet most of thousands of customers, and need not.
                self._wanted &= self._paired | np.isin(self._cells, self._cells[self._new])
            if overlap < _LEAST_OVERLAP:
                self.notes.append(
                    f"only {overlap:.0%} of the candidate's runs have a {name} that the baseline has on like "
                    f"work; if {name} comes with the release, give --ignore-dimension {name}"
                )

    def _sessions(self, name: str) -> Coded:
        (codes, sessions), (own, values) = self._log.coded("session_id"), self._log.dimension(name)
        return np.where(own > 0, len(sessions) + own, codes), [*sessions, *(f"{name}={v}" for v in values)]

    def _labels(self) -> dict[str, Coded]:
        """Each cell of values becomes a task type of its own, and so does each task in it."""
        cells, (tasks, names) = self._cells, self._log.coded("task_id")
        codes = _crossed(self._work, cells)
        firsts = np.unique(codes, return_index=True)[1]
        works = [
            (f"{cell} {self._works[work][0]}", *self._works[work][1:])
            for work, cell in zip(self._work[firsts].tolist(), cells[firsts].tolist(), strict=True)
        ]
        pairs = _crossed(tasks, np.where(self._paired | self._log.among("task_id", ("",)), 0, cells + 1))
        owners = tasks[np.unique(pairs, return_index=True)[1]].tolist()
        return {
            "work": (codes, works),
            PAIRING: (pairs, [names[task] and str(n) for n, task in enumerate(owners)]),
        }
