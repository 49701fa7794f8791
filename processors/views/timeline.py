"""An agent's success rate and scores over time, with its releases and alerts. No verdict, no point."""

from itertools import pairwise

import numpy as np
from msgspec.structs import asdict

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.alert_log import AlertLog
from trackrecord.processors.record.blocks import BLOCK
from trackrecord.processors.record.measures import EVALS
from trackrecord.processors.record.named_scores import Moments, NamedScores, ScoreRecord
from trackrecord.processors.record.pace import Pace
from trackrecord.processors.record.run_log import recent_runs
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tally import Tally
from trackrecord.processors.record.version_records import VersionRecords
from trackrecord.processors.record.windows import Windows, bucket_width, first_bucket
from trackrecord.processors.views.estimates import Estimate, estimate, mean_interval, moments_of
from trackrecord.processors.views.figures import Figures
from trackrecord.schemas.times import parse_time
from trackrecord.schemas.versions import NO_VERSION, Version, differences, format_version

MAX_POINTS = 160
_WANTED_VERDICTS = 1_000


def pages_of(agent: Agent) -> list[Figures]:
    """Newest first."""
    logged = reversed(agent[AlertLog].by_alert.items())
    return [{"agent": agent.name, "alert_id": alert_id, **asdict(page)} for alert_id, page in logged]


def _point(x: float, found: Estimate) -> list[Figures]:
    if found.rate is None or found.interval is None:
        return []
    rates = {"rate": found.rate, "low": found.interval[0], "high": found.interval[1]}
    return [{"x": x, "verdicts": found.verdicts} | {name: round(value, 4) for name, value in rates.items()}]


def _score_point(agent: Agent, x: float, values: Moments) -> list[Figures]:
    """It has a rate's keys, so that one chart draws both."""
    if values.n <= 0:
        return []
    mean = values.total / values.n
    low, high = mean_interval(agent, values) or (mean, mean)
    return [{"x": x, "verdicts": values.n, "rate": mean, "low": low, "high": high}]


def _releases(firsts: dict[Version, float]) -> list[Figures]:
    ordered = sorted(firsts, key=firsts.__getitem__)
    return [
        {"x": firsts[version], "version": format_version(version), "change": differences(before, version)}
        for before, version in pairwise(ordered)
        if version != NO_VERSION
    ]


def _chart(
    agent: Agent, name: str, axis: str, extent: tuple[float, float], firsts: dict[Version, float]
) -> Figures:
    start, end = extent
    marks = []
    for page in agent[AlertLog].by_alert.values():
        fired: float = page.fired_run
        resolved: float | None = page.resolved_run
        if axis == "time":
            fired, resolved = parse_time(page.fired), parse_time(page.resolved) if page.resolved else None
        if resolved is None or resolved >= start:
            marks.append(
                {"x": fired, "until": resolved}
                | {k: getattr(page, k) for k in ("kind", "severity", "summary", "score")}
            )
    releases = [release for release in _releases(firsts) if start <= release["x"] <= end]
    return {"name": name, "axis": axis, "start": start, "end": end, "releases": releases, "pages": marks}


def _first_times(agent: Agent) -> dict[Version, float]:
    return {version: record.first for version, record in agent[VersionRecords].records.items()}


def _reaching(agent: Agent, pace: Pace | None) -> RunTable:
    """The recent runs; and further back by as much as a judge that is late, or samples, makes necessary."""
    log, count = agent[Runs], recent_runs(agent.rules)
    if pace is not None:
        seen_until = pace.last - pace.lateness
        unseen = BLOCK * sum(block.newest > seen_until for block in log.blocks) if pace.lateness else 0
        count = max(count, int(_WANTED_VERDICTS * pace.usual_gap)) + max(unseen, pace.gap)
    return RunTable(log, min(count, agent.rules.horizons.runs))


