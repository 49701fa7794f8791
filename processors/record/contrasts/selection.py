"""Which traits go with the bad runs beyond chance, and which of those say something of their own.

Every trait is tested, with Bonferroni's correction. Of those that pass, the one that fits best is taken, then
the best among runs that are alike in those already taken, and so on. What is left only goes with one of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.record.contrasts.results import Results
from trackrecord.processors.record.contrasts.traits import TIMEOUT, Traits
from trackrecord.processors.record.run_facts import ARROW, ENDED_ON_ERROR, ENDED_ON_FAILED_CHECK, FAILED
from trackrecord.processors.record.run_table import Mask
from trackrecord.processors.stats.association import Table, design_effect, fit_of_bands, z_within

FALSE_CLAIMS = 0.025
"""The chance of any claim where no trait matters. It is one-sided, as a 95% interval's lower end is."""
LEAST_RUNS = 3
MAX_CANDIDATES = 40
_OF_ITS_OWN = 3.0
"""In standard errors, among runs that are alike in the traits already taken."""
_LEAST_REMOVABLE = 0.02
_TWINS = 0.8
_MOST_OF_AN_ENDING = 0.5
_LEAST_AHEAD = 0.1
_LIKELY = 2.33
_BETTER, _FAR_BETTER = 1.5, 2
_STILL_FAILS = 0.4
_A_FAULT = 1
_LENGTH_BANDS = 12

Strata = NDArray[np.intp]


@dataclass(eq=False)
class Candidate:
    trait: str
    has: Mask
    known: Mask
    fit: float
    inflation: float = 1.0
    goes_with: list[str] = field(default_factory=list)

    @property
    def is_length(self) -> bool:
        return self.trait.startswith("length:")

    @property
    def vagueness(self) -> int:
        """For near ties: an error says more than the tool that gave it, and that more than a label."""
        kind = self.trait.partition(":")[0]
        if kind == "tool":
            return 1 if self.trait.endswith(FAILED) else 2
        if kind == "sequence":
            return 6 if ARROW in self.trait else 0
        return 0 if kind == "error" else 3


def removable(results: Results, has: Mask, known: Mask) -> float:
    with_it, without = results.masses(has), results.masses(known & ~has)
    bad = with_it.bad + without.bad
    return (with_it.bad - with_it.n * without.rate) / bad if bad else 0.0


def significant(traits: Traits, results: Results, admit: Callable[[str, Mask], bool]) -> list[Candidate]:
    """The best fit first."""
    found, tried = [], 0
    for trait, has in traits.every(LEAST_RUNS).items() if results.parts else ():
        known = traits.known(trait)
        tables = [
            Table(*(int(np.count_nonzero(m)) for m in (has & bad, has & rows, bad, rows)))
            for rows, bad in ((p.runs & known, p.runs & known & p.bad) for p in results.parts)
        ]
        # As Tarone has it, a test that could not pass however the runs had gone costs nothing.
        tried += sum(t._replace(bad_with=min(t.with_it, t.bad)).z() > 2 for t in tables)
        if (fit := sum(table.fit() for table in tables)) > 0:
            found.append((Candidate(trait, has, known, round(fit, 6)), tables))
    needed = -NormalDist().inv_cdf(FALSE_CLAIMS / max(1, tried))
    passed: list[Candidate] = []
    tested = 0
    for candidate, tables in sorted(found, key=lambda each: (-each[0].fit, each[0].trait)):
        if tested == MAX_CANDIDATES:
            break
        parts = [
            (part, table)
            for part, table in zip(results.parts, tables, strict=True)
            if table.bad_with >= LEAST_RUNS and table.z() >= needed
        ]
        if not parts or removable(results, candidate.has, candidate.known) < _LEAST_REMOVABLE:
            continue
        if not admit(candidate.trait, candidate.has):
            continue
        tested += 1
        # A run that ends so has failed by it, so coming in one burst casts no doubt on that.
        in_order = not traits.is_ending(candidate.trait) or bool((candidate.has & results.good).any())
        for part, table in parts:
            rows = part.runs & candidate.known
            labels = [bunches[rows] for bunches in results.labels]
            candidate.inflation, freedom = design_effect(
                candidate.has[rows], part.bad[rows], labels, in_order=in_order
            )
            if table.z(candidate.inflation, freedom) >= needed:
                passed.append(candidate)
                break
    return passed


