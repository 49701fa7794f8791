"""What the dashboard shows: the fleet, worst first, and all about one agent."""

from collections import Counter
from math import prod
from typing import Any

from trackrecord.processors.detectors.streaks import Streak
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.measures import JUDGED, SUCCESS
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tally import Tally
from trackrecord.processors.record.windows import Windows, bucket_width, first_bucket
from trackrecord.processors.views import dimensions, watching
from trackrecord.processors.views.abilities import MAX_LAST, ability, ability_in
from trackrecord.processors.views.baselines import baseline_choices, rests_on_a_sample, usable_rate
from trackrecord.processors.views.estimates import Estimate, estimate
from trackrecord.processors.views.explanation import contrast_figures
from trackrecord.processors.views.figures import SPARK_POINTS, present
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.fleet_patterns import Holders, flag_contradictions
from trackrecord.processors.views.health import health
from trackrecord.processors.views.heat_map import heat_map
from trackrecord.processors.views.improvements import evidence_of, open_improvements
from trackrecord.processors.views.incidents import (
    fleet_alert_figures,
    incidents_by_agent,
    membership,
    status_among,
)
from trackrecord.processors.views.notices import fleet_standing
from trackrecord.processors.views.rates import lately
from trackrecord.processors.views.report import agent_report, live_versions
from trackrecord.processors.views.selection import Selection
from trackrecord.processors.views.spread import Practices
from trackrecord.processors.views.timeline import pages_of, score_timelines, timelines
from trackrecord.processors.views.watching import WORST_FIRST, Status
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.times import format_time
from trackrecord.schemas.trace_rules import WHAT_MARKS_A_RUN

Ranking = list[tuple[Status, Agent]]
_MUCH_HARDER = 0.03


def _harder_work(agent: Agent, recent: Estimate) -> float | None:
    """The baseline's rate on its recent mix of work, where that explains why it is below the baseline."""
    overall, baseline = usable_rate(agent), agent[Baselines].current
    if baseline is None or overall is None or recent.interval is None or recent.interval[1] > overall:
        return None
    measures = (SUCCESS, JUDGED) if rests_on_a_sample(agent, baseline) else (SUCCESS,)
    factors = [baseline.profile[measure.name] for measure in measures]
    rates = [
        prod(by_work[run.work].mean for by_work in factors)
        for _, run in agent[Runs].last(agent.rules.last_outcomes)
        if all(run.work in by_work for by_work in factors)
    ]
    return sum(rates) / len(rates) if rates and sum(rates) / len(rates) < overall - _MUCH_HARDER else None


def ranking(fleet: Fleet) -> Ranking:
    """By status, then by how far the recent rate is below the baseline's, in steps so that rows stay put."""

    def order(item: tuple[Status, Agent]) -> tuple[int, int]:
        status, agent = item
        baseline = usable_rate(agent)
        rate = None if baseline is None else lately(agent, fleet.clock(agent))[1].rate
        fall = 0 if rate is None or baseline is None else baseline - rate
        return WORST_FIRST.index(status), -int(max(0, fall) * 10)

    incidents = incidents_by_agent(fleet)
    return sorted(
        (
            (status_among(each, fleet.clock(each), incidents.get(each.name, ())), each)
            for each in fleet.agents()
        ),
        key=order,
    )


def _spark(agent: Agent, window: str, now: float) -> list[float]:
    rates: list[float | None]
    if not agent[Runs].is_sampled:
        verdicts = [row[2] for row in agent[Windows].latest if row[2] is not None]
        step = len(verdicts) // SPARK_POINTS
        ends = range(len(verdicts), step - 1, -step) if step > 1 else range(0)
        rates = [sum(verdicts[end - step : end]) / step for end in reversed(ends)]
    elif (kept := agent[Windows].by_span.get(window)) is not None:
        first = first_bucket(window, now)
        buckets = [tally for number, tally in sorted(kept.buckets.items()) if number >= first]
        step = len(buckets) // SPARK_POINTS or 1
        rates = [
            estimate(agent, Tally.summed(buckets[n : n + step])).rate for n in range(0, len(buckets), step)
        ]
    else:
        rates = [estimate(agent, part).rate for part in agent[Windows].verdicts_of_latest(SPARK_POINTS)]
    return [round(rate, 3) for rate in rates if rate is not None]


def selected_rows(fleet: Fleet, where: Where) -> dict[str, dict[str, Any]]:
    """Of the agents with such runs among their recent ones: their rows' figures over those runs."""
    selections = (Selection(agent, where) for agent in fleet.agents())
    return {selection.agent.name: selection.row() for selection in selections if selection}


