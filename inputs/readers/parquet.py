"""Parquet, a few rows at a time. The folders of a partitioned table give the columns that its files lack."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, BinaryIO
from urllib.parse import unquote

from trackrecord.inputs.lines import MAX_UNZIPPED_RATIO, most_unpacked
from trackrecord.inputs.readers import Container, Table

MAX_BATCH_BYTES = 128 * 1_048_576
MAX_BATCH_VALUES = 4_000_000
BATCH_ROWS = 64
_ANY_RATIO_VALUES = 4_000_000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Parquet(Container):
    format = "Parquet"
    magic = b"PAR1"

    def tables(self, file: BinaryIO) -> Iterator[Table]:
        with self.source.needs("parquet"):
            from pyarrow import parquet

        size, footer = file.seek(0, 2), parquet.read_metadata(file)
        self._refuse_bomb(footer, size)
        # Texts stay in their dictionaries until it is known how much room their repeats will take.
        texts = [each.path for each in footer.schema if each.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(
            file, metadata=footer, read_dictionary=texts, buffer_size=1_048_576, pre_buffer=False
        )
        columns = table.schema_arrow.names
        pairs = (folder.partition("=") for folder in PurePath(self.source.name).parent.parts)
        parts = {
            name: None if value == _NO_PARTITION else unquote(value)
            for name, sign, value in pairs
            if sign and name not in columns
        }
        yield Table(self._rows(table, [*parts.values()]), [*columns, *parts])

    def _refuse_bomb(self, footer: Any, size: int) -> None:
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        unpacked = values = 0
        for group in groups:
            chunks = [group.column(number) for number in range(group.num_columns)]
            unpacked += sum(chunk.total_uncompressed_size for chunk in chunks)
            values += (in_group := sum(chunk.num_values for chunk in chunks))
            if in_group * min(BATCH_ROWS, group.num_rows) > MAX_BATCH_VALUES * group.num_rows:
                raise self.source.unusable(f"{BATCH_ROWS} of its rows hold over {MAX_BATCH_VALUES:,} values")
        if unpacked > most_unpacked(size) or values > max(_ANY_RATIO_VALUES, MAX_UNZIPPED_RATIO * size):
            raise self.source.unusable(
                f"it unpacks to over {MAX_UNZIPPED_RATIO} times its size, as a bomb does; if it is sound, "
                "save it as JSON Lines"
            )

    def _rows(self, table: Any, parts: list[str | None]) -> Iterator[list[object]]:
        for group in range(table.num_row_groups):
            for batch in table.iter_batches(BATCH_ROWS, [group], use_threads=False):
                if sum(map(_text_bytes, batch.columns)) > MAX_BATCH_BYTES:
                    reason = f"{BATCH_ROWS} of its rows hold over {MAX_BATCH_BYTES:,} bytes"
                    raise self.source.unusable(reason)
                columns = [
                    column.cast(_plain(column.type), safe=False).to_pylist() for column in batch.columns
                ]
                yield from ([*row, *parts] for row in zip(*columns, strict=True))


def _text_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        return int(compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if types.is_nested(array.type) else 0


def _plain(kind: Any) -> Any:
    """The type as Python can hold it: with no dictionaries, no nanoseconds, and no zone but UTC."""
    import pyarrow as arrow
    from pyarrow import types

    if types.is_dictionary(kind):
        return kind.value_type
    if types.is_timestamp(kind):
        return arrow.timestamp("us")
    if types.is_duration(kind):
        return arrow.duration("us")
    if types.is_time64(kind):
        return arrow.time64("us")
    if types.is_struct(kind):
        return arrow.struct([each.with_type(_plain(each.type)) for each in kind])
    if types.is_list(kind) or types.is_large_list(kind):
        return arrow.large_list(_plain(kind.value_type))
    return kind


READER = Parquet
