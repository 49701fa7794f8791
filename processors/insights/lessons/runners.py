"""Tells the tools that run the agent's own commands or code, whose errors are read as a shell's are."""

import re
from functools import lru_cache

from msgspec.structs import replace

from trackrecord.processors.engine.call_log import Step
from trackrecord.schemas.call_rules import Role
from trackrecord.schemas.entries import Call

_BY_NAME = re.compile(
    r"(?i)python|jupyter|pytest|interpreter|(?:run|exec(?:ute)?)_?(?:code|cell|script|tests?)"
    r"|^process$|(?:command|task)_?(?:output|status)|write_stdin|terminal|keystrokes|bash|shell"
)
_MAY_RUN = re.compile(r"(?i)(?:^|[\W_])(?:run|exec|execute|eval)$")
_CODE = frozenset({"command", "cmd", "code", "script", "cell"})
_OF_A_PROGRAM = re.compile(r"Traceback \(most recent|Cell In ?\[|sh: (?:line )?\d+: |: command not found")


@lru_cache(maxsize=1_024)
def _named(tool: str) -> tuple[bool, bool]:
    """Whether its name says that it runs code, and whether that it runs something."""
    return _BY_NAME.search(tool) is not None, _MAY_RUN.search(tool) is not None


def takes_code(call: Call) -> bool:
    return not _CODE.isdisjoint(call.arguments)


def runs_code(call: Call, role: Role) -> bool:
    """By its role or name; or it is sent code, and fails as a program or a shell does."""
    if role == "shell":
        return True
    surely, maybe = _named(call.tool)
    is_sent_code = role == "other" and takes_code(call)
    return surely or (is_sent_code and (maybe or _OF_A_PROGRAM.search(call.error) is not None))


def as_a_command(call: Call, step: Step) -> Step:
    is_one = step.role == "other" and takes_code(call) and runs_code(call, step.role)
    return replace(step, role="shell") if is_one else step
