"""Text for a person. Whatever came from an event is escaped, so it cannot move the cursor or fake a line.

rich is imported only where something is drawn, so that `--help` and scripts do not wait for it.
"""

import json
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from trackrecord.schemas.wording import counted as counted
from trackrecord.schemas.wording import listed as listed

if TYPE_CHECKING:
    from rich.live import Live

_MAX_FOLDED_ROWS = 200
"""A rich `Table` takes about a millisecond a row, so a longer table is left for the terminal to wrap."""
_NARROWEST_COLUMN = 7
"""With less room, folded cells are unreadable, and in the end rich leaves whole columns out."""
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STYLES = {
    **dict.fromkeys(("critical", "fail", "firing"), "bold red"),
    **dict.fromkeys(("warning", "inconclusive"), "yellow"),
    **dict.fromkeys(("blind", "silent"), "magenta"),
    **dict.fromkeys(("ok", "pass", "resolved"), "green"),
    "heading": "bold",
}


def plain(text: str) -> str:
    return _CONTROL.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def styled(text: str, style: str) -> str:
    wanted = style in _STYLES and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if not (wanted and sys.stdout.isatty()):
        return text
    from rich.style import Style

    return Style.parse(_STYLES[style]).render(text)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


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


def table(head: Sequence[str], rows: Sequence[Sequence[str]], figures: Sequence[str] = ()) -> None:
    """One uncut line a row, for grep, unless a terminal is too narrow. `figures` align to the right."""
    from rich.cells import cell_len

    lines = [head, *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 0
    folds = _NARROWEST_COLUMN * len(head) <= room < sum(widths) + 2 * (len(head) - 1)
    if folds and len(rows) <= _MAX_FOLDED_ROWS:
        # rich folds the widest column first, and that is often the one that names the row.
        _print_folded(lines, figures, min(widths[0], room // 3))
        return
    for number, line in enumerate(lines):
        cells = []
        for name, cell, width in zip(head, line, widths, strict=True):
            gap, shown = " " * (width - cell_len(cell)), _coloured(cell, name, number)
            cells.append(gap + shown if name in figures else shown + gap)
        print("  ".join(cells).rstrip())


def _coloured(cell: str, column: str, row: int) -> str:
    return styled(cell, "heading" if not row else cell if column in ("status", "verdict") else "")


def _print_folded(lines: Sequence[Sequence[str]], figures: Sequence[str], first_width: int) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(justify="right" if name in figures else "left", overflow="fold") for name in lines[0]]
    columns[0].width = first_width
    grid = Table.grid(*columns, padding=(0, 1))
    for number, line in enumerate(lines):
        cells = zip(line, lines[0], strict=True)
        grid.add_row(*(Text.from_ansi(_coloured(cell, name, number)) for cell, name in cells))
    Console(width=shutil.get_terminal_size().columns).print(grid)


class Progress:
    """A count on standard error that rewrites itself, on a terminal only. Warnings scroll by above it."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()
        self._live: Live | None = None

    def __call__(self, stage: str, count: int) -> None:
        if sys.stderr.isatty() and (now := time.monotonic()) - self._shown_at > 0.2:
            self._shown_at = now
            if self._live is None:
                from rich.console import Console
                from rich.live import Live

                console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
                self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
                self._live.start()
                # rich hides the cursor, and a command that is killed could not bring it back.
                console.show_cursor()
            self._live.update(f"{count:,} events {stage} ...", refresh=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live is not None:
            self._live.stop()
