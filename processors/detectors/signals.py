"""Signals: one value against the agent's values before it. They are information, and never pages.

After 10, 12, 11, 13, 9, a 15 is an anomaly (z = 2.53), and a 17 is also above the moving average's 1.5 × 11.
Every signal is counted; at most one of each kind and metric is published in a quiet period.
"""

from functools import cached_property
from math import dist, fsum, inf, sqrt
from operator import attrgetter
from typing import Any, ClassVar, Literal

from msgspec import Struct, msgpack

from trackrecord.processors.engine import Agent, Processor, rounded
from trackrecord.processors.record.measures import COST, DURATION, QUALITY, TOKENS, Measure
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.exact import CLOSE, as_written
from trackrecord.processors.stats.rolling_zscore import RollingZScore
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.versions import format_version

Kind = Literal["anomaly", "moving_average"]
_MEASURES = (DURATION, TOKENS, COST, QUALITY)
_amounts_of = attrgetter(*(measure.name for measure in _MEASURES))


class Seen(Struct, array_like=True, gc=False):
    total: int = 0
    unpublished: int = 0
    published_at: float | None = None


class _Window:
    __slots__ = ("measure", "screen", "values")

    def __init__(self, measure: Measure, values: list[float]) -> None:
        self.measure, self.values = measure, values
        self.screen: RollingZScore | None = None


def among(count: int) -> str:
    return f" (one of {count} since the last report)" if count > 1 else ""


def _is_anomaly(value: float, earlier: list[float], z: float) -> bool:
    """Exactly, for a value too close to the limit for floats to tell."""
    if earlier.count(earlier[0]) == len(earlier):
        return value != earlier[0]
    exact = [as_written(x) for x in earlier]
    centre = sum(exact) / len(exact)
    variance = sum((x - centre) ** 2 for x in exact) / (len(exact) - 1)
    return (as_written(value) - centre) ** 2 > as_written(z) ** 2 * variance


def _is_above(value: float, earlier: list[float], ratio: float) -> bool:
    return as_written(value) * len(earlier) > as_written(ratio) * sum(map(as_written, earlier))


def _not_in(log: Runs, first: int, windows: dict[str, list[float]]) -> dict[str, list[float]]:
    beyond = {name: len(values) - log.count_reported(name, first) for name, values in windows.items()}
    return {name: windows[name][:count] for name, count in beyond.items() if count > 0}


class Signals(Processor):
    name: ClassVar[str] = "signals"
    alert_kinds = ("anomaly", "moving_average")
    state_version: ClassVar[int] = 2

    evicted: dict[str, list[float]] = {}
    """The start of each window that reaches back beyond the run log, as a rare measure's does."""
    seen: dict[tuple[str, str], Seen] = {}
    """By kind and metric."""

    @cached_property
    def _windows(self) -> list[_Window]:
        def values(name: str) -> list[float]:
            return (self.evicted.get(name, []) + self._log.reported(name, self._size))[-self._size :]

        return [_Window(measure, values(measure.name)) for measure in _MEASURES]

    @property
    def values(self) -> dict[str, list[float]]:
        """Each measure's window."""
        return {window.measure.name: window.values for window in self._windows}

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        stored = Runs.migrate(version, others.get(Runs.name, {}), others)
        log = msgpack.decode(msgpack.encode(stored), type=Runs)
        return state | {"evicted": _not_in(log, log.first, state.get("values", {}))}

    def on_load(self, agent: Agent) -> None:
        rules = agent.rules.signals
        self._log, self._size = agent[Runs], max(rules.anomaly_size, rules.average_size)
        self._limits = rules.anomaly_size, rules.average_size, rules.average_ratio, self._size
        vars(self).pop("_windows", None)

    on_rules = on_load

    def on_evict(self, agent: Agent, first: int) -> None:
        self.evicted = _not_in(self._log, first, self.values)

    def on_recent(self, agent: Agent, outcome: Outcome) -> None:
        size, span, ratio, kept = self._limits
        for window, value in zip(self._windows, _amounts_of(outcome)):  # noqa: B905
            if value is None:
                continue
            values, screen = window.values, window.screen
            if screen is None or not screen.slide(value, values[-size]):
                self._judge_anomaly(agent, outcome, window, value, values[-size:])
            # In sums, not means: `span` times the value against `ratio` times the values before it.
            scaled, earlier = value * span, values[-span:]
            if (
                (margin := scaled - ratio * sum(earlier, 0.0)) >= -CLOSE * scaled
                and value
                and len(earlier) == span
                and (measure := window.measure) is not QUALITY
                and (margin > CLOSE * scaled or _is_above(value, earlier, ratio))
            ):
                self._signal(agent, outcome, "moving_average", measure, earlier, inf)
            values.append(value)
            if len(values) > kept:
                del values[0]

    def _judge_anomaly(
        self, agent: Agent, outcome: Outcome, window: _Window, value: float, earlier: list[float]
    ) -> None:
        rules, n = agent.rules.signals, len(earlier)
        if n < rules.anomaly_least and n < rules.anomaly_size:
            return
        mean, z = fsum(earlier) / n, rules.anomaly_z
        deviation = dist(earlier, (mean,) * n) / sqrt(n - 1)
        if n == rules.anomaly_size:
            screen = window.screen = RollingZScore(n, mean, deviation, z)
            screen.slide(value, earlier[0])
        margin, doubt = abs(value - mean) - z * deviation, CLOSE * (value + mean)
        if margin >= -doubt and (margin > doubt or _is_anomaly(value, earlier, z)):
            self._signal(agent, outcome, "anomaly", window.measure, earlier, deviation)

    def _signal(
        self,
        agent: Agent,
        outcome: Outcome,
        kind: Kind,
        measure: Measure,
        earlier: list[float],
        spread: float,
    ) -> None:
        if not (count := self.count(agent, kind, measure.name)):
            return
        if agent.effects.pages_only:
            agent.publish.serial(kind, measure.name)
            return
        value, n = getattr(outcome, measure.name), len(earlier)
        mean = fsum(earlier) / n
        if kind == "anomaly" and spread > CLOSE * mean:
            how = f"{abs(value - mean) / spread:.1f} deviations {'above' if value > mean else 'below'}"
        else:
            how = f"{value / mean:.1f} times" if kind == "moving_average" and mean else "against"
        example = outcome.run_id or outcome.task_id
        agent.publish.signal(
            kind,
            measure.name,
            outcome.time,
            summary=f"{agent.name}: {measure.noun} was {measure.show(value)}, {how} the mean of "
            f"{measure.show(mean)} over the {n} values before it{among(count)}.",
            value=value,
            expected=rounded(mean),
            count=count,
            examples=[example] if example else [],
            version=format_version(outcome.version) or None,
        )

    def count(self, agent: Agent, kind: str, metric: str) -> int:
        """One more signal, of any processor. Returns how many to publish as one now; 0 in a quiet period."""
        seen = self.seen.get((kind, metric))
        if seen is None:
            seen = self.seen[kind, metric] = Seen()
        seen.total += 1
        seen.unpublished += 1
        if seen.published_at is not None and agent.now < seen.published_at + agent.rules.signals.quiet:
            return 0
        count, seen.unpublished, seen.published_at = seen.unpublished, 0, agent.now
        return count
