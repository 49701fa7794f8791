"""The fold with no broker: the same checks, partitions and processors as a worker's.

Entries are folded a stretch at a time, here or in other processes. Outputs come in the order of the entries
that caused them, so neither the length of a stretch nor the number of processes changes anything.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import itemgetter

from trackrecord.inputs.event_files import EventFiles
from trackrecord.processors.engine import Processor
from trackrecord.processors.engine.partition_records import Folded, Receipt, Shared
from trackrecord.processors.partition import Partition
from trackrecord.processors.views.clocks import replay_time
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.entries import (
    FLEET_KEY,
    AgentEvent,
    Call,
    Entry,
    Order,
    Outcome,
    Refusal,
    Span,
    encode_entry,
    file_source,
    partition_of,
)
from trackrecord.schemas.outputs import Output
from trackrecord.schemas.settings import Settings
from trackrecord.streams.features import load_features, rules_with
from trackrecord.streams.replay.held_summaries import HeldSummaries
from trackrecord.streams.replay.jobs import Jobs

STRETCH = 24_000
_STRETCH_BYTES = 4_000_000
_STRETCH_BYTES_FOR_JOBS = 500_000
"""Two are in hand at once, and each is copied on its way to the jobs."""
_WEIGH_EVERY = 53
_MAX_ROUTES = 100_000
_TIMED = (Outcome, Call)


class _Stretch:
    def __init__(self) -> None:
        self.entries: defaultdict[int, list[Entry]] = defaultdict(list)
        self.places: defaultdict[int, list[int]] = defaultdict(list)
        self.count = 0
        self.results: list[tuple[int, Output | Entry]] = []


class Replay:
    def __init__(
        self,
        settings: Settings,
        on_output: Callable[[Output], None] = lambda output: None,
        processors: Sequence[type[Processor]] = (),
        *,
        pages_only: bool = False,
    ) -> None:
        """With `pages_only`, `on_output` may miss signals and pattern updates."""
        self._settings = settings
        self._on_output = on_output
        rules = rules_with({} if processors else load_features(settings.features), settings)
        self._partitions = {
            n: Partition(Shared(rules=rules), processors, pages_only=pages_only)
            for n in range(settings.partitions)
        }
        self._others = self._partitions[settings.partitions] = Partition(Shared(rules=rules))
        """For what is no agent's: the fleet's own state, traces, and refusals that name none."""
        self._routes: dict[str, tuple[str, int]] = {}
        self._future_after = settings.future_after
        self._newest = -1.0
        self._summaries = HeldSummaries()
        self._receipts: list[Receipt] = []

    def take(self, entry: Entry) -> None:
        self._fold_here(self._stretch((entry,)))

    def command(self, order: Order) -> Receipt:
        """Takes a command at its own time, and says what became of it."""
        self.take(Entry(order, order.time))
        return self._receipts[-1]

    def take_all(self, entries: Iterable[Entry], jobs: Jobs | None = None) -> None:
        """With `jobs`, no entries may have been taken before."""
        # Short stretches first, so that the jobs need not wait for work.
        rest, folding, length = iter(entries), None, STRETCH // 8
        most_bytes = _STRETCH_BYTES if jobs is None else _STRETCH_BYTES_FOR_JOBS
        while (stretch := self._stretch(islice(rest, length), most_bytes)).count:
            length = min(2 * length, STRETCH)
            if jobs is None:
                self._fold_here(stretch)
                continue
            # The next stretch is read, and the last one's outputs go out, while the jobs fold.
            folded = jobs.collect()
            jobs.submit(stretch.entries)
            if folding is not None:
                self._deliver(folding, folded)
            folding = stretch
        if jobs is not None and folding is not None:
            self._deliver(folding, jobs.collect())
            self._partitions |= jobs.partitions()

    def _stretch(self, entries: Iterable[Entry], most_bytes: int = _STRETCH_BYTES) -> _Stretch:
        stretch = _Stretch()
        size = 0
        for count, entry in enumerate(entries, 1):
            self._route(entry, stretch)
            if (
                not count % _WEIGH_EVERY
                and (size := size + _WEIGH_EVERY * len(encode_entry(entry))) > most_bytes
            ):
                break
        return stretch

    def _route(self, entry: Entry, stretch: _Stretch) -> None:
        body = entry.body
        stretch.count += 1
        if isinstance(body, AgentEvent) and not (type(body) is Order and body.is_for_the_fleet):
            body.agent, number = self._routes.get(body.agent) or self._new_route(body.agent)
            if not isinstance(body, Span):
                if (
                    isinstance(body, _TIMED)
                    and self._newest < body.time <= entry.received + self._future_after
                ):
                    self._newest = body.time
                stretch.entries[number].append(entry)
                stretch.places[number].append(stretch.count)
                return
            body.from_file = True
        elif isinstance(body, Refusal) and body.agent:
            _, number = self._routes.get(body.agent) or self._new_route(body.agent)
            stretch.entries[number].append(entry)
            stretch.places[number].append(stretch.count)
            return
        self._route_results(self._others.fold((entry,)), entry.received, stretch)

    def _route_results(self, folded: Folded, received: float, stretch: _Stretch) -> None:
        self._receipts = folded.receipts or self._receipts
        stretch.results += [(stretch.count, output) for output in folded.outputs]
        for body in folded.handed:
            self._route(Entry(body, received), stretch)

    def _new_route(self, name: str) -> tuple[str, int]:
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        key = self._settings.key_of(name)
        return self._routes.setdefault(name, (key, partition_of(key, self._settings.partitions)))

    def _fold_here(self, stretch: _Stretch) -> None:
        self._deliver(
            stretch, {n: self._partitions[n].fold(entries) for n, entries in stretch.entries.items()}
        )

    def _deliver(self, stretch: _Stretch, by_partition: Mapping[int, Folded]) -> None:
        results = stretch.results
        for number, folded in by_partition.items():
            self._receipts = folded.receipts or self._receipts
            places, entries = stretch.places[number], stretch.entries[number]
            results += zip(map(places.__getitem__, folded.output_causes), folded.outputs, strict=True)
            for cause, body in zip(folded.handed_causes, folded.handed, strict=True):
                results.append((places[cause], Entry(body, entries[cause].received)))
        results.sort(key=itemgetter(0))
        for _, result in results:
            if isinstance(result, Entry):
                self._hand_over(self._summaries.due(result, self._others.agents.get(FLEET_KEY)))
            else:
                self._on_output(result)

    def _hand_over(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._pass_on(self._others.fold((entry,)), entry.received)

    def _pass_on(self, folded: Folded, received: float) -> None:
        for output in folded.outputs:
            self._on_output(output)
        for body in folded.handed:
            self.take(Entry(body, received))

    def so_far(self) -> Fleet:
        """The fleet at this point, without ending the replay."""
        return Fleet(self._partitions, max(0.0, self._newest), live=False)

    def finish(self, now: float) -> Fleet:
        """The fleet as of the newest event whose clock is not fast; as of `now` if there was none."""
        self._pass_on(self._others.end_traces(), now)
        as_of, clocks = replay_time(self.so_far().agents(), now if self._newest < 0 else self._newest, now)
        self._hand_over(self._summaries.release(as_of))
        for partition in self._partitions.values():
            self._pass_on(partition.age_to(as_of), now)
        return Fleet(self._partitions, as_of, live=False, clocks=clocks)


def file_entries(files: EventFiles) -> Iterator[Entry]:
    sources = [file_source(name) for name in files.names]
    for number, (body, file, line) in enumerate(files.bodies(), 1):
        yield Entry(body, files.now, sources[file], number, line)


def replay(
    entries: Iterable[Entry],
    settings: Settings,
    now: float,
    on_output: Callable[[Output], None] = lambda output: None,
) -> Fleet:
    run = Replay(settings, on_output)
    run.take_all(entries)
    return run.finish(now)
