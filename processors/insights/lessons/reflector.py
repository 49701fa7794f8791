"""Turns one failure into the draft of a lesson, and says how alike two drafts are."""

import re
from functools import lru_cache

from msgspec import Struct

from trackrecord.processors.insights.lessons.causes import (
    CAUSES,
    TIMEOUT,
    UNKNOWN,
    WRONG_RESULT,
    Cause,
    cause_of,
)
from trackrecord.processors.record.calls.shell_commands import base_name
from trackrecord.processors.record.cause_lines import MAX_LINE, Form, is_summary, read_error
from trackrecord.processors.record.error_templates import cause_line, template
from trackrecord.schemas.entries import Outcome

MAX_ERROR = MAX_LINE
LEAST_TASKS = 2
_OF_ANY_PROGRAM = 5
_SPECIFIC_WORDS = 5
_TASKS = {cause.category: cause.tasks for cause in (*CAUSES, UNKNOWN)}
_WORD = re.compile(r"[^\W\d_]+")
_FILLER = frozenset({"error", "the", "a", "an", "is", "was"})
_OTHER_TOOL = 0.9
_TELLING_WORDS = 3
OF_ONE_SERVICE = ("timeout", "rate_limit", "service_down", "context_overflow")
_OF_MANY_PROGRAMS = ("missing_file", "service_down")
_PATH = re.compile(r"[\w.~-]*/[\w./-]*\w|[\w-]+\.[a-z]{1,4}\b|(?<=')[\w.-]+(?=')")
_SPEAKER = re.compile(r"^\S*sh: ")
_BUG = re.compile(
    r"(?:Type|Value|Index|Key|Attribute|Name|UnboundLocal|ZeroDivision|Recursion|NotImplemented|Reference|Range)"
    r"Error\b|(?:Assertion|Overflow|Lookup|Unicode\w*|Import|OS)Error\b|(?:\w+\.)*Exception\b"
    r"|\S+:\d+:(?:\d+:)? |\S+\(\d+,\d+\): |error\[|java\.lang\.|panic: |.*(?:Segmentation fault|core dumped)"
)
_ON_PURPOSE = re.compile(r"(?i)non[_-]?existent\w*[./']|does_?not_?exist\w*[./]")
_OF_THE_WORK = re.compile(
    r"Cannot find module '[./]|(?:build|target|dist|out)/bin/"
    r"|: (?!Rscript|Xvfb)[A-Z][a-z]+: (?:command )?not found"
)
"""What is missing is the run's own file, or a word of prose that landed in the shell."""
_COMMAND_TIMED_OUT = re.compile(r"(?i)^\W*(?:\w+\W+){0,3}(?:command|process|execution)\b|^\W*timed out")
_RUNS_CODE = re.compile(
    r"(?i)python|jupyter|pytest|interpreter|(?:run|exec(?:ute)?)_?(?:code|cell|script|tests?)"
    r"|^process$|(?:bash|shell|command|task)_?(?:output|status)|write_stdin|terminal|keystrokes"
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
    ours, theirs = words_in(one.template), words_in(other.template)
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs)) * (1 if same_tool else _OTHER_TOOL)


def telling_line(error: str, cause: Cause) -> str:
    return cause_line(error)


@lru_cache(maxsize=1_024)
def runs_code(tool: str) -> bool:
    """Its errors are those of the agent's own code, as a shell's are."""
    return _RUNS_CODE.search(tool) is not None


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
    if ("{name}" in cause.why and not name) or (tool and cause.category == "failed_tests"):
        return None
    pattern = template(error)
    if cause.category == "unknown_tool":
        if tool and (tool in line or "tool" in line.lower()):
            return Draft(cause.category, "", "", pattern.replace(tool, "…"), True), line
        cause = UNKNOWN
    if shell:
        draft = _of_a_command(Draft(cause.category, tool, name, pattern, cause.one_for_a_tool), cause, line)
        return (draft, line) if draft and (cause is not UNKNOWN or form is Form.COMPLAINT) else None
    # Tools that share an error each put their own name into it.
    if "_" in tool:
        pattern = pattern.replace(tool, "…")
    return Draft(cause.category, tool, name, pattern, cause.one_for_a_tool), line


def _of_a_command(draft: Draft, cause: Cause, line: str) -> Draft | None:
    """A shell runs many programs, so only a line that tells its cause can be counted with others."""
    if is_summary(line) or _ON_PURPOSE.search(line):
        return None
    # An absolute path is the same place in every run.
    if cause.category == "wrong_path" and (path := path_in(line)).startswith("/"):
        return Draft("missing_file", draft.tool, path, draft.template)
    if cause.symptom:
        return None
    if cause.category in ("missing_command", "missing_module") and _OF_THE_WORK.search(line):
        return None
    if cause is TIMEOUT and not _COMMAND_TIMED_OUT.search(line):
        cause = UNKNOWN
    if cause.category in ("unknown", "stated_remedy") and _BUG.match(line):
        return None
    if cause is UNKNOWN:
        return Draft(cause.category, draft.tool, draft.template, draft.template)
    if cause.category not in _OF_MANY_PROGRAMS:
        return draft
    name = base_name(path_in(line)) if cause.category == "missing_file" else ""
    return Draft(cause.category, draft.tool, name, draft.template)


def path_in(line: str) -> str:
    """The last, since a program's own comes first."""
    paths: list[str] = _PATH.findall(_SPEAKER.sub("", line))
    return paths[-1] if paths else ""


def reflect_on(outcome: Outcome) -> tuple[Draft, str] | None:
    return reflect("", outcome.detail.error if outcome.detail else "", outcome.status)


def tasks_needed(draft: Draft, *, shell: bool) -> int:
    """In how many tasks it must come to be a habit of the agent or a fault of its tools."""
    if shell and draft.category == "unknown":
        # The fewer its words, the more causes share a line.
        return _OF_ANY_PROGRAM * (1 if len(words_in(draft.template)) >= _SPECIFIC_WORDS else 4)
    if shell and draft.category in (*_OF_MANY_PROGRAMS, "permission", "timeout"):
        return _OF_ANY_PROGRAM - 1
    return _TASKS.get(draft.category, LEAST_TASKS) if draft.tool else LEAST_TASKS
