"""How bunched an agent's verdicts are, for every interval and test that would take them as independent.

It is measured from the run log whenever that has grown enough. The regression test measures for itself, since
it must leave out the outcomes that it is judging.
"""

from functools import cached_property
from typing import ClassVar

from trackrecord.processors.engine import Agent, Outcome, Processor
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs, verdict_measure
from trackrecord.processors.stats.dispersion import (
    correlation_within,
    design_effect,
    ratio_at,
    variance_ratios,
)
from trackrecord.processors.stats.level_changes import without_level_changes

_FIRST_LOOK = 20
_DOUBLING_FROM = 200
_LONGEST_WAIT = 2_000
_HISTORY = 10_000
WORTH_ALLOWING_FOR = 1.2


class Bunching(Processor):
    name: ClassVar[str] = "bunching"
    needs = (Runs,)

    looked_at: int = 0
    """The agent's outcomes when it was last measured."""
    ratios: list[float] = []
    labelled: float = 1.0
    """The design effect of its sessions, or of its tasks if that is larger."""
    by_labels: list[float] = []
    """The same within stretches of 1, 2, 4, … verdicts, in which a task repeats less often."""

    def inflation(self, verdicts: float) -> float:
        """So many verdicts weigh as much as `verdicts / inflation` independent ones."""
        if not (self.ratios or self.by_labels):
            return 1.0
        return max(
            1.0, min(verdicts, max(ratio_at(self.by_labels, verdicts), ratio_at(self.ratios, verdicts)))
        )

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        if agent.run_number >= self._next_look:
            self._look(agent)

    @cached_property
    def _next_look(self) -> int:
        wait = self.looked_at if self.looked_at >= _DOUBLING_FROM else self.looked_at // 2
        return self.looked_at + min(_LONGEST_WAIT, max(_FIRST_LOOK, wait))

    def _look(self, agent: Agent) -> None:
        del self._next_look
        self.looked_at, measure = agent.run_number, verdict_measure(agent)
        runs = RunTable(agent[Runs], _HISTORY).having(measure.field)
        residuals, variance = runs.residuals(runs.column(measure.field))
        self.ratios = variance_ratios(*without_level_changes(residuals))
        self.labelled, self.by_labels = 1.0, []
        for bunches in runs.labelled_bunches():
            correlation = correlation_within(residuals, variance, bunches)
            if (effect := design_effect(bunches, correlation)) >= max(self.labelled, WORTH_ALLOWING_FOR):
                sizes = (2**power for power in range(len(runs).bit_length() + 1))
                self.labelled = effect
                self.by_labels = [design_effect(bunches, correlation, size) for size in sizes]
