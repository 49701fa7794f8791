"""Counts and sums over some outcomes. An absent value counts in no mean."""

from msgspec import Struct

from trackrecord.schemas.entries import Outcome


class Tally(Struct, array_like=True, gc=False):
    outcomes: int = 0
    successes: int = 0
    failures: int = 0
    timed: int = 0
    duration_s: float = 0.0
    with_tokens: int = 0
    tokens: float = 0.0
    costed: int = 0
    cost_usd: float = 0.0
    graded: int = 0
    quality: float = 0.0

    def add(self, outcome: Outcome) -> None:
        self.outcomes += 1
        if outcome.success:
            self.successes += 1
        elif outcome.success is not None:
            self.failures += 1
        if outcome.duration_s is not None:
            self.timed += 1
            self.duration_s += outcome.duration_s
        if outcome.tokens is not None:
            self.with_tokens += 1
            self.tokens += outcome.tokens
        if outcome.cost_usd is not None:
            self.costed += 1
            self.cost_usd += outcome.cost_usd
        if outcome.quality is not None:
            self.graded += 1
            self.quality += outcome.quality

    def amend(self, before: Outcome, after: Outcome) -> None:
        self.successes += (after.success is True) - (before.success is True)
        self.failures += (after.success is False) - (before.success is False)
        self.graded += (after.quality is not None) - (before.quality is not None)
        self.quality += (after.quality or 0.0) - (before.quality or 0.0)
