"""What the detectors can and cannot see of an agent. An unseen agent is never called healthy."""

from typing import Literal

from trackrecord.processors.detectors.overdue import SILENT_AFTER_AT_LEAST as SILENT_AFTER_AT_LEAST
from trackrecord.processors.detectors.overdue import due
from trackrecord.processors.detectors.regression.mix_cuts import is_amount
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.detectors.shift import Shift
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.measures import EVALS, JUDGED, SUCCESS, Measure, Score
from trackrecord.processors.record.named_scores import NamedScores
from trackrecord.processors.record.profiles import size
from trackrecord.processors.record.rhythm import Rhythm
from trackrecord.processors.record.runs import MAX_EARLY_RUNS, MAX_SCORES, Runs
from trackrecord.processors.record.runs import verdict_measure as verdict_measure
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.record.windows import Windows
from trackrecord.schemas.times import format_span

_WEEK = 7 * 86_400
_BLIND_ABOVE = 0.5
_WORTH_SAYING_ABOVE = 0.05
_OVERRULED_BLIND_ABOVE = 0.05
"""A drop large enough for an alert can hide in this share of the verdicts."""
_FAILURE_MEMORY = 100
_LEAST_JUDGED = 10
_RUN_COMES_WITHIN = 3_600


def unjudged_share(agent: Agent, measure: Measure) -> float:
    watch = (agent[Shift] if is_amount(measure) else agent[Regression]).watches.get(measure.name)
    return 0.0 if watch is None else watch.unjudged


def has_usable_baseline(agent: Agent, measure: Measure) -> bool:
    baseline = agent[Baselines].current
    return baseline is not None and baseline.is_usable(measure, agent.rules.baseline)


def is_watched(agent: Agent, measure: Measure, now: float | None = None) -> bool:
    """It has a usable baseline, its values still come, and most are of work that the baseline knows."""
    if agent.standing.retired or not has_usable_baseline(agent, measure):
        return False
    return _still_comes(agent, measure, now) and unjudged_share(agent, measure) <= _BLIND_ABOVE


def _still_comes(agent: Agent, measure: Measure, now: float | None) -> bool:
    if isinstance(measure, Score):
        return measure.name.removeprefix(EVALS) not in _stopped_scores(agent, now)
    if measure is JUDGED:
        return agent[Windows].has_latest(SUCCESS.name) and not judging_has_stopped(agent, now)
    return agent[Windows].has_latest(measure.name)


def watched(agent: Agent, now: float) -> list[Measure]:
    return [each for each in agent[Runs].measures(agent.rules.pages) if is_watched(agent, each, now)]


def success_rests_on(agent: Agent) -> Literal["verdicts", "no_error", "both"] | None:
    """`no_error`: its successes say that nothing crashed, not that the task was done."""
    totals = agent[Totals]
    if not totals.assumed:
        return "verdicts" if totals.tally.successes + totals.tally.failures else None
    return "no_error" if totals.assumed == totals.tally.successes else "both"


def often_assumes(agent: Agent) -> bool:
    totals = agent[Totals]
    return totals.assumed > _WORTH_SAYING_ABOVE * totals.tally.successes


def _clock(agent: Agent, now: float | None) -> float:
    return (agent.standing.newest or 0.0) if now is None else now


def judging_has_stopped(agent: Agent, now: float | None = None) -> bool:
    """By its judge's own pace. Without `now`, as of its newest event."""
    runs, totals = agent[Runs], agent[Totals]
    judged = totals.tally.successes - totals.assumed + totals.tally.rejected
    return runs.is_sampled and judged > _LEAST_JUDGED and runs.pace.has_stopped(agent, _clock(agent, now))


def _stopped_scores(agent: Agent, now: float | None) -> list[str]:
    return [
        name
        for name, record in agent[NamedScores].records.items()
        if record.ever.n > _LEAST_JUDGED and record.pace.has_stopped(agent, _clock(agent, now))
    ]


def has_unproven_successes(agent: Agent) -> bool:
    return often_assumes(agent) or judging_has_stopped(agent)


def _long_waiting(agent: Agent, now: float) -> list[float]:
    times = (verdict.time for verdicts in agent[Runs].early.values() for verdict in verdicts)
    return [time for time in times if now - time > _RUN_COMES_WITHIN]


def unmatched_feedback(agent: Agent, now: float) -> int:
    """Its run was no longer kept, or has not come: nothing tells the two apart."""
    return agent.standing.overflow.get("feedback", 0) + len(_long_waiting(agent, now))


def silent_from(agent: Agent) -> float:
    """When its next outcome will be overdue."""
    return due(agent).time


def _silence(agent: Agent, now: float) -> float | None:
    if now - agent[Rhythm].last <= SILENT_AFTER_AT_LEAST or now <= silent_from(agent):
        return None
    return now - agent[Windows].latest[-1][0]


