"""A profile of each of an agent's last 32 versions: what a promotion freezes, and what the gate compares."""

from typing import ClassVar

import cramjam
from msgspec import Struct, field, msgpack

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.record.measures import measures_in
from trackrecord.processors.record.profiles import Measurements, Values, add_outcome, key_in, merged
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.entries import Outcome, Verdict
from trackrecord.schemas.versions import Version

MAX_VERSIONS = 32
_PACKED_AFTER = 3_600
_decode = msgpack.Decoder(Measurements).decode


class VersionRecord(Struct):
    first: float
    last: float
    open: Measurements = field(default_factory=dict, name="seen")
    corrections: Measurements = {}
    """What later feedback took away and added."""
    sampled_finished: int = 0
    """The runs under "success" that only did not crash. The others there came before the sampling."""
    packed: bytes = b""
    """In place of `open` once the version is no longer run: a twentieth of the memory, and stored once."""
    packings: int = 0

    @property
    def seen(self) -> Measurements:
        """Each run as the detectors saw it. A baseline amended by later feedback would not be comparable."""
        return _decode(bytes(cramjam.zstd.decompress(self.packed))) if self.packed else self.open

    def pack(self) -> None:
        self.packed = bytes(cramjam.zstd.compress(msgpack.encode(self.open), level=1))
        self.open, self.packings = {}, self.packings + 1

    def unpack(self) -> None:
        self.open, self.packed = self.seen, b""

    def amended(self) -> Measurements:
        return merged([self.seen, self.corrections])


class VersionRecords(Processor):
    name: ClassVar[str] = "versions"

    records: dict[Version, VersionRecord] = {}
    conflicts: dict[Version, int] = {}
    """Rows that were dropped for their ids. A version may have these and no record."""

    def on_conflict(self, agent: Agent, event: Outcome | Verdict) -> None:
        if isinstance(event, Verdict):
            if (number := agent[Runs].number_of(event.run_id)) is None:
                return
            event = next(agent[Runs].at([number])).outcome
        self.conflicts[event.version] = self.conflicts.pop(event.version, 0) + 1
        if len(self.conflicts) > MAX_VERSIONS:
            del self.conflicts[next(iter(self.conflicts))]
            agent.overflowed("versions")

    def on_settled(self, agent: Agent, outcome: Outcome) -> None:
        record = self.records.get(outcome.version)
        if record is None:
            record = self.records[outcome.version] = VersionRecord(outcome.time, outcome.time)
            if len(self.records) > MAX_VERSIONS:
                del self.records[min(self.records, key=lambda version: self.records[version].last)]
                agent.overflowed("versions")
            for other in self.records.values():
                if other.open and other.last < outcome.time - _PACKED_AFTER:
                    other.pack()
        elif outcome.time > record.last:
            record.last = outcome.time
        elif outcome.time < record.first:
            record.first = outcome.time
        if outcome.sampled and outcome.finished:
            record.sampled_finished += 1
        if record.packed:
            record.unpack()
        if add_outcome(record.open, outcome):
            agent.overflowed("kinds_of_work")

    on_late = on_settled
    on_history = on_settled

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        record = self.records.get(before.version)
        # A record that was dropped and begun again does not hold the older runs.
        if not settled or record is None or before.time < record.first:
            return
        if after.sampled and before.success is not None:
            record.sampled_finished += bool(after.finished) - bool(before.finished)
        record.unpack()
        for measure in measures_in(after):
            old, new = measure.of(before), measure.of(after)
            seen = record.open.get(measure.name, {})
            if old is not None and old != new and (work := key_in(seen, before.work)) in seen:
                values = record.corrections.setdefault(measure.name, {}).setdefault(work, Values())
                values.remove(measure, old)
                if new is not None:
                    values.add(measure, new)
