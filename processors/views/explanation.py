"""Why an agent is failing: what sets its failures apart, and how many of them that leaves unexplained.

A finding explains a failure only if it is more common in the failed runs than in the good. Where only a
sample is judged, the runs are the judged ones and the crashes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.habits import Habits
from trackrecord.processors.insights.improvements.failures import has_verdict, last_verdicts
from trackrecord.processors.insights.improvements.leads import leads, limit_behind
from trackrecord.processors.insights.lessons.curator import Curator, run_key
from trackrecord.processors.insights.lessons.kept import MAX_RUNS, WHAT_WORKED
from trackrecord.processors.insights.llm_analysis import LlmAnalyses
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.contrasts import ranking
from trackrecord.processors.record.contrasts.results import Results
from trackrecord.processors.record.contrasts.traits import Traits
from trackrecord.processors.record.error_templates import template
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tools import Tools
from trackrecord.processors.stats.probability import chance_of_so_many
from trackrecord.processors.views.baseline_changes import Finding as Finding
from trackrecord.processors.views.baseline_changes import Numbered as Numbered
from trackrecord.processors.views.baseline_changes import grown_slices, growth, since_baseline
from trackrecord.processors.views.explained_runs import Subject, find_alert, of_alert, of_versions
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.processors.views.questions import SAME_VERSION, known_agent
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.versions import Version
from trackrecord.schemas.wording import listed

RUNS_READ = 6_000
_LEAST_TRIES = 3
_CHANCE = 0.05
_MANY = 10_000
_EXAMPLES = 5
_LOOPS = ("stuck_loop", "no_progress", "repeated_failure", "edit_test_loop")


class Question(NamedTuple):
    """About an agent, an alert, or two versions of an agent. A fleet's only agent needs no name."""

    agent: str | None = None
    alert: str | None = None
    candidate: Version | None = None
    baseline: Version | None = None
    where: Where = EVERYWHERE
    last: int = MAX_RUNS

    def check(self) -> None:
        """Raises `ValueError` if its parts do not go together."""
        if self.alert is not None and (self.candidate or self.baseline):
            raise ValueError("ask about an alert or about two versions, not both")
        if self.baseline and not self.candidate:
            raise ValueError("a baseline needs a candidate")
        if self.candidate and self.candidate == self.baseline:
            raise ValueError(SAME_VERSION)
        if self.last < 1:
            raise ValueError("last should be a whole number above 0")

    def answered(self, fleet: Fleet) -> tuple[Agent, dict[str, Any]]:
        """Raises `UnknownError` for an agent, an alert or a version that is not known."""
        self.check()
        agent, subject = None if self.agent is None else known_agent(fleet, self.agent), None
        if self.alert is not None:
            found = find_alert(fleet, self.alert, agent)
            agent = agent or found.owner
            subject = of_alert(agent, found, self.where)
        agent = agent or _only_agent(fleet)
        if self.candidate:
            subject = of_versions(agent, self.candidate, self.baseline, self.where)
        return agent, explanation(agent, self.last, subject, self.where)


def _only_agent(fleet: Fleet) -> Agent:
    if len(agents := fleet.working() or fleet.agents()) == 1:
        return agents[0]
    if not agents:
        raise UnknownError("no agent has sent an event yet")
    raise UnknownError(f"name an agent or an alert: there are {listed([a.name for a in agents])}")


def _numbered(runs: RunTable) -> Numbered:
    return [*zip(runs.numbers.tolist(), runs, strict=True)]


def _failing_tasks(kept: Numbered, recent: Numbered) -> Iterator[Finding]:
    """Tasks whose last three tries or more have all failed."""
    tries: defaultdict[str, Numbered] = defaultdict(list)
    for number, run in kept:
        if run.task_id:
            tries[run.task_id].append((number, run))
    for task, runs in tries.items():
        in_a_row = next((n for n, (_, run) in enumerate(reversed(runs)) if run.success), len(runs))
        lately = {number for number, _ in runs[len(runs) - in_a_row :] if number >= recent[0][0]}
        if in_a_row >= _LEAST_TRIES and lately:
            always = in_a_row == len(runs)
            yield (
                {"task_id": task, "runs": len(runs), "failures_in_a_row": in_a_row, "always": always},
                lately,
            )