def _refusals(agent: Agent, now: float) -> str | None:
    """About the records that were refused since its last outcome, if they are why nothing is seen of it."""
    refused = agent.standing.refused
    if refused is None or refused.after != agent.standing.outcomes:
        return None
    if not (refused.is_long or _silence(agent, now) is not None):
        return None
    # It is silent after all if the refused records have stopped too.
    if now - refused.time > max(SILENT_AFTER_AT_LEAST, silent_from(agent) - agent[Rhythm].last):
        return None
    many = "its last event was" if refused.count == 1 else f"{refused.count:,} of its events were"
    return f"no outcome is being accepted: {many} {refused.with_cause()}"


def _failing_processors(agent: Agent) -> list[str]:
    standing = agent.standing
    return [name for name, at in standing.failed.items() if standing.outcomes - at < _FAILURE_MEMORY]


def about_missing(name: str) -> str:
    return (
        f"the feature {name} is missing, so its alerts neither fire nor resolve; any state of it is kept; "
        f'install it, or set features.{name} to "off"'
    )


def sight(agent: Agent, now: float) -> Literal["not yet watched", "blind", "silent", "ok"]:
    """Its status if no alert were firing."""
    if judging_has_stopped(agent, now) or _refusals(agent, now):
        return "blind"
    if not has_usable_baseline(agent, measure := verdict_measure(agent)):
        # One run a night takes months to make a baseline, and its turns are known long before.
        is_overdue = _silence(agent, now) is not None and (due(agent).expected or agent.rules.rhythm.hours)
        return "silent" if is_overdue else "not yet watched"
    overruled = agent[Runs].overruled_share > _OVERRULED_BLIND_ABOVE
    if not is_watched(agent, measure, now) or overruled or _failing_processors(agent) or agent.missing:
        return "blind"
    return "ok" if _silence(agent, now) is None else "silent"


def blind_spots(agent: Agent, now: float) -> list[str]:
    """Sentences on what is not being seen, each with what would mend it."""
    if agent.standing.retired:
        return []
    refusals = _refusals(agent, now)
    spots = [*filter(None, [refusals]), *map(about_missing, agent.missing)]
    baseline, rules, runs = agent[Baselines].current, agent.rules, agent[Runs]
    measure = verdict_measure(agent)
    if judging_has_stopped(agent, now):
        gap = runs.pace.gap
        spots.append(f"its verdicts have stopped: no success in its last {gap:,} outcomes was judged")
    elif not has_usable_baseline(agent, measure):
        have = size(baseline.profile, measure) if baseline else 0
        need = baseline.usable_from(rules.baseline) if baseline else rules.baseline.usable_from
        spots.append(f"its baseline has {have} of the {need} verdicts that it needs")
    elif not agent[Windows].has_latest(SUCCESS.name):
        spots.append(f"none of its last {rules.last_outcomes} outcomes has a verdict")
    spots += [f"its score {name} has stopped coming" for name in _stopped_scores(agent, now)]
    if left_out := agent.standing.overflow.get("named_scores"):
        spots.append(
            f"only its first {MAX_SCORES} named scores are kept, and values of others were left out: "
            f"{left_out:,}; send fewer names"
        )
    if dropped := agent.standing.overflow.get("threshold_values"):
        spots.append(
            f"a threshold with `each` has had more values than it keeps, and started {dropped:,} of the "
            "smallest again from nothing; raise its `most`"
        )
    if often_assumes(agent) and not runs.is_sampled:
        totals = agent[Totals]
        share = totals.assumed / totals.tally.successes
        some = "" if success_rests_on(agent) == "no_error" else f"{share:.0%} of "
        spots.append(
            f"{some}its successes mean only that nothing crashed, not that the task was done; "
            "send evaluations or feedback"
        )
    waiting = _long_waiting(agent, now)
    if (waiting and now - max(waiting) < _WEEK) or (
        len(runs.early) == MAX_EARLY_RUNS and "feedback" in agent.standing.overflow
    ):
        spots.append(
            f"{unmatched_feedback(agent, now):,} of its feedback events found no run among the "
            f"{runs.end - runs.first:,} that are kept; check their run_id, or raise horizons.runs"
        )
    if (share := unjudged_share(agent, measure)) > _WORTH_SAYING_ABOVE:
        spots.append(
            f"{share:.0%} of its recent work is of kinds that its baseline has not seen, and is not judged; "
            "promote a baseline that includes them"
        )
    if overruled := agent[Runs].overruled:
        longer = "raise" if rules.verdict_wait else "set"
        spots.append(
            f"feedback changed {overruled:,} verdicts after the alerts had seen them; {longer} verdict_wait"
        )
    for name in _failing_processors(agent):
        spots.append(f"the processor {name} failed on its recent events; see the dead letters")
    if not refusals and (idle := _silence(agent, now)) is not None:
        expected = f", and was expected {when}" if (when := due(agent).expected) else ""
        spots.append(f"it has sent no outcome for {format_span(idle)}{expected}")
    return spots
