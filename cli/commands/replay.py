"""Runs files of events through the very processors that a worker runs, and shows the result. No broker."""

import argparse
from pathlib import Path

from trackrecord.cli.failures import UsageError
from trackrecord.cli.files import add_files, add_in_order
from trackrecord.cli.fleets import add_baselines, replayed
from trackrecord.cli.results import add_results, run_and_show
from trackrecord.cli.settings import add_settings, load_settings
from trackrecord.inputs.lines import STANDARD_INPUT, expand


def arguments(parser: argparse.ArgumentParser) -> None:
    add_files(parser, required=True)
    add_results(parser)
    add_baselines(parser)
    add_in_order(parser)
    add_settings(parser, broker=False)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args)
    # Before the output exists, which may lie in a folder that is read.
    args.files = expand(args.files)
    if args.events and Path(args.events).exists():
        for name in args.files:
            if name != STANDARD_INPUT and Path(name).samefile(args.events):
                raise UsageError(f"--events would overwrite {name}, which is being read")
    run_and_show(args, lambda on_output: replayed(args, settings, on_output))
