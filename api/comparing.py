"""The gate on two sets of results."""

from typing import Unpack

from trackrecord.api.gating import GateResult, GateTerms, arguments
from trackrecord.api.results import Results, replay
from trackrecord.api.sources import Source
from trackrecord.processors.views.gate import comparing
from trackrecord.schemas.versions import parse_version
from trackrecord.schemas.wording import listed


def compare(
    baseline: "Results | Source",
    candidate: "Results | Source",
    *,
    agent: str | None = None,
    baseline_version: str | None = None,
    candidate_version: str | None = None,
    **terms: Unpack[GateTerms],
) -> GateResult:
    """Judges one set of results against another, paired by task. They need no versions.

    Each is one source as `replay` takes it, or what `replay` gave. `agent` picks one of several, and names
    the events that name none. The versions pick one out of several in a set.
    """
    given = arguments(terms)
    old, new = (
        each if isinstance(each, Results) else replay(each, agent=agent) for each in (baseline, candidate)
    )
    if agent is None:
        if len(agents := sorted({*old.agents, *new.agents})) != 1:
            raise ValueError(f"give agent= to say which to judge: the results hold {listed(agents, 10)}")
        [agent] = agents
    sides = [
        comparing.Results(
            role if results.name.startswith("<") else results.name,
            results._fleet,
            results._lost_runs(agent),
            parse_version(version) if version else None,
        )
        for role, results, version in (
            ("the baseline", old, baseline_version),
            ("the candidate", new, candidate_version),
        )
    ]
    result = comparing.compare(agent, sides[0], sides[1], **given)
    result.notes += [
        f"{side.name}: {w}" for side, each in zip(sides, (old, new), strict=True) for w in each.warnings
    ]
    return GateResult(**vars(result))
