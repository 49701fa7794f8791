"""What the engine itself keeps for one agent, and what folding leaves for the caller."""

from typing import Any, Literal

from msgspec import Struct, field

from trackrecord.processors.engine.refusals import Refused
from trackrecord.processors.engine.repeats import Repeats
from trackrecord.schemas.entries import Handed
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.outputs import Output, PatternKind


class PublishedPattern(Struct):
    kind: PatternKind
    revision: int
    pattern: dict[str, Any]
    retired_at: float | None = None
    change: Literal["emerged", "updated", "retired"] = "emerged"
    time: float = 0.0
    """Kept with `change`, so that its last update can be published again unchanged."""


class Published(Struct, omit_defaults=True):
    floor: int = 0
    """Serials and revisions start above this, so that no id of forgotten state is used again."""
    serials: dict[str, int] = {}
    firing: dict[str, str] = {}
    """Each firing alert's JSON, by its `alert_id`."""
    patterns: dict[str, PublishedPattern] = {}
    keys: dict[str, dict[str, str]] = {}
    """The `alert_id` of each alert that fires under a key, by its kind and that key."""
    declarers: dict[str, str] = {}
    """The feature behind each plug-in's kind that has fired, for when that feature is no longer there."""

    def skip_to(self, floor: int) -> None:
        """Raises every count to `floor`: after a data loss, any lower one may have been published."""
        self.floor, self.serials = max(floor, self.highest_count()), {}
        for known in self.patterns.values():
            known.revision = self.floor

    def highest_count(self) -> int:
        return max([self.floor, *self.serials.values(), *(p.revision for p in self.patterns.values())])


class Standing(Struct, omit_defaults=True):
    """What is known of an agent apart from its processors."""

    newest: float | None = None
    """The time of its newest outcome or tool call."""
    newest_received: float = 0
    outcomes: int = 0
    retired: bool = False
    wake_at: float | None = None
    overflow: dict[str, int] = {}
    failed: dict[str, int] = {}
    """Each processor that has raised an exception, with the agent's outcomes when it last did."""
    repeats: Repeats = field(default_factory=Repeats)
    published: Published = field(default_factory=Published)
    refused: Refused | None = None
    admitted: float = 0
    """When its first event was received. It tells the agent from a forgotten one of the same name."""


class Alerting(Struct, dict=True):
    """A piece of a detector's state that shows the id of its alert, and leaves keeping it to the engine."""

    def link(self, standing: Standing, kind: str, key: str) -> None:
        self._link = standing.published.keys, kind, key

    @property
    def alert_id(self) -> str:
        """Empty unless the alert is firing."""
        if not hasattr(self, "_link"):
            return ""
        keys, kind, key = self._link
        return keys.get(kind, {}).get(key, "")


class Effects:
    """What folding leaves behind, for the caller to take away."""

    def __init__(self, *, pages_only: bool = False) -> None:
        self.pages_only = pages_only
        self.outputs: list[Output] = []
        self.handed: list[Handed] = []
        self.notices: list[Notice] = []
        self.failures: list[tuple[str, Exception]] = []
        self.answer: tuple[bool, str] | None = None
