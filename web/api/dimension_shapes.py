"""The shapes of what is split or filtered by dimensions."""

from typing import Literal

from trackrecord.schemas.outputs import Severity
from trackrecord.schemas.patterns import Described
from trackrecord.web.api.figures import RatedRuns


class Group(RatedRuns):
    verdicts: int
    lately: RatedRuns
    """Its last 100 outcomes in each agent."""
    other_rate: float | None
    """What the same agents achieve in their other runs."""
    stands_out: Literal["worse", "better"] | None
    """From `other_rate`, by more than chance gives among so many values. It may always have been so."""
    cost_usd: float | None
    mean_duration_s: float | None
    agents: int
    worst_agent: str | None
    """If it is worse: the agent in which that is clearest."""


class NamingAlert(Described):
    agent: str
    alert_id: str
    kind: str
    severity: Severity
    metric: str
    value: float | None
    expected: float | None


class Value(Group):
    value: str
    alerts: list[NamingAlert]
    """Those that are firing and name it."""


class Pool(Group):
    values: int


class DimensionTable(Described):
    outcomes: int
    distinct_values: int
    values: list[Value]
    """Worst first."""
    pooled: Pool | None
    """The values that have no row, together."""
    without: Group | None
    """The runs that lack the dimension, of agents that send it."""
    of_agents: int | None = None
    """In `fleet`, if it is over only so many: those with an alert, then those with the most outcomes."""


class Selected(Described):
    where: dict[str, list[str]]
    words: str
    among: int
    """The agent's last runs that were searched."""
    alerts_elsewhere: int
    """Firing alerts that are left out, since they name other values."""


class Dimensions(Described):
    as_of: str
    warnings: list[str]
    dimensions: dict[str, DimensionTable]
