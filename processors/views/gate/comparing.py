"""The gate on two sets of results, such as an eval's files from the main branch and from a pull request.

Each set is replayed apart, so ids, run ids, times and versions of the one never meet those of the other.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.measures import percent
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.version_records import VersionRecords
from trackrecord.processors.stats.exact import exceeds
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.gate import Gate, Terms, judge
from trackrecord.processors.views.gate.matching import by_version, versions_of, with_task_ids
from trackrecord.processors.views.gate.sides import NothingToCompareError, Sides
from trackrecord.processors.views.gate.suite import lacking_tasks, too_few_verdicts
from trackrecord.processors.views.gate.tasks import MAX_MISSING
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.versions import Version, format_version, select
from trackrecord.schemas.wording import listed


class Results(NamedTuple):
    """One side of a comparison."""

    name: str
    """What the answer calls it, such as a file's name."""
    fleet: Fleet
    """The replay of this side's events alone."""
    refused: int = 0
    """The records that may have been the agent's runs, and were no valid events."""
    version: Version | None = None
    """Picks one version out of several."""

    def label(self) -> str:
        return f"{format_version(self.version)} in {self.name}" if self.version else self.name


def _runs_of(results: Results, name: str, notes: list[str]) -> tuple[Agent, list[Outcome]]:
    agent = results.fleet.agent(name)
    others = listed([each.name for each in results.fleet.agents() if each is not agent], between="; ")
    if agent is None or not (runs := [run for _, run in agent[Runs].last(agent[Runs].end)]):
        raise NothingToCompareError(
            f"{results.name} has no runs of an agent {name!r}" + (f" (it has {others})" if others else "")
        )
    if others:
        notes.append(f"{results.name} also holds other agents ({others}), which are left out")
    notes += results.fleet.gaps()
    if results.version is None:
        return agent, runs
    if not (wanted := select(results.version, sorted({run.version for run in runs}))):
        raise NothingToCompareError(f"there are no runs of {results.label()} (it has {versions_of(runs)})")
    return agent, [run for run in runs if run.version in wanted]


def _name_bunches_after_tasks(result: Gate) -> None:
    """Any sessions are those that `by_version` made of tasks."""
    parts = (each.evidence for each in result.by)
    for each in (result.overall, *result.domains, *parts, *result.scores.values()):
        if each and each.bunches and not result.mix.as_bunches:
            each.bunches.by = [*dict.fromkeys(by.replace("session_id", "task_id") for by in each.bunches.by)]


def _only_ran(runs: list[Outcome]) -> bool:
    return {run.assumed for run in runs if run.success} == {True}


def _lacking(result: Gate, old: list[Outcome], new: list[Outcome], most: float) -> list[str]:
    """An obstacle, if the candidate was judged on too little of the baseline's suite."""
    # Where a judge grades a sample, it picks other tasks each time. A baseline shows whether it does.
    is_sample = bool(result.sampling) and exceeds(sum(run.assumed for run in old), most * len(old))
    if found := lacking_tasks(result.tasks, most, counts_unscored=not is_sample):
        return found
    before, after = (sum(run.success is not None for run in runs) for runs in (old, new))
    return (
        too_few_verdicts(before, after, most)
        if result.verdict == "pass" and not result.tasks.compared
        else []
    )


def compare(
    agent: str,
    baseline: Results,
    candidate: Results,
    limits: Mapping[str, float] | None = None,
    *,
    sequential: bool = False,
    by: Sequence[str] = (),
    where: Where = EVERYWHERE,
    ignored: Sequence[str] = (),
    max_missing: float = MAX_MISSING,
) -> Gate:
    """The arguments are those of `gate`. Here `max_missing` also holds for a pass: the two are one suite."""
    result = Gate(agent, candidate.label(), baseline.label(), sequential=sequential, where=where.figures())
    notes: list[str] = []
    try:
        (old, old_runs), (new, new_runs) = (_runs_of(each, agent, notes) for each in (baseline, candidate))
    except NothingToCompareError as error:
        result.reasons = [f"there is nothing to compare: {error}"]
        result.rule_out(result.reasons)
        return result
    both = by_version(with_task_ids((old_runs, new_runs), notes), (baseline.name, candidate.name), notes)
    logs = old[Runs], new[Runs]
    result.notes = [*dict.fromkeys(notes)]
    result.conflicting_ids = sum(sum(each[VersionRecords].conflicts.values()) for each in (old, new))
    is_sampled = any(log.sampled_from for log in logs) and any(log.has_verdicts for log in logs)
    terms = Terms(limits or {}, by, where, ignored, max_missing)
    judge(result, Sides.of_runs(*both), new.rules, terms, candidate.refused, is_sampled=is_sampled)
    if not any(run.session_id for runs in (old_runs, new_runs) for run in runs):
        _name_bunches_after_tasks(result)

    obstacles = _lacking(result, old_runs, new_runs, max_missing)
    if not result.sampling and _only_ran(old_runs) and _only_ran(new_runs):
        result.notes.append("no run has a verdict, so a success is only a run that did not crash")
        obstacles += [] if result.scores else ["neither side has a verdict or a score"]
    if baseline.refused:
        result.notes.append(f"{baseline.refused:,} records of {baseline.name} were refused")
        if exceeds(share := baseline.refused / (baseline.refused + len(old_runs)), max_missing):
            obstacles.append(f"{percent(share)} of the baseline's records were refused")
    unkept = [
        f"the first {log.first - 1:,} runs of {each.name} are not compared: raise the setting horizons.runs"
        for each, log in zip((baseline, candidate), logs, strict=True)
        if log.first > 1
    ]
    result.notes += unkept if result.verdict == "fail" else []
    result.rule_out(obstacles + unkept)
    return result
