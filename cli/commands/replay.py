"""Runs files of events through the very processors that a worker runs, and shows the result. No broker."""

import argparse

from trackrecord.cli import values
from trackrecord.cli.files import add_files, add_in_order, refuse_to_overwrite
from trackrecord.cli.fleets import MOST_JOBS, add_baselines, replayed
from trackrecord.cli.results import add_results, run_and_show
from trackrecord.cli.settings import add_settings, load_settings
from trackrecord.inputs.lines import expand


def arguments(parser: argparse.ArgumentParser) -> None:
    add_files(parser, required=True)
    add_results(parser)
    add_baselines(parser)
    add_in_order(parser)
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=values.count,
        help=f"processes that fold (default: for large files one a core, at most {MOST_JOBS})",
    )
    add_settings(parser, broker=False)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args)
    # Before the output exists, which may lie in a folder that is read.
    args.files = expand(args.files)
    for flag, out in (("--events", args.events), ("--html", args.html)):
        refuse_to_overwrite(flag, out, [*args.files, args.baselines, args.config])
    run_and_show(args, settings, lambda on_output: replayed(args, settings, on_output))