class _Findings:
    """Each kind gives what it says, the runs that it is about, and whether it `explains` their failures."""

    def __init__(self, agent: Agent, runs: RunTable, contrasts: list[Contrast], *, is_whole: bool) -> None:
        self._agent, self._is_whole = agent, is_whole
        self._results = Results.of_success(runs)
        self.span, self._traits = _numbered(runs), Traits(agent, self._results.runs)
        judged = set(runs.numbers[has_verdict(agent, runs)].tolist())
        self.recent = [(number, run) for number, run in self.span if number in judged]
        self.failed = {number for number, run in self.recent if not run.success}
        self.good = judged - self.failed
        self.since = since_baseline(agent, self.span) if is_whole else []
        self._contrasted = {trait for each in contrasts for trait in (each.trait, *each.goes_with)}

    def having(self, trait: str) -> set[int]:
        return set(self._traits.runs.numbers[self._traits.having(trait)].tolist())

    def explained_by(self, contrast: Contrast) -> set[int]:
        """That the failed runs are long or short says nothing of why, unless they stop at a limit."""
        if contrast.kind == "length" and not limit_behind(contrast, self._traits, self._results):
            return set()
        return self.failed & self.having(contrast.trait)

    def observations(self, explained: set[int]) -> list[str]:
        if explained == self.failed:
            return []
        among = ~np.isin(self._results.runs.numbers, [*explained])
        return leads(self._traits, self._results, among).observations

    def tasks(self, kept: Numbered) -> Iterator[Finding]:
        """They explain nothing unless there are more of them than the failure rate would give by chance."""
        if not (found := [*_failing_tasks(kept, self.recent)] if self.recent else []):
            return
        tries = Counter(run.task_id for _, run in kept if run.task_id)
        tried = sum(count >= _LEAST_TRIES for count in tries.values())
        by_chance = (sum(not run.success for _, run in kept) / len(kept)) ** _LEAST_TRIES
        explains = chance_of_so_many(len(found), tried, round(by_chance * _MANY), _MANY) < _CHANCE
        yield from ((figures | {"explains": bool(explains)}, runs) for figures, runs in found)

    def slices(self) -> Iterator[Finding]:
        """One that has changed explains nothing if it is all of the work, or still no worse than the rest."""
        for figures, runs in grown_slices(self._agent, self.since):
            explains = len(runs & self.failed) * len(self.good) > len(runs & self.good) * len(self.failed)
            yield figures | {"explains": explains}, runs

    def lessons(self) -> Iterator[Finding]:
        curator, span = self._agent[Curator], self.span
        keys = {number: run_key(run.run_id, number) for number, run in span}
        entries = [entry for entry in curator.entries.values() if entry.draft.category != WHAT_WORKED]
        for entry in entries:
            met = {number for number, key in keys.items() if entry.has(key)}
            # Calls with no run id belong to no failure that is known, but are worth showing.
            is_of_other_runs = entry.examples or entry.ended or (span and entry.last < span[0][1].time)
            if not met and (is_of_other_runs or not self._is_whole):
                continue
            figures = entry.described(curator.verdicts, self._agent[Tools].records).model_dump()
            figures |= growth(self._agent, self.since, met, entry.in_baseline, len(entries))
            traits = {f"error:{entry.draft.template}", f"error:{template(entry.error)}"}
            # A status alone says that the run failed, and nothing of why.
            yield figures | {"explains": bool(traits & self._contrasted)}, met if entry.error else set()

    def loops(self) -> Iterator[Finding]:
        logs, ids = self._agent[CallLogs], {run.run_id for _, run in self.span}
        for name in _LOOPS:
            found, trait = logs.found.get(name), f"sequence:{name}"
            known = found.runs if found else []
            if runs := [run for run in known if run in ids or (self._is_whole and run in logs.open)]:
                named = {number for number, run in self.span if run.run_id in runs}
                figures = {"sequence": name, "runs": runs, "explains": trait in self._contrasted}
                yield figures, named | self.having(trait)


def _side(agent: Agent, runs: RunTable) -> dict[str, int]:
    judged = runs[has_verdict(agent, runs)]
    return {"outcomes": len(judged), "failures": int((judged.column("success") == 0).sum())}


