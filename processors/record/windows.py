"""Rolling windows of event time, and the last outcomes by event time.

A window is 30 buckets, the newest of which is still filling: it covers between 29/30 of its span and all
of it. A late outcome joins each window that still covers it.

Outcomes are counted from the run log, a block at a time. By then most have left the short windows, and need
no bucket there. A reader gets the stored buckets with the uncounted outcomes added.
"""

from functools import cache, cached_property
from typing import Any, ClassVar

from msgspec import Struct, field
from msgspec.structs import replace

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.record.blocks import BLOCK
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tally import Tally, add_to_each, change_of
from trackrecord.schemas.entries import Outcome
from trackrecord.schemas.times import span_seconds

BUCKETS = 30

Latest = tuple[float, int, bool | None, float | None, float | None, float | None, float | None]
_COLUMNS = ("time", "run number", "success", "duration_s", "tokens", "cost_usd", "quality")


@cache
def bucket_width(window: str) -> float:
    return span_seconds(window) / BUCKETS


def first_bucket(window: str, now: float) -> int:
    return int(now // bucket_width(window)) - BUCKETS + 1


class Window(Struct, array_like=True):
    first_run: int
    """A window added in the settings knows nothing of earlier runs."""
    buckets: dict[int, Tally] = {}


class Windows(Processor):
    name: ClassVar[str] = "windows"
    state_version: ClassVar[int] = 2

    counted: dict[str, Window] = field(default_factory=dict, name="by_span")
    evicted: list[Latest] = []
    """The last outcomes that the run log no longer holds, as after a long backfill. Usually none."""
    uncounted: int = 0
    """So many runs at the end of the log are in no bucket of `counted` yet."""

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        first = others.get(Runs.name, {}).get("first", 1)
        return state | {"evicted": [row for row in state.get("latest", ()) if row[1] < first]}

    def on_load(self, agent: Agent) -> None:
        self._log, self._count, self._standing = agent[Runs], agent.rules.last_outcomes, agent.standing
        self.__dict__.pop("latest", None)

    @cached_property
    def latest(self) -> list[Latest]:
        return sorted(self.evicted + self._log.newest(self._count, _COLUMNS[2:]))[-self._count :]

    def on_evict(self, agent: Agent, first: int) -> None:
        self.evicted = [row for row in self.latest if row[1] < first]

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        if not self.uncounted:
            for span in agent.rules.windows:
                self.counted.setdefault(span, Window(agent.run_number))
        self.uncounted += 1
        if not agent.run_number % BLOCK:
            self._catch_up()
        self.__dict__.pop("latest", None)

    def _catch_up(self) -> None:
        self.counted, self.uncounted = self.by_span, 0

    @property
    def by_span(self) -> dict[str, Window]:
        return self._with_uncounted(self.counted)

    def _with_uncounted(self, windows: dict[str, Window]) -> dict[str, Window]:
        """A copy, which shares the buckets that gain nothing."""
        if not self.uncounted:
            return windows
        runs = self._log.last_outcomes(self.uncounted)
        times, copies = [run.time for run in runs], {}
        holders: list[list[Tally]] = [[] for _ in runs]
        for span, window in windows.items():
            width, first = bucket_width(span), first_bucket(span, self._standing.newest or 0.0)
            kept = {number: bucket for number, bucket in window.buckets.items() if number >= first}
            changed: dict[float, Tally] = {}
            for time, tallies in zip(times, holders, strict=True):
                if (number := time // width) >= first:
                    if (bucket := changed.get(number)) is None:
                        old = kept.get(int(number))
                        bucket = changed[number] = kept[int(number)] = replace(old) if old else Tally()
                    tallies.append(bucket)
            copies[span] = Window(window.first_run, kept)
        for tallies, run in zip(holders, runs, strict=True):
            add_to_each(tallies, run)
        return copies

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        self.__dict__.pop("latest", None)
        if agent.run_number >= self._log.end - self.uncounted:
            return
        change = change_of(before, after)
        for span, window in self.counted.items():
            bucket = window.buckets.get(int(before.time // bucket_width(span)))
            if bucket is not None and agent.run_number >= window.first_run:
                bucket.merge(change)

    def on_rules(self, agent: Agent) -> None:
        self._catch_up()
        self.counted = {span: kept for span, kept in self.counted.items() if span in agent.rules.windows}
        self.on_load(agent)

    def over(self, span: str, now: float) -> Tally:
        if span not in self.counted:
            return Tally()
        window = self._with_uncounted({span: self.counted[span]})[span]
        return Tally.since(window.buckets, first_bucket(span, now))

    def over_latest(self) -> Tally:
        if not self.latest:
            return Tally()
        _, _, verdicts, *columns = zip(*self.latest, strict=True)
        known = [[value for value in column if value is not None] for column in columns]
        pairs = [figure for values in known for figure in (len(values), sum(values))]
        return Tally(len(verdicts), verdicts.count(True), verdicts.count(False), *pairs)

    def of_latest(self, *names: str) -> list[tuple[Any, ...]]:
        """Other columns of the last outcomes that the run log holds."""
        numbers = {row[1] for row in self.latest}
        return [row[2:] for row in self._log.newest(self._count, names) if row[1] in numbers]

    def verdicts_of_latest(self, parts: int = 1) -> list[Tally]:
        """What a sampled agent's rate needs of its last outcomes, in equal parts, oldest first."""
        rows, tallies = (
            self.of_latest("success", "assumed", "crashed", "sampled"),
            [Tally() for _ in range(parts)],
        )
        for place, (success, assumed, crashed, sampled) in enumerate(rows):
            tally = tallies[place * parts // len(rows)]
            tally.outcomes += 1
            if success is not None:
                judged = sampled and not (assumed or crashed)
                tally.successes += success
                tally.failures += not success
                tally.assumed += assumed
                tally.crashed += sampled and crashed
                tally.passed += judged and success
                tally.rejected += judged and not success
        return tallies

    def has_latest(self, measure: str) -> bool:
        # The lookout asks this of every agent, and the last run nearly always spares it `latest`.
        if not self.evicted and self._log.last_is_newest_with(measure, self._count):
            return True
        column = _COLUMNS.index(measure)
        return any(row[column] is not None for row in reversed(self.latest))

    def latest_durations(self) -> list[float]:
        return sorted(row[3] for row in self.latest if row[3] is not None)
