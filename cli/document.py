"""A report as blocks, drawn for the terminal or as Markdown. In both, users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from trackrecord.cli import terminal

# GitHub finds mentions, references and emoji in the rendered text, so only a code span keeps them plain.
_NOTIFIES = r"(?:@[\w/-]+|#\d+|\b(?i:gh)-\d+|(?<![\w:]):[a-z+-][\w+-]*:(?![\w:]))+"
# An underscore inside a word, and a colon or a dot that starts no address, are already plain.
_MARKUP = re.compile(
    rf"({_NOTIFIES})|"
    r"[\\`*\[\]<>|#~&$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


class Heading(NamedTuple):
    text: str


class Line(NamedTuple):
    text: str
    apart: bool = False
    """On a terminal, after an empty line."""


class Item(NamedTuple):
    text: str
    label: str = ""
    indent: int = 2


class Name(NamedTuple):
    """An item that is a name, such as a task's, with a remark. In Markdown the name is code."""

    name: str
    remark: str = ""


class Table(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: Sequence[str] = ()
    """The columns that are aligned to the right."""


Block = Heading | Line | Item | Name | Table


def the_first(shown: int, count: int) -> str:
    """For the heading of a list that may be cut."""
    return f" (the first {shown} of {count:,})" if shown < count else ""


def section(title: str, lines: Sequence[str], most: int | None = None) -> list[Block]:
    """A heading and its items, or nothing if there are none."""
    shown = lines[:most]
    return [Heading(title + the_first(len(shown), len(lines))), *map(Item, shown)] if lines else []


def show(blocks: Iterable[Block]) -> None:
    before: Block | None = None
    for block in blocks:
        if before is not None and _stands_apart(block, before):
            print()
        if isinstance(block, Heading):
            print(terminal.styled(terminal.plain(block.text), "heading"))
        elif isinstance(block, Line):
            terminal.paragraph(block.text, indent=0)
        elif isinstance(block, Item):
            terminal.paragraph(*block)
        elif isinstance(block, Name):
            print(terminal.plain(f"  - {block.name} {block.remark}".rstrip()))
        else:
            terminal.table(*block)
        before = block


def _stands_apart(block: Block, before: Block) -> bool:
    if isinstance(block, Line):
        return block.apart
    return isinstance(block, Heading) or (isinstance(block, Table) and not isinstance(before, Heading))


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda m: f"`{m[1]}`" if m[1] else f"\\{m[0]}", terminal.plain(text).strip())


def _code(text: str) -> str:
    text = terminal.plain(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # Markdown takes one space off each end.
    gap = " " if text.strip(" ") and text != text.strip("` ") else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _markdown_lines(blocks: Iterable[Block], level: int) -> Iterator[str]:
    before: Block | None = None
    for block in blocks:
        if not (isinstance(block, Item | Name) and type(before) is type(block)):
            yield ""
        if isinstance(block, Heading):
            yield f"{'#' * level} {_escaped(block.text)}"
        elif isinstance(block, Line):
            yield _escaped(block.text)
        elif isinstance(block, Item):
            label = f"**{block.label.strip()}** " if block.label else ""
            yield f"{'  ' if block.indent > 2 else ''}- {label}{_escaped(block.text)}"
        elif isinstance(block, Name):
            yield f"- {_code(block.name)} {_escaped(block.remark)}".rstrip()
        else:
            rule = ["--:" if name in block.figures else "---" for name in block.head]
            for cells in (map(_escaped, block.head), rule, *(map(_escaped, row) for row in block.rows)):
                yield f"| {' | '.join(cells)} |"
        before = block


def markdown(title: str, blocks: Iterable[Block], level: int = 1) -> str:
    return "\n".join((f"{'#' * level} {_escaped(title)}", *_markdown_lines(blocks, level + 1))) + "\n"
