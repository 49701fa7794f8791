"""One firing regression or shift: which outcomes it covers, and how it ends.

It ends when they recover, when traffic returns to an older version, or when a new baseline accepts their
level. If a newer version takes over, that is on probation: the alert ends if it does well, and passes to
it if it does not, so that an agent released every day does not get a new alert every day.
"""

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts, Stratum
from trackrecord.processors.detectors.regression.cusum import MAX_CELLS, Cell, Cells
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts
from trackrecord.processors.detectors.regression.recovery import Recovery
from trackrecord.processors.detectors.regression.sample import Sample
from trackrecord.processors.detectors.regression.sentences import subject, version_name
from trackrecord.processors.engine import Agent, rounded
from trackrecord.processors.engine.standing import Alerting
from trackrecord.processors.record.measures import Measure
from trackrecord.processors.record.traffic import Traffic
from trackrecord.schemas.entries import Dimensions, Outcome, Work
from trackrecord.schemas.outputs import Reason
from trackrecord.schemas.versions import NO_VERSION, Version

MAX_NOTES = 5
_PASSES_PROBATION = 3.0
_FAILS_PROBATION = -4.0
_GIVE_UP_AFTER = 1_000
_VALUE_GONE_FOR, _VALUE_GONE_OUTCOMES = 7 * 86_400, 200
_MUCH_OF_A_BASELINE = 0.25
_NEAR_A_BASELINE = 1.5


class FiringAlert(Alerting, kw_only=True):
    version: Version | None
    domains: tuple[str, ...]
    since: float
    first_run: int
    fired_at: float
    fired_run: int
    cells: Cells
    """The outcomes since the change, to compare with a new baseline."""
    recovery: Recovery
    probation: float = 0.0
    unseen: int = 0
    """The agent's outcomes since the last that this alert covers."""
    notes: list[str] = []
    """What was found after it fired. An alert is published only twice; the report shows these."""
    dimensions: Dimensions = ()
    value_seen: float = 0.0
    """When a run last had its `dimensions`, judged or not."""

    def covers(self, outcome: Outcome, traffic: Traffic) -> bool:
        if self.domains and not any(domain in self.domains for domain in outcome.work[1:]):
            return False
        if self.dimensions:
            matched = sum(pair in self.dimensions for pair in outcome.dimensions)
            if matched < len(dict(self.dimensions)):
                return False
        return self.version in (None, outcome.version) or traffic.succeeds(outcome.version, self.version)

    def note(self, text: str) -> None:
        self.notes = [*self.notes[1 - MAX_NOTES :], text]

    def take(
        self, agent: Agent, outcome: Outcome, value: float, stratum: Stratum, stick: BaselineCuts
    ) -> None:
        """An outcome that it covers, which may end it."""
        self.unseen = 0
        self._remember(stratum.key, value)
        if self.version is not None and outcome.version != self.version:
            self.probation += self.recovery.step(stratum, value, stick) / self.recovery.inflation
            if self.probation <= _FAILS_PROBATION and not agent[Traffic].is_live(self.version):
                self.version, self.probation = outcome.version, 0.0
                self.note(f"it goes on under {version_name(outcome.version)}")
        else:
            self.probation = 0.0
        recovered = self.recovery.take(stratum, value, stick)
        if recovered is None:
            return
        show = stick.measure.show
        self.end(
            agent,
            stick.measure,
            "recovered",
            f"it is back at {show(recovered.mean)} over {recovered.n:,.0f} outcomes, "
            f"against the baseline's {show(recovered.expected)}",
            value=rounded(recovered.mean),
            expected=rounded(recovered.expected),
            count=int(recovered.n),
        )

    def _remember(self, work: Work, value: float) -> None:
        if (NO_VERSION, work) in self.cells or len(self.cells) < 2 * MAX_CELLS:
            cell = self.cells.setdefault((NO_VERSION, work), Cell())
            cell.n += 1
            cell.total += value

    def end_if_left(self, agent: Agent, outcome: Outcome, measure: Measure) -> None:
        """After each of the agent's outcomes: its traffic may have moved away from what the alert covers."""
        traffic = agent[Traffic]
        self.unseen += 1
        if self.dimensions and self.covers(outcome, traffic):
            self.value_seen = agent.now
        if self.version is not None and not traffic.is_live(self.version):
            went_back = not traffic.succeeds(outcome.version, self.version)
            if went_back or self.probation >= _PASSES_PROBATION or self.unseen > _GIVE_UP_AFTER:
                old, new = version_name(self.version), version_name(outcome.version)
                self.end(agent, measure, "version_not_live", f"{old} is no longer live; {new} runs now")
        elif self._work_is_gone(agent.now):
            self.end(
                agent, measure, "work_not_seen", f"none of the last {self.unseen:,} outcomes was such work"
            )

    def _work_is_gone(self, now: float) -> bool:
        # A customer whose runs fail may well leave.
        if self.dimensions and now - max(self.value_seen, self.fired_at) > _VALUE_GONE_FOR:
            return self.unseen > _VALUE_GONE_OUTCOMES
        return bool(self.domains or self.dimensions) and self.unseen > 10 * _GIVE_UP_AFTER

    def still_holds(self, stick: BaselineCuts | None, *, is_promoted: bool = False) -> bool:
        """`is_promoted` if a person has just made these outcomes part of the baseline."""
        if self.dimensions and not (isinstance(stick, MixCuts) and stick.knows(self.dimensions)):
            return False
        if stick is None or not (sample := Sample.of(self.cells, stick, self.recovery.place)).is_worse(stick):
            return False
        # So much of the baseline, and so near its level, they are its own bad hours.
        is_much = is_promoted and stick.measure.is_rate and sample.n >= _MUCH_OF_A_BASELINE * stick.size
        bad = sample.total if stick.measure.higher_is_worse else sample.n - sample.total
        return not (is_much and bad <= _NEAR_A_BASELINE * sample.expected_bad)

    def end(self, agent: Agent, measure: Measure, reason: Reason, why: str, **details: object) -> None:
        summary = (
            f"{agent.name}: the alert on {subject(measure, self.domains, self.dimensions)} is over: {why}."
        )
        agent.publish.resolve(self.alert_id, reason, summary, **details)
