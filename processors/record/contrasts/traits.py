"""The traits of runs: everything that a run either has or lacks, each named `kind:value`.

Nothing here looks at a verdict, so which traits are tried does not depend on how the runs went.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.run_facts import ARROW, ENDED, UNKNOWN, FactColumns, Facts
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.versions import format_version

MAX_OF_A_KIND = 500
"""The commonest; of each dimension apart."""
TIMEOUT = "error:status timeout"
EXCEPTION = "error:status exception"
"""Of a run that gave no error text."""
LENGTHS = {"calls": "calls", "seconds": "duration_s", "tokens": "tokens"}
_LONG, _SHORT = (0.5, 0.75, 0.9), (0.1, 0.25)
_LENGTH = re.compile(rf"length:at (least|most) (\d+(?:\.\d+)?) ({'|'.join(LENGTHS)})")

Codes = NDArray[np.intp]


def _commonest(codes: Codes, least: int) -> list[int]:
    counts = np.bincount(codes)
    order = np.argsort(-counts, kind="stable")[:MAX_OF_A_KIND]
    return [*order[counts[order] >= least].tolist()]


def _written(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def _late(agent: Agent) -> Iterator[tuple[int, Facts]]:
    """A fold of the detectors alone follows no calls."""
    for logs in agent.processors():
        if isinstance(logs, CallLogs):
            yield from logs.gathering.late(logs.open)


class Traits:
    """Of one table of runs."""

    def __init__(self, agent: Agent, runs: RunTable) -> None:
        self._agent, self.runs = agent, runs

    @cached_property
    def _facts(self) -> FactColumns:
        """With what the calls that came after an outcome have done so far."""
        numbers, late = self.runs.numbers, _late(self._agent)
        return self.runs.facts().joined(
            {place: facts for number, facts in late for place in np.flatnonzero(numbers == number).tolist()}
        )

    @cached_property
    def _by_code(self) -> tuple[Codes, Codes]:
        """The facts in the order of their codes, and where each code's begin."""
        codes, count = self._facts.codes, len(self._facts.names)
        order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
        return order, np.concatenate([[0], np.bincount(codes, minlength=count).cumsum()])

    def _entries(self, name: str) -> Codes:
        (order, starts), code = self._by_code, self._facts.names.get(name)
        return order[:0] if code is None else order[starts[code] : starts[code + 1]]

    @cached_property
    def calls(self) -> NDArray[np.float64]:
        """Of each run; NaN where that is not known."""
        return np.where(self._facts.calls == UNKNOWN, np.nan, self._facts.calls)

    def _with_fact(self, *names: str) -> Mask:
        mask = np.zeros(len(self.runs), bool)
        for name in names:
            mask[self._facts.owners[self._entries(name)]] = True
        return mask

    @cached_property
    def _has_facts(self) -> Mask:
        return ~np.isnan(self.calls)

    @cached_property
    def _all(self) -> Mask:
        return np.ones(len(self.runs), bool)

    def length(self, trait: str) -> NDArray[np.float64]:
        """The amount that a trait of the kind `length` cuts."""
        column = LENGTHS[trait.rpartition(" ")[2]]
        return self.calls if column == "calls" else self.runs.column(column)

    def known(self, trait: str) -> Mask:
        """The runs of which it is known whether they have it."""
        kind = trait.partition(":")[0]
        if kind == "length":
            return ~np.isnan(self.length(trait))
        return self._has_facts if kind in ("error", "tool", "sequence") and trait != TIMEOUT else self._all

    def is_ending(self, trait: str) -> bool:
        """It is mostly the outcome's own error, which describes a failure and predicts none."""
        if trait in (TIMEOUT, EXCEPTION) or not trait.startswith("error:"):
            return trait in (TIMEOUT, EXCEPTION)
        return bool(2 * np.count_nonzero(self._with_fact(trait)) < np.count_nonzero(self.having(trait)))

    def having(self, trait: str) -> Mask:
        """No run has a trait that is not well formed."""
        kind, _, value = trait.partition(":")
        if trait == TIMEOUT:
            return self.runs.among("status", ("timeout",))
        if trait == EXCEPTION:
            with_text = self._with_fact(*(name for name in self._facts.names if name.startswith(ENDED)))
            return self.runs.among("status", ("exception",)) & self._has_facts & ~with_text
        if kind == "error":
            return self._with_fact(trait, ENDED + value)
        if kind in ("tool", "sequence"):
            return self._with_fact(trait)
        if kind == "domain":
            return self.runs.in_domains(value)
        if kind == "task_type":
            return self.runs.matching("work", lambda work: value == work[0])
        if kind == "version":
            return self.runs.matching("version", lambda version: value == format_version(version))
        if kind == "dimension":
            return self.runs.matching("dimensions", lambda pairs: any(value == f"{n}={v}" for n, v in pairs))
        if found := _LENGTH.fullmatch(trait):
            amounts, cut = self.length(trait), float(found[2])
            return amounts >= cut if found[1] == "least" else amounts <= cut
        return ~self._all

    def every(self, least: int = 1) -> dict[str, Mask]:
        """Those that at least so many runs have."""
        found = {trait: self.having(trait) for trait in (*self._of_facts(least), TIMEOUT, EXCEPTION)}
        found |= self._of_labels(least)
        found |= {trait: self.having(trait) for trait in self._of_lengths()}
        return {trait: mask for trait, mask in found.items() if np.count_nonzero(mask) >= least}

    def _of_facts(self, least: int) -> Iterator[str]:
        kinds: dict[str, dict[str, int]] = {}
        for name, count in zip(self._facts.names, np.diff(self._by_code[1]).tolist(), strict=True):
            if count:
                trait = _as_trait(name)
                counts = kinds.setdefault(trait.partition(":")[0], {})
                counts[trait] = counts.get(trait, 0) + count
        for counts in kinds.values():
            common = sorted((-count, trait) for trait, count in counts.items() if count >= least)
            yield from (trait for _, trait in common[:MAX_OF_A_KIND])

    def _of_labels(self, least: int) -> Iterator[tuple[str, Mask]]:
        codes, works = self.runs.coded("work")
        by_trait: dict[str, list[int]] = {}
        for code, work in enumerate(works):
            for trait in [f"domain:{domain}" for domain in work[1:]] + [f"task_type:{work[0]}"] * bool(
                work[0]
            ):
                by_trait.setdefault(trait, []).append(code)
        counts = np.bincount(codes, minlength=len(works))
        for trait in sorted(by_trait, key=lambda trait: -counts[by_trait[trait]].sum())[:MAX_OF_A_KIND]:
            has = np.zeros(len(works), bool)
            has[by_trait[trait]] = True
            yield trait, has[codes]
        codes, versions = self.runs.coded("version")
        for code in _commonest(codes, least):
            if any(versions[code]):
                yield f"version:{format_version(versions[code])}", codes == code
        for name in sorted({name for pairs in self.runs.coded("dimensions")[1] for name, _ in pairs}):
            codes, values = self.runs.dimension(name)
            yield from ((f"dimension:{name}={values[c]}", codes == c) for c in _commonest(codes, least) if c)

    def _of_lengths(self) -> Iterator[str]:
        """Cut at fixed quantiles, to two digits."""
        for unit in LENGTHS:
            amounts = self.length(unit)
            if not len(amounts := np.sort(amounts[~np.isnan(amounts)])):
                continue
            least, most = float(amounts[0]), float(amounts[-1])
            long, short = (
                [float(f"{amounts[int(share * (len(amounts) - 1))]:.2g}") for share in shares]
                for shares in (_LONG, _SHORT)
            )
            if least < most:
                # Where many runs share the least amount, the cut is the next. Many at the most is a limit.
                long = [cut if cut > least else float(amounts[amounts > least][0]) for cut in long]
                long += [most] * bool(amounts[-2] == most)
            yield from (f"length:at least {_written(cut)} {unit}" for cut in long if least < cut <= most)
            yield from (f"length:at most {_written(cut)} {unit}" for cut in short if least <= cut < most)


def _as_trait(name: str) -> str:
    return f"error:{name.removeprefix(ENDED)}" if name.startswith(ENDED) else name


def having(agent: Agent, runs: RunTable, trait: str) -> Mask:
    return Traits(agent, runs).having(trait)


def of_run(agent: Agent, number: int) -> list[str]:
    """Its errors, tools, named sequences and calls, for showing it. Empty if they are not known."""
    if (facts := agent[Runs].facts_of(number)) is None:
        return []
    for late_number, late in _late(agent):
        facts = facts.joined(late) if late_number == number else facts
    names = (name for name in facts.names if not (name.startswith("sequence:") and ARROW in name))
    order = ("error", "tool", "sequence")
    shown = sorted(dict.fromkeys(map(_as_trait, names)), key=lambda name: order.index(name.partition(":")[0]))
    return shown + [f"length:at least {facts.calls} calls"] * bool(facts.calls)
