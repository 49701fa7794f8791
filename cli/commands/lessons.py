"""Prints the lessons that bear on a task, as text to put into a prompt."""

import argparse

from trackrecord.cli import values
from trackrecord.cli.fleets import add_source, agents_of, fleet_of
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import counted, plain, print_json, warn
from trackrecord.processors.lessons.curator import Curator
from trackrecord.processors.readings import Readings
from trackrecord.processors.views.lesson_search import bearing_on, within
from trackrecord.processors.views.readings import by_lesson, with_readings

MAX_TOKENS = 800


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--for", metavar="TEXT", dest="task", help="the task (default: all lessons, the most valuable first)"
    )
    parser.add_argument("--agent", metavar="A", help="only this agent's (default: the whole fleet's)")
    parser.add_argument(
        "--max-tokens",
        metavar="N",
        type=values.count,
        help=f"the budget (with --for: {MAX_TOKENS}; else none)",
    )
    parser.add_argument(
        "--with-readings", action="store_true", help="add a language model's readings, labelled, if they fit"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with all fields")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    fleet = fleet_of(args, load_settings(args), args.agent)
    owned = [
        (agent.name, lesson)
        for agent in agents_of(fleet, args.agent)
        if args.agent or not agent.standing.retired
        for lesson in agent[Curator].lessons(agent, fleet.clock(agent))
    ]
    owners, known = {lesson.id: name for name, lesson in owned}, [lesson for _, lesson in owned]
    wanted = known if args.task is None else bearing_on(args.task, known)
    budget = args.max_tokens or (None if args.task is None else MAX_TOKENS)
    chosen = wanted if budget is None else within(wanted, budget)
    if len(chosen) < len(wanted):
        warn(f"{counted(len(wanted) - len(chosen), 'more lesson')} did not fit into {budget:,} tokens")
    elif not chosen:
        warn(
            f"none of the {counted(len(known), 'lesson')} bears on this task"
            if known
            else "there are no lessons"
        )
    readings = [each for agent in agents_of(fleet, args.agent) for each in agent[Readings].readings(agent)]
    if len({name for name, _ in owned}) > 1 and chosen:
        warn(
            "these are several agents' lessons; give --agent, as `lessons_applied` takes only an agent's own"
        )
    if args.json:
        read = {key: reading.model_dump() for key, reading in by_lesson(readings).items()}
        print_json(
            {
                "lessons": [
                    {"agent": owners[c.id], **c.model_dump(), "reading": read.get(c.id)} for c in chosen
                ]
            }
        )
    else:
        for line in with_readings(chosen, readings if args.with_readings else (), budget).splitlines():
            print(plain(line))
