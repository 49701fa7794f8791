"""An agent's health score: the mean of the parts that have data, less something for each recurring alert."""

from typing import NamedTuple

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.improvements import process, standards, waste
from trackrecord.processors.insights.improvements.evidence import Evidence
from trackrecord.processors.insights.improvements.judging import is_past, mean
from trackrecord.processors.insights.improvements.recurrence import recurring_pages
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.views.rates import lately
from trackrecord.processors.views.watching import has_unproven_successes, judging_has_stopped
from trackrecord.schemas.improvement_rules import ImprovementRules

LEAST_RUNS = 10
PAGE_PENALTY = 10
_RESULTS = frozenset({"success", "quality", "judged"})
"""Without one of these parts there is no score: an agent that gets nothing done can be thrifty."""
_FROM_VERDICTS = frozenset({"success", "first_time_success"})


class Health(NamedTuple):
    score: float | None
    parts: dict[str, float]
    """Each from 0 to 100."""
    recurring_pages: int

    def formula(self) -> str | None:
        if self.score is None:
            return None
        terms = " + ".join(f"{name} {value:g}" for name, value in self.parts.items())
        pages = f" − {PAGE_PENALTY} × {self.recurring_pages} recurring alerts" if self.recurring_pages else ""
        return f"({terms}) / {len(self.parts)}{pages}"


def _standards_met(evidence: Evidence, rules: ImprovementRules) -> list[float]:
    met, approved = [], [practice.name for practice in rules.practices]
    for (kind, subject, location), series in evidence.gaps.items():
        if len(series.values) < rules.least:
            continue
        if kind in standards.STANDARDS:
            limit, worse = standards.limit_of(kind, rules), standards.STANDARDS[kind].worse
            met.append(float(not is_past(mean(series.values), limit, worse)))
        elif not location and subject in approved:
            met.append(float(not is_past(mean(series.values), rules.practice_missing, 1)))
    return met


def _unflattered(parts: dict[str, float], doubted: frozenset[str]) -> dict[str, float]:
    """A rate of assumed successes is only an upper bound: it may lower a score, but not make or raise one."""
    proven = {name: value for name, value in parts.items() if name not in doubted}
    if not proven.keys() & _RESULTS:
        return proven
    level = mean(list(proven.values()))
    return {name: value for name, value in parts.items() if name in proven or value < level}


def health(agent: Agent, evidence: Evidence) -> Health:
    runs, rules = evidence.runs, agent.rules.improvements
    if len(runs) < LEAST_RUNS:
        return Health(None, {}, 0)
    shares = {
        "success": [float(run.success) for run in runs if run.success is not None],
        "quality": [quality / 100 for quality in process.qualities(runs)],
        "first_time_success": process.first_times(runs),
        "tokens_not_wasted": [1 - waste.share(run) for run in waste.counted(runs) if run.spending],
    }
    parts = {name: mean(values) for name, values in shares.items() if len(values) >= LEAST_RUNS}
    if scores := standards.judged_means(evidence, rules):
        weights = {name: rules.weights.get(name, 1) for name in scores}
        parts["judged"] = sum((scores[name] - 1) / 4 * weights[name] for name in scores) / sum(
            weights.values()
        )
    if met := _standards_met(evidence, rules):
        parts["standards_met"] = mean(met)
    parts = {name: round(100 * share, 1) for name, share in parts.items()}
    doubted = _FROM_VERDICTS
    if agent[Runs].is_sampled and not judging_has_stopped(agent):
        _, recent = lately(agent, agent.standing.newest or 0.0)
        if recent.rate is not None and recent.verdicts >= LEAST_RUNS:
            parts["success"], doubted = round(100 * recent.rate, 1), doubted - {"success"}
    if has_unproven_successes(agent):
        parts = _unflattered(parts, doubted)
    pages = len(list(recurring_pages(evidence, rules)))
    score = (
        max(0.0, round(mean(list(parts.values())) - PAGE_PENALTY * pages, 1))
        if parts.keys() & _RESULTS
        else None
    )
    return Health(score, parts, pages)
