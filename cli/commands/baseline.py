"""A baseline is the frozen record that an agent is judged against. Only a command moves it."""

import argparse
from pathlib import Path

from trackrecord.cli import values
from trackrecord.cli.failures import UsageError
from trackrecord.cli.figures import minute, rate
from trackrecord.cli.files import refuse_to_overwrite
from trackrecord.cli.fleets import add_source, agents_of, fleet_of
from trackrecord.cli.orders import add_order, give, give_all
from trackrecord.cli.settings import load_settings
from trackrecord.cli.terminal import counted, print_json, table, warn
from trackrecord.inputs.baseline_imports import import_commands
from trackrecord.processors.views.baselines import all_baselines, exported
from trackrecord.schemas.baseline_file import BaselineFile
from trackrecord.schemas.versions import NO_VERSION


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    promote = actions.add_parser("promote", help="make a version, or the runs since some time, the baseline")
    promote.add_argument(
        "--version", metavar="V", type=values.version, help="model[,prompt[,system]] (default: the live one)"
    )
    promote.add_argument(
        "--since",
        metavar="TIME",
        type=values.moment,
        help="only runs from then on: RFC 3339, or such as 6h ago",
    )
    add_order(promote)
    promote.set_defaults(run=_promote)

    listing = actions.add_parser("list", help="show the baselines, with who promoted them and why")
    listing.add_argument("--agent", metavar="A", help="only this agent's")
    listing.add_argument("--json", action="store_true", help="print JSON")
    add_source(listing)
    listing.set_defaults(run=_list)

    rollback = actions.add_parser("rollback", help="return to an earlier baseline")
    rollback.add_argument("--to", metavar="N", type=int, help="its number (default: the one before)")
    add_order(rollback)
    rollback.set_defaults(run=lambda args: give(args, "rollback_baseline", number=args.to))

    export = actions.add_parser("export", help="write the baselines in force as JSON that can be kept in git")
    export.add_argument("--agent", metavar="A", help="only this agent's")
    export.add_argument("--out", metavar="FILE", help="where to (default: standard output)")
    add_source(export)
    export.set_defaults(run=_export)

    importing = actions.add_parser("import", help="put the baselines of an exported file in force")
    importing.add_argument("file", metavar="FILE", help="from `baseline export`")
    importing.add_argument("--agent", metavar="A", help="only this agent's")
    add_order(importing, agent=False)
    importing.set_defaults(run=_import)


def _promote(args: argparse.Namespace) -> int:
    model, prompt, system = args.version or NO_VERSION
    return give(
        args,
        "promote_baseline",
        model_version=model,
        prompt_version=prompt,
        system_version=system,
        since=args.since,
    )


def _list(args: argparse.Namespace) -> None:
    agents = agents_of(fleet_of(args, load_settings(args), args.agent), args.agent)
    baselines = [baseline for agent in agents for baseline in all_baselines(agent)]
    if args.json:
        print_json(baselines)
        return
    rows = []
    for b in baselines:
        state = ("in force" if b["usable"] else "filling") if b["in_force"] else ""
        figures = [f"{b['outcomes']:,}", rate(b["success_rate"])]
        signed = [minute(b["time"]), b["by"] or "-", b["note"] or ""]
        rows.append(
            [b["agent"], str(b["number"]), state, b["origin"], b["version"] or "-", *figures, *signed]
        )
        for back in b["rollbacks"]:
            signed = [minute(back["time"]), back["by"] or "-", back["note"] or ""]
            rows.append(["", "", "", "returned to", "", "", "", *signed])
    head = ["agent", "number", "state", "origin", "version", "outcomes", "success", "when", "by", "why"]
    table(head, rows, ["number", "outcomes", "success"])


def _export(args: argparse.Namespace) -> None:
    refuse_to_overwrite("--out", args.out, [*args.files, args.config])
    agents = agents_of(fleet_of(args, load_settings(args), args.agent), args.agent)
    baselines = {agent.name: baseline for agent in agents if (baseline := exported(agent)) is not None}
    if not baselines:
        raise UsageError("there is no baseline to export yet")
    text = BaselineFile(agents=baselines).model_dump_json(indent=1)
    if args.out:
        Path(args.out).write_text(f"{text}\n", "utf-8")
        warn(f"wrote {counted(len(baselines), 'baseline')} to {args.out}")
    else:
        print(text)


def _import(args: argparse.Namespace) -> int:
    commands = [command for command in import_commands(args.file) if args.agent in (None, command["agent"])]
    if not commands:
        raise UsageError(f"{args.file} holds no baseline" + (f" of {args.agent!r}" if args.agent else ""))
    return give_all(args, commands)
