"""Which of an agent's own alerts a fleet incident explains, or may be about to."""

from typing import NamedTuple

from trackrecord.processors.detectors.fleet_norms import Burst, Cause, Crowd, agents_of
from trackrecord.processors.engine import Alert
from trackrecord.processors.stats.probability import beyond_chance
from trackrecord.schemas.notices import UNSEEN_KINDS
from trackrecord.schemas.times import parse_time

_SUSPICIOUS = 0.05
_BEGINS_WITHIN = 1_800
_SPEND = ("cost", "tokens")


def names_it(cause: Cause, alert: Alert) -> bool:
    """Whether the alert itself has the incident's tool, value or error."""
    return (
        bool(cause.tool and alert.tool == cause.tool)
        or any(alert.dimensions.get(name) == value for name, value in cause.dimensions)
        or bool(cause.error and alert.error == cause.error and not (cause.tool and alert.tool))
    )


def explains(cause: Cause, joined: float, alert: Alert) -> bool:
    """For the alert of a member whose burst began at `joined`."""
    # Retries in an outage can run up a bill, and whoever set a limit wants to hear of that.
    if alert.kind in UNSEEN_KINDS or (alert.kind == "threshold" and any(s in alert.metric for s in _SPEND)):
        return False
    if names_it(cause, alert):
        return True
    if alert.kind == "tool_errors" or (cause.tool and alert.tool):
        return False
    if cause.dimensions:
        return cause.dimensions[0][0] not in alert.dimensions
    # Runs often outlive a broken tool, so a fall that began at another time has another cause.
    return not (cause.tool and alert.since) or abs(parse_time(alert.since or "") - joined) <= _BEGINS_WITHIN


class Suspects(NamedTuple):
    bursts: list[Burst]
    free: list[Burst]
    """Those of no open incident."""
    crowd: Crowd

    def may_be_forming(self, key: str, alert: Alert) -> bool:
        """Whether more agents than usual are failing with this one's model, tools, values or errors."""
        own = [
            burst for burst in self.bursts if burst.agent == key and alert.tool in (None, burst.summary.tool)
        ]
        causes = [Cause(tool=alert.tool or ""), *(Cause(dimensions=(p,)) for p in alert.dimensions.items())]
        causes += [trait for burst in own for trait in burst.traits]
        causes += [Cause(error=error) for burst in own for error in burst.errors]
        if alert.kind != "tool_errors":
            causes.append(Cause(self.crowd.models.get(key, "")))
        # A member's alert that its incident does not explain has only another incident to wait for.
        is_member = any(burst.agent == key and burst not in self.free for burst in self.bursts)
        others = [burst for burst in (self.free if is_member else self.bursts) if burst.agent != key]
        return any(self._is_suspect(cause, others) for cause in dict.fromkeys(causes) if any(cause))

    def _is_suspect(self, cause: Cause, others: list[Burst]) -> bool:
        crowd = self.crowd
        if (among := crowd.size(cause)) < crowd.least:
            return False
        alike = [b for b in others if cause in b.traits or cause.error in (b.errors if b.is_whole else b.new)]
        rare = [burst for burst in alike if cause.error in burst.rare]
        return any(
            beyond_chance(len(agents_of(bursts)), among - 1, share, _SUSPICIOUS)
            for bursts, share in ((alike, crowd.share(cause)), (rare, crowd.rare_share(rare)))
        )
