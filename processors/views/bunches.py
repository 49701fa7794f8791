"""What is known of related outcomes: how little each weighs, and success by task where tasks repeat."""

from typing import Any

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.bunching import Bunching
from trackrecord.processors.record.run_log import recent_runs
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.views.estimates import wilson
from trackrecord.processors.views.rates import overall
from trackrecord.processors.views.sensitivity import smallest_fall


def bunching_figures(agent: Agent, *, brief: bool = False) -> dict[str, Any]:
    """If `brief`, the smallest fall, which is slow to find, is given only where outcomes are related."""
    bunching, verdicts = agent[Bunching], overall(agent).verdicts
    inflation = bunching.inflation(verdicts)
    return {
        "inflation": round(inflation, 2),
        # Labelled bunches show in the history too, so the labels need only explain most of it.
        "from_labels": bunching.labelled - 1 > (inflation - 1) / 2,
        "smallest_fall_to": None if brief and round(inflation, 2) <= 1 else smallest_fall(agent),
    }


def by_task(agent: Agent, runs: RunTable | None = None) -> dict[str, Any] | None:
    """Over these or its recent runs that name a task; None unless some version ran a task twice."""
    log = agent[Runs]
    runs = RunTable(log, recent_runs(agent.rules)) if runs is None else runs
    if not any(runs.coded("task_id")[1]):
        return None
    runs = runs[~runs.among("task_id", ("",))].having("success")
    field, finished = "success", 1.0
    if log.is_sampled and (sampled := runs.flags("sampled")).any():
        field, finished = "judged", float(runs[sampled].column("finished").mean())
        runs = runs.having(field)
    versions, names = runs.coded("version")
    tasks = np.unique(runs.coded("task_id")[0] * len(names) + versions, return_inverse=True)[1]
    attempts, successes = np.bincount(tasks), np.bincount(tasks, runs.column(field))
    if (count := len(attempts)) == len(runs):
        return None
    rate = round(finished * float((successes / attempts).mean()), 12)
    return {
        "tasks": count,
        "attempts": len(runs),
        "success_by_attempt": finished * int(successes.sum()) / len(runs),
        "success_by_task": rate,
        "interval": list(wilson(rate * count, count)),
        # The attempt that solved a task may be one that no judge saw.
        "solved": int(np.count_nonzero(successes)) / count if field == "success" else None,
    }
