"""The Faust table that holds the per-agent state, as checkpoints.

Faust restores it from its changelog. We write the changelog ourselves, because Faust only logs a send
that failed.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import faust

from trackrecord.streams.checkpoints import Records, partition_of_key


class CheckpointTable(faust.Table[bytes, bytes]):
    logger = logging.getLogger("faust.checkpoints")
    restored_records = 0

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        events = list(batch)
        self.restored_records += len(events)
        super().apply_changelog_batch(events)

    def by_partition(self) -> defaultdict[int, Records]:
        records: defaultdict[int, Records] = defaultdict(dict)
        for key, value in self.data.items():
            if value:
                records[partition_of_key(key)][key] = value
        return records

    def drop(self, keys: Iterable[bytes]) -> None:
        """From Faust's copy, and only keys that have a tombstone: it never reads the live ones again."""
        for key in keys:
            self.data.pop(key, None)
