"""The runs of an eval, held until its end because only all of them together show what each means."""

from typing import Any

from pydantic_core import to_json

from trackrecord.inputs.lines import MAX_DOCUMENT_BYTES
from trackrecord.inputs.readers import Fields, Source

MAX_RUNS = 100_000


def short_values(metadata: Fields) -> Fields:
    """What `--dimension` may want of a run that is held. A benchmark's metadata can hold whole patches."""
    return {key: value for key, value in metadata.items() if len(str(value)) <= 1_000}


class HeldRuns:
    """Past a limit the whole file is refused: a part of an eval would pass for all of it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._runs: list[tuple[Fields, object]] = []
        self._bytes = 0

    def expect(self, count: int) -> None:
        """For a file that tells how many are to come, before any is read."""
        if len(self._runs) + count > MAX_RUNS:
            raise self._source.unusable(f"too large: one eval has over {MAX_RUNS:,} runs; split it")

    def add(self, run: Fields, beside: object) -> None:
        self.expect(1)
        self._bytes += len(to_json((run, beside)))
        if self._bytes > MAX_DOCUMENT_BYTES:
            raise self._source.unusable(
                f"too large: the runs of one eval take over {MAX_DOCUMENT_BYTES:,} bytes; split it"
            )
        self._runs.append((run, beside))

    def release(self) -> list[tuple[Fields, Any]]:
        runs, self._runs, self._bytes = self._runs, [], 0
        return runs
