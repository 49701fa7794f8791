"""What makes two errors the same, and which failures are a normal part of work."""

import re
from functools import lru_cache

from trackrecord.processors.record.calls.roles import purpose_of, role_of, usual_role
from trackrecord.processors.record.calls.shell_commands import PROBES, parts_of
from trackrecord.processors.record.cause_lines import EXIT_CODE, Form, read_error
from trackrecord.schemas.call_rules import CallRules, Role
from trackrecord.schemas.entries import Call

MAX_LENGTH = 160

# A lone number of three digits is kept where it looks like an HTTP status.
_VARYING = re.compile(
    r"(?<![\w.-])(?![45]\d\d\b(?!\.\d))(?:[\w.~:-]*/[\w./~%?=&-]+|[\w.-]*\d[\w-]*(?:\.\d+)*)"
)
_SOURCE_LINE = re.compile(r"(\.[A-Za-z]{1,5}:|\bline )\d+")
_SHELLS_PLACE = re.compile(r"^(?:\S*/)?((?:ba|z|da)?sh): (?:-c: )?(?:(?:line )?\d+: )?")
# `h5py` and `python2` are names, not ids.
_MISSING = re.compile(r"(?<=No module named )\S+|(?<=sh: )[\w.+-]+(?=: (?:command )?not found)")
# Its length differs, and with it how much of the rest fits.
_LIST = re.compile(r"(?<=: )\[(?:…|[45]\d\d)[,\]].*")
_TIMED_COMMAND = re.compile(r"""(?<=ommand )['"`\[].*['"`\]](?= timed out)""")
_INTERRUPTED = re.compile(
    r"\A\W*(?:error: |exit code \d+\W+)?(?:the user (?:doesn.t want|denied|rejected|declined)|"
    r"user (?:rejected|cancell?ed|denied|aborted)|(?:wait|no|stop|actually|hold on|hang on)[,!] )"
    r"|\A.{0,60}(?:interrupted|cancell?ed|aborted|rejected) by (?:the )?user"
    r"|\A\^C|(?:\^C|^KeyboardInterrupt)\s*\Z|\Aexit code 130\b",
    re.IGNORECASE | re.MULTILINE,
)
_NO_MATCH = re.compile(r"(?i)\W*(?:error: )?(?:no (?:\w+ )?(?:match|results?\b|files? found)|found 0 )")
_FAILED_TESTS = re.compile(
    r"^\W*(?:Tests?:? +)?[1-9]\d* (?:tests? )?fail(?:ed|ing)\W*(?:$|\d|in \d)|^FAILED (?:\(|\S+::)"
    r"|^(?:--- )?FAIL[: \t]|\btests finished:|\btest result: FAILED|\bTests run: \d+, Failures:"
    r"|^=+ (?:FAILURES|.*\d+ (?:failed|errors?)\b.*) =+$|^(?:E +)?AssertionError\b|^E +assert "
    r"|^ERROR: test\w* \(|^\d+ examples?, [1-9]\d* failures?",
    re.MULTILINE,
)
_KEPT_FROM_RUNNING = re.compile(
    r"No module named|Cannot find module|(?:command |\d: \S+ )not found|Failed to import test module"
    r"|(?i:(?:command|process|execution)\b.* timed out)|ConnectionRefused|ECONNREFUSED|IndentationError"
)


def cause_line(error: str) -> str:
    """The line that says what went wrong, rather than a header, a frame or other output."""
    return read_error(error).line


def without_specifics(line: str) -> str:
    """Without the ids, paths and numbers that differ from run to run."""
    return _VARYING.sub("…", _SOURCE_LINE.sub(r"\1…", line[: 2 * MAX_LENGTH]))[:MAX_LENGTH]


@lru_cache(maxsize=1_024)
def template(error: str) -> str:
    """Equal for errors that are the same."""
    line = _TIMED_COMMAND.sub("…", _SHELLS_PLACE.sub(r"\1: ", cause_line(error)))
    if missing := _MISSING.search(line):
        start, end = missing.span()
        return (without_specifics(line[:start]) + missing[0] + without_specifics(line[end:]))[:MAX_LENGTH]
    return _LIST.sub("", without_specifics(line))


def teaches_nothing(call: Call, rules: CallRules | None = None, *, shell: bool = False) -> bool:
    """True for a search with no match, an interruption, and a test that fails in mid-work."""
    if call.ok is not False:
        return False
    role: Role = "shell" if shell else role_of(call.tool, rules) if rules else usual_role(call.tool)
    return _is_normal(call.tool, role, call.target, call.error)


@lru_cache(maxsize=256)
def _is_normal(tool: str, role: Role, target: str, error: str) -> bool:
    line, form = read_error(error)
    if _INTERRUPTED.search(error) or (_FAILED_TESTS.search(error) and not _KEPT_FROM_RUNNING.search(line)):
        return True
    if role != "shell":
        searches = role == "search" or purpose_of(tool) == "search"
        return searches and (_NO_MATCH.match(line) is not None or (role == "search" and form is Form.NONE))
    code = EXIT_CODE.match(error.partition("\n")[0])
    if (code and int(code[1]) > 2) or _KEPT_FROM_RUNNING.search(line):
        return False
    parts = parts_of(target)
    if form is Form.NONE:
        return not parts or any(part.only_reads for part in parts)
    if line.startswith("ls: cannot access"):
        return True
    # What a search printed before it came up empty may well have the word "error" in it.
    speakers = (*(f"{part.program}: " for part in parts), "sh: ", "fatal: ")
    searched = any(part.program in PROBES for part in parts) and all(part.only_reads for part in parts)
    return form is Form.OUTPUT or (searched and not any(speaker in line for speaker in speakers))
