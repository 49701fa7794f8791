"""Text for a person. Whatever came from an event is escaped, so it cannot move the cursor or fake a line."""

import json
import os
import re
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "critical": "1;31",
    "fail": "1;31",
    "firing": "1;31",
    "warning": "33",
    "blind": "35",
    "silent": "35",
    "inconclusive": "33",
    "ok": "32",
    "pass": "32",
    "resolved": "32",
    "heading": "1",
}


def plain(text: str) -> str:
    return _CONTROL.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def styled(text: str, style: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if wanted and style in _COLOURS else text


def warn(text: str) -> None:
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{clear}{plain(text)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def heading(text: str) -> None:
    print(f"\n{styled(plain(text), 'heading')}")


def paragraph(text: str, label: str = "", indent: int = 2) -> None:
    """Wrapped on a terminal; one line anywhere else, for grep."""
    margin = " " * (indent + (len(label) + 1 if label else 0))
    lines = [plain(text)]
    if sys.stdout.isatty():
        room = max(40, min(120, shutil.get_terminal_size().columns) - len(margin))
        lines = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False) or lines
    start = " " * indent + (f"{styled(label, label.strip())} " if label else "")
    print(start + f"\n{margin}".join(lines))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table(head: Sequence[str], rows: Sequence[Sequence[str]], figures: Sequence[str] = ()) -> None:
    """The columns named in `figures` are aligned to the right."""
    lines = [list(head), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = []
        for name, cell, width in zip(head, line, widths, strict=True):
            gap = " " * (width - _width(cell))
            shown = styled(cell, "heading" if not number else cell if name in ("status", "verdict") else "")
            cells.append(gap + shown if name in figures else shown + gap)
        print("  ".join(cells).rstrip())


class Progress:
    """One line on standard error that rewrites itself, on a terminal only."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()

    def __call__(self, stage: str, count: int) -> None:
        if sys.stderr.isatty() and (now := time.monotonic()) - self._shown_at > 0.2:
            self._shown_at = now
            print(f"\r\x1b[K{count:,} events {stage} ...", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
