"""The latest values of a measure, kept once for all its charts.

Most charts fall back to zero within a few values, and nobody asks what they held. So a chart only notes each
value's place here, and counts them into its cells when it is weighed, or when it outlasts the backlog.
The run log cannot serve: feedback amends its values, and a stratum's cuts move while a baseline fills.
"""

import struct

from msgspec import Struct

from trackrecord.processors.detectors.regression.cusum import Cell, Chart
from trackrecord.schemas.entries import Work
from trackrecord.schemas.versions import Version

MAX_VALUES = 128
"""A chart's note of a place then fits one byte."""
_ROW = struct.Struct("<Bd")
_pack = _ROW.pack


class Backlog(Struct, omit_defaults=True):
    codes: dict[tuple[Version, Work], int] = {}
    """The keys of cells, numbered in order."""
    rows: bytearray = bytearray()
    """Each value, with the code of its key."""
    examples: list[str] = []

    def add(self, version: Version, work: Work, value: float, example: str) -> int:
        """Returns a chart's note of it as a good value."""
        codes, examples = self.codes, self.examples
        self.rows.extend(_pack(codes.setdefault((version, work), len(codes)), value))
        examples.append(example)
        return 2 * len(examples) - 2

    def count_into(self, charts: list[Chart]) -> None:
        keys, rows, examples = [*self.codes], [*_ROW.iter_unpack(self.rows)], self.examples
        for chart in charts:
            cells: list[Cell | None] = [None] * len(keys)
            for note in chart.uncounted:
                code, value = rows[note >> 1]
                if (cell := cells[code]) is None:
                    cell = cells[code] = chart.cells.get(keys[code]) or chart.new_cell(keys[code])
                cell.n += 1
                cell.total += value
                if note & 1:
                    cell.add_bad(examples[note >> 1])
            chart.uncounted.clear()
