"""Judges a candidate version against a baseline, from files or from a live host.

The two are versions among the same events, or two files of results.
Exit 0: pass. 1: fail. 3: inconclusive, as with no data. 2: a wrong call or unusable input.
"""

import argparse
import asyncio
import contextlib
import dataclasses
import io
import os
import sys
import time

from trackrecord.cli import gate_junit, gate_report, values
from trackrecord.cli.failures import UsageError
from trackrecord.cli.flags import add_by, add_versions, add_where
from trackrecord.cli.fleets import add_source, fleet_of, refuse_flags_for_files, replayed
from trackrecord.cli.gate_report import EXIT as EXIT
from trackrecord.cli.gate_report import Answer
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import listed, print_json, warn
from trackrecord.inputs.dimensions import where_of
from trackrecord.inputs.lines import STANDARD_INPUT
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.gate import Gate, first_seen, limits_of
from trackrecord.processors.views.gate.comparing import Results, compare
from trackrecord.processors.views.gate.tasks import MAX_MISSING
from trackrecord.processors.views.lost_runs import LostRuns
from trackrecord.processors.views.questions import SAME_VERSION, Release
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.versions import Version
from trackrecord.streams.hosts import host_of
from trackrecord.streams.hosts.host import Host

_LOOK_EVERY_S = 2
_SAY_EVERY_S = 30
_INTAKE_PATIENCE_S = 10


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 0.5:
            return share
    raise argparse.ArgumentTypeError("should be a share below a half, such as 0.1 or 10%")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", required=True, metavar="A", help="the agent's name")
    add_versions(parser, "model[,prompt[,system]]; with --candidate-file, only to pick one of several")
    for name in ("baseline", "candidate"):
        parser.add_argument(
            f"--{name}-file",
            metavar="FILE",
            action="append",
            default=[],
            help=f"the {name}'s results, a file or a folder, which need no versions; may be repeated",
        )
    parser.add_argument(
        "--pass-unless-worse",
        action="store_true",
        help="exit 0 if too few outcomes are all that stands in the way of a pass",
    )
    parser.add_argument(
        "--max-missing",
        metavar="SHARE",
        type=_share,
        default=MAX_MISSING,
        help=f"the share of the baseline's tasks that the candidate may lack ({MAX_MISSING})",
    )
    for name in ("cost", "duration"):
        parser.add_argument(
            f"--max-{name}-ratio",
            metavar="R",
            type=values.positive,
            help=f"also fail if the mean {name} is more than R times the baseline's",
        )
    parser.add_argument(
        "--min-quality-ratio",
        metavar="R",
        type=values.positive,
        help="also fail if the mean quality is less than R times the baseline's",
    )
    add_by(parser, "also fail if it is worse for one value of this dimension")
    add_where(parser, "the runs with this dimension")
    parser.add_argument(
        "--ignore-dimension",
        metavar="NAME",
        action="append",
        default=[],
        help="let this dimension's mix differ, as for one that names the release; may be repeated",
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
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the verdict and the evidence as JSON")
    form.add_argument("--format", choices=("text", "markdown", "junit", "json"), help="what to print (text)")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    answer = answer_to(args)
    if args.json or args.format == "json":
        print_json(dataclasses.asdict(answer.gate))
    elif args.format == "markdown":
        # A redirected file on Windows would otherwise be in its code page.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        print(gate_report.markdown(answer), end="")
    elif args.format == "junit":
        print(gate_junit.xml(answer))
    else:
        gate_report.show(answer)
    return answer.status


def answer_to(args: argparse.Namespace) -> Answer:
    judged = _of_two_files if args.baseline_file or args.candidate_file else _of_two_versions
    limits = limits_of(args.max_cost_ratio, args.max_duration_ratio, args.min_quality_ratio)
    return Answer(judged(args, load_settings(args), limits), args.pass_unless_worse)


def _of_two_files(args: argparse.Namespace, settings: Settings, limits: dict[str, float]) -> Gate:
    if not (args.baseline_file and args.candidate_file):
        raise UsageError("--baseline-file and --candidate-file go together")
    if args.files:
        raise UsageError(
            f"{args.files[0]} is of neither side: repeat the flag for each file, or give a folder"
        )
    if args.broker or args.url or args.baselines:
        raise UsageError("--baseline-file and --candidate-file take no --broker, --url or --baselines")
    if [*args.baseline_file, *args.candidate_file].count(STANDARD_INPUT) > 1:
        raise UsageError("only one of the files can be standard input")

    def results(paths: list[str], version: Version | None) -> Results:
        lost = LostRuns()
        fleet = replayed(argparse.Namespace(**vars(args) | {"files": paths}), settings, lost.take)
        names = [
            "stdin" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")
            for path in paths
        ]
        return Results(listed(names, 3), fleet, lost.of(args.agent, settings), version)

    result = compare(
        args.agent,
        results(args.baseline_file, args.baseline),
        results(args.candidate_file, args.candidate),
        limits,
        sequential=args.wait,
        by=args.by,
        where=where_of(args.where),
        ignored=args.ignore_dimension,
        max_missing=args.max_missing,
    )
    if (args.baseline_file, args.baseline) == (args.candidate_file, args.candidate):
        result.notes.append("the baseline and the candidate are the very same results")
    return result


def _of_two_versions(args: argparse.Namespace, settings: Settings, limits: dict[str, float]) -> Gate:
    if args.candidate is None:
        raise UsageError("give --candidate, or --baseline-file and --candidate-file")
    if args.candidate == args.baseline:
        raise UsageError(SAME_VERSION)
    release = Release(
        args.agent,
        args.candidate,
        args.baseline,
        limits,
        args.wait,
        args.by,
        where_of(args.where),
        args.ignore_dimension,
        args.max_missing,
    )
    if args.files:
        lost = LostRuns()
        fleet = fleet_of(args, settings, on_output=lost.take)
        return release.judged(fleet, lost.of(args.agent, settings))
    refuse_flags_for_files(args)
    return asyncio.run(_follow(args, host_of(settings), release))


async def _refused(args: argparse.Namespace, host: Host, fleet: Fleet) -> int:
    """The agent's dead letters since the candidate first ran."""
    agent = fleet.agent(args.agent)
    assert agent is not None
    return await host.refused((agent.name, agent.key), first_seen(agent, args.candidate))


async def _follow(args: argparse.Namespace, host: Host, release: Release) -> Gate:
    deadline, said_at = time.monotonic() + (args.timeout if args.wait else 0), None
    async with contextlib.aclosing(host.looks(args.agent, min(_INTAKE_PATIENCE_S, args.timeout))) as looks:
        while True:
            fleet, is_stale = await anext(looks)
            result, now = release.judged(fleet), time.monotonic()
            # Counting refusals is slow, so only for an answer that would stand.
            if result.verdict == "pass" or (result.not_worse and now >= deadline):
                result = release.judged(fleet, await _refused(args, host, fleet), is_stale=is_stale)
            if result.verdict != "inconclusive" or now >= deadline:
                return result
            if said_at is None or now - said_at >= _SAY_EVERY_S:
                said_at = now
                warn(f"waiting: {'; '.join(result.reasons + result.notes)}")
            await asyncio.sleep(min(_LOOK_EVERY_S, deadline - now))
