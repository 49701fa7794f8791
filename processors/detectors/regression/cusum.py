"""Risk-adjusted CUSUM charts (Steiner and others, 2000), confirmed by a two-sample likelihood ratio.

A chart adds up how much likelier the outcomes are if the odds of a bad one have risen by a fixed factor
than if they are the baseline's for the same kind of work. It starts again whenever it falls to zero, so
the outcomes that it holds are those since the likeliest moment of change.

That sum takes the baseline's rates as exact, and they are not. So a chart that crosses its threshold is
only a suspect: its outcomes are weighed again with each baseline rate as a Beta distribution, and that
evidence must cross too. This is what keeps the budget for a small baseline, or one that was lucky.
"""

from math import exp, log

from msgspec import Struct

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts, Cut
from trackrecord.processors.detectors.regression.mix_cuts import MixCuts, is_mark
from trackrecord.processors.stats.probability import beta_likelihood
from trackrecord.schemas.entries import UNLABELLED, Work
from trackrecord.schemas.versions import Version

MAX_CELLS = 300
MAX_MIXED_CELLS = 600
MANY_VERSIONS: Version = ("(other)", "", "")
LOWEST_THRESHOLD = 5.0


class Cell(Struct, array_like=True, gc=False):
    n: int = 0
    bad: int = 0
    total: float = 0.0
    examples: list[str] = []

    def add_bad(self, example: str) -> None:
        self.bad += 1
        if example:
            self.examples = [*self.examples[-2:], example]


Cells = dict[tuple[Version, Work], Cell]
_Counts = dict[Work, tuple[Cut, list[int]]]


class Chart(Struct, array_like=True, gc=False):
    since: float
    first_run: int
    check_at: float = LOWEST_THRESHOLD
    score: float = 0.0
    cells: Cells = {}
    uncounted: bytearray = bytearray()
    """The values that `cells` still lacks: twice the place of each in the backlog, and one more if bad."""

    def new_cell(self, key: tuple[Version, Work]) -> Cell:
        if len(self.cells) < MAX_CELLS:
            return self.cells.setdefault(key, Cell())
        if len(self.cells) >= MAX_MIXED_CELLS and is_mark(key[1][-1]):
            # Good and bad values are left out alike, so the others are a fair sample.
            return self.cells.get((MANY_VERSIONS, key[1])) or Cell()
        return self.cells.setdefault((MANY_VERSIONS, key[1]), Cell())

    def rise(self, step: float, key: tuple[Version, Work], value: float, example: str) -> bool:
        """Takes a bad value, past any backlog. True if it is time to weigh the evidence."""
        self.score += step
        cell = self.cells.get(key) or self.new_cell(key)
        cell.n += 1
        cell.total += value
        cell.add_bad(example)
        return self.score >= self.check_at


def threshold(drift: float, false_page_every: float) -> float:
    """A chart that sinks by `drift` an outcome crosses h about once in e^h / drift healthy outcomes."""
    return max(LOWEST_THRESHOLD, log(max(drift * false_page_every, 1)))


def eased(full: float, score: float) -> float:
    """The evidence that a chart needs once its score has run on past the `full` threshold.

    A small baseline caps the evidence, however long a fall lasts. But a chart gets this far without a
    change only if the baseline was lucky, and that is one chance for each baseline, not one an outcome.
    """
    return max(0.55 * full, full - 0.2 * max(0.0, score - full))


def weigh(cells: Cells, yardstick: BaselineCuts, place: int) -> tuple[float, float]:
    """The evidence in a chart's outcomes, and the drift of the work that they consist of."""
    counts: _Counts = {}
    for (_, work), cell in cells.items():
        if (stratum := yardstick.stratum(work)) is not None:
            if (known := counts.get(stratum.key)) is None:
                counts[stratum.key] = stratum.cuts[place], [cell.bad, cell.n - cell.bad]
            else:
                known[1][0] += cell.bad
                known[1][1] += cell.n - cell.bad
    if isinstance(yardstick, MixCuts) and yardstick.marks and counts:
        counts = _as_one(counts, yardstick)
    evidence = drift = 0.0
    for cut, (bad, good) in counts.values():
        # The same doubt about the log-odds, around the raised rate.
        raised = cut.odds * cut.rate / (1 - cut.rate + cut.odds * cut.rate)
        weight = (cut.bad + cut.good) * cut.rate * (1 - cut.rate) / (raised * (1 - raised))
        seen, share = (bad / yardstick.inflation, good / yardstick.inflation), 1 / yardstick.in_baseline
        evidence += beta_likelihood(*seen, share * weight * raised, share * weight * (1 - raised))
        evidence -= beta_likelihood(*seen, share * cut.bad, share * cut.good)
        drift += (bad + good) * cut.drift
    return evidence, drift / max(1, sum(sum(count) for _, count in counts.values()))


def _as_one(counts: _Counts, yardstick: MixCuts) -> _Counts:
    """Strata that share an effect share its error, so they are weighed together, at their mean rate."""
    sizes = {key: sum(count) for key, (_, count) in counts.items()}
    n, bad = sum(sizes.values()), sum(count[0] for _, count in counts.values())
    rate = sum(sizes[key] * cut.rate for key, (cut, _) in counts.items()) / n
    raised = sum(sizes[key] * cut.rate * exp(cut.rise) for key, (cut, _) in counts.items()) / n
    rise, fall, known = log(raised / rate), log((1 - raised) / (1 - rate)), yardstick.known_from(sizes) + 1
    cut = Cut(0.0, known * rate, known * (1 - rate), rate, exp(rise - fall), rise, fall)
    return {UNLABELLED: (cut, [bad, n - bad])}
