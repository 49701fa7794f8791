"""Running sums over a full window, which tell most values from an anomaly without reading the window.

They drift, so they decide nothing: a value that is not plainly ordinary is judged from the window itself,
and the sums start again from there.
"""

from trackrecord.processors.stats.exact import CLOSE

_LEAST_DOUBT = 1e-300
"""Smaller squares underflow, and lose their digits."""


class RollingZScore:
    __slots__ = ("_doubt", "_limit", "_n", "_origin", "_squares", "_total")

    def __init__(self, n: int, mean: float, deviation: float, z: float) -> None:
        self._n, self._limit, self._origin = float(n), z * z / (n - 1), mean
        self._total, self._squares = 0.0, deviation * deviation * (n - 1)
        self._doubt = CLOSE * mean * mean + _LEAST_DOUBT
        """Far more than rounding has added to the squares, even after a huge value has come and gone."""

    def slide(self, value: float, leaving: float) -> bool:
        """True if the value is surely within z deviations of the window before it."""
        new, old = value - self._origin, leaving - self._origin
        total, squares = self._total, self._squares
        grown, mean = squares + new * new, total / self._n
        self._total, self._squares = total + new - old, grown - old * old
        self._doubt = doubt = self._doubt + CLOSE * grown
        new -= mean
        return new * new < self._limit * (squares - total * mean - doubt)
