"""The time that a replay reports as of: its newest event's, unless that event's clock is fast.

A file does not say when its events arrived, so a fast clock looks much like an agent that went on while the
rest stopped. What tells them apart is a hole in the agent's record: it starts late, or leaps, by about its
lead, or it was not there at all when the rest ended. Either way the report names the agent.
"""

from collections.abc import Sequence

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.views.watching import SILENT_AFTER_AT_LEAST, silent_from
from trackrecord.schemas.times import format_span, format_time
from trackrecord.schemas.wording import listed

MAX_AHEAD = 20
"""The most agents whose clocks are doubted, and the most that a note names."""
_TOLERANCE = 0.1
_USUAL_GAPS = 3


def _newest(agent: Agent) -> float:
    return agent.standing.newest or 0.0


def _future_times(agent: Agent) -> int:
    return agent.standing.overflow.get("future_times", 0)


def _oldest(agent: Agent) -> float:
    oldest = agent[Totals].oldest
    return _newest(agent) if oldest is None else oldest


def _has_a_hole(agent: Agent, start: float, end: float) -> bool:
    """Whether a hole in its record explains its lead over agents that ran from `start` to `end`."""
    lead = _newest(agent) - end
    times = np.unique(np.append(RunTable(agent[Runs]).column("time"), _newest(agent)))
    gaps = np.diff(times)
    slack = max(_TOLERANCE * lead, _USUAL_GAPS * float(np.median(gaps)) if len(gaps) else 0.0)
    # A slack as wide as the lead would explain anything.
    slack = min(slack, lead / 2)
    if _oldest(agent) > end or abs(_oldest(agent) - start - lead) <= slack:
        return True
    if not len(gaps):
        return False
    at = int(gaps.argmax())
    # A pause that it often makes, as each night, is no leap.
    if gaps[at] <= _USUAL_GAPS * np.delete(gaps, at).max(initial=0.0):
        return False
    spans_the_end = times[at] <= end + SILENT_AFTER_AT_LEAST < times[at + 1]
    return bool(spans_the_end or (times[at] <= end and abs(gaps[at] - lead) <= slack))


def _runs_past(agent: Agent, now: float) -> bool:
    """Its times went on into the future, where they were cut off, so its lead says nothing."""
    return _future_times(agent) > 1 and _newest(agent) > now - SILENT_AFTER_AT_LEAST


def _names(agents: Sequence[Agent]) -> str:
    return listed(sorted(agent.name for agent in agents), MAX_AHEAD)


def _fast(agent: Agent, end: float) -> str:
    return (
        f"the clock of {agent.name} seems fast: its last event is {format_span(_newest(agent) - end)} after "
        f"the other agents' last, so they are shown as of {format_time(end)}. If that clock is right, "
        "they have been silent since"
    )


def _went_on(ahead: Sequence[Agent], end: float) -> list[str]:
    note = (
        f"only {_names(ahead)} went on after {format_time(end)}. If that is the work of a fast clock, "
        "the agents that stopped then are not silent"
    )
    return [note] if ahead else []


def _as_of(agents: Sequence[Agent], newest: float, now: float) -> tuple[float, list[str]]:
    ranked = sorted(agents, key=_newest, reverse=True)
    most = min(MAX_AHEAD, len(ranked) - 1)
    if most < 1 or newest - _newest(ranked[most]) <= SILENT_AFTER_AT_LEAST:
        return newest, []
    limits = [silent_from(agent) for agent in ranked]
    went_on, stop = 0, 0.0
    for count in range(most, 0, -1):
        ahead, end = ranked[:count], _newest(ranked[count])
        if _newest(ahead[-1]) - end <= SILENT_AFTER_AT_LEAST:
            continue
        # Those that only the agents ahead would make silent. They must outnumber the doubted clocks.
        stopped = [
            a for a, limit in zip(ranked[count:], limits[count:], strict=True) if end <= limit < newest
        ]
        doubted = [agent for agent in ahead if not _runs_past(agent, now)]
        if not stopped or (len(stopped) <= len(doubted) and not went_on):
            continue
        start = float(np.median([_oldest(agent) for agent in stopped]))
        if all(_has_a_hole(agent, start, end) for agent in doubted):
            return end, [*(_fast(agent, end) for agent in ahead), *_went_on(ranked[count:went_on], stop)]
        if not went_on:
            went_on, stop = count, end
    return newest, _went_on(ranked[:went_on], stop)


def replay_time(agents: Sequence[Agent], newest: float, now: float) -> tuple[float, list[str]]:
    """The time, and notes that name each doubted clock. `newest` leaves out times beyond `now`."""
    # An agent with only such times was given `now`, which moves no other agent's clock.
    timed = [agent for agent in agents if agent.standing.newest is not None and _newest(agent) <= newest]
    as_of, notes = _as_of(timed, newest, now)
    if beyond := [agent for agent in agents if _future_times(agent)]:
        notes.append(
            f"the clock of {_names(beyond)} is fast: times in the future were replaced, "
            f"{sum(map(_future_times, beyond)):,} in all"
        )
    return as_of, notes
