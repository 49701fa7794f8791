"""The run log: an agent's last runs, numbered from 1 in the order in which they came.

It is the one place where runs are stored. The newest are rows, and each hundred settled ones are sealed into
a block of columns. A feature that works on recent runs rebuilds its view of them from here after a restore.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from math import inf
from typing import Any

import cramjam
import msgspec
from msgspec.structs import replace

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.record.blocks import BLOCK, REPORTED, Block, LoggedRun, column_of
from trackrecord.processors.record.error_templates import template
from trackrecord.processors.record.run_facts import ENDED, NOTHING, Facts, compressed, decompressed, fact
from trackrecord.schemas.entries import DIGEST_BYTES, Detail, Outcome, digest
from trackrecord.schemas.rules import KEPT_RUNS, AgentRules

MAX_BYTES_A_RUN = 400
"""On average, compressed. An ordinary run takes a tenth of it. Beyond the recent runs, half is allowed."""
RECENT = 5_000
MAX_PRACTICES = 8
MAX_EXAMPLE_LENGTH = 200
"""A run with a longer id is not named as an example."""
_BLOCK_KEYS = BLOCK * DIGEST_BYTES
_NO_KEY = bytes(DIGEST_BYTES)
_NO_FACTS = [NOTHING] * BLOCK
_NO_FACTS_PACKED, _ = compressed(_NO_FACTS)


def recent_runs(rules: AgentRules) -> int:
    """The runs that may wait for a verdict, and that tool calls and charts look among.

    Their cost is paid on every event or view, so the default horizon does not raise it. One that is set does.
    """
    return RECENT if rules.horizons.runs == KEPT_RUNS else rules.horizons.runs


def _characters(keys: bytes) -> str:
    """For each key, the character that its first two bytes number."""
    wide = bytearray(len(keys) // DIGEST_BYTES * 4)
    wide[2::4], wide[3::4] = keys[::DIGEST_BYTES], keys[1::DIGEST_BYTES]
    return wide.decode("utf-32-be", "surrogatepass")


def _kept(detail: Detail) -> Detail | None:
    """What a later verdict bears on, and what the advice reads. Free text is left out."""
    advised = detail.iterations is not None or detail.iteration_reason or detail.practices
    if not (advised or detail.measures or detail.lessons_applied):
        return None
    return Detail(
        measures=detail.measures,
        lessons_applied=detail.lessons_applied,
        iterations=detail.iterations,
        iteration_reason=detail.iteration_reason and template(detail.iteration_reason),
        practices=detail.practices[:MAX_PRACTICES],
    )


def _packed_facts(agent: Agent, runs: list[Facts | None]) -> bytes:
    if runs == _NO_FACTS:
        return _NO_FACTS_PACKED
    stored, dropped = compressed(runs)
    if dropped:
        agent.overflowed("run_facts", dropped)
    return stored


class _WithFacts(Processor, kw_only=True):
    """By keyword only, so that the released fields of `Runs` keep their places."""

    facts: list[Facts | None] = []
    """Of the last runs in `open`: those that an older release stored have none."""


class RunLog(_WithFacts):
    first: int = 1
    """The number of the oldest run that is kept."""
    blocks: list[Block] = []
    open: list[LoggedRun] = []
    waiting: int = 0
    """How many at the end of `open` have not settled."""
    keys: bytearray = bytearray()
    """A digest of the id of each run in `open`."""

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        """Version 1 sealed its blocks row by row."""
        keys, blocks = state.get("keys", b""), []
        for block in state.get("blocks", ()):
            runs = msgspec.msgpack.decode(bytes(cramjam.zstd.decompress(block)), type=list[LoggedRun])
            blocks.append(Block.of(runs, keys[:_BLOCK_KEYS], 0.0))
            keys = keys[_BLOCK_KEYS:]
        return state | {"blocks": blocks, "keys": keys}

    def on_record(self, agent: Agent, outcome: Outcome) -> None:
        kept, facts = replace(outcome, agent="", id=b"", sent=None), NOTHING
        if (detail := outcome.detail) is not None:
            kept.detail = _kept(detail)
            if detail.error and (error := template(detail.error)):
                facts = Facts(0, (fact(ENDED, error),))
        self.open.append(LoggedRun(kept, agent.history, reported_quality=outcome.quality))
        self.facts.append(facts)
        self.keys += digest(outcome.run_id) if outcome.run_id else _NO_KEY
        self.waiting += 1

    def open_facts(self) -> list[Facts | None]:
        """Of each run in `open`."""
        return [None] * (len(self.open) - len(self.facts)) + self.facts

    def facts_of(self, number: int) -> Facts | None:
        """None if they are not known, or the run is not kept."""
        if not self.first <= number < self.end:
            return None
        index, place = divmod(number - self.first, BLOCK)
        if index < len(self.blocks):
            return decompressed(self.blocks[index].facts, BLOCK).runs()[place]
        return self.facts[number - self.end] if self.end - number <= len(self.facts) else None

    def add_facts(self, agent: Agent, number: int, more: Facts) -> None:
        """What is unknown stays so: a part of a run's calls would pass for all of them."""
        index, place = divmod(number - self.first, BLOCK)
        if (back := self.end - number) <= len(self.facts):
            if known := self.facts[-back]:
                self.facts[-back] = known.joined(more)
        elif 0 <= index < len(self.blocks):
            runs = decompressed((block := self.blocks[index]).facts, BLOCK).runs()
            if known := runs[place]:
                runs[place], others = known.joined(more), self._bytes - len(block)
                block.facts, block.amendments = _packed_facts(agent, runs), block.amendments + 1
                self._bytes = others + len(block)

    def forget_last_facts(self) -> None:
        self.facts[-1] = None

    @property
    def end(self) -> int:
        """The number that the next run will get."""
        return self.first + len(self.blocks) * BLOCK + len(self.open)

    @cached_property
    def _bytes(self) -> int:
        return sum(map(len, self.blocks))

    def _store(self, number: int, run: LoggedRun) -> None:
        """Writes an amended run back, if it is sealed."""
        index, place = divmod(number - self.first, BLOCK)
        if index < len(self.blocks):
            others = self._bytes - len(block := self.blocks[index])
            block.amend(place, run)
            self._bytes = others + len(block)

    def _seal(self, agent: Agent) -> None:
        while len(self.open) - self.waiting >= BLOCK:
            keys = bytes(self.keys[:_BLOCK_KEYS])
            block = Block.of(self.open[:BLOCK], keys, agent.standing.newest_received)
            facts = self.open_facts()
            block.facts, self.facts = _packed_facts(agent, facts[:BLOCK]), facts[BLOCK:]
            self._bytes += len(block)
            self.blocks.append(block)
            if "_index" in vars(self):
                self._index += _characters(keys)
            del self.open[:BLOCK], self.keys[:_BLOCK_KEYS]
        horizon = agent.rules.horizons.runs
        room = (horizon + recent_runs(agent.rules)) * MAX_BYTES_A_RUN // 2
        while self.blocks:
            if (len(self.blocks) - 1) * BLOCK < horizon:
                if self._bytes <= room:
                    break
                agent.overflowed("run_bytes", BLOCK)
            agent.tell("on_evict", self.first + BLOCK)
            self._bytes -= len(self.blocks[0])
            if "_index" in vars(self):
                self._index = self._index[BLOCK:]
            del self.blocks[0]
            self.first += BLOCK

    def number_of(self, run_id: str, among: int | None = None) -> int | None:
        """The number of the latest kept run with this id; `among` the last so many, in whole blocks."""
        key, sealed = digest(run_id), len(self.blocks)
        if (found := self.keys.rfind(key)) >= 0:
            return self.first + sealed * BLOCK + found // DIGEST_BYTES
        oldest = 0 if among is None or among >= sealed * BLOCK else sealed + among // -BLOCK
        character, block = chr(key[0] << 8 | key[1]), sealed
        while (found := self._index.rfind(character, oldest * BLOCK, block * BLOCK)) >= 0:
            if (found := self.blocks[block := found // BLOCK].keys.rfind(key)) >= 0:
                return self.first + block * BLOCK + found // DIGEST_BYTES
        return None

    @cached_property
    def _index(self) -> str:
        """A character for each sealed run, from its key. A text is the quickest thing to search."""
        return "".join(_characters(block.keys) for block in self.blocks)

    def at(self, numbers: Iterable[int]) -> Iterator[LoggedRun]:
        """Quickest if the numbers are in order."""
        sealed = len(self.blocks)
        for block, places in groupby((n - self.first for n in numbers), lambda place: place // BLOCK):
            if block < sealed:
                yield from self.blocks[block].runs(place % BLOCK for place in places)
            else:
                yield from (self.open[place - sealed * BLOCK] for place in places)

    def values_at(self, name: str, numbers: Iterable[int]) -> list[Any]:
        """One column of these runs, which is far quicker than `at`."""
        found: list[Any] = []
        for block, places in groupby((n - self.first for n in numbers), lambda place: place // BLOCK):
            if block < len(self.blocks):
                values = self.blocks[block].values(name)
                found += [values[place % BLOCK] for place in places]
            else:
                found += column_of((self.open[place - len(self.blocks) * BLOCK] for place in places), name)
        return found

    def _numbered(self, numbers: range) -> Iterator[tuple[int, LoggedRun]]:
        return zip(numbers, self.at(numbers), strict=True)

    def find(self, run_id: str, among: int | None = RECENT) -> Outcome | None:
        """Most tool calls come before their outcome, so a search of every kept run would mostly be wasted."""
        return None if (number := self.number_of(run_id, among)) is None else next(self.at([number])).outcome

    def last(self, count: int) -> list[tuple[int, Outcome]]:
        """The last runs with their numbers, in the order in which they came."""
        return [(n, run.outcome) for n, run in self._numbered(range(self.first, self.end)[-count:])]

    def last_outcomes(self, count: int) -> list[Outcome]:
        """As `last`, without the numbers, and quicker."""
        if count > len(self.open):
            return [outcome for _, outcome in self.last(count)]
        return [run.outcome for run in self.open[len(self.open) - count :]]

    def by_time(self) -> list[Outcome]:
        """Every kept run as feedback has left it, oldest first."""
        return sorted((outcome for _, outcome in self.last(self.end)), key=lambda outcome: outcome.time)

    def settled(self, since: float = -inf, first_run: int = 0) -> Iterator[tuple[int, Outcome]]:
        """Each kept run that the version records hold, from a time and a number on, oldest first."""
        for index, start in enumerate(range(self.first, self.end, BLOCK)):
            if index >= len(self.blocks) or self.blocks[index].newest >= since:
                for number, run in self._numbered(range(max(start, first_run), min(start + BLOCK, self.end))):
                    if run.outcome.time >= since and (run.history or number < self.end - self.waiting):
                        yield number, run.outcome

    def last_is_newest_with(self, name: str, count: int) -> bool:
        """True only if the last run has this column, and is among the `count` with the latest times."""
        if not self.open or column_of(self.open[-1:], name)[0] is None:
            return False
        time = self.open[-1].outcome.time
        later = sum(run.outcome.time > time for run in self.open)
        return later < count and all(block.newest <= time for block in self.blocks)

    def newest(self, count: int, names: Iterable[str]) -> list[tuple[Any, ...]]:
        """The time, number and named columns of the runs with the latest times, oldest first."""
        names, starts = tuple(names), range(self.first, self.end + 1, BLOCK)
        numbers = range(starts[len(self.blocks)], self.end)
        columns = (column_of(self.open, name) for name in names)
        rows = sorted(zip(column_of(self.open, "time"), numbers, *columns, strict=True))
        for block, start in reversed([*zip(self.blocks, starts, strict=False)]):
            if len(rows) < count or block.newest > rows[-count][0]:
                numbers = range(start, start + BLOCK)
                rows += zip(block.values("time"), numbers, *map(block.values, names), strict=True)
                if len(rows) >= count:
                    rows.sort()
        return sorted(rows)[-count:]

    def reported(self, amount: str, count: int) -> list[float]:
        """The last values of an amount as the runs reported them, before any feedback; none of history."""
        column = REPORTED[amount]
        values = _recent(column_of(self.open, column), column_of(self.open, "history"))
        for block in reversed(self.blocks):
            if len(values) < count and block.reported[amount]:
                values[:0] = _recent(block.values(column), block.values("history"))
        return values[-count:]

    def count_reported(self, amount: str, first: int) -> int:
        """How many such values there are from the block that starts with run `first`."""
        sealed = sum(block.reported[amount] for block in self.blocks[(first - self.first) // BLOCK :])
        return sealed + len(_recent(column_of(self.open, REPORTED[amount]), column_of(self.open, "history")))


def _recent(values: Iterable[float | None], history: Iterable[bool]) -> list[float]:
    return [value for value, old in zip(values, history, strict=True) if value is not None and not old]
