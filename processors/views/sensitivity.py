"""The smallest fall in success that the regression test can show, given the baseline and the bunching."""

from trackrecord.processors.detectors.regression.baseline_cuts import BaselineCuts
from trackrecord.processors.detectors.regression.charts import needed_evidence
from trackrecord.processors.detectors.regression.cusum import Cell, weigh
from trackrecord.processors.detectors.regression.measure_watch import Watch
from trackrecord.processors.detectors.regression.noise import allowance_for
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.bunching import Bunching
from trackrecord.processors.record.profiles import together
from trackrecord.processors.record.runs import Runs, verdict_measure
from trackrecord.schemas.entries import UNLABELLED
from trackrecord.schemas.versions import NO_VERSION

WITHIN = 1_000


def smallest_fall(agent: Agent) -> float | None:
    """The highest success rate, in whole points, at which `WITHIN` typical verdicts would fire an alert."""
    baseline, log = agent[Baselines].current, agent[Runs]
    measure = verdict_measure(agent)
    if baseline is None or not baseline.is_usable(measure, agent.rules.baseline):
        return None
    values = together(baseline.profile[measure.name].values())
    cuts = BaselineCuts({UNLABELLED: values}, measure, agent.rules.pages)
    if (stratum := cuts.stratum(UNLABELLED)) is None:
        return None
    watch = agent[Regression].watches.get(measure.name) or Watch()
    real = BaselineCuts(baseline.profile[measure.name], measure, agent.rules.pages)
    learned = watch.noise.learn(agent, log.end, real, 0, watch.pages)
    allowance = allowance_for(learned, WITHIN, cuts.size, agent[Bunching].inflation(100))
    allowing = cuts.allowing(allowance.inflation, allowance.in_baseline)
    for points in range(int(100 * values.mean), -1, -1):
        bad = WITHIN * (100 - points) // 100
        for place, cut in enumerate(stratum.cuts):
            score = bad * cut.rise + (WITHIN - bad) * cut.fall
            evidence, drift = weigh({(NO_VERSION, UNLABELLED): Cell(WITHIN, bad)}, allowing, place)
            fires = evidence >= needed_evidence(allowing, (None, ""), drift, score)[1]
            if (
                fires
                and score >= allowance.least_score
                and measure.is_worse(points / 100, values.mean, cuts.rules)
            ):
                return points / 100
    return None
