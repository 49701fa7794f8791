"""Finds the line of an error that holds its cause.

A command prints much before it fails, and some print more after. So lines are judged by their form: what
stopped the program (an exception, the shell's own complaint), else a compiler's first error, else any
complaint. Headers, frames, warnings and excerpts of source are passed over.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from trackrecord.processors.record.envelopes import is_about_the_call, unwrapped

MAX_LINE = 300
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
EXIT_CODE = re.compile(
    r"(?i)\W*(?:error: )?(?:(?:the )?(?:command|process) (?:failed|finished|exited|completed) with "
    r"|exited with )?"
    r"(?:exit(?:ed)? )?(?:code|status):? (-?\d+)\W*"
)
_HEADER = re.compile(r"(?i)\W*(?:errors?|failure|failed|stderr|stdout|output|traceback.*)?\W*")
_ASIDE = re.compile(
    r'File "|at \S+ ?\(|at \S+:\d|\d* *\||\d+[:\t-]\s|[>+#*]|--> |raise |except\b|assert |print\(|return '
    r"|(?i:\[?(?:warn(?:ing)?|note|notice|hint|help|info|debug)\b)|.*(?:Warning|: warning|: note): "
    r'|"[\w-]+": '
    r"|\S*sh: (?:-c: )?line \d+: `|During handling of|The above exception|\S+:\d+:\d+: [CRWEF]\d{3,4}\b"
)
_KILLED = re.compile(r"(?i)\W*(?:error: |the last )?(?:command|process|execution)\b.{0,200}\btimed out\b")
_RAISED = re.compile(
    r"(?:E +|Uncaught |Caused by: )?(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?(?::|$)"
)
_ANY_CLASS = re.compile(r"(?:\w+\.)*[A-Z][a-z]\w+(?:: |$)")
_STOPPED = re.compile(
    r"(?:\S*/)?(?:ba|z|da)?sh: |\S+: (?:line )?\d+: \S+: |fatal: |panic: |\S+: No module named "
    r"|[\w./-]+: .*(?:No such file or directory|Permission denied|command not found)$"
)
_DIAGNOSED = re.compile(r"(?i)(?:\S+ ){0,2}(?:fatal )?(?:error|err!)(?:\[\w+\]| TS\d+)?:? \S|E: |CONFLICT ")
_SUMMARY = re.compile(
    r"aborting due to|ld returned|could not compile|subprocess-exited|make(?:\[\d+\])?: \*\*\*|^[=_!-]{3}"
    r"|ERROR: \w+ \([\w.]+\)$|\b0 (?:errors?|failed|failures)|npm (?:ERR!|error) (?:code|errno|A complete)"
    r"|failed-wheel-build|metadata-generation-failed|did not run successfully|while generating package"
    r"|command failed: exit status \d+$"
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:errors?|exception|fail(?:ed|ure|s)?|fatal|not found|no such|denied|refus(?:ed|ing)|cannot|"
    r"can't|could ?n[o']t|unable to|invalid|unknown|unrecognized|unexpected|unterminated|missing|timed out|"
    r"timeout|exceeded|killed|too (?:many|much|long|large)|segmentation fault|no space left|emerg|"
    r"not (?:a|allowed|permitted|supported|installed|enough|exist))\b|^\S+\.\w+:\d+:\d+: |^HTTP\S* [45]\d\d"
)
_NO_SUCH_TEST = re.compile(r"^ImportError: Failed to import test module: (\w+)$", re.MULTILINE)
_OPENS_A_QUOTE = re.compile(r"([^`]*\w )`(?![^`\s]*')[^`]*$")
_CLOSES_A_QUOTE = re.compile(r"`( \w+ \w+ [^`]*)$")
_ITEM = re.compile(r"(?:-|\d{1,2}[.)]) (?=\S)")
_FRAME_REACH = 5


class Form(IntEnum):
    NONE = 0
    """No text, or only an exit code."""
    OUTPUT = 1
    """Many lines, none of which complains: a diff, a listing, a linter's report."""
    PLAIN = 2
    """A line or two, with no word of complaint."""
    COMPLAINT = 3


class Reading(NamedTuple):
    line: str
    form: Form


