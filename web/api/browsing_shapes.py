"""The shapes of a list of runs and of a comparison of two versions."""

from typing import Literal

from trackrecord.processors.views.browsing.filters import Result
from trackrecord.processors.views.gate import Gate
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.patterns import Described
from trackrecord.web.api.figures import Rated, RatedRuns


class AgentView(Described):
    agent: str
    as_of: str
    """When the figures were counted. Those that are slow to count are reused for a while."""
    live: bool
    warnings: list[str]
    """Why the figures may not be up to date."""


class ListedRun(Described):
    number: int
    """Among the agent's runs, in the order in which they came."""
    time: str
    run_id: str | None
    task: str | None
    session: str | None
    result: Result
    verdict: Literal["judged", "assumed", "crashed", "complaint", "waiting", "none"]
    """What the result rests on."""
    status: str | None
    version: str
    """`,` if it names none."""
    task_type: str | None
    domains: list[str]
    dimensions: dict[str, str]
    duration_s: float | None
    tokens: float | None
    cost_usd: float | None
    quality: float | None
    scores: dict[str, float]
    calls: list[str]
    """Its errors, tools, sequences and length, each as a value of the filter `trait`."""


class RunsBehind(Described):
    filter: Literal["lesson", "alert"]
    summary: str
    """Of the lesson or the alert."""
    runs: str
    """Which runs stand for it, in words."""
    complete: bool
    """False if only its latest runs are known."""
    unlisted: list[str]
    """Its example runs that have no outcome yet, or are no longer kept."""


class FilterChoices(Described):
    version: list[str]
    domain: list[str]
    task_type: list[str]
    where: list[str]


class RunList(AgentView, Rated):
    matching: int
    results: dict[str, int]
    """The failed, succeeded and unjudged runs. These and the success rate go by every filter but `result`."""
    arrived: int
    """Matching runs that came after the first page was asked for. They are in no other figure."""
    newest: str
    """The first page with those runs in it."""
    kept: int
    dropped: int
    """The agent's runs that are too old to be kept."""
    behind: list[RunsBehind]
    choices: FilterChoices
    """The commonest values in its last 2,000 runs."""
    offset: int
    page: str
    """Gives this page again."""
    newer: str | None
    older: str | None
    runs: list[ListedRun]


class KnownVersion(Described):
    version: str
    outcomes: int
    first: str
    last: str
    live: bool
    baseline: bool


class SideFilter(Described):
    version: list[str]
    since: str | None
    until: str | None


class ComparedSide(RatedRuns):
    runs: SideFilter
    """The parameters of `/api/runs` that give its runs."""


class ComparedSides(Described):
    baseline: ComparedSide | None
    """Null if none of its runs is kept."""
    candidate: ComparedSide | None


class ComparedRow(Described):
    value: str
    baseline: RatedRuns
    candidate: RatedRuns
    fails: bool
    """The gate fails this domain."""


class ComparedTable(Described):
    kind: Literal["domain", "task_type", "dimension"]
    name: str
    rows: list[ComparedRow]
    left_out: int


class VersionComparison(AgentView):
    versions: list[KnownVersion]
    """The newest first."""
    candidate: str | None
    """Null, as `gate` is, if there are no two versions."""
    baseline: str | None
    """Null for the baseline in force."""
    gate: Gate | None
    command: str | None
    """Gives the same verdict in a terminal. Null for a version that a flag cannot name."""
    sides: ComparedSides
    """The kept runs as they were. The gate's rates are over the same mix of work, so they can differ."""
    tables: list[ComparedTable]
    contrasts: list[Contrast]
    """What the candidate's failures have that the baseline's runs lack."""
