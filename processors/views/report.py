"""The report: what `--json` prints, and what the scoreboard is drawn from."""

from collections import abc
from typing import Any

from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.detectors.shift import Shift
from trackrecord.processors.detectors.signals import Signals
from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.habits import Habits
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.insights.llm_analysis import LlmAnalyses
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.calls.sequences import WASTEFUL
from trackrecord.processors.record.runs import KINDS, Runs
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.views import dimensions, features, watching
from trackrecord.processors.views.abilities import ability, ability_in
from trackrecord.processors.views.baselines import baseline_figures, reviews
from trackrecord.processors.views.bunches import bunching_figures, by_task
from trackrecord.processors.views.dimension_coverage import coverage
from trackrecord.processors.views.figures import present
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.fleet_patterns import across_agents
from trackrecord.processors.views.improvements import improvements_by_agent
from trackrecord.processors.views.incidents import fleet_alert_figures, incidents_by_agent, membership
from trackrecord.processors.views.limits import levels, levels_of
from trackrecord.processors.views.named_scores import score_figures
from trackrecord.processors.views.notices import fleet_standing
from trackrecord.processors.views.peers import Peers
from trackrecord.processors.views.rates import overall, window_figures
from trackrecord.processors.views.selection import Selection
from trackrecord.processors.views.tools import agent_tools, fleet_tools
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.sequences import Sequence
from trackrecord.schemas.times import format_time
from trackrecord.schemas.versions import format_version

_IMPLICIT_KINDS = [kind for kind in KINDS if kind not in ("rating", "eval")]


def report(
    fleet: Fleet,
    agents: list[Agent] | None = None,
    last: int | None = None,
    *,
    by: abc.Sequence[str] = (),
    where: Where = EVERYWHERE,
) -> dict[str, Any]:
    """Of all agents unless some are given. With `last`, patterns come from each agent's last so many runs.

    `by` and `where` search all the runs that are kept, or the `last`. `where` leaves out agents with none.
    """
    agents = asked = fleet.agents() if agents is None else agents
    reach, most = last, dimensions.SHOWN
    if by or where:
        reach, most = last or dimensions.ALL_KEPT, dimensions.SHOWN_IF_ASKED if by else most
    figures, abilities = {}, {}
    for agent in asked:
        now = fleet.clock(agent)
        if not where:
            figures[agent.name] = agent_report(agent, now)
        elif selection := Selection(agent, where, reach):
            figures[agent.name] = selection.narrowed(agent_report(agent, now), now)
            abilities[agent.name] = ability_in(agent, selection.runs)
    agents = [agent for agent in asked if agent.name in figures]
    if not where:
        # Whether a pattern contradicts the fleet depends on all agents.
        abilities = {agent.name: ability(agent, fleet.clock(agent), last) for agent in fleet.agents()}
    retired = {agent.name for agent in fleet.agents() if agent.standing.retired}
    peers = Peers.among(fleet, abilities)
    for name, each in abilities.items():
        peers.compare(name, each)
    library = across_agents({name: each for name, each in abilities.items() if name not in retired})
    for agent in agents:
        if own := dimensions.tables([agent], by, where, reach, most):
            figures[agent.name]["dimensions"] = own
    split = [agent for agent in agents if "dimensions" in figures[agent.name] and agent.name not in retired]
    together = dimensions.tables(
        split, by, where, reach or dimensions.fleet_reach(split), most, fleet.itself()
    )
    advice = improvements_by_agent(fleet, agents)
    incidents, tools = incidents_by_agent(fleet), fleet_tools(agents)
    return {
        **fleet_totals(fleet, agents),
        "library": library,
        **present(thresholds=levels(fleet), dimensions=together),
        **({"tools": tools} if tools["tools"] else {}),
        **({"not_found": dimensions.unknown(asked, by, where, reach)} if by or where else {}),
        "agents": {
            agent.name: figures[agent.name]
            | membership(agent, fleet.clock(agent), incidents.get(agent.name, ()))
            | abilities[agent.name].figures()
            | {"improvements": [item.model_dump() for item in advice[agent.name]]}
            for agent in agents
        },
    }


def fleet_totals(fleet: Fleet, agents: list[Agent]) -> dict[str, Any]:
    counts = fleet.counts()
    budgets = [watching.false_pages_a_week(agent, fleet.clock(agent)) for agent in agents]
    return {
        **fleet_standing(fleet),
        "accepted": counts.accepted,
        "duplicates": counts.duplicates,
        "rejected": counts.rejected,
        "spans": counts.spans,
        "trace_overflow": dict(fleet.trace_overflow()),
        "gaps": fleet.gaps(),
        **present(missing_features=fleet.missing_features()),
        "lost_ledger_records": counts.lost,
        "processor_errors": counts.processor_errors,
        "false_pages_a_week": None if None in budgets else sum(budget or 0.0 for budget in budgets),
        **fleet_alert_figures(fleet),
    }


