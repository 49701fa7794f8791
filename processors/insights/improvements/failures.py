"""The causes of an agent's failures, from its contrasts, each with the share that only it would remove.

This reads the run log, so it runs when someone asks or marks an item done, and never for an event.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.improvements.evidence import EXAMPLES, Evidence, Key, Start
from trackrecord.processors.insights.improvements.leads import (
    at_the_step_limit,
    how_they_ended,
    leads,
    limit_behind,
    main_endings,
    step_limit,
)
from trackrecord.processors.insights.improvements.opportunity import Opportunity, impact_of
from trackrecord.processors.insights.improvements.remedies import at_a_limit, is_step_limit, remedy
from trackrecord.processors.insights.lessons.kept import named
from trackrecord.processors.record.contrasts import ranking
from trackrecord.processors.record.contrasts.results import Results
from trackrecord.processors.record.contrasts.traits import Traits
from trackrecord.processors.record.measures import percent
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.exact import exceeds
from trackrecord.schemas.contrasts import Contrast

RUNS_READ = 6_000
VERDICTS = 500
UNEXPLAINED: Key = ("unexplained_failures", "failures", "")
_LEAST_SHARE = 0.02
_BY_CHANCE = 0.001
_LIKELY = 1.64
"""In standard errors."""
_MUCH_LEFT = 1 / 3
_JUST_UNDER = 0.99
_IMPACTS = (0.02, 0.05)
"""In runs that fail, of all runs."""


def has_verdict(agent: Agent, runs: RunTable) -> Mask:
    """Once a judge grades a sample, an assumed success is no verdict."""
    known = ~np.isnan(runs.column("success"))
    return known & ~(runs.flags("assumed") & runs.flags("sampled")) if agent[Runs].is_sampled else known


def last_verdicts(agent: Agent, runs: RunTable, count: int = VERDICTS) -> RunTable:
    """The runs that ended, from the first of the last `count` with a verdict."""
    runs = runs.having("success")
    places = np.flatnonzero(has_verdict(agent, runs))[-count:]
    return runs[int(places[0]) :] if len(places) else runs[:0]


def _after(runs: RunTable, start: Start) -> RunTable:
    return runs[(runs.numbers > start.run) & (runs.column("time") >= start.time)]


def _rate(results: Results) -> float:
    return results.masses(np.ones(len(results.runs), bool)).rate


def failure_rate_since(agent: Agent, start: Start) -> tuple[float, int]:
    """And the verdicts behind it. Where a late judge grades a sample, crashes do not count as any."""
    log = agent[Runs]
    runs = _after(RunTable(log, min(RUNS_READ, max(0, log.end - 1 - start.run))), start)
    verdicts = has_verdict(agent, runs) & ~(runs.flags("crashed") & log.is_sampled)
    return _rate(Results.of_success(runs)), int(np.count_nonzero(verdicts))


class Failures:
    """Of some runs. Each failure is given to one cause, so the shares add up to 1 at most."""

    def __init__(self, agent: Agent, runs: RunTable) -> None:
        self._agent, self._rules = agent, agent.rules.improvements
        self._results = results = Results.of_success(runs)
        self._traits = Traits(agent, results.runs)
        self._rest = np.ones(len(results.runs), bool)
        self._is_history = ~self._rest
        """The runs of a bad version that has been replaced."""
        self._all = results.masses(self._rest)
        self._verdicts = int(np.count_nonzero(results.bad | results.good))
        self._failed = int(np.count_nonzero(results.bad))
        self.causes: list[Opportunity] = []
        found = ranking.of_failures(agent, runs) if self._failed >= self._rules.least else []
        lengths = [each for each in found if each.kind == "length"]
        # A length mostly follows from a cause, which so has the first claim; and it explains only at a limit.
        limited = [each for each in lengths if limit_behind(each, self._traits, results)]
        for contrast in [*(each for each in found if each not in lengths), *limited]:
            self._take(contrast)
        self._unexplained = self._without_a_cause(has_lengths=len(limited) < len(lengths))
        limit = step_limit(self._traits, results, self._rest) if lengths and self._unexplained else None
        for contrast in () if limit and limit.is_an_effect else lengths:
            if contrast not in limited:
                self._take(contrast)

    def _take(self, contrast: Contrast) -> None:
        results, has = self._results, self._traits.having(contrast.trait)
        notes = []
        ending = at_the_step_limit(self._traits) if is_step_limit(contrast.trait, self._traits) else None
        if ending and (ending.runs != has).any():
            has = ending.runs
            notes = [f"In all its wordings, {np.count_nonzero(has & results.bad):,} failed runs ended so."]
        own = has & self._rest
        with_it = results.masses(own)
        without = results.masses(self._traits.known(contrast.trait) & self._rest & ~has)
        share = (with_it.bad - with_it.n * without.rate) / self._all.bad
        if share < _LEAST_SHARE or not without.n:
            return
        self._rest &= ~has
        last = int(np.flatnonzero(has)[-1])
        since = len(has) - 1 - last
        has_stopped = (1 - np.count_nonzero(has) / (last + 2)) ** since < _BY_CHANCE
        if has_stopped and contrast.kind == "version":
            self._is_history |= has
            return
        effort, advice = remedy(contrast.trait, self._traits)
        notes += [f"None of the last {since:,} runs has it, so it may be over."] if has_stopped else []
        if limit := limit_behind(contrast, self._traits, results):
            advice, notes = at_a_limit(limit.calls), [limit.sentence, *notes]
        if shared := int(np.count_nonzero(has & ~own & results.bad)):
            notes.append(f"{shared:,} of these failures are counted under another cause, and not here.")
        gain = share * self._all.rate
        self.causes.append(
            Opportunity(
                key=(
                    "run_length" if contrast.kind == "length" and not limit else "failure_cause",
                    contrast.trait,
                    "",
                ),
                holds=True,
                advice=advice,
                evidence=contrast.summary,
                examples=examples_in(results.runs[own & results.bad]),
                frequency=self._verdicts,
                metric="failure_rate",
                value=self._all.rate,
                standard=None,
                worse=1,
                slack=0,
                impact=impact_of(gain, *_IMPACTS),
                effort=effort,
                priority=share,
                gain=gain,
                basis="if these runs went as well as the rest",
                removable_share=share,
                contrast=contrast,
                observations=notes,
            )
        )

    def _without_a_cause(self, *, has_lengths: bool) -> Opportunity | None:
        """For an agent that fails much, where no cause accounts for a good part of that."""
        results, rules = self._results, self._rules
        if self._failed < rules.least or not (count := int(np.count_nonzero(self._rest & results.bad))):
            return None
        # A weak cause takes many runs that would have failed without it.
        removable = sum(each.priority for each in self.causes)
        left = 1 - removable if 2 * removable < 1 else results.masses(self._rest).bad / self._all.bad
        limit = rules.failure_rate
        margin = _LIKELY * sqrt(limit * (1 - limit) / max(1, self._verdicts))
        if left < _MUCH_LEFT or exceeds(min(1.0, limit + margin), self._all.rate):
            return None
        given = [each.advice for each in self.causes]
        if any(each.advice in given for each in main_endings(self._traits, results)[:1]):
            left = min(left, results.masses(self._rest).bad / self._all.bad)  # That cause is to lead.
        is_first = all(each.priority < left for each in self.causes)
        found = leads(self._traits, results, self._rest, given, is_headline=is_first)
        which = f"{count:,} of its {self._failed:,}" if is_first else f"the other {count:,}"
        which = f"{which if self.causes else f'its {count:,}'} failed runs"
        said = (
            f"Nothing {'but length ' * has_lengths}sets {which} apart from the good ones by more than chance."
            if results.good.any()
            else f"There are no good runs to compare {which} with."
        )
        return Opportunity(
            key=UNEXPLAINED,
            holds=True,
            advice=found.advice,
            evidence=f"It fails {percent(self._all.rate)} of its runs. {said}",
            examples=examples_in(results.runs[found.runs]),
            frequency=self._verdicts,
            metric="failure_rate",
            value=self._all.rate,
            standard=rules.failure_rate,
            worse=1,
            slack=0,
            impact=impact_of(left * self._all.rate, *_IMPACTS),
            effort="medium",
            priority=left,
            observations=found.observations,
        )

    def _other_ending(self, first: Opportunity) -> Iterator[Opportunity]:
        """One that is nearly as common as the commonest, and that no item speaks to."""
        results, given = self._results, " ".join(each.advice for each in (first, *self.causes))
        for ending in main_endings(self._traits, results)[1:]:
            if ending.advice not in given:
                share, failed = results.masses(ending.runs).bad / self._all.bad, ending.runs & results.bad
                yield replace(
                    first,
                    key=(UNEXPLAINED[0], ending.how, ""),
                    advice=ending.advice,
                    evidence=f"{percent(share)} of the failed runs {ending.how}.",
                    examples=examples_in(results.runs[failed]),
                    impact=impact_of(share * self._all.rate, *_IMPACTS),
                    priority=min(share, _JUST_UNDER * first.priority),
                    observations=[],
                )

    def items(self) -> list[Opportunity]:
        if self._is_history.any():
            return Failures(self._agent, self._results.runs[~self._is_history]).items()
        if self._unexplained is None:
            return self.causes
        return [*self.causes, self._unexplained, *self._other_ending(self._unexplained)]


def examples_in(runs: RunTable) -> list[str]:
    return [*dict.fromkeys(name for run in runs[-EXAMPLES:] if (name := run.run_id or run.task_id))]


def _going_back(agent: Agent) -> str:
    """Once all the recent runs are a bad release's, none of them sets it apart. Its alert still does."""
    for alert in agent.publish.firing():
        if alert.kind == "regression" and alert.version and alert.baseline not in (None, alert.version):
            return f"It got worse with {named(alert.version)}: consider going back to the version before. "
    return ""


def _recent(agent: Agent, evidence: Evidence) -> RunTable:
    runs = last_verdicts(agent, RunTable(agent[Runs], min(RUNS_READ, agent.rules.horizons.runs)))
    return runs[runs.column("time") >= evidence.since]


def how_failures_ended(agent: Agent, evidence: Evidence) -> str | None:
    """A description, so it needs no test and no rate of failure."""
    runs = _recent(agent, evidence)
    if np.count_nonzero(runs.column("success") == 0) < agent.rules.improvements.least:
        return None
    results = Results.of_success(runs)
    return how_they_ended(Traits(agent, results.runs), results)


def failure_causes(agent: Agent, evidence: Evidence) -> Iterator[Opportunity]:
    """An item that was marked done holds again only by the runs since."""
    runs = _recent(agent, evidence)
    if not (runs.column("success") == 0).any():
        return
    items = Failures(agent, runs).items()
    if items and not any(each.key[1].startswith("version:") for each in items):
        items[0] = replace(items[0], advice=_going_back(agent) + items[0].advice)
    for item in items:
        start = evidence.starts.get(item.key)
        if start is None or len(since := _after(runs, start)) == len(runs):
            yield item
        elif since:
            yield from (each for each in Failures(agent, since).items() if each.key == item.key)
