"""What `replay` and `demo` do with a run: write its events out, and show its report."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from trackrecord.cli import document, scoreboard
from trackrecord.cli.failures import UsageError
from trackrecord.cli.terminal import print_json
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.report import report
from trackrecord.schemas.outputs import Output, Tombstone


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--events",
        metavar="OUT",
        help="write every alert, pattern update and dead letter as JSON Lines; - prints them and no report",
    )


def run_and_show(args: argparse.Namespace, run: Callable[[Callable[[Output], None]], Fleet]) -> None:
    """`run` is given the function that takes each output."""
    if args.json and args.events == "-":
        raise UsageError("--json and --events - both need standard output")
    past = scoreboard.PastPages()
    with contextlib.ExitStack() as stack:
        file: TextIO | None = None
        if args.events == "-":
            file = sys.stdout
        elif args.events:
            file = stack.enter_context(Path(args.events).open("w", encoding="utf-8"))

        def take(output: Output) -> None:
            past.take(output)
            if file is not None and not isinstance(output, Tombstone):
                print(output.model_dump_json(), file=file, flush=getattr(args, "in_order", False))

        fleet = run(take)
    if args.json:
        print_json(report(fleet))
    elif args.events != "-":
        result = report(fleet)
        document.show([*scoreboard.standings(result, past), *scoreboard.totals(result)])
