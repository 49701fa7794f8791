"""Opens the files that a command names, and tells the user what could not be read in them."""

import argparse
import time
from collections.abc import Sequence

from trackrecord.cli.terminal import Progress, counted, warn
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.schemas.entries import Refusal
from trackrecord.schemas.settings import Settings

MAX_SHOWN = 100


def add_files(parser: argparse.ArgumentParser, *, required: bool) -> None:
    otherwise = "" if required else "; without any, the workers' state is read from the broker"
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+" if required else "*",
        help=f"JSON Lines, gzipped or not; a folder of such; or - for standard input{otherwise}",
    )


def add_in_order(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--in-order",
        action="store_true",
        help="take each line as it comes, as from a pipe that stays open, instead of sorting all by time",
    )


class Complaints:
    """Says each fault on standard error, until there are too many to read."""

    def __init__(self) -> None:
        self.count = 0

    def say(self, place: str, field: str | None, reason: str) -> None:
        self.count += 1
        if self.count <= MAX_SHOWN:
            warn(": ".join(part for part in (place, field, reason) if part))
        elif self.count == MAX_SHOWN + 1:
            warn("further faults are only counted; `trackrecord replay --events OUT` writes them all")

    def refusal(self, place: str, refusal: Refusal) -> None:
        self.say(place, refusal.field, refusal.reason)


def open_files(
    paths: Sequence[str], settings: Settings, complaints: Complaints, progress: Progress, *, in_order: bool
) -> EventFiles:
    return EventFiles(paths, settings.max_record_bytes, time.time(), in_order, complaints.refusal, progress)


def sum_up(files: EventFiles) -> None:
    """After the reading. Input with no event at all is unusable."""
    if files.ignored_fields:
        warn(f"warning: unknown fields were ignored: {', '.join(sorted(files.ignored_fields))[:600]}")
    if files.read == files.refused:
        names = ", ".join(files.names[:3]) + (", …" if len(files.names) > 3 else "")
        why = f"each of the {counted(files.read, 'line')} was refused" if files.read else "it is empty"
        raise UnusableInputError(f"{names}: no events: {why}")
    if files.refused:
        warn(f"warning: {files.refused:,} of {counted(files.read, 'line')} refused; the rest were taken")
