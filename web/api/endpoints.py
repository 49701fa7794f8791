"""Each route of the API: its parameters, its shape, and the view that answers it."""

import dataclasses
import random
from collections import deque

from trackrecord.processors.engine import Agent
from trackrecord.processors.views import dimensions, questions
from trackrecord.processors.views.baselines import all_baselines, reviews
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.fleet_patterns import published_holders
from trackrecord.processors.views.gate import Gate, first_seen, limits_of
from trackrecord.processors.views.improvements import fleet_practices
from trackrecord.processors.views.lesson_search import as_prompt
from trackrecord.processors.views.overview import dossier, overview, ranking, selected_rows
from trackrecord.processors.views.report import report
from trackrecord.processors.views.routing import Task, route
from trackrecord.processors.views.timeline import pages_of
from trackrecord.processors.views.tools import ToolTable, agent_tools, fleet_tools
from trackrecord.schemas.dimensions import of_output
from trackrecord.schemas.times import format_time
from trackrecord.schemas.versions import parse_version
from trackrecord.web.answers import RefusedError
from trackrecord.web.api import advice, browsing, dimension_shapes, history, queries, shapes, tool_shapes
from trackrecord.web.api.routes import Endpoint as Endpoint
from trackrecord.web.api.routes import Json, asked_agents, from_fleet, named_agent, working_agents
from trackrecord.web.sources import Source

_MAX_RESOLVED = 200
_REUSE_TABLES_FOR = 30
"""Times as long as they took: the fold waits while the fleet's tables are read from the run logs."""


def _all_tools(fleet: Fleet) -> ToolTable:
    return fleet_tools(fleet.agents())


def _tools(fleet: Fleet, query: queries.AnyAgent) -> Json:
    table = _all_tools(fleet) if query.agent is None else agent_tools(named_agent(fleet, query.agent))
    return {"as_of": format_time(fleet.now), "warnings": fleet.warnings, **table}


async def _fleet(source: Source, query: queries.FleetQuery) -> Json:
    shown, where, lately = slice(query.offset, query.offset + query.limit), query.filter(), source.lately

    def view(fleet: Fleet) -> Json:
        selected = lately(selected_rows, fleet, where) if where else None
        answer = overview(fleet, lately(ranking, fleet), shown, query.search, query.status, where, selected)
        tables = lately(dimensions.fleet_tables, fleet, where, reuse=_REUSE_TABLES_FOR)
        if not where and (tools := lately(_all_tools, fleet))["tools"]:
            answer["tools"] = tools
        return answer | {"dimensions": tables} if tables else answer

    return await source.read(view)


async def _dossier(source: Source, query: queries.DossierQuery) -> Json:
    def view(fleet: Fleet) -> Json:
        agent, lately = named_agent(fleet, query.agent), source.lately
        return dossier(
            fleet, agent, lately(fleet_practices, fleet), lately(published_holders, fleet), query.filter()
        )

    return await source.read(view)


def _report(fleet: Fleet, query: queries.ReportQuery) -> Json:
    return report(fleet, asked_agents(fleet, query), query.last, by=query.by, where=query.filter())


def _dimensions(fleet: Fleet, query: queries.DimensionsQuery) -> Json:
    agents, where = working_agents(fleet, query), query.filter()
    itself = fleet.itself() if query.agent is None else None
    unknown = dimensions.unknown(agents, query.by, where, query.last) if query.by or where else []
    return {
        "as_of": format_time(fleet.now),
        "warnings": fleet.warnings + unknown + questions.flattered(agents),
        "dimensions": dimensions.tables(agents, query.by, where, query.last, query.limit, itself),
    }


def _alerts(fleet: Fleet, query: queries.OutputsQuery) -> Json:
    where = query.filter()
    itself = fleet.itself() if query.agent is None else None
    agents = [*([itself] if itself else []), *asked_agents(fleet, query)]
    firing = [alert.model_dump() for agent in agents for alert in agent.publish.firing()]
    resolved = [page for agent in agents for page in pages_of(agent) if page["resolved"]]
    firing, resolved = (
        [each for each in some if where.holds(of_output(each))] for some in (firing, resolved)
    )
    return {
        "as_of": format_time(fleet.now),
        "warnings": fleet.warnings,
        "firing": firing,
        "resolved": sorted(resolved, key=lambda page: page["resolved"], reverse=True)[:_MAX_RESOLVED],
    }


def _patterns(fleet: Fleet, query: queries.OutputsQuery) -> Json:
    where = query.filter()
    found = (each.model_dump() for agent in asked_agents(fleet, query) for each in agent.publish.library())
    return {"patterns": [each for each in found if where.holds(of_output(each))]}


