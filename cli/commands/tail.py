"""Follows an output topic from its start, and shows each event once."""

import argparse
import asyncio
import json
import sys
from typing import Any, get_args

from trackrecord.cli.dimension_report import place_of
from trackrecord.cli.flags import add_where
from trackrecord.cli.settings import add_settings, load_settings
from trackrecord.cli.terminal import paragraph, warn
from trackrecord.inputs.dimensions import where_of
from trackrecord.schemas.dimensions import of_output
from trackrecord.schemas.outputs import Origin, Severity
from trackrecord.schemas.remote import topic_of
from trackrecord.streams.hosts import host_of

SEVERITIES = get_args(Severity)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topic", choices=("alerts", "patterns", "dead-letters"), help="what to follow")
    parser.add_argument("--agent", metavar="A", help="only this agent's")
    parser.add_argument(
        "--severity", choices=SEVERITIES, default="info", help="alerts of at least this severity"
    )
    add_where(parser, "the alerts and patterns that name this dimension")
    parser.add_argument("--new", action="store_true", help="only what is published from now on")
    parser.add_argument("--no-follow", action="store_true", help="end at the topic's present end")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_settings(parser)
    parser.set_defaults(run=lambda args: asyncio.run(run(args)))


def show(event: dict[str, Any]) -> None:
    time = f"{event['time'][:19]}Z"
    if event["type"] == "alert":
        label = event["severity"] if event["state"] == "firing" else "resolved"
        place = f" [{place}]" if (place := place_of(event)) else ""
        paragraph(f"{time} {event['kind']}: {event['summary']}{place}", f"{label:8}", indent=0)
    elif event["type"] == "pattern_update":
        pattern = json.dumps(event["pattern"], ensure_ascii=False)
        paragraph(f"{time} {event['agent']}: {event['kind']} {pattern}", f"{event['change']:7}", indent=0)
    else:
        parts = (
            str(Origin(**event["origin"])),
            event["agent"],
            event["processor"],
            event["field"],
            event["reason"],
        )
        paragraph(f"{time} {event['id']} {': '.join(filter(None, parts))}", f"{event['stage']:9}", indent=0)


async def run(args: argparse.Namespace) -> None:
    settings = load_settings(args)
    wanted = (None, *SEVERITIES[SEVERITIES.index(args.severity) :])
    where = where_of(args.where)
    async for event in host_of(settings).tail(
        args.topic,
        from_start=not args.new,
        follow=not args.no_follow,
        on_missing=lambda: warn(f"waiting for a worker to create {topic_of(args.topic, settings.prefix)}"),
    ):
        if (
            args.agent in (None, event["agent"])
            and event.get("severity") in wanted
            and where.holds(of_output(event))
        ):
            if args.json:
                print(json.dumps(event))
            else:
                show(event)
            sys.stdout.flush()
