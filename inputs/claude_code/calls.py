"""A tool's use and its result as the fields of a `tool_call`: small, masked, and with no file's contents.

Two calls that did the same must come out equal, or no loop is found. So what differs each time is left out.
"""

import json
import re

from trackrecord.inputs import bodies
from trackrecord.inputs.arguments import concealed
from trackrecord.inputs.masking import mask
from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import known, mapping, text
from trackrecord.schemas.entries import digest

UNCHANGED = "File unchanged since last read"
_PATHS = ("file_path", "notebook_path", "path", "url")
_SHELLS = ("Bash", "PowerShell")
_MAX_PATH = 1_000
_MAX_COMMAND = 300
_TAG = re.compile(r"</?tool_use_error>")
# At the start only: a command's own output may quote any of these.
_NOT_RUN = re.compile(
    r"\s*(<tool_use_error>)?(Error: )?("
    r"The user doesn.t want to (proceed|take this action)|User rejected|"
    r"\[Request interrupted by user|\[Tool call (interrupted|did not complete)|Interrupted by user|"
    r"Sibling tool call errored|Cancelled: parallel tool call|Streaming fallback - tool execution discarded|"
    r"Permission (to use [\s\S]{1,2000} has been|for this [\w ]{1,20} (was|has been)) denied|"
    r"Claude requested permissions to|This command requires approval|"
    r"(Exit code \d+\s+)\[Request interrupted by user)"
)


def was_not_run(error: str) -> bool:
    """Whether the error says that the call was denied, interrupted, or dropped as a parallel call failed."""
    return _NOT_RUN.match(error) is not None


def request(tool: str, arguments: object) -> Fields:
    given = mapping(arguments)
    if tool in _SHELLS and given:
        # The model writes a new `description` each time, even for the same command.
        arguments = {name: value for name, value in given.items() if name != "description"}
    try:
        args = concealed(arguments)
    except (UnicodeError, RecursionError):
        args = None
    return known(target=_target(given), args=args)


def _target(arguments: Fields) -> str:
    if command := text(arguments.get("command")).strip():
        # Further lines are often a whole file, in a here-document.
        return mask(command, _MAX_COMMAND).partition("\n")[0]
    return next((mask(path, _MAX_PATH) for name in _PATHS if (path := text(arguments.get(name)))), "")


def result_digest(result: object) -> str:
    try:
        return digest(json.dumps(result, sort_keys=True)).hex()
    except RecursionError:
        return ""


def without_reminders(result: str) -> str:
    """Claude Code appends notes for the model to some results and not to others."""
    first, *rest = result.split("<system-reminder>")
    return (first + "".join(part.split("</system-reminder>", 1)[-1] for part in rest)).strip()


def error_text(error: str) -> str:
    # A failed edit quotes the file's text that it looked for.
    return bodies.error_text(_TAG.sub("", without_reminders(error)).partition("\nString: ")[0])


def call(tool: str, call_id: str, ok: bool | None, **fields: object) -> Fields:
    """A `tool_call` event. A call that did not run gets no details, or its retry would count as a repeat."""
    # A hook and a transcript know different things about one call.
    event = {"type": "tool_call", "tool": tool, "ok": ok, "continues": True, "may_differ": True}
    event |= known(id=call_id)
    return event if ok is None else event | known(**fields)
