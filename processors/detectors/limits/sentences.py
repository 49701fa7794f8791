"""What a `threshold` alert says, beyond a plain mean."""

from collections.abc import Callable
from typing import Any

from trackrecord.processors.detectors.limits.limit import Limit
from trackrecord.processors.detectors.limits.meter import Meter, Reading
from trackrecord.processors.engine import rounded
from trackrecord.processors.record.measures import amount
from trackrecord.schemas.threshold_rules import COUNTABLE

_NAMED = 5
_STANDS_OUT = 0.1
"""Of the heaviest one's weight."""


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _figure(value: float, limit: float) -> str:
    """With the digits that tell it from the limit."""
    text = amount(value)
    return f"{value:,.8g}" if value != limit and text == amount(limit) else text


def scope(limit: Limit, value: str) -> tuple[str, dict[str, str]]:
    """The version and the dimensions that a meter is confined to."""
    rule = limit.rule
    if rule.each == "version":
        return value, dict(rule.dimensions)
    return rule.version, rule.dimensions | ({rule.each: value} if rule.each else {})


def subject(limit: Limit, value: str, name: str) -> str:
    rule, (version, dimensions) = limit.rule, scope(limit, value)
    who = name if not rule.fleet else "The fleet" if limit.pattern == "*" else f"The agents {limit.pattern}"
    if rule.statistic == "count":
        what = f"the count of {'' if rule.measure in COUNTABLE else 'runs with '}{rule.measure}"
    else:
        what = (
            f"mean {rule.measure}" if rule.statistic == "mean" else f"the {rule.statistic} of {rule.measure}"
        )
    where = [f"{name} {each}" for name, each in dimensions.items()] + [f"version {version}"] * bool(version)
    return f"{who}: {what}{' for ' * bool(where)}{listed(where)}"


def measured(limit: Limit, figure: float, n: int) -> str:
    window = limit.rule.window
    over = f"over the last {n:,} values" if limit.last else f"over {n:,} values in {window}"
    about = "about " * (limit.percentile is not None)
    return f"is {about}{_figure(figure, limit.limit)} {f'in {window}' if limit.is_total else over}"


def against(limit: Limit) -> str:
    return f"{'above' if limit.sign > 0 else 'below'} the limit of {limit.limit:,.12g}"


def _standing_out(blamed: list[tuple[str, float]], limit: Limit) -> list[tuple[str, float]]:
    return [each for each in blamed[:_NAMED] if not limit.is_total or each[1] >= _STANDS_OUT * blamed[0][1]]


def firing(
    limit: Limit,
    value: str,
    meter: Meter,
    now: float,
    reading: Reading,
    name: str,
    name_of: Callable[[str], str],
) -> dict[str, Any]:
    """The alert's fields."""
    figure, (version, dimensions) = meter.figure(limit, now, reading), scope(limit, value)
    summary = f"{subject(limit, value, name)} {measured(limit, figure, reading.n)}, {against(limit)}"
    if (going := sum(part.going for part in meter.parts(limit, now))) > 1e-6 * abs(figure):
        estimated = ", estimated from their tool calls' tokens" * (limit.rule.measure == "cost_usd")
        summary += f"; {amount(going)} of it is from runs that have not ended{estimated}"
    agents = [name_of(key) for key, _ in _standing_out(meter.blamed_agents(limit, now), limit)]
    if agents:
        summary += f"; {listed(agents)} added most"
    runs = _standing_out(meter.blamed_runs(limit, now), limit)
    if runs and limit.rule.statistic == "sum":
        largest = listed([f"{run} ({amount(weight)})" for run, weight in runs])
        summary += f"; the largest {'runs are' if runs[1:] else 'run is'} {largest}"
    elif runs:
        summary += f"; see {listed([run for run, _ in runs[:2]])}"
    return {
        "severity": limit.rule.severity,
        "summary": summary + ".",
        "value": rounded(figure),
        "expected": limit.limit,
        "count": reading.n,
        "examples": [run for run, _ in runs],
        "version": version or None,
        "dimensions": dimensions,
        "agents": agents,
    }


def rule_gone(who: str) -> str:
    return f"{who}: the threshold rule behind this alert was changed or removed."
