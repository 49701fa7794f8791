"""Finds the cause that an error's line bears out. The first that matches is taken.

Those of tools and services are here; the others are in `workspace_causes` and `editor_causes`.
"""

import re
from collections.abc import Callable
from functools import cache
from string import ascii_lowercase, ascii_uppercase

from trackrecord.processors.insights.lessons.cause import NAME, status
from trackrecord.processors.insights.lessons.cause import Cause as Cause
from trackrecord.processors.insights.lessons.workspace_causes import WORKSPACE_CAUSES
from trackrecord.processors.record.error_templates import cause_line

UNKNOWN = Cause("unknown", (), "", (), "", 0.3, "unknown", tasks=3)
WRONG_RESULT = Cause("incorrect_result", (), "", (), "", 0.3, "logic")
INSTALLED_ELSEWHERE = Cause(
    "installed_elsewhere",
    (),
    "In each case an install of the module had worked earlier in the run, which points to one interpreter "
    "or environment for installs and another for running code.",
    ("Compare `pip --version` with `which python`, and run code with the interpreter that has the package.",),
    "`pip --version` names another folder than `which python`.",
    0.85,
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
    "It had not ended when its time ran out.",
    ("Give {tool} only work that ends by itself within its time limit.",),
    "The same step was already slow earlier in the run.",
    0.7,
    "performance",
    one_for_a_tool=True,
)
CAUSES = (
    Cause(
        "unknown_tool",
        (
            r"no such tool|(?:unknown|invalid) (?:tool|command|function)\b(?! ?(?:call|input|arg))",
            r"tool \S+ (?:is )?not (?:found|available)",
        ),
        "The agent called a tool that it does not have, or not at that step.",
        ("Call only the tools that are listed, by their exact names.",),
        "The tool's name is in no list that the agent was given.",
        0.85,
        source="service",
    ),
    *WORKSPACE_CAUSES,
    Cause(
        "large_output",
        (r"too much output|(?:output|result|response|content) .{0,30}(?:too (?:long|large)|exceeds max)",),
        "The result was larger than {tool} will return.",
        (
            "Ask for less, where the arguments of {tool} allow it.",
            "Or have its owner make {tool} return the first part.",
        ),
        "The query is a common word, or the range is a whole file.",
        0.8,
        "performance",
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
        "More text was asked for or sent than the model's limit allows.",
        ("Send, or ask for, less text at a time.",),
        "One result takes thousands of tokens, or the run's total nears the limit.",
        0.85,
        "performance",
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
        "The service took no more requests at that time.",
        (
            "Wait as long as the answer says, if it does, before using {tool} again.",
            "Do not count on the service taking every request: send fewer, or have its limit raised.",
        ),
        "Many calls to the same service come within seconds.",
        0.85,
        "performance",
        one_for_a_tool=True,
    ),
    Cause(
        "permission",
        (
            r"permission ?(denied|error)|eacces|eperm|not permitted|access (is )?denied|read-only file",
            r"forbidden(?:\W*$|:| for)|unauthori[sz]ed|authentication.?(?:failed|error|required)",
            status("401|403"),
        ),
        "Access was denied.",
        ("Do not count on this access, or have the agent's owner provide it.",),
        "The target lies outside the workspace, or the credentials are new or old.",
    ),
    Cause(
        "failed_tests",
        (
            r"\b[1-9]\d* (tests? fail|failed, \d+ passed)|tests? failed|"
            r"^fail(ed)?\b[: ]+\S*test|--- fail",
        ),
        "Tests failed when the run ended.",
        ("Before finishing, run the tests that the task must pass.",),
        "Code is edited without its tests having been read.",
        0.6,
        "logic",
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
        "{name} was looked up in data or an object that does not have it.",
        ("Do not count on {name}, or on what should hold it, being there.",),
        "A name is used that no schema or sample in the run has shown.",
        0.8,
        symptom=True,
    ),
    Cause(
        "tool_crash",
        (
            r"'nonetype' object is not|referenced before assignment|index out of range|nullpointerexception"
            r"|codec can't decode|is not a function|division by zero|expected string or bytes",
            r"object is not (iterable|subscriptable|callable)|indices must be|unsupported operand",
            r"not supported between instances",
        ),
        "An exception was raised while {tool} ran.",
        ("Have the owner of {tool} find which input raises it, and mend that or answer with what is wrong.",),
        "The same call is made again, as the error gives nothing to go on.",
        0.7,
        source="service",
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
        "The service behind the call failed or could not be reached.",
        ("Check that the service answers before relying on it.",),
        "Other runs get the same error at the same time.",
        0.7,
        "unknown",
        one_for_a_tool=True,
    ),
    Cause(
        "amounts_disagree",
        (r"(does not|doesn't|do not) add up|(amount|total|sum).{0,40}(mismatch|not match|must equal)",),
        "The amounts that were sent do not sum to the total that {tool} works out.",
        (
            "Work out the whole total first, with every fee and for every item, then split it so "
            "that the parts sum to exactly that.",
            "When the error states the total, use that figure instead of sending the same amounts again.",
        ),
        "The parts were not added up and compared with the total before the call.",
        0.75,
        "logic",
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
        "",
        (),
        "",
        0.7,
        source="service",
    ),
    Cause(
        "insufficient",
        (
            r"not enough (?:seats|stock|balance|funds|money|items)|balance is not enough",
            r"insufficient.(?:funds|balance|stock|inventory)|sold out|out of stock",
        ),
        "More was asked of {tool} than there is.",
        ("Look up how much is there, and compare it with what is needed, before calling {tool}.",),
        "An earlier result already shows less than is needed.",
        0.7,
        "logic",
        source="service",
    ),
    Cause(
        "not_found",
        (
            r"not found|does not exist|no such|not available|unavailable",
            status("404"),
        ),
        "",
        (),
        "",
        0.65,
        "logic",
        source="service",
    ),
    Cause(
        "refusal",
        (
            r"cannot be (?:modified|changed|cancell?ed|returned|exchanged|refunded)",
            r"(?:is|are) not allowed|refusing to|^(?:error: )?blocked: |(?:against|blocked by) .{0,20}policy",
        ),
        "",
        (),
        "",
        0.6,
        "logic",
        source="service",
    ),
    Cause(
        "stated_remedy",
        (
            r"\byou (?:must|need to) (?:either |first )?(?:call|run|set|define|install|configure|use)\b",
            r"\bplease (?:run|install|set|use)\b|\bdid you forget to\b",
        ),
        "",
        (),
        "",
        0.7,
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
