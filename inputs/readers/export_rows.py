"""A record of a tracing service's export, which reads the same from JSON, CSV or Parquet.

`startTime` is `start_time`, an object may be JSON or Python in a cell, and a number or a time may be text.
"""

import math
from typing import Any

from trackrecord.inputs.readers import Fields, Source
from trackrecord.inputs.saved import dates, values
from trackrecord.inputs.saved.names import spelling
from trackrecord.inputs.untyped import mapping, objects
from trackrecord.schemas.times import parse_time

_MAX_NAME = 200
_NULLS = frozenset({"", "nan", "NaN", "NaT", "None", "null", "NULL", "\\N", "<NA>"})
_LARGEST = 1e14


def has(record: Fields, *keys: str) -> bool:
    """For `recognizes`. A table with an `agent` and a `success` is the user's own, whatever else it kept."""
    spelt = set(map(spelling, record))
    return spelt.issuperset(map(spelling, keys)) and not spelt.issuperset(("agent", "success"))


def is_judged(record: Fields) -> bool:
    """For a row that is a whole run. No service gives it such a column, so the verdict is the user's own."""
    return not {"success", "passed"}.isdisjoint(map(spelling, record))


class Cells:
    """How one file writes its values. One that cannot be read costs only itself, with a warning."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._order = source.options.dates

    def left_out(self, key: str, kind: str) -> None:
        self._source.warn(f"values of {key[:60]!r} that are not {kind} were left out")

    def number(self, key: str, value: object) -> float | None:
        if isinstance(value, str):
            mark = self._source.options.decimal or ("point" if "." in value else None)
            try:
                return values.number(value, "tokens" if key.endswith("tokens") else "evals", mark)
            except values.AmbiguousError as error:
                raise self._source.unusable(f"{key}: {error}") from None
            except ValueError:
                return None
        return value if isinstance(value, int | float) else None

    def time(self, key: str, value: object) -> float | None:
        try:
            if isinstance(value, str):
                self._order = self._order or dates.order_shown(value)
                return parse_time(dates.moment(value, self._order))
            return parse_time(value)
        except values.AmbiguousError as error:
            raise self._source.unusable(f"{key}: {error}") from None
        except (ValueError, OverflowError):
            self.left_out(key, "times")
            return None


def _is_absent(value: object) -> bool:
    return value in _NULLS if isinstance(value, str) else value is None


class Row:
    """Each method gives the value of the first key that has one."""

    def __init__(self, fields: Fields, cells: Cells) -> None:
        self.fields = fields
        self._cells = cells
        self._spelt: Fields = {}
        self._nans: set[str] = set()
        for key, value in fields.items():
            if isinstance(value, float) and math.isnan(value):
                self._nans.add(spelling(key))
            elif not _is_absent(value):
                self._spelt.setdefault(spelling(key), value)

    def like(self, fields: Fields) -> "Row":
        """Other fields of the same file."""
        return Row(fields, self._cells)

    def _first(self, keys: tuple[str, ...]) -> tuple[str, Any]:
        return next(
            ((key, self._spelt[s]) for key in keys if (s := spelling(key)) in self._spelt), ("", None)
        )

    def _number(self, keys: tuple[str, ...]) -> tuple[str, Any]:
        """Where a number belongs, NaN is a fault to warn of. Elsewhere it is a gap."""
        key, value = self._first(keys)
        if value is None and self._nans:
            return next(((key, math.nan) for key in keys if spelling(key) in self._nans), ("", None))
        return key, value

    def mark(self, *keys: str) -> Any:
        """The value of a score."""
        return self._number(keys)[1]

    def get(self, *keys: str) -> Any:
        return self._first(keys)[1]

    def name(self, *keys: str) -> str | None:
        value = self.get(*keys)
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            return values.label(str(value))[:_MAX_NAME] or None
        return None

    def word(self, *keys: str) -> str:
        """An enum's member in lower case, also from `TraceState.OK`."""
        return (self.name(*keys) or "").rpartition(".")[2].lower()

    def text(self, *keys: str) -> str:
        return str(self.get(*keys) or "")

    def amount(self, *keys: str) -> float | None:
        key, value = self._number(keys)
        if value is None:
            return None
        if (number := self._cells.number(key, value)) is not None and 0 <= number <= _LARGEST:
            return number
        self._cells.left_out(key, "amounts")
        return None

    def total(self, whole: str, *parts: str) -> float | None:
        return self.amount(whole) or sum(self.amount(part) or 0 for part in parts) or None

    def time(self, *keys: str) -> float | None:
        key, value = self._first(keys)
        return None if value is None else self._cells.time(key, value)

    def parsed(self, *keys: str) -> Any:
        return values.in_cell(self.get(*keys))

    def part(self, *keys: str) -> "Row":
        value = self.parsed(*keys)
        self._expect_whole(keys, value)
        return self.like(mapping(value))

    def parts(self, *keys: str) -> list["Row"]:
        value = self.parsed(*keys)
        self._expect_whole(keys, value)
        return [self.like(item) for item in objects(value)]

    def _expect_whole(self, keys: tuple[str, ...], value: object) -> None:
        if isinstance(value, str) and value.startswith(("{", "[")):
            self._cells.left_out(keys[0], "whole JSON")

    def names(self, *keys: str) -> list[str]:
        items = values.items(self.get(*keys))
        names = (str(item).strip()[:_MAX_NAME] for item in items) if isinstance(items, list) else ()
        return [name for name in names if name]

    def under(self, prefix: str) -> Fields:
        """The columns that start so, by the rest of their names."""
        return {
            key[len(prefix) :]: value
            for key, value in self.fields.items()
            if key.lower().startswith(prefix) and not _is_absent(value)
        }
