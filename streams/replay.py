"""The fold with no broker: the same checks, partitions and processors as a worker's."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from trackrecord.inputs.event_files import EventFiles
from trackrecord.processors.partition import Folded, Partition, Shared
from trackrecord.processors.processor import Processor
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.entries import (
    Call,
    Entry,
    InputEvent,
    Outcome,
    Refusal,
    Span,
    file_source,
    key_of,
    partition_of,
)
from trackrecord.schemas.outputs import Output
from trackrecord.schemas.settings import Settings

_decode = msgspec.msgpack.Decoder(InputEvent | Refusal).decode


class Replay:
    def __init__(
        self,
        settings: Settings,
        on_output: Callable[[Output], None] = lambda output: None,
        processors: Sequence[type[Processor]] = (),
    ) -> None:
        self._settings = settings
        self._on_output = on_output
        rules = settings.as_json()
        self._partitions = [Partition(Shared(rules=rules), processors) for _ in range(settings.partitions)]
        self._newest: float | None = None

    def take(self, entry: Entry) -> None:
        body, settings = entry.body, self._settings
        if isinstance(body, Outcome | Call) and body.time <= entry.received + settings.future_after:
            self._newest = max(body.time, self._newest or 0)
        if isinstance(body, InputEvent):
            body.agent = settings.key_of(body.agent)
        if isinstance(body, Span):
            body.from_file = True
        partition = self._partitions[partition_of(key_of(body), settings.partitions)]
        self._pass_on(partition.fold((entry,)), entry.received)

    def _pass_on(self, folded: Folded, received: float) -> None:
        for output in folded.outputs:
            self._on_output(output)
        for body in folded.handed:
            self.take(Entry(body, received))

    def so_far(self) -> Fleet:
        """For a replay that goes on."""
        return Fleet(dict(enumerate(self._partitions)), self._newest or 0, live=False)

    def finish(self, now: float) -> Fleet:
        """The fleet as of the newest event; as of `now` if there was none."""
        for partition in self._partitions:
            self._pass_on(partition.end_traces(), now)
        as_of = now if self._newest is None else self._newest
        for partition in self._partitions:
            self._pass_on(partition.age_to(as_of), now)
        return Fleet(dict(enumerate(self._partitions)), as_of, live=False)


def file_entries(files: EventFiles) -> Iterator[Entry]:
    sources = [file_source(name) for name in files.names]
    for number, row in enumerate(files.rows(lambda checked: msgspec.msgpack.encode(checked.body)), 1):
        body = _decode(row.payload)
        body.time = row.time
        if not number % 2_000:
            files.on_progress("replayed", number)
        yield Entry(body, files.now, sources[row.file], number, row.line)


def replay(
    entries: Iterable[Entry],
    settings: Settings,
    now: float,
    on_output: Callable[[Output], None] = lambda output: None,
) -> Fleet:
    run = Replay(settings, on_output)
    for entry in entries:
        run.take(entry)
    return run.finish(now)
