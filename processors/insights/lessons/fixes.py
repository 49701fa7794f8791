"""Finds what got a run past a failure: a later call that did the same job and worked, and what had changed.

Where either is in doubt, nothing is claimed.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from trackrecord.processors.engine.call_log import Step, digests_for
from trackrecord.processors.insights.lessons.evidence import MISSING
from trackrecord.processors.insights.lessons.kept import KeptLesson, named, quoted
from trackrecord.processors.insights.lessons.runners import runs_code, takes_code
from trackrecord.processors.record.calls.roles import purpose_of
from trackrecord.processors.record.calls.shell_commands import (
    MAX_COMMAND,
    Part,
    base_name,
    parts_of,
    words_of,
)
from trackrecord.processors.record.error_templates import cause_line
from trackrecord.schemas.entries import Call, digest

_REACH = 10
"""Calls after a failure in which its fix is looked for. That also caps a run's open failures."""
_MOST_WORDS = 6
_SHOWN = 120
_CALL, _EDIT = "a call of ", "an edit of "
_UNTOLD = "a change that its target does not show"
_INSTALLS = re.compile(
    r"\b(?:pip3?|apt|apt-get|apk|yum|dnf|conda|npm|yarn|pnpm|uv|gem|brew) .*\b(?:install|add|sync|ci)\b"
)
_SETTING = ("export ", "source ", ". ")
_PREPARING = (
    *("chmod", "chown", "mkdir", "touch", "ln", "cp", "mv", "rm", "kill", "pkill"),
    *("git", "make", "service", "systemctl", "docker", "update-ca-certificates"),
)
"""Any other program may only have been a look at the problem."""
_UNFINISHED = re.compile(r"<<|[\\{(]$|\b(?:do|then)$|-c [\"']$")
_HIDES_FAILURE = frozenset({"||", ";", "&", "--help", "--version", "--dry-run", "--collect-only"})
_SUBJECT = re.compile(r"(?:^|_)(?:ids?|path|filepath|file|filename|name|url|query|pattern|words|keywords|q)$")
_WHOLE_CALL = ("command", "cmd", "code", "input", "arg", "argument", "action", "content", "text")
"""To say that one of these changed is to say only that the call was another."""
_WORD = re.compile(r"([a-z0-9]+?)s?(?![a-z0-9])")
_OF_FLAGS = ("managed_python",)


class Unfixed(Struct, array_like=True):
    """A failure in an open run."""

    lesson: str
    target: bytes
    arguments: dict[str, bytes]
    tool: str = ""
    role: str = ""
    call: bytes = b""
    number: int = 0
    text: str = ""
    """Its target. Of a shell, the command, and only if that is the whole of it."""
    line: str = ""
    category: str = ""
    name: str = ""
    changes: list[str] = []
    """The calls since that worked, and may have changed something."""

    @classmethod
    def of(cls, entry: KeptLesson, call: Call, step: Step) -> "Unfixed":
        text = _whole_command(call) if step.role == "shell" else call.target[-MAX_COMMAND:]
        return cls(
            *(entry.id, digest(call.target), call.arguments, call.tool, step.role, _identity(call, step)),
            *(step.number, text, cause_line(call.error).lower(), entry.draft.category, entry.draft.name),
        )


class Fix(NamedTuple):
    words: str
    """They follow "Such a call then worked"."""
    arguments: list[str]
    after: str = ""
    """The one other tool that was called between."""
    form: str = ""
    """What was put into the command."""


def _whole_command(call: Call) -> str:
    """Empty if the target is only the command's start, as the first line of a script is."""
    given = call.arguments.get("command") or call.arguments.get("cmd")
    if call.hidden or len(call.target) >= MAX_COMMAND or "\n" in call.target:
        return ""
    return call.target if _is_whole(call.target, given) else ""


@lru_cache(maxsize=64)
def _is_whole(target: str, given: bytes | None) -> bool:
    """Cached, since it is asked several times of one call."""
    return given in digests_for(target) if given else not _UNFINISHED.search(target)


