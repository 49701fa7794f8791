"""The figures of an agent's windows. Where there is no data there is no figure."""

from fractions import Fraction
from statistics import quantiles
from typing import Any

from msgspec.structs import replace

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.measures import JUDGED, SUCCESS
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tally import Tally
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.record.version_records import VersionRecord
from trackrecord.processors.record.windows import Windows
from trackrecord.processors.views.estimates import Estimate, estimate
from trackrecord.processors.views.estimates import wilson as wilson
from trackrecord.schemas.times import span_seconds

ENOUGH_VERDICTS = 50


def percentile(ordered: list[float], share: float) -> float | None:
    """With linear interpolation between the two nearest values."""
    if len(ordered) < 2:
        return ordered[0] if ordered else None
    place, parts = Fraction(share).limit_denominator(1_000).as_integer_ratio()
    return [ordered[0], *quantiles(ordered, n=parts, method="inclusive"), ordered[-1]][place]


def duration_figures(ordered: list[float]) -> dict[str, float | None]:
    return {"median_duration_s": percentile(ordered, 0.5), "p95_duration_s": percentile(ordered, 0.95)}


def success_rate(tally: Tally) -> float | None:
    verdicts = tally.successes + tally.failures
    return tally.successes / verdicts if verdicts else None


def last_window(agent: Agent) -> str:
    return f"last_{agent.rules.last_outcomes}"


def tallies(agent: Agent, now: float) -> dict[str, Tally]:
    windows = agent[Windows]
    return {span: windows.over(span, now) for span in agent.rules.windows} | {
        last_window(agent): windows.over_latest()
    }


def estimates(agent: Agent, by_window: dict[str, Tally]) -> dict[str, Estimate]:
    if agent[Runs].is_sampled:
        by_window = by_window | {last_window(agent): agent[Windows].verdicts_of_latest()[0]}
    return {name: estimate(agent, tally) for name, tally in by_window.items()}


def overall(agent: Agent) -> Estimate:
    totals = agent[Totals]
    return estimate(agent, replace(totals.tally, assumed=totals.assumed))


def lately(agent: Agent, now: float) -> tuple[str, Estimate]:
    """Its last outcomes; or, where a judge has seen too few of those, the shortest window with enough."""
    windows, name = agent[Windows], last_window(agent)
    if not agent[Runs].is_sampled:
        verdicts = [row[2] for row in windows.latest]
        return name, estimate(agent, Tally(len(verdicts), verdicts.count(True), verdicts.count(False)))
    best = estimate(agent, windows.verdicts_of_latest()[0])
    for span in sorted(agent.rules.windows, key=span_seconds):
        if best.verdicts >= ENOUGH_VERDICTS:
            break
        if (wider := estimate(agent, windows.over(span, now))).verdicts > best.verdicts:
            name, best = span, wider
    return name, best


def of_version(agent: Agent, record: VersionRecord) -> Estimate:
    def counted(name: str) -> tuple[int, int]:
        parts = [part for p in (record.seen, record.corrections) for part in p.get(name, {}).values()]
        return sum(part.n for part in parts), round(sum(part.total for part in parts))

    n, good = counted(SUCCESS.name)
    if not agent[Runs].is_sampled:
        return estimate(agent, Tally(n, good, n - good))
    judged, passed = counted(JUDGED.name)
    successes, rejected = good - (judged - passed), judged - passed
    # The record cannot tell a crash from a failure before the sampling, and the rate need not.
    crashed = n - good if good == record.sampled_finished else 0
    tally = Tally(n, successes, n - successes, crashed=crashed, passed=passed, rejected=rejected)
    return estimate(agent, replace(tally, assumed=record.sampled_finished - judged))


def window_figures(agent: Agent, now: float) -> dict[str, dict[str, Any]]:
    by_window = tallies(agent, now)
    figures = {name: _figures(by_window[name], rate) for name, rate in estimates(agent, by_window).items()}
    figures[last_window(agent)] |= duration_figures(agent[Windows].latest_durations())
    return figures


def _figures(tally: Tally, rate: Estimate) -> dict[str, Any]:
    return {
        "outcomes": tally.outcomes,
        "successes": tally.successes,
        "failures": tally.failures,
        **rate.figures(),
        "mean_duration_s": tally.duration_s / tally.timed if tally.timed else None,
        "mean_tokens": tally.tokens / tally.with_tokens if tally.with_tokens else None,
        "mean_cost_usd": tally.cost_usd / tally.costed if tally.costed else None,
        "mean_quality": tally.quality / tally.graded if tally.graded else None,
    }
