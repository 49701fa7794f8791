"""The runs that match a filter, newest first, a page at a time.

A page is named by its first run and by the last run that the agent had when the listing began. So neither new
runs nor late ones move it.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.blocks import LoggedRun
from trackrecord.processors.record.contrasts import traits
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import KINDS, Runs
from trackrecord.processors.record.version_records import VersionRecords
from trackrecord.processors.views.browsing.behind import behind_alert, behind_lesson
from trackrecord.processors.views.browsing.filters import RunFilter, name_of, narrowed, results_of, with_last
from trackrecord.processors.views.figures import Figures, counts_of
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.groups import whole
from trackrecord.schemas.times import format_time

PAGE = 50
MAX_CHOICES = 50
_CHOICES_FROM = 2_000
_JUDGES = sum(1 << KINDS.index(kind) for kind in ("eval", "rating"))


class Cursor(NamedTuple):
    through: int
    time: float = inf
    number: int = 0

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        try:
            through, time, number = text.split("_")
            cursor = cls(int(through), float(time), int(number))
        except ValueError:
            cursor = cls(-1)
        if not (0 <= cursor.through < 2**62 and 0 <= cursor.number < 2**62 and cursor.time >= 0):
            raise ValueError("should be the `page`, `older` or `newer` of an earlier answer")
        return cursor

    def __str__(self) -> str:
        return f"{self.through}_{self.time!r}_{self.number}"


class Matches(NamedTuple):
    """It holds nothing of the log, so it can serve later pages while the fold goes on."""

    through: int
    numbers: NDArray[np.intp]
    times: NDArray[np.float64]
    figures: Figures


def _choices(agent: Agent) -> Figures:
    """For a form: the commonest values of late, and every version that is known."""
    runs = RunTable(agent[Runs], _CHOICES_FROM)
    found: dict[str, dict[str, int]] = {"domain": {}, "task_type": {}, "where": {}}

    def count(column: str, choice: str, values_in: Any) -> None:
        for each, size in counts_of(runs, column):
            for value in filter(None, values_in(each)):
                found[choice][value] = found[choice].get(value, 0) + size

    count("work", "domain", lambda work: work[1:])
    count("work", "task_type", lambda work: work[:1])
    count("dimensions", "where", lambda pairs: map("=".join, pairs))
    versions = dict.fromkeys([*agent[VersionRecords].records, *runs.coded("version")[1]])
    return {"version": [*map(name_of, reversed(versions))][:MAX_CHOICES]} | {
        choice: sorted(sorted(sizes, key=sizes.__getitem__, reverse=True)[:MAX_CHOICES])
        for choice, sizes in found.items()
    }


def matches(fleet: Fleet, agent: Agent, wanted: RunFilter, through: int | None = None) -> Matches:
    """Raises `UnknownError` for a lesson or an alert that the agent does not have."""
    log = agent[Runs]
    through = log.end - 1 if through is None else min(through, log.end - 1)
    runs, sources = with_last(log, wanted.last, wanted.since, through), []
    for find, name in ((behind_lesson, wanted.lesson), (behind_alert, wanted.alert)):
        if name is not None:
            runs, source = find(fleet, agent, runs, name)
            sources.append(source)
    runs = narrowed(agent, runs, wanted)
    results, is_listed = results_of(agent, runs), runs.numbers <= through
    has_result = results[wanted.result] if wanted.result else np.ones(len(runs), bool)
    listed = runs[has_result & is_listed].by_time()[::-1]
    figures = {
        "matching": len(listed),
        "arrived": int((has_result & ~is_listed).sum()),
        "newest": str(Cursor(log.end - 1)),
        "results": {result: int((mask & is_listed).sum()) for result, mask in results.items()},
        **whole(agent, runs[is_listed]).estimate(0).figures(),
        "kept": log.end - log.first,
        "dropped": log.first - 1,
        "behind": [source._asdict() for source in sources],
        "choices": _choices(agent),
    }
    return Matches(through, listed.numbers, listed.column("time"), figures)


def _verdict(log: Runs, number: int, run: LoggedRun) -> str:
    outcome = run.outcome
    if outcome.success is None or outcome.assumed:
        if number >= log.end - log.waiting and outcome.run_id and not run.history and run.success_at < 0:
            return "waiting"
        return "assumed" if outcome.assumed else "none"
    if not outcome.crashed:
        return "judged"
    # The fold counts a complaint with the crashes, since both are seen where no judge looks.
    has_complaint = run.kinds & ~_JUDGES and run.success_at >= 0
    return "complaint" if has_complaint and outcome.status not in ("exception", "timeout") else "crashed"


def rows(agent: Agent, numbers: list[int]) -> list[Figures]:
    log, ordered = agent[Runs], sorted(number for number in numbers if number >= agent[Runs].first)
    found = {}
    for number, run in zip(ordered, log.at(ordered), strict=True):
        outcome = run.outcome
        is_unjudged = outcome.success is None or (outcome.assumed and log.is_sampled)
        found[number] = {
            "number": number,
            "time": format_time(outcome.time),
            "run_id": outcome.run_id or None,
            "task": outcome.task_id or None,
            "session": outcome.session_id or None,
            "result": "unjudged" if is_unjudged else "succeeded" if outcome.success else "failed",
            "verdict": _verdict(log, number, run),
            "status": outcome.status or None,
            "version": name_of(outcome.version),
            "task_type": outcome.work[0] or None,
            "domains": list(outcome.work[1:]),
            "dimensions": dict(outcome.dimensions),
            "duration_s": outcome.duration_s,
            "tokens": outcome.tokens,
            "cost_usd": outcome.cost_usd,
            "quality": outcome.quality,
            "scores": dict(outcome.evals or {}),
            "calls": traits.of_run(agent, number),
        }
    return [found[number] for number in numbers if number in found]


def page(agent: Agent, found: Matches, cursor: Cursor | None = None, limit: int = PAGE) -> Figures:
    _, time, number = cursor or Cursor(found.through)
    start = int(((found.times > time) | ((found.times == time) & (found.numbers > number))).sum())

    def at(place: int) -> str:
        if place <= 0:
            return str(Cursor(found.through))
        return str(Cursor(found.through, float(found.times[place]), int(found.numbers[place])))

    return {
        "agent": agent.name,
        **found.figures,
        "offset": start,
        "page": str(Cursor(found.through, time, number)),
        "newer": at(start - limit) if start else None,
        "older": at(start + limit) if start + limit < len(found.numbers) else None,
        "runs": rows(agent, found.numbers[start : start + limit].tolist()),
    }
