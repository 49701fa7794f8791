"""What an agent's owner can do about a trait of its failed runs."""

import re

import numpy as np

from trackrecord.processors.insights.improvements.waste import SOURCES
from trackrecord.processors.insights.lessons.causes import cause_of
from trackrecord.processors.insights.lessons.kept import named, quoted
from trackrecord.processors.record.calls.roles import usual_role
from trackrecord.processors.record.cause_lines import EXIT_CODE
from trackrecord.processors.record.contrasts.traits import EXCEPTION, TIMEOUT, Traits
from trackrecord.processors.record.contrasts.wording import described
from trackrecord.processors.record.run_facts import (
    ENDED_ON_ERROR,
    ENDED_ON_FAILED_CHECK,
    FAILED,
    NO_EDIT,
    UNCHECKED_EDIT,
)
from trackrecord.schemas.improvements import Effort

Remedy = tuple[Effort, str]

SEQUENCES: dict[str, Remedy] = {f"sequence:{name}": each for name, each in SOURCES.items()} | {
    "sequence:no_progress": (
        "medium",
        "After three tries with one answer, have the agent look for its cause or ask.",
    ),
    ENDED_ON_ERROR: ("medium", "Have the agent deal with a failed call, or report it, before it stops."),
    ENDED_ON_FAILED_CHECK: ("low", "Do not let the agent finish while the check after its last edit fails."),
    UNCHECKED_EDIT: ("low", "Have the agent run the tests after its last edit, before it finishes."),
    NO_EDIT: ("low", "Send a run back that finishes without changing a file, unless it says why."),
}
_OF_A_STATUS: dict[str, Remedy] = {
    TIMEOUT: (
        "medium",
        "Find the step on which the runs that time out spend their time; split it, or raise the limit.",
    ),
    EXCEPTION: ("low", "Send the exception's text as `error`, so that the crashes can be told apart."),
}
_STEP_LIMIT = re.compile(
    r"(?i)(?<![a-z])(?:max(?:imum)?|out of|too many)[ _-]?(?:number of )?(?:step|turn|iteration|round)"
    r"|(?:step|turn|iteration)s?[ _-]?limit"
)
AT_THE_LIMIT = (
    "Cut the calls that fail or repeat, tell the agent how many steps it has left, or raise the limit."
)


def is_step_limit(trait: str, traits: Traits) -> bool:
    """The outcome's error says so, as `submitted (max_steps)` and `no answer (max_steps)` both do."""
    return trait.startswith("error:") and _STEP_LIMIT.search(trait) is not None and traits.is_ending(trait)


def at_a_limit(calls: int) -> str:
    return f"Its runs reach what looks like a limit of {calls:,} calls. {AT_THE_LIMIT}"


def is_bare_status(error: str) -> bool:
    """Of an error's template. Any command can end so."""
    return EXIT_CODE.fullmatch(error.lower().replace("…", "1").removeprefix("non-zero ")) is not None


def for_error(error: str, tool: str) -> str:
    """`tool` is empty where the error is the run's own."""
    if is_bare_status(error):
        which = f"calls of {named(tool)}" if tool else "commands"
        return f"See in the examples which {which} fail with only an exit code, and send what they print."
    cause, name = cause_of(error, shell=usual_role(tool) == "shell")
    prevention = cause.prevention
    if cause.category == "timeout":
        where = f"the calls of {named(tool)}" if tool else "the runs"
        return f"Stop the error {quoted(error)}: see in the examples whether {where} are slow or never end."
    if not prevention and tool:
        return (
            f"Stop the error {quoted(error)}: say in the prompt or in the description of {named(tool)} how "
            "to avoid it, and what to do when it comes."
        )
    if not prevention:
        return f"Stop the error {quoted(error)}: find in the examples what leads up to it."
    ways = (
        way.format(tool=named(tool) if tool else "the failing step", name=quoted(name) if name else "it")
        for way in prevention
    )
    return f"Stop the error {quoted(error.rstrip('.'))}. {' '.join(ways)}"


def _tool_of(trait: str, traits: Traits) -> str:
    """The tool that failed in every run with this error, and in the fewest others."""
    has = traits.having(trait)
    tools = [
        (int(np.count_nonzero(failed)), name.removeprefix("tool:").removesuffix(FAILED))
        for name, failed in traits.every(int(np.count_nonzero(has))).items()
        if name.startswith("tool:") and name.endswith(FAILED) and failed[has].all()
    ]
    return min(tools)[1] if tools else ""


def remedy(trait: str, traits: Traits) -> Remedy:
    kind, _, value = trait.partition(":")
    what = described(trait)
    if trait in _OF_A_STATUS:
        return _OF_A_STATUS[trait]
    if is_step_limit(trait, traits):
        return "low", f"Its runs end at their step limit. {AT_THE_LIMIT}"
    if kind == "error":
        return "low", for_error(value, "" if traits.is_ending(trait) else _tool_of(trait, traits))
    if trait in SEQUENCES:
        return SEQUENCES[trait]
    if kind == "tool" and value.endswith(FAILED):
        tool = named(value.removesuffix(FAILED))
        return "medium", f"Make {tool} fail less, and tell the agent what to do when it does."
    if kind in ("tool", "sequence"):
        return "medium", (
            f"Check the runs with {what}: see in the examples whether the call was due and its arguments "
            "right, and put the rule that was broken into the tool's description."
        )
    if kind == "version":
        return "low", f"Roll back {what}, or see what it broke with `trackrecord explain --candidate`."
    if kind == "length" and value.startswith("at most"):
        return "medium", f"Runs of {value} stop too early: have the agent check that the task is done."
    if kind == "length":
        return "medium", (
            f"When a run reaches {value.removeprefix('at least ')}, have the agent review its plan, or hand "
            "the task to a stronger agent or a person."
        )
    return "medium", (
        f"Add instructions and examples for the work of {what}, from its failed runs; or route that work to "
        "an agent that does it better."
    )
