"""What a `pattern_update` of the kind `sequence` holds under `pattern`."""

from typing import Literal

from trackrecord.schemas.patterns import Described


class Sequence(Described):
    """A `sequence` of tool calls: a named one, or one learned from the agent's outcomes."""

    name: str
    """Such as `stuck_loop`; for a learned one, its tools with arrows between."""
    effect: Literal["productive", "wasteful", "success", "failure"]
    """A learned one goes with `success` or with `failure`."""
    description: str
    """Its shape, in words."""
    frequency: int
    """How often a named one was found; in how many recent runs a learned one was."""
    tokens: float | None = None
    """What it has taken, or wasted, in all."""
    estimated: bool = False
    """Some of those tokens are estimates, because the calls reported none."""
    success_rate: float | None = None
    """Of the runs that have a learned one."""
    other_runs_rate: float | None = None
    """Of the runs that do not."""
    examples: list[str] = []
    """Recent runs."""
    recommendation: str
    """One sentence."""
