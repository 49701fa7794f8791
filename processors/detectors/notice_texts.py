"""The alerts that only notices have, and how a notice names many agents."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.engine.publishing import derived_id
from trackrecord.processors.record.roster import fleet_rules
from trackrecord.schemas.entries import FLEET_KEY
from trackrecord.schemas.notices import UNSEEN_KINDS
from trackrecord.schemas.outputs import FLEET, Reason
from trackrecord.schemas.times import format_time

MAX_LINES = 10
MAX_LINE = 400
MAX_MEMBER_CHARACTERS = 60_000
"""Twice this, at six bytes each in JSON, fits one record."""
_MAX_NAMED = 5
_MAX_LISTED = 100


def new_alert(alert_id: str, kind: str, time: float, summary: str, **details: Any) -> Alert:
    plain = {"agent": FLEET, "severity": "warning", "metric": "status", "outcomes_seen": 0}
    return Alert(
        id=derived_id(alert_id, 1),
        revision=1,
        time=format_time(time),
        alert_id=alert_id,
        kind=kind,
        state="firing",
        summary=summary,
        **plain | {"value": None, "expected": None} | details,
    )


def resolved(fired: Alert, time: float, reason: Reason, summary: str) -> Alert:
    revision = fired.revision + 1
    ending = {"state": "resolved", "reason": reason, "summary": summary, "time": format_time(time)}
    return fired.model_copy(
        update={"id": derived_id(fired.alert_id, revision), "revision": revision} | ending
    )


def listed(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    more = f" and {len(ordered) - _MAX_NAMED:,} more" if len(ordered) > _MAX_NAMED else ""
    return ", ".join(ordered[:_MAX_NAMED]) + more


def first_lines(lines: Sequence[str], total: int) -> list[str]:
    shown = [line if len(line) <= MAX_LINE else f"{line[: MAX_LINE - 1]}…" for line in lines[:MAX_LINES]]
    return shown + [f"And {total - len(shown):,} more."] * (total > len(shown))


def together(alerts: Sequence[Alert], now: float) -> Alert:
    """One alert for those of several agents, all of one kind and severity."""
    first, names = alerts[0], sorted({alert.agent for alert in alerts})
    alert_id = derived_id(first.alert_id, "together", now)
    what = f"{len(names):,} agents have {first.kind} alerts"
    shared = {
        name: getattr(first, name)
        for name in ("dimensions", "tool", "error")
        if all(getattr(alert, name) == getattr(first, name) for alert in alerts)
    }
    if names == [FLEET]:
        summary = f"The fleet has {len(alerts):,} {first.kind} alerts."
        return new_alert(alert_id, first.kind, now, summary, severity=first.severity, metric=first.metric)
    if len(names) == 1 and len(alerts) > 1:
        what = f"One agent has {len(alerts):,} {first.kind} alerts"
    elif len(names) == 1:
        what = f"One more agent is {first.kind}, and others that stopped with it may follow"
    elif first.kind in UNSEEN_KINDS:
        what = f"{len(names):,} agents are {first.kind} so far, and a fall in them would not be paged"
    return new_alert(
        alert_id,
        first.kind,
        now,
        f"{what}: {listed(names)}.",
        severity=first.severity,
        metric="agents",
        value=len(names),
        agents=names[:_MAX_LISTED],
        **shared,
    )


def apart(fired: Alert, now: float, total: int, left: Collection[str]) -> Alert:
    """The resolve of what `together` made."""
    summary = f"The {fired.kind} alerts have ended for {total - len(left):,} of {total:,} agents."
    if not fired.agents:
        summary = f"The fleet's {fired.kind} alerts have ended."
    if left:
        summary += f" Those of {listed(left)} go on, and have a message of their own."
    return resolved(fired, now, "recovered", summary).model_copy(update={"value": len(left)})


def with_labels(fleet: Agent, keys: Iterable[str]) -> dict[str, dict[str, str]]:
    """For `Notice.members`."""
    rules, members, size = fleet_rules(fleet), {}, 0
    for name in (rules.name_of(key) for key in keys if key != FLEET_KEY):
        labels = dict(rules.labels)
        for pattern in rules.patterns_for(name):
            labels |= rules.agents[pattern].get("labels", {})
        size += len(name) + sum(len(label) + len(value) + 1 for label, value in labels.items()) + 1
        if size > MAX_MEMBER_CHARACTERS:
            fleet.overflowed("notice_members")
            break
        members[name] = labels
    return members
