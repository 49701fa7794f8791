"""Every metric that a worker or `serve` exports. The doc page is generated from this."""

from enum import Enum
from typing import Literal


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
        "Successes over verdicts. Absent where the window has no verdict.",
    )
    WINDOW_VERDICTS = "gauge", "agent window", "The verdicts behind that ratio."
    ALERT_ACTIVE = (
        "gauge",
        "agent kind severity",
        "1 while a page fires, with the agent's labels from the settings. 0 for regression only while the "
        "agent is watched. A fleet incident has the agent *.",
    )
    LAST_EVENT_TIMESTAMP_SECONDS = "gauge", "agent", "Event time of its newest outcome or tool call."
    WATCHED = (
        "gauge",
        "agent",
        "1 if a fall in its success rate would be paged; 0 if it has no usable baseline or verdicts.",
    )
    UNSEEN = "gauge", "agent status", "1 while its status is blind or silent. Absent otherwise."
    BASELINE_SUCCESS_RATIO = (
        "gauge",
        "agent origin",
        "Success rate of the baseline in force, once that is usable.",
    )
    STREAK_TREND = "gauge", "agent", "The newer half's success rate less the older half's."
    OPEN_REVIEWS = "gauge", "agent", "Regressions that await an answer. Absent when there are none."
    INCIDENT_MEMBER = "gauge", "agent", "1 for an agent that is failing under a fleet incident."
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
    AGENT_LIMIT_REFUSALS = "counter", "partition", "Events rejected because the partition holds max_agents."
    PROCESSOR_ERRORS = "counter", "partition processor", "Exceptions in a processor. Each has a dead letter."
    LOST_LEDGER_RECORDS = "counter", "partition", "Ledger records whose loss an operator accepted."
    AGENTS = "gauge", "partition", "Agents with state, retired ones included."
    LEDGER_BACKLOG_RECORDS = "gauge", "partition", "Ledger records that wait to be folded."

    READY = "gauge", "", "1 when /readyz answers 200."
    CATCHING_UP = "gauge", "", "1 while it restores or works off a backlog: its pages may be about the past."
    INPUT_BACKLOG_RECORDS = "gauge", "", "Records that wait in its input partitions."
    FOLD_DELAY_SECONDS = "gauge", "", "How long ago the entries being folded were received."
    INPUT_TOMBSTONES = "counter", "", "Input records with no value, which are passed over."
    CHECKPOINTS = "counter", "", "Checkpoints of one partition written."
    RESTORE_SECONDS = "gauge", "", "How long its last rebalance took, with the restore."

    INGEST_REQUESTS = "counter", "route status", "From `serve`: requests that bring events, by HTTP status."
    INGEST_ITEMS = "counter", "route result", "From `serve`: the events and spans in those requests."
    SERVE_KAFKA_UP = "gauge", "", "From `serve`: 1 while it reaches Kafka."
    SERVE_BEHIND_SECONDS = "gauge", "", "From `serve`: how far its page and API are behind the ledger."
