"""Pairs the calls of one Codex session with their results, and counts them as Codex shows them.

A command that outlasts its call is polled with `write_stdin`: that is one call, which ends when the command
does. A script (`exec`) that calls tools stands for those calls, unless it fails itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from trackrecord.inputs.readers import Fields
from trackrecord.inputs.readers.agent_calls import PATCH, Result, call, exit_code, request, result_of, said_in
from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.inputs.translation import Notes
from trackrecord.inputs.untyped import amount, decoded, known, mapping, name, text

MAX_OPEN_CALLS = 200
_MAX_REMEMBERED = 2_000
_MAX_OUTPUT = 100_000
_SCRIPTS = ("exec", "wait")
_COMMANDS = ("CommandExecution", "command_execution", "exec_command_end")
_PATCHES = ("FileChange", "file_change", "patch_apply_end")
_MCP = ("McpToolCall", "mcp_tool_call", "mcp_tool_call_end")
_WORKED = {"completed": True, "failed": False}


def reported(item: Fields) -> tuple[Fields, Result] | None:
    """The request and result of a call that Codex reports as ended. None for any other item or event."""
    kind, ok = item.get("type"), _WORKED.get(name(item.get("status")))
    if kind in _COMMANDS:
        code, took = exit_code(item), mapping(item.get("duration"))
        if "status" not in item and code is not None:
            ok = code == 0
        seconds = round((amount(took.get("secs")) or 0) + (amount(took.get("nanos")) or 0) / 1e9, 3)
        result = Result(ok, text(item.get("aggregated_output")), code, seconds if took else None)
        return request("exec_command", {"command": item.get("command")}), result
    if kind in _PATCHES:
        changes = item.get("changes")
        first = next(iter(changes), None) if isinstance(changes, list | dict) else None
        asked = request(PATCH, {"path": mapping(first).get("path", first), "changes": changes})
        if not isinstance(changes, dict):
            # Only the files are named, and two patches of one file are no repeat.
            asked.pop("args", None)
        return asked, Result(ok if "status" in item else item.get("success"), text(item.get("stderr")))
    if kind in _MCP:
        used, answer = mapping(item.get("invocation")) or item, mapping(item.get("result"))
        error = text(mapping(item.get("error")).get("message") or answer.get("Err"))
        answer = mapping(answer.get("Ok")) or answer
        ok = not (error or ok is False or answer.get("isError") is True)
        tool = f"mcp__{name(used.get('server'))}__{name(used.get('tool'))}"
        return request(name(tool), used.get("arguments")), Result(ok, error or said_in(answer.get("content")))
    return None


@dataclass
class _Open:
    asked: Fields
    polls: str = ""
    """The process that it only waits for."""
    reported: Result | None = None
    output: str = ""


class Calls:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._open: dict[str, _Open] = {}
        self._processes: dict[str, str] = {}
        self._seen = RecentIds(_MAX_REMEMBERED)
        self._script_called = False

    @property
    def waiting(self) -> bool:
        return not self._open.keys() <= set(self._processes.values())

    def ask(self, item: Fields) -> Iterator[Fields]:
        call_id, kind = name(item.get("call_id") or item.get("id")), name(item.get("type"))
        tool, space = name(item.get("name")) or kind.removesuffix("_call"), name(item.get("namespace"))
        if space.startswith("mcp__"):
            tool = name(f"{space.rstrip('_')}__{tool.lstrip('_')}")
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        asked = request(tool, arguments)
        if kind in ("web_search_call", "image_generation_call"):
            # The API runs these itself, and the session has no result of them.
            yield (
                {"type": "tool_call", "ok": _WORKED.get(name(item.get("status")))} | asked | known(id=call_id)
            )
        elif call_id and self._seen.add(call_id):
            given = decoded(arguments) if tool == "write_stdin" else {}
            self._open[call_id] = _Open(asked, "" if given.get("chars") else str(given.get("session_id", "")))
            if len(self._open) > MAX_OPEN_CALLS:
                yield self._unanswered(next(iter(self._open)))

    def answer(self, item: Fields) -> Iterator[Fields]:
        call_id, output = name(item.get("call_id")), item.get("output", item.get("tools"))
        if (waiting := self._open.get(call_id)) is None:
            self._notes.add("tool results without their call")
            return
        result = result_of(said_in(mapping(output).get("content", output)))
        if mapping(output).get("success") is False and result.ok:
            result = result._replace(ok=False)
        if waiting.polls in self._processes:
            self._notes.add("polls of a running command, which count as part of it")
            del self._open[call_id]
            yield from self._progress(self._processes[waiting.polls], result)
        elif result.process and waiting.asked["tool"] == "write_stdin":
            yield self._ended(call_id, result._replace(ok=True))
        elif result.process and waiting.reported is None:
            self._processes[result.process], waiting.output = call_id, result.output[-_MAX_OUTPUT:]
            if len(self._processes) > MAX_OPEN_CALLS:
                del self._processes[next(iter(self._processes))]
        elif waiting.asked["tool"] in _SCRIPTS and self._script_called and result.ok is not False:
            self._notes.add("scripts, which count as the calls that they made")
            del self._open[call_id]
        elif waiting.reported and (result.process or (result.ok and not waiting.reported.ok)):
            yield self._ended(call_id, waiting.reported)
        else:
            yield self._ended(call_id, result)
        self._script_called &= any(each.asked["tool"] in _SCRIPTS for each in self._open.values())

    def report(self, item: Fields) -> Iterator[Fields]:
        call_id = name(item.get("call_id") or item.get("id"))
        if item.get("source") == "user_shell" or not call_id or (found := reported(item)) is None:
            return
        if call_id in self._open and call_id in self._processes.values():
            yield self._ended(call_id, found[1])
        elif call_id in self._open:
            self._open[call_id].reported = found[1]
        elif self._seen.add(call_id):
            self._script_called = True
            yield call(*found) | {"id": call_id}

    def close(self) -> Iterator[Fields]:
        for call_id in list(self._open):
            yield self._unanswered(call_id)
        self._script_called = False

    def _progress(self, call_id: str, result: Result) -> Iterator[Fields]:
        if (command := self._open.get(call_id)) is not None:
            command.output = (command.output + result.output)[-_MAX_OUTPUT:]
            if result.code is not None:
                yield self._ended(call_id, Result(result.ok, command.output, result.code))

    def _unanswered(self, call_id: str) -> Fields:
        self._notes.add("tool calls without a result")
        return self._ended(call_id, Result(None))

    def _ended(self, call_id: str, result: Result) -> Fields:
        return call(self._open.pop(call_id).asked, result) | {"id": call_id}
