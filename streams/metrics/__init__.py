"""Reads the state into the metrics of the catalogue. A figure with no data behind it has no series."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from trackrecord.processors.detectors.incidents import Incidents
from trackrecord.processors.detectors.loops import Loops
from trackrecord.processors.detectors.signals import Signals
from trackrecord.processors.engine import Agent
from trackrecord.processors.engine.publishing import derived_id
from trackrecord.processors.insights.improvements.advisor import Advisor
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.calls.sequences import WASTEFUL
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.record.version_records import VersionRecords
from trackrecord.processors.traces.assembler import Assembler
from trackrecord.processors.views.baselines import usable_rate, verdict_measure
from trackrecord.processors.views.estimates import Estimate
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.health import health
from trackrecord.processors.views.named_scores import baseline_mean, score_windows
from trackrecord.processors.views.notices import silenced
from trackrecord.processors.views.rates import estimates, last_window, of_version, tallies
from trackrecord.processors.views.watching import is_watched, status, unmatched_feedback
from trackrecord.schemas.outputs import Alert, DeadLetter
from trackrecord.schemas.rules import Rules
from trackrecord.schemas.settings import MetricSettings
from trackrecord.schemas.versions import format_version
from trackrecord.streams.metrics import dimensions
from trackrecord.streams.metrics.catalogue import (
    LEAST_VERSION_VERDICTS,
    MAX_FEATURE_LABEL,
    MAX_FEATURE_SERIES,
    MAX_PAGES_OF_A_KIND,
    MAX_SCORE_WINDOWS,
    MAX_VERSIONS,
    Metric,
)
from trackrecord.streams.metrics.exposition import Exposition, families_of

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class Vitals:
    """The worker's own figures."""

    ready: bool = False
    catching_up: bool = True
    input_backlog: int = 0
    ledger_backlog: dict[int, int] = field(default_factory=dict)
    delay: float = 0.0
    tombstones: int = 0
    other_environments: int = 0
    checkpoints: int = 0
    restore_seconds: float = 0.0
    restored_records: int = 0
    partitions: int | None = None
    intake_batches: int = 0
    intake_entries: int = 0
    fold_batches: int = 0
    fold_records: int = 0
    dead_letters: Mapping[str, int] = field(default_factory=dict)
    add_notifications: "Callable[[Scrape], None] | None" = None
    standby_partitions: int | None = None


