"""Each regression opens a review. Approving it accepts the new level; rejecting it keeps the alert firing."""

import argparse

from trackrecord.cli.figures import minute
from trackrecord.cli.fleets import add_source, agents_of, fleet_of
from trackrecord.cli.orders import add_order, give
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import paragraph, print_json
from trackrecord.processors.views.baselines import reviews


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="show the reviews of the regressions that are firing")
    listing.add_argument("--agent", metavar="A", help="only this agent's")
    listing.add_argument("--all", action="store_true", help="also each agent's last 20 that are over")
    listing.add_argument("--json", action="store_true", help="print JSON")
    add_source(listing)
    listing.set_defaults(run=_list)
    for answer, purpose in (
        ("approve", "make the new level the baseline, which resolves the alert"),
        ("reject", "record that the drop is not acceptable; the alert keeps firing"),
    ):
        action = actions.add_parser(answer, help=purpose)
        action.add_argument("--id", metavar="ID", help="the alert_id or its start, if several are firing")
        add_order(action)
        action.set_defaults(
            answer=answer, run=lambda args: give(args, f"{args.answer}_review", alert_id=args.id)
        )


def _list(args: argparse.Namespace) -> None:
    fleet = fleet_of(args, load_settings(args), args.agent)
    found = [
        review
        for agent in agents_of(fleet, args.agent)
        for review in reviews(agent, fleet.clock(agent))
        if args.all or review["firing"]
    ]
    if args.json:
        print_json(found)
        return
    for review in found:
        paragraph(f"{review['alert_id']} {review['summary']}", f"{review['state']:8}", indent=0)
        if review["answered"]:
            why = f": {review['note']}" if review["note"] else ""
            paragraph(f"By {review['by'] or 'someone'}, {minute(review['answered'])}{why}", indent=9)
        elif review["state"] == "open":
            paragraph(f"It expires {minute(review['expires'])}.", indent=9)
    if not found:
        print("No reviews.")