def _identity(call: Call, step: Step) -> bytes:
    """Equal for the very same call. Empty if that cannot be told."""
    if step.role == "shell" and (command := _whole_command(call)):
        return digest(command)
    return step.call or (
        digest(call.target) if call.target and not call.hidden and step.role == "read" else b""
    )


def follow(unfixed: dict[str, Unfixed], call: Call, step: Step) -> Iterator[tuple[Unfixed, Fix]]:
    """Takes a run's next call, and gives the failures that it shows to be fixed."""
    for key, failed in list(unfixed.items()):
        if not failed.tool or step.number - failed.number > _REACH or _UNTOLD in failed.changes:
            del unfixed[key]
        elif call.ok:
            is_again = call.tool == failed.tool and bool(failed.call) and failed.call == _identity(call, step)
            fix = _again(failed, step) if is_again else _altered(failed, call, step)
            if fix or is_again:
                del unfixed[key]
            elif change := _change(call, step):
                failed.changes.append(change)
            if fix:
                yield failed, fix
        elif step.role == "shell" and failed.call != _identity(call, step) and not _only_reads(call):
            # A command that failed, or is still running, may have done half its work.
            failed.changes.append(_UNTOLD)


def _only_reads(call: Call) -> bool:
    command = _whole_command(call)
    return (
        bool(command)
        and not command.startswith(_SETTING)
        and all(part.only_reads for part in parts_of(command))
    )


def _change(call: Call, step: Step) -> str:
    if step.changes:
        return _told(base_name(call.target), _EDIT)
    if step.role != "shell":
        if step.role in ("read", "search") or purpose_of(call.tool) in ("wait", "think"):
            return ""
        # To name a tool that can do anything is to name nothing.
        is_general = takes_code(call) or runs_code(call, step.role)
        return _UNTOLD if is_general else f"{_CALL}{named(call.tool)}"
    if _INSTALLS.search(call.target) and not _UNFINISHED.search(call.target):
        return _told(_without_cd(call.target))
    if _only_reads(call):
        return ""
    command = _whole_command(call)
    prepares = command.startswith(_SETTING) or any(part.program in _PREPARING for part in parts_of(command))
    return _told(_without_cd(command)) if prepares else _UNTOLD


def _without_cd(command: str) -> str:
    return re.sub(r"^cd \S+ && ", "", command)


def _told(text: str, opening: str = "") -> str:
    """Whole, or not at all."""
    return opening + quoted(text) if 0 < len(text) <= _SHOWN and "\n" not in text else _UNTOLD


def _again(failed: Unfixed, step: Step) -> Fix | None:
    """The very same call has worked, so the fix is in what came between."""
    changes = list(dict.fromkeys(failed.changes))
    if not changes:
        # After a call of unknown result, or a failed one that did half its work, it was not "unchanged".
        is_next = step.number == failed.number + 1
        return Fix("when it was tried again unchanged", []) if is_next else None
    if failed.category in MISSING and failed.name and all(map(_INSTALLS.search, changes)):
        changes = [change for change in changes if failed.name.lower() in change.lower()] or changes
    own_kind = _EDIT if failed.role in ("edit", "write") else f"{_CALL}{named(failed.tool)}"
    is_told = len(changes) == 1 and changes[0] != own_kind and not changes[0].startswith(f'{own_kind}"')
    return Fix(f"after {changes[0]}", []) if is_told else None


def _altered(failed: Unfixed, call: Call, step: Step) -> Fix | None:
    if call.tool != failed.tool or step.role != failed.role or call.hidden:
        return None
    if step.role == "shell":
        return _other_command(failed, _whole_command(call))
    return _other_arguments(failed, call, step)


