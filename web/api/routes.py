"""What a route of the API is made of, and how it finds the agents that were asked for."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from trackrecord.processors.engine import Agent
from trackrecord.processors.views import questions
from trackrecord.processors.views.fleet import Fleet
from trackrecord.web.answers import RefusedError
from trackrecord.web.api import queries
from trackrecord.web.sources import Source

Json = dict[str, Any]


class Endpoint(NamedTuple):
    path: str
    query: type[queries.Query]
    shape: type
    answer: Callable[[Source, Any], Awaitable[Json]]
    summary: str


def from_fleet(view: Callable[[Fleet, Any], Json]) -> Callable[[Source, Any], Awaitable[Json]]:
    return lambda source, query: source.read(lambda fleet: view(fleet, query))


def named_agent(fleet: Fleet, name: str) -> Agent:
    if (agent := fleet.agent(name)) is None:
        raise RefusedError(404, questions.no_such_agent(fleet, name))
    return agent


def asked_agents(fleet: Fleet, query: queries.AnyAgent) -> list[Agent]:
    return fleet.agents() if query.agent is None else [named_agent(fleet, query.agent)]


def working_agents(fleet: Fleet, query: queries.AnyAgent) -> list[Agent]:
    return fleet.working() if query.agent is None else [named_agent(fleet, query.agent)]
