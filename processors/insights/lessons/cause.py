"""A kind of failure: the signs by which it is known, and what a lesson says of it.

In the texts, `{tool}` is the tool, and `{name}` what the error names, in quotes. A text says no more than
every one of its signs bears out, and advice holds whatever led to them. Where the error itself names the
fault or the remedy, there is no text: the quote is the advice.
"""

from dataclasses import dataclass
from typing import Literal

from trackrecord.schemas.lessons import FailureClass

NAME = r"['\"`\u2018]?(?P<name>[\w@./-]{1,60})"


def status(codes: str) -> str:
    """Matches these codes only as HTTP statuses, not as an order's or a line's number."""
    alone = r"^(?=\d+(?:$|:? [a-z]+(?: [a-z]+){0,2}(?:$|:| for)))"
    return rf"(?:{alone}|(?:http|status|code|error|returned)\W{{0,3}})(?:{codes})\b"


@dataclass(frozen=True)
class Cause:
    category: str
    signs: tuple[str, ...]
    """In lower case. They are looked for in the error's cause line only."""
    why: str
    prevention: tuple[str, ...]
    early_sign: str
    confidence: float = 0.75
    failure_class: FailureClass = "implementation"
    one_for_a_tool: bool = False
    """One lesson for each tool: the error's wording varies, and adds nothing."""
    source: Literal["any", "shell", "service"] = "any"
    """A service's words mean something else from a compiler: "not enough arguments" is no shortage."""
    tasks: int = 2
    """In how many tasks it must come to be a habit of the agent or a fault of its tools."""
    symptom: bool = False
    """From a command, this line has many causes, or is a bug in the work at hand. It gives no lesson."""
