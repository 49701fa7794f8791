"""The `tool_errors` alert: one of an agent's tools fails more often than it usually does, or takes longer.

A run's calls of one tool are a bunch. Well before the alert, the fleet is told that the tool is in a burst of
failures, so that one tool that breaks in many agents is one incident.
"""

from math import log
from statistics import median
from typing import Any

from trackrecord.processors.detectors.tool_watch import Slowness, Suspects, ToolWatch
from trackrecord.processors.engine import Agent, Call, Metric, Outcome, Processor, Samples, rounded
from trackrecord.processors.engine.call_log import CallLog
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.calls.call_logs import MAX_TOOLS, CallLogs
from trackrecord.processors.record.error_templates import template
from trackrecord.processors.record.measures import amount, percent
from trackrecord.processors.record.tools import Tools
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.stats.rate_watch import Chart, RateWatch
from trackrecord.processors.stats.usual_rate import AFTER_BAD, FIRST, REPEATED
from trackrecord.schemas.entries import Summary
from trackrecord.schemas.outputs import Reason
from trackrecord.schemas.times import format_minute, format_time

KIND = "tool_errors"
ERROR_RATE, DURATION = "tool_error_rate", "tool_duration_s"
"""The metrics of its alerts. An alert's key is its metric, a space and the tool."""

_REMIND_AFTER = 120
_MENDS_IN = 12
_DURATION_MARGIN = 1.5
"""Durations follow the work in hand more than errors do, so they need more evidence."""
_STALE_CUT = 2
_UNSEEN_FOR, _UNSEEN_EVENTS = 86_400, 200
_MAX_EXAMPLES = 5
_NEW_BUNCH = (0, 0)