def beyond(results: Results, candidate: Candidate, strata: Strata) -> float:
    """In standard errors of independent runs: how much worse its runs are than others of their stratum."""
    parts = ((part.runs & candidate.known, part.bad) for part in results.parts)
    return round(max((z_within(candidate.has[r], bad[r], strata[r]) for r, bad in parts), default=0.0), 6)


def _bands(traits: Traits, length: Candidate) -> Strata:
    """One cut would leave part of what length explains to anything that grows with it."""
    amounts = traits.length(length.trait)
    cuts = np.quantile(amounts[length.known], np.arange(1, _LENGTH_BANDS) / _LENGTH_BANDS)
    return np.where(length.known, 2 + 2 * np.searchsorted(cuts, amounts) + length.has, 0)


def _fit_of_length(traits: Traits, results: Results, length: Candidate) -> float:
    bands, parts = _bands(traits, length), ((part.runs & length.known, part.bad) for part in results.parts)
    return max(length.fit, sum(fit_of_bands(bands[rows], bad[rows]) for rows, bad in parts))


def _may_be_a_cause(traits: Traits, results: Results, length: Candidate) -> bool:
    """Where failing is what makes a run long, hardly any short run fails. Likewise the other way round."""
    amounts = traits.length(length.trait) * (1 if length.trait.startswith("length:at least") else -1)
    far_end = amounts <= np.quantile(amounts[length.known], 0.25)
    return results.masses(far_end).rate >= _STILL_FAILS * results.masses(length.known).rate


def _without_tallies(
    traits: Traits, results: Results, calls: Candidate, others: list[Candidate]
) -> Iterator[Candidate]:
    """Runs with more calls use more tools and meet more errors, which says nothing about those."""
    bands, fit = _bands(traits, calls), _fit_of_length(traits, results, calls)
    # Failed calls make a run long, too. Then the worst error fits about as well, and the others stay.
    worst = max((other.fit for other in others if other.trait.startswith("error:")), default=0.0)
    for other in others:
        own = worst if other.trait.startswith("error:") else other.fit
        is_weaker = other.trait.startswith(("error:", "tool:", "sequence:")) and fit > _BETTER * own
        if is_weaker and beyond(results, other, bands) < _OF_ITS_OWN * sqrt(other.inflation):
            _fold(other, calls)
        else:
            yield other


def _errors_within(results: Results, general: Candidate, others: list[Candidate]) -> list[Candidate]:
    """That a call failed fits better than each of two errors does, and says less. So these go before it."""
    if not general.trait.endswith(FAILED) and general.trait not in (ENDED_ON_ERROR, ENDED_ON_FAILED_CHECK):
        return []
    bad = general.has & results.bad
    errors = [e for e in others if e.trait.startswith("error:") and covered(e.has & results.bad, bad) >= 0.5]
    return errors if errors and covered(bad, np.any([each.has for each in errors], 0)) >= 0.5 else []