def _rolling(
    agent: Agent, now: float, runs: RunTable, known: RunTable
) -> tuple[Figures, RunTable, list[float]]:
    """An empty chart, the `known` runs in order, and their places: by number, if they have no times."""
    if by_time := len(np.unique(known.column("time"))) > max(1, len(known) / 20):
        known, firsts = known.by_time(), _first_times(agent)
    else:
        firsts = dict(zip(runs[::-1].values("version"), map(float, runs.numbers[::-1]), strict=True))
    placed = (known.column("time") if by_time else known.numbers).tolist()
    extent = (placed[0] if placed else 0, now if by_time else agent.standing.outcomes)
    chart = _chart(agent, "runs", "time" if by_time else "run", extent, firsts)
    return chart | {"runs": len(placed)}, known, placed


def _stretches(count: int) -> list[tuple[int, int]]:
    """Where each point's values start and end, among so many."""
    size = min(count, max(10, min(100, count // 20)))
    ends = range(count, size - 1, -(count // MAX_POINTS + 1)) if count else range(0)
    return [(end - size, end) for end in reversed(ends)]


def _over_runs(agent: Agent, now: float, runs: RunTable | None) -> Figures:
    """A rolling rate. For a sampled agent, over stretches with equally many judged runs."""
    log = agent[Runs]
    if runs is None:
        runs = _reaching(agent, log.pace if log.is_sampled else None)
    chart, known, placed = _rolling(agent, now, runs, runs.having("success"))
    success = known.flags("success")
    counts, verdicts = {"successes": success, "failures": ~success}, np.arange(len(known))
    if log.is_sampled:
        assumed, judged = known.flags("assumed"), known.column("judged")
        crashed = known.flags("crashed") & known.flags("sampled")
        counts |= {"assumed": assumed, "crashed": crashed, "passed": judged == 1, "rejected": judged == 0}
        verdicts = np.flatnonzero(~(assumed | crashed))
    sums = {name: np.concatenate([[0], np.cumsum(flags)]) for name, flags in counts.items()}
    edges, points = [0, *(verdicts + 1).tolist()], []
    for start, end in _stretches(len(verdicts)):
        tally = Tally(**{name: int(each[edges[end]] - each[edges[start]]) for name, each in sums.items()})
        points += _point(placed[edges[end] - 1], estimate(agent, tally))
    return chart | {"points": points}


def _over_window(agent: Agent, span: str, now: float, score: ScoreRecord | None = None) -> Figures:
    width, first, points = bucket_width(span), first_bucket(span, now), []
    window = agent[Windows].by_span.get(span)
    buckets = score.by_span.get(span, {}) if score else window.buckets if window else {}
    for number in sorted(number for number in buckets if number >= first):
        x, bucket = min(now, (number + 0.5) * width), buckets[number]
        points += (
            _point(x, estimate(agent, bucket))
            if isinstance(bucket, Tally)
            else _score_point(agent, x, bucket)
        )
    chart = _chart(agent, span, "time", (first * width, now), _first_times(agent))
    return chart | {"runs": sum(point["verdicts"] for point in points), "points": points}


def timelines(agent: Agent, now: float, only: RunTable | None = None) -> list[Figures]:
    """Over its recent runs, then over each window. Or over `only` some runs."""
    runs = _over_runs(agent, now, only)
    spans = agent.rules.windows if runs["axis"] == "time" and only is None else ()
    return [runs, *(_over_window(agent, span, now) for span in spans)]


def score_timelines(agent: Agent, now: float, only: RunTable | None = None) -> dict[str, list[Figures]]:
    """The same for each named score."""
    records, charts = agent[NamedScores].records, {}
    if not records:
        return {}
    runs = (
        max((_reaching(agent, record.pace) for record in records.values()), key=len) if only is None else only
    )
    for name, record in sorted(records.items()):
        chart, known, placed = _rolling(agent, now, runs, runs.having(EVALS + name))
        values, points = known.column(EVALS + name), []
        for start, end in _stretches(len(known)):
            points += _score_point(agent, placed[end - 1], moments_of(values[start:end]))
        spans = agent.rules.windows if chart["axis"] == "time" and only is None else ()
        charts[name] = [chart | {"points": points}, *(_over_window(agent, s, now, record) for s in spans)]
    return charts