class ToolErrors(Processor):
    name = "tool_errors"
    needs = (Tools, CallLogs, Traffic, Baselines)
    alert_kinds = (KIND,)
    metrics = (
        Metric(
            "tool_errors_usual_ratio", "gauge", "The share of a tool's calls that usually fail.", ("tool",)
        ),
    )

    watches: dict[str, ToolWatch] = {}
    bunches: dict[str, dict[str, tuple[int, int]]] = {}
    """By open run and tool: the state of the bunch, for errors and for durations."""

    def on_call(self, agent: Agent, call: Call) -> None:
        if agent.history:
            return
        tool = call.tool
        if (watch := self.watches.get(tool) or self._begin(agent, tool)) is not None:
            if call.run_id:
                if (run := self.bunches.get(call.run_id)) is None:
                    run = self.bunches[call.run_id] = {}
                run[tool] = self._weigh(agent, call, watch, run.pop(tool, _NEW_BUNCH))
                if len(run) > MAX_TOOLS:
                    del run[next(iter(run))]
            else:
                self._weigh(agent, call, watch, _NEW_BUNCH)
        if KIND in agent.standing.published.keys:
            self._end_unseen(agent)

    def _begin(self, agent: Agent, tool: str) -> ToolWatch | None:
        records = agent[Tools].records
        if tool not in records:
            return None
        for gone in [name for name in self.watches if name not in records]:
            self._drop(agent, gone, "work_not_seen", "is no longer called")
        return None if tool in agent.rules.tools.ignore else self.watches.setdefault(tool, ToolWatch())

    def _weigh(self, agent: Agent, call: Call, watch: ToolWatch, states: tuple[int, int]) -> tuple[int, int]:
        of_errors, of_durations = states
        opening = FIRST if call.run_id else None
        if call.args and states == _NEW_BUNCH and watch.repeats(call.args, call.ok):
            opening = REPEATED
        if call.ok is not None:
            errors = watch.errors
            stratum = _stratum(errors, None) if opening is None else opening
            of_errors = errors.add(not call.ok, of_errors, stratum, agent.now)
            is_settling = watch.suspects.calls and (errors.rise is not None or not errors.charts)
            if not call.ok or is_settling or watch.failing or watch.told_at is None:
                self._judge_errors(agent, call, watch)
        # A failure is often instant, or a timeout, and has an alert of its own.
        if call.duration_s is not None and call.ok is not False:
            of_durations = self._time(agent, call, call.duration_s, watch, of_durations, opening)
        return of_errors, of_durations

    def _judge_errors(self, agent: Agent, call: Call, watch: ToolWatch) -> None:
        errors, tool, was_failing = watch.errors, call.tool, watch.failing
        if not call.ok:
            watch.suspects.add(call.run_id, template(call.error))
            threshold = log(agent.rules.pages.false_page_every)
            if chart := errors.risen(threshold, agent.rules.tools.least_runs, watch.suspects.related()):
                self._fire_errors(agent, tool, watch, chart)
        elif errors.rise is not None and errors.has_recovered():
            seen = f"{errors.rise.bad_calls:,} of its last {errors.rise.calls:,} calls failed"
            value = rounded(errors.rise.bad_calls / errors.rise.calls)
            _resolve(agent, ERROR_RATE, tool, "recovered", f"has recovered: {seen}", value=value)
            errors.end_rise()
            watch.suspects = Suspects()
        if errors.rise is None and not errors.charts:
            watch.acquit()
        if (rise := errors.rise) is not None:
            # The alert is slow to resolve, and an incident's members should not be.
            watch.failing = rise.calls < _MENDS_IN or (
                3 * rise.bad_calls * rise.all_calls > rise.calls * rise.all_bad_calls
            )
        elif was_failing or not call.ok:
            watch.failing = errors.is_in_burst(was_failing, watch.suspects.related())
        if errors.is_ready and (
            watch.told_at is None
            or watch.failing != was_failing
            or (watch.failing and not call.ok and agent.now - watch.told_at >= _REMIND_AFTER)
        ):
            self._tell(agent, tool, watch, call.run_id)

    @staticmethod
    def _tell(agent: Agent, tool: str, watch: ToolWatch, run_id: str = "") -> None:
        watch.told_at = agent.now
        summary = Summary(agent=agent.key, time=agent.now, tool=tool, failing=watch.failing)
        if watch.failing:
            summary.example, (error, count) = run_id, watch.suspects.commonest()
            if count >= 2:
                summary.error, summary.unusual = error, watch.is_unusual(error)
        agent.effects.handed.append(summary)

    @staticmethod
    def _fire_errors(agent: Agent, tool: str, watch: ToolWatch, chart: Chart) -> None:
        errors = watch.errors
        rate, usual, runs = chart.bad_calls / chart.calls, errors.usual.of_calls(), errors.bad_bunches(chart)
        error = watch.suspects.commonest(runs)[0]
        what = (
            f"failed {chart.bad_calls:,} of {chart.calls:,} calls ({percent(rate)}, usually {percent(usual)})"
        )
        _fire(agent, ERROR_RATE, tool, chart, what, watch.suspects.examples(runs), rate, usual, error)
        errors.begin_rise(chart)

    def _time(
        self, agent: Agent, call: Call, duration: float, watch: ToolWatch, state: int, opening: int | None
    ) -> int:
        slowness = watch.slowness = watch.slowness or Slowness.under(agent.rules.tools)
        if slowness.cut is None:
            slowness.learn(duration, opens_bunch=not state)
            return 1
        slow, rates = duration > slowness.cut, slowness.watch
        state = rates.add(slow, state, _stratum(rates, opening), agent.now)
        if rates.rise is None:
            if not (rates.charts and rates.is_in_burst(was=True)):
                slowness.learn(duration, opens_bunch=False)
                if not slowness.timed % 256 and slowness.fitting_cut() * _STALE_CUT < slowness.cut:
                    # It has become much quicker.
                    slowness.cut, slowness.watch = slowness.fitting_cut(), RateWatch()
            if slow:
                slowness.suspects.add(call.run_id)
                self._judge_duration(agent, call.tool, slowness)
        elif rates.has_recovered():
            value = median(agent[Tools].records[call.tool].durations()[-rates.rise.calls :])
            what = f"is as quick as usual again, with a median of {amount(value)} s"
            _resolve(agent, DURATION, call.tool, "recovered", what, value=rounded(value))
            rates.end_rise()
        return state

    @staticmethod
    def _judge_duration(agent: Agent, tool: str, slowness: Slowness) -> None:
        threshold = _DURATION_MARGIN * log(agent.rules.pages.false_page_every)
        chart = slowness.watch.risen(threshold, 2 * agent.rules.tools.least_runs, slowness.suspects.related())
        if chart is None or 2 * chart.bad_calls <= chart.calls:
            return
        value, usual = median(agent[Tools].records[tool].durations()[-chart.calls :]), slowness.quantile(0.5)
        if value < slowness.rules[0] * usual:
            return
        what = (
            f"took a median of {amount(value)} s over {chart.calls:,} calls (usually about {amount(usual)} s)"
        )
        examples = slowness.suspects.examples(slowness.watch.bad_bunches(chart))
        _fire(agent, DURATION, tool, chart, what, examples, value, usual)
        slowness.watch.begin_rise(chart)

    def on_closed(self, agent: Agent, run_id: str, log: CallLog) -> None:
        self.bunches.pop(run_id, None)

    def on_recent(self, agent: Agent, outcome: Outcome) -> None:
        if not self.watches:
            return
        if outcome.task_id or outcome.session_id:
            for tool in self.bunches.get(outcome.run_id, ()):
                if (watch := self.watches.get(tool)) is not None:
                    if watch.suspects.calls:
                        watch.suspects.label(outcome)
                    if watch.slowness is not None:
                        watch.slowness.suspects.label(outcome)
        if KIND in agent.standing.published.keys:
            self._end_unseen(agent)

    def _end_unseen(self, agent: Agent) -> None:
        """Time alone ends no alert: the agent must have gone on working without the tool."""
        tools = agent[Tools]
        for key in agent.firing(KIND):
            metric, _, tool = key.partition(" ")
            record = tools.records[tool]
            if (
                agent.now - record.last >= _UNSEEN_FOR
                and tools.events(agent) - record.last_event >= _UNSEEN_EVENTS
            ):
                _resolve(agent, metric, tool, "work_not_seen", "is no longer called")
                self._calm(agent, metric, tool)

    def _calm(self, agent: Agent, metric: str, tool: str) -> None:
        watch = self.watches[tool]
        if metric == ERROR_RATE:
            watch.errors.reset()
            watch.suspects = Suspects()
            if watch.failing:
                watch.failing = False
                self._tell(agent, tool, watch)
        elif watch.slowness is not None:
            watch.slowness.watch.reset()

    def _drop(self, agent: Agent, tool: str, reason: Reason, what: str) -> None:
        for metric in (ERROR_RATE, DURATION):
            _resolve(agent, metric, tool, reason, what)
        _tell_gone(agent, tool, self.watches.pop(tool))

    def on_baseline(self, agent: Agent) -> None:
        """Only a promotion from a start accepts a level: promoting a release must not hide an outage."""
        baseline, rollbacks = agent[Baselines].current, agent[Baselines].rolled_back
        if baseline is None or baseline.since is None or (rollbacks and rollbacks[-1][1] == baseline.number):
            return
        for key in agent.firing(KIND):
            metric, _, tool = key.partition(" ")
            _resolve(agent, metric, tool, "accepted", "has a new usual level, which a promotion accepted")
            self._calm(agent, metric, tool)
            if metric == ERROR_RATE:
                self.watches[tool].errors, self.watches[tool].usual_errors = RateWatch(), {}
            else:
                self.watches[tool].slowness = None

    def on_rules(self, agent: Agent) -> None:
        rules = agent.rules.tools
        for tool, watch in list(self.watches.items()):
            if tool in rules.ignore:
                self._drop(agent, tool, "settings_changed", "is now ignored")
            elif watch.slowness and watch.slowness.rules != (rules.slow_ratio, rules.least_slowdown):
                _resolve(agent, DURATION, tool, "settings_changed", "has new limits on its duration")
                slowness = watch.slowness
                slowness.rules, slowness.watch = (rules.slow_ratio, rules.least_slowdown), RateWatch()
                slowness.cut = None if slowness.cut is None else slowness.fitting_cut()

    def on_retire(self, agent: Agent) -> None:
        self.bunches.clear()
        for tool, watch in self.watches.items():
            _tell_gone(agent, tool, watch)
            watch.failing, watch.told_at = False, None
            for metric in (ERROR_RATE, DURATION):
                self._calm(agent, metric, tool)

    def on_metrics(self, agent: Agent, now: float) -> Samples:
        for tool, _ in agent[Tools].exported(agent, now):
            if (watch := self.watches.get(tool)) is not None and watch.errors.is_ready:
                yield "tool_errors_usual_ratio", watch.errors.usual.of_calls(), tool


