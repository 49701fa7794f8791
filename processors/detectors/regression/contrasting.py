"""What sets the bad runs of a finding apart: those since its onset, in the work that it is confined to."""

from collections.abc import Callable

import numpy as np

from trackrecord.processors.detectors.regression.blame import Finding
from trackrecord.processors.detectors.regression.mix_table import within
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.contrasts.ranking import between
from trackrecord.processors.record.contrasts.wording import FAILURES, Sides
from trackrecord.processors.record.measures import FINISHED, JUDGED, SUCCESS, Measure
from trackrecord.processors.record.run_table import Mask, RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.contrasts import Contrast

MAX_CONTRASTS = 3
_MOST_SINCE, _MOST_BEFORE = 10_000, 2_000
_WORST_SHARE = 0.1


def _covered(runs: RunTable, finding: Finding) -> RunTable:
    if finding.domains:
        runs = runs[runs.in_domains(*finding.domains)]
    return runs[within(runs, finding.dimensions)]


def _bad(measure: Measure, before: RunTable) -> Callable[[RunTable], Mask]:
    """Of an amount or a score, the values that were among the worst tenth before."""
    sign = 1 if measure.higher_is_worse else -1
    if measure.is_rate:
        return lambda runs: runs.column(measure.field) == measure.higher_is_worse
    usual = np.sort(sign * before.column(measure.field))
    cut = usual[int((1 - _WORST_SHARE) * (len(usual) - 1))]
    if usual[0] < cut == usual[-1]:
        return lambda runs: sign * runs.column(measure.field) >= cut
    return lambda runs: sign * runs.column(measure.field) > cut


def contrasts_of(agent: Agent, measure: Measure, finding: Finding) -> list[Contrast]:
    log, onset = agent[Runs], finding.chart.first_run
    runs = RunTable(log, min(_MOST_SINCE, log.end - onset) + _MOST_BEFORE).having(measure.field)
    runs = _covered(runs, finding)
    before, after = runs[runs.numbers < onset], runs[(runs.numbers >= onset) & ~runs.flags("history")]
    if finding.version is not None:
        after = after[after.among("version", (finding.version,))]
    if not len(after) or not (len(before) or measure.is_rate):
        return []
    sides, bad = FAILURES, _bad(measure, before)
    if measure not in (SUCCESS, FINISHED, JUDGED):
        sides = Sides(
            f"runs with {'high' if measure.higher_is_worse else 'low'} {measure.noun}", "other runs"
        )
    # That the slow runs took long, or the costly ones many tokens, says nothing.
    obvious = (" seconds", " tokens") if measure.field in ("duration_s", "tokens", "cost_usd") else ()
    return between(
        agent,
        before,
        after,
        most=MAX_CONTRASTS,
        bad=bad,
        sides=sides,
        without=lambda trait: trait.startswith("length:") and trait.endswith(obvious),
    )
