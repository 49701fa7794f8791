"""The series of the dimensions that the settings ask for. No other dimension ever becomes a label."""

import re
from collections.abc import Iterator, Mapping

from trackrecord.processors.engine import Agent
from trackrecord.processors.views.dimensions import tables
from trackrecord.schemas.rules import TAKEN_LABELS
from trackrecord.schemas.settings import MetricSettings
from trackrecord.streams.metrics.catalogue import DIMENSION_RUNS, Metric

_POOLED = "(other)"
_TAKEN = (*TAKEN_LABELS, "page_id", "alertname")


def label_of(dimension: str) -> str:
    name = re.sub(r"[^a-zA-Z0-9_]", "_", dimension)
    return name if name[0].isalpha() and name not in _TAKEN else f"dimension_{name}"


def alert_labels(dimensions: Mapping[str, str], settings: MetricSettings) -> dict[str, str]:
    return {label_of(name): dimensions[name] for name in settings.dimensions if name in dimensions}


def samples(agent: Agent, settings: MetricSettings) -> Iterator[tuple[Metric, float | None, str, str]]:
    for name, table in tables(
        [agent], settings.dimensions, last=DIMENSION_RUNS, most=settings.values
    ).items():
        # By label, since a customer may be called what the pool is.
        rows = {row["value"]: row for row in table["values"]}
        for value, row in (rows | ({_POOLED: table["pooled"]} if table["pooled"] else {})).items():
            yield Metric.DIMENSION_SUCCESS_RATIO, row["success_rate"], name, value
            yield Metric.DIMENSION_VERDICTS, row["verdicts"], name, value
            yield Metric.DIMENSION_OUTCOMES, row["outcomes"], name, value
