"""Every metric that a worker or `serve` exports. The doc page is generated from this."""

from enum import Enum
from typing import Literal

from trackrecord.processors import engine
from trackrecord.processors.detectors.reviews import Reviews
from trackrecord.processors.detectors.streaks import Streak

MAX_VERSIONS = 4
LEAST_VERSION_VERDICTS = 10
"""So that an agent which names a new version on every run leaves no trail of series."""
MAX_PAGES_OF_A_KIND = 3
MAX_SCORE_WINDOWS = 5
USUAL_SERIES = 60
MAX_SERIES = 500
"""Of one agent in one scrape, whatever it sends and whatever the settings. Named scores take 176."""
DIMENSION_RUNS = 2_000
"""An agent's last runs, over which the series of its dimensions are. Those come on top of `MAX_SERIES`."""
MAX_FEATURE_SERIES = 30
"""What each plug-in's own metrics may add to that."""
MAX_FEATURE_LABEL = 100


def _declared(metric: engine.Metric) -> tuple[str, str, str]:
    return metric.kind, " ".join(("agent", *metric.labels)), metric.meaning


class Metric(Enum):
    """Each is named `trackrecord_` and its own name in lower case, and also has the label `prefix`."""

    def __init__(self, kind: Literal["gauge", "counter"], labels: str, meaning: str) -> None:
        self.kind = kind
        self.labels = labels.split()
        self.meaning = meaning

    @property
    def family(self) -> str:
        return f"trackrecord_{self.name.lower()}"

    @property
    def series(self) -> str:
        return f"{self.family}_total" if self.kind == "counter" else self.family

    SUCCESS_RATIO = (
        "gauge",
        "agent window",
        "Successes over verdicts; where a judge samples, the share that finished times the judged success. "
        "Absent where the window has no verdict.",
    )
    WINDOW_VERDICTS = "gauge", "agent window", "The verdicts behind that ratio."
    JUDGED_RATIO = "gauge", "agent window", "Where a judge samples: the share of finished runs that it saw."
    CRASH_RATIO = "gauge", "agent window", "Where a judge samples: the share of runs that crashed."
    SCORE_MEAN = (
        "gauge",
        "agent score window",
        "Mean of a named score, over its last outcomes and the last four windows in the settings.",
    )
    SCORE_VALUES = "gauge", "agent score window", "The values behind that mean."
    BASELINE_SCORE_MEAN = "gauge", "agent score", "Its mean in the baseline in force, once that is usable."
    DIMENSION_SUCCESS_RATIO = (
        "gauge",
        "agent dimension value",
        "Only for those in `metrics.dimensions`: a value's success rate, among the agent's last 2,000 runs. "
        "Beyond `metrics.values` of them, the rest are `(other)`.",
    )
    DIMENSION_VERDICTS = "gauge", "agent dimension value", "The verdicts behind that value's ratio."
    DIMENSION_OUTCOMES = "gauge", "agent dimension value", "That value's runs, among those 2,000."
    UNMATCHED_FEEDBACK = (
        "gauge",
        "agent",
        "Feedback that was dropped, or has waited over an hour, for want of its run. Absent if none.",
    )
    ALERT_ACTIVE = (
        "gauge",
        "agent kind severity",
        "1 while an alert fires, with the agent's labels from the settings. 0 for regression only while "
        "the agent is watched. A fleet incident has the agent *.",
    )
    PAGE_FIRING = (
        "gauge",
        "agent kind severity page_id",
        "1 for each firing alert, with the agent's labels from the settings. `page_id` is its `alert_id`, "
        "but all of an agent's loops share one. Each of `metrics.dimensions` that it names is a label too.",
    )
    PAGE_INFO = (
        "gauge",
        "agent kind page_id metric version baseline domain summary",
        "1, with what the alert said when it fired.",
    )
    PAGE_VALUE = "gauge", "agent kind page_id", "What was measured when it fired, such as the fallen rate."
    PAGE_EXPECTED = "gauge", "agent kind page_id", "What that was held against, such as the baseline's rate."
    AGENT_INFO = "gauge", "agent agent_id", "1, with a hash of its name that is safe to put in a query."
    STATUS = (
        "gauge",
        "agent status",
        (
            "1, with its status as the report gives it. Only one worker knows of incidents: "
            "with several, also read `trackrecord_incident_member`."
        ),
    )
    VERSION_SUCCESS_RATIO = "gauge", "agent version", "Success rate of a live version, over all its runs."
    VERSION_VERDICTS = "gauge", "agent version", "The verdicts behind that version's ratio."
    MEAN_DURATION_SECONDS = "gauge", "agent", "Mean duration of its last outcomes."
    MEAN_TOKENS = "gauge", "agent", "Mean tokens of its last outcomes."
    MEAN_COST_USD = "gauge", "agent", "Mean cost of its last outcomes."
    MEAN_QUALITY = "gauge", "agent", "Mean quality of its last outcomes."
    LAST_EVENT_TIMESTAMP_SECONDS = "gauge", "agent", "Event time of its newest outcome or tool call."
    WATCHED = (
        "gauge",
        "agent",
        "1 if a fall in its success rate would fire an alert; 0 if it has no usable baseline or verdicts.",
    )
    UNSEEN = "gauge", "agent status", "1 while its status is blind or silent. Absent otherwise."
    BASELINE_SUCCESS_RATIO = (
        "gauge",
        "agent origin",
        "Success rate of the baseline in force, once that is usable.",
    )
    STREAK_TREND = _declared(Streak.metrics[0])
    STREAK_STATE = _declared(Streak.metrics[1])
    OPEN_REVIEWS = _declared(Reviews.metrics[0])
    INCIDENT_MEMBER = "gauge", "agent", "1 for an agent that is failing under a fleet incident."
    SILENCED = "gauge", "agent kind", "1 for each agent and kind under a silence. Either may be `*`, for all."
    HEALTH_SCORE = "gauge", "agent", "The improvement report's score, 0 to 100."
    OPEN_IMPROVEMENTS = "gauge", "agent kind", "Open improvements on the topic. Absent when there are none."
    IMPROVEMENTS_DONE = "counter", "agent kind", "Improvements marked done."
    IMPROVEMENT_EFFECTIVENESS_RATIO = (
        "gauge",
        "agent kind",
        "Measured over predicted change: the mean of the last done items of this kind.",
    )
    OUTCOMES = "counter", "agent", "Outcomes, with or without a verdict."
    TOOL_CALLS = "counter", "agent", "Tool calls. Absent until there is one."
    TOOL_ERRORS = "counter", "agent", "Tool calls that failed."
    UNPRODUCTIVE_CALLS = "counter", "agent", "Tool calls that failed, repeated needlessly, or were undone."
    EFFICIENCY_RATIO = "gauge", "agent", "Productive tool calls over all, since the agent's first."
    SEQUENCES = "counter", "agent sequence", "Named sequences of tool calls. Absent until there is one."
    WASTED_TOKENS = "counter", "agent sequence", "Tokens in the wasteful ones, estimates included."
    LESSONS = "gauge", "agent", "Lessons that are live. Absent when there are none."
    TOKENS = "counter", "agent", "Tokens, summed over the outcomes that report them."
    COST_USD = "counter", "agent", "Cost, summed over the outcomes that report it."
    SIGNALS = "counter", "agent kind metric", "Signals, published or not."
    OVERFLOW = "counter", "agent what", "What did not fit under a cap, and times from the future."

    EVENTS = "counter", "partition result", "Events folded: accepted, duplicate or rejected."
    SPANS = "counter", "partition", "OpenTelemetry spans taken."
    WAITING_TRACES = "gauge", "partition", "Traces that hold a run, and wait for more spans."
    WAITING_SPANS = "gauge", "partition", "Spans held in open traces."
    PARTITION_OVERFLOW = "counter", "partition what", "What did not fit under a cap on traces or incidents."
    AGENT_LIMIT_REFUSALS = "counter", "partition", "Events rejected because the partition holds max_agents."
    PROCESSOR_ERRORS = "counter", "partition processor", "Exceptions in a processor. Each has a dead letter."
    DROPPED_MARKS = "counter", "partition", "Input partitions forgotten, beyond 20,000. Absent until one is."
    LOST_LEDGER_RECORDS = "counter", "partition", "Ledger records whose loss an operator accepted."
    AGENTS = "gauge", "partition", "Agents with state, retired ones included."
    FEATURE_MISSING = "gauge", "partition feature", "1 for a plug-in that should run and does not."
    LEDGER_BACKLOG_RECORDS = "gauge", "partition", "Ledger records that wait to be folded."

    WORKER_INFO = "gauge", "url", "1, with the setting `serve.url`, to which the rules link."
    FEATURE_METRICS_CUT = (
        "gauge",
        "feature reason",
        "Agents for which a feature's metrics are incomplete: `over_cap`, or the exception that it raised.",
    )
    PARTITIONS = "gauge", "", "The ledger's partitions, over all workers."
    READY = "gauge", "", "1 when /readyz answers 200."
    CATCHING_UP = "gauge", "", "1 while it restores or works off a backlog: its alerts may be about the past."
    INPUT_BACKLOG_RECORDS = "gauge", "", "Records that wait in its input partitions."
    FOLD_DELAY_SECONDS = "gauge", "", "How long ago the entries being folded were received."
    INPUT_TOMBSTONES = "counter", "", "Input records with no value, which are passed over."
    INPUT_OTHER_ENVIRONMENTS = (
        "counter",
        "",
        "Spans and logs on the Collector's topics that a setting left out.",
    )
    INTAKE_BATCHES = "counter", "", "Batches taken from the input topics."
    INTAKE_ENTRIES = "counter", "", "Events, spans and refusals in those batches."
    FOLD_BATCHES = "counter", "", "Batches of ledger records folded."
    FOLD_RECORDS = "counter", "", "Ledger records in those batches."
    DEAD_LETTERS = "counter", "stage", "Dead letters published."
    CHECKPOINTS = "counter", "", "Checkpoints of one partition written."
    RESTORE_SECONDS = "gauge", "", "How long its last rebalance took, with the restore."
    STANDBY_PARTITIONS = "gauge", "", "Other workers' partitions that it can take over without a restore."
    RESTORED_RECORDS = "counter", "", "Checkpoint records read in its restores."
    NOTIFICATIONS = (
        "counter",
        "endpoint result",
        "Tries to deliver a message: `sent`, `failed` (it is tried again), `shortened` (the service took "
        "only a stand-in) or `dropped`.",
    )
    NOTIFICATIONS_WAITING = "gauge", "endpoint", "Messages that an endpoint has yet to take or pass over."
    NOTIFY_ENDPOINT_UP = "gauge", "endpoint", "0 from a failed try until the next one that succeeds."

    INGEST_REQUESTS = "counter", "route status", "From `serve`: requests that bring events, by HTTP status."
    INGEST_ITEMS = (
        "counter",
        "route result",
        "From `serve`: the events and spans in those requests: accepted, refused or other_environment.",
    )
    SERVE_KAFKA_UP = "gauge", "", "From `serve`: 1 while it reaches Kafka."
    SERVE_BEHIND_SECONDS = "gauge", "", "From `serve`: how far its dashboard and API are behind the ledger."
