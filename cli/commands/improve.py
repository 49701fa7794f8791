"""Shows what to change, with the evidence, the gain to expect and a plan: from files, or from the broker."""

import argparse

from trackrecord.cli import document, improvement_report
from trackrecord.cli.fleets import add_source, agents_of, fleet_of, warn_if_flattered
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import print_json
from trackrecord.processors.views import improvements


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="only this agent")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the report as JSON")
    form.add_argument("--markdown", action="store_true", help="print it as Markdown")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    # All partitions even for one agent: the practices worth spreading are the fleet's.
    fleet = fleet_of(args, load_settings(args))
    agents = [agent for agent in agents_of(fleet, args.agent) if args.agent or not agent.standing.retired]
    warn_if_flattered(agents)
    report = improvements.improvement_report(fleet, agents)
    if args.json:
        print_json(report)
    elif args.markdown:
        title = f"Improvements for {agents[0].name if args.agent else 'the fleet'}"
        print(document.markdown(title, improvement_report.blocks(report)), end="")
    else:
        document.show(improvement_report.blocks(report))
