"""The improvement report: each agent's items with the limits applied exactly, and one plan for them all."""

from typing import Any

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.improvements import debt, process
from trackrecord.processors.insights.improvements.advisor import Advisor, opportunities, when_asked
from trackrecord.processors.insights.improvements.evidence import Evidence
from trackrecord.processors.insights.improvements.failures import how_failures_ended
from trackrecord.processors.insights.improvements.judging import mean
from trackrecord.processors.insights.improvements.opportunity import (
    CAUSES,
    OF_FAILURES,
    figure,
    improvement_id,
    is_quick_win,
    is_strategic,
    urgency,
)
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.health import health
from trackrecord.processors.views.spread import Practices
from trackrecord.schemas.improvements import Improvement
from trackrecord.schemas.times import format_time


def evidence_of(fleet: Fleet, agent: Agent) -> Evidence:
    return agent[Advisor].evidence.as_of(fleet.clock(agent), agent.rules.improvements)


def fleet_practices(fleet: Fleet) -> Practices:
    return Practices({a.name: evidence_of(fleet, a) for a in fleet.agents() if not a.standing.retired})


def open_improvements(fleet: Fleet, agent: Agent, practices: Practices) -> list[Improvement]:
    """The causes of failure and of waste, the largest first; then the rest, the most urgent first."""
    advisor, evidence, rules = agent[Advisor], evidence_of(fleet, agent), agent.rules.improvements
    measuring = {attempt.key for attempt in advisor.attempts.kept if attempt.measuring}
    found = [
        *opportunities(evidence, rules),
        *when_asked(agent, evidence),
        *practices.for_agent(agent.name, evidence, rules),
    ]
    items = [
        advisor.described(agent, each)
        for each in sorted(found, key=lambda each: (urgency(each), each.key))
        if each.holds and each.key not in measuring and not agent.standing.retired
    ]
    return _said_once(sorted(items, key=_size))


def _said_once(items: list[Improvement]) -> list[Improvement]:
    """Wasted calls whose advice a cause of failure gives already are more evidence for that."""
    kept: list[Improvement] = []
    for item in items:
        giving = (at for at, each in enumerate(kept) if each.kind in CAUSES and item.advice in each.advice)
        if item.kind == "wasted_calls" and (at := next(giving, None)) is not None:
            kept[at] = kept[at].model_copy(update={"observations": [*kept[at].observations, item.evidence]})
        else:
            kept.append(item)
    return kept


def _size(item: Improvement) -> tuple[int, float]:
    """Causes, and failures with none, by the runs that they fail; lengths; waste; all else."""
    if item.kind in OF_FAILURES:
        return int(item.kind == "run_length"), -item.priority * (item.value or 0.0)
    return (3, -(item.removable_share or 0.0)) if item.kind in CAUSES else (4, 0.0)


def improvements_by_agent(fleet: Fleet, agents: list[Agent]) -> dict[str, list[Improvement]]:
    practices = fleet_practices(fleet)
    return {agent.name: open_improvements(fleet, agent, practices) for agent in agents}


def improvement_report(fleet: Fleet, agents: list[Agent]) -> dict[str, Any]:
    by_agent = improvements_by_agent(fleet, agents)
    parts: dict[str, dict[str, Any]] = {
        agent.name: _figures(agent, evidence_of(fleet, agent))
        | {"improvements": [item.model_dump() for item in by_agent[agent.name]]}
        for agent in agents
    }
    scores = [score for part in parts.values() if (score := part["health"]["score"]) is not None]
    ranked = sorted(
        (
            (item, {"agent": name, "improvement_id": item.improvement_id})
            for name, items in by_agent.items()
            for item in items
        ),
        key=lambda each: urgency(each[0]),
    )
    return {
        "as_of": format_time(fleet.now),
        "health": {"score": round(mean(scores), 1) if scores else None, "agents": len(scores)},
        "causes": [
            named for item, named in sorted(ranked, key=lambda each: _size(each[0])) if item.kind in CAUSES
        ],
        "quick_wins": [named for item, named in ranked if is_quick_win(item.impact, item.effort)],
        "strategic": [named for item, named in ranked if is_strategic(item.impact, item.effort)],
        "plan": {
            horizon: [named for item, named in ranked if item.horizon == horizon]
            for horizon in ("now", "next", "later")
        },
        "agents": parts,
    }


def _figures(agent: Agent, evidence: Evidence) -> dict[str, Any]:
    rules, attempts, runs = agent.rules.improvements, agent[Advisor].attempts, evidence.runs
    score, halves = health(agent, evidence), process.halves(runs)
    iterations, first_times = process.iterations(runs), process.first_times(runs)
    return {
        "runs": len(runs),
        "failures": sum(run.success is False for run in runs),
        "how_failures_ended": how_failures_ended(agent, evidence),
        "health": score._asdict() | {"formula": score.formula()},
        "quality_trend": halves
        and {
            "earlier": figure(mean(halves[0])),
            "last": figure(mean(halves[1])),
            "change": figure(round(mean(halves[1]) - mean(halves[0]), 9)),
        },
        "process": {
            "mean_iterations": figure(mean(iterations)) if iterations else None,
            "first_time_success": figure(mean(first_times)) if first_times else None,
            "reasons": [{"reason": text, "runs": count} for text, count in process.reasons(runs, rules)],
        },
        "debt": [
            {
                "kind": key[1],
                "location": key[2] or None,
                "severity": each.severity,
                "effort": each.effort,
                "reports": each.reports,
                "priority": figure(debt.rank(each)),
            }
            for key, each in sorted(evidence.debts.items(), key=lambda item: (-debt.rank(item[1]), item[0]))
        ],
        "done": [
            {
                "improvement_id": improvement_id(agent.key, attempt.key),
                "kind": attempt.key[0],
                "subject": attempt.key[1],
                "location": attempt.key[2] or None,
                "measuring": attempt.measuring,
                **attempt.result().model_dump(),
            }
            for attempt in attempts.kept
        ],
    }
