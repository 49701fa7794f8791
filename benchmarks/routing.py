"""Routing on recorded runs: learn from half of the tasks, route the other half, and look up what happened.

Each agent ran the same tasks, so the result of any choice is known. Only tasks that all agents ran are
routed.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean, stdev

from trackrecord.inputs.event_files import EventFiles
from trackrecord.processors.views.abilities import profile
from trackrecord.processors.views.routing import Task, route
from trackrecord.schemas.entries import Entry, Outcome
from trackrecord.schemas.settings import Settings
from trackrecord.streams.replay import file_entries, replay

NOW = 1_767_225_600.0
Runs = dict[str, Outcome]
"""One task's, by agent."""
Result = tuple[float, float]
"""Success rate and mean cost."""
ROUTED = "Routing by domain"
HINDSIGHT = "The best agent for each domain, in hindsight"


def read_tasks(path: str) -> list[Runs]:
    tasks: defaultdict[str, Runs] = defaultdict(dict)
    for entry in file_entries(EventFiles([path], Settings().max_record_bytes, NOW)):
        if isinstance(run := entry.body, Outcome) and run.success is not None:
            tasks[run.task_id][run.agent] = run
    return [tasks[task] for task in sorted(tasks)]


def _result(runs: list[Outcome]) -> Result:
    return fmean(bool(r.success) for r in runs), fmean(r.cost_usd for r in runs if r.cost_usd is not None)


def _best(tasks: list[Runs], agents: list[str]) -> str:
    return max(agents, key=lambda agent: fmean(bool(task[agent].success) for task in tasks if agent in task))


def one_split(tasks: list[Runs], seed: int) -> dict[str, Result]:
    shuffled = random.Random(seed).sample(tasks, len(tasks))
    learned, agents = shuffled[: len(tasks) // 2], sorted({agent for task in tasks for agent in task})
    held_out = [task for task in shuffled[len(tasks) // 2 :] if len(task) == len(agents)]
    fleet = replay((Entry(run, NOW) for task in learned for run in task.values()), Settings(), NOW)
    profiles = {agent.name: profile(agent, NOW) for agent in fleet.agents()}
    by_domain: defaultdict[tuple[str, ...], list[Runs]] = defaultdict(list)
    for task in held_out:
        by_domain[task[agents[0]].work[1:]].append(task)
    hindsight = {domains: _best(same, agents) for domains, same in by_domain.items()}

    def chosen_by(choose: Callable[[tuple[str, ...], tuple[str, ...]], str]) -> Result:
        labels = [(task[agents[0]].work[1:], task[agents[0]].tags) for task in held_out]
        choices = {label: choose(*label) for label in set(labels)}
        return _result([task[choices[label]] for task, label in zip(held_out, labels, strict=True)])

    learned_best, true_best = _best(learned, agents), _best(held_out, agents)
    return {
        "A random agent": _result([run for task in held_out for run in task.values()]),
        "The best single agent of the first half": chosen_by(lambda *_: learned_best),
        "The best single agent, in hindsight": chosen_by(lambda *_: true_best),
        ROUTED: chosen_by(lambda domains, _: route(profiles, Task(domains))[0].agent),
        "Routing by domain and tag": chosen_by(lambda d, tags: route(profiles, Task(d, tags=tags))[0].agent),
        "Routing by domain, `--worth 10`": chosen_by(
            lambda d, _: route(profiles, Task(d), worth_usd=10)[0].agent
        ),
        HINDSIGHT: chosen_by(lambda domains, _: hindsight[domains]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="outcomes of several agents on the same tasks")
    parser.add_argument("--splits", type=int, default=20)
    args = parser.parse_args()
    tasks = read_tasks(args.file)
    splits = [one_split(tasks, seed) for seed in range(args.splits)]
    print("| Choice | Success | Cost a task |\n| --- | --: | --: |")
    for name in splits[0]:
        print(
            f"| {name} | {fmean(s[name][0] for s in splits):.1%} | ${fmean(s[name][1] for s in splits):.2f} |"
        )
    gaps = [100 * (split[HINDSIGHT][0] - split[ROUTED][0]) for split in splits]
    print(
        f"\nRouting is {fmean(gaps):.2f} points short of hindsight (deviation between "
        f"splits: {stdev(gaps):.2f})."
    )


if __name__ == "__main__":
    main()
