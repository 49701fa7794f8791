"""Turns one failure into the draft of a lesson, and says how alike two drafts are."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from trackrecord.processors.insights.lessons.causes import (
    CAUSES,
    TIMEOUT,
    UNKNOWN,
    WRONG_RESULT,
    Cause,
    cause_of,
)
from trackrecord.processors.record.calls.shell_commands import base_name
from trackrecord.processors.record.cause_lines import MAX_LINE, Form, is_summary, line_under, read_error
from trackrecord.processors.record.error_templates import cause_line, template, without_specifics
from trackrecord.schemas.entries import Outcome

MAX_ERROR = MAX_LINE
LEAST_TASKS = 2
_OF_ANY_PROGRAM = 5
_SPECIFIC_WORDS = 5
_TASKS = {cause.category: cause.tasks for cause in (*CAUSES, UNKNOWN)}
_WORD = re.compile(r"[^\W\d_]+")
_FILLER = frozenset({"error", "the", "a", "an", "is", "was"})
_REASON = re.compile(r": ([A-Z]?[a-z]+(?: [a-z]+)+)[^:]*$")
_OTHER_TOOL = 0.9
_TELLING_WORDS = 3
OF_ONE_SERVICE = ("timeout", "rate_limit", "service_down", "context_overflow")
_OF_MANY_PROGRAMS = ("missing_file", "service_down")
_PATH = re.compile(r"[\w.~-]*/[\w./-]*\w|[\w-]+\.[a-z]{1,4}\b|(?<=')[\w.-]+(?=')")
_SPEAKER = re.compile(r"^\S*sh: ")
_BUG = re.compile(
    r"(?:Type|Value|Index|Key|Attribute|Name|UnboundLocal|ZeroDivision|Recursion|NotImplemented|Reference|Range)"
    r"Error\b|(?:Assertion|Overflow|Lookup|Unicode\w*|Import|ModuleNotFound|OS|Syntax)Error\b"
    r"|(?:\w+\.)*Exception\b|.*Cannot find module"
    r"|\S+:\d+:(?:\d+:)? |\S+\(\d+,\d+\): |error\[|java\.lang\.|panic: |.*(?:Segmentation fault|core dumped)"
)
"""Mostly a bug in the work at hand. Only if it is specific, and comes in many tasks, is it something else."""
_OF_ANY_CODE = re.compile(
    r"NoneType|undefined|out of range|object is not|is not defined|invalid syntax|unsupported operand|by zero"
    r"|recursion|values to unpack|unexpected (?:token|character|EOF)|string literal|f-string|AssertionError"
)
_OF_MANY_MISTAKES = ("failed_tests", "shell_syntax", "missing_script")
_EDITS = re.compile(r"(?i)edit|^(?:create|open|insert|write)$")
_HARMLESS = re.compile(r"already exists\W*$")
_MAY_BE_HEADINGS = ("unknown", "invalid_arguments")
_KIND_OF_MISTAKE = re.compile(r"(?:Indentation|Syntax)Error|undefined name")
_CLASS = re.compile(r"(?<=\w )(?:\w+\.)+[A-Z]\w+")
_ON_PURPOSE = re.compile(r"(?i)non[_-]?existent\w*[./']|does_?not_?exist\w*[./]")
_OF_THE_WORK = re.compile(
    r"(?:build|target|dist|out)/bin/|: (?!Rscript|Xvfb)[A-Z][a-z]+: (?:command )?not found"
)
"""What is missing is the run's own file, or a word of prose that landed in the shell."""
_COMMAND_TIMED_OUT = re.compile(
    r"(?i)^\W*(?:\w+\W+){0,3}(?:command|process|execution)\b|^\W*time(?:d out|out\W*$)"
)


class Draft(Struct, array_like=True, frozen=True):
    category: str
    tool: str
    name: str
    """What the error is about: the module, the command, the key."""
    template: str
    one_for_a_tool: bool = False

    @property
    def subject(self) -> str:
        return _subject(self)


@lru_cache(maxsize=4_096)
def _subject(draft: Draft) -> str:
    return repr((draft.category, draft.tool, draft.name, "" if draft.one_for_a_tool else draft.template))


@lru_cache(maxsize=4_096)
def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower())) - _FILLER


def is_telling(draft: Draft) -> bool:
    """With fewer words, its template is like no other."""
    return len(words_in(draft.template)) >= _TELLING_WORDS


def similarity(one: Draft, other: Draft) -> float:
    """Dice's coefficient of the templates' words. Different causes, or different names, are never alike."""
    if (one.category, one.name) != (other.category, other.name):
        return 0.0
    same_tool = one.tool == other.tool
    if same_tool and (one.one_for_a_tool or one.name or one.template == other.template):
        return 1.0
    # "Not found" from two tools is two lessons; a whole sentence that they share is one.
    if not same_tool and (one.category in OF_ONE_SERVICE or not (is_telling(one) and is_telling(other))):
        return 0.0
    ours, theirs = _reason(one.template), _reason(other.template)
    if ours and theirs and ours.isdisjoint(theirs):
        return 0.0
    ours, theirs = words_in(one.template), words_in(other.template)
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs)) * (1 if same_tool else _OTHER_TOOL)


