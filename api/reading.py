"""The flags of the commands as keywords, checked; and one reading of some sources under them."""

import codecs
import contextlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, get_args

from pydantic import ValidationError

from trackrecord.api.sources import FilePath, Source, Staging
from trackrecord.inputs.config_file import read_config
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import expand
from trackrecord.inputs.saved.dates import DateOrder
from trackrecord.inputs.saved.names import Names
from trackrecord.inputs.saved.survey import Options
from trackrecord.inputs.saved.values import DecimalMark
from trackrecord.schemas.rules import explain, merged
from trackrecord.schemas.settings import Settings

SettingsLike: TypeAlias = Settings | Mapping[str, Any] | FilePath
Texts: TypeAlias = str | Iterable[str]


class Reading(TypedDict, total=False):
    """Each is the flag of the same name."""

    map: Mapping[str, str]
    """Their name for a column or a value, and ours. An empty text drops the column."""
    dimension: Texts | Mapping[str, str]
    """Columns to make dimensions of; or each dimension's name with its column."""
    dates: DateOrder
    decimal: DecimalMark
    encoding: str
    settings: SettingsLike
    """As a TOML file would nest them, or the path of one. No environment variable is read."""


def texts(given: Texts) -> list[str]:
    return [*map(str, given)] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def refuse_unknown(given: Mapping[str, object], known: type) -> None:
    if unknown := sorted(given.keys() - known.__annotations__):
        raise TypeError(f"there is no keyword {unknown[0]!r}; there are {', '.join(known.__annotations__)}")


def _settings(given: SettingsLike, dimensions: Mapping[str, str]) -> Settings:
    if isinstance(given, Settings):
        otlp = given.otlp.model_copy(update={"dimensions": {**given.otlp.dimensions, **dimensions}})
        return given.model_copy(update={"otlp": otlp}) if dimensions else given
    values = dict(given) if isinstance(given, Mapping) else read_config(os.fspath(given))
    try:
        return Settings.model_validate(
            merged(values, {"otlp": {"dimensions": dimensions}} if dimensions else {})
        )
    except ValidationError as error:
        raise ValueError(f"settings: {explain(error)}") from None


def checked(agent: str | None, reading: Reading) -> tuple[Options, Settings]:
    refuse_unknown(reading, Reading)
    for name, choices in (("dates", get_args(DateOrder)), ("decimal", get_args(DecimalMark))):
        if reading.get(name) not in (None, *choices):
            raise ValueError(f"{name} should be {' or '.join(map(repr, choices))}")
    if encoding := reading.get("encoding"):
        codecs.lookup(encoding)
    columns = reading.get("dimension") or ()
    dimensions = dict(columns) if isinstance(columns, Mapping) else {name: name for name in texts(columns)}
    settings = _settings(reading.get("settings") or {}, dimensions)
    options = Options(
        agent=agent,
        renamed=tuple((str(theirs), ours or "") for theirs, ours in (reading.get("map") or {}).items()),
        dates=reading.get("dates"),
        decimal=reading.get("decimal"),
        encoding=encoding,
        otlp=settings.otlp,
        claude_code=settings.claude_code.model_copy(update={"agent": agent} if agent else {}),
        dimensions=tuple(dimensions.items()),
    )
    return options, settings


@contextlib.contextmanager
def opened(sources: Sequence[Source], options: Options, settings: Settings) -> Iterator[EventFiles]:
    if not sources:
        raise TypeError("nothing to replay: give paths, dicts or a data frame")
    with tempfile.TemporaryDirectory(prefix="trackrecord-") as folder:
        staging = Staging(Path(folder), Names(options.renamed))
        paths = expand([path for source in sources for path in staging.paths(source)])
        files = EventFiles(paths, settings.max_record_bytes, time.time(), options=options)
        for number, facts in enumerate(files.facts):
            files.names[number] = facts.name = staging.labels.get(paths[number], facts.name)
        yield files