class Scrape(Exposition):
    def __init__(self, prefix: str, settings: MetricSettings | None = None) -> None:
        super().__init__(prefix)
        self._settings = settings or MetricSettings()
        self._cut: Counter[tuple[str, str]] = Counter()
        self._members: set[str] = set()

    def text(self) -> bytes:
        while self._cut:
            labels, agents = self._cut.popitem()
            self.add(Metric.FEATURE_METRICS_CUT, agents, *labels)
        return super().text()

    def add_worker(self, fleet: Fleet, vitals: Vitals, url: str) -> None:
        add = self.add
        add(Metric.WORKER_INFO, 1, url.rstrip("/"))
        add(Metric.PARTITIONS, vitals.partitions)
        add(Metric.STANDBY_PARTITIONS, vitals.standby_partitions)
        add(Metric.READY, vitals.ready)
        add(Metric.CATCHING_UP, vitals.catching_up)
        add(Metric.INPUT_BACKLOG_RECORDS, vitals.input_backlog)
        add(Metric.FOLD_DELAY_SECONDS, vitals.delay)
        add(Metric.INPUT_TOMBSTONES, vitals.tombstones)
        add(Metric.INPUT_OTHER_ENVIRONMENTS, vitals.other_environments)
        add(Metric.INTAKE_BATCHES, vitals.intake_batches)
        add(Metric.INTAKE_ENTRIES, vitals.intake_entries)
        add(Metric.FOLD_BATCHES, vitals.fold_batches)
        add(Metric.FOLD_RECORDS, vitals.fold_records)
        # From zero, or Prometheus would miss the first increase.
        for stage in get_args(DeadLetter.model_fields["stage"].annotation):
            add(Metric.DEAD_LETTERS, vitals.dead_letters.get(stage, 0), stage)
        add(Metric.CHECKPOINTS, vitals.checkpoints)
        add(Metric.RESTORE_SECONDS, vitals.restore_seconds)
        add(Metric.RESTORED_RECORDS, vitals.restored_records)
        for number, partition in fleet.partitions.items():
            add(Metric.LEDGER_BACKLOG_RECORDS, vitals.ledger_backlog.get(number), number)
            self._add_partition(number, Fleet({number: partition}, fleet.now, fleet.live))
        if (itself := fleet.itself()) is not None:
            self._add_alerts(itself, watched=False)
            incidents, rules = itself[Incidents], itself.rules
            assert isinstance(rules, Rules)
            for key in dict.fromkeys(key for each in incidents.open for key in incidents.members(each)):
                self._members.add(key)
                add(Metric.INCIDENT_MEMBER, 1, rules.name_of(key))
            for name, kind in silenced(itself, fleet.now):
                add(Metric.SILENCED, 1, name, kind)
        if vitals.add_notifications is not None:
            vitals.add_notifications(self)

    def _add_partition(self, number: int, part: Fleet) -> None:
        add, counts, lanes = self.add, part.counts(), part.lanes()
        add(Metric.EVENTS, counts.accepted, number, "accepted")
        add(Metric.EVENTS, counts.duplicates, number, "duplicate")
        add(Metric.EVENTS, counts.rejected, number, "rejected")
        add(Metric.AGENT_LIMIT_REFUSALS, counts.over_limit, number)
        add(Metric.DROPPED_MARKS, counts.dropped_marks or None, number)
        add(Metric.LOST_LEDGER_RECORDS, counts.lost, number)
        add(Metric.AGENTS, part.partitions[number].agent_count, number)
        for processor, errors in counts.processor_errors.items():
            add(Metric.PROCESSOR_ERRORS, errors, number, processor)
        for feature in part.missing_features():
            add(Metric.FEATURE_MISSING, 1, number, feature)
        add(Metric.SPANS, counts.spans, number)
        add(Metric.WAITING_TRACES, sum(lane[Assembler].waiting_runs() for lane in lanes), number)
        add(Metric.WAITING_SPANS, sum(lane[Assembler].held for lane in lanes), number)
        overflow: Counter[str] = Counter()
        for state in filter(None, [*lanes, part.itself()]):
            overflow.update(state.standing.overflow)
        for what, count in overflow.items():
            add(Metric.PARTITION_OVERFLOW, count, number, what)

    def _add_alerts(self, agent: Agent, *, watched: bool) -> None:
        add, name, own_labels = self.add, agent.name, agent.rules.labels
        by_kind: dict[tuple[str, str], list[Alert]] = {("regression", "critical"): []} if watched else {}
        for alert in agent.publish.firing():
            by_kind.setdefault((alert.kind, alert.severity), []).append(alert)
        for (kind, severity), alerts in by_kind.items():
            add(Metric.ALERT_ACTIVE, bool(alerts), name, kind, severity, extra=own_labels)
            if kind == "tool_loop":
                alerts[:] = [each for each in alerts if each.alert_id not in agent[Loops].quiet]
            # The oldest, so that a further alert never pushes out one that somebody is working on.
            for alert in alerts[: 1 if kind == "tool_loop" else MAX_PAGES_OF_A_KIND]:
                # One stuck run after another is one thing to look into.
                page_id = derived_id(agent.key, kind) if kind == "tool_loop" else alert.alert_id
                where = (alert.version or "", alert.baseline or "", alert.domain or "")
                labels = own_labels | dimensions.alert_labels(alert.dimensions, self._settings)
                add(Metric.PAGE_FIRING, 1, name, kind, severity, page_id, extra=labels)
                add(Metric.PAGE_INFO, 1, name, kind, page_id, alert.metric, *where, alert.summary)
                add(Metric.PAGE_VALUE, alert.value, name, kind, page_id)
                add(Metric.PAGE_EXPECTED, alert.expected, name, kind, page_id)

    def _add_versions(self, agent: Agent) -> None:
        records = agent[VersionRecords].records
        # By name, since versions with commas in their parts can share one.
        rates: dict[str, Estimate] = {}
        for version in agent[Traffic].live():
            if (
                version in records
                and (found := of_version(agent, records[version])).verdicts >= LEAST_VERSION_VERDICTS
            ):
                rates[format_version(version) or "unnamed"] = found
        for name, found in list(rates.items())[-MAX_VERSIONS:]:
            self.add(Metric.VERSION_SUCCESS_RATIO, found.rate, agent.name, name)
            self.add(Metric.VERSION_VERDICTS, found.verdicts, agent.name, name)

    def _add_scores(self, agent: Agent, now: float) -> None:
        for name, windows in score_windows(agent, now).items():
            self.add(Metric.BASELINE_SCORE_MEAN, baseline_mean(agent, name), agent.name, name)
            for window, values in list(windows.items())[-MAX_SCORE_WINDOWS:]:
                if values.n > 0:
                    self.add(Metric.SCORE_MEAN, values.total / values.n, agent.name, name, window)
                    self.add(Metric.SCORE_VALUES, values.n, agent.name, name, window)

    def _add_windows(self, agent: Agent, now: float) -> None:
        by_window = tallies(agent, now)
        for window, found in estimates(agent, by_window).items():
            self.add(Metric.SUCCESS_RATIO, found.rate, agent.name, window)
            self.add(Metric.WINDOW_VERDICTS, found.verdicts, agent.name, window)
            self.add(Metric.JUDGED_RATIO, found.judged_share, agent.name, window)
            self.add(Metric.CRASH_RATIO, found.crash_rate, agent.name, window)
        last = by_window[last_window(agent)]
        for metric, total, count in (
            (Metric.MEAN_DURATION_SECONDS, last.duration_s, last.timed),
            (Metric.MEAN_TOKENS, last.tokens, last.with_tokens),
            (Metric.MEAN_COST_USD, last.cost_usd, last.costed),
            (Metric.MEAN_QUALITY, last.quality, last.graded),
        ):
            self.add(metric, total / count if count else None, agent.name)

    def _add_calls(self, name: str, logs: CallLogs) -> None:
        self.add(Metric.UNPRODUCTIVE_CALLS, logs.unproductive, name)
        self.add(Metric.EFFICIENCY_RATIO, logs.efficiency(), name)
        for sequence, found in logs.found.items():
            self.add(Metric.SEQUENCES, found.count, name, sequence)
            if sequence in WASTEFUL:
                self.add(Metric.WASTED_TOKENS, found.tokens or None, name, sequence)

    def _add_improvements(self, agent: Agent, now: float) -> None:
        advisor, rules = agent[Advisor], agent.rules.improvements
        self.add(Metric.HEALTH_SCORE, health(agent, advisor.evidence.as_of(now, rules)).score, agent.name)
        for kind, count in Counter(key[0] for key, shown in advisor.shown.items() if not shown.done).items():
            self.add(Metric.OPEN_IMPROVEMENTS, count, agent.name, kind)
        for kind, count in advisor.attempts.counts.items():
            self.add(Metric.IMPROVEMENTS_DONE, count, agent.name, kind)
            self.add(
                Metric.IMPROVEMENT_EFFECTIVENESS_RATIO, advisor.attempts.effectiveness(kind), agent.name, kind
            )

    def _add_features(self, agent: Agent, now: float) -> None:
        for feature in agent.processors("on_metrics"):
            families, seen = families_of(feature.metrics), set()
            try:
                for count, (name, value, *labels) in enumerate(feature.on_metrics(agent, now)):
                    if count == MAX_FEATURE_SERIES:
                        self._cut[feature.name, "over_cap"] += 1
                        break
                    # One series twice, or a label that is not UTF-8, would spoil the whole scrape.
                    texts = [
                        str(text)[:MAX_FEATURE_LABEL].encode(errors="replace").decode() for text in labels
                    ]
                    if (name, *texts) not in seen:
                        seen.add((name, *texts))
                        self.add(families[name], value, agent.name, *texts)
            except Exception as error:
                self._cut[feature.name, type(error).__name__] += 1

    def add_agent(self, agent: Agent, now: float) -> None:
        if agent.standing.retired:
            return
        add, name, totals = self.add, agent.name, agent[Totals]
        add(Metric.AGENT_INFO, 1, name, derived_id(name))
        self._add_windows(agent, now)
        self._add_versions(agent)
        for metric, value, *labels in (
            dimensions.samples(agent, self._settings) if self._settings.dimensions else ()
        ):
            add(metric, value, name, *labels)
        watched = is_watched(agent, verdict_measure(agent), now)
        self._add_alerts(agent, watched=watched)
        self._add_improvements(agent, now)
        add(Metric.WATCHED, watched, name)
        standing = status(agent, now)
        add(Metric.STATUS, 1, name, "critical" if agent.key in self._members else standing)
        if standing in ("blind", "silent"):
            add(Metric.UNSEEN, 1, name, standing)
        add(Metric.LAST_EVENT_TIMESTAMP_SECONDS, agent.standing.newest, name)
        self._add_features(agent, now)
        if (baseline := agent[Baselines].current) is not None:
            add(Metric.BASELINE_SUCCESS_RATIO, usable_rate(agent), name, baseline.origin)
        self._add_scores(agent, now)
        add(Metric.UNMATCHED_FEEDBACK, unmatched_feedback(agent, now) or None, name)
        add(Metric.OUTCOMES, totals.tally.outcomes, name)
        add(Metric.TOKENS, totals.tally.tokens if totals.tally.with_tokens else None, name)
        add(Metric.COST_USD, totals.tally.cost_usd if totals.tally.costed else None, name)
        if totals.tool_calls:
            add(Metric.TOOL_CALLS, totals.tool_calls, name)
            add(Metric.TOOL_ERRORS, totals.tool_errors, name)
            self._add_calls(name, agent[CallLogs])
        add(Metric.LESSONS, sum(not entry.retired for entry in agent[Curator].entries.values()) or None, name)
        for (kind, measure), seen in agent[Signals].seen.items():
            add(Metric.SIGNALS, seen.total, name, kind, measure)
        for what, count in agent.standing.overflow.items():
            add(Metric.OVERFLOW, count, name, what)
