"""Whether a flag goes with bad results, where neighbours and members of one bunch are alike.

The test is the signed root of the likelihood ratio with a continuity correction, which is close to Fisher's
test and takes fractional counts. The counts are first divided by the flag's own design effect: bunches matter
only as far as the flag is bunched too. That is Moulton's factor for labels, and Bartlett's for order.
"""

from collections.abc import Sequence
from math import copysign, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from trackrecord.processors.stats.dispersion import Array

_PRIOR_PAIRS = 3
_LONGEST_LAG = 255
_SHORTEST_SERIES = 20


class Table(NamedTuple):
    bad_with: float
    with_it: float
    bad: float
    n: float

    @classmethod
    def of(cls, flag: Array, bad: Array) -> "Table":
        count = np.count_nonzero
        return cls(int(count(flag & bad)), int(count(flag)), int(count(bad)), len(bad))

    def fit(self, correction: float = 0.0) -> float:
        """Twice the log likelihood ratio; 0 unless the flagged are worse, by more than `correction`."""
        both, flagged, bad, n = self.bad_with - correction, self.with_it, self.bad, self.n
        if not n or both * n <= flagged * bad:
            return 0.0
        seen = (both, flagged - both, bad - both, n - flagged - bad + both)
        expected = (flagged * bad, flagged * (n - bad), (n - flagged) * bad, (n - flagged) * (n - bad))
        pairs = zip(seen, expected, strict=True)
        return max(0.0, 2 * sum(cell * log(cell * n / usual) for cell, usual in pairs if cell > 0 < usual))

    def z(self, inflation: float = 1.0, freedom: float = inf) -> float:
        squared = self.fit(inflation / 2) / inflation
        # Wallace's normal equivalent of Student's t.
        return sqrt(squared if freedom == inf else freedom * log1p(squared / freedom))


def fit_of_bands(bands: Array, bad: Array) -> float:
    """As `Table.fit`, of a rate for each band, less what so many rates would fit by chance."""
    n, bads = np.bincount(bands), np.bincount(bands, bad)
    n, bads = n[n > 0], bads[n > 0]
    if not 0 < bads.sum() < n.sum():
        return 0.0
    seen = np.concatenate([bads, n - bads])
    expected = np.concatenate([n * bads.sum(), n * (n.sum() - bads.sum())]) / n.sum()
    return round(2 * float(seen[seen > 0] @ np.log((seen / expected)[seen > 0])) - (len(n) - 2), 6)


def by_label(flag: Array, bad: Array, bunches: Array) -> float:
    """The design effect, where `bunches` are codes from 0."""
    sizes, lever, residuals = np.bincount(bunches), flag - flag.mean(), bad - bad.mean()
    if not (several := sizes > 1).any() or not lever.any() or not residuals.any():
        return 1.0
    products = np.bincount(bunches, residuals) ** 2 - np.bincount(bunches, residuals**2)
    products, sizes = products[several] / residuals.var(), sizes[several]
    # By pair and by run: one huge bunch must not hide how alike the small ones are.
    correlation = max(
        float((products @ weights + _PRIOR_PAIRS) / ((sizes * (sizes - 1)) @ weights + _PRIOR_PAIRS))
        for weights in (np.ones(len(sizes)), 1 / (sizes - 1))
    )
    sums = np.bincount(bunches, lever)
    return 1 + min(1.0, max(0.0, correlation)) * max(0.0, float(sums @ sums / (lever @ lever)) - 1)


def _autocorrelation(series: Array, lags: int) -> Array:
    size = 1 << (len(series) + lags).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(series, size)) ** 2, size)[: lags + 1]
    correlations: Array = np.round(products / products[0], 9)
    return correlations


def by_order(flag: Array, bad: Array) -> tuple[float, float]:
    """The design effect and its degrees of freedom. A change that the flag itself explains is no bunch."""
    n = len(bad)
    if n < _SHORTEST_SERIES or flag.all() or not flag.any():
        return 1.0, inf
    if not (residuals := bad - np.where(flag, bad[flag].mean(), bad[~flag].mean())).any():
        return 1.0, inf
    most = min(_LONGEST_LAG, n // 4)
    results, flags = _autocorrelation(residuals, most), _autocorrelation(flag - flag.mean(), most)
    lags = 1
    # Bands of doubling width, for as long as results are alike: single lags are too noisy to stop by.
    while 2 * lags + 1 <= most and results[lags + 1 : 2 * lags + 2].sum() > 0:
        lags = 2 * lags + 1
    results, flags = results[1 : lags + 1], flags[1 : lags + 1]
    # Bartlett's sum is too small where the flag and the results change at the same places, as in batches.
    together = min(max(0.0, flags[0]) * results.sum(), max(0.0, results.max()) * flags.sum())
    effect = 1 + 2 * float(max(results @ flags, together))
    if effect <= 1:
        return 1.0, inf
    width = 1 + 2 * float(flags @ flags)
    return effect, max(1.0, n / width / min(1.0, effect - 1) ** 2)


def design_effect(
    flag: Array, bad: Array, labels: Sequence[Array], *, in_order: bool = True
) -> tuple[float, float]:
    """The largest of those by order and by each label, and its degrees of freedom."""
    labelled = max((by_label(flag, bad, bunches) for bunches in labels), default=1.0)
    ordered, freedom = by_order(flag, bad) if in_order else (1.0, inf)
    return (round(labelled, 4), inf) if labelled >= ordered else (round(ordered, 4), freedom)


def z_within(flag: Array, bad: Array, strata: Array) -> float:
    """Mantel and Haenszel's statistic: how far the flagged are worse than the others of their stratum."""
    n, flagged, bads = np.bincount(strata), np.bincount(strata, flag), np.bincount(strata, bad)
    n, flagged, bads = n[n > 1], flagged[n > 1], bads[n > 1]
    excess = np.bincount(strata, flag & bad)[np.bincount(strata) > 1].sum() - (flagged * bads / n).sum()
    variance = (flagged * (n - flagged) * bads * (n - bads) / (n * n * (n - 1.0))).sum()
    return copysign(max(0.0, abs(excess) - 0.5), excess) / sqrt(variance) if variance > 0 else 0.0


def difference_interval(first: float, first_n: float, second: float, second_n: float) -> tuple[float, float]:
    """Newcombe's 95% interval of the first share less the second."""

    def reach(share: float, n: float) -> tuple[float, float]:
        z2 = 1.96**2 / max(n, 1.0)
        middle, half = share + z2 / 2, sqrt(max(0.0, z2 * share * (1 - share)) + z2 * z2 / 4)
        return share - (middle - half) / (1 + z2), (middle + half) / (1 + z2) - share

    (down, up), (other_down, other_up) = reach(first, first_n), reach(second, second_n)
    return first - second - sqrt(down**2 + other_up**2), first - second + sqrt(up**2 + other_down**2)
