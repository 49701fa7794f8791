"""Tests and intervals of counts: Fisher's, the binomial and the Beta. A tail begins at its largest term."""

from math import exp, lgamma, log, sqrt

_NEGLIGIBLE = 1e-13


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def chance_of_so_many(hits: int, n: int, other_hits: int, other_n: int) -> float:
    """The chance of at least `hits` in a group that is like the others. 1 if it has at most its share."""
    if hits * other_n <= other_hits * n:
        return 1.0
    all_hits = hits + other_hits
    term = exp(log_choose(n, hits) + log_choose(other_n, other_hits) - log_choose(n + other_n, all_hits))
    total = term
    for k in range(hits, min(n, all_hits)):
        term *= (n - k) * (all_hits - k) / ((k + 1) * (other_n - all_hits + k + 1))
        total += term
        if term <= _NEGLIGIBLE * total:
            break
    return total


def _lowest_rate(successes: int, n: int, tail: float) -> float:
    """The quantile of Beta(successes + 1, failures + 1), whose distribution is a binomial's upper tail."""
    a, trials = successes + 1, n + 1
    mean = a / (n + 2)
    rate = max(mean / 4, mean - 2 * sqrt(mean * (1 - mean) / (n + 3)))
    for _ in range(60):
        first = term = total = exp(log_choose(trials, a) + a * log(rate) + (trials - a) * log(1 - rate))
        for k in range(a, trials):
            term *= (trials - k) / (k + 1) * rate / (1 - rate)
            total += term
            if term <= _NEGLIGIBLE * total:
                break
        # Newton's step on the logarithms, in which the tail is nearly a line.
        step = log(tail / total) * total / (first * a)
        rate = min(mean, rate * exp(step))
        if abs(step) < 1e-10:
            break
    return rate


def posterior_interval(successes: int, n: int) -> tuple[float, float]:
    """The central 95%, from a uniform prior."""
    return _lowest_rate(successes, n, 0.025), 1 - _lowest_rate(n - successes, n, 0.025)


def effective(hits: int, n: int, inflation: float) -> tuple[int, int]:
    """The independent counts that weigh as much, where `inflation` related outcomes weigh as one."""
    if inflation <= 1 or not n:
        return hits, n
    fewer = max(1, round(n / inflation))
    return round(hits * fewer / n), fewer


def judged_counts(successes: int, n: int, assumed: int, crashes: int) -> tuple[int, int]:
    """Successes and verdicts without the assumed ones, and with only as large a share of the crashes as of
    the other runs. So their ratio is the share that finished times the judged success rate.
    """
    if assumed <= 0:
        return successes, n
    judged = max(0, n - assumed - crashes)
    return max(0, min(judged, successes - assumed)), judged + round(crashes * judged / (judged + assumed))


def beta_likelihood(bad: float, good: float, a: float, b: float) -> float:
    """The log-likelihood of these counts if their rate is Beta(a, b)."""
    return (
        lgamma(a + bad)
        + lgamma(b + good)
        - lgamma(a + b + bad + good)
        - lgamma(a)
        - lgamma(b)
        + lgamma(a + b)
    )


def beyond_chance(count: int, among: int, share: float, chance: float) -> bool:
    """By the binomial tail, bounded above by a geometric series."""
    among = max(among, count)
    ratio = (among - count) * share / ((count + 1) * (1 - share))
    first = log_choose(among, count) + count * log(share) + (among - count) * log(1 - share)
    return count > 0 and ratio < 1 and exp(first) < chance * (1 - ratio)
