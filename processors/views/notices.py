"""What stands between an alert and the people who should hear of it: silences, and endpoints in trouble."""

from typing import Any

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.deliveries import Deliveries
from trackrecord.processors.record.roster import Roster
from trackrecord.processors.record.silences import ALL, Silences
from trackrecord.processors.views.figures import Figures, present
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.times import format_minute, format_time


def silences(fleet: Fleet) -> list[dict[str, Any]]:
    itself = fleet.itself()
    return [
        {
            "number": silence.number,
            "agent": silence.agent,
            "kind": silence.kind,
            "since": format_time(silence.since),
            "until": format_time(silence.until),
            "by": silence.by or None,
            "note": silence.note or None,
            "summary": str(silence),
        }
        for silence in (itself[Silences].active(fleet.now) if itself else ())
    ]


def silenced(itself: Agent, now: float) -> list[tuple[str, str]]:
    """Each agent and kind once, with the patterns expanded. `ALL` stands for all, never for one so named."""
    active, pairs = itself[Silences].active(now), []
    names = [name for name in itself[Roster].names(itself) if name != ALL] if active else []
    for silence in active:
        is_pattern = silence.agent != ALL and any(sign in silence.agent for sign in "*?[")
        pairs += [
            (name, silence.kind)
            for name in (filter(silence.matches, names) if is_pattern else [silence.agent])
        ]
    return list(dict.fromkeys(pairs))


def undelivered(fleet: Fleet) -> list[str]:
    if (itself := fleet.itself()) is None:
        return []
    deliveries = itself[Deliveries]
    return [
        f"the endpoint {name} has taken no message since {format_minute(trouble.since)}, "
        f"with {trouble.count:,} or more waiting: {trouble.error}"
        for name, trouble in sorted(deliveries.failing.items())
    ] + [
        f"the endpoint {name} has lost messages that it refused for a day, {trouble.count:,} since "
        f"{format_minute(trouble.since)}: {trouble.error}"
        for name, trouble in sorted(deliveries.dropping.items())
    ]


def fleet_standing(fleet: Fleet) -> Figures:
    """What opens an answer: its time, why it may be out of date, and who is not being told."""
    notices = present(clocks=fleet.clocks, silences=silences(fleet), undelivered=undelivered(fleet))
    return {"as_of": format_time(fleet.now), "warnings": fleet.warnings, **notices}
