"""The `fleet_incident` alert: many agents fail together.

Some healthy agents are always in a failure burst by chance. It is an incident when a group has so many that
chance would give them less than once in a million looks. A group shares a model, a tool, a dimension's value
or an error, or is the whole fleet.

The alert is published when it fires and when it resolves. In between, each review amends it in the state.
"""

from statistics import median_high
from typing import Any, ClassVar

from msgspec import convert, field

from trackrecord.processors.detectors.fleet_norms import ANY, Burst, Cause, Crowd, Norms, agents_of
from trackrecord.processors.detectors.incident_causes import TOGETHER, explain, follows
from trackrecord.processors.detectors.incident_groups import groups_of
from trackrecord.processors.detectors.incident_holds import Suspects
from trackrecord.processors.detectors.open_incident import Incident as Incident
from trackrecord.processors.detectors.open_incident import share_out
from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.record.alert_log import AlertLog
from trackrecord.processors.record.roster import fleet_rules
from trackrecord.schemas.entries import Summary
from trackrecord.schemas.outputs import Reason

MAX_AGENTS = 200_000
MAX_INCIDENTS = 16
MAX_LISTED = 100
KIND = "fleet_incident"
_BURSTS_PER_CHANGE = 32
_REVIEW_WITHIN = 5
"""A review reads every burst. So where there are many, it waits for several changes, or this long."""
_AT_ITS_HEIGHT = 0.8
"""Below this share of its peak, who still fails says more of the recovery than of the cause."""


def _key(summary: Summary) -> str:
    return f"{summary.agent}\0{summary.tool}" if summary.tool else summary.agent


def _signs(summary: Summary) -> tuple[object, ...]:
    return summary.model, summary.error, summary.other_errors, summary.dimensions, summary.confined


