"""Which analyses an agent's events cannot support, and what would enable each."""

from collections.abc import Callable
from typing import NamedTuple

from trackrecord.cli.field_coverage import FieldCoverage
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.measures import SUCCESS
from trackrecord.processors.views.watching import has_usable_baseline


class Analysis(NamedTuple):
    name: str
    needs: str
    is_supported: Callable[[Agent], object]


def _any(*things: str) -> Callable[[Agent], bool]:
    return lambda agent: any(agent[FieldCoverage].has[thing] for thing in things)


def _judged(agent: Agent) -> int:
    return agent[FieldCoverage].verdicts["explicit"] + agent[FieldCoverage].verdicts["feedback"]


ANALYSES = (
    Analysis(
        "whether tasks were done",
        "success or status on outcomes, or feedback events such as `trackrecord feedback` sends",
        _judged,
    ),
    Analysis(
        "regression alerts",
        "a baseline of {usable_from} verdicts (the setting baseline.usable_from)",
        lambda agent: has_usable_baseline(agent, SUCCESS),
    ),
    Analysis("windows by time", "outcomes with a time, at more than one instant", _any("time")),
    Analysis(
        "the release gate",
        "runs under two versions: model_version, prompt_version or system_version",
        lambda agent: len(agent[FieldCoverage].versions) > 1,
    ),
    Analysis("comparing versions task by task", "task_id", _any("task_id")),
    Analysis(
        "strengths, weaknesses and routing by kind of work",
        "domains, task_type, tags or complexity",
        _any("work", "tags", "complexity"),
    ),
    Analysis(
        "which customer or region is affected",
        "dimensions on outcomes, or --dimension COLUMN",
        lambda agent: agent[FieldCoverage].dimensions,
    ),
    Analysis("shifts in duration", "duration_s or duration_ms", _any("duration_s")),
    Analysis("shifts in token use", "tokens on outcomes", _any("tokens")),
    Analysis("shifts in cost, and routing by cost", "cost_usd", _any("cost_usd")),
    Analysis("regressions in quality", "quality, from 0 to 100", _any("quality")),
    Analysis(
        "regressions in named scores",
        "evals on outcomes or feedback, or columns such as evals.groundedness",
        lambda agent: agent[FieldCoverage].evals,
    ),
    Analysis("later feedback, and examples in alerts", "run_id on outcomes", _any("run_id")),
    Analysis(
        "causes of failures, and lessons", "error on failed outcomes, or tool calls", _any("error", "call")
    ),
    Analysis(
        "loops and wasteful sequences",
        "tool calls with run_id, and with args or target",
        lambda agent: _any("call.run_id")(agent) and _any("call.args")(agent),
    ),
    Analysis("token budgets of calls", "tool calls with tokens", _any("call.tokens")),
    Analysis("phases of workflows", "tool calls with plugin and phase", _any("call.phase")),
    Analysis(
        "improvements to the work itself",
        "scores, measures, iterations, practices or findings",
        _any("scores", "measures", "iterations", "practices", "findings"),
    ),
)


def unsupported(agents: list[Agent]) -> list[dict[str, object]]:
    """Each analysis that some agent lacks the data for, with those agents."""
    gaps: list[dict[str, object]] = []
    for analysis in ANALYSES:
        if lacking := [agent for agent in agents if not analysis.is_supported(agent)]:
            needs = analysis.needs.format(usable_from=lacking[0].rules.baseline.usable_from)
            gaps.append({"analysis": analysis.name, "needs": needs, "agents": [a.name for a in lacking]})
    return gaps
