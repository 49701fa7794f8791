"""Watches one measure of one agent against its baseline.

An outcome that a firing alert covers counts toward that alert's recovery. Any other feeds the charts.
A further finding about the same version, begun at about the same time, widens the alert instead of firing
another, unless it is about other values of a dimension.
"""

from functools import cached_property
from typing import Any, ClassVar

from trackrecord.processors.detectors.regression import sentences
from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts
from trackrecord.processors.detectors.regression.blame import Finding
from trackrecord.processors.detectors.regression.charts import Charts
from trackrecord.processors.detectors.regression.cusum import Cell
from trackrecord.processors.detectors.regression.firing import FiringAlert
from trackrecord.processors.detectors.regression.measure_watch import Watch
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts
from trackrecord.processors.detectors.regression.mix_learning import MixLearning, in_force
from trackrecord.processors.detectors.regression.noise import Span
from trackrecord.processors.detectors.regression.recovery import Recovery
from trackrecord.processors.engine import Agent, Outcome, Processor
from trackrecord.processors.record.baselines import Baseline, Baselines
from trackrecord.processors.record.measures import MEASURES, Measure, Score
from trackrecord.processors.record.profiles import add_value, size
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.traffic import Traffic
from trackrecord.schemas.outputs import Alert, AlertKind, Severity

MAX_PAGES = 8
_SAME_INCIDENT_OUTCOMES = 500
_SAME_INCIDENT_SECONDS = 86_400
_JUDGED_MEMORY = 100
_BUILT_IN = frozenset(measure.name for measure in MEASURES)


