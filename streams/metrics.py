"""Reads the state into the metrics of the catalogue. A figure with no data behind it has no series."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import prometheus_client
from prometheus_client.registry import Collector

from trackrecord.processors.agent import Agent
from trackrecord.processors.baselines import Baselines
from trackrecord.processors.calls.sequences import WASTEFUL
from trackrecord.processors.calls.traces import Traces
from trackrecord.processors.improvements.advisor import Advisor
from trackrecord.processors.incidents import Incidents
from trackrecord.processors.lessons.curator import Curator
from trackrecord.processors.measures import SUCCESS
from trackrecord.processors.profiles import size
from trackrecord.processors.reviews import Reviews
from trackrecord.processors.signals import Signals
from trackrecord.processors.streaks import Streak
from trackrecord.processors.totals import Totals
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.health import health
from trackrecord.processors.views.rates import success_rate, tallies
from trackrecord.processors.views.watching import has_usable_baseline, is_watched, status
from trackrecord.schemas.rules import Rules
from trackrecord.streams.catalogue import Metric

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
    checkpoints: int = 0
    restore_seconds: float = 0.0


class Scrape(Collector):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._families = {m: prometheus_client.Metric(m.family, m.meaning, m.kind) for m in Metric}

    def add(
        self, metric: Metric, value: float | None, *labels: object, extra: dict[str, str] | None = None
    ) -> None:
        if value is not None:
            named = dict(
                zip(metric.labels, map(str, labels), strict=True), prefix=self._prefix, **(extra or {})
            )
            self._families[metric].add_sample(metric.series, named, value)

    def collect(self) -> Iterable[prometheus_client.Metric]:
        yield from (family for family in self._families.values() if family.samples)
        yield from prometheus_client.PROCESS_COLLECTOR.collect()

    def text(self) -> bytes:
        return prometheus_client.generate_latest(self)

    def add_worker(self, fleet: Fleet, vitals: Vitals) -> None:
        add = self.add
        add(Metric.READY, vitals.ready)
        add(Metric.CATCHING_UP, vitals.catching_up)
        add(Metric.INPUT_BACKLOG_RECORDS, vitals.input_backlog)
        add(Metric.FOLD_DELAY_SECONDS, vitals.delay)
        add(Metric.INPUT_TOMBSTONES, vitals.tombstones)
        add(Metric.CHECKPOINTS, vitals.checkpoints)
        add(Metric.RESTORE_SECONDS, vitals.restore_seconds)
        for number, partition in fleet.partitions.items():
            counts = partition.shared.counts
            add(Metric.EVENTS, counts.accepted, number, "accepted")
            add(Metric.EVENTS, counts.duplicates, number, "duplicate")
            add(Metric.EVENTS, counts.rejected, number, "rejected")
            add(Metric.AGENT_LIMIT_REFUSALS, counts.over_limit, number)
            add(Metric.LOST_LEDGER_RECORDS, counts.lost, number)
            add(Metric.AGENTS, partition.agent_count, number)
            add(Metric.LEDGER_BACKLOG_RECORDS, vitals.ledger_backlog.get(number), number)
            for processor, errors in counts.processor_errors.items():
                add(Metric.PROCESSOR_ERRORS, errors, number, processor)
        if (itself := fleet.itself()) is not None:
            self._add_pages(itself, watched=False)
            incidents, rules = itself[Incidents], itself.rules
            assert isinstance(rules, Rules)
            for key in dict.fromkeys(key for each in incidents.open for key in incidents.members(each)):
                add(Metric.INCIDENT_MEMBER, 1, rules.name_of(key))

    def _add_pages(self, agent: Agent, *, watched: bool) -> None:
        active = {("regression", "critical"): 0} if watched else {}
        active |= {(alert.kind, alert.severity): 1 for alert in agent.publish.firing()}
        for (kind, severity), value in active.items():
            self.add(Metric.ALERT_ACTIVE, value, agent.name, kind, severity, extra=agent.rules.labels)

    def _add_calls(self, name: str, traces: Traces) -> None:
        self.add(Metric.UNPRODUCTIVE_CALLS, traces.unproductive, name)
        self.add(Metric.EFFICIENCY_RATIO, traces.efficiency(), name)
        for sequence, found in traces.found.items():
            self.add(Metric.SEQUENCES, found.count, name, sequence)
            if sequence in WASTEFUL:
                self.add(Metric.WASTED_TOKENS, found.tokens or None, name, sequence)

    def _add_improvements(self, agent: Agent, now: float) -> None:
        advisor, rules = agent[Advisor], agent.rules.improvements
        self.add(Metric.HEALTH_SCORE, health(advisor.evidence.as_of(now, rules), rules).score, agent.name)
        for kind, count in Counter(key[0] for key, shown in advisor.shown.items() if not shown.done).items():
            self.add(Metric.OPEN_IMPROVEMENTS, count, agent.name, kind)
        for kind, count in advisor.attempts.counts.items():
            self.add(Metric.IMPROVEMENTS_DONE, count, agent.name, kind)
            self.add(
                Metric.IMPROVEMENT_EFFECTIVENESS_RATIO, advisor.attempts.effectiveness(kind), agent.name, kind
            )

    def add_agent(self, agent: Agent, now: float) -> None:
        if agent.standing.retired:
            return
        add, name, totals = self.add, agent.name, agent[Totals]
        for window, tally in tallies(agent, now).items():
            add(Metric.SUCCESS_RATIO, success_rate(tally), name, window)
            add(Metric.WINDOW_VERDICTS, tally.successes + tally.failures, name, window)
        watched = is_watched(agent, SUCCESS)
        self._add_pages(agent, watched=watched)
        self._add_improvements(agent, now)
        add(Metric.WATCHED, watched, name)
        if (standing := status(agent, now)) in ("blind", "silent"):
            add(Metric.UNSEEN, 1, name, standing)
        add(Metric.LAST_EVENT_TIMESTAMP_SECONDS, agent.standing.newest, name)
        add(Metric.STREAK_TREND, agent[Streak].trend, name)
        if (baseline := agent[Baselines].current) is not None and has_usable_baseline(agent, SUCCESS):
            successes = sum(values.total for values in baseline.profile[SUCCESS.name].values())
            add(
                Metric.BASELINE_SUCCESS_RATIO,
                successes / size(baseline.profile, SUCCESS),
                name,
                baseline.origin,
            )
        expiry = agent.rules.pages.review_expiry
        unanswered = sum(review.state(now, expiry) == "open" for review in agent[Reviews].by_alert.values())
        add(Metric.OPEN_REVIEWS, unanswered or None, name)
        add(Metric.OUTCOMES, totals.tally.outcomes, name)
        add(Metric.TOKENS, totals.tally.tokens if totals.tally.with_tokens else None, name)
        add(Metric.COST_USD, totals.tally.cost_usd if totals.tally.costed else None, name)
        if totals.tool_calls:
            add(Metric.TOOL_CALLS, totals.tool_calls, name)
            add(Metric.TOOL_ERRORS, totals.tool_errors, name)
            self._add_calls(name, agent[Traces])
        add(Metric.LESSONS, sum(not entry.retired for entry in agent[Curator].entries.values()) or None, name)
        for (kind, measure), seen in agent[Signals].seen.items():
            add(Metric.SIGNALS, seen.total, name, kind, measure)
        for what, count in agent.standing.overflow.items():
            add(Metric.OVERFLOW, count, name, what)