def _active_alerts(agent: Agent) -> list[dict[str, Any]]:
    notes = {
        page.alert_id: page.notes
        for watcher in (agent[Regression], agent[Shift])
        for _, page in watcher.pages()
    }
    return [
        {**alert.model_dump(), "found_since": notes.get(alert.alert_id, [])}
        for alert in agent.publish.firing()
    ]


def live_versions(agent: Agent) -> list[str]:
    return [format_version(version) for version in agent[Traffic].live() if any(version)]


def agent_summary(agent: Agent, now: float, *, brief: bool = False) -> dict[str, Any]:
    """The part of an agent's report that a scoreboard of many shows. See `bunching_figures` for `brief`."""
    parts, baseline = features.report_parts(agent, now), agent[Baselines].current
    return {
        "status": watching.status(agent, now),
        "blind_spots": watching.blind_spots(agent, now),
        "live_versions": live_versions(agent),
        "outcomes": agent[Totals].tally.outcomes,
        **overall(agent).figures(),
        "by_task": by_task(agent),
        "bunching": bunching_figures(agent, brief=brief),
        "windows": window_figures(agent, now),
        "evals": score_figures(agent, now),
        "streak": parts.pop("streak"),
        "baseline": None if baseline is None else baseline_figures(agent, baseline),
        "active_alerts": _active_alerts(agent),
        "feedback": _feedback_figures(agent, now),
        **present(dimension_alerts=coverage(agent), features=parts),
    }


def agent_report(agent: Agent, now: float) -> dict[str, Any]:
    totals, standing, logs = agent[Totals], agent.standing, agent[CallLogs]
    tally = totals.tally
    signals: dict[str, dict[str, int]] = {}
    for (kind, metric), seen in sorted(agent[Signals].seen.items()):
        signals.setdefault(kind, {})[metric] = seen.total
    return agent_summary(agent, now) | {
        "watched": [measure.metric for measure in watching.watched(agent, now)],
        "labels": dict(agent.rules.labels),
        "last_event": None if standing.newest is None else format_time(standing.newest),
        "successes": tally.successes,
        "failures": tally.failures,
        "sampled": agent[Runs].is_sampled,
        "assumed_successes": totals.assumed,
        "success_rests_on": watching.success_rests_on(agent),
        "tokens": int(tally.tokens) if tally.tokens.is_integer() else tally.tokens,
        "cost_usd": tally.cost_usd if tally.costed else None,
        "tool_calls": totals.tool_calls,
        "tool_errors": totals.tool_errors,
        **({"tools": tools} if (tools := agent_tools(agent))["tools"] else {}),
        "signals": signals,
        "reviews": [review for review in reviews(agent, now) if review["firing"]],
        "sequences": {name: logs.found[name].count if name in logs.found else 0 for name in WASTEFUL},
        "sequence_patterns": [sequence.model_dump() for sequence in _sequences(agent)],
        "efficiency": logs.efficiency(),
        **present(thresholds=levels_of(agent, now), expected=watching.rhythm_of(agent)["expected"]),
        "lessons": [lesson.model_dump() for lesson in agent[Curator].lessons(agent, now)],
        "readings": [reading.model_dump() for reading in agent[LlmAnalyses].readings(agent)],
        "overflow": dict(standing.overflow),
    }


def _sequences(agent: Agent) -> list[Sequence]:
    named = [found.described(name) for name, found in agent[CallLogs].found.items() if found.count]
    return (
        sorted(named, key=lambda each: (each.effect != "wasteful", -each.frequency)) + agent[Habits].learned()
    )


def _feedback_figures(agent: Agent, now: float) -> dict[str, Any]:
    runs, outcomes = agent[Runs], agent.standing.outcomes
    return {
        "runs": dict(runs.runs_by_kind),
        # A kind that was never sent may just not be reported, so it has no rate.
        "rates": {k: runs.runs_by_kind[k] / outcomes for k in _IMPLICIT_KINDS if k in runs.runs_by_kind},
        "runs_awaiting_verdict": runs.waiting,
        "feedback_awaiting_run": sum(map(len, runs.early.values())),
        "unmatched": watching.unmatched_feedback(agent, now),
    }
