"""The parameters of each route. An agent is named in the query, where any character is safe."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from trackrecord.inputs.dimensions import where_of
from trackrecord.processors.views.dimensions import MAX_SHOWN, SHOWN_IF_ASKED
from trackrecord.processors.views.watching import Status
from trackrecord.schemas.dimensions import MAX_DIMENSIONS, Where, condition
from trackrecord.schemas.outputs import Severity
from trackrecord.schemas.versions import parse_version


def _version(text: str) -> str:
    parse_version(text)
    return text


def _condition(text: str) -> str:
    condition(text)
    return text


_Condition = Annotated[str, AfterValidator(_condition)]
VersionText = Annotated[str, AfterValidator(_version)]
Ratio = Annotated[float, Field(gt=0)]


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class OneAgent(Query):
    agent: str
    """The agent's name."""


class AnyAgent(Query):
    agent: str | None = None
    """Only this agent."""


class Filtered(Query):
    where: list[_Condition] = Field([], max_length=64)
    """Only the runs with this dimension, as `NAME=VALUE`; may be repeated."""

    def filter(self) -> Where:
        return where_of(self.where)


class Split(Filtered):
    by: list[str] = Field([], max_length=MAX_DIMENSIONS)
    """A dimension to split by; may be repeated."""


class DossierQuery(Filtered, OneAgent):
    pass


class OutputsQuery(Filtered, AnyAgent):
    where: list[_Condition] = Field([], max_length=64)
    """Only those that name this dimension, as `NAME=VALUE`; may be repeated."""


class DimensionsQuery(Split, AnyAgent):
    last: int | None = Field(None, ge=1)
    """Each agent's last so many runs. By default its recent ones, as on the dashboard."""
    limit: int = Field(SHOWN_IF_ASKED, ge=1, le=MAX_SHOWN)
    """Values with a row of their own. The rest are pooled."""


class FleetQuery(Filtered):
    search: str = ""
    """Only agents with this in their name."""
    status: Status | None = None
    """Only those with this status."""
    offset: int = Field(0, ge=0, le=10**9)
    """Agents to pass over."""
    limit: int = Field(100, ge=0, le=1_000)
    """Agents to give."""


class ReportQuery(Split, AnyAgent):
    last: int | None = Field(None, ge=1)
    """Find the patterns in each agent's last so many tasks."""


class LessonsQuery(AnyAgent):
    task: str | None = Field(None, alias="for")
    """The task. By default all lessons, the most valuable first."""
    max_tokens: int | None = Field(None, ge=1)
    """The budget; with `for`, 800 by default."""


class ReviewsQuery(AnyAgent):
    all: bool = False
    """Also those whose alert has resolved."""


class LettersQuery(AnyAgent):
    field: str | None = None
    """Only those with this field at fault."""
    limit: int = Field(100, ge=1, le=1_000)
    """The newest so many."""


class GateQuery(Split, OneAgent):
    candidate: VersionText
    """`model[,prompt[,system]]`."""
    baseline: VersionText | None = None
    """Another version. By default the baseline in force."""
    max_cost_ratio: Ratio | None = None
    """Also fail if the mean cost is more than this times the baseline's."""
    max_duration_ratio: Ratio | None = None
    """The same for the duration."""
    min_quality_ratio: Ratio | None = None
    """Also fail if the mean quality is less than this times the baseline's."""
    sequential: bool = False
    """Set it if you ask again until there is a verdict: this test stays valid however often it looks."""
    ignore_dimension: list[str] = Field([], max_length=64)
    """A dimension whose mix need not be alike, such as one that names the release; may be repeated."""


class RouteQuery(Query):
    domain: list[str] = Field([], max_length=64)
    """The task's; may be repeated."""
    task_type: str | None = None
    """The task's type."""
    complexity: float | None = Field(None, ge=0, le=100)
    """How hard it is."""
    tag: list[str] = Field([], max_length=64)
    """The task's; may be repeated."""
    previous_agent: str | None = None
    """Who hands it over."""
    among: list[str] = Field([], max_length=200)
    """A candidate, even one that has not run; may be repeated."""
    worth: Ratio | None = None
    """Weigh cost: what one success is worth, in USD."""
    explore: bool = False
    """Put each agent first as often as it may be the best."""
    seed: int | None = None
    """Repeats the draws of `explore`."""


class StreamQuery(OutputsQuery):
    type: Literal["alert", "pattern_update"] | None = None
    """Only this type."""
    severity: Severity = "info"
    """Only alerts at least this severe."""
