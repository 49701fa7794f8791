"""Breaks the worker on purpose, to show that the harness notices.

`python -m benchmarks.chaos.mutations NAME worker ...` runs the real worker with one safeguard taken out.
"""

import sys
from collections.abc import Iterable, Iterator
from unittest.mock import patch

from trackrecord.cli.main import main
from trackrecord.processors.engine.partition_records import Folded
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry
from trackrecord.streams.state import checkpointing
from trackrecord.streams.state.checkpoints import Value


def no_marks() -> None:
    """The fold forgets each high-water mark before it looks at the next entry."""
    steps = Partition.steps

    def forgetful(partition: Partition, entries: Iterable[Entry]) -> Iterator[Folded | None]:
        def each() -> Iterator[Entry]:
            for entry in entries:
                partition.shared.marks.clear()
                yield entry

        return steps(partition, each())

    patch.object(Partition, "steps", forgetful).start()


def one_key() -> None:
    """Each agent, and each partition's cursor, has one key, which every checkpoint overwrites."""

    def keys(value: Value, partition: int) -> list[bytes]:
        start = f"{value.format}/{partition}/{value.subject}/0/0/-/{value.parts}"
        return [f"{start}/{part}".encode() for part in range(value.parts)]

    patch.object(Value, "keys", keys).start()
    # Stored whole: a newer state around older pieces would not decode, and so would miscount nothing.
    patch.object(checkpointing, "pieces_of", lambda agent: ()).start()
    patch.object(checkpointing, "stale", lambda keys, cursor: []).start()


MUTATIONS = {"no-marks": no_marks, "one-key": one_key}

if __name__ == "__main__":
    MUTATIONS[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
