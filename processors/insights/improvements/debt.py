"""Findings, merged by kind and location, and ranked by severity over effort."""

from collections.abc import Iterator
from math import isfinite

from trackrecord.processors.insights.improvements.evidence import (
    EXAMPLES,
    Debt,
    Evidence,
    Key,
    Overflowed,
    short,
)
from trackrecord.processors.insights.improvements.opportunity import Opportunity, impact_of
from trackrecord.processors.record.measures import amount
from trackrecord.schemas.entries import Detail, Outcome
from trackrecord.schemas.improvement_rules import ImprovementRules
from trackrecord.schemas.wording import counted

MAX_DEBTS = 100
_MIDDLE = 3.0
_LEAST_EFFORT = 0.1
_WORDS = {
    word: float(level)
    for level, words in enumerate(
        (
            "info trivial xs",
            "low minor small easy s",
            "medium moderate m",
            "high major large hard l",
            "critical blocker huge xl",
        ),
        1,
    )
    for word in words.split()
}


def _level(given: str | float | None) -> float | None:
    if not isinstance(given, str):
        return given
    try:
        number = float(given)
    except ValueError:
        return _WORDS.get(given.strip().lower())
    return number if isfinite(number) and 0 <= number <= 1e15 else None


def rank(debt: Debt) -> float:
    """An unknown severity or effort counts as medium."""
    severity = _MIDDLE if debt.severity is None else debt.severity
    return severity / (_MIDDLE if debt.effort is None else max(_LEAST_EFFORT, debt.effort))


def record(evidence: Evidence, outcome: Outcome, detail: Detail, overflowed: Overflowed) -> None:
    """The worst severity stands, and the latest effort."""
    debts, seen = evidence.debts, set()
    for finding in detail.findings:
        kind = " ".join(str(finding.get("kind", "")).lower().split())
        key: Key = ("debt", short(kind) or "unnamed", short(str(finding.get("location", detail.location))))
        if not finding or not evidence.counts_for(key, outcome.time):
            continue
        debt = debts.setdefault(key, Debt(outcome.time))
        if (severity := _level(finding.get("severity"))) is not None:
            debt.severity = max(severity, debt.severity or 0.0)
        effort = _level(finding.get("effort"))
        if effort is not None and (debt.effort is None or outcome.time >= debt.time):
            debt.effort = effort
        debt.time = max(debt.time, outcome.time)
        if key not in seen:
            seen.add(key)
            debt.reports += 1
            if example := outcome.run_id or outcome.task_id:
                debt.examples = [*debt.examples, short(example)][-EXAMPLES:]
        if len(debts) > MAX_DEBTS:
            del debts[min(debts, key=lambda each: (rank(debts[each]), debts[each].time))]
            overflowed("debt")


def debts(evidence: Evidence, rules: ImprovementRules) -> Iterator[Opportunity]:
    for key, debt in evidence.debts.items():
        if debt.reports < rules.least if debt.severity is None else debt.severity < rules.least_severity:
            continue
        severity = _MIDDLE if debt.severity is None else debt.severity
        effort = _MIDDLE if debt.effort is None else debt.effort
        where = f" in {key[2]}" if key[2] else ""
        levels = ["not given" if level is None else amount(level) for level in (debt.severity, debt.effort)]
        yield Opportunity(
            key=key,
            holds=True,
            advice=f"Fix the “{key[1]}” debt{where}.",
            evidence=f"{counted(debt.reports, 'run')} reported it; severity {levels[0]}, effort {levels[1]}.",
            examples=debt.examples,
            frequency=debt.reports,
            metric="severity",
            value=debt.severity,
            standard=rules.least_severity,
            worse=1,
            slack=0.5,
            impact=impact_of(severity, 3, 4),
            effort="low" if effort <= 2 else "medium" if effort < 4 else "high",
            priority=rank(debt),
        )
