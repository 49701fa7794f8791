"""The lines of one session, or of one subagent, as calls and turns.

A prompt begins a turn only once something answers it: many of the user's lines are commands that never reach
the model. What is still under way at the end of the file gives no event, because the file may grow, and an
event's id counts only the first time. A turn that has been silent for a day is taken to be over.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from trackrecord.inputs.claude_code import calls
from trackrecord.inputs.claude_code.naming import agent_of, model_of, project_of, run_of, version_of
from trackrecord.inputs.claude_code.turn import Turn
from trackrecord.inputs.claude_code.values import blocks, prose
from trackrecord.inputs.session_clock import Clock, elapsed, time_of
from trackrecord.inputs.translation import Fields, Notes
from trackrecord.inputs.untyped import known, mapping, name, text
from trackrecord.schemas.input_settings import ClaudeCodeSettings

MAX_OPEN_CALLS = 200
MAX_READS = 200
ABANDONED_AFTER = 86_400
_NO_PROMPTS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_LOCAL_OUTPUTS = ("<local-command-std", "<bash-std")
_NOTICES = ("<task-notification>", "<system-reminder>", "<local-command-caveat>")
_INTERRUPTION = "[Request interrupted by user"


class _Prompt(NamedTuple):
    id: str
    time: float | None
    is_command: bool


class _Use(NamedTuple):
    tool: str
    time: float | None
    request: Fields


def _time(line: Fields) -> float | None:
    return time_of(line.get("timestamp"))


def _line_id(line: Fields) -> str:
    return name(mapping(line.get("forkedFrom")).get("messageUuid")) or name(line.get("uuid"))


class Conversation:
    def __init__(
        self, settings: ClaudeCodeSettings, notes: Notes, path: str, session: str, subagent: str, kind: str
    ) -> None:
        self._settings, self._notes, self._path = settings, notes, path
        self._run, self._subagent, self._kind = run_of(session, subagent), subagent, kind
        self._session, self._project, self._model = session, "", ""
        self._prompt: _Prompt | None = None
        self._turn: Turn | None = None
        self._uses: dict[str, _Use] = {}
        self._reads: dict[str, str] = {}
        self._clock = Clock()

    def take(self, line: Fields) -> Iterator[Fields]:
        self._project = self._project or project_of(text(line.get("cwd")), self._path)
        self._kind = self._kind or name(line.get("attributionAgent"))
        if line["type"] == "assistant":
            yield from self._answer(line)
        elif line["type"] == "user":
            yield from self._user(line)
        elif line.get("subtype") == "turn_duration":
            yield from self._close()
        elif line.get("subtype") == "local_command":
            self._answered_locally()

    def finish(self, now: float) -> Iterator[Fields]:
        last = self._clock.now
        left = self._prompt is not None or (last is not None and now - last > ABANDONED_AFTER)
        if self._turn is not None and not self._turn.ended and not left:
            self._notes.add("turns still under way")
            self._notes.add("output tokens", self._turn.output_tokens)
            self._turn = None
        yield from self._close()

    def _user(self, line: Fields) -> Iterator[Fields]:
        content = mapping(line.get("message")).get("content")
        results = [block for block in blocks(content) if block.get("type") == "tool_result"]
        for result in results:
            yield from self._result(line, result)
        said = prose(content).lstrip()
        if said.startswith(_INTERRUPTION):
            if self._prompt is not None or self._turn is not None:
                turn = yield from self._enter(line, "")
                turn.status, turn.error, turn.ended = "cancelled", "", True
        elif said.startswith(_LOCAL_OUTPUTS):
            self._answered_locally()
        elif results or not blocks(content) or any(line.get(flag) is True for flag in _NO_PROMPTS):
            return
        elif not self._is_notice_in_turn(said):
            self._prompt = _Prompt(_line_id(line), _time(line), said.startswith(_COMMANDS))

    def _is_notice_in_turn(self, said: str) -> bool:
        """Whether this is a system notice inside an open turn. After a turn, a notice starts the next one."""
        if not said.startswith(_NOTICES) or (said.startswith("<system-") and calls.without_reminders(said)):
            return False
        return self._prompt is not None or (self._turn is not None and not self._turn.ended)

    def _answered_locally(self) -> None:
        if self._prompt is not None and self._prompt.is_command:
            self._prompt = None

    def _answer(self, line: Fields) -> Iterator[Fields]:
        message = mapping(line.get("message"))
        failed = line.get("isApiErrorMessage") is True
        if message.get("model") == "<synthetic>" and not failed:
            return
        message_id = name(message.get("id")) or name(line.get("requestId"))
        turn = yield from self._enter(line, message_id)
        if failed:
            error = calls.error_text(prose(message.get("content")) or text(line.get("error")))
            turn.status, turn.error, turn.ended = "exception", error, True
            return
        self._model = model_of(line) or self._model
        turn.count(message_id, mapping(message.get("usage")))
        content = blocks(message.get("content"))
        for block in content:
            if block.get("type") == "tool_use":
                yield from self._use(line, block)
        # Most lines are written before their message has a `stop_reason`.
        reason = message.get("stop_reason")
        spoke = bool(content) and content[-1].get("type") == "text"
        turn.status, turn.error = "unknown", ""
        turn.ended = not self._uses and (reason not in ("tool_use", "pause_turn") if reason else spoke)

    def _enter(self, line: Fields, message_id: str) -> Generator[Fields, None, Turn]:
        """Returns the line's turn. If the line starts a new turn, first yields the old turn's events."""
        prompt, self._prompt = self._prompt, None
        if prompt is not None:
            yield from self._close()
        if self._turn is None:
            # A fork may renumber its lines, but keeps the API's ids.
            turn_id = message_id or (prompt.id if prompt else "") or _line_id(line)
            self._turn = Turn(turn_id, prompt.time if prompt else None)
            self._advance(self._turn.began)
        self._advance(_time(line))
        return self._turn

    def _advance(self, time: float | None) -> None:
        self._clock.advance(time)
        if time is not None and self._turn is not None:
            self._turn.last = max(time, self._turn.last or 0)

    def _use(self, line: Fields, block: Fields) -> Iterator[Fields]:
        tool, call_id = name(block.get("name")), name(block.get("id"))
        if not tool or not call_id:
            self._notes.add("tool calls without a name or an id")
            return
        self._uses[call_id] = _Use(tool, _time(line), calls.request(tool, block.get("input")))
        if len(self._uses) > MAX_OPEN_CALLS:
            yield self._unanswered(next(iter(self._uses)))

    def _result(self, line: Fields, block: Fields) -> Iterator[Fields]:
        call_id = name(block.get("tool_use_id"))
        if (use := self._uses.pop(call_id, None)) is None:
            self._notes.add("tool results without their call")
            return
        self._advance(_time(line))
        details, said = mapping(line.get("toolUseResult")), prose(block.get("content"))
        failed = block.get("is_error") is True or details.get("isError") is True
        denied = failed and (bool(line.get("toolDenialKind")) or calls.was_not_run(said))
        if denied or details.get("interrupted") is True:
            self._notes.add("tool calls refused, interrupted or dropped")
            yield self._event(calls.call(use.tool, call_id, None))
            return
        event = calls.call(
            use.tool,
            call_id,
            not failed,
            **use.request,
            result_digest=self._digest(use, said, block.get("content")),
            error=calls.error_text(said) if failed else "",
            duration_s=elapsed(use.time, _time(line)),
        )
        yield self._event(event)

    def _digest(self, use: _Use, said: str, content: object) -> str:
        pictures = [block for block in blocks(content) if block.get("type") != "text"]
        result = calls.result_digest([calls.without_reminders(said), pictures])
        if use.tool != "Read":
            return result
        key = calls.result_digest(use.request)
        if said.startswith(calls.UNCHANGED):
            return self._reads.get(key, "")
        self._reads[key] = result
        if len(self._reads) > MAX_READS:
            del self._reads[next(iter(self._reads))]
        return result

    def _unanswered(self, call_id: str) -> Fields:
        self._notes.add("tool calls without a result")
        return self._event(calls.call(self._uses.pop(call_id).tool, call_id, None))

    def _close(self) -> Iterator[Fields]:
        turn, self._turn = self._turn, None
        if turn is not None:
            for call_id in list(self._uses):
                yield self._unanswered(call_id)
            self._notes.add("output tokens", turn.output_tokens)
            outcome = turn.outcome() | known(session_id=self._session)
            yield self._event(outcome | version_of(self._settings, self._model))

    def _event(self, fields: Fields) -> Fields:
        agent = agent_of(self._settings, self._project, self._subagent, self._kind)
        return fields | known(agent=agent, run_id=self._run, time=self._clock.stamp())
