"""What sets bad runs apart: from the good ones beside them, or from the runs before a change."""

from collections.abc import Callable
from typing import Literal, cast

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.calls.sequences import PRODUCTIVE
from trackrecord.processors.record.contrasts.change import Change
from trackrecord.processors.record.contrasts.results import Results
from trackrecord.processors.record.contrasts.selection import (
    LEAST_RUNS,
    Candidate,
    are_twins,
    covered,
    ranked,
    removable,
    significant,
)
from trackrecord.processors.record.contrasts.traits import Traits
from trackrecord.processors.record.contrasts.wording import FAILURES, Sides, share_of, summary
from trackrecord.processors.record.run_facts import ARROW, FAILED
from trackrecord.processors.record.run_log import MAX_EXAMPLE_LENGTH, recent_runs
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.association import difference_interval
from trackrecord.schemas.contrasts import Contrast, TraitKind

MAX_EXAMPLES = 5
MAX_GOES_WITH = 5
ENOUGH_GOOD_RUNS = 10
_COMMON = 0.2


def of_failures(agent: Agent, runs: RunTable | None = None, *, most: int = 10) -> list[Contrast]:
    """By default, of the recent runs. Give it assumed successes too: they show which runs did not crash."""
    results = Results.of_success(_recent(agent, runs))
    traits = Traits(agent, results.runs)
    taken = ranked(traits, results, significant(traits, results, lambda *_: True), most)
    return [_described(results, each, FAILURES, "good") for each in taken]


def common(agent: Agent, runs: RunTable | None = None, *, most: int = 5) -> list[Contrast]:
    """The errors and wasteful sequences that failures share; none if there are good runs to compare with.

    Nothing is tested, so each has `against` set to `nothing`, and its `removable_share` is only a bound.
    """
    results = Results.of_success(_recent(agent, runs))
    if np.count_nonzero(results.good) >= ENOUGH_GOOD_RUNS or not results.bad.any():
        return []
    traits, found = Traits(agent, results.runs), []
    for trait, has in traits.every(min(LEAST_RUNS, max(2, int(results.bad.sum())))).items():
        if _is_a_fault(trait):
            known = traits.known(trait)
            share, in_good = (covered(known & side, has) for side in (results.bad, results.good))
            if share >= _COMMON and share > in_good:
                found.append(Candidate(trait, has, known, share))
    taken: list[Candidate] = []
    for each in sorted(found, key=lambda each: (each.vagueness > 0, -each.fit, each.trait)):
        twins = (t for t in taken if are_twins(t.has, each.has))
        if twin := next(twins, None):
            twin.goes_with.append(each.trait)
        else:
            taken.append(each)
    return [_described(results, each, FAILURES, "nothing") for each in taken[:most]]


def between(
    agent: Agent,
    before: RunTable,
    after: RunTable,
    *,
    most: int = 10,
    bad: Callable[[RunTable], Mask] | None = None,
    sides: Sides = FAILURES,
    without: Callable[[str], bool] = lambda trait: False,
) -> list[Contrast]:
    """What the later side's failures have, as far as it is new. A cause that both sides have alike is not.

    First comes what sets them apart from the good runs of their own side, then what sets them apart from the
    earlier side. `bad` picks the bad runs if these are not the failures; `without`, traits to leave out.
    """
    before = before[~np.isin(before.numbers, after.numbers)]
    old, new = (
        Results.of_success(runs) if bad is None else Results.given(runs, bad(runs))
        for runs in (before, after)
    )
    change = Change(agent, old, new)
    passed = significant(change.traits, new, lambda trait, _: not without(trait) and change.has_grown(trait))
    own = ranked(change.traits, new, passed, most)
    found = [_described(new, each, sides, "good") for each in own]
    if len(found) < most and change.is_worse():
        both = change.against_before()
        traits = Traits(agent, both.runs)
        passed = significant(traits, both, lambda trait, _: not without(trait) and change.is_new(trait, own))
        for each in ranked(traits, both, passed, most - len(found)):
            found.append(_described(both, each, sides, "before", change.removable(each.trait)))
    return found


def _recent(agent: Agent, runs: RunTable | None) -> RunTable:
    return RunTable(agent[Runs], recent_runs(agent.rules)) if runs is None else runs


def _is_a_fault(trait: str) -> bool:
    kind, _, value = trait.partition(":")
    if kind == "sequence":
        return ARROW not in value and value not in PRODUCTIVE
    return kind == "error" or (kind == "tool" and value.endswith(FAILED))


def _described(
    results: Results,
    found: Candidate,
    sides: Sides,
    against: Literal["good", "before", "nothing"],
    removes: float | None = None,
) -> Contrast:
    with_it, without = results.masses(found.has), results.masses(found.known & ~found.has)
    bad_share = with_it.bad / (with_it.bad + without.bad)
    good_share = with_it.good / (with_it.good + without.good) if with_it.good else 0.0
    bad_n, good_n = (results.worth(side & found.known) for side in (results.bad, results.good))
    low, high = difference_interval(bad_share, bad_n / found.inflation, good_share, good_n / found.inflation)
    if against == "nothing":
        comparison = f"; there are {'too few' if good_n else 'no'} good runs to compare with"
        removes, low, high = bad_share, low if good_n else bad_share - 1, high if good_n else bad_share
    else:
        others = sides.good if against == "good" else "runs before"
        comparison = f", against {share_of(good_share)} of the {others}"
    kind, _, value = found.trait.partition(":")
    return Contrast(
        kind=cast(TraitKind, kind),
        value=value,
        trait=found.trait,
        summary=summary(found.trait, bad_share, sides.bad, comparison),
        bad_share=round(bad_share, 4),
        good_share=round(good_share, 4),
        interval=(round(low, 4), round(high, 4)),
        bad_runs=int(np.count_nonzero(found.has & results.bad)),
        good_runs=int(np.count_nonzero(found.has & results.good)),
        removable_share=round(removable(results, found.has, found.known) if removes is None else removes, 4),
        examples=_examples(results.runs[found.has & results.bad]),
        against=against,
        goes_with=found.goes_with[:MAX_GOES_WITH],
    )


def _examples(runs: RunTable) -> list[str]:
    names = (run.run_id or run.task_id for run in runs[: -MAX_EXAMPLES - 1 : -1])
    return [name for name in dict.fromkeys(names) if 0 < len(name) <= MAX_EXAMPLE_LENGTH]
