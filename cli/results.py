"""What `replay` and `demo` do with a run: write its events out, and show its report or its dashboard."""

import argparse
import asyncio
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from trackrecord.cli import document, scoreboard
from trackrecord.cli.failures import UsageError
from trackrecord.cli.settings import add_address
from trackrecord.cli.terminal import print_json, warn
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.report import report
from trackrecord.processors.views.standings import standings
from trackrecord.schemas.outputs import Output, Tombstone
from trackrecord.schemas.settings import Settings
from trackrecord.streams.state.garbage import leave_to_the_exit


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--events",
        metavar="OUT",
        help="write every alert, pattern update and dead letter as JSON Lines; - prints them and no report",
    )
    parser.add_argument("--html", metavar="OUT", help="write the dashboard as one file")
    parser.add_argument("--serve", action="store_true", help="serve the dashboard and the API until Ctrl-C")
    add_address(parser)


def run_and_show(
    args: argparse.Namespace, settings: Settings, run: Callable[[Callable[[Output], None]], Fleet]
) -> None:
    """`run` is given the function that takes each output."""
    if args.json and args.events == "-":
        raise UsageError("--json and --events - both need standard output")
    if args.html and not Path(args.html).absolute().parent.is_dir():
        raise UsageError(f"--html {args.html}: no such folder")
    past, source = scoreboard.PastPages(), None
    if args.serve or args.html:
        from trackrecord.web.sources import Replayed

        source = Replayed()
    with contextlib.ExitStack() as stack:
        file: TextIO | None = None
        if args.events == "-":
            file = sys.stdout
        elif args.events:
            file = stack.enter_context(Path(args.events).open("w", encoding="utf-8"))

        def take(output: Output) -> None:
            past.take(output)
            if source is not None:
                source.note(output)
            if file is not None and not isinstance(output, Tombstone):
                print(output.model_dump_json(), file=file, flush=getattr(args, "in_order", False))

        leave_to_the_exit(fleet := run(take))
    if args.html and source is not None:
        from trackrecord.web.dashboard import saved_dashboard

        saved = saved_dashboard(fleet, settings.serve, lambda agent: asyncio.run(source.refused(agent, 0)))
        Path(args.html).write_text(saved, "utf-8")
        warn(f"wrote the dashboard to {args.html}")
    if args.json:
        print_json(report(fleet))
    elif args.events != "-":
        result = standings(fleet)
        document.show([*scoreboard.standings(result, past), *scoreboard.totals(result)])
    if args.serve and source is not None:
        from trackrecord.web.service import show

        source.current = fleet
        sys.stdout.flush()
        asyncio.run(show(settings, source, lambda url: warn(f"open {url} (Ctrl-C stops)")))
