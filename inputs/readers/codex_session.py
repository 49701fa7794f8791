"""The lines of one Codex thread as calls and turns.

Newer releases mark a turn's start and end. In older ones a turn runs from a prompt to the next. One that is
under way at the end of the file gives no outcome until it has been silent for a day, since the file may grow.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from trackrecord.inputs.claude_code.calls import error_text
from trackrecord.inputs.claude_code.conversation import ABANDONED_AFTER
from trackrecord.inputs.claude_code.naming import agent_of, project_of
from trackrecord.inputs.readers import Fields, Source
from trackrecord.inputs.readers.agent_calls import number, said_in
from trackrecord.inputs.readers.codex_calls import Calls
from trackrecord.inputs.readers.codex_usage import RunningTotal, Usage
from trackrecord.inputs.session_clock import Clock, elapsed, time_of
from trackrecord.inputs.untyped import decoded, known, mapping, name, text
from trackrecord.schemas.input_settings import ClaudeCodeSettings

_STARTS = ("task_started", "turn_started")
_ENDS = ("task_complete", "turn_complete", "turn_aborted")
_CONTEXT = ("<environment_context>", "<user_instructions>")
_CWD = re.compile(r"<cwd>([^<\n]+)|Current working directory: (.+)")
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
_COPY_GAP_S = 0.25


def given_agent(source: Source) -> str | None:
    """`--agent`, except where it picks one agent out of many files, as for Claude Code's transcripts."""
    options = source.options
    return options.agent if options.agent == options.claude_code.agent else None


def failure(error: object) -> Fields:
    """The API's own message is often JSON inside Codex's."""
    message = text(mapping(error).get("message"))
    inner = text(mapping(decoded(message).get("error")).get("message"))
    return known(status="exception", error=error_text(inner or message))


def _subagent_type(meta: Fields) -> str:
    """Empty for a thread of the user's own."""
    origin = mapping(meta.get("source")).get("subagent")
    spawn = mapping(mapping(origin).get("thread_spawn"))
    role = meta.get("agent_role") or spawn.get("agent_role") or mapping(origin).get("other") or origin
    return (name(role) or "subagent") if origin else ""


@dataclass
class _Turn:
    id: str
    began: float | None
    is_marked: bool
    last: float | None = None
    answered: bool = False
    ended: bool = False
    ending: Fields | None = None
    counted: Usage | None = None
    recorded: Usage | None = None
    """Newer releases add the turn up themselves."""


