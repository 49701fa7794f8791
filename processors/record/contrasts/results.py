"""Which runs went badly, in the parts that can be tested each for itself.

Where a judge grades only a sample, every crash is seen and few wrong answers are. So there are two parts: did
the run crash, over all runs; and was it judged wrong, over those that were judged. Neither is misled by a
judge that looks more often at some work. For the shares, each verdict stands for the like runs that had none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trackrecord.processors.record.run_table import Mask, RunTable


class Part(NamedTuple):
    runs: Mask
    bad: Mask


class Masses(NamedTuple):
    """Runs, as if all had been judged."""

    bad: float
    good: float

    @property
    def n(self) -> float:
        return self.bad + self.good

    @property
    def rate(self) -> float:
        return self.bad / self.n if self.n else 0.0


@dataclass(frozen=True)
class Results:
    runs: RunTable
    bad: Mask
    good: Mask
    """A run that is neither has no verdict."""
    sample: Mask
    """The runs that finished and of which a judge graded some."""

    @classmethod
    def given(cls, runs: RunTable, bad: Mask) -> "Results":
        order = np.argsort(runs.column("time"), kind="stable")
        bad = np.asarray(bad, bool)[order]
        return cls(runs[order], bad, ~bad, np.zeros(len(runs), bool))

    @classmethod
    def of_success(cls, runs: RunTable) -> "Results":
        runs = runs.having("success").by_time()
        bad, assumed = runs.column("success") == 0, runs.flags("assumed")
        sample = runs.flags("sampled") & ~runs.flags("crashed")
        if not (assumed.any() and (sample & ~assumed).any()):
            # With no judge, a run that did not crash is as good as is known.
            return cls(runs, bad, ~bad, np.zeros(len(runs), bool))
        return cls(runs, bad, ~bad & ~assumed, sample)

    @cached_property
    def parts(self) -> list[Part]:
        parts = [Part(self.bad | self.good, self.bad)]
        if self.sample.any():
            sampled = self.runs.flags("sampled")
            parts = [
                Part(~sampled, self.bad),
                Part(sampled, self.bad & ~self.sample),
                Part(self.sample & (self.bad | self.good), self.bad),
            ]
        return [part for part in parts if 0 < np.count_nonzero(part.runs & part.bad) < part.runs.sum()]

    @cached_property
    def labels(self) -> list[NDArray[np.intp]]:
        return self.runs.labelled_bunches()

    def masses(self, among: Mask) -> Masses:
        count = np.count_nonzero
        sure, sample = among & ~self.sample, among & self.sample
        bad, good, finished = int(count(sure & self.bad)), int(count(sure & self.good)), int(count(sample))
        if not finished:
            return Masses(bad, good)
        judged = sample if (sample & (self.bad | self.good)).any() else self.sample
        wrong = int(count(judged & self.bad)) / max(1, int(count(judged & (self.bad | self.good))))
        return Masses(bad + finished * wrong, good + finished * (1 - wrong))

    def worth(self, among: Mask) -> float:
        """Kish's effective number of these runs, of which those in the sample weigh more."""
        judged = int(np.count_nonzero(self.sample & (self.bad | self.good)))
        weights = np.where(self.sample[among], np.count_nonzero(self.sample) / max(1, judged), 1.0)
        return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0
