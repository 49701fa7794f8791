"""The open fleet incidents, and what one does to its members' status.

An alert's `agents` has only the first hundred members. These views have them all.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from trackrecord.processors.detectors.incident_holds import explains
from trackrecord.processors.detectors.incidents import Incidents
from trackrecord.processors.detectors.open_incident import Incident
from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.record.roster import fleet_rules
from trackrecord.processors.views import watching
from trackrecord.processors.views.figures import present
from trackrecord.processors.views.fleet import Fleet


class OpenIncident(NamedTuple):
    alert: Alert
    """With the present count and cause."""
    members: list[str]
    """The agents that fail under it now, by name."""


def open_incidents(fleet: Fleet) -> list[OpenIncident]:
    """The oldest first. There are none where the fleet's own state is in a partition held elsewhere."""
    if (itself := fleet.itself()) is None:
        return []
    incidents, firing, name_of = (
        itself[Incidents],
        itself.standing.published.firing,
        fleet_rules(itself).name_of,
    )
    return [
        OpenIncident(
            Alert.model_validate_json(firing[each.alert_id]), sorted(map(name_of, incidents.members(each)))
        )
        for each in incidents.open
    ]


def incidents_by_agent(fleet: Fleet) -> dict[str, list[Alert]]:
    """Each member's incidents, by its name. Call it once for all agents."""
    found: dict[str, list[Alert]] = {}
    for alert, members in open_incidents(fleet):
        for name in members:
            found.setdefault(name, []).append(alert)
    return found


def _explained(fleet: Fleet, incident: Incident, members: list[str]) -> list[str]:
    return [
        alert.alert_id
        for agent in filter(None, map(fleet.agent, members))
        for alert in agent.publish.firing()
        if explains(incident.cause, incident.seen.get(agent.key, incident.since), alert)
    ]


def fleet_alert_figures(fleet: Fleet) -> dict[str, Any]:
    if (itself := fleet.itself()) is None:
        return {"incidents": []}
    others = [alert.model_dump() for alert in itself.publish.firing() if alert.kind != "fleet_incident"]
    incidents = [
        alert.model_dump() | {"members": members, "explains": _explained(fleet, incident, members)}
        for incident, (alert, members) in zip(itself[Incidents].open, open_incidents(fleet), strict=True)
    ]
    return {"incidents": incidents, **present(fleet_alerts=others)}


def status_among(agent: Agent, now: float, incidents: Sequence[Alert]) -> watching.Status:
    """An incident often opens before its members have alerts of their own."""
    return "critical" if incidents and not agent.standing.retired else watching.status(agent, now)


def membership(agent: Agent, now: float, incidents: Sequence[Alert]) -> dict[str, Any]:
    """What replaces the agent's own figures while it is a member of these incidents."""
    if not incidents:
        return {}
    return {"status": status_among(agent, now, incidents), "member_of": [each.alert_id for each in incidents]}
