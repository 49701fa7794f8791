"""Says what sets the failures of an agent, an alert or a version apart, and how many nothing explains."""

import argparse

from trackrecord.cli import document, explanation_report, values
from trackrecord.cli.failures import UsageError
from trackrecord.cli.flags import add_versions, add_where
from trackrecord.cli.fleets import add_source, fleet_of, warn_if_flattered
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import print_json
from trackrecord.inputs.dimensions import where_of
from trackrecord.processors.insights.lessons.kept import MAX_RUNS
from trackrecord.processors.views.explanation import Question
from trackrecord.processors.views.fleet import UnknownError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="the agent's name, if there are several and no --alert")
    parser.add_argument("--alert", metavar="ID", help="this alert's runs, against those before it")
    add_versions(parser, "model[,prompt[,system]]: this version's runs, against the baseline's")
    add_where(parser, "the runs with this dimension")
    parser.add_argument(
        "--last",
        metavar="N",
        type=values.count,
        default=MAX_RUNS,
        help=f"its last N runs (at most {MAX_RUNS})",
    )
    parser.add_argument("--json", action="store_true", help="print every finding as JSON")
    add_source(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    question = Question(
        args.agent, args.alert, args.candidate, args.baseline, where_of(args.where), args.last
    )
    try:
        question.check()
    except ValueError as error:
        raise UsageError(f"{error} (--agent, --alert, --candidate, --baseline)") from None
    # An alert may be the fleet's, which another partition holds.
    fleet = fleet_of(args, load_settings(args), None if args.alert else args.agent)
    try:
        agent, result = question.answered(fleet)
    except UnknownError as error:
        raise UsageError(str(error)) from None
    warn_if_flattered([agent])
    if args.json:
        print_json(result)
    else:
        document.show(explanation_report.blocks(result))