def _kept(agent: Agent, where: Where) -> RunTable:
    return RunTable(agent[Runs], None if where else min(RUNS_READ, agent.rules.horizons.runs)).where(where)


def contrast_figures(agent: Agent, where: Where = EVERYWHERE) -> dict[str, Any]:
    """The contrasts that `explanation` gives for an agent, and the runs that they were found in."""
    runs = last_verdicts(agent, _kept(agent, where)[-RUNS_READ:], MAX_RUNS)
    if not runs:
        return {"contrasts": []}
    return {
        "contrasts": [each.model_dump() for each in ranking.of_failures(agent, runs)],
        "contrasted": {
            "verdicts": _side(agent, runs)["outcomes"],
            "last": agent[Runs].end - int(runs.numbers[0]),
        },
    }


def explanation(
    agent: Agent, last: int = MAX_RUNS, subject: Subject | None = None, where: Where = EVERYWHERE
) -> dict[str, Any]:
    """Explains the `last` runs with a verdict: the agent's, or a subject's. Findings may share a failure."""
    is_whole, last = subject is None and not where, min(last, MAX_RUNS)
    subject = subject or Subject(_kept(agent, where))
    read, notes = subject.runs[-RUNS_READ:], [*subject.notes]
    runs = last_verdicts(agent, read, last)
    before = None if subject.before is None else last_verdicts(agent, subject.before[-RUNS_READ:], MAX_RUNS)
    within = ranking.of_failures(agent, runs) if runs else []
    changed = ranking.between(agent, before, runs) if before and runs and not subject.own else []
    leading = subject.own or (changed if before else within)
    if before is not None and not before:
        notes.append("No earlier run with a verdict is kept, so the failures are held against the good runs.")
    shown = {trait for each in leading for trait in (each.trait, *each.goes_with)}
    others = [each for each in within if each.trait not in shown]
    of_failures = [*(() if subject.own else leading), *others]
    findings = _Findings(agent, runs, of_failures, is_whole=is_whole)
    failed = findings.failed
    explained = {"contrasts": {number for each in of_failures for number in findings.explained_by(each)}}
    result: dict[str, Any] = {
        "agent": agent.name,
        "alert": None,
        "versions": None,
        **subject.figures,
        "where": where.figures(),
        "outcomes": len(findings.recent),
        "failures": len(failed),
        "before": None if before is None else _side(agent, before),
        "outcomes_since_baseline": len({number for number, _ in findings.since} & (failed | findings.good)),
        "contrasts": [each.model_dump(mode="json") for each in leading],
        "other_contrasts": [each.model_dump(mode="json") for each in others],
    }
    for part, found in (
        ("failing_tasks", findings.tasks(_numbered(read[has_verdict(agent, read)]))),
        ("slices", findings.slices()),
        ("loops", findings.loops()),
        ("lessons", findings.lessons()),
    ):
        ranked = sorted(
            found, key=lambda f: (not f[0].get("grew"), not f[0]["explains"], -len(f[1] & failed))
        )
        result[part] = [
            figures | {"failures": len(about & failed), "good_runs": len(about & findings.good)}
            for figures, about in ranked
        ]
        explained[part] = failed & set().union(*(about for figures, about in ranked if figures["explains"]))
    left = failed.difference(*explained.values())
    alerts = [alert for alert in agent.publish.firing() if where.may_concern(alert.dimensions)]
    names = (run.run_id or run.task_id for number, run in reversed(findings.recent) if number in left)
    return result | {
        "pages": [alert.summary for alert in alerts],
        "alert_ids": [alert.alert_id for alert in alerts],
        "explained": {part: len(numbers) for part, numbers in explained.items()},
        "learned_sequences": [each.model_dump() for each in agent[Habits].learned()] if is_whole else [],
        "readings": [r.model_dump() for r in agent[LlmAnalyses].readings(agent) if r.about != "strength"],
        "unexplained": len(left),
        "unexplained_share": len(left) / len(failed) if failed else None,
        "unexplained_examples": [*filter(None, names)][:_EXAMPLES],
        "observations": findings.observations(failed - left),
        "notes": notes,
    }
