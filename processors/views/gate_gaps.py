"""What a comparison leaves out. A release must not pass on the strength of what was never seen."""

from math import sqrt

from trackrecord.processors.measures import SUCCESS, percent
from trackrecord.processors.profiles import together
from trackrecord.processors.views.gate_sides import Sides
from trackrecord.processors.views.gate_strata import Side, Stratum

_CHANCE_Z = 1.645


def _domains(side: Side) -> set[str]:
    return {domain for work in side.profile.get(SUCCESS.name, {}) for domain in work[1:]}


def _without_verdict(side: Side) -> int:
    return sum(run.success is None for run in side.runs)


class Gaps:
    def __init__(self, sides: Sides, compared: list[Stratum], refused: int) -> None:
        """`refused` counts the agent's records that were no valid events."""
        old, new = (
            together(s.profile.get(SUCCESS.name, {}).values()) for s in (sides.baseline, sides.candidate)
        )
        self.notes: list[str] = []
        self.obstacles: list[str] = []
        """Each rules out a pass."""
        if (left_out := new.n - sum(stratum.candidate.n for stratum in compared)) > 0:
            rate = (new.total - sum(stratum.candidate.total for stratum in compared)) / left_out
            self.notes.append(
                f"{left_out:,} of the candidate's outcomes, at {percent(rate)}, have nothing like "
                "them to be compared with"
            )
            if 2 * left_out >= new.n:
                self.obstacles.append("half or more of the candidate's work is unlike any of the baseline's")
        if 2 * (covered := sum(stratum.baseline.n for stratum in compared)) < old.n:
            self.obstacles.append(
                f"the candidate has done work like only {covered / old.n:.0%} of the baseline's"
            )
        if _domains(sides.candidate) and (untried := _domains(sides.baseline) - _domains(sides.candidate)):
            self.notes.append(f"the candidate has no verdicts in {', '.join(sorted(untried)[:10])}")
        if refused:
            self.notes.append(f"{refused:,} records that may be its runs were refused")
        if unjudged := _without_verdict(sides.candidate):
            self.notes.append(f"{unjudged:,} of the candidate's runs have no verdict")
        self.missing_share = refused / (refused + new.n or 1) + _excess_without_verdict(sides)
        """Of the candidate's runs: those that are missing from its rate, and may well be failures."""


def _excess_without_verdict(sides: Sides) -> float:
    """Beyond the baseline's own share and beyond chance. A frozen record does not tell that share."""
    old, new = len(sides.baseline.runs), len(sides.candidate.runs)
    if not old or not new:
        return 0.0
    before, now = _without_verdict(sides.baseline), _without_verdict(sides.candidate)
    pooled = (before + now) / (old + new)
    return max(0.0, now / new - before / old - _CHANCE_Z * sqrt(pooled * (1 - pooled) * (1 / old + 1 / new)))
