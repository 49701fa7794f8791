"""Real benchmark results in the order of their tasks, and then once more under new task ids.

Nothing has changed between the two, so every page is false. The order keeps a repository's tasks together.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.alerts.behaviour import START
from benchmarks.alerts.figures import print_table
from benchmarks.alerts.trial import Trial
from trackrecord.schemas.entries import Outcome


def _runs(folder: Path, *, domains: bool) -> Iterator[Outcome]:
    for file in sorted(folder.glob("*.json")):
        for task, result in sorted(json.loads(file.read_text()).items()):
            work = ("", file.stem) if domains else ("",)
            success, cost = result.get("resolved"), result.get("cost")
            yield Outcome(agent="a", time=START, task_id=task, work=work, success=success, cost_usd=cost)


def _metrics_paged(folder: Path, *, domains: bool, promoted: bool) -> set[str]:
    trial = Trial(folder.name)
    for repeat in range(2):
        for outcome in _runs(folder, domains=domains):
            outcome.task_id += f"#{repeat}"
            trial.take(outcome)
        if promoted and not repeat:
            trial.command("promote_baseline")
            trial.fired.clear()
    return {alert.metric for alert in trial.fired}


def run(checkout: Path) -> None:
    """`checkout` is one of github.com/OpenHands/openhands-index-results (MIT)."""
    folders = sorted(checkout.rglob("instance_results"))

    def row(*, domains: bool, promoted: bool) -> tuple[str, ...]:
        paged = [_metrics_paged(folder, domains=domains, promoted=promoted) for folder in folders]
        counts = [sum(metric in each for each in paged) for metric in ("success_rate", "cost_usd")]
        baseline = "the first pass, promoted" if promoted else "provisional"
        return baseline, "yes" if domains else "no", *(f"{count} of {len(folders)}" for count in counts)

    rows = (
        row(domains=domains, promoted=promoted) for promoted in (True, False) for domains in (True, False)
    )
    print_table(("Baseline", "Benchmark as domain", "Agents with an alert on success", "On cost"), rows)
