"""Shows each agent's record and what it is good at: from files, or else exactly as the workers have it."""

import argparse
from pathlib import Path

from trackrecord.cli import document, report_files, values
from trackrecord.cli.flags import add_by, add_where
from trackrecord.cli.fleets import add_source, agents_of, fleet_of
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import counted, print_json, warn
from trackrecord.inputs.dimensions import where_of
from trackrecord.processors.views.abilities import ability, ability_in
from trackrecord.processors.views.dimensions import ALL_KEPT
from trackrecord.processors.views.report import report
from trackrecord.processors.views.selection import Selection


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="only this agent, with all its windows and patterns")
    parser.add_argument(
        "--last", metavar="N", type=values.count, help="find the patterns in each agent's last N tasks"
    )
    add_by(parser, "a longer table of this dimension, over all kept runs")
    add_where(parser, "the runs with this dimension")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the report as JSON")
    form.add_argument("--markdown", action="store_true", help="print it as Markdown")
    form.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="write pattern-library.json, agent-profiles.json, fleet.md and a report for each agent",
    )
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    # All partitions even for one agent: the counts, the incidents and the contradictions are the fleet's.
    fleet = fleet_of(args, load_settings(args))
    agents = agents_of(fleet, args.agent)
    result = report(fleet, agents, args.last, by=args.by, where=(where := where_of(args.where)))
    for warning in result.get("not_found", ()):
        warn(f"warning: {warning}")
    agents = [agent for agent in agents if agent.name in result["agents"]]
    for agent in agents if args.last and not where else ():
        if (kept := result["agents"][agent.name]["sample"]["outcomes"]) < min(
            args.last, agent.standing.outcomes
        ):
            warn(f"warning: only the last {kept:,} runs of {agent.name} are kept (the setting horizons.runs)")
    if args.out:
        profiles = {
            agent.name: ability_in(agent, Selection(agent, where, args.last or ALL_KEPT).runs).profile
            if where
            else ability(agent, fleet.clock(agent), args.last).profile
            for agent in agents
        }
        report_files.write(args.out, result, profiles)
        warn(f"wrote the reports of {counted(len(agents), 'agent')} to {args.out}")
    elif args.json:
        print_json(result)
    elif args.markdown:
        print(report_files.as_markdown(result), end="")
    else:
        document.show(report_files.blocks(result))
