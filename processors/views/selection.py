"""An agent's figures over only the runs that a filter on dimensions leaves."""

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.measures import EVALS
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.windows import bucket_width, first_bucket
from trackrecord.processors.views.bunches import by_task
from trackrecord.processors.views.dimensions import runs_of
from trackrecord.processors.views.estimates import mean_figures, moments_of
from trackrecord.processors.views.figures import SPARK_POINTS, Figures
from trackrecord.processors.views.groups import Groups, whole
from trackrecord.processors.views.rates import ENOUGH_VERDICTS, duration_figures, last_window
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.times import format_time

_MEANS = ("duration_s", "tokens", "cost_usd", "quality")


class Selection:
    def __init__(self, agent: Agent, where: Where, last: int | None = None) -> None:
        """Among its `last` runs; by default its recent ones."""
        self.agent, self.where = agent, where
        everything = runs_of(agent, Where(), last)
        self._among = len(everything)
        self.runs = everything.where(where)
        if self.runs:
            self.runs = self.runs.by_time()

    def __bool__(self) -> bool:
        return bool(self.runs)

    def _windows(self, now: float) -> dict[str, RunTable]:
        runs, rules, times = self.runs, self.agent.rules, self.runs.column("time")
        by_span = {
            span: runs[times // bucket_width(span) >= first_bucket(span, now)] for span in rules.windows
        }
        return by_span | {last_window(self.agent): runs[-rules.last_outcomes :]}

    def _counts(self, runs: RunTable) -> Figures:
        group = whole(self.agent, runs)
        tally = group.tally(0)
        counts = {"outcomes": tally.outcomes, "successes": tally.successes, "failures": tally.failures}
        return counts | group.estimate(0).figures()

    def _window(self, runs: RunTable) -> Figures:
        means = {f"mean_{name}": moments_of(runs.column(name)) for name in _MEANS}
        return self._counts(runs) | {
            name: each.total / each.n if each.n else None for name, each in means.items()
        }

    def _score(self, runs: RunTable, name: str) -> Figures:
        return mean_figures(self.agent, moments_of(runs.column(EVALS + name)))

    def narrowed(self, report: Figures, now: float) -> Figures:
        """The agent's report, with the selection's figures wherever the run log can give them."""
        runs, windows, last = self.runs, self._windows(now), last_window(self.agent)
        durations = sorted(windows[last].having("duration_s").column("duration_s").tolist())
        by_window = {name: self._window(each) for name, each in windows.items()}
        by_window[last] |= duration_figures(durations)
        tokens, cost = moments_of(runs.column("tokens")).total, moments_of(runs.column("cost_usd"))
        alerts = [each for each in report["active_alerts"] if self.where.may_concern(each["dimensions"])]
        own = self._counts(runs) | {
            "by_task": by_task(self.agent, runs),
            "assumed_successes": int(runs.flags("assumed").sum()),
            "tokens": int(tokens) if tokens.is_integer() else tokens,
            "cost_usd": cost.total if cost.n else None,
            "windows": by_window,
            "evals": {
                name: score
                | self._score(runs, name)
                | {"windows": {window: self._score(each, name) for window, each in windows.items()}}
                for name, score in report["evals"].items()
            },
            "active_alerts": alerts,
        }
        selection = {
            "where": self.where.figures(),
            "words": str(self.where),
            "among": self._among,
            "alerts_elsewhere": len(report["active_alerts"]) - len(alerts),
        }
        return report | own | {"selection": selection}

    def row(self) -> Figures:
        """Its part of the fleet's row: the last outcomes, or all if a judge has seen too few of those."""
        agent, runs = self.agent, self.runs[-self.agent.rules.last_outcomes :]
        window, found = last_window(agent), whole(agent, runs).estimate(0)
        if agent[Runs].is_sampled and found.verdicts < ENOUGH_VERDICTS and len(runs) < len(self.runs):
            runs = self.runs
            window, found = f"last_{len(runs)}", whole(agent, runs).estimate(0)
        recent = []
        if len(runs) >= 2 * SPARK_POINTS:
            parts = Groups(agent, runs, np.arange(len(runs)) * SPARK_POINTS // len(runs), SPARK_POINTS)
            recent = [round(rate, 3) for rate in parts.rates()[0].tolist() if not np.isnan(rate)]
        return {
            "outcomes": len(self.runs),
            "window": window,
            "verdicts": found.verdicts,
            **found.figures(),
            "recent": recent,
            # The baseline is of all the agent's work, so it is no measure for a part.
            "baseline_rate": None,
            "rate_for_harder_work": None,
            "last_event": format_time(float(self.runs.column("time")[-1])),
        }
