"""Finds the cause that an error's line bears out. The first that matches is taken.

Those of tools and services are here; the others are in `workspace_causes` and `editor_causes`.
"""

import re
from collections.abc import Callable
from functools import cache
from string import ascii_lowercase, ascii_uppercase

from trackrecord.processors.insights.lessons.cause import NAME, settle, status
from trackrecord.processors.insights.lessons.cause import Cause as Cause
from trackrecord.processors.insights.lessons.workspace_causes import WORKSPACE_CAUSES
from trackrecord.processors.record.error_templates import cause_line

UNKNOWN = Cause("unknown", (), confidence=0.3, failure_class="unknown", tasks=3)
WRONG_RESULT = Cause("incorrect_result", (), confidence=0.3, failure_class="logic")
INSTALLED_ELSEWHERE = Cause(
    "installed_elsewhere",
    (),
    why="In each case an install of the module had worked earlier in the run.",
    prevention=(settle("what is installed can then be imported"),),
    confidence=0.85,
    one_for_a_tool=True,
)
TIMEOUT = Cause(
    "timeout",
    (
        r"timed[ -]?out|timeout(?:error|exception|expired)",
        r"(?:^|: |(?:read|request|connection|gateway|lock) )time-?out$",
        r"(?<![\w-])time-?out(?: (?:after|of|while|exceeded|error|wait))",
        r"deadline.?exceeded|cancell?ed because it took more than",
        status("408|504"),
    ),
    prevention=("Do not assume that a call of {tool} ends within its time limit.",),
    confidence=0.7,
    failure_class="performance",
    one_for_a_tool=True,
)
CAUSES = (
    Cause(
        "unknown_tool",
        (
            r"no such tool|(?:unknown|invalid) (?:tool|command|function)\b(?! ?(?:call|input|arg))",
            r"tool \S+ (?:is )?not (?:found|available)",
        ),
        prevention=("Use only the tools and commands that are listed, by their exact names.",),
        confidence=0.85,
        source="service",
    ),
    *WORKSPACE_CAUSES,
    Cause(
        "large_output",
        (r"too much output|(?:output|result|response|content) .{0,30}(?:too (?:long|large)|exceeds max)",),
        confidence=0.8,
        failure_class="performance",
        one_for_a_tool=True,
        source="service",
    ),
    Cause(
        "context_overflow",
        (
            r"context.(length|window|limit)",
            r"prompt is too long",
            r"too many tokens",
            r"maximum.{0,20} tokens",
        ),
        prevention=("Do not assume that this much text fits.",),
        confidence=0.85,
        failure_class="performance",
        one_for_a_tool=True,
    ),
    Cause(
        "rate_limit",
        (
            r"rate.?limit",
            r"too many requests",
            status("429|529"),
            r"overloaded(?:_error|\W*$)|is overloaded",
            r"throttl(?:ed|ing)",
        ),
        prevention=("Do not assume that the service takes every request.",),
        confidence=0.85,
        failure_class="performance",
        one_for_a_tool=True,
    ),
    Cause(
        "permission",
        (
            r"permission ?(denied|error)|eacces|eperm|not permitted|access (is )?denied|read-only file",
            r"forbidden(?:\W*$|:| for)|unauthori[sz]ed|authentication.?(?:failed|error|required)",
            status("401|403"),
        ),
    ),
    Cause(
        "failed_tests",
        (
            r"\b[1-9]\d* (tests? fail|failed, \d+ passed)|tests? failed|"
            r"^fail(ed)?\b[: ]+\S*test|--- fail",
        ),
        confidence=0.6,
        failure_class="logic",
        one_for_a_tool=True,
        source="service",
    ),
    Cause(
        "bad_key",
        (
            rf"keyerror: {NAME}",
            rf"has no (?:attribute|column named|field|key) {NAME}",
            rf"cannot read propert\w+ of \w+ \(reading {NAME}",
            rf"(?:no such|unknown) (?:column|table|key|field):? {NAME}",
            rf"(?:column|relation|table) {NAME}\W? does not exist",
            rf"cannot import name {NAME}",
        ),
        why="{name} was looked up, and not found.",
        confidence=0.8,
        symptom=True,
    ),
    TIMEOUT,
    Cause(
        "service_down",
        (
            r"connection (refused|reset|error|closed)|econn|(service|temporarily) unavailable|bad "
            r"gateway|internal server error",
            status("500|502|503"),
            r"could not resolve (host|proxy)|name resolution",
        ),
        prevention=(settle("this service can be used"),),
        confidence=0.7,
        failure_class="unknown",
        one_for_a_tool=True,
    ),
    Cause(
        "amounts_disagree",
        (r"(does not|doesn't|do not) add up|\b(amount|total|sum)\b.{0,40}(mismatch|not match|must equal)",),
        prevention=("Do not assume that the amounts agree: check them against the total before the call.",),
        confidence=0.75,
        failure_class="logic",
        source="service",
    ),
    Cause(
        "invalid_arguments",
        (
            rf"(?:missing 1 required [\w-]+ argument:|unexpected keyword argument) {NAME}",
            r"missing \d+ required \w+ arguments?",
            rf"(?:missing|unexpected|unknown|unrecognized|invalid)[\w ]{{0,30}}(?:argument|parameter|"
            rf"option|field)s?:? ['\"`]{NAME}",
            r"inputvalidationerror|invalid (?:tool )?(?:arg|param)",
            r"(?:missing|unexpected|unknown|unrecognized)[\w ]{0,30}(?:argument|parameter)",
            r"\b(?:argument|parameter)s?\b.{0,60}(?:is required|is missing|must be)",
        ),
        confidence=0.7,
        source="service",
    ),
    Cause(
        "insufficient",
        (
            r"not enough (?:seats|stock|balance|funds|money|items)|balance is not enough",
            r"insufficient.(?:funds|balance|stock|inventory)|sold out|out of stock",
        ),
        prevention=("Do not assume that there is enough: compare it with what is needed before the call.",),
        confidence=0.7,
        failure_class="logic",
        source="service",
    ),
    Cause(
        "not_found",
        (
            r"not found|does not exist|no such|not available|unavailable",
            status("404"),
        ),
        confidence=0.65,
        failure_class="logic",
        source="service",
    ),
    Cause(
        "refusal",
        (
            r"cannot be (?:modified|changed|cancell?ed|returned|exchanged|refunded)",
            r"(?:is|are) not allowed|refusing to|^(?:error: )?blocked: |(?:against|blocked by) .{0,20}policy",
        ),
        confidence=0.6,
        failure_class="logic",
        source="service",
    ),
    Cause(
        "stated_remedy",
        (
            r"\byou (?:must|need to) (?:either |first )?(?:call|run|set|define|install|configure|use)\b",
            r"\bplease (?:run|install|set|use)\b|\bdid you forget to\b",
        ),
        confidence=0.7,
        source="shell",
        tasks=3,
    ),
)
_NAMES = re.compile(
    r"(?<![\w./:-])(?:[\w.:-]*/[\w./:-]+|[\w-]+\.[a-z]{1,4}\b|test_\w+)|(?<=\w )['\"`][\w.-]+['\"`]"
)
_READ_WHOLE = frozenset(cause.category for cause in WORKSPACE_CAUSES) - {"missing_file"}
"""Their signs are whole phrases, and some hold a path or a name."""
_CRASH = re.compile(r"\b(?:Type|Attribute|Index|Name|Reference|Runtime|Import)Error\b|\bcrashed\b")
_NO_CRASH = ("refusal", "not_found", "insufficient", "amounts_disagree")
"""Their words mean something else in the text of a crash."""
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


@cache
def _searches(shell: bool, crashed: bool) -> list[tuple[Callable[[str], re.Match[str] | None], bool, Cause]]:
    """The signs that apply, each with whether it reads the whole line."""
    return [
        (
            (pattern := re.compile(sign)).search,
            "name" in pattern.groupindex or cause.category in _READ_WHOLE,
            cause,
        )
        for cause in CAUSES
        if cause.source != ("service" if shell else "shell") and not (crashed and cause.category in _NO_CRASH)
        for sign in cause.signs
    ]


def cause_of(error: str, *, shell: bool = False) -> tuple[Cause, str]:
    """The cause, and the module, file or key that the error names, if the rule can tell."""
    error = cause_line(error)
    # A file called rate_limit.py, or an argument called 'timeout', says nothing about the cause.
    bare = _NAMES.sub("…", error).translate(_LOWER)
    # A search that ignores case takes several times as long, and `lower` can change a text's length.
    lowered = error.translate(_LOWER)
    for search, reads_whole, cause in _searches(shell, _CRASH.search(error) is not None):
        if match := search(lowered if reads_whole else bare):
            return cause, error[slice(*match.span("name"))].rstrip(
                "."
            ) if "name" in match.re.groupindex else ""
    return UNKNOWN, ""
