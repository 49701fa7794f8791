"""Two versions of an agent: the gate's answer, and the runs of each side as they were."""

import dataclasses

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.contrasts import ranking
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.views.browsing.breakdown import breakdown, side_figures
from trackrecord.processors.views.browsing.filters import RunFilter, name_of, narrowed
from trackrecord.processors.views.browsing.versions import Pair, known_versions
from trackrecord.processors.views.figures import Figures
from trackrecord.processors.views.gate import Gate
from trackrecord.processors.views.gate.sides import NothingToCompareError, Sides
from trackrecord.processors.views.groups import whole
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.times import format_time, parse_time


def _side(agent: Agent, log: RunTable, own: RunTable, where: Where) -> tuple[RunTable, Figures | None]:
    """The gate's side as a filter, so that a link shows the very runs that are counted."""
    if not own:
        return own, None
    codes, known = own.coded("version")
    versions = tuple(name_of(known[code]) for code in sorted(set(codes.tolist())))
    runs = narrowed(agent, log, RunFilter(version=versions))
    times, all_times = own.column("time"), runs.settled().column("time")
    since = format_time(float(times.min())) if times.min() > all_times.min() else None
    until = format_time(float(times.max())) if times.max() < all_times.max() else None
    span = RunFilter(since=parse_time(since) if since else None, until=parse_time(until) if until else None)
    runs = narrowed(agent, runs, span).where(where)
    runs_filter = {"version": list(versions), "since": since, "until": until}
    return runs, {"runs": runs_filter, **side_figures(whole(agent, runs), 0)}


def comparison(agent: Agent, pair: Pair | None, gate: Gate | None, where: Where) -> Figures:
    found: Figures = {
        "agent": agent.name,
        "versions": known_versions(agent),
        "candidate": pair and name_of(pair.candidate),
        "baseline": pair and pair.baseline and name_of(pair.baseline),
        "gate": gate and dataclasses.asdict(gate),
        "sides": {"baseline": None, "candidate": None},
        "tables": [],
        "contrasts": [],
    }
    if pair is None or gate is None:
        return found
    try:
        sides = Sides(agent, *pair).logged()
    except NothingToCompareError:
        return found
    (before, old), (after, new) = (
        _side(agent, sides.log, side.table or sides.log[:0], where) for side in sides.both()
    )
    found["sides"] = {"baseline": old, "candidate": new}
    if before and after:
        found["tables"] = breakdown(agent, before, after, gate.failing_domains)
        found["contrasts"] = [each.model_dump() for each in ranking.between(agent, before, after)]
    return found
