"""The shapes of rates and means, which several answers share."""

from trackrecord.schemas.patterns import Described


class Rated(Described):
    success_rate: float | None
    """Where a judge samples, the share that finished times the judged success."""
    interval: list[float] | None = None
    judged_runs: int | None = None
    """Null, as the next two are, unless a judge samples."""
    judged_share: float | None = None
    """Of the runs that finished."""
    crash_rate: float | None = None


class RatedRuns(Rated):
    outcomes: int


class Mean(Described):
    values: int
    mean: float | None
    interval: list[float] | None


class Score(Mean):
    lower_is_better: bool
    baseline: float | None
    windows: dict[str, Mean]


class ByTask(Described):
    tasks: int
    attempts: int
    success_by_attempt: float
    success_by_task: float
    """Each task weighs the same."""
    interval: list[float]
    solved: float | None
    """The share of tasks that succeeded at least once."""


class Bunching(Described):
    inflation: float
    """So many verdicts weigh as one independent verdict."""
    from_labels: bool
    smallest_fall_to: float | None
    """The success rate to which it must fall to be caught within about 1,000 verdicts."""
