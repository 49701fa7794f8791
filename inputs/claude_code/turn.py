"""One turn's tokens, times and end, gathered line by line."""

from dataclasses import dataclass, field

from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.session_clock import elapsed
from trackrecord.inputs.translation import Fields
from trackrecord.inputs.untyped import amount, known

MAX_MESSAGES = 1_000
_COUNTS = ("output_tokens", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MAX_TOKENS = 1e15


@dataclass
class Turn:
    id: str
    began: float | None
    last: float | None = None
    status: str = "unknown"
    error: str = ""
    ended: bool = False
    """Whether its lines so far make a whole turn. A hook can still send the agent back to work."""
    tokens: int = 0
    output_tokens: int = 0
    _messages: dict[str, tuple[int, int]] = field(default_factory=dict)

    def count(self, message_id: str, usage: Fields) -> None:
        """Each line of a message repeats its usage so far, so the last replaces the others."""
        # The top level leaves out an advisor's and a compaction's iterations.
        parts = blocks(usage.get("iterations"))
        if all(amount(part.get(name)) is None for part in (usage, *parts) for name in _COUNTS):
            return
        total, output = max(_added([usage]), _added(parts))
        output_before, total_before = self._messages.pop(message_id, (0, 0)) if message_id else (0, 0)
        self.output_tokens += output - output_before
        self.tokens += total - total_before
        self._messages[message_id] = output, total
        if len(self._messages) > MAX_MESSAGES:
            del self._messages[next(iter(self._messages))]

    def outcome(self) -> Fields:
        # A transcript that has grown, or a fork of it, can tell more of the same turn.
        outcome = {"type": "task_outcome", "may_differ": True} | known(
            id=self.id and f"turn:{self.id}",
            status=self.status,
            error=self.error,
            duration_s=elapsed(self.began, self.last),
        )
        if self._messages:
            outcome["tokens"] = min(self.tokens, _MAX_TOKENS)
            outcome["measures"] = {"output_tokens": min(self.output_tokens, _MAX_TOKENS)}
        return outcome


def _added(usages: list[Fields]) -> tuple[int, int]:
    """All tokens, and the output's."""
    counts = [sum(int(amount(usage.get(name)) or 0) for usage in usages) for name in _COUNTS]
    return sum(counts), counts[0]
