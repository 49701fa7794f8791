"""The charts that watch one measure: over all versions and each live one; over all work, each domain,
and each frequent value of a dimension.

The false-alert budget is split among them. Each outcome feeds one chart of each sort, so the number of
versions and domains does not multiply it. A scope with every chart at zero takes no room.
"""

from collections.abc import Callable

from msgspec import Struct, field

from trackrecord.processors.detectors.regression.backlog import MAX_VALUES, Backlog
from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts, Scope, Stratum
from trackrecord.processors.detectors.regression.blame import Finding
from trackrecord.processors.detectors.regression.cusum import (
    Cells,
    Chart,
    eased,
    threshold,
    weigh,
)
from trackrecord.processors.detectors.regression.isolation import Scopes, isolate
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts, is_mark
from trackrecord.processors.detectors.regression.noise import Allowance
from trackrecord.processors.detectors.regression.sample import Sample
from trackrecord.processors.engine import Agent, Outcome
from trackrecord.processors.record.traffic import Traffic
from trackrecord.schemas.versions import Version

MAX_SCOPES = 200
# How much rarer than the budget a chart's false crossings must be, by the formula of `threshold`, for a
# chart that is confined to (a version, a domain). The formula is cautious and the charts overlap, so these
# come from simulation. They aim at half the budget; `make bench-alerts` measures the result.
_STRICTNESS = {(False, False): 3.0, (True, False): 18.0, (False, True): 27.0, (True, True): 54.0}
_WHILE_FILLING = 3.0
"""A baseline that still learns turns bad stretches away, so it is a little too good."""
_BEYOND_WAITING = 4.0
"""With this much more evidence than an alert needs, it no longer waits to learn where the fault lies."""
_GIVE_UP_AT = 4.0
"""A chart starts again when its score is this many times its threshold and no alert has fired."""
_RISING = (2.5, 4.0)
"""Of a wide and a narrow chart. In evidence, so that a value whose first runs were lucky learns on."""
_ASK_AGAIN_AT = 1.2
_SURE_BASELINE = 500
_WHEN_SURE = 0.7
"""From that size on, the doubt about the baseline alone would leave two thirds of the budget unused."""
_WHEN_BUNCHED = 0.45
"""Discounted evidence is cautious by itself."""
_LEAST_WHEN_BUNCHED = 0.85
"""Of the threshold. How lucky a bunched baseline may have been is only roughly known, so it eases less."""

Allow = Callable[[Agent, Scope, Chart, BaselineCuts, int], Allowance]


def needed_evidence(stick: BaselineCuts, scope: Scope, drift: float, score: float) -> tuple[float, float]:
    """A chart's threshold, and the evidence that it needs at this score."""
    every = stick.rules.false_page_every * _STRICTNESS[scope[0] is not None, bool(scope[1])]
    if isinstance(stick, MixCuts) and scope[1] in stick.pairs:
        # All dimensions together get as much of the budget as the domains do.
        every *= len(stick.marks)
    every *= _WHILE_FILLING if stick.filling else _WHEN_SURE if stick.size >= _SURE_BASELINE else 1
    full = threshold(drift / stick.inflation, every * max(_WHEN_BUNCHED, 1 / stick.inflation))
    least = full * min(_LEAST_WHEN_BUNCHED, 1 - 1 / stick.inflation**2)
    return full, max(least, eased(full, score / stick.inflation))