def _lessons(fleet: Fleet, query: queries.LessonsQuery) -> Json:
    found = questions.lessons_for(fleet, working_agents(fleet, query), query.task, query.max_tokens)
    return {"lessons": found.figures(), "prompt": as_prompt(found.chosen)}


def _baselines(fleet: Fleet, query: queries.AnyAgent) -> Json:
    return {"baselines": [each for agent in asked_agents(fleet, query) for each in all_baselines(agent)]}


def _reviews(fleet: Fleet, query: queries.ReviewsQuery) -> Json:
    found = [each for agent in asked_agents(fleet, query) for each in reviews(agent, fleet.clock(agent))]
    return {"reviews": [review for review in found if query.all or review["firing"]]}


def _route(fleet: Fleet, query: queries.RouteQuery) -> Json:
    task = Task(query.domain, query.task_type, query.complexity, query.tag, query.previous_agent)
    profiles, warnings = questions.candidates(fleet, task, query.among)
    if not profiles:
        raise RefusedError(404, questions.NOBODY)
    draw = random.Random(query.seed).betavariate if query.explore else None
    choices = route(profiles, task, worth_usd=query.worth, draw=draw)
    return {
        "agents": [dataclasses.asdict(choice) for choice in choices],
        "warnings": fleet.warnings + warnings,
    }


async def _gate(source: Source, query: queries.GateQuery) -> Json:
    candidate, baseline = (
        parse_version(query.candidate),
        parse_version(query.baseline) if query.baseline else None,
    )
    if candidate == baseline:
        raise RefusedError(400, questions.SAME_VERSION)
    limits = limits_of(query.max_cost_ratio, query.max_duration_ratio, query.min_quality_ratio)
    release = questions.Release(
        query.agent,
        candidate,
        baseline,
        limits,
        query.sequential,
        query.by,
        query.filter(),
        query.ignore_dimension,
    )

    def judged(fleet: Fleet, refused: int = 0) -> tuple[Gate, tuple[Agent, float] | None]:
        """With a pass or `not_worse`, whose refused records could overturn it, and since when."""
        result = release.judged(fleet, refused, is_stale=bool(fleet.warnings))
        if not result.not_worse:
            return result, None
        agent = named_agent(fleet, query.agent)
        return result, (agent, first_seen(agent, candidate))

    result, passed = await source.read(judged)
    if passed and (refused := await source.refused(*passed)):
        result, _ = await source.read(lambda fleet: judged(fleet, refused))
    return dataclasses.asdict(result)


async def _dead_letters(source: Source, query: queries.LettersQuery) -> Json:
    letters: deque[Json] = deque(maxlen=query.limit)
    async for letter in source.dead_letters():
        if query.agent in (None, letter["agent"]) and query.field in (None, letter["field"]):
            letters.appendleft(letter)
    return {"dead_letters": list(letters)}


_ANY, _OUTPUTS = queries.AnyAgent, queries.OutputsQuery
ENDPOINTS = [
    Endpoint("fleet", queries.FleetQuery, shapes.Overview, _fleet, "The fleet at a glance, worst first"),
    Endpoint("agent", queries.DossierQuery, shapes.Dossier, _dossier, "One agent, as on the dashboard"),
    Endpoint("report", queries.ReportQuery, shapes.Report, from_fleet(_report), "As `report --json`"),
    Endpoint(
        "dimensions",
        queries.DimensionsQuery,
        dimension_shapes.Dimensions,
        from_fleet(_dimensions),
        "Success by customer, region or the like, worst first",
    ),
    Endpoint(
        "alerts", _OUTPUTS, shapes.Alerts, from_fleet(_alerts), "Alerts that fire, and the last resolved"
    ),
    Endpoint("patterns", _OUTPUTS, shapes.Patterns, from_fleet(_patterns), "Each live pattern's last update"),
    Endpoint("tools", _ANY, tool_shapes.Tools, from_fleet(_tools), "Each tool's errors and duration"),
    Endpoint("gate", queries.GateQuery, Gate, _gate, "A release's `verdict`, with the evidence"),
    Endpoint("route", queries.RouteQuery, shapes.Routing, from_fleet(_route), "The agents ranked for a task"),
    Endpoint("lessons", queries.LessonsQuery, shapes.Lessons, from_fleet(_lessons), "Lessons for a task"),
    Endpoint("baselines", _ANY, shapes.Baselines, from_fleet(_baselines), "Every kept baseline"),
    Endpoint("reviews", queries.ReviewsQuery, shapes.Reviews, from_fleet(_reviews), "Regressions' reviews"),
    Endpoint("dead-letters", queries.LettersQuery, shapes.DeadLetters, _dead_letters, "Refused records"),
    *advice.ENDPOINTS,
    *browsing.ENDPOINTS,
    *history.ENDPOINTS,
]
