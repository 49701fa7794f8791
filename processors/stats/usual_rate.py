"""The usual rate of bad values at each place in a bunch of calls, and how much they come together."""

from math import log, sqrt

from msgspec import Struct

FIRST, REPEATED, AFTER_BAD, EARLY, LATER, RETRY = range(6)
"""The strata. The first three begin a bunch: plainly, with the input of a recent one, or, for a call that is
in no bunch, after a bad call."""

_MEMORY = 10_000
_PRIOR_OF_RETRIES = (3, 0.5)
"""Until it is seen to be otherwise, what is tried again fails again."""
_POOLED_WEIGHT = 2
_BLOCK = 16
_PRIOR_VARIANCE = 2.0
_BETTER_ODDS = 1 / 6
_LOG_BETTER_ODDS = log(_BETTER_ODDS)
_SURELY_BETTER = 60.0
"""Far beyond chance, so that a quiet hour does not become the standard."""
_KEPT_WHEN_BETTER = 20


class UsualRate(Struct, array_like=True):
    strata: dict[int, list[float]] = {}
    """The values and the bad ones."""
    n: float = 0.0
    bad: float = 0.0
    calls: float = 0.0
    bad_calls: float = 0.0
    """These two include the calls that are no evidence, such as retries."""
    better: float = 0.0
    """A CUSUM for a fall of the rate."""
    learned: int = 0
    block: float = 0.0
    last_block: float = 0.0
    between_blocks: float = 0.0
    within_blocks: float = 0.0

    def beta(self, stratum: int) -> tuple[float, float]:
        """The stratum's rate as a Beta distribution. A rare stratum leans a little toward the others."""
        n, bad = self.strata.get(stratum) or (0, 0)
        if stratum in (REPEATED, RETRY):
            return bad + _PRIOR_OF_RETRIES[0], n - bad + _PRIOR_OF_RETRIES[1]
        lean = _POOLED_WEIGHT * self.bad / (self.n + 1)
        return bad + lean + 0.5, n - bad + _POOLED_WEIGHT - lean + 0.5

    def rate(self, stratum: int) -> float:
        bad, good = self.beta(stratum)
        return bad / (bad + good)

    def of_calls(self) -> float:
        return self.bad_calls / self.calls if self.calls else 0.0

    def inflation(self) -> float:
        """So many values weigh as one: the Allan variance of blocks over that of independent values.

        One standard error is taken off, or chance alone would slow half of all tools.
        """
        ratio = (self.between_blocks + _PRIOR_VARIANCE) / (self.within_blocks + _PRIOR_VARIANCE)
        return max(1.0, ratio - sqrt(3 * _BLOCK / (self.learned + 1)))

    def learn(self, stratum: int, bad: int) -> None:
        a, b = self.beta(stratum)
        rate, better = a / (a + b), self.better
        counts = self.strata.get(stratum) or self.strata.setdefault(stratum, [0.0, 0.0])
        counts[0] += 1.0
        self.n += 1.0
        if bad:
            counts[1] += 1.0
            self.bad += 1.0
            better += _LOG_BETTER_ODDS
        self.learned = learned = self.learned + 1
        self.block += (residual := bad - rate)
        self.within_blocks += residual * residual
        better -= log(1.0 - rate + _BETTER_ODDS * rate)
        self.better = better if better > 0.0 else 0.0
        if learned % _BLOCK:
            return
        self.between_blocks += (self.block - self.last_block) ** 2 / 2
        self.last_block, self.block = self.block, 0.0
        if self.better > _SURELY_BETTER * self.inflation():
            # A tool that was mended, or broken when it was first seen, must not hide its next outage.
            self._keep(_KEPT_WHEN_BETTER / self.n)
            self.better = 0.0
        elif self.n > _MEMORY:
            self._keep(0.8)

    def _keep(self, share: float) -> None:
        self.strata = {stratum: [n * share, bad * share] for stratum, (n, bad) in self.strata.items()}
        for name in ("n", "bad", "calls", "bad_calls", "between_blocks", "within_blocks"):
            setattr(self, name, getattr(self, name) * share)
