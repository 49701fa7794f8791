"""The sums of one slice on one day, and what one outcome adds to them."""

from operator import sub

from msgspec.structs import astuple

from trackrecord.processors.stats.accumulator import Accumulator
from trackrecord.schemas.entries import Outcome


class Counts(Accumulator):
    outcomes: int = 0
    n: int = 0
    """Of those, the ones with a verdict."""
    successes: int = 0
    costed: int = 0
    cost_usd: float = 0.0
    timed: int = 0
    duration_s: float = 0.0
    taken_s: float = 0.0
    estimated_s: float = 0.0
    """These two are over the runs that have both a duration and an estimate."""
    assumed: int = 0
    """Of the successes."""
    crashes: int = 0
    pairs: int = 0
    """Of verdicts that share a session or a task."""

    @classmethod
    def of(cls, outcome: Outcome, pairs: int) -> "Counts":
        counts = cls(1, int(outcome.success is not None), int(outcome.success is True), pairs=pairs)
        counts.assumed, counts.crashes = int(is_assumed(outcome)), int(outcome.crashed)
        if outcome.cost_usd is not None:
            counts.costed, counts.cost_usd = 1, outcome.cost_usd
        if outcome.duration_s is not None:
            counts.timed, counts.duration_s = 1, outcome.duration_s
            if outcome.estimated_duration_s is not None:
                counts.taken_s, counts.estimated_s = outcome.duration_s, outcome.estimated_duration_s
        return counts

    def less(self, part: "Counts") -> "Counts":
        return Counts(*map(sub, astuple(self), astuple(part)))


def is_assumed(outcome: Outcome) -> bool:
    """A run that was logged before runs were marked as sampled was counted as a verdict, and stays one."""
    return outcome.assumed and outcome.sampled