def _causes(traits: Traits, results: Results, candidates: list[Candidate], most: int) -> list[Candidate]:
    """A run may be long because of the cause, or because it is failing. So one length at most is taken, and
    after the rest, unless it may be a cause itself and fits far better than they do.
    """
    # Of each unit, the cut that fits best.
    lengths = {each.trait.rpartition(" ")[2]: each for each in reversed(candidates) if each.is_length}
    others = [each for each in candidates if not each.is_length]
    if "calls" in lengths:
        others = [*_without_tallies(traits, results, lengths["calls"], others)]
    scores = {each: each.fit - each.vagueness for each in others}
    for each in lengths.values():
        scores[each] = _fit_of_length(traits, results, each) / _FAR_BETTER
    last = [each for each in lengths.values() if not _may_be_a_cause(traits, results, each)]
    taken: list[Candidate] = []
    strata = np.zeros(len(results.runs), np.intp)
    waits_for = {each: _errors_within(results, each, others) for each in scores}
    while scores and len(taken) < most:
        ready = [each for each in scores if scores.keys().isdisjoint(waits_for[each])]
        taken.append(best := min(ready, key=lambda each: (each in last, -scores[each])))
        own = _bands(traits, best) if best.is_length else best.has.astype(np.intp) + best.known
        strata = np.unique(strata * (own.max() + 1) + own, return_inverse=True)[1]
        left, scores = [each for each in scores if each is not best], {}
        for each in left:
            z = 0 if best.is_length and each.is_length else beyond(results, each, strata)
            if z >= _OF_ITS_OWN * sqrt(each.inflation):
                scores[each] = z * z / _FAR_BETTER if each.is_length else z * z - each.vagueness
            else:
                _fold(each, max(taken, key=lambda cause: _likeness(cause.has, each.has)))
    return taken


def _likeness(one: Mask, other: Mask) -> float:
    """The correlation of two flags."""
    both, first, second, n = Table.of(one, other)
    spread = first * (n - first) * second * (n - second)
    return (both * n - first * second) / sqrt(spread) if spread else 0.0


def _fold(proxy: Candidate, into: Candidate) -> None:
    into.goes_with += [proxy.trait] * (not (proxy.is_length and into.is_length)) + proxy.goes_with


def covered(part: Mask, by: Mask) -> float:
    return int(np.count_nonzero(part & by)) / max(1, int(np.count_nonzero(part)))


def are_twins(one: Mask, other: Mask) -> bool:
    return min(covered(one, other), covered(other, one)) >= _TWINS


def _distinct(endings: list[Candidate]) -> Iterator[Candidate]:
    """The status adds nothing where the texts of the errors cover it."""
    texts = [each for each in endings if each.trait != TIMEOUT]
    for each in endings:
        covering = [text for text in texts if covered(text.has, each.has) >= _TWINS]
        if (
            each not in texts
            and covering
            and covered(each.has, np.any([t.has for t in covering], 0)) >= _TWINS
        ):
            _fold(each, covering[0])
        else:
            yield each


def _goes_before(results: Results, cause: Candidate, ending: Candidate) -> bool:
    """If it is a fault that leads to the ending; or brings failures of all sorts; or more of them."""
    ended = replace(results, bad=results.bad & ending.has, good=results.good | (results.bad & ~ending.has))
    leads_to = removable(ended, cause.has, cause.known)
    if cause.vagueness <= _A_FAULT and leads_to >= _MOST_OF_AN_ENDING:
        return True
    rest = replace(results, bad=results.bad & ~ending.has, good=results.good | (results.bad & ending.has))
    if beyond(rest, cause, np.zeros(len(results.runs), np.intp)) < _LIKELY * sqrt(cause.inflation):
        return False
    share, of_ending = (removable(results, each.has, each.known) for each in (cause, ending))
    return leads_to >= share / 2 >= _LEAST_AHEAD / 2 or share >= of_ending


def ranked(traits: Traits, results: Results, candidates: list[Candidate], most: int) -> list[Candidate]:
    """An ending is in no good run, so it would explain away whatever led to it. It is placed afterwards."""
    endings = [each for each in candidates if traits.is_ending(each.trait)]
    order = _causes(traits, results, [each for each in candidates if each not in endings], most)
    for ending in [*_distinct(endings)][:most]:
        for twin in [each for each in order if each.is_length and are_twins(each.has, ending.has)]:
            order.remove(twin)
            _fold(twin, ending)
        ahead = [
            place
            for place, each in enumerate(order, 1)
            if each in endings or (not each.is_length and _goes_before(results, each, ending))
        ]
        order.insert(max(ahead, default=0), ending)
    return order[:most]