class Charts(Struct, omit_defaults=True):
    scopes: Scopes = {}
    backlog: Backlog = field(default_factory=Backlog)

    def take(
        self,
        agent: Agent,
        outcome: Outcome,
        value: float,
        stratum: Stratum,
        stick: BaselineCuts,
        *,
        mixed: bool,
        allow: Allow | None = None,
    ) -> Finding | None:
        """`mixed` if several versions run, so each needs its own charts. `allow` discounts bunches."""
        scopes, cuts, backlog = stratum.scopes, stratum.cuts, self.backlog
        if mixed:
            scopes = [(outcome.version, domain) for _, domain in scopes] + scopes
        if len(backlog.examples) >= MAX_VALUES:
            backlog = self._count_all()
        higher_is_worse = stick.measure.higher_is_worse
        if not (value > stratum.edges[0] if higher_is_worse else value < stratum.edges[1]):
            # Good by every cut, as most values are: no chart begins, and none can cross.
            note = -1
            for scope in scopes:
                if (charts := self.scopes.get(scope)) is None:
                    continue
                is_held = False
                for place, chart in enumerate(charts):
                    if chart is not None:
                        if (score := chart.score + cuts[place].fall) > 0.0:
                            if note < 0:
                                note = backlog.add(outcome.version, stratum.key, value, "")
                            chart.score, is_held = score, True
                            chart.uncounted.append(note)
                        else:
                            charts[place] = None
                if not is_held:
                    del self.scopes[scope]
            return None
        note = backlog.add(outcome.version, stratum.key, value, outcome.run_id or outcome.task_id)
        suspects: list[tuple[Scope, int]] = []
        for scope in scopes:
            charts = self.scopes.get(scope) or self._open(agent, scope, len(cuts))
            for place, cut in enumerate(cuts):
                chart = charts[place]
                if value > cut.beyond if higher_is_worse else value < cut.beyond:
                    if chart is None:
                        chart = charts[place] = Chart(outcome.time, agent.run_number)
                    chart.score = score = chart.score + cut.rise
                    chart.uncounted.append(note + 1)
                    if score >= chart.check_at:
                        suspects.append((scope, place))
                elif chart is not None:
                    if (score := chart.score + cut.fall) > 0.0:
                        chart.score = score
                        chart.uncounted.append(note)
                    else:
                        charts[place] = None
        for scope, place in suspects:
            # It may since have made room for another.
            if scope in self.scopes and (finding := self._confirm(agent, scope, place, stick, allow)):
                return finding
        return None

    def _count_all(self) -> Backlog:
        """Returns the new, empty backlog."""
        self.backlog.count_into([chart for charts in self.scopes.values() for chart in charts if chart])
        self.backlog = Backlog()
        return self.backlog

    def _open(self, agent: Agent, scope: Scope, size: int) -> list[Chart | None]:
        if len(self.scopes) >= MAX_SCOPES:
            traffic = agent[Traffic]
            self.scopes = {s: c for s, c in self.scopes.items() if s[0] is None or traffic.is_live(s[0])}
            if len(self.scopes) >= MAX_SCOPES:
                narrow = [s for s in self.scopes if s != (None, "")]
                del self.scopes[min(narrow, key=lambda s: max(c.score if c else 0 for c in self.scopes[s]))]
                agent.overflowed("charts")
        charts = self.scopes[scope] = [None] * size
        return charts

    def _confirm(
        self, agent: Agent, scope: Scope, place: int, stick: BaselineCuts, allow: Allow | None
    ) -> Finding | None:
        chart, allowance = self.scopes[scope][place], Allowance()
        assert chart is not None
        self.backlog.count_into([chart])
        evidence, drift = weigh(chart.cells, stick, place)
        drift = max(drift, stick.drifts[place])
        full, needed = needed_evidence(stick, scope, drift, chart.score)
        if chart.score > _GIVE_UP_AT * full and not Sample.of(chart.cells, stick, place).is_worse(stick):
            # Too small to matter, bunched or not. These outcomes would only dilute a later change.
            self.scopes[scope][place] = None
            return None
        if evidence >= needed and allow is not None:
            allowance = allow(agent, scope, chart, stick, place)
            stick = stick.allowing(allowance.inflation, allowance.in_baseline)
            full, needed = needed_evidence(stick, scope, drift, chart.score)
            evidence = weigh(chart.cells, stick, place)[0]
            if chart.score < allowance.least_score:
                evidence = min(evidence, needed - (allowance.least_score - chart.score) / stick.inflation)
        last_look = chart.score > _GIVE_UP_AT * max(full * stick.inflation, allowance.least_score / 2)
        if evidence >= needed:
            sample = Sample.of(chart.cells, stick, place)
            if sample.is_brief(stick):
                # Held at the threshold, so that it fires later only if the level lasts.
                chart.score = chart.check_at = full
                return None
            if sample.is_worse(stick):
                answer = allowance.check_mix(stick, needed) if allowance.check_mix else "fell"
                if answer == "mix":
                    self.scopes[scope][place] = None
                    return None
                if answer == "unsure":
                    # Never given up: its outcomes would become the history that the next chart is held to.
                    chart.check_at = _ASK_AGAIN_AT * chart.score
                    return None
                self._count_all()
                finding, is_clear = isolate(self.scopes, chart, stick, agent[Traffic])
                if is_clear or last_look or evidence >= needed + _BEYOND_WAITING:
                    return finding
        if last_look:
            # The baseline is too small to tell.
            self.scopes[scope][place] = None
        # Evidence grows no faster than the score, so there is no need to look sooner.
        chart.check_at = chart.score + min(full, max(0.0, needed - evidence) * 0.7 * stick.inflation)
        return None

    def forget(self, version: Version | None, domains: tuple[str, ...]) -> None:
        """Drops the charts that hold outcomes which an alert now covers."""
        self.scopes = {
            (v, d): charts
            for (v, d), charts in self.scopes.items()
            if (None not in (v, version) and v != version) or (d and domains and d not in domains)
        }

    def forget_outcomes(self, cells: Cells) -> None:
        """Drops each chart that holds such outcomes: the values of two dimensions overlap in any way."""
        self._count_all()
        for charts in self.scopes.values():
            for place, chart in enumerate(charts):
                if chart is not None and not cells.keys().isdisjoint(chart.cells):
                    charts[place] = None

    def rising(self, stick: BaselineCuts) -> dict[str, int]:
        """The first run of each scope's charts that have risen, by its domain or mark."""
        firsts: dict[str, int] = {}
        for (_, part), charts in self.scopes.items():
            for place, chart in enumerate(charts):
                least = _RISING[bool(part)]
                if chart is None or chart.score < least:
                    continue
                self.backlog.count_into([chart])
                if weigh(chart.cells, stick, place)[0] >= least:
                    firsts[part] = min(chart.first_run, firsts.get(part, chart.first_run))
        return firsts

    def fit_to(self, stick: MixCuts) -> None:
        """Its cuts are one more than those without dimensions, and its values come and go."""
        self.scopes = {
            scope: charts + [None] * (len(stick.charts) - len(charts))
            for scope, charts in self.scopes.items()
            if not is_mark(scope[1]) or scope[1] in stick.nameable
        }
