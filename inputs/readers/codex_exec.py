"""What `codex exec --json` prints. It has no times, no model and no folder, and its ids recur."""

from collections.abc import Iterator

from trackrecord.inputs.readers import Fields, RecordReader, Source
from trackrecord.inputs.readers.agent_calls import call, request
from trackrecord.inputs.readers.codex_calls import reported
from trackrecord.inputs.readers.codex_session import failure
from trackrecord.inputs.readers.codex_usage import RunningTotal, Usage
from trackrecord.inputs.untyped import known, mapping, name


class CodexExec(RecordReader):
    format = "the output of codex exec --json"
    why_empty = "no turn of a session is in it"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._thread, self._total, self._in_turn = "", RunningTotal(), False

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        return record.get("type") == "thread.started" and "thread_id" in record

    def take(self, record: Fields) -> Iterator[Fields]:
        kind, item = record.get("type"), mapping(record.get("item"))
        if kind == "thread.started":
            yield from self.finish()
            if (thread := name(record.get("thread_id"))) != self._thread:
                self._thread, self._total = thread, RunningTotal()
        elif kind == "turn.started":
            yield from self.finish()
            self._in_turn = True
        elif kind == "turn.completed":
            usage = self._total.spent(Usage.of(record.get("usage")))
            yield self._outcome({"status": "unknown"} | (usage.fields() if usage else {}))
        elif kind == "turn.failed":
            yield self._outcome(failure(record.get("error")))
        elif kind == "item.completed" and (found := reported(item)):
            yield self._event(call(*found) | {"continues": True})
        elif kind == "item.completed" and item.get("type") in ("web_search", "collab_tool_call"):
            asked = request(name(item.get("tool")) or "web_search", known(query=item.get("query")) or item)
            yield self._event(asked | {"ok": item.get("status") != "failed", "continues": True})

    def finish(self) -> Iterator[Fields]:
        """An interrupted or killed `codex exec` prints no end."""
        if self._in_turn:
            yield self._outcome({"status": "cancelled"})

    def _outcome(self, fields: Fields) -> Fields:
        self._in_turn = False
        return self._event(fields | known(session_id=self._thread))

    def _event(self, fields: Fields) -> Fields:
        return fields | known(default_agent="codex", run_id=self._thread)


READER = CodexExec
