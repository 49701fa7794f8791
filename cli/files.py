"""Opens the files that a command names, and tells the user what could not be read in them."""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from trackrecord.cli.failures import UsageError
from trackrecord.cli.terminal import Progress, warn
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import STANDARD_INPUT, UnusableInputError, expand
from trackrecord.inputs.reading_notes import doubts as doubts
from trackrecord.inputs.reading_notes import notes_on
from trackrecord.inputs.reading_notes import why_no_events as why_no_events
from trackrecord.inputs.saved.dates import DateOrder
from trackrecord.inputs.saved.names import spelling
from trackrecord.inputs.saved.survey import Options
from trackrecord.inputs.saved.values import DecimalMark
from trackrecord.schemas.dimensions import CONDITION, MAX_NAME
from trackrecord.schemas.entries import Refusal
from trackrecord.schemas.settings import Settings

MAX_SHOWN = 100


def _renaming(text: str) -> tuple[str, str]:
    theirs, equals, ours = text.rpartition("=")
    if not equals or not theirs.strip():
        raise argparse.ArgumentTypeError("write THEIRS=OURS, such as bot=agent or done=success")
    return theirs.strip(), ours.strip()


def _dimension(text: str) -> tuple[str, str]:
    name, equals, column = (part.strip() for part in text.partition("="))
    if not 0 < len(name) <= MAX_NAME or (equals and not column):
        raise argparse.ArgumentTypeError(
            f"write COLUMN or NAME=COLUMN, such as tenant=org_id, with a name of up to {MAX_NAME} characters"
        )
    return name, column or name


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"{name!r} is no known encoding, such as cp1251") from None
    return name


def add_files(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """Add a command's own `--agent` before this call: that flag then also names the agent in files."""
    otherwise = "" if required else "; without any, the workers' state is read from the broker"
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+" if required else "*",
        help=f"events, an eval log, traces or a session; a folder; or - for standard input{otherwise}",
    )
    group = parser.add_argument_group("reading files")
    try:
        group.add_argument("--agent", metavar="A", help="the agent's name, where a file gives none")
        parser.set_defaults(agent_selects=False)
    except argparse.ArgumentError:
        parser.set_defaults(agent_selects=True)
    group.add_argument(
        "--map",
        metavar="THEIRS=OURS",
        type=_renaming,
        action="append",
        default=[],
        help="rename a column or a value; THEIRS= drops a column; may be repeated",
    )
    group.add_argument(
        "--dimension",
        metavar="[NAME=]COLUMN",
        type=_dimension,
        action="append",
        default=[],
        help="make a dimension of a column, a path such as meta.tenant, or an attribute; may be repeated",
    )
    group.add_argument("--dates", choices=get_args(DateOrder), help="how to read 03/04/2026")
    group.add_argument("--decimal", choices=get_args(DecimalMark), help="the decimal mark, to read 1,234")
    group.add_argument(
        "--encoding", metavar="NAME", type=_encoding, help="if neither Unicode nor Windows-1252"
    )


def add_in_order(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--in-order",
        action="store_true",
        help="take each record as it comes, as from a pipe that stays open, instead of sorting all by time",
    )


def refuse_to_overwrite(flag: str, out: str | None, read: Iterable[str | None]) -> None:
    if out and Path(out).exists():
        for name in read:
            if name and name != STANDARD_INPUT and Path(name).samefile(out):
                raise UsageError(f"{flag} would overwrite {name}, which is being read")


class Complaints:
    """Says each fault on standard error, until there are too many to read."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.count = 0
        self._quiet = quiet

    def say(self, place: str, field: str | None, reason: str) -> None:
        self.count += 1
        if self._quiet:
            return
        if self.count <= MAX_SHOWN:
            warn(": ".join(part for part in (place, field, reason) if part))
        elif self.count == MAX_SHOWN + 1:
            warn("further faults are only counted; `trackrecord replay --events OUT` writes them all")

    def refusal(self, place: str, refusal: Refusal) -> None:
        self.say(place, refusal.field, refusal.reason)


def open_files(
    args: argparse.Namespace, settings: Settings, complaints: Complaints, progress: Progress
) -> EventFiles:
    paths, claude_code = expand(args.files), settings.claude_code
    # Where the flag picks one agent out of many, it must not make one agent of every project's transcripts.
    if args.agent is not None and (len(paths) == 1 or not args.agent_selects):
        claude_code = claude_code.model_copy(update={"agent": args.agent})
    options = Options(
        args.agent,
        tuple(args.map),
        args.dates,
        args.decimal,
        args.encoding,
        settings.otlp,
        claude_code,
        tuple(getattr(args, "dimension", ())),
    )
    in_order = getattr(args, "in_order", False)
    return EventFiles(
        paths, settings.max_record_bytes, time.time(), in_order, complaints.refusal, progress, options
    )


def sum_up(files: EventFiles) -> None:
    """Prints the warnings once the files are read. Raises `UnusableInputError` if they held no event."""
    survey = files.survey
    if synonyms := [
        f"{a} as {b}" for a, b in survey.renamed.items() if spelling(a) != spelling(b) and b != CONDITION + a
    ]:
        warn(f"note: read {', '.join(synonyms)[:600]}")
    for warning in notes_on(files):
        warn(f"warning: {warning}")
    if why := why_no_events(files):
        raise UnusableInputError(why)
