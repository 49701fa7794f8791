"""Shows every agent's record, worst first: from files, or else exactly as the workers have it."""

import argparse

from trackrecord.cli import scoreboard
from trackrecord.cli.fleets import add_source, agents_of, fleet_of
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import print_json
from trackrecord.processors.views.report import report


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="only this agent, with all its windows")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    # All partitions even for one agent: the counts and the incidents are the fleet's.
    fleet = fleet_of(args, load_settings(args))
    result = report(fleet, agents_of(fleet, args.agent))
    if args.json:
        print_json(result)
    else:
        scoreboard.show(result)