def _stratum(rates: RateWatch, opening: int | None) -> int:
    """Without a run, a call after a bad one may be its retry."""
    return opening if opening is not None else AFTER_BAD if rates.last_bad else FIRST


def _tell_gone(agent: Agent, tool: str, watch: ToolWatch) -> None:
    if watch.told_at is not None:
        agent.effects.handed.append(Summary(agent=agent.key, time=watch.told_at, tool=tool, gone=True))


def _fire(
    agent: Agent,
    metric: str,
    tool: str,
    chart: Chart,
    what: str,
    examples: list[str],
    value: float,
    usual: float,
    error: str = "",
) -> None:
    # In a file without times all is one instant.
    since = f" since about {format_minute(chart.since)}" if chart.since < agent.now else ""
    mostly = f', most often with "{error}"' if error else ""
    see = f"; see {' and '.join(run[:80] for run in examples[:2])}" if examples else ""
    agent.publish.fire(
        KIND,
        metric,
        key=f"{metric} {tool}",
        summary=f"{agent.name}: the tool {tool} {what}{since}{mostly}{see}.",
        tool=tool,
        error=error or None,
        value=rounded(value),
        expected=rounded(usual),
        count=chart.calls,
        since=format_time(chart.since),
        examples=examples[:_MAX_EXAMPLES],
        version=agent[Traffic].only_live(),
    )


def _resolve(agent: Agent, metric: str, tool: str, reason: Reason, what: str, **details: Any) -> None:
    summary = f"{agent.name}: the tool {tool} {what}."
    agent.publish.resolve_key(KIND, f"{metric} {tool}", reason, summary, **details)