@lru_cache(maxsize=4_096)
def _reason(pattern: str) -> frozenset[str]:
    """The words that end a line, after a preamble that may be far longer. A name or a value is no reason."""
    found = _REASON.search(pattern)
    return words_in(found[1]) if found else frozenset()


def telling_line(error: str, cause: Cause) -> str:
    return cause_line(error)


@lru_cache(maxsize=4_096)
def reflect(tool: str, error: str, status: str = "", shell: bool = False) -> tuple[Draft, str] | None:
    """The draft, and the line that holds the cause. None if the failure gives nothing to learn."""
    line, form = read_error(error)
    cause, name = cause_of(error, shell=shell)
    if status == "timeout":
        return Draft(TIMEOUT.category, tool, "", template(error), True), line
    if cause is UNKNOWN and status == "incorrect_result":
        cause = WRONG_RESULT
    elif form is Form.NONE or (tool and line.endswith("Error:")):
        return None
    if ("{name}" in cause.why and not name) or (tool and _is_no_lesson(tool, cause, line)):
        return None
    pattern = template(error)
    if cause.category == "unknown_tool":
        if tool and (tool in line or "tool" in line.lower()):
            return Draft(cause.category, "", "", pattern.replace(tool, "…"), True), line
        cause = UNKNOWN
    if tool and cause.symptom and not shell and "Traceback (" in error:
        cause, name = UNKNOWN, ""  # The tool may have run the agent's own code.
    is_a_heading = cause.category == "edit_rejected" or (not shell and cause.category in _MAY_BE_HEADINGS)
    if tool and is_a_heading and "\n" in error and (under := line_under(line, error)):
        return _under_a_heading(Draft(cause.category, tool, "", pattern), line, under)
    if shell:
        draft = _of_a_command(Draft(cause.category, tool, name, pattern, cause.one_for_a_tool), cause, line)
        is_stated = cause is not UNKNOWN or form is Form.COMPLAINT or line.lower().startswith("usage: ")
        return (draft, line) if draft and is_stated else None
    # Tools that share an error each put their own name into it.
    if "_" in tool:
        pattern = pattern.replace(tool, "…")
    return Draft(cause.category, tool, name, pattern, cause.one_for_a_tool), line


def _is_no_lesson(tool: str, cause: Cause, line: str) -> bool:
    if cause.category == "missing_command" and _EDITS.search(tool):
        return True  # The text that it was to write has landed in a shell.
    return cause.category in _OF_MANY_MISTAKES or (cause is UNKNOWN and _HARMLESS.search(line) is not None)


def _under_a_heading(draft: Draft, heading: str, line: str) -> tuple[Draft, str]:
    """One lesson for each thing that the heading stands over."""
    kind = found[0] if (found := _KIND_OF_MISTAKE.search(line)) else without_specifics(line)
    sentence = heading.partition(". ")[0][: MAX_LINE // 3]
    return replace(draft, name=kind), f"{sentence} … {line}"[:MAX_LINE]


def _of_a_command(draft: Draft, cause: Cause, line: str) -> Draft | None:
    """A shell runs many programs, so only a line that tells its cause can be counted with others."""
    if is_summary(line) or _ON_PURPOSE.search(line):
        return None
    if cause.category == "wrong_path":
        # An absolute path is the same place in every run.
        path = path_in(line)
        return Draft("missing_file", draft.tool, path, draft.template) if path.startswith("/") else None
    if cause.category == "missing_command" and _OF_THE_WORK.search(line):
        return None
    if cause.symptom or (cause.category == "stated_remedy" and _BUG.match(line)):
        cause = UNKNOWN
    if cause is TIMEOUT and not _COMMAND_TIMED_OUT.search(line):
        cause = UNKNOWN
    if cause is UNKNOWN:
        pattern = without_classes(draft.template)
        if _BUG.match(line) and (not _is_specific(pattern) or _OF_ANY_CODE.search(line)):
            return None
        return Draft(cause.category, draft.tool, pattern, pattern)
    if cause.category not in _OF_MANY_PROGRAMS:
        return draft
    name = base_name(path_in(line)) if cause.category == "missing_file" else ""
    return Draft(cause.category, draft.tool, name, draft.template)


def without_classes(line: str) -> str:
    """A library's message is the same whichever of the agent's classes it names."""
    return _CLASS.sub("…", line)


def _is_specific(pattern: str) -> bool:
    """The fewer its words, the more causes share a line."""
    return len(words_in(pattern)) >= _SPECIFIC_WORDS


def path_in(line: str) -> str:
    """The last, since a program's own comes first."""
    paths: list[str] = _PATH.findall(_SPEAKER.sub("", line))
    return paths[-1] if paths else ""


def reflect_on(outcome: Outcome) -> tuple[Draft, str] | None:
    return reflect("", outcome.detail.error if outcome.detail else "", outcome.status)


def tasks_needed(draft: Draft, *, shell: bool) -> int:
    """In how many tasks it must come to be a habit of the agent or a fault of its tools."""
    if shell and draft.category == "unknown":
        return _OF_ANY_PROGRAM * (
            2 if _BUG.match(draft.template) else 1 if _is_specific(draft.template) else 4
        )
    if shell and draft.category in (*_OF_MANY_PROGRAMS, "permission", "timeout"):
        return _OF_ANY_PROGRAM - 1
    return _TASKS.get(draft.category, LEAST_TASKS) if draft.tool else LEAST_TASKS
