"""What a partition keeps apart from its agents, and what comes of folding into it."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from trackrecord.processors.engine.refusals import Refused
from trackrecord.schemas.entries import Entry, Handed
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.outputs import Output


class Counts(Struct, omit_defaults=True):
    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    spans: int = 0
    """Not counted as events: the runs and calls that they make are."""
    over_limit: int = 0
    """Of the rejected: events of agents beyond `max_agents`."""
    lost: int = 0
    """Ledger records whose loss an operator accepted."""
    dropped_marks: int = 0
    """Sources forgotten for lack of room. After a crash, a repeat from one of them would count again."""
    processor_errors: dict[str, int] = {}
    declined: int = 0
    """Of the rejected: valid commands that were not carried out. No event was lost with them."""


class Shared(Struct, omit_defaults=True):
    """The partition's state apart from its agents'."""

    marks: dict[str, tuple[int, int]] = {}
    counts: Counts = msgspec.field(default_factory=Counts)
    rules: str = ""
    clock: float = 0
    forgotten: dict[bytes, int] = {}
    """The highest count behind each forgotten agent's ids, by a digest of its name."""
    floor: int = 0
    """The highest count of all agents that no longer fit in `forgotten`."""
    features: list[str] = []
    """The plug-ins that have been on, and were not turned off. One that does not run is missing."""
    deaf_until: float = 0
    """After a long stop of the host, no agent is called silent before this: none could be heard."""
    strangers: dict[str, Refused] = {}
    """The names of which every event was refused."""


REPEATED = "a command with this id came before"


class Receipt(NamedTuple):
    """What became of a command."""

    id: bytes
    done: bool
    message: str


class Folded(NamedTuple):
    outputs: list[Output]
    handed: list[Handed]
    """For other folds: agents' summaries for the fleet, and the events that spans made for their agents."""
    receipts: list[Receipt]
    changed: dict[str, None]
    """The keys whose state changed or went, in a fixed order."""
    output_causes: list[int]
    handed_causes: list[int]
    """The place among the entries of the one that caused each. Empty at the end of a replay."""
    renamed: Sequence[Entry] = ()
    """Events that came `by_name` under an alias, now under their agent's key, for the fold that holds it."""
    notices: Sequence[Notice] = ()
    """What people are to be told. Only a tick in the fleet's partition gives any."""
