"""The shapes of the API's answers, for its description. A test holds the real answers to them."""

from typing import Literal

from pydantic import Field

from trackrecord.processors.views.figures import Figures
from trackrecord.processors.views.routing import Choice
from trackrecord.processors.views.watching import Status
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.improvements import Improvement
from trackrecord.schemas.lessons import Lesson
from trackrecord.schemas.llm_analysis import Reading
from trackrecord.schemas.outputs import Alert, DeadLetter, PatternUpdate, Reason, Severity
from trackrecord.schemas.patterns import Correlation, Described, Pattern, Trend
from trackrecord.schemas.sequences import Sequence
from trackrecord.web.api.baseline_shapes import Baseline, KeptBaseline, Promotable, Review
from trackrecord.web.api.chart_shapes import Grid, Timeline
from trackrecord.web.api.dimension_shapes import DimensionTable, Selected
from trackrecord.web.api.figures import Bunching, ByTask, Rated, Score
from trackrecord.web.api.tool_shapes import ToolTable

RestsOn = Literal["verdicts", "no_error", "both"] | None


class Fault(Described):
    error: str
    """What is wrong, and what to do."""


class Silence(Described):
    number: int
    agent: str
    """A name, a pattern, or `*`."""
    kind: str
    """A kind of alert, or `*`."""
    since: str
    until: str
    by: str | None
    note: str | None
    summary: str


class Incident(Alert):
    members: list[str]
    """All the agents that fail under it now."""
    explains: list[str]
    """The `alert_id` of each alert of a member that is held under it."""


class Standing(Described):
    as_of: str
    """Live, the time now; in a replay, that of the newest event whose clock is not fast."""
    warnings: list[str]
    """Why the figures may not be up to date. While there is any, `ok` proves nothing."""
    clocks: list[str] | None = None
    """In a replay, notes on the agents whose clocks seem fast. Absent when there are none."""
    silences: list[Silence] | None = None
    """Those that are active. Absent when there are none."""
    fleet_alerts: list[Alert] | None = None
    """Thresholds on the whole fleet that are firing. Absent when there are none."""
    undelivered: list[str] | None = None
    """A sentence for each endpoint that does not take its messages. Absent when all do."""


class Counted(Standing):
    accepted: int
    duplicates: int
    rejected: int
    lost_ledger_records: int
    incidents: list[Incident]
    """Fleet incidents that are firing."""
    tools: ToolTable | None = None
    """Across the agents. Absent when none has called any."""
    missing_features: list[str] | None = None
    """Plug-ins that should run and do not. Absent when there are none."""
    dimensions: dict[str, DimensionTable] | None = None
    """Across the agents. Absent when no run has one."""


class Row(Rated):
    agent: str
    status: Status
    member_of: list[str] | None = None
    """The `alert_id` of each incident that it is in, which makes it `critical`. Absent if there is none."""
    outcomes: int
    verdicts: int
    window: str = "last_100"
    """That of the rate: its last 100 outcomes, or a longer one if a judge has seen too few of those."""
    recent: list[float]
    """The rate in each tenth of that, oldest first."""
    baseline_rate: float | None
    rate_for_harder_work: float | None
    """The baseline's rate on its recent mix of work, if that is harder."""
    success_rests_on: RestsOn
    streak: str
    live_versions: list[str]
    last_event: str | None
    pages: list[str]
    """The summaries of up to three that are firing."""
    page_places: list[Figures] | None = None
    """The `dimensions`, `tool` and `error` of each. Absent when none has any."""
    alerts_elsewhere: int | None = None
    """With `where`: its firing alerts that are about other runs. Absent if there is none."""
    blind_spots: list[str]


class Overview(Counted):
    live: bool
    declined: int | None = None
    """Of `rejected`: valid commands that were not carried out. Absent when there are none."""
    missing_runs: int
    """Traces whose run's own span never came."""
    unread_spans: Figures | None = None
    """All `spans`, their `runs`, the `services` whose spans gave none, and what a run `needs`."""
    strangers: list[str] | None = None
    """A sentence for each name of which every event was refused. Absent when there is none."""
    statuses: dict[Status, int]
    matching: int
    """The agents that the filters leave."""
    agents: list[Row]
    """Worst first."""


class Window(Rated):
    outcomes: int
    successes: int
    failures: int
    mean_duration_s: float | None
    mean_tokens: float | None
    mean_cost_usd: float | None
    mean_quality: float | None
    median_duration_s: float | None = None
    p95_duration_s: float | None = None


class ActiveAlert(Alert):
    found_since: list[str]


