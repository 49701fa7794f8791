"""All partitions' state at one moment: what a replay, a follower and a worker's metrics each read from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from trackrecord.processors.engine import Agent
from trackrecord.processors.engine.partition_records import Counts
from trackrecord.processors.engine.refusing import MAX_STRANGERS
from trackrecord.processors.partition import Partition
from trackrecord.processors.traces.assembler import Assembler
from trackrecord.processors.traces.runless import OTHERS, Runless
from trackrecord.schemas.entries import FLEET_KEY, is_agent
from trackrecord.schemas.wording import counted

_SERVICES_SHOWN = 10
_LEAST_OF_A_STRANGER = 5


class UnknownError(LookupError):
    """Its message names the agent, alert, lesson or version that was asked about and is not known."""


def _about_runless(service: str, came: Runless) -> str:
    counts = {"span": came.spans, "model call": came.model_calls, "tool call": came.tool_calls}
    spans, *calls = (counted(count, what) for what, count in counts.items() if count)
    among = f", with {' and '.join(calls)}," if calls else ""
    kinds = f"; their kinds: {', '.join(came.kinds)}" if came.kinds else ""
    return f"{spans} of {service or 'other services'}{among} gave no run, for lack of an agent's span{kinds}"


@dataclass
class Fleet:
    partitions: Mapping[int, Partition]
    now: float
    """Live, the wall time; in a replay, the newest event's time."""
    live: bool
    warnings: list[str] = field(default_factory=list)
    """Why it may not be up to date."""
    clocks: list[str] = field(default_factory=list)
    """In a replay, notes on the agents whose clocks seem fast. Their times do not move `now`."""

    def agents(self) -> list[Agent]:
        found = [a for p in self.partitions.values() for a in p.agents.values() if is_agent(a.key)]
        return sorted(found, key=lambda agent: agent.name)

    def working(self) -> list[Agent]:
        return [agent for agent in self.agents() if not agent.standing.retired]

    def agent(self, name: str) -> Agent | None:
        """By its name or any earlier one."""
        for partition in self.partitions.values():
            if is_agent(name) and (agent := partition.agents.get(partition.rules.key_of(name))) is not None:
                return agent
        return None

    def itself(self) -> Agent | None:
        """The state that finds fleet incidents."""
        return next((p.agents[FLEET_KEY] for p in self.partitions.values() if FLEET_KEY in p.agents), None)

    def lanes(self) -> list[Agent]:
        """The states that put traces together."""
        return [
            a for p in self.partitions.values() for key, a in p.agents.items() if key and not is_agent(key)
        ]

    def trace_overflow(self) -> Counter[str]:
        return sum((Counter(lane.standing.overflow) for lane in self.lanes()), Counter[str]())

    def traced_runs(self) -> int:
        return sum(lane[Assembler].runs for lane in self.lanes())

    def runless_spans(self) -> list[str]:
        """What came in traces that gave no run, by service. Those that call models or tools are first."""
        services: dict[str, Runless] = {}
        for lane in sorted(self.lanes(), key=lambda lane: lane.key):
            for service, came in lane[Assembler].without_runs.items():
                services.setdefault(service, Runless()).add(came)
        names = sorted(sorted(services.keys() - {OTHERS}), key=lambda n: services[n].weight(), reverse=True)
        for service in names[_SERVICES_SHOWN:]:
            services.setdefault(OTHERS, Runless()).add(services[service])
        shown = [*names[:_SERVICES_SHOWN], *services.keys() & {OTHERS}]
        return [_about_runless(service, services[service]) for service in shown]

    def gaps(self) -> list[str]:
        """What is known to be missing from the counts, and belongs to no one agent."""
        missing = self.trace_overflow()["missing_runs"]
        traces = f"the run's own span never came in {missing:,} traces, which may hide crashes"
        return [traces] * bool(missing) + self.strangers()

    def strangers(self) -> list[str]:
        """A sentence for each name that keeps sending, and of which no event was ever accepted."""
        found = [
            (name, refused)
            for partition in self.partitions.values()
            for name, refused in partition.shared.strangers.items()
            if refused.count >= _LEAST_OF_A_STRANGER and self.agent(name) is None
        ]
        return [
            f"{name} is blind: all {refused.count:,} of its events were {refused.with_cause()}"
            for name, refused in sorted(found, key=lambda each: (-each[1].count, each[0]))[:MAX_STRANGERS]
        ]

    def missing_features(self) -> list[str]:
        return sorted({name for partition in self.partitions.values() for name in partition.lineup.missing})

    def rule_notes(self) -> list[str]:
        """Which of the rules are left out, and why."""
        return sorted({note for partition in self.partitions.values() for note in partition.rule_notes})

    def clock(self, agent: Agent) -> float:
        return agent.clock(self.now) if self.live else max(self.now, agent.standing.newest or self.now)

    def counts(self) -> Counts:
        total = Counts()
        for partition in self.partitions.values():
            counts = partition.shared.counts
            total.accepted += counts.accepted
            total.duplicates += counts.duplicates
            total.rejected += counts.rejected
            total.declined += counts.declined
            total.spans += counts.spans
            total.over_limit += counts.over_limit
            total.dropped_marks += counts.dropped_marks
            total.lost += counts.lost
            for name, errors in counts.processor_errors.items():
                total.processor_errors[name] = total.processor_errors.get(name, 0) + errors
        return total
