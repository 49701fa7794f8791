"""Codex gives tokens as a thread's running total, which it repeats, inherits in a fork, or starts anew."""

from typing import NamedTuple

from trackrecord.inputs.readers import Fields
from trackrecord.inputs.readers.agent_calls import number
from trackrecord.inputs.untyped import mapping


class Usage(NamedTuple):
    """The input includes what was cached, and the output the reasoning."""

    input: int = 0
    output: int = 0

    @classmethod
    def of(cls, usage: object) -> "Usage | None":
        # `total_tokens` is not used: after a compaction it is an estimate of the context's size.
        counts = [number(mapping(usage).get(key)) for key in ("input_tokens", "output_tokens")]
        return None if None in counts else cls(*(int(count or 0) for count in counts))

    def plus(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.output + other.output)

    def fields(self) -> Fields:
        return {"tokens": self.input + self.output, "measures": {"output_tokens": self.output}}


class RunningTotal:
    def __init__(self) -> None:
        self._total: Usage | None = None

    @property
    def is_unknown(self) -> bool:
        return self._total is None

    def spent(self, total: Usage | None, last: Usage | None = None) -> Usage | None:
        """What is new in this count. `last` is the latest request's."""
        if total is None:
            return last
        before, self._total = self._total, total
        if total == before:
            return None
        if before is None or total == last or total.input < before.input or total.output < before.output:
            return last or total
        return Usage(total.input - before.input, total.output - before.output)
