"""The tool calls of coding agents: what was asked, and what the text that came back says of how it went.

Codex's sessions and ATIF trajectories share this, since a trajectory keeps its agent's own texts. Two calls
that did the same must come out equal, so timings and chunk ids are left out.
"""

import contextlib
import re
import shlex
from typing import NamedTuple

from trackrecord.inputs.claude_code import calls
from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.readers import Fields
from trackrecord.inputs.untyped import amount, decoded, known, mapping, text

PATCH = "apply_patch"
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]-?\d+)?")
_CODE = re.compile(r"-?\d{1,10}")
_COMMANDS = ("command", "cmd", "keystrokes")
_INCIDENTAL = ("description", "justification", "yield_time_ms", "max_output_tokens", "duration", "thought")
_SHELL = re.compile(r"(?:\S*[/\\])?(?:bash|zsh|sh|pwsh|powershell)(?:\.exe)?")
_WRAPPED = re.compile(rf"{_SHELL.pattern} -l?c ")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_HEADER = re.compile(
    r"(?:(?:Chunk ID:|Wall time|Exit code:|Process (?:exited|running) with|Original token count:|"
    r"Total output lines:|Script (?:completed|failed|running|terminated)).{0,200}\n){1,8}Output:\n?"
)
_HEADER_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,10})")
_HEADER_PROCESS = re.compile(r"running with session ID (\d{1,20})")
_HEADER_SECONDS = re.compile(r"Wall time:? (\d{1,9}(?:\.\d+)?) s")
_LEADING_CODE = re.compile(r"(?:<returncode>|Exit code )(-?\d{1,10})(?:</returncode>|$)", re.MULTILINE)
_TRAILING_CODE = re.compile(r"^(?:\[Command finished with exit code |Exit Code: )(-?\d{1,10})", re.MULTILINE)
_NOT_RUN = re.compile(
    r"(?:Wall time: .{1,30}\n)?aborted(?: by user|$)|(?:exec command |patch )?rejected by user"
)
_FAILED = re.compile(
    r"(?:[Ee]rror|ERROR|err|execution error|unsupported call|tool call error)(?::| executing)|"
    r"apply_patch verification failed|failed to parse function arguments|failed in sandbox|patch rejected|"
    r"(?:exec_command|write_stdin) failed|<tool_use_error>"
)
# A failed patch quotes the file's text that it looked for.
_QUOTED_LINES = re.compile(
    r"(Failed to find (?:expected lines|context))(?: [\['].*[\]'])?( in [^\n]*?):?(\n.*)?$", re.DOTALL
)


class Result(NamedTuple):
    ok: bool | None
    """None if the call was refused or interrupted, or is still running."""
    output: str = ""
    code: int | None = None
    seconds: float | None = None
    process: str = ""
    """Of a command that is still running."""


def number(value: object) -> float | None:
    """An amount, also one that a converter has put in quotes."""
    return amount(float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value)


def exit_code(fields: Fields) -> int | None:
    codes = (fields.get(key) for key in ("exit_code", "returncode", "return_code", "exitCode"))
    return next((int(str(code)) for code in codes if _CODE.fullmatch(str(code))), None)


def said_in(content: object) -> str:
    """A picture stands as its digest, so that two screenshots differ."""
    parts = (text(part.get("text")) or calls.result_digest(part) for part in blocks(content))
    return "\n".join(parts)


def _command(given: object) -> str:
    """Without the `bash -lc` around it."""
    if isinstance(given, str) and _WRAPPED.match(given):
        with contextlib.suppress(ValueError):
            given = shlex.split(given)
    if not isinstance(given, list):
        return text(given)
    words = [text(word) for word in given]
    return words[2] if len(words) == 3 and _SHELL.fullmatch(words[0]) else " ".join(words)


def request(tool: str, arguments: object) -> Fields:
    """A call's `tool`, `target` and `args`."""
    given = decoded(arguments) or known(input=text(arguments))
    key = next((key for key in _COMMANDS if key in given), "")
    command = _command(given.get(key))
    if tool == PATCH or command.startswith(PATCH):
        patch = command or text(given.get("input") or given.get("patch"))
        tool, file = PATCH, _PATCHED.search(patch)
        given = {"path": file[1].strip(), "patch": patch} if file else given
    elif command and "path" in given:
        # An editor's `command` is `view` or `create`.
        return {"tool": tool} | calls.request(tool, given) | _target(given["path"])
    elif command:
        given = {k: v for k, v in given.items() if k != key and k not in _INCIDENTAL} | {"command": command}
    return {"tool": tool} | calls.request(tool, given)


def _target(path: object) -> Fields:
    return known(target=calls.request("", {"path": path}).get("target"))


def result_of(said: str) -> Result:
    """Only the start and the end count: a command's own output may quote any error."""
    if header := _HEADER.match(said):
        return _under_header(header[0], said[header.end() :])
    wrapper = decoded(said)
    metadata = mapping(wrapper.get("metadata"))
    if "output" in wrapper and (code := exit_code(metadata or wrapper)) is not None:
        return Result(code == 0, text(wrapper["output"]), code, amount(metadata.get("duration_seconds")))
    if _NOT_RUN.match(said) or calls.was_not_run(said):
        return Result(None)
    if found := _LEADING_CODE.match(said):
        return Result(int(found[1]) == 0, said[found.end() :], int(found[1]))
    if found := _TRAILING_CODE.search(said, max(0, len(said) - 200)):
        return Result(int(found[1]) == 0, said[: found.start()], int(found[1]))
    return Result(not (_FAILED.match(said) or wrapper.get("isError") is True), said)


def _under_header(header: str, output: str) -> Result:
    seconds = float(found[1]) if (found := _HEADER_SECONDS.search(header)) else None
    if found := _HEADER_PROCESS.search(header):
        return Result(None, output, process=found[1])
    if found := _HEADER_CODE.search(header):
        return Result(int(found[1]) == 0, output, int(found[1]), seconds)
    if header.startswith(("Script running", "Script terminated")):
        return Result(None)
    return Result(not header.startswith("Script failed"), output, seconds=seconds)


def call(asked: Fields, result: Result) -> Fields:
    """A `tool_call`. One that did not run gets no details, or its retry would count as a repeat."""
    event = {"type": "tool_call", "tool": asked["tool"], "ok": result.ok}
    if result.ok is None:
        return event
    output, error = result.output.strip(), ""
    if not result.ok:
        error = _QUOTED_LINES.sub(r"\1\2", output[:4_000]) if "Failed to find" in output[:200] else output
        error = calls.error_text(f"Exit code {result.code}\n{error}" if result.code else error)
    digest = calls.result_digest([result.code, calls.without_reminders(output)])
    return event | asked | known(result_digest=digest, error=error, duration_s=result.seconds)
