"""Judges a candidate version against a baseline, from files or from the broker.

Exit 0: pass. 1: fail. 3: inconclusive, as with no data. 2: a wrong call or unusable input.
"""

import argparse
import asyncio
import dataclasses
import time

from trackrecord.cli import values
from trackrecord.cli.failures import UsageError
from trackrecord.cli.fleets import add_source, fleet_of, no_such_agent
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import paragraph, plain, print_json, styled, table, warn
from trackrecord.processors.measures import MEASURES
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.gate import Evidence, Gate, gate
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.versions import format_version

EXIT = {"pass": 0, "fail": 1, "inconclusive": 3}
_LOOK_EVERY_S = 2
_SAY_EVERY_S = 30


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", required=True, metavar="A", help="the agent's name")
    parser.add_argument(
        "--candidate", required=True, metavar="V", type=values.version, help="model[,prompt[,system]]"
    )
    parser.add_argument(
        "--baseline",
        metavar="V",
        type=values.version,
        help="another version (default: the baseline in force)",
    )
    for name in ("cost", "duration"):
        parser.add_argument(
            f"--max-{name}-ratio",
            metavar="R",
            type=values.positive,
            help=f"also fail if the mean {name} is more than R times the baseline's",
        )
    parser.add_argument(
        "--wait",
        action="store_true",
        help="follow a canary until a verdict, by a test that stays valid however often it looks",
    )
    parser.add_argument(
        "--timeout",
        metavar="SPAN",
        type=values.span,
        default=3_600,
        help="when --wait ends inconclusive (1h)",
    )
    parser.add_argument("--json", action="store_true", help="print the verdict and the evidence as JSON")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args)
    if args.candidate == args.baseline:
        raise UsageError("the candidate and the baseline are the same version")
    if args.wait and not args.files and not args.baselines:
        result = asyncio.run(_wait(args, settings))
    else:
        result = _judge(args, fleet_of(args, settings, args.agent))
    if args.json:
        print_json(dataclasses.asdict(result))
    else:
        _show(result)
    return EXIT[result.verdict]


def _judge(args: argparse.Namespace, fleet: Fleet) -> Gate:
    if (agent := fleet.agent(args.agent)) is None:
        reasons = [no_such_agent(fleet, args.agent)]
        return Gate(args.agent, format_version(args.candidate), reasons=reasons, sequential=args.wait)
    given = {"cost_usd": args.max_cost_ratio, "duration_s": args.max_duration_ratio}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    result = gate(agent, args.candidate, args.baseline, limits, sequential=args.wait)
    result.notes += fleet.warnings
    return result


async def _wait(args: argparse.Namespace, settings: Settings) -> Gate:
    from trackrecord.streams.follower import follower

    deadline, said_at = time.monotonic() + args.timeout, None
    async with follower(settings) as following:
        await following.await_intake(min(10, args.timeout))
        await following.follow_agent(args.agent)
        while True:
            result = _judge(args, await following.fleet())
            now = time.monotonic()
            if result.verdict != "inconclusive" or now >= deadline:
                return result
            if said_at is None or now - said_at >= _SAY_EVERY_S:
                said_at = now
                warn(f"waiting: {'; '.join(result.reasons + result.notes)}")
            await asyncio.sleep(min(_LOOK_EVERY_S, deadline - now))
            await following.catch_up()


def _row(each: Evidence) -> list[str]:
    return [
        each.domain or "(all)",
        f"{each.baseline_rate:.1%} of {each.baseline_outcomes:,}",
        f"{each.candidate_rate:.1%} of {each.candidate_outcomes:,}",
        f"{each.paired_tasks:,}",
        "<0.0001" if each.p_value < 0.0001 else f"{each.p_value:.4f}",
        f"{each.fails_below_p:.2g}",
        "fail" if each.fails else "",
    ]


def _show(result: Gate) -> None:
    against = f" against {result.baseline}" if result.baseline else ""
    print(
        styled(result.verdict.upper(), result.verdict), plain(f"{result.agent}: {result.candidate}{against}")
    )
    for reason in result.reasons:
        paragraph(f"{reason[0].upper()}{reason[1:]}{'' if reason.endswith('?') else '.'}")
    if result.more_outcomes:
        also = f", and {more:,} of the baseline," if (more := result.more_baseline_outcomes) else ""
        paragraph(f"About {result.more_outcomes:,} more outcomes of the candidate{also} would decide.")
    if result.overall is not None:
        print()
        figures = ["baseline", "candidate", "paired tasks", "p", "fails below"]
        table(
            ["domain", *figures, "verdict"],
            [_row(each) for each in (result.overall, *result.domains)],
            figures,
        )
    if result.ratios:
        print()
        rows = [
            [
                measure.noun,
                measure.show(each.baseline),
                measure.show(each.candidate),
                "-" if each.ratio is None else f"{each.ratio:.2f}",
                "-" if each.limit is None else f"{each.limit:g}",
            ]
            for measure in MEASURES
            if (each := result.ratios.get(measure.name))
        ]
        figures = ["baseline", "candidate", "ratio", "limit"]
        table(["mean", *figures], rows, figures)
    for note in result.notes:
        paragraph(f"{note}.", "Note:", indent=0)
