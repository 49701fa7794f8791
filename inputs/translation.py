"""What every foreign format has in common: its documents become the fields of our own events.

Those fields are then checked and masked like any producer's, so no processor knows a foreign format.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.untyped import Fields as Fields

Translated = Fields | BadRecordError
MAX_NOTES = 100
OTHER_NOTES = "other things"


def implied_type(fields: Fields) -> str:
    """The type of an event that names none, and has no Kafka topic to imply one."""
    return "task_outcome" if fields.get("tool") in (None, "") else "tool_call"


class Notes(Counter[str]):
    """What a translator saw besides events, counted for `trackrecord check`.

    A key reads well before a number: `spans of other environments`, `output tokens`.
    """

    def add(self, what: str, count: int = 1) -> None:
        self[what if what in self or len(self) < MAX_NOTES else OTHER_NOTES] += count


class Translator(Protocol):
    """Translates the documents of one file. Bad input is yielded as an error, never raised."""

    def take(self, document: Fields) -> Iterable[Translated]: ...

    def finish(self) -> Iterable[Translated]:
        """The events that were still incomplete at the end of the file."""
