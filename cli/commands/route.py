"""Ranks the agents for a task by their chance of success, from files or from the broker."""

import argparse
import dataclasses
import random
from collections.abc import Iterator

from trackrecord.cli import document, values
from trackrecord.cli.document import Block, Line, Table
from trackrecord.cli.failures import UsageError
from trackrecord.cli.figures import with_interval
from trackrecord.cli.fleets import add_source, fleet_of
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import listed, print_json, warn
from trackrecord.processors.record.measures import COST, DURATION
from trackrecord.processors.views import questions
from trackrecord.processors.views.routing import Choice, Task, route


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--domain", metavar="D", action="append", default=[], help="the task's; may be repeated"
    )
    parser.add_argument("--task-type", metavar="T", help="the task's type")
    parser.add_argument("--complexity", metavar="N", type=float, help="0 to 100")
    parser.add_argument("--tag", metavar="T", action="append", default=[], help="the task's; may be repeated")
    parser.add_argument("--previous-agent", metavar="A", help="who hands it over")
    parser.add_argument(
        "--among",
        metavar="A",
        action="append",
        help="a candidate, even one that has not run; may be repeated",
    )
    parser.add_argument(
        "--worth", metavar="USD", type=values.positive, help="weigh cost: what one success is worth to you"
    )
    parser.add_argument(
        "--explore", action="store_true", help="put each agent first as often as it may be the best"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="repeat the draws of --explore")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    try:
        task = Task(args.domain, args.task_type, args.complexity, args.tag, args.previous_agent)
    except ValueError as error:
        raise UsageError(str(error)) from None
    fleet = fleet_of(args, load_settings(args))
    profiles, warnings = questions.candidates(fleet, task, args.among or ())
    if not profiles:
        raise UsageError(questions.NOBODY)
    for warning in warnings:
        warn(f"warning: {warning}")
    draw = random.Random(args.seed).betavariate if args.explore else None
    choices = route(profiles, task, worth_usd=args.worth, draw=draw)
    if args.json:
        print_json({"agents": [dataclasses.asdict(choice) for choice in choices]})
    else:
        scored = args.explore or args.worth is not None or any(choice.under_alert for choice in choices)
        document.show(_blocks(choices, scored=scored))


def _blocks(choices: list[Choice], *, scored: bool) -> Iterator[Block]:
    figures = ["success (95%)", "outcomes", "cost", "duration", *(["score"] if scored else [])]
    rows = [
        [
            choice.agent,
            with_interval(choice.success_rate, choice.interval),
            f"{choice.outcomes:,}",
            "-" if choice.mean_cost_usd is None else COST.show(choice.mean_cost_usd),
            "-" if choice.mean_duration_s is None else DURATION.show(choice.mean_duration_s),
            *([f"{choice.score:.3f}"] if scored else []),
            ", ".join(
                ["alert firing on such work"] * choice.under_alert
                + ["regression firing on other work"] * (choice.regression and not choice.under_alert)
                + ["no such work yet"] * (not choice.outcomes)
            ),
        ]
        for choice in choices
    ]
    yield Table(["agent", *figures, "notes"], rows, figures)
    if choices[0].under_alert:
        yield Line(f"{choices[0].agent} is first only for want of a better: its alert is firing.", apart=True)
    if tied := [choice.agent for choice in choices[1:] if choice.tied]:
        yield Line(
            f"On success alone, {choices[0].agent} cannot be told apart from {listed(tied)}.", apart=True
        )
