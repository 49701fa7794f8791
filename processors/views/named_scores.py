"""The figures of an agent's named scores."""

from typing import Any

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.measures import score
from trackrecord.processors.record.named_scores import Moments, NamedScores
from trackrecord.processors.record.profiles import together
from trackrecord.processors.record.windows import Windows
from trackrecord.processors.views.estimates import mean_figures
from trackrecord.processors.views.rates import last_window


def score_windows(agent: Agent, now: float) -> dict[str, dict[str, Moments]]:
    """By score, then by window."""
    records, last = agent[NamedScores].records, last_window(agent)
    windows = {
        name: {span: record.over(span, now) for span in agent.rules.windows} | {last: Moments()}
        for name, record in records.items()
    }
    for (evals,) in agent[Windows].of_latest("evals") if records else ():
        for name in windows.keys() & (evals or ()):
            windows[name][last].add(evals[name])
    return windows


def baseline_mean(agent: Agent, name: str) -> float | None:
    """Once it is usable."""
    baseline, measure = agent[Baselines].current, score(name)
    if baseline is None or not baseline.is_usable(measure, agent.rules.baseline):
        return None
    return together(baseline.profile[measure.name].values()).mean


def score_figures(agent: Agent, now: float) -> dict[str, dict[str, Any]]:
    return {
        name: mean_figures(agent, agent[NamedScores].records[name].ever)
        | {
            "lower_is_better": name in agent.rules.pages.lower_is_better,
            "baseline": baseline_mean(agent, name),
            "windows": {window: mean_figures(agent, values) for window, values in windows.items()},
        }
        for name, windows in sorted(score_windows(agent, now).items())
    }