class AgentReport(Rated):
    status: Status
    member_of: list[str] | None = None
    """The `alert_id` of each incident that it is in, which makes it `critical`. Absent if there is none."""
    watched: list[str]
    """The measures in which a change for the worse would fire an alert."""
    blind_spots: list[str]
    labels: dict[str, str]
    last_event: str | None
    live_versions: list[str]
    outcomes: int
    successes: int
    failures: int
    sampled: bool = False
    """It has both verdicts and assumed successes."""
    by_task: ByTask | None = None
    """Null unless tasks repeat."""
    bunching: Bunching | None = None
    evals: dict[str, Score] = Field(default_factory=dict)
    assumed_successes: int
    success_rests_on: RestsOn
    tokens: float
    cost_usd: float | None
    tool_calls: int
    tool_errors: int
    tools: ToolTable | None = None
    windows: dict[str, Window]
    streak: Figures
    signals: dict[str, dict[str, int]]
    baseline: Baseline | None
    active_alerts: list[ActiveAlert]
    reviews: list[Review]
    feedback: Figures
    sequences: dict[str, int]
    sequence_patterns: list[Sequence]
    efficiency: float | None
    lessons: list[Lesson]
    readings: list[Reading]
    overflow: dict[str, int]
    thresholds: list[Figures] | None = None
    """Each rule's `value` and `limit`."""
    dimension_alerts: dict[str, Figures] | None = None
    """By dimension: the values that an alert can name, and the share of runs that is pooled."""
    expected: str | None = None
    """When it should be back, if it is about to take a usual pause."""
    features: dict[str, Figures] | None = None
    """Each plug-in's own part, by its name. Absent when there are none."""
    dimensions: dict[str, DimensionTable] | None = None
    selection: Selected | None = None
    """With `where`. Counts, rates, windows, scores, patterns and charts are then of those runs alone."""
    sample: Figures
    trend: Trend | None
    strength_patterns: list[Pattern]
    weakness_patterns: list[Pattern]
    correlations: list[Correlation]
    insights: list[str]
    recommendations: list[str]
    improvements: list[Improvement]


class Report(Counted):
    spans: int
    gaps: list[str]
    trace_overflow: dict[str, int]
    processor_errors: dict[str, int]
    false_pages_a_week: float | None
    library: Figures
    thresholds: list[Figures] | None = None
    not_found: list[str] | None = None
    """With `by` or `where`: a sentence for each name or value that no run has."""
    agents: dict[str, AgentReport]


class Page(Described):
    agent: str
    alert_id: str
    kind: str
    severity: Severity
    summary: str
    examples: list[str]
    fired: str
    fired_run: int
    resolved: str | None
    resolved_run: int | None
    reason: Reason | None
    score: str | None = None
    """The named score that it is about."""
    dimensions: dict[str, str] = Field(default_factory=dict)
    tool: str | None = None
    error: str | None = None
    since: str | None = None
    version: str | None = None
    domain: str | None = None


class Contrasted(Described):
    verdicts: int
    last: int
    """They are among the agent's last so many runs."""


class Dossier(Standing, AgentReport):
    agent: str
    window_starts: dict[str, str] = Field(default_factory=dict)
    """The time from which each window counts: the edge of a bucket."""
    live: bool
    incidents: list[Incident]
    rate_for_harder_work: float | None
    health_score: float | None
    contrasts: list[Contrast] = Field(default_factory=list)
    """What sets its recent failures apart, as in `explain`."""
    contrasted: Contrasted | None = None
    """The runs that the `contrasts` were found in."""
    timelines: list[Timeline]
    score_timelines: dict[str, list[Timeline]] = Field(default_factory=dict)
    """By named score. A point's `rate` is the score's mean."""
    heat_map: list[Grid]
    pages: list[Page]
    baselines: list[KeptBaseline] = Field(default_factory=list)
    promotable: list[Promotable] = Field(default_factory=list)


class Alerts(Standing):
    firing: list[Alert]
    resolved: list[Page]
    """The last ones, newest first."""


class Patterns(Described):
    patterns: list[PatternUpdate]


class OwnedLesson(Lesson):
    agent: str
    reading: Reading | None


class Lessons(Described):
    lessons: list[OwnedLesson]
    prompt: str
    """The same as text for a prompt."""


class Baselines(Described):
    baselines: list[KeptBaseline]


class Reviews(Described):
    reviews: list[Review]


class Routing(Described):
    agents: list[Choice]
    """Best first."""
    warnings: list[str]


class DeadLetters(Described):
    dead_letters: list[DeadLetter]
    """Newest first."""


class Taken(Described):
    accepted: int
    rejected: int
    errors: list[Figures]
    """The `index`, `field` and `reason` of the first 100 that were refused."""
    warnings: list[str] | None = None
    """What was left out of the accepted events. Absent if nothing was."""
