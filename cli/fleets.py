"""The fleet that a command asks about: replayed from files, or else read from a live host."""

import argparse
import asyncio
import os
from collections.abc import Callable

from trackrecord.cli.failures import UsageError
from trackrecord.cli.files import Complaints, add_files, open_files, sum_up
from trackrecord.cli.settings import add_settings
from trackrecord.cli.terminal import Progress, warn
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.processors.engine import Agent
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.questions import flattered, no_such_agent
from trackrecord.schemas.outputs import DeadLetter, Output
from trackrecord.schemas.settings import Settings
from trackrecord.streams.hosts import host_of
from trackrecord.streams.replay.from_files import about_rules, fleet_from
from trackrecord.streams.replay.from_files import why_no_agents as why_no_agents

MOST_JOBS = 3
"""By default. Reading keeps no more of them busy, and each takes some 50 MB before any agent."""
_BYTES_FOR_JOBS = 4_000_000


def add_baselines(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baselines", metavar="FILE", help="with files: start from the baselines of `baseline export`"
    )


def add_source(parser: argparse.ArgumentParser) -> None:
    add_files(parser, required=False)
    add_baselines(parser)
    add_settings(parser)


def _job_count(args: argparse.Namespace, files: EventFiles, settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    usual = min(cores, MOST_JOBS) if files.size() >= _BYTES_FOR_JOBS else 1
    return 1 if files.in_order else min(getattr(args, "jobs", None) or usual, settings.partitions)


def _with_warnings(fleet: Fleet) -> Fleet:
    for warning in (*fleet.warnings, *about_rules(fleet)):
        warn(f"warning: {warning}")
    return fleet


def replayed(
    args: argparse.Namespace, settings: Settings, on_output: Callable[[Output], None] = lambda output: None
) -> Fleet:
    """`on_output` gets the alerts and dead letters at least, and with `--events` everything."""
    complaints = Complaints()

    def take(output: Output) -> None:
        # The lines that the intake refuses were named as they were read.
        if isinstance(output, DeadLetter) and output.stage != "intake":
            complaints.say(str(output.origin), output.processor or output.field, output.reason)
        on_output(output)

    with Progress() as progress:
        files = open_files(args, settings, complaints, progress)
        fleet = fleet_from(
            files,
            settings,
            take,
            baselines=args.baselines,
            every_output=bool(getattr(args, "events", None)),
            processes=_job_count(args, files, settings),
        )
    sum_up(files)
    if why := why_no_agents(files, fleet):
        raise UnusableInputError(why)
    return _with_warnings(fleet)


def refuse_flags_for_files(args: argparse.Namespace) -> None:
    if args.baselines:
        raise UsageError("--baselines goes with files; for the broker there is `trackrecord baseline import`")
    if args.map or args.dimension or args.dates or args.decimal or args.encoding:
        raise UsageError("--map, --dimension, --dates, --decimal and --encoding go with files")


def refuse_two_sources(args: argparse.Namespace) -> None:
    if args.files and (args.broker or args.url):
        raise UsageError(f"give either files or {'--broker' if args.broker else '--url'}")


def fleet_of(
    args: argparse.Namespace,
    settings: Settings,
    agent: str | None = None,
    on_output: Callable[[Output], None] = lambda output: None,
) -> Fleet:
    """From a live host, it may hold no other agent than the one named."""
    if args.files:
        refuse_two_sources(args)
        return replayed(args, settings, on_output)
    refuse_flags_for_files(args)
    return _with_warnings(asyncio.run(host_of(settings).fleet(agent)))


def agents_of(fleet: Fleet, name: str | None) -> list[Agent]:
    """The one named, or all."""
    if name is None:
        return fleet.agents()
    if (agent := fleet.agent(name)) is None:
        raise UsageError(no_such_agent(fleet, name))
    return [agent]


def warn_if_flattered(agents: list[Agent]) -> None:
    for warning in flattered(agents):
        warn(f"warning: {warning}")