class Session:
    def __init__(self, source: Source, meta: Fields, time: float | None) -> None:
        self.thread, self.parent = name(meta.get("id")), name(meta.get("forked_from_id"))
        self._source, self._meta, self._notes = source, meta, source.notes
        self._project, self._model = project_of(text(meta.get("cwd")), ""), ""
        self._naming = ClaudeCodeSettings.model_construct(agent=given_agent(source))
        self._calls, self._total, self._clock = Calls(source.notes), RunningTotal(), Clock()
        self._clock.advance(time)
        self._turn: _Turn | None = None
        self._turns = 0
        self.copying = bool(self.parent) and not meta.get("history_base")
        """Whether the lines are still those that a fork copied from its parent."""
        self._copies_have_ids = False

    def copies_from(self, time: float | None) -> None:
        self.copying = True
        self._clock.advance(time)

    def take(self, kind: str, payload: Fields, line: Fields) -> Iterator[Fields]:
        time = time_of(line.get("timestamp"))
        is_copy = self._is_copy(payload, line, time)
        self._clock.advance(time)
        if kind == "turn_context":
            self._model = name(payload.get("model")) or self._model
        elif payload.get("type") == "token_count":
            self._count(mapping(payload.get("info")))
        elif is_copy and not (payload.get("type") == "user_message" and not self._copies_have_ids):
            self._notes.add("lines that a fork repeats from its parent")
            self._turn = None
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "response_item":
            yield from self._item(payload, is_bare=payload is line)
        elif kind == "token_usage_record" and self._turn and payload.get("turn_id") == self._turn.id:
            self._turn.recorded = Usage.of(payload.get("turn_token_usage"))

    def finish(self, now: float) -> Iterator[Fields]:
        turn, last = self._turn, self._clock.now
        if turn and turn.answered and not turn.ended and last and now - last <= ABANDONED_AFTER:
            self._notes.add("turns still under way")
        else:
            yield from self._close()

    def _is_copy(self, payload: Fields, line: Fields, time: float | None) -> bool:
        """Copies get new times, so they are known by their number, their turn's id, or their haste."""
        first, place = number(self._meta.get("subagent_history_start_ordinal")), number(line.get("ordinal"))
        if first is not None and place is not None:
            self._copies_have_ids, self.copying = True, place < first
        elif self.copying:
            turn = name(payload.get("turn_id")) if payload.get("type") in _STARTS else ""
            if _UUID_7.fullmatch(turn) and _UUID_7.fullmatch(self.thread):
                # Such ids start with their time.
                self._copies_have_ids, self.copying = True, turn < self.thread
            elif not self._copies_have_ids:
                self.copying = (elapsed(self._clock.now, time) or 0) < _COPY_GAP_S
        return self.copying

    def _count(self, info: Fields) -> None:
        is_first = self._total.is_unknown
        spent = self._total.spent(*(Usage.of(info.get(f"{k}_token_usage")) for k in ("total", "last")))
        # Before the turn's first answer, the file's first count only repeats an inherited total.
        if spent and self._turn and not self.copying and (self._turn.answered or not is_first):
            self._turn.counted = spent.plus(self._turn.counted or Usage())

    def _event(self, event: Fields) -> Iterator[Fields]:
        kind, turn = event.get("type"), self._turn
        if kind in _STARTS:
            yield from self._begin(name(event.get("turn_id")), is_marked=True)
        elif kind == "user_message":
            if not (turn and turn.is_marked) and not text(event.get("message")).startswith(_CONTEXT):
                yield from self._begin()
        elif turn is None:
            return
        elif kind in _ENDS:
            if kind == "turn_aborted":
                turn.ending = {"status": "cancelled"}
            elif event.get("error"):
                turn.ending = failure(event["error"])
            turn.last = self._clock.now
            yield from self._close()
        elif kind == "error":
            turn.ending, turn.ended = failure(event), not turn.is_marked
        else:
            item = mapping(event.get("item")) if kind == "item_completed" else event
            yield from map(self._call, self._calls.report(item))

    def _item(self, item: Fields, *, is_bare: bool) -> Iterator[Fields]:
        kind = name(item.get("type"))
        if kind == "message" and item.get("role") != "assistant":
            said = said_in(item.get("content")).lstrip() if is_bare and item.get("role") == "user" else ""
            if said.startswith(_CONTEXT):
                cwd = _CWD.search(said) if said.startswith(_CONTEXT[0]) else None
                self._project = self._project or (project_of(cwd[1] or cwd[2], "") if cwd else "")
            elif said:
                yield from self._begin()
            return
        if kind.endswith("_output"):
            yield from map(self._call, self._calls.answer(item))
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            if self._turn is None:
                yield from self._begin()
            if kind.endswith("_call"):
                yield from map(self._call, self._calls.ask(item))
        else:
            return
        if turn := self._turn:
            spoke = kind == "message" and item.get("phase") != "commentary" and not self._calls.waiting
            turn.answered, turn.ended, turn.ending = True, spoke and not turn.is_marked, None
            turn.last = None if is_bare else self._clock.now

    def _begin(self, turn_id: str = "", *, is_marked: bool = False) -> Iterator[Fields]:
        yield from self._close()
        self._turns += 1
        # Some releases number the turns from 0 in each process.
        own_id = turn_id if len(turn_id) > 16 else f"{self.thread}:{self._turns}"
        self._turn = _Turn(own_id, self._clock.now, is_marked)

    def _close(self) -> Iterator[Fields]:
        turn, self._turn = self._turn, None
        yield from map(self._call, self._calls.close())
        if turn is None or not (turn.answered or turn.ending or turn.recorded or turn.counted):
            return
        meta, usage = self._meta, turn.recorded or turn.counted
        spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
        outcome = known(
            type="task_outcome",
            id=f"turn:{turn.id}",
            status="unknown",
            session_id=name(meta.get("session_id") or spawn.get("parent_thread_id")) or self.thread,
            model_version=self._model,
            system_version=name(meta.get("cli_version")),
            duration_s=elapsed(turn.began, turn.last),
        )
        if usage:
            self._notes.add("output tokens", usage.output)
            outcome |= usage.fields()
        yield self._stamped(outcome | (turn.ending or {}), turn.last)

    def _call(self, call: Fields) -> Fields:
        return self._stamped(call | {"continues": True})

    def _stamped(self, event: Fields, time: float | None = None) -> Fields:
        kind = _subagent_type(self._meta)
        agent = agent_of(self._naming, self._project or "codex", kind, kind)
        return event | known(agent=agent, run_id=self.thread, time=self._clock.stamp(time), may_differ=True)