def _other_arguments(failed: Unfixed, call: Call, step: Step) -> Fix | None:
    if not all(change.startswith(_CALL) for change in failed.changes):
        return None
    before, now = failed.arguments, call.arguments
    same_target = failed.target == digest(call.target)
    if not same_target and not (failed.text and base_name(failed.text) == base_name(call.target)):
        return None
    replaced = [name for name in now if before.get(name, now[name]) != now[name]]
    added, removed = (
        [name for name in now if name not in before],
        [name for name in before if name not in now],
    )
    changed = sorted(replaced + added + removed)
    if not same_target:
        is_of_a_path = failed.category in ("missing_file", "relative_path")
        return Fix("with another path to a file of that name", changed) if is_of_a_path else None
    # With another id, path or query it is other work, unless that is the id that the error complained of.
    if any(_SUBJECT.search(name) and not _is_named(name, failed.line, "_id") for name in replaced):
        return None
    if len(replaced) > 1 or len(now) == len(replaced) + len(added):
        return None
    # Any other argument may have changed by chance.
    replaced, added, removed = (
        [name for name in names if _is_named(name, failed.line)] for names in (replaced, added, removed)
    )
    changed = sorted(replaced + added + removed)
    ways = [
        f"{how} {' and '.join(map(quoted, names[:3]))}"
        for how, names in (("with another", replaced), ("with the argument", added), ("without", removed))
        if names
    ]
    tools = {change.removeprefix(_CALL) for change in failed.changes if change.startswith(_CALL)}
    tools.discard(named(call.tool))
    return Fix(" and ".join(ways), changed, min(tools) if len(tools) == 1 else "") if ways else None


def _is_named(argument: str, line: str, ending: str = "") -> bool:
    """`payment_id` is by "payment method not found"."""
    stem = argument.lower().removesuffix("s")
    words = " ".join(_WORD.findall(stem.removesuffix("_id")))
    is_in_line = f" {words} " in f" {' '.join(_WORD.findall(line))} "
    return is_in_line and stem.endswith(ending) and stem not in _WHOLE_CALL


def _other_command(failed: Unfixed, command: str) -> Fix | None:
    if not (failed.text and command) or failed.changes:
        return None
    old, new = _job_words(failed.text), _job_words(command)
    if old == new:
        old, new = _job_words(failed.text, "cd "), _job_words(command, "cd ")
    gone, come = _differing(old, new)
    if not (gone or come) or max(len(gone), len(come)) > _MOST_WORDS or {*old} == {*new}:
        return None
    wanted, done = parts_of(failed.text), parts_of(command)
    if not wanted or not all(any(_does(part, each, failed) for each in done) for part in wanted):
        return None
    # A step that was added may have changed the job itself, as an edit of its script does.
    added = [part for part in done if not part.only_reads and not any(_does(w, part, failed) for w in wanted)]
    if not all(part.program in _PREPARING or "install" in part.operands for part in added):
        return None
    # The exit code must be that of the job.
    if not _does(wanted[-1], done[-1], failed) or _HIDES_FAILURE.intersection(come):
        return None
    taken, put = " ".join(gone), " ".join(come)
    if max(len(taken), len(put)) > _SHOWN:
        return None
    if not come:
        return Fix(f"without {quoted(taken)}", ["command"])
    how = f"in place of {quoted(taken)}" if gone else "added"
    return Fix(f"with {quoted(put)} {how}", ["command"], form=put)


def _job_words(command: str, *kept: str) -> list[str]:
    """Without the steps that only look around, which fix nothing."""
    steps = [
        step
        for step in command.split(" && ")
        if step.startswith((*_SETTING, *kept)) or not all(part.only_reads for part in parts_of(step))
    ]
    return words_of(" && ".join(steps) or command)


def _differing(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """All that lies between the start and the end that they share."""
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            old, new = (old[:-1], new[:-1]) if end else (old[1:], new[1:])
    return old, new


def _does(wanted: Part, done: Part, failed: Unfixed) -> bool:
    spelt = base_name if failed.category == "missing_file" else str
    if [*map(spelt, wanted.operands)] != [*map(spelt, done.operands)]:
        return False
    if wanted.program.rstrip("0123456789.") == done.program.rstrip("0123456789."):
        # Other flags can make another job of it, as in `nginx -t`.
        blamed = any(flag.lower() in failed.line for flag in {*wanted.flags} ^ {*done.flags} if flag[2:])
        return wanted.flags == done.flags or blamed or failed.category in _OF_FLAGS
    # Only a test runner is known to do the job of another that is missing.
    if (failed.category, failed.name) != ("missing_command", wanted.program) or not wanted.operands:
        return False
    return "test" in wanted.program and "test" in done.program and not done.only_reads
