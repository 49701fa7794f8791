"""The routes that say why an agent fails, and what to change."""

from typing import Self

from pydantic import Field, model_validator

from trackrecord.processors.insights.lessons.kept import MAX_RUNS
from trackrecord.processors.views import questions
from trackrecord.processors.views.explanation import Question
from trackrecord.processors.views.figures import Figures
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.processors.views.improvements import improvement_report
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.llm_analysis import Reading
from trackrecord.schemas.patterns import Described
from trackrecord.schemas.sequences import Sequence
from trackrecord.schemas.versions import parse_version
from trackrecord.web.answers import RefusedError
from trackrecord.web.api import queries
from trackrecord.web.api.routes import Endpoint, Json, from_fleet, working_agents


class ExplainQuery(queries.Filtered, queries.OneAgent):
    last: int = Field(MAX_RUNS, ge=1)
    """Its last so many runs."""
    alert: str | None = None
    """The id of an alert: explains the runs since its change began, against those before."""
    candidate: queries.VersionText | None = None
    """`model[,prompt[,system]]`: explains this version's failures, against the baseline's runs."""
    baseline: queries.VersionText | None = None
    """Another version. By default the baseline in force."""

    def question(self) -> Question:
        new, old = (parse_version(text) if text else None for text in (self.candidate, self.baseline))
        return Question(self.agent, self.alert, new, old, self.filter(), self.last)

    @model_validator(mode="after")
    def _goes_together(self) -> Self:
        self.question().check()
        return self


class Explanation(Described):
    agent: str
    outcomes: int
    failures: int
    outcomes_since_baseline: int
    pages: list[str]
    explained: dict[str, int]
    failing_tasks: list[Figures]
    slices: list[Figures]
    loops: list[Figures]
    lessons: list[Figures]
    learned_sequences: list[Sequence]
    readings: list[Reading]
    unexplained: int
    unexplained_share: float | None
    unexplained_examples: list[str]
    warnings: list[str]
    """That the figures may not be up to date, or that successes are only assumed."""
    alert: Figures | None = None
    versions: dict[str, str] | None = None
    where: dict[str, list[str]] = Field(default_factory=dict)
    before: dict[str, int] | None = None
    """The `outcomes` and `failures` of the earlier side."""
    contrasts: list[Contrast] = Field(default_factory=list)
    """What sets the failures apart; for an alert or two versions, what is new in them."""
    other_contrasts: list[Contrast] = Field(default_factory=list)
    """What sets them apart from their own side's good runs too, and is not new."""
    alert_ids: list[str] = Field(default_factory=list)
    """Of `pages`."""
    observations: list[str] = Field(default_factory=list)
    """What the unexplained failures have. It is counted, and not tested."""
    notes: list[str] = Field(default_factory=list)


class Improvements(Described):
    as_of: str
    health: Figures
    quick_wins: list[Figures]
    strategic: list[Figures]
    plan: dict[str, list[Figures]]
    agents: dict[str, Figures]
    warnings: list[str]
    """That the figures may not be up to date, or that successes are only assumed."""
    causes: list[Figures] = Field(default_factory=list)
    """The causes of failure and of waste, the largest first."""


def _explain(fleet: Fleet, query: ExplainQuery) -> Json:
    try:
        agent, answer = query.question().answered(fleet)
    except UnknownError as error:
        raise RefusedError(404, str(error)) from None
    return answer | {"warnings": fleet.warnings + questions.flattered([agent])}


def _improvements(fleet: Fleet, query: queries.AnyAgent) -> Json:
    agents = working_agents(fleet, query)
    return improvement_report(fleet, agents) | {"warnings": fleet.warnings + questions.flattered(agents)}


ENDPOINTS = [
    Endpoint("explain", ExplainQuery, Explanation, from_fleet(_explain), "Why an agent fails"),
    Endpoint(
        "improvements",
        queries.AnyAgent,
        Improvements,
        from_fleet(_improvements),
        "As `improve --json`",
    ),
]
