"""One hook's input as events. It stands alone: nothing is remembered between hooks, and no file is read."""

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.claude_code import calls
from trackrecord.inputs.claude_code.naming import agent_of, project_of, run_of, version_of
from trackrecord.inputs.claude_code.values import prose
from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import amount, known, mapping, name, text
from trackrecord.schemas.input_settings import ClaudeCodeSettings

CALLS = ("PostToolUse", "PostToolUseFailure", "PermissionDenied")
ENDS = ("Stop", "SubagentStop", "StopFailure")
_TIMINGS = ("durationMs", "durationSeconds", "totalDurationMs")


def hook_events(document: object, settings: ClaudeCodeSettings, now: float) -> list[Fields]:
    """Empty for a kind of hook that says nothing of a run. A malformed one raises `BadRecordError`."""
    if not isinstance(document, dict):
        raise BadRecordError("not a JSON object")
    kind = _required(document, "hook_event_name")
    if kind not in CALLS + ENDS:
        return []
    session = _required(document, "session_id")
    if kind in ENDS and _ends_nothing(kind, document):
        return []
    # `agent_type` alone is a main session that was started with `--agent`.
    subagent = name(document.get("agent_id")) or ("subagent" if kind == "SubagentStop" else "")
    project = project_of(text(document.get("cwd")), text(document.get("transcript_path")))
    event = (
        _call(kind, document)
        if kind in CALLS
        else _outcome(kind, document, settings) | {"session_id": session}
    )
    agent = agent_of(settings, project, subagent, name(document.get("agent_type")))
    return [event | {"agent": agent, "run_id": run_of(session, subagent), "time": now}]


def _required(document: Fields, field: str) -> str:
    if value := name(document.get(field)):
        return value
    raise BadRecordError("is missing" if document.get(field) is None else "should be a name", field)


def _ends_nothing(kind: str, document: Fields) -> bool:
    # Claude Code's own chores, such as a summary, stop as subagents of an empty type.
    if kind == "SubagentStop" and document.get("agent_type") == "":
        return True
    # Another hook sent the agent back to work, and the turn was counted at its first stop.
    return kind != "StopFailure" and document.get("stop_hook_active") is True


def _outcome(kind: str, document: Fields, settings: ClaudeCodeSettings) -> Fields:
    outcome = {"type": "task_outcome", "status": "unknown"} | version_of(
        settings, name(document.get("model"))
    )
    if kind != "StopFailure":
        return outcome
    # After a failure, the last message is the API's error and not an answer.
    details = text(document.get("error_details")) or text(document.get("last_assistant_message"))
    error = ": ".join(filter(None, (text(document.get("error")), details)))
    return outcome | known(status="exception", error=calls.error_text(error))


def _call(kind: str, document: Fields) -> Fields:
    tool, call_id = _required(document, "tool_name"), name(document.get("tool_use_id"))
    response = document.get("tool_response")
    details = mapping(response)
    failed = kind == "PostToolUseFailure" or details.get("isError") is True or details.get("is_error") is True
    error = (text(document.get("error")) or prose(details.get("content"))) if failed else ""
    interrupted = document.get("is_interrupt") is True or details.get("interrupted") is True
    if kind == "PermissionDenied" or interrupted or calls.was_not_run(error):
        return calls.call(tool, call_id, None)
    if details:
        response = {field: value for field, value in details.items() if field not in _TIMINGS}
    # The note that a file has not changed would pass for new contents.
    unknown = response is None or details.get("type") == "file_unchanged"
    result = error or (None if unknown else response)
    milliseconds = amount(document.get("duration_ms"))
    return calls.call(
        tool,
        call_id,
        not failed,
        **calls.request(tool, document.get("tool_input")),
        result_digest="" if result is None else calls.result_digest(result),
        error=calls.error_text(error),
        duration_s=None if milliseconds is None else milliseconds / 1_000,
    )
