"""Runs a reader, so that a fault of its own costs one record, and a file that it cannot open is named."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.readers import Fields, Reader, RecordReader, Translated


def guarded(reader: Reader, method: Callable[..., Iterable[Translated]], *given: Any) -> Iterator[Translated]:
    try:
        yield from method(*given)
    except UnusableInputError:
        raise
    except BadRecordError as error:
        yield error
    except Exception as error:
        yield BadRecordError(f"not as {reader.format} should be: {type(error).__name__}: {error}")


class Guarded:
    """A reader as a `Translator`, which yields its faults and does not raise them."""

    def __init__(self, reader: RecordReader) -> None:
        self._reader = reader

    def take(self, document: Fields) -> Iterator[Translated]:
        return guarded(self._reader, self._reader.take, document)

    def finish(self) -> Iterator[Translated]:
        return guarded(self._reader, self._reader.finish)


@contextlib.contextmanager
def opening(refuse: Callable[[str], UnusableInputError]) -> Iterator[None]:
    """Libraries raise what they like on a damaged file."""
    try:
        yield
    except UnusableInputError:
        raise
    except Exception as error:
        raise refuse(f"it is damaged or cut short: {str(error)[:300] or type(error).__name__}") from None