def _row(agent: Agent, now: float, where: Where) -> dict[str, Any]:
    firing = agent.publish.firing()
    alerts = [alert for alert in firing if where.may_concern(alert.dimensions)]
    elsewhere = len(firing) - len(alerts)
    alerts = sorted(alerts, key=lambda alert: alert.severity)[:3]
    (window, recent), newest = lately(agent, now), agent.standing.newest
    places = [alert.model_dump(include={"dimensions", "tool", "error"}) for alert in alerts]
    return {
        "agent": agent.name,
        "status": watching.status(agent, now),
        "outcomes": agent.standing.outcomes,
        "window": window,
        "verdicts": recent.verdicts,
        **recent.figures(),
        "recent": _spark(agent, window, now),
        "baseline_rate": usable_rate(agent),
        "rate_for_harder_work": _harder_work(agent, recent),
        "success_rests_on": watching.success_rests_on(agent),
        "streak": agent[Streak].state,
        "live_versions": live_versions(agent)[-3:],
        "last_event": None if newest is None else format_time(newest),
        "pages": [alert.summary for alert in alerts],
        **({"page_places": places} if any(map(any, (each.values() for each in places))) else {}),
        **present(alerts_elsewhere=elsewhere),
        "blind_spots": watching.blind_spots(agent, now),
    }


def _of_fleet(fleet: Fleet) -> dict[str, Any]:
    return {**fleet_standing(fleet), "live": fleet.live, **fleet_alert_figures(fleet)}


def _about_spans(fleet: Fleet) -> dict[str, Any]:
    """Nothing while all is well."""
    spans, runs, runless = fleet.counts().spans, fleet.traced_runs(), fleet.runless_spans()
    if not (runless or (spans and not fleet.agents())):
        return {}
    return {"unread_spans": {"spans": spans, "runs": runs, "services": runless, "needs": WHAT_MARKS_A_RUN}}


def overview(
    fleet: Fleet,
    ranked: Ranking,
    shown: slice,
    text: str = "",
    status: Status | None = None,
    where: Where = EVERYWHERE,
    selected: dict[str, dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """With `where`, only the agents in `selected`, as `selected_rows` gives them."""
    own = selected or {}
    if where:
        rates = {name: 2 if row["success_rate"] is None else row["success_rate"] for name, row in own.items()}
        ranked = sorted(
            (each for each in ranked if each[1].name in own),
            key=lambda each: (WORST_FIRST.index(each[0]), int(10 * rates[each[1].name])),
        )
    counts, incidents, text = fleet.counts(), incidents_by_agent(fleet), text.casefold()
    statuses = Counter(its for its, _ in ranked)
    matching = [
        (its, agent) for its, agent in ranked if status in (None, its) and text in agent.name.casefold()
    ]
    rows, count = list[dict[str, Any]](), len(matching)
    for its, agent in matching[shown.start :]:
        if shown.stop is not None and len(rows) >= shown.stop - shown.start:
            break
        now = fleet.clock(agent)
        row = _row(agent, now, where) | own.get(agent.name, {})
        row |= membership(agent, now, incidents.get(agent.name, ()))
        # A large fleet's ranking is some seconds old, and the row is not.
        statuses[its] -= 1
        statuses[row["status"]] += 1
        if status in (None, row["status"]):
            rows.append(row)
        else:
            count -= 1
    return _of_fleet(fleet) | {
        "accepted": counts.accepted,
        "duplicates": counts.duplicates,
        "rejected": counts.rejected,
        "lost_ledger_records": counts.lost,
        "missing_runs": fleet.trace_overflow()["missing_runs"],
        **_about_spans(fleet),
        **present(declined=counts.declined),
        **present(missing_features=fleet.missing_features(), strangers=fleet.strangers()),
        "statuses": {status: statuses[status] for status in WORST_FIRST},
        "matching": count,
        "agents": rows,
    }


def dossier(
    fleet: Fleet, agent: Agent, practices: Practices, holders: Holders, where: Where = EVERYWHERE
) -> dict[str, Any]:
    now = fleet.clock(agent)
    figures, only = agent_report(agent, now), None
    if where:
        selection = Selection(agent, where, MAX_LAST)
        figures, only = selection.narrowed(figures, now), selection.runs
    able = ability(agent, now) if only is None else ability_in(agent, only)
    if tables := dimensions.tables([agent], (), where, MAX_LAST if where else None):
        figures["dimensions"] = tables
    if not (agent.standing.retired or where):
        flag_contradictions(agent.name, able, holders)
    own = {
        "agent": agent.name,
        "window_starts": {
            span: format_time(max(0, first_bucket(span, now) * bucket_width(span)))
            for span in agent.rules.windows
        },
        "rate_for_harder_work": None if where else _harder_work(agent, lately(agent, now)[1]),
        "health_score": health(agent, evidence_of(fleet, agent)).score,
        "improvements": [item.model_dump() for item in open_improvements(fleet, agent, practices)],
        **contrast_figures(agent, where),
        "timelines": timelines(agent, now, only),
        "score_timelines": score_timelines(agent, now, only),
        "heat_map": heat_map(able),
        "pages": pages_of(agent),
        **baseline_choices(agent),
        **membership(agent, now, incidents_by_agent(fleet).get(agent.name, ())),
    }
    return _of_fleet(fleet) | figures | able.figures() | own
