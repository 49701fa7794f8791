"""The share of all calls that go to one error; or to a wasteful sequence, where no tokens are known."""

from collections.abc import Iterator

from trackrecord.processors.insights.improvements import waste
from trackrecord.processors.insights.improvements.evidence import Evidence, Key, RunEvidence, examples_of
from trackrecord.processors.insights.improvements.opportunity import Opportunity, impact_of
from trackrecord.processors.insights.improvements.remedies import for_error, is_bare_status
from trackrecord.processors.record.contrasts.wording import described
from trackrecord.processors.stats.exact import exceeds
from trackrecord.schemas.improvement_rules import ImprovementRules
from trackrecord.schemas.improvements import Effort


def _calls(runs: list[RunEvidence]) -> list[tuple[RunEvidence, int]]:
    return [(run, run.spending.calls) for run in runs if run.spending and run.spending.calls]


def _wasted(run: RunEvidence) -> dict[str, int]:
    """By trait. A sequence's calls may be failed ones, so it gets only those beyond the run's errors."""
    assert run.spending is not None
    found = {f"error:{error}": failed.calls for error, failed in run.spending.errors.items()}
    taken = sum(found.values())
    for name, each in run.spending.wasted.items() if not waste.counted([run]) else ():
        found[f"sequence:{name}"], taken = max(0, each.calls - taken), max(0, taken - each.calls)
    return found


def shares(runs: list[RunEvidence], trait: str) -> list[float]:
    """Each run's wasted calls over the mean run's calls, so that their mean is the share of all calls."""
    counted = _calls(runs)
    total = sum(calls for _, calls in counted)
    return [_wasted(run).get(trait, 0) * len(counted) / total for run, _ in counted]


def wasted_calls(evidence: Evidence, rules: ImprovementRules) -> Iterator[Opportunity]:
    by_trait: dict[str, list[tuple[RunEvidence, int]]] = {}
    for run, _ in _calls(evidence.runs):
        for trait, count in _wasted(run).items():
            if count and not is_bare_status(trait.removeprefix("error:")):
                by_trait.setdefault(trait, []).append((run, count))
    for trait in sorted(trait for trait, hits in by_trait.items() if len(hits) >= rules.least):
        key: Key = ("wasted_calls", trait, "")
        calls = {run.number: count for run, count in _calls(evidence.runs_for(key))}
        hits = [(run, count) for run, count in by_trait[trait] if run.number in calls]
        wasted, total = sum(count for _, count in hits), sum(calls.values())
        if len(hits) < rules.least or exceeds(rules.waste_runs * len(calls), len(hits)):
            continue
        if not exceeds(share := wasted / total, rules.waste_calls):
            continue
        kind, _, value = trait.partition(":")
        spending = hits[-1][0].spending
        assert spending is not None
        which = "the last " * (len(evidence.runs) >= rules.runs)
        effort: Effort = "low"
        if kind == "error":
            advice = for_error(value, spending.errors[value].tool)
        else:
            effort, advice = waste.SOURCES[value]
        yield Opportunity(
            key=key,
            holds=True,
            advice=advice,
            evidence=f"{wasted:,} of {total:,} calls, in {len(hits):,} of {which}{len(calls):,} runs, "
            f"went to {described(trait)}.",
            examples=examples_of([run for run, _ in sorted(hits, key=lambda hit: hit[1])]),
            frequency=len(calls),
            metric="share_of_calls_wasted",
            value=share,
            standard=rules.waste_calls,
            worse=1,
            slack=0,
            impact=impact_of(share, 0.05, 0.2),
            effort=effort,
            priority=share,
            gain=share,
            basis="if no call went this way",
            removable_share=share,
        )
