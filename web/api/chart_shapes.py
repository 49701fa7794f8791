"""The shapes of an agent's charts and heat map."""

from typing import Literal

from trackrecord.processors.views.figures import Figures
from trackrecord.schemas.patterns import Described


class Timeline(Described):
    name: str
    """`runs`, or a window."""
    axis: Literal["time", "run"]
    """Whether each `x` is Unix time or a run's number."""
    start: float
    end: float
    runs: int
    points: list[dict[Literal["x", "verdicts", "rate", "low", "high"], float]]
    releases: list[Figures]
    pages: list[Figures]


class Grid(Described):
    title: str
    rows: list[str]
    columns: list[str]
    cells: list[list[Figures | None]]
    """`conditions`, `verdicts`, `rate`, `interval`, `kind`, `basis`, `distinctive` (from its other work or
    from the fleet) and `under_alert`; null where there is no such work."""
    more_rows: int = 0
    more_columns: int = 0
    """How many were left out. The most telling are kept."""
