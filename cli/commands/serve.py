"""Takes events, OTLP traces and logs, and Claude Code's hooks over HTTP, and publishes them to Kafka."""

import argparse
import asyncio

from trackrecord.cli.logs import set_up_logging
from trackrecord.cli.settings import add_address, add_settings, load_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add_address(parser)
    parser.add_argument("--verbose", action="store_true", help="also log what the Kafka client does")
    add_settings(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args)
    set_up_logging(verbose=args.verbose)
    from trackrecord.web.service import serve

    asyncio.run(serve(settings))