class Incidents(Processor):
    name: ClassVar[str] = "incidents"
    needs = (AlertLog,)
    alert_kinds = (KIND,)
    state_version = 2

    models: dict[str, str] = {}
    """Each agent's model."""
    users: dict[str, int] = {}
    """Each model's number of agents."""
    failing: dict[str, Summary] = {}
    """By the agent's key, and for a tool's calls by that and the tool."""
    failing_since: dict[str, float] = {}
    open: list[Incident] = []
    stragglers: dict[str, None] = {}
    """Still failing when their incident ended. They count toward no other until they have recovered."""
    norms: Norms = field(default_factory=Norms)
    opened: int = 0
    changes: int = 0
    """Since the last review."""
    grown: bool = False
    """One of those was a new burst, or new signs in one."""
    doubted_since: float | None = None

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        ids = {convert(old, Incident).key: old["alert_id"] for old in state.get("open", ())}
        return state | {"$alerts": ids}

    def on_load(self, agent: Agent) -> None:
        for incident in self.open:
            incident.link(agent.standing, KIND, incident.key)

    def on_summary(self, agent: Agent, summary: Summary) -> None:
        if self.norms.began is None:
            self.norms.began = self.norms.learned_at = agent.now
        key = _key(summary)
        if max(len(self.models), len(self.failing)) >= MAX_AGENTS and not (
            key in self.models or key in self.failing
        ):
            agent.overflowed("agents")
            return
        self.norms.note_uses(agent, summary)
        if not summary.tool:
            self._note_model(summary)
        if summary.failing:
            self._note_burst(agent, key, summary)
        elif key in self.failing:
            if (error := self.failing[key].error) and not self.open and key not in self.stragglers:
                self.norms.note_passing(error)
            self._drop(key)
        elif not self.open:
            return
        self.changes += 1
        if self.changes * _BURSTS_PER_CHANGE >= len(self.failing):
            self._review(agent)
        else:
            agent.wake(agent.now + _REVIEW_WITHIN)

    def _note_model(self, summary: Summary) -> None:
        if (before := self.models.pop(summary.agent, None)) is not None:
            self.users[before] -= 1
            if not self.users[before]:
                del self.users[before]
        if not summary.gone:
            self.models[summary.agent] = summary.model
            self.users[summary.model] = self.users.get(summary.model, 0) + 1

    def _note_burst(self, fleet: Agent, key: str, summary: Summary) -> None:
        before, self.failing[key] = self.failing.get(key), summary
        self.grown |= before is None or _signs(before) != _signs(summary)
        if before is None or (before.confined and not summary.confined):
            self.failing_since[key] = summary.time
        elif key in self.stragglers and summary.unusual and before.error not in ("", summary.error):
            # Another outage has reached it.
            del self.stragglers[key]
        if not summary.tool:
            self.norms.note_burst(fleet.now)
        fleet.wake(summary.time + fleet_rules(fleet).incidents.window)

    def _drop(self, key: str) -> None:
        del self.failing[key], self.failing_since[key]
        self.stragglers.pop(key, None)

    def on_time(self, agent: Agent) -> None:
        window = fleet_rules(agent).incidents.window
        if self.changes:
            self._review(agent)
        expired = [key for key, summary in self.failing.items() if summary.time + window <= agent.now]
        for key in expired:
            self._drop(key)
        if self.failing:
            agent.wake(min(summary.time for summary in self.failing.values()) + window)
        if expired or self.doubted_since is not None:
            self._review(agent, silent=bool(expired))

    def on_end(self, agent: Agent) -> None:
        if self.changes or self.doubted_since is not None:
            self.doubted_since = agent.now - fleet_rules(agent).incidents.cause_wait
            self._review(agent)

    def is_failing(self, summary: Summary) -> bool:
        return _key(summary) in self.failing

    def members(self, incident: Incident) -> list[str]:
        """The keys of the agents that are failing under it now."""
        if incident.members is None:
            return list(dict.fromkeys(each.agent for each in self.failing.values() if incident.covers(each)))
        return incident.members

    def _crowd(self, fleet: Agent) -> Crowd:
        down = {each.model: len(each.members or ()) for each in self.open if each.model}
        least = fleet_rules(fleet).incidents.least_agents
        with_broken_tool = frozenset(key for each in self.open if each.tool for key in each.seen)
        return Crowd(self.models, self.users, self.norms, fleet.now, least, down, with_broken_tool)

    def _bursts(self) -> list[Burst]:
        return [self.norms.burst(key, each, self.failing_since[key]) for key, each in self.failing.items()]

    def _counted(self, bursts: list[Burst]) -> list[Burst]:
        return [burst for burst in bursts if burst.key not in self.stragglers]

    def suspects(self, fleet: Agent) -> Suspects:
        counted = self._counted(self._bursts())
        crowd = self._crowd(fleet)
        return Suspects(counted, self._free(counted, share_out(self.open, counted, crowd)), crowd)

    def _review(self, fleet: Agent, *, silent: bool = False) -> None:
        self.norms.learn(fleet.now, frozen=bool(self.open) or self.doubted_since is not None)
        bursts, crowd = self._bursts(), self._crowd(fleet)
        if any(incident.members is None for incident in self.open):
            # An earlier release kept neither their members nor their starts.
            for incident, its in zip(self.open, share_out(self.open, bursts, crowd), strict=True):
                incident.note_members(its, crowd)
        heard_after = fleet.now - fleet_rules(fleet).incidents.window
        heard = [burst for burst in bursts if burst.summary.time > heard_after]
        if self.grown or self.doubted_since is not None:
            for incident in self.open:
                self._refine(fleet, incident, heard, crowd)
            self._look(fleet, heard, crowd)
        self.changes, self.grown = 0, False
        for incident, its in list(zip(self.open, share_out(self.open, bursts, crowd), strict=True)):
            incident.note_members(its, crowd)
            if incident.is_over(its, crowd):
                self._close(fleet, incident, bursts, crowd, silent=silent)
            else:
                agents = _names(fleet, self.members(incident))
                fleet.publish.amend(incident.alert_id, agents=agents, **incident.count_fields(crowd))
        if not self.open:
            self.norms.count(fleet, self._counted(bursts))

    def _free(self, bursts: list[Burst], shares: list[list[Burst]]) -> list[Burst]:
        taken = {burst.key for its in shares for burst in its}
        return [burst for burst in bursts if burst.key not in taken and burst.key not in self.stragglers]

    def _refine(self, fleet: Agent, incident: Incident, bursts: list[Burst], crowd: Crowd) -> None:
        shares, held = share_out(self.open, bursts, crowd), incident.cause
        others = [(each, its) for each, its in zip(self.open, shares, strict=True) if each is not incident]
        theirs = {
            burst.key
            for each, its in others
            for burst in its
            if each.has(burst, crowd) and (held.error not in burst.new or held.error == each.error)
        }
        own = [
            burst
            for burst in shares[[each is incident for each in self.open].index(True)]
            if burst.key not in theirs or (held.trait != ANY and held.trait in burst.traits)
        ]
        if len(agents_of(own)) < max(crowd.least, _AT_ITS_HEIGHT * incident.peak):
            return
        free = [
            burst for burst in self._free(bursts, shares) if abs(burst.since - incident.since) <= TOGETHER
        ]
        cause, in_doubt = explain(own, free, held, crowd)
        # A doubt is no reason to give up a cause, nor to take one.
        if in_doubt and cause.trait != held.trait:
            return
        if cause != held and not any(self._is_taken(cause, each.cause) for each, _ in others):
            self._blame(fleet, incident, cause, own)

    @staticmethod
    def _blame(fleet: Agent, incident: Incident, cause: Cause, bursts: list[Burst]) -> None:
        incident.blame(cause)
        fleet.publish.amend(incident.alert_id, examples=incident.examples(bursts), **incident.cause_fields())

    def _look(self, fleet: Agent, bursts: list[Burst], crowd: Crowd) -> None:
        """Opens an incident for each group that no open one explains."""
        doubted_since, self.doubted_since = self.doubted_since, None
        if len(bursts) < crowd.least:
            return
        counted = self._counted(bursts)
        for _ in range(MAX_INCIDENTS):
            free = self._free(bursts, share_out(self.open, bursts, crowd))
            for shared, own in groups_of(counted, free, self.open, crowd):
                keys = {burst.key for burst in own}
                cause, in_doubt = explain(own, [b for b in free if b.key not in keys], shared, crowd)
                found = Incident(cause.model, cause.error, 0, cause.tool, cause.dimensions)
                found.since = median_high(burst.since for burst in own)
                [its] = share_out([found], [*own, *(b for b in free if b.key not in keys)], crowd)
                found.note_members(its, crowd)
                if found.peak < crowd.least or self._is_known(fleet, found, its, bursts, crowd):
                    continue
                # Errors and failing tools take a little longer to show than failing runs.
                in_doubt |= cause == ANY and sum(bool(b.new) or not b.is_whole for b in free) > 1
                began = fleet.now if doubted_since is None else doubted_since
                if in_doubt and fleet.now < (until := began + fleet_rules(fleet).incidents.cause_wait):
                    self.doubted_since = began
                    fleet.wake(until)
                    return
                if len(self.open) >= MAX_INCIDENTS:
                    fleet.overflowed("incidents")
                    return
                self._fire(fleet, found, its, crowd)
                break
            else:
                return

    def _is_taken(self, cause: Cause, other: Cause) -> bool:
        is_telling = bool(cause.error) and not (cause.tool or self.norms.is_everyday(cause.error))
        return cause.is_like(other) or (is_telling and cause.error == other.error)

    def _is_known(
        self, fleet: Agent, found: Incident, its: list[Burst], bursts: list[Burst], crowd: Crowd
    ) -> bool:
        """Whether an open incident is the same outage. It then takes the better of the two causes."""
        cause = found.cause
        if any(self._is_taken(cause, incident.cause) for incident in self.open):
            return True
        for incident, theirs in zip(self.open, share_out(self.open, bursts, crowd), strict=True):
            held = incident.cause
            if (cause.tool and held.tool) or (cause.dimensions and held.dimensions):
                continue
            if cause.tool or (held == ANY and cause.dimensions):
                if theirs and follows(theirs, held, found.seen, cause, crowd):
                    if not held.dimensions:
                        self._blame(fleet, incident, cause, its)
                        incident.note_members(its, crowd)
                    return True
            elif held == ANY and 2 * len(found.seen.keys() & incident.seen.keys()) >= found.peak:
                if 3 * found.peak >= incident.peak:
                    self._blame(fleet, incident, cause, its)
                    incident.note_members(its, crowd)
                return True
            elif follows(its, cause, incident.seen, held, crowd):
                return True
        return False

    def _fire(self, fleet: Agent, incident: Incident, bursts: list[Burst], crowd: Crowd) -> None:
        self.opened += 1
        incident.fired_as = str(self.opened)
        fleet.publish.fire(
            KIND,
            "failing_agents",
            key=incident.key,
            severity="critical",
            examples=incident.examples(bursts),
            agents=_names(fleet, self.members(incident)),
            **incident.cause_fields(),
            **incident.count_fields(crowd),
        )
        self.open.append(incident)
        self.on_load(fleet)

    def _close(
        self, fleet: Agent, incident: Incident, bursts: list[Burst], crowd: Crowd, *, silent: bool
    ) -> None:
        self.open = [each for each in self.open if each is not incident]
        self.stragglers |= {
            burst.key: None
            for burst in self._free(bursts, share_out(self.open, bursts, crowd))
            if burst.agent in incident.seen and (not burst.summary.tool or incident.is_signed_by(burst))
        }
        reason: Reason = "work_not_seen" if silent else "recovered"
        fields: dict[str, Any] = incident.count_fields(crowd) | {
            "summary": incident.ending(silent=silent),
            "agents": _names(fleet, list(incident.seen)),
        }
        fleet[AlertLog].note_members(incident.alert_id, [*map(fleet_rules(fleet).name_of, incident.seen)])
        fleet.publish.resolve_key(KIND, incident.key, reason, **fields)


def _names(fleet: Agent, keys: list[str]) -> list[str]:
    return sorted(map(fleet_rules(fleet).name_of, keys))[:MAX_LISTED]
