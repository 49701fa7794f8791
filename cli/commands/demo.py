"""Runs a seeded, simulated fleet with planted faults through the real processors. It needs no broker."""

import argparse
import asyncio
import json
import time
from collections.abc import Callable, Iterator

from trackrecord.cli.failures import UsageError
from trackrecord.cli.results import add_results, run_and_show
from trackrecord.cli.settings import add_settings, load_settings
from trackrecord.cli.terminal import Progress, heading, paragraph, warn
from trackrecord.inputs import simulated
from trackrecord.inputs.checking import check
from trackrecord.inputs.sending import Record
from trackrecord.inputs.simulated_agents import FLEET
from trackrecord.processors.insights.lessons.curator import Curator
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.entries import Entry
from trackrecord.schemas.outputs import Alert, Output
from trackrecord.schemas.settings import Settings
from trackrecord.streams.hosts import host_of
from trackrecord.streams.replay import replay

START = 1_767_603_600.0  # 2026-01-05T09:00:00Z
SECONDS_A_ROUND = 60
LIVE_SECONDS_A_ROUND = 0.2
LIVE_FAULTS_AFTER_S = 3


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", metavar="N", type=int, default=1, help="another seed gives another fleet (default 1)"
    )
    parser.add_argument(
        "--inputs",
        action="store_true",
        help="print the simulated events instead, as a file to replay or send",
    )
    add_results(parser)
    add_settings(parser)
    parser.epilog = (
        "With --broker or --url it publishes the fleet's events there instead, until it is stopped."
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args)
    is_live = args.broker or args.url
    if sum(map(bool, (is_live, args.inputs, args.serve, args.json or args.events or args.html))) > 1:
        raise UsageError(
            "each of --url, --broker, --inputs and --serve goes alone: not with --json, --events or --html"
        )
    if args.serve:
        from trackrecord.cli.live_demo import serve_demo

        serve_demo(settings, args.seed, START, SECONDS_A_ROUND)
    elif is_live:
        asyncio.run(_feed(settings, args.seed))
    elif args.inputs:
        for event in simulated.events(args.seed, START, SECONDS_A_ROUND, simulated.ROUNDS):
            print(json.dumps(event))
    else:
        _replay(args, settings)


def _entries(seed: int, received: float) -> Iterator[Entry]:
    with Progress() as progress:
        for count, event in enumerate(simulated.events(seed, START, SECONDS_A_ROUND, simulated.ROUNDS)):
            progress("simulated", count)
            yield Entry(check(event, "task_outcome"), received)


def _replay(args: argparse.Namespace, settings: Settings) -> None:
    alerts: list[Alert] = []
    fleets: list[Fleet] = []
    end = START + simulated.ROUNDS * SECONDS_A_ROUND

    def simulate(on_output: Callable[[Output], None]) -> Fleet:
        def take(output: Output) -> None:
            if isinstance(output, Alert) and output.severity != "info" and output.state == "firing":
                alerts.append(output)
            on_output(output)

        fleets.append(replay(_entries(args.seed, end), settings, end, take))
        return fleets[0]

    for_a_person = not args.json and args.events != "-"
    if for_a_person:
        print(f"A simulated fleet: {len(FLEET)} agents, {simulated.ROUNDS:,} tasks each.\n", flush=True)
    run_and_show(args, settings, simulate)
    if for_a_person:
        _compare(alerts, fleets[0])


def _compare(alerts: list[Alert], fleet: Fleet) -> None:
    heading(f"What was planted (changes begin after task {simulated.FAULT_ROUND:,}), and what came of it")
    untouched = []
    for agent in FLEET:
        own, change = [alert for alert in alerts if alert.agent == agent.name], agent.change
        if change is not None and change.alert_kind is not None:
            catches = [
                p for p in own if p.kind == change.alert_kind and p.outcomes_seen > simulated.FAULT_ROUND
            ]
            result = "MISSED"
            if catches:
                delay = catches[0].outcomes_seen - simulated.FAULT_ROUND
                kind = change.alert_kind if change.broken_tool else f"a {change.alert_kind}"
                result = f"caught as {kind} after {delay} tasks"
            paragraph(f"{agent.name}: {change.description}: {result}.")
            own = [alert for alert in own if alert not in catches]
        elif change is not None and not own:
            paragraph(f"{agent.name}: {change.description}: no alert, rightly.")
        elif agent.mistake is not None:
            record = fleet.agent(agent.name)
            lessons = record[Curator].lessons(record, fleet.now) if record else []
            lesson = next((each for each in lessons if each.category == agent.mistake.category), None)
            result = (
                f"learned as a lesson: {lesson.what_happened} {lesson.prevention[0]}" if lesson else "MISSED."
            )
            paragraph(f"{agent.name}: {agent.mistake.description}: {result}")
        elif not own:
            untouched.append(agent.name)
        for alert in own:
            paragraph(f"{agent.name}: a FALSE {alert.kind} alert on {alert.metric}.")
    if untouched:
        paragraph(f"{', '.join(untouched)}: nothing changed: left alone.")
    print(
        "\nNext: `trackrecord demo --serve` for the dashboard, or `trackrecord replay FILE` on your events."
    )


async def _feed(settings: Settings, seed: int) -> None:
    host = host_of(settings)
    # The healthy rounds are dated back, so that nobody waits for the baselines to fill.
    start = time.time() + LIVE_FAULTS_AFTER_S - simulated.FAULT_ROUND * LIVE_SECONDS_A_ROUND
    async with host.sender() as sends:
        warn(f"publishing a simulated fleet to {host.where}; Ctrl-C stops")
        for event in simulated.events(seed, start, LIVE_SECONDS_A_ROUND, None):
            due = event["time"]
            assert isinstance(due, float)
            if due > time.time():
                await sends.flush()
                await asyncio.sleep(max(0.05, due - time.time()))
            await sends.send(
                Record(str(event["agent"]), event["type"] == "command", json.dumps(event).encode())
            )
