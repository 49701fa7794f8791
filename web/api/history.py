"""The route that lists past alerts, and how each was answered."""

from typing import Literal

from pydantic import Field

from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.history import State, Wanted, history
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.outputs import Reason, Severity
from trackrecord.schemas.patterns import Described
from trackrecord.web.api import queries, shapes
from trackrecord.web.api.routes import Endpoint, Json, from_fleet, named_agent


class HistoryQuery(queries.OutputsQuery):
    agent: str | None = None
    """Only this agent's alerts, and the incidents that it was in."""
    kind: str | None = None
    """Only this kind of alert."""
    severity: Literal["warning", "critical"] | None = None
    """Only this severity."""
    state: State | None = None
    """Only those in this state."""
    search: str = Field("", max_length=200)
    """Only those with this in their agent, id, summary, ending, examples, members or answers."""
    offset: int = Field(0, ge=0, le=10**9)
    """Alerts to pass over."""
    limit: int = Field(50, ge=0, le=1_000)
    """Alerts to give."""


class GivenAnswer(Described):
    action: Literal["accepted", "rejected", "promoted", "rolled_back", "silenced", "silence_ended"]
    """`promoted` and `rolled_back` are changes of the baseline that ended the alert."""
    time: str
    by: str | None
    note: str | None
    until: str | None
    """Of a silence."""


class KeptAlert(Described):
    agent: str
    """`*` for an alert about the fleet."""
    of_the_fleet: bool
    alert_id: str
    kind: str
    severity: Severity
    state: State
    summary: str
    fired: str
    resolved: str | None
    duration_s: float
    """So far, while it fires."""
    reason: Reason | None
    ending: str | None
    """The summary of its resolve."""
    answers: list[GivenAnswer]
    """Oldest first."""
    contrasts: list[Contrast]
    """Once it has resolved, the first three."""
    examples: list[str]
    dimensions: dict[str, str]
    tool: str | None
    error: str | None
    members: list[str]
    """Of an incident: the first 1,000 names of the agents that were ever in it."""
    member_count: int
    since: str | None
    """About when the change began."""
    version: str | None
    """The version at fault."""
    in_force: int | None
    """While it fires: the number of its agent's baseline."""


class Caps(Described):
    of_an_agent: int
    """The resolved alerts of each kind that an agent keeps."""
    of_the_fleet: int
    """The same for incidents, and for thresholds on the fleet."""
    answers: int
    """The answers that an alert keeps, silences apart."""
    silences: int
    """The silences that are kept once they are over."""


class History(shapes.Standing):
    live: bool
    matching: int
    """The alerts that the filters leave."""
    firing: int
    """Those of them that fire."""
    kinds: dict[str, int]
    """The alerts of each kind, before `kind`, `severity` and `state` are applied."""
    dropped: int
    """Resolved alerts that the caps have dropped, whatever their kind."""
    caps: Caps
    alerts: list[KeptAlert]
    """The last to fire is first."""


def _history(fleet: Fleet, query: HistoryQuery) -> Json:
    agent = None if query.agent is None else named_agent(fleet, query.agent)
    wanted = Wanted(agent, query.kind, query.severity, query.state, query.search, query.filter())
    return history(fleet, wanted, slice(query.offset, query.offset + query.limit))


ENDPOINTS = [
    Endpoint("history", HistoryQuery, History, from_fleet(_history), "Alerts, and who answered them")
]