class Watcher(Processor):
    """A processor that alerts when some measures get worse than the baseline's."""

    kind: ClassVar[AlertKind]
    severity: ClassVar[Severity]
    measures: ClassVar[tuple[Measure, ...]]
    needs = (Traffic, Baselines, Runs)
    state_version = 2

    watches: dict[str, Watch] = {}
    has_dimensions: bool = False

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        ids = {
            cls._key(measure, old["fired_run"]): old["alert_id"]
            for measure, watch in state.get("watches", {}).items()
            for old in watch.get("pages", ())
        }
        return state | {"$alerts": ids}

    @classmethod
    def _key(cls, measure: str, fired_run: int) -> str:
        """Of an alert."""
        return f"{cls.name}/{measure}/{fired_run}"

    def watched(self, agent: Agent) -> tuple[Measure, ...]:
        """`measures`, unless the agent's own outcomes call for more."""
        return self.measures

    def _refresh(self, agent: Agent) -> None:
        log = agent[Runs]
        self._watched, self._seen = self.watched(agent), (log.is_sampled, len(log.scores))
        self._outdate()

    def on_load(self, agent: Agent) -> None:
        self._records = agent[Baselines], agent[Runs], agent[Traffic]
        self._refresh(agent)
        for measure, page in self.pages():
            page.link(agent.standing, self.kind, self._key(measure.name, page.fired_run))

    @cached_property
    def _sticks(self) -> dict[str, BaselineCuts | None]:
        """By measure."""
        return {}

    @cached_property
    def _far_from_usable(self) -> dict[str, int]:
        """By measure, how many more values the baseline can take and still be too small."""
        return {}

    def _outdate(self) -> None:
        """Drops the caches, since what they were made from has changed."""
        self._sticks.clear()
        self._far_from_usable.clear()

    def yardstick(self, agent: Agent, baseline: Baseline, measure: Measure) -> BaselineCuts | None:
        if measure.name not in self._sticks:
            self._sticks[measure.name] = self._cuts(agent, baseline, measure, None)
        return self._sticks[measure.name]

    def _cuts(
        self, agent: Agent, baseline: Baseline, measure: Measure, earlier: BaselineCuts | None
    ) -> BaselineCuts | None:
        if earlier is None and not baseline.is_usable(measure, agent.rules.baseline):
            return None
        by_work, filling = baseline.profile.get(measure.name, {}), measure.name in baseline.filling
        kind = MixCuts if self.has_dimensions else BaselineCuts
        stick = kind(by_work, measure, agent.rules.pages, filling=filling, earlier=earlier)
        if isinstance(stick, MixCuts):
            stick.use(in_force(agent, baseline.effects.get(measure.name)))
        return stick

    def on_settled(self, agent: Agent, outcome: Outcome) -> None:
        self.on_late(agent, outcome)
        for measure in self._watched if agent.standing.published.firing else ():
            if (watch := self.watches.get(measure.name)) is not None and watch.pages:
                for page in list(watch.pages):
                    page.end_if_left(agent, outcome, measure)

    def on_history(self, agent: Agent, outcome: Outcome) -> None:
        if outcome.dimensions and not self.has_dimensions:
            self.has_dimensions = True
            self._outdate()

    def on_late(self, agent: Agent, outcome: Outcome) -> None:
        if outcome.dimensions and not self.has_dimensions:
            self.on_history(agent, outcome)
        baselines, log, traffic = self._records
        if baselines.number is None or agent.standing.retired:
            return
        if (log.sampled_from or log.scores) and self._seen != (log.is_sampled, len(log.scores)):
            self._refresh(agent)
        baseline, sticks = baselines.kept[baselines.number], self._sticks
        mixed, filling = traffic.switched_at is not None and traffic.is_mixed(), baseline.filling
        is_own, has_dimensions = baseline.takes(outcome.version), self.has_dimensions
        for measure in self._watched:
            if (value := measure.read(outcome)) is None:
                continue
            value, watch = float(value), self.watches.get(name := measure.name)
            if watch is None:
                watch = self.watches[name] = Watch()
                watch.higher_is_worse = isinstance(measure, Score) and measure.higher_is_worse
            stick = sticks.get(name)
            if stick is None:
                if is_own and self._far_from_usable.get(name):
                    self._far_from_usable[name] -= 1
                    add_value(baseline.profile, measure, outcome.work, value)
                    continue
                stick = self.yardstick(agent, baseline, measure)
            paged = False
            if stick is None:
                if name not in _BUILT_IN:
                    baseline.begin(name, outcome.version)
            else:
                if has_dimensions:
                    stratum = watch.mixed_stratum(agent, baseline, outcome, stick)
                else:
                    stratum = stick.stratum(outcome.work)
                if stratum is None or watch.unjudged:
                    watch.unjudged += ((stratum is None) - watch.unjudged) / _JUDGED_MEMORY
                if stratum is None:
                    pass
                elif watch.pages and watch.cover(agent, outcome, value, stratum, stick):
                    paged = True
                elif finding := watch.charts.take(
                    agent, outcome, value, stratum, stick, mixed=mixed, allow=watch.allowance
                ):
                    self._act_on(agent, watch, stick, finding)
                    paged = True
            if name not in filling:
                continue
            if not (is_own or name in baseline.spanning):
                if watch.learning.hurry(agent, baseline, measure, stick):
                    self._grow(agent, baseline, measure, watch)
            elif paged:
                watch.learning.held.clear()
            elif watch.learning.take(agent, baseline, measure, stick, (outcome.work, value)):
                self._grow(agent, baseline, measure, watch)

    def _grow(self, agent: Agent, baseline: Baseline, measure: Measure, watch: Watch) -> None:
        """The baseline has taken values of this measure, or stopped filling."""
        name, earlier = measure.name, self._sticks.get(measure.name)
        stick = self._sticks[name] = self._cuts(agent, baseline, measure, earlier)
        self._far_from_usable.pop(name, None)
        if stick is None and name in baseline.filling:
            lacking = baseline.usable_from(agent.rules.baseline) - size(baseline.profile, measure)
            self._far_from_usable[name] = lacking - 1
        elif stick and earlier and stick.charts != earlier.charts:
            # A score that passed for a flag has other cuts from now on.
            watch.charts = Charts()
        if watch.mix and name not in baseline.filling:
            watch.mix.due = 0

    def _act_on(self, agent: Agent, watch: Watch, stick: BaselineCuts, finding: Finding) -> None:
        if isinstance(stick, MixCuts) and (finding.domains or finding.dimensions):
            watch.charts.forget_outcomes(finding.cells)
        else:
            watch.charts.forget(finding.version, finding.domains)
        # Verdicts can come in for a version long after it was rolled back.
        if finding.version is None or not agent[Traffic].was_rolled_back(finding.version):
            self._page(agent, watch, stick.measure, finding)

    def _page(self, agent: Agent, watch: Watch, measure: Measure, finding: Finding) -> None:
        chart, baseline = finding.chart, agent[Baselines].current
        assert baseline is not None
        for page in watch.pages:
            same_incident = (
                # People are told by the values that an alert names, so other values need another.
                set(page.dimensions) == set(finding.dimensions)
                and (page.version == finding.version or None in (page.version, finding.version))
                and chart.first_run <= page.fired_run + _SAME_INCIDENT_OUTCOMES
                and chart.since <= page.fired_at + _SAME_INCIDENT_SECONDS
            )
            is_full = len(watch.pages) >= MAX_PAGES and page is watch.pages[-1]
            if same_incident or (is_full and not page.dimensions):
                if not same_incident:
                    agent.overflowed("pages")
                confined = page.domains and finding.domains and len(page.domains) < 16
                page.domains = tuple(dict.fromkeys(page.domains + finding.domains)) if confined else ()
                agent.publish.amend(page.alert_id, domains=[*page.domains])
                page.version = page.version if page.version == finding.version else None
                page.note(
                    f"{'' if finding.domains else 'in the other work, '}{sentences.change(measure, finding)}"
                )
                return
        if len(watch.pages) >= MAX_PAGES:
            # The one alert beyond the cap covers all values, and takes any further finding.
            agent.overflowed("pages")
        since = chart.since
        if finding.version is not None:
            since = max(since, agent[Traffic].versions[finding.version].first_time)
        details = sentences.firing(agent, measure, finding, baseline, since)
        page = FiringAlert(
            version=finding.version,
            domains=finding.domains,
            since=since,
            first_run=chart.first_run,
            fired_at=agent.now,
            fired_run=agent.run_number,
            cells={key: Cell(cell.n, 0, cell.total) for key, cell in finding.cells.items()},
            recovery=Recovery.after(finding.place, finding.sample, finding.inflation),
            dimensions=finding.dimensions if len(watch.pages) < MAX_PAGES else (),
        )
        key = self._key(measure.name, page.fired_run)
        page.link(agent.standing, self.kind, key)
        agent.publish.fire(self.kind, measure.metric, key=key, severity=self.severity, **details)
        watch.pages.append(page)

    def pages(self) -> list[tuple[Measure, FiringAlert]]:
        return [
            (m, page) for m in self._watched if m.name in self.watches for page in self.watches[m.name].pages
        ]

    def on_page(self, agent: Agent, alert: Alert) -> None:
        if alert.state == "resolved" and alert.kind == self.kind:
            for watch in self.watches.values():
                for page in watch.pages:
                    if not page.alert_id:
                        watch.noise.ended(agent, page, alert)
                watch.pages = [page for page in watch.pages if page.alert_id]

    def on_baseline(self, agent: Agent) -> None:
        baseline = agent[Baselines].current
        assert baseline is not None
        for old in self.watches.values():
            if old.mix and old.mix.start > baseline.last_run:
                # A rollback: what was normal in between is not noise to allow for.
                old.noise.leave_out(agent, Span(old.mix.start, agent[Runs].end - 1, is_mild=False))
        self.watches = {
            name: Watch(pages=old.pages, noise=old.noise.under(baseline), higher_is_worse=old.higher_is_worse)
            for name, old in self.watches.items()
        }
        self._outdate()
        self.has_dimensions |= bool(baseline.effects)
        for measure in self._watched if self.has_dimensions else ():
            if isinstance(stick := self.yardstick(agent, baseline, measure), MixCuts):
                reverse = isinstance(measure, Score) and measure.higher_is_worse
                watch = self.watches.setdefault(measure.name, Watch(higher_is_worse=reverse))
                watch.mix = MixLearning(start=agent[Runs].end - 1)
                watch.learn_mix(agent, baseline, stick)
        for measure, page in self.pages():
            version = page.version or agent[Traffic].current
            is_promoted = baseline.origin == "promoted" and version is not None and baseline.takes(version)
            is_promoted &= (baseline.since or 0) <= page.since
            if not page.still_holds(self.yardstick(agent, baseline, measure), is_promoted=is_promoted):
                page.end(agent, measure, "accepted", f"its level is accepted by {baseline.describe()}")

    def on_rules(self, agent: Agent) -> None:
        self._refresh(agent)
        for measure in self._watched:
            watch = self.watches.get(measure.name)
            if watch and isinstance(measure, Score) and watch.higher_is_worse != measure.higher_is_worse:
                for page in list(watch.pages):
                    page.end(agent, measure, "settings_changed", "the settings have reversed what is better")
                del self.watches[measure.name]
                for each in agent[Baselines].kept.values():
                    each.effects.pop(measure.name, None)
        baseline = agent[Baselines].current
        for measure, page in self.pages():
            assert baseline is not None
            if self.yardstick(agent, baseline, measure) is None:
                page.end(agent, measure, "settings_changed", "its baseline is too small for the new settings")
            elif any(name in agent.rules.dimensions.unwatched for name, _ in page.dimensions):
                page.end(agent, measure, "settings_changed", "the settings leave its dimension unwatched")
        for measure in self._watched if self.has_dimensions and baseline else ():
            assert baseline is not None
            watch, stick = self.watches.get(measure.name), self.yardstick(agent, baseline, measure)
            if watch and isinstance(stick, MixCuts):
                watch.charts.fit_to(stick)

    def on_retire(self, agent: Agent) -> None:
        self.watches.clear()
        self._outdate()
