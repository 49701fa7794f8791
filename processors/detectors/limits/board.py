"""The meters of an agent or of the fleet, and their alerts.

An alert fires as soon as its meter is past the limit. It resolves when the meter is well back, or has stayed
back for a whole window, so one that hovers at the limit does not flap; and when its values stop coming.
"""

from collections.abc import Callable, Iterable, Iterator
from math import inf

from msgspec import Struct

from trackrecord.processors.detectors.limits import sentences
from trackrecord.processors.detectors.limits.limit import Limit
from trackrecord.processors.detectors.limits.meter import Meter
from trackrecord.processors.engine import Agent, rounded
from trackrecord.schemas.amounts import Part
from trackrecord.schemas.outputs import Reason
from trackrecord.schemas.rules import Rules

_GONE_AFTER = 7 * 86_400
"""A value of `each` that has not come for this long beyond its window is no longer expected."""
_LOOK_AT_LEAST_EVERY = 3_600


def _key(rule_id: str, value: str) -> str:
    return f"{rule_id} {value}"


def _name_of(agent: Agent) -> Callable[[str], str]:
    return agent.rules.name_of if isinstance(agent.rules, Rules) else str


class Board(Struct, omit_defaults=True):
    meters: dict[str, dict[str, Meter]] = {}
    """By the rule's id, and the value of its `each`."""

    def meter(self, agent: Agent, limit: Limit, value: str, now: float) -> Meter:
        meters = self.meters.get(limit.id) or self.meters.setdefault(limit.id, {})
        if (meter := meters.get(value)) is None:
            if len(meters) >= limit.rule.most:
                self._make_room(agent, limit, now)
            meter = meters[value] = Meter(now, now)
        return meter

    def _make_room(self, agent: Agent, limit: Limit, now: float) -> None:
        """A quarter at a time, so that a dimension with thousands of values does not cost this every run."""
        meters, firing = self.meters[limit.id], agent.firing("threshold")
        readings = {value: meter.read(limit, now) for value, meter in meters.items()}
        # Of a floor, the busiest values are those worth keeping.
        sign = -1 if limit.is_floor else 1
        ranked = sorted(meters, key=lambda v: (_key(limit.id, v) in firing, sign * readings[v].nearness))
        for value in ranked[: len(meters) - limit.rule.most * 3 // 4]:
            self.drop(agent, limit, value, "work_not_seen", "is no longer kept")
            if readings[value].n:
                agent.overflowed("threshold_values")

    def add(
        self, agent: Agent, limit: Limit, value: str, bucket: int, part: Part, now: float, by: str = ""
    ) -> None:
        self.meter(agent, limit, value, now).add(limit, bucket, part, now, by)

    def judge(self, agent: Agent, limit: Limit, value: str, now: float) -> bool:
        """Whether its alert is now firing."""
        if (meter := self.meters.get(limit.id, {}).get(value)) is None:
            return False
        reading, key, least = meter.read(limit, now), _key(limit.id, value), limit.rule.least
        if limit.is_total:
            # Under a floor, an empty window counts as soon as a whole one has been watched.
            enough = (least == 1 or reading.n >= least) and not (
                limit.is_floor and now < meter.since + limit.span
            )
        else:
            enough = reading.n >= least
        if key not in agent.firing("threshold"):
            if not (reading.past and enough):
                return False
            fields = sentences.firing(limit, value, meter, now, reading, agent.name, _name_of(agent))
            agent.publish.fire("threshold", limit.rule.measure, key=key, **fields)
        if reading.past:
            meter.back_for, meter.past_at = 0, now
            return True
        stayed = meter.back_for >= reading.n if limit.last else now - meter.past_at >= limit.span
        if not (reading.well_back or stayed):
            return True
        subject = sentences.subject(limit, value, agent.name)
        if reading.n or limit.is_total:
            figure = meter.figure(limit, now, reading)
            now_is = sentences.measured(limit, figure, reading.n)
            summary = f"{subject} {now_is}, no longer {sentences.against(limit)}."
            agent.publish.resolve_key(
                "threshold", key, "recovered", summary, value=rounded(figure), count=reading.n
            )
        else:
            summary = f"{subject} has had no value for {limit.rule.window}."
            agent.publish.resolve_key("threshold", key, "work_not_seen", summary, value=None, count=0)
        return False

    def look(self, agent: Agent, limits: Iterable[Limit], now: float) -> float:
        """Judges what time alone can change. Returns when to look again."""
        again = inf
        for limit in limits:
            for value, meter in list(self.meters.get(limit.id, {}).items()):
                is_expected = limit.is_floor and not limit.rule.each
                if not is_expected and now - meter.heard > limit.span + _GONE_AFTER:
                    self.drop(agent, limit, value, "work_not_seen", "has had no value for over a week")
                elif limit.is_floor or _key(limit.id, value) in agent.firing("threshold"):
                    # For good: late feedback sets an idle agent's clock back, and must not fire it again.
                    meter.expire(limit, now)
                    self.judge(agent, limit, value, now)
                    again = min(again, next_look(limit, now))
        return again

    def firing(self, agent: Agent, limit: Limit) -> Iterator[str]:
        """The values whose alerts fire."""
        keys = (key.partition(" ") for key in agent.firing("threshold"))
        return (value for rule_id, _, value in keys if rule_id == limit.id)

    def drop(self, agent: Agent, limit: Limit, value: str, reason: Reason, why: str) -> None:
        del self.meters[limit.id][value]
        if (key := _key(limit.id, value)) in agent.firing("threshold"):
            summary = f"{sentences.subject(limit, value, agent.name)} {why}."
            agent.publish.resolve_key("threshold", key, reason, summary)

    def watch_afresh(self, limits: Iterable[Limit], now: float) -> bool:
        """What was missed in an outage must not break a floor. Whether anything changed."""
        meters = [m for limit in limits if limit.is_floor for m in self.meters.get(limit.id, {}).values()]
        for meter in meters:
            meter.since = now
        return bool(meters)

    def keep_only(self, agent: Agent, limits: Iterable[Limit], who: str) -> None:
        wanted = [limit.id for limit in limits]
        for rule_id in [rule_id for rule_id in self.meters if rule_id not in wanted]:
            for value in self.meters.pop(rule_id):
                summary = sentences.rule_gone(who)
                agent.publish.resolve_key("threshold", _key(rule_id, value), "settings_changed", summary)


def next_look(limit: Limit, now: float) -> float:
    width = limit.width or _LOOK_AT_LEAST_EVERY
    return (now // width + 1) * width
