"""A transcript's lines as events. One file may hold several sessions, and subagents' lines among them."""

import time
from collections.abc import Iterable
from pathlib import Path

from trackrecord.inputs.checking import BadRecordError, parse
from trackrecord.inputs.claude_code import parents
from trackrecord.inputs.claude_code.conversation import Conversation
from trackrecord.inputs.claude_code.naming import model_of
from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.inputs.translation import Fields, Notes, Translated
from trackrecord.inputs.untyped import mapping, name
from trackrecord.schemas.events import EVENTS
from trackrecord.schemas.input_settings import ClaudeCodeSettings

MAX_CONVERSATIONS = 64
MAX_LINE_IDS = 20_000
TAIL_BYTES = 2 * 1_048_576
_MAX_DESCRIPTION_BYTES = 65_536
_MESSAGE_TYPES = ("user", "assistant", "system")
_BOOKKEEPING = {
    "summary": "leafUuid",
    "file-history-snapshot": "snapshot",
    "file-history-delta": "messageId",
    "started": "agentId",
    "result": "agentId",
}
"""Types of line that name no session, with a field that each has."""
# A user's own export may well have a `sessionId` and a `type`.
_EVENT_FIELDS = ("agent", "success", "status", "ok", "tool", "action")


def is_transcript(document: object) -> bool:
    """Whether only Claude Code writes such a line. The small file that describes a subagent counts too."""
    if not isinstance(document, dict):
        return False
    kind = name(document.get("type"))
    if kind in EVENTS:
        return False
    if kind and "parentUuid" in document:
        return True
    if any(field in document for field in _EVENT_FIELDS):
        return False
    if not kind:
        return "agentType" in document and not any(field.lower() in _EVENT_FIELDS for field in document)
    if kind in _MESSAGE_TYPES and "role" in mapping(document.get("message")):
        return True
    return "sessionId" in document or (kind in _BOOKKEEPING and _BOOKKEEPING[kind] in document)


class Transcript:
    """A `Translator`. Its events come with times that rise, whatever the lines' times do."""

    def __init__(
        self, settings: ClaudeCodeSettings, notes: Notes, path: str, now: float | None = None
    ) -> None:
        self._now = time.time() if now is None else now
        self._settings, self._notes, self._path = settings, notes, path
        self._conversations: dict[tuple[str, str], Conversation] = {}
        self._line_ids = RecentIds(MAX_LINE_IDS)
        self._session = ""
        self._parent: frozenset[str] | None = None

    def take(self, document: Fields) -> Iterable[Translated]:
        kind = document.get("type")
        if kind not in _MESSAGE_TYPES:
            self._notes.add("transcript lines of other types")
            return []
        if kind != "system" and not isinstance(document.get("message"), dict):
            return [BadRecordError("should be an object in a line of a transcript", "message")]
        # A fork's copy of a turn belongs to the session that it happened in.
        origin = mapping(document.get("forkedFrom")) or document
        self._session = name(origin.get("sessionId")) or name(document.get("session_id")) or self._session
        # Resuming a session can append its history to the file again.
        if (line_id := name(document.get("uuid"))) and not self._line_ids.add((self._session, line_id)):
            self._notes.add("transcript lines written twice")
            return []
        events: list[Translated] = []
        is_subagent = document.get("isSidechain") is True
        if is_subagent and self._is_inherited(document):
            self._notes.add("transcript lines that a subagent repeats from its parent")
            return []
        subagent = (name(document.get("agentId")) or "subagent") if is_subagent else ""
        key = self._session or name(Path(self._path).stem), subagent
        if (conversation := self._conversations.pop(key, None)) is None:
            described = _described_type(self._path) if subagent else ""
            conversation = Conversation(self._settings, self._notes, self._path, *key, described)
            if len(self._conversations) >= MAX_CONVERSATIONS:
                events += self._conversations.pop(next(iter(self._conversations))).finish(self._now)
        self._conversations[key] = conversation
        return [*events, *conversation.take(document)]

    def finish(self) -> Iterable[Translated]:
        conversations, self._conversations = self._conversations, {}
        return [event for conversation in conversations.values() for event in conversation.finish(self._now)]

    def _is_inherited(self, line: Fields) -> bool:
        if self._parent is None:
            self._parent = parents.ids_beside(self._path, self._session)
        return not self._parent.isdisjoint(parents.ids_of(line))


def _end_of(path: Path, size: int) -> bytes:
    try:
        # Opening a pipe would wait for ever.
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - size))
            return file.read(size)
    except (OSError, ValueError):
        return b""


def _document(line: bytes) -> Fields:
    try:
        return parse(line, len(line))
    except BadRecordError:
        return {}


def _described_type(path: str) -> str:
    """A subagent's type, from the file beside its transcript."""
    beside = Path(path.removesuffix(".gz").removesuffix(".jsonl") + ".meta.json")
    return name(_document(_end_of(beside, _MAX_DESCRIPTION_BYTES)).get("agentType"))


def last_model(path: Path, *, of_subagent: bool) -> str:
    """The model of the last answer near the end of a transcript. Empty if there is none, or no such file."""
    for raw in reversed(_end_of(path, TAIL_BYTES).splitlines()):
        line = _document(raw) if b'"model"' in raw else {}
        if (line.get("isSidechain") is True) == of_subagent and (model := model_of(line)):
            return model
    return ""
