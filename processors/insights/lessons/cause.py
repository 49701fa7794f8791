"""A kind of failure: the signs by which it is known, and what a lesson says of it.

In the texts, `{tool}` is the tool, and `{name}` what the error names, in quotes. A text must be true and apt
wherever the line can come: from the agent's own script, for the project's own module, for a program that is
only off the PATH. So it says what was seen, never what that implies, and blames nobody. Most kinds have no
text: they group lines or silence them, and the quote is the lesson.
"""

from dataclasses import dataclass
from typing import Literal

from trackrecord.schemas.lessons import FailureClass

NAME = r"['\"`\u2018]?(?P<name>[\w@./-]{1,60})"


def status(codes: str) -> str:
    """Matches these codes only as HTTP statuses, not as an order's or a line's number."""
    alone = r"^(?=\d+(?:$|:? [a-z]+(?: [a-z]+){0,2}(?:$|:| for)))"
    return rf"(?:{alone}|(?:http|status|code|error|returned)\W{{0,3}})(?:{codes})\b"


def settle(assumption: str) -> str:
    return (
        f"Do not assume that {assumption} here as it was tried: settle what works, and put that in the "
        "prompt or the environment."
    )


@dataclass(frozen=True)
class Cause:
    category: str
    signs: tuple[str, ...]
    """In lower case. They are looked for in the error's cause line only."""
    why: str = ""
    prevention: tuple[str, ...] = ()
    early_sign: str = ""
    confidence: float = 0.75
    failure_class: FailureClass = "implementation"
    one_for_a_tool: bool = False
    """One lesson for each tool: the error's wording varies, and adds nothing."""
    source: Literal["any", "shell", "service"] = "any"
    """A service's words mean something else from a compiler: "not enough arguments" is no shortage."""
    tasks: int = 2
    """In how many tasks it must come to be a habit of the agent or a fault of its tools."""
    symptom: bool = False
    """From a command, this line has many causes, or is a bug in the work at hand: it counts as unknown."""
