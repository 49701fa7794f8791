"""Folds the ledger, stores what comes of it, and checkpoints.

The outputs of some packs are stored in one transaction with how far they reach, so a restart folds again from
the checkpoint and stores nothing twice. A checkpoint replaces the last one and trims the ledger in another.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from trackrecord.processors.engine.partition_records import Receipt
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry
from trackrecord.schemas.notices import Notice
from trackrecord.schemas.outputs import UNCOUNTED, DeadLetter, Output
from trackrecord.streams.embedded import outbox, outputs
from trackrecord.streams.embedded.changes import Changes, insist
from trackrecord.streams.embedded.database import Database, StoreError
from trackrecord.streams.embedded.ledger import ORIGIN, Ledger, add
from trackrecord.streams.state import checkpointing
from trackrecord.streams.state.checkpoints import Place, latest_cursor, stale
from trackrecord.streams.state.garbage import long_lived
from trackrecord.streams.state.noting import note
from trackrecord.streams.state.position import Position

log = logging.getLogger(__name__)

_CHECKPOINT_AFTER_S = 8
"""Of folding. That is what a restart after a crash has to do again."""


class _Own(Position):
    may_lack_features = True


class Folding:
    position: Position

    def __init__(
        self, database: Database, ledger: Ledger, changes: Changes, lock: asyncio.Lock, interval: float
    ) -> None:
        self._database, self._ledger, self._changes, self._lock = database, ledger, changes, lock
        self._interval = interval
        self._published: int = database.fact("published", 0)
        self._checkpointed_at, self._worked = time.monotonic(), 0.0
        self._stored: set[bytes] = set()
        self.on_output: Callable[[Output], None] = lambda output: None
        self.receipts: dict[bytes, Receipt | None] = {}
        """The answers that someone waits for."""
        self.done = 0
        """All before this offset is folded, and its outputs are stored."""
        self.moved_at = time.monotonic()
        self.checkpoints = self.batches = self.records = self.restored_records = 0
        self.dead_letters: Counter[str] = Counter()

    async def restore(self) -> None:
        records = dict(self._database.rows("SELECT key, value FROM checkpoints"))
        with long_lived():
            self.position = await _Own.restored(0, self._database.id, latest_cursor(records, 0), records)
        self._stored, self.restored_records = set(records), len(records)
        self.done = self.position.place.offset

    async def run(self) -> None:
        while True:
            await self._changes.until(lambda: self._ledger.end > max(self.done, 1))
            await self._fold_some()
            if (
                self._worked > _CHECKPOINT_AFTER_S
                or time.monotonic() > self._checkpointed_at + self._interval
            ):
                await self.checkpoint()
            await asyncio.sleep(0)

    async def _fold_some(self) -> None:
        made, handed, notices, receipts = list[Output](), list[Entry](), list[Notice](), list[Receipt]()
        async with self._lock:
            position, began = self.position, time.monotonic()
            for offset, record in self._ledger.read(position.place.offset):
                position.skip_to(offset)
                folded, place = await position.fold_gently(record)
                self.records += 1
                if offset >= self._published:
                    made += folded.outputs
                    notices += folded.notices
                    receipts += folded.receipts
                    handed += (entry for _, entry in position.addressed(folded, place))
            self._worked += time.monotonic() - began
        if made or handed or notices:
            await insist(partial(self._store, made, handed, notices, position.place.offset))
        self.receipts |= {each.id: each for each in receipts if each.id in self.receipts}
        note(made, self.dead_letters, log)
        for output in made:
            self.on_output(output)
        self.done, self.moved_at, self.batches = position.place.offset, time.monotonic(), self.batches + 1
        self._ledger.note_folded(self.done)
        self._changes.announce()

    def _store(self, made: list[Output], handed: list[Entry], notices: list[Notice], reach: int) -> None:
        with self._database.transaction() as link:
            outputs.store(link, made)
            outbox.store(link, notices)
            add(link, handed)
            for letter in made:
                if type(letter) is DeadLetter and letter.stage in UNCOUNTED and letter.origin.topic == ORIGIN:
                    self._ledger.keep_original(link, letter.origin.offset or 0)
            self._database.set_fact("published", reach)

    async def checkpoint(self) -> None:
        """If the disk is full, the last one stands, and the ledger keeps all since."""
        async with self._lock:
            if self.done != self.position.place.offset:
                return
            self._checkpointed_at, self._worked = time.monotonic(), 0.0
            try:
                self._write(await checkpointing.take(self.position))
            except StoreError:
                return

    def _write(self, checkpoint: checkpointing.Checkpoint, *first: Output) -> None:
        records = checkpoint.agents | checkpoint.cursor_records
        gone = stale(self._stored, checkpoint.cursor)
        with self._database.transaction(sum(map(len, records.values()))) as link:
            link.executemany("DELETE FROM checkpoints WHERE key = ?", zip(gone, strict=True))
            link.execute("DELETE FROM ledger WHERE offset < ?", (checkpoint.cursor.place.offset,))
            link.executemany("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", records.items())
            outputs.store(link, first)
            outputs.trim(link)
            outbox.trim(link)
        self._stored = self._stored.difference(gone).union(records)
        checkpoint.position.manifest, checkpoint.position.changed = checkpoint.cursor.manifest, {}
        self.checkpoints += 1

    async def replace_state(self, partition: Partition) -> None:
        """The caller holds the lock, and all that was folded is stored."""
        old = self.position.place
        # Nothing that they stand for can come again here, and they could be of a later copy of this folder.
        partition.shared.marks.clear()
        position = _Own(0, self._database.id, partition, Place(old.epoch + 1, old.offset))
        position.changed = dict.fromkeys(partition.agents, Place(old.epoch + 1, old.offset - 1))
        library = [update for agent in partition.agents.values() for update in agent.publish.library()]
        self._write(await checkpointing.take(position), *library)
        self.position = position
        self._changes.announce()
