"""The comparison as a picture: delay against false pages, one panel for each size of fall."""

from collections.abc import Sequence
from math import inf
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.alerts.comparison import FALLS, Family, Result
from benchmarks.alerts.figures import PATIENCE

_STYLES: dict[Family, tuple[str, str]] = {
    "trackrecord": ("#c8102e", "*"),
    "optimal CUSUM": ("#000000", "+"),
    "River, tuned": ("#0072b2", ""),
    "River, defaults": ("#e69f00", ""),
    "simple rule": ("#777777", ""),
}
_MARKERS = {"ADWIN": "o", "Page-Hinkley": "s", "HDDM-A": "^", "HDDM-W": "v", "Cold streak": "X"}
_NONE_AT = 0.02
"""Where a detector with no false page stands on the logarithmic axis."""


def _label(result: Result) -> str:
    if result.family.startswith("River"):
        return f"{result.name}{result.family.removeprefix('River')}"
    return "Optimal CUSUM, told both rates" if result.family == "optimal CUSUM" else result.name


def draw(results: Sequence[Result], path: Path) -> None:
    figure = Figure(figsize=(11, 5), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(FALLS))
    for panel, rate in zip(panels, FALLS, strict=True):
        panel.axvspan(1, 10_000, color="#f1f1f1", zorder=0)
        panel.text(1.3, 0.97, "over budget", transform=panel.get_xaxis_transform(), va="top", color="#666666")
        shown = [result for result in results if result.delays.get(rate, inf) <= PATIENCE]
        for result in shown:
            colour, marker = _STYLES[result.family]
            ours = result.family == "trackrecord"
            panel.scatter(
                result.false_pages / result.outcomes * 100_000 or _NONE_AT,
                result.delays[rate],
                color=colour,
                marker=marker or _MARKERS.get(result.name, "D"),
                s=190 if ours else 90 if marker else 45,
                zorder=2 if ours else 3,
                label=_label(result),
            )
        panel.set(title=f"80% → {rate:.0%}", xscale="log", xlim=(0.012, 10_000))
        panel.set_ylim(0, 1.15 * max(result.delays[rate] for result in shown))
        panel.set_xticks([_NONE_AT, 0.1, 1, 10, 100, 1_000], ["0", "0.1", "1", "10", "100", "1,000"])
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Median outcomes until the page")
    panels[1].set_xlabel("False alerts in 100,000 healthy outcomes")
    figure.suptitle("Simulated falls in success rate: lower and further left is better")
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)
