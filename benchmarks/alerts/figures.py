"""The two figures of the benchmark, false pages and delay, and how its tables are printed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from statistics import median_high

from benchmarks.alerts.behaviour import Behaviour
from benchmarks.alerts.trial import BASELINE, Trial

LIFE = 10_000
"""Healthy outcomes of each agent after its baseline."""
LEAD_IN = 100
"""Healthy outcomes between the baseline and a fall, so that no detector starts from nothing."""
PATIENCE = 3_000


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    scale: float = 1.0

    def seeds(self, name: str, agents: int) -> list[str]:
        return [f"{self.seed} {name} {number}" for number in range(max(1, round(agents * self.scale)))]


def false_pages(seeds: Iterable[str], how: Behaviour, size: int = BASELINE, life: int = LIFE) -> Counter[str]:
    """By metric. With a `size` of 0 nothing is promoted."""
    pages: Counter[str] = Counter()
    for seed in seeds:
        trial = Trial.promoted(seed, how, size) if size else Trial(seed)
        trial.run(how, life)
        pages.update(page.metric for page in trial.fired)
    return pages


def falls(
    seeds: Iterable[str], before: Behaviour, after: Behaviour, size: int = BASELINE
) -> Iterator[tuple[Trial, int | None]]:
    """Each agent, stopped at its first page after the change, and the outcomes that this took."""
    for seed in seeds:
        trial = Trial.promoted(seed, before, size)
        trial.run(before, LEAD_IN)
        trial.fired.clear()
        trial.resolved.clear()
        yield trial, trial.until_fired(after, PATIENCE)


def median(delays: Iterable[int | None]) -> float:
    """A change that was missed counts as the longest delay."""
    return median_high(inf if delay is None else delay for delay in delays)


def shown(delay: float) -> str:
    return f"over {PATIENCE:,}" if delay == inf else f"{delay:,.0f}"


def rate(pages: int, outcomes: int) -> str:
    """In 100,000 outcomes, with the count behind it."""
    value = pages / outcomes * 100_000
    return f"{value:,.{2 if value < 10 else 0}f} ({pages:,})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
