"""What the scoreboard of a replay prints of the report. The rest takes several times as long to compute."""

from typing import Any

from trackrecord.processors.views import dimensions
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.incidents import incidents_by_agent, membership
from trackrecord.processors.views.limits import levels
from trackrecord.processors.views.report import agent_summary, fleet_totals, report
from trackrecord.processors.views.tools import fleet_tools


def standings(fleet: Fleet) -> dict[str, Any]:
    """A lone agent is shown at length, and gets the whole report."""
    if len(agents := fleet.agents()) < 2:
        return report(fleet)
    split = [agent for agent in fleet.working() if dimensions.has_any(agent)]
    incidents, tools = incidents_by_agent(fleet), fleet_tools(agents)
    return {
        **fleet_totals(fleet, agents),
        "thresholds": levels(fleet),
        "dimensions": dimensions.tables(split, last=dimensions.fleet_reach(split), itself=fleet.itself()),
        "tools": tools if tools["tools"] else None,
        "agents": {
            agent.name: agent_summary(agent, fleet.clock(agent), brief=True)
            | membership(agent, fleet.clock(agent), incidents.get(agent.name, ()))
            for agent in agents
        },
    }