def is_summary(line: str) -> bool:
    """It says only that something before it failed."""
    return _SUMMARY.search(line) is not None


def complains(line: str) -> bool:
    return bool(_COMPLAINT.search(line) or _RAISED.match(line))


@lru_cache(maxsize=8)
def _lines(error: str) -> list[str]:
    """Cached, since one error is read several times in a row. Callers must not change the list."""
    lines = _ESCAPES.sub("", unwrapped(error)).splitlines()
    return [line[:MAX_LINE] for each in lines if (line := " ".join(each.split()))]


@lru_cache(maxsize=1_024)
def _is_filler(line: str) -> bool:
    return bool(EXIT_CODE.fullmatch(line) or _HEADER.fullmatch(line)) or is_about_the_call(line)


def telling_lines(error: str) -> list[str]:
    """Without headers, frames, warnings and excerpts of source."""
    return [line for line in _lines(error) if not (_is_filler(line) or _ASIDE.match(line))]


def line_under(heading: str, error: str) -> str:
    """What an error's first line introduces: the first item of a list, or a complaint. Else empty."""
    lines = [line for line in _lines(error)[:4] if not _is_filler(line)]
    if len(lines) < 2 or lines[0] != heading:
        return ""
    if item := _ITEM.match(lines[1]):
        return lines[1][item.end() :]
    return lines[1] if complains(lines[1]) and not _ASIDE.match(lines[1]) else ""


def _what_stopped_it(lines: list[str]) -> str:
    for at in reversed(range(len(lines))):
        line = lines[at]
        if _RAISED.match(line):
            announces = line.endswith(":") and ": " in line
            return (_completed(line, lines) if announces else line).removeprefix("E ").lstrip()
        if _STOPPED.match(line) and not _ASIDE.match(line):
            return line
        # An exception may have any name, and is then known by the frame above it.
        above = lines[max(0, at - _FRAME_REACH) : at]
        if _ANY_CLASS.match(line) and _ends_with_a_frame(above):
            return line
    return ""


def _ends_with_a_frame(lines: list[str]) -> bool:
    for line in reversed(lines):
        if line.startswith('File "'):
            return True
        if _ANY_CLASS.match(line) or _RAISED.match(line):
            break
    return False


def _completed(line: str, lines: list[str]) -> str:
    """A line that ends in a colon only announces the next."""
    at = lines.index(line)
    return " ".join(lines[at : at + 2])[:MAX_LINE] if line.endswith(":") else line


@lru_cache(maxsize=256)
def read_error(error: str) -> Reading:
    everything = _lines(error)
    lines = [line for line in everything if not _is_filler(line)]
    if not lines:
        ends = (line for line in everything if EXIT_CODE.fullmatch(line) or "signal" in line)
        return Reading(next(ends, everything[0] if everything else ""), Form.NONE)
    # Whatever a command had printed by then, it was the time limit that ended it.
    if killed := next((line for line in (lines[0], lines[-1]) if _KILLED.match(line)), ""):
        return Reading(killed, Form.COMPLAINT)
    # A tool that repeats the text it was sent is not saying what that text says.
    opened = len(lines) > 1 and "`" in lines[-1] and _OPENS_A_QUOTE.match(lines[0])
    if opened and (closed := _CLOSES_A_QUOTE.search(lines[-1])):
        return Reading(f"{opened[1]}`…`{closed[1]}"[:MAX_LINE], Form.COMPLAINT)
    if stopped := _what_stopped_it(lines):
        label = _NO_SUCH_TEST.search(error) if "No module named" in stopped else None
        is_label = label is not None and stopped.endswith((f"'{label[1]}'", f".{label[1]}'"))
        return Reading(label[0] if label and is_label else stopped, Form.COMPLAINT)
    said = [line for line in lines if not _ASIDE.match(line)]
    particular = [line for line in said if not _SUMMARY.search(line)]
    for test, among in ((_DIAGNOSED.match, particular), (_COMPLAINT.search, particular + said)):
        if found := next(filter(test, among), ""):
            return Reading(_completed(found, lines), Form.COMPLAINT)
    return Reading((said or lines)[0], Form.PLAIN if len(lines) <= 2 else Form.OUTPUT)
