"""Prometheus's text format, written by hand: prometheus_client takes several times as long over a fleet."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import prometheus_client

from trackrecord.processors import engine
from trackrecord.streams.metrics.catalogue import Metric


def _escaped(text: object) -> str:
    return str(text).replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


class Family(NamedTuple):
    """A feature's metric, as `Exposition` reads those of the catalogue."""

    series: str
    kind: str
    labels: tuple[str, ...]
    meaning: str


@cache
def families_of(metrics: tuple[engine.Metric, ...]) -> dict[str, Family]:
    return {
        name: Family(
            f"trackrecord_{name.removesuffix('_total')}{'_total' * (kind == 'counter')}",
            kind,
            ("agent", *labels),
            " ".join(meaning.split()).replace("\\", r"\\"),
        )
        for name, kind, meaning, labels in metrics
    }


@cache
def _template(metric: Metric | Family) -> str:
    return metric.series + "{" + "".join(f'{label}="%s",' for label in metric.labels) + '%sprefix="%s"} %r\n'


class Exposition:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._lines: defaultdict[Metric | Family, list[str]] = defaultdict(list)

    def add(
        self,
        metric: Metric | Family,
        value: float | None,
        *labels: object,
        extra: dict[str, str] | None = None,
    ) -> None:
        if value is not None:
            more = ""
            if extra:
                more = "".join(f'{k}="{_escaped(v)}",' for k, v in extra.items() if k not in metric.labels)
            line = _template(metric) % (*map(_escaped, labels), more, self._prefix, float(value))
            self._lines[metric].append(line)

    def text(self) -> bytes:
        families = (
            f"# HELP {m.series} {m.meaning}\n# TYPE {m.series} {m.kind}\n{''.join(lines)}".encode()
            for m, lines in self._lines.items()
        )
        return b"".join([*families, prometheus_client.generate_latest(prometheus_client.PROCESS_COLLECTOR)])
