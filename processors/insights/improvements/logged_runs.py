"""The runs of the evidence that the run log holds, in order of time, packed until someone reads them."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf
from operator import attrgetter
from typing import Any

import msgspec

from trackrecord.processors.insights.improvements.evidence import MAX_TEXT, RunEvidence, Spending, short
from trackrecord.processors.insights.improvements.packed import PackedList
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.entries import Detail, Outcome

Spent = tuple[int, Spending | None]
"""What is stored of a run: its number and its calls."""
_run = msgspec.msgpack.Decoder(RunEvidence).decode
_runs = msgspec.msgpack.Decoder(list[RunEvidence]).decode
_spent = msgspec.msgpack.Decoder(Spent).decode
_all_spent = msgspec.msgpack.Decoder(list[Spent]).decode
_COLUMNS = (
    *("time", "run_id", "task_id", "work", "success", "quality", "tokens"),
    *("sampled", "assumed", "crashed", "detail"),
)
_fields_of = attrgetter(*_COLUMNS)


def _row(number: int, *fields: Any) -> RunEvidence:
    """`fields` are a logged run's `_COLUMNS`."""
    time, run_id, task_id, work, success, quality, tokens, sampled, assumed, crashed, detail = fields
    run_id = run_id if len(run_id) <= MAX_TEXT else short(run_id)
    run = RunEvidence(
        number, time, run_id, work[0], success, quality, tokens, "" if run_id else short(task_id)
    )
    if sampled or crashed:
        run.assumed, run.crashed = assumed and sampled, crashed
    if detail is not None:
        run.iterations, run.reason = detail.iterations, detail.iteration_reason
        run.practices = detail.practices
    return run


def _is_telling(detail: Detail | None, spending: Spending | None) -> bool:
    return (detail is not None and detail.iterations is not None) or bool(spending and spending.wasted)


class LoggedRuns:
    """It keeps `stored` up to date. The rest is a cache, with an entry for each run in the same order."""

    __slots__ = ("_log", "_newest", "_packed", "_stored", "qualities", "telling")

    def __init__(self, stored: PackedList, log: Runs) -> None:
        self._stored, self._log = stored, log
        self._packed: PackedList | None = None
        spent = _all_spent(stored.whole())
        numbers = [number for number, _ in spent]
        self._newest: float = max(log.values_at("time", numbers[-1:]), default=-inf)
        self.qualities: list[float | None] = log.values_at("quality", numbers)
        self.telling = bytearray(
            map(_is_telling, log.values_at("detail", numbers), (own for _, own in spent))
        )
        """1 for a run that bears on rework or on waste."""

    @property
    def _rows(self) -> PackedList:
        """Kept only from when they are first read, which for many agents is never."""
        if self._packed is None:
            self._packed, numbers = PackedList(), [number for number, _ in _all_spent(self._stored.whole())]
            for row in map(_row, numbers, *(self._log.values_at(name, numbers) for name in _COLUMNS)):
                self._packed.push(row)
        return self._packed

    def add(self, number: int, logged: Outcome, spending: Spending | None, most: int) -> None:
        """May drop the oldest run, if there are then more than `most`."""
        qualities, telling = self.qualities, _is_telling(logged.detail, spending)
        if logged.time < self._newest:
            place = bisect_right(range(len(qualities)), logged.time, key=lambda place: self.row(place).time)
            self._rows.insert(place, _row(number, *_fields_of(logged)))
            self._stored.insert(place, (number, spending))
            qualities.insert(place, logged.quality)
            self.telling.insert(place, telling)
            return
        self._newest = logged.time
        if self._packed is not None:
            self._packed.push(_row(number, *_fields_of(logged)), most)
        self._stored.push((number, spending), most)
        qualities.append(logged.quality)
        self.telling.append(telling)
        if len(qualities) > most:
            del qualities[0], self.telling[0]

    def oldest_time(self) -> float:
        if self._packed is None:
            return float(self._log.values_at("time", [self.spent(0)[0]])[0])
        return self.row(0).time

    def drop_first(self) -> None:
        if self._packed is not None:
            self._packed.drop_first()
        self._stored.drop_first()
        del self.qualities[0], self.telling[0]

    def row(self, place: int) -> RunEvidence:
        """Without its spending."""
        return _run(self._rows.at(place))

    def unpacked(self) -> list[RunEvidence]:
        runs = _runs(self._rows.whole())
        for run, (_, spending) in zip(runs, _all_spent(self._stored.whole()), strict=True):
            run.spending = spending
        return runs

    def place_of_id(self, run_id: str) -> int | None:
        for place in self._rows.places_with(run_id):
            if self.row(place).run_id == run_id:
                return place
        return None

    def amend(self, number: int, after: Outcome) -> bool:
        """False if the run is not here."""
        for place in self._stored.places_with(number):
            if (row := self.row(place)).number == number:
                amend(row, after)
                self._rows.put(place, row)
                self.qualities[place] = row.quality
                return True
        return False

    def spent(self, place: int) -> Spent:
        return _spent(self._stored.at(place))

    def put_spent(self, place: int, number: int, spending: Spending) -> None:
        self._stored.put(place, (number, spending))
        self.telling[place] |= bool(spending.wasted)


def amend(run: RunEvidence, after: Outcome) -> None:
    run.success, run.quality = after.success, after.quality
    run.assumed, run.crashed = after.assumed and after.sampled, after.crashed


def stored_form(runs: Iterable[RunEvidence]) -> PackedList:
    stored = PackedList()
    for run in runs:
        stored.push((run.number, run.spending))
    return stored


def oldest_number(stored: PackedList) -> float:
    return min((number for number, _ in _all_spent(stored.whole())), default=inf)
