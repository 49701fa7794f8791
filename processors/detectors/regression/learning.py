"""Fills a provisional baseline, without feeding it the drop that it should catch.

The first values go straight in. After that each is held until about 200 later outcomes have been seen, and
goes in only if those held, taken together, are no worse than the baseline so far. The larger the baseline,
the less a few more values change it, so the larger the batches in which they are reviewed.
"""

from collections import defaultdict
from math import sqrt
from operator import mul

from msgspec import Struct

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts
from trackrecord.processors.detectors.regression.cusum import Cell, Cells
from trackrecord.processors.detectors.regression.sample import Sample
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baseline
from trackrecord.processors.record.measures import Measure
from trackrecord.processors.record.profiles import add_values, size
from trackrecord.schemas.entries import Work
from trackrecord.schemas.versions import NO_VERSION

_BATCH = 25
_LARGER_BY, _MOST_BATCHES = 65, 5
"""For each so many values beyond those that make it usable, the baseline takes one more batch at a time."""
_WITNESSES = 200
_MAX_HELD = 600
_SUSPECT_Z = 2.3


class Learning(Struct, omit_defaults=True):
    """Its methods return True if the baseline grew or stopped filling: either outdates its cuts."""

    held: list[tuple[Work, float]] = []
    unreviewed: int = 0

    def hurry(
        self, agent: Agent, baseline: Baseline, measure: Measure, yardstick: BaselineCuts | None
    ) -> bool:
        """A release is about to be judged, and needs all that is known of the version before it."""
        if not self.held or self.unreviewed < 0 or yardstick is None:
            return False
        self.unreviewed = -_BATCH
        return self._admit(agent, baseline, measure, 0 if self._suspect(yardstick) else len(self.held))

    def take(
        self,
        agent: Agent,
        baseline: Baseline,
        measure: Measure,
        yardstick: BaselineCuts | None,
        value: tuple[Work, float],
    ) -> bool:
        self.held.append(value)
        if yardstick is None or (beyond := yardstick.size - agent.rules.baseline.usable_from) < 0:
            return self._admit(agent, baseline, measure, len(self.held))
        self.unreviewed += 1
        if self.unreviewed < _BATCH:
            return False
        if self.unreviewed < (batch := _BATCH * min(_MOST_BATCHES, 1 + beyond // _LARGER_BY)):
            return False
        self.unreviewed = 0
        if len(self.held) > _MAX_HELD:
            agent.overflowed("baseline_values", len(self.held) - _MAX_HELD)
            del self.held[:-_MAX_HELD]
        # So that a value waits as long on average, whatever the batch.
        ripe = len(self.held) - min(yardstick.size, _WITNESSES) + (batch - _BATCH) // 2
        return ripe > 0 and not self._suspect(yardstick) and self._admit(agent, baseline, measure, ripe)

    def _suspect(self, yardstick: BaselineCuts) -> bool:
        return self._may_be_worse(yardstick) and self._sample(yardstick).z > _SUSPECT_Z

    def _may_be_worse(self, yardstick: BaselineCuts) -> bool:
        """The same test with no doubt about the baseline: it is far quicker, and misses nothing."""
        bad, rates = yardstick.tally(self.held)
        excess = bad - (expected := sum(rates))
        return excess > 0 and excess > _SUSPECT_Z * sqrt(expected - sum(map(mul, rates, rates)))

    def _sample(self, yardstick: BaselineCuts) -> Sample:
        by_work: defaultdict[Work, list[float]] = defaultdict(list)
        for work, value in self.held:
            by_work[work].append(value)
        cells: Cells = {}
        for work, values in by_work.items():
            if (stratum := yardstick.stratum(work)) is not None:
                cell = cells.setdefault((NO_VERSION, stratum.key), Cell())
                cell.n += len(values)
                cell.bad += yardstick.count_bad(values, stratum.cuts[0])
        return Sample.of(cells, yardstick, 0)

    def _admit(self, agent: Agent, baseline: Baseline, measure: Measure, count: int) -> bool:
        room = max(0, agent.rules.baseline.size - size(baseline.profile, measure))
        add_values(baseline.profile, measure, self.held[: min(count, room)])
        del self.held[:count]
        if count >= room:
            baseline.filling.remove(measure.name)
            self.held.clear()
        return count > 0 or not room
