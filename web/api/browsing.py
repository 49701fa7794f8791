"""The routes that list runs and compare versions."""

import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from trackrecord.processors.engine import Agent
from trackrecord.processors.views import questions
from trackrecord.processors.views.browsing import listing
from trackrecord.processors.views.browsing.comparison import comparison
from trackrecord.processors.views.browsing.filters import Result, RunFilter
from trackrecord.processors.views.browsing.versions import Pair, pair_of
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.processors.views.gate import first_seen
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.times import Time, format_time, parse_time, span_seconds
from trackrecord.schemas.versions import format_version
from trackrecord.web.answers import RefusedError
from trackrecord.web.api import browsing_shapes, queries
from trackrecord.web.api.aside import Aside
from trackrecord.web.api.routes import Endpoint, Json, named_agent
from trackrecord.web.sources import Source


def _is_span(text: str) -> bool:
    return text.endswith(tuple("dhms"))


def _time_or_span(text: str) -> str:
    (span_seconds if _is_span(text) else parse_time)(text)
    return text


def _cursor(text: str) -> str:
    listing.Cursor.parse(text)
    return text


class RunsQuery(queries.Filtered, queries.OneAgent):
    result: Result | None = None
    """`unjudged` has the assumed successes too, once a judge has seen any of the agent's runs."""
    version: list[str] = Field([], max_length=64)
    """`model[,prompt[,system]]`, or `,` for none; may be repeated."""
    domain: str | None = None
    """One of the run's domains."""
    task_type: str | None = None
    """The task's type."""
    task: str | None = None
    """The `task_id`."""
    session: str | None = None
    """The `session_id`."""
    run: list[str] = Field([], max_length=100)
    """The `run_id`, or the `task_id` of a run without one; may be repeated."""
    trait: str | None = None
    """A contrast's `trait`, or one of a run's `calls`."""
    tool: str | None = None
    """A tool that it called."""
    score: str | None = None
    """A named score that it has."""
    tag: str | None = None
    """One of the run's tags."""
    previous_agent: str | None = None
    """Who handed it over."""
    hours: Literal["00-06", "06-12", "12-18", "18-24"] | None = None
    """In UTC."""
    min_complexity: float | None = Field(None, ge=0, le=100)
    """At least this."""
    max_complexity: float | None = Field(None, ge=0, le=100)
    """Below this, as in a pattern's band; 100 includes itself."""
    lesson: str | None = None
    """A lesson's `id`."""
    alert: str | None = None
    """An `alert_id`."""
    since: Annotated[str, AfterValidator(_time_or_span)] | None = None
    """A time, or a span before now such as `24h`."""
    until: Time | None = None
    """A time, which is included."""
    last: int | None = Field(None, ge=1, le=10**9)
    """Only among the agent's last so many runs."""
    search: str = Field("", max_length=200)
    """Part of a run's, task's or session's id, in any case."""
    page: Annotated[str, AfterValidator(_cursor)] | None = None
    """The `page`, `older`, `newer` or `newest` of an earlier answer."""
    limit: int = Field(listing.PAGE, ge=1, le=500)
    """Runs to give."""

    def wanted(self) -> RunFilter:
        """Without `since`, which may depend on the time."""
        given = self.model_dump(include=set(RunFilter._fields) - {"since"})
        return RunFilter(**given)._replace(
            version=tuple(self.version), run=tuple(self.run), where=self.filter()
        )


class CompareQuery(queries.Filtered, queries.OneAgent):
    candidate: str | None = None
    """`model[,prompt[,system]]`, or `,` for none. By default the newest live version."""
    baseline: str | None = None
    """By default the baseline in force; if that is the candidate, the version before it."""
    sequential: bool = False
    """Set it if you ask again until there is a verdict: this test stays valid however often it looks."""


def standing(fleet: Fleet) -> Json:
    return {"as_of": format_time(fleet.now), "live": fleet.live, "warnings": fleet.warnings}


def _matches(
    fleet: Fleet, name: str, wanted: RunFilter, since: str | None, through: int | None
) -> tuple[listing.Matches, str]:
    agent = named_agent(fleet, name)
    if since is not None:
        start = max(0, fleet.clock(agent) - span_seconds(since)) if _is_span(since) else parse_time(since)
        wanted = wanted._replace(since=start)
    try:
        return listing.matches(fleet, agent, wanted, through), format_time(fleet.now)
    except UnknownError as error:
        raise RefusedError(404, str(error)) from None


# The first page's answer serves the later pages too.
_MATCHES = Aside(_matches, also=lambda result: result[0].through)


async def _runs(source: Source, query: RunsQuery) -> Json:
    cursor = listing.Cursor.parse(query.page) if query.page else None
    asked = query.agent, query.wanted(), query.since, cursor.through if cursor else None
    found, as_of = await _MATCHES.of(source, *asked, with_fleet=query.alert is not None)

    def view(fleet: Fleet) -> Json:
        page = listing.page(named_agent(fleet, query.agent), found, cursor, query.limit)
        return standing(fleet) | page | {"as_of": as_of}

    return await source.read(view)


def _command(agent: Agent, pair: Pair, where: Where, sequential: bool) -> str | None:
    named = {flag: version for flag, version in pair._asdict().items() if version is not None}
    if any(not any(version) or "," in "".join(version) for version in named.values()):
        return None
    flags = [("agent", agent.name), *((flag, format_version(version)) for flag, version in named.items())]
    flags += [("where", f"{name}={value}") for name, values in where.wanted for value in values]
    words = (f"--{flag}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}" for flag, value in flags)
    return " ".join(["trackrecord gate", *words, *["--wait"] * sequential])


def compared(
    fleet: Fleet, name: str, pair: Pair | None, where: Where, sequential: bool, refused: int, is_stale: bool
) -> Json:
    agent, gate, command = named_agent(fleet, name), None, None
    if pair is not None:
        release = questions.Release(name, *pair, {}, sequential, where=where)
        gate = release.judged(fleet, refused, is_stale=is_stale)
        command = _command(agent, pair, where, sequential)
    return standing(fleet) | comparison(agent, pair, gate, where) | {"command": command}


_COMPARED = Aside(compared)


async def _compare(source: Source, query: CompareQuery) -> Json:
    def asked(fleet: Fleet) -> tuple[Agent, Pair | None, list[str]]:
        agent = named_agent(fleet, query.agent)
        try:
            return agent, pair_of(agent, query.candidate, query.baseline), fleet.warnings
        except ValueError as error:
            raise RefusedError(400, str(error)) from None

    agent, pair, warnings = await source.read(asked)
    if pair and pair.candidate == pair.baseline:
        raise RefusedError(400, questions.SAME_VERSION)
    terms = query.agent, pair, query.filter(), query.sequential
    answer = await _COMPARED.of(source, *terms, 0, bool(warnings))
    # Counting refusals is slow, so only for an answer that they could overturn.
    if pair and answer["gate"]["not_worse"]:
        since = await source.read(lambda fleet: first_seen(named_agent(fleet, query.agent), pair.candidate))
        if refused := await source.refused_lately(agent, since):
            answer = await _COMPARED.of(source, *terms, refused, bool(warnings))
    return answer | {"warnings": warnings}


ENDPOINTS = [
    Endpoint("runs", RunsQuery, browsing_shapes.RunList, _runs, "An agent's runs, filtered, newest first"),
    Endpoint(
        "compare", CompareQuery, browsing_shapes.VersionComparison, _compare, "Two versions side by side"
    ),
]
