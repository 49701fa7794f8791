"""The two sides as runs of one suite: what became of each task, and whether enough of the suite was judged.

"Not shown to be worse" is also true of a candidate that did nothing. This tells the two apart.
"""

import numpy as np

from trackrecord.processors.record.measures import EVALS, SUCCESS, percent
from trackrecord.processors.record.profiles import size
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.stats.exact import exceeds
from trackrecord.processors.views.gate.gaps import Gaps
from trackrecord.processors.views.gate.result import Gate
from trackrecord.processors.views.gate.sides import Sides
from trackrecord.processors.views.gate.strata import Floats, sums_by
from trackrecord.processors.views.gate.tasks import Tasks, tasks_of


def lacking_tasks(tasks: Tasks, most: float, *, counts_unscored: bool = True) -> list[str]:
    """An obstacle, if the candidate lacks more than this share of the baseline's tasks."""
    lacking = tasks.missing.count + tasks.unscored.count * counts_unscored
    whole = tasks.compared + tasks.missing.count + tasks.unscored.count
    if not exceeds(lacking, most * whole):
        return []
    return [
        f"the candidate has no verdict on {lacking:,} of the baseline's {whole:,} tasks, and may lack "
        f"{percent(most)}"
    ]


def too_few_verdicts(before: int, after: int, most: float) -> list[str]:
    """The same, where no tasks pair."""
    lacks = exceeds((1 - most) * before, after)
    return [f"the candidate has {after:,} verdicts, and the baseline has {before:,}"] if lacks else []


class Suite:
    def __init__(self, sides: Sides, result: Gate) -> None:
        """`result` has its evidence already."""
        self._result = result
        self._old, self._new = tables = [side.table for side in sides.both()]
        self._is_scored_only = not any(size(side.profile, SUCCESS) for side in sides.both())
        self._judged = [self._is_judged(runs) for runs in tables]
        self.tasks = tasks_of(
            (sums_by(runs, self._verdicts(runs), "task_id") for runs in tables),
            (runs[judged].values("task_id") for runs, judged in zip(tables, self._judged, strict=True)),
            self._new.values("task_id"),
        )

    def _verdicts(self, runs: RunTable) -> Floats:
        """Where some runs are judged, one that only did not crash has no verdict."""
        success = runs.column("success")
        return np.where(runs.flags("assumed"), np.nan, success) if self._result.sampling else success

    def _is_judged(self, runs: RunTable) -> Mask:
        judged = ~np.isnan(self._verdicts(runs))
        for name in self._result.scores if self._is_scored_only else ():
            judged |= ~np.isnan(runs.column(EVALS + name))
        return judged

    def obstacles(self, gaps: Gaps, most: float) -> list[str]:
        """Why the lack of a failure says nothing. `most` is the share of the suite that may be missing."""
        result, (before, after) = self._result, (int(judged.sum()) for judged in self._judged)
        if result.overall is None and not (self._is_scored_only and result.scores):
            return ["the two sides have no verdicts on like work"]
        if result.overall and not before:
            # A frozen baseline has counts, and no runs.
            before = result.overall.baseline_outcomes
        found = lacking_tasks(self.tasks, most) or [*gaps.obstacles]
        if not (found or self.tasks.compared):
            found = too_few_verdicts(before, after, most)
        ended = after if self._is_scored_only else len(self._new.having("success"))
        if not found and 2 * ended <= len(self._new):
            found.append(f"only {ended:,} of the candidate's {len(self._new):,} runs have a verdict")
        if not found and exceeds(gaps.missing_share, most):
            found.append(
                f"about {percent(gaps.missing_share)} of the candidate's runs were refused or have no verdict"
            )
        if result.missing_scores:
            found.append(f"the candidate lacks the baseline's score {', '.join(result.missing_scores)}")
        # Four tasks that all break are still within chance.
        if result.overall and result.overall.baseline_rate and not result.overall.candidate_rate:
            found.append("the candidate failed every task, and the baseline did not")
        return found
