"""A table for each dimension: how the runs of each customer, region or the like go, for one agent or many.

It is read from the run log, so it costs nothing until someone asks, and feedback has amended it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from trackrecord.processors.engine import Agent
from trackrecord.processors.record.run_log import RECENT, recent_runs
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.stats.probability import chance_of_so_many
from trackrecord.processors.views.figures import Figures, counts_of
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.groups import Codes, Groups, Mean, Together
from trackrecord.schemas.dimensions import EVERYWHERE, MAX_DIMENSIONS, Where

SHOWN = 12
SHOWN_IF_ASKED = 50
MAX_SHOWN = 500
ALL_KEPT = 10**9
MAX_FLEET_AGENTS = 400
_FLEET_RUNS = 200_000
_LEAST_REACH = 200
_TESTED = 200
"""So many of the commonest values are tested. One that is worse gets a row before a commoner one does."""
_LEAST_RUNS = 5
"""Of a value with a row of its own, where not all have room."""
_CHANCE = 0.05
_AMOUNTS = ("cost_usd", "duration_s")


def runs_of(agent: Agent, where: Where, last: int | None) -> RunTable:
    """Among its `last` runs; by default its recent ones."""
    return RunTable(agent[Runs], last or recent_runs(agent.rules)).where(where)


def has_any(agent: Agent) -> bool:
    """Whether `tables` would find a dimension among its recent runs."""
    return bool(_Asked([agent], EVERYWHERE, None).counts)


def _newest(groups: Codes, count: int) -> Codes:
    """The places of each group's last so many."""
    order = np.argsort(groups, kind="stable")
    ends = np.cumsum(np.bincount(groups))[groups[order]]
    return order[ends - np.arange(len(groups)) <= count]


def _hits(rate: float, worth: float) -> tuple[int, int]:
    return round(rate * max(1, round(worth))), max(1, round(worth))


class _Split:
    """The runs of some agents by one dimension: a group for each of `values`, the pooled rest, and none."""

    def __init__(self, name: str, values: Sequence[str]) -> None:
        self.name, self.values, size = name, values, len(values) + 2
        self._places = {value: place for place, value in enumerate(values)} | {"": size - 1}
        self._all, self._lately = Together(size), Together(size)
        self._own, self._others = Mean(size), Mean(size)
        self._amounts = {amount: np.zeros((2, size)) for amount in _AMOUNTS}
        self._excess, self._worst = np.zeros(size), np.full(size, None)

    def add(self, agent: Agent, runs: RunTable, *, in_full: bool) -> None:
        size, (codes, values) = len(self.values) + 2, runs.dimension(self.name)
        codes = np.array([self._places.get(value, size - 2) for value in values], np.intp)[codes]
        groups = Groups(agent, runs, codes, size)
        (own, own_worth), (others, others_worth) = groups.rates(), groups.rates(of_others=True)
        # Each agent is held against itself, or a customer of the hardest agent would look bad.
        compared = np.where(np.isnan(own + others), 0.0, groups.ended)
        self._own.add(compared, own, own_worth)
        self._others.add(compared, others, others_worth)
        if not in_full:
            return
        self._all.add(groups)
        newest = _newest(codes, agent.rules.last_outcomes)
        self._lately.add(Groups(agent, runs[newest], codes[newest], size))
        excess = np.nan_to_num((others - own) * np.sqrt(own_worth))
        self._worst[excess > self._excess] = agent.name
        self._excess = np.maximum(self._excess, excess)
        for amount in _AMOUNTS:
            known = ~np.isnan(column := runs.column(amount))
            self._amounts[amount] += [np.bincount(codes[known], each, size) for each in (None, column[known])]

    def stands_out(self, group: int, among: int) -> Literal["worse", "better"] | None:
        """By Fisher's test on what the verdicts are worth, with the chance shared `among` the values."""
        own, others = self._own.of(group), self._others.of(group)
        if own is None or others is None:
            return None
        level, here, there = _CHANCE / 2 / among, _hits(*own), _hits(*others)
        if chance_of_so_many(*there, *here) < level:
            return "worse"
        return "better" if chance_of_so_many(*here, *there) < level else None

    def row(self, group: int, among: int) -> Figures | None:
        if not (outcomes := int(self._all.outcomes[group])):
            return None
        found, lately, others = (
            self._all.estimate(group),
            self._lately.estimate(group),
            self._others.of(group),
        )
        (costed, cost), (timed, duration) = (self._amounts[each][:, group].tolist() for each in _AMOUNTS)
        standing = self.stands_out(group, among)
        return {
            "outcomes": outcomes,
            "verdicts": found.verdicts,
            **found.figures(),
            "lately": {"outcomes": int(self._lately.outcomes[group]), **lately.figures()},
            "other_rate": others and others[0],
            "stands_out": standing,
            "cost_usd": cost if costed else None,
            "mean_duration_s": duration / timed if timed else None,
            "agents": int(self._all.agents[group]),
            "worst_agent": self._worst[group] if standing == "worse" else None,
        }


class _Asked:
    def __init__(self, agents: Sequence[Agent], where: Where, last: int | None) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._where, self._last = where, last
        self._names: list[tuple[Agent, set[str]]] = []
        # The columns of a whole fleet would not fit in memory, so only one agent's are kept between passes.
        self._only = runs_of(agents[0], where, last) if len(agents) == 1 else None
        for agent in agents:
            names = set()
            for dimensions, count in counts_of(self._runs(agent), "dimensions"):
                for name, value in dimensions:
                    self.counts[name][value] += count
                    names.add(name)
            self._names.append((agent, names))

    def _runs(self, agent: Agent) -> RunTable:
        return runs_of(agent, self._where, self._last) if self._only is None else self._only

    def fill(self, splits: Sequence[_Split], *, in_full: bool) -> None:
        for agent, names in self._names:
            if its := [split for split in splits if split.name in names]:
                runs = self._runs(agent).by_time()
                for split in its:
                    split.add(agent, runs, in_full=in_full)


def _alerts(states: Iterable[Agent]) -> dict[tuple[str, str], list[Figures]]:
    named: dict[tuple[str, str], list[Figures]] = {}
    for alert in (alert for state in states for alert in state.publish.firing()):
        for dimension in alert.dimensions.items():
            brief = alert.model_dump(
                include={"agent", "alert_id", "kind", "severity", "metric", "value", "expected"}
            )
            named.setdefault(dimension, []).append(brief)
    return named


def _commonest(counts: Counter[str], most: int) -> list[str]:
    frequent = [each for each in counts.items() if len(counts) <= most or each[1] >= _LEAST_RUNS]
    return [value for value, _ in sorted(frequent, key=lambda each: (-each[1], each[0]))]


def _worst_first(row: Figures) -> tuple[bool, bool, bool, float]:
    rate = row["success_rate"]
    return not row["alerts"], row["stands_out"] != "worse", rate is None, rate or 0.0


def tables(
    agents: Sequence[Agent],
    by: Sequence[str] = (),
    where: Where = EVERYWHERE,
    last: int | None = None,
    most: int = SHOWN,
    itself: Agent | None = None,
) -> dict[str, Figures]:
    """For each name in `by`, or else the commonest. `itself` is the fleet's state, for its incidents."""
    asked, alerts = _Asked(agents, where, last), _alerts([*agents, *filter(None, [itself])])
    counts = asked.counts
    names = by or sorted(sorted(counts, key=lambda name: (-counts[name].total(), name))[:MAX_DIMENSIONS])
    common = {name: _commonest(counts[name], most) for name in names if name in counts}
    tested = {name: max(1, min(len(values), max(most, _TESTED))) for name, values in common.items()}
    trials = [_Split(name, values[: tested[name]]) for name, values in common.items() if values[most:]]
    asked.fill(trials, in_full=False)
    worse = {
        trial.name: [
            value
            for place, value in enumerate(trial.values)
            if trial.stands_out(place, tested[trial.name]) == "worse"
        ]
        for trial in trials
    }
    splits = []
    for name, values in common.items():
        alerting = [value for its, value in alerts if its == name and value in counts[name]]
        splits.append(_Split(name, [*dict.fromkeys([*alerting, *worse.get(name, ()), *values])][:most]))
    asked.fill(splits, in_full=True)
    return {
        split.name: _table(split, len(counts[split.name]), tested[split.name], alerts) for split in splits
    }


def _table(
    split: _Split, distinct: int, tested: int, alerts: dict[tuple[str, str], list[Figures]]
) -> Figures:
    *own, pooled, without = (split.row(group, tested) for group in range(len(split.values) + 2))
    rows = [
        {"value": value, **row, "alerts": alerts.get((split.name, value), [])}
        for value, row in zip(split.values, own, strict=True)
        if row is not None
    ]
    return {
        "outcomes": sum(row["outcomes"] for row in (*own, pooled, without) if row),
        "distinct_values": distinct,
        "values": sorted(rows, key=_worst_first),
        "pooled": pooled and {"values": distinct - len(rows), **pooled},
        "without": without,
    }


def fleet_reach(agents: Sequence[Agent]) -> int:
    """How many of each agent's last runs a table that nobody asked for reads."""
    return max(_LEAST_REACH, min(RECENT, _FLEET_RUNS // max(1, len(agents))))


def fleet_tables(fleet: Fleet, where: Where = EVERYWHERE) -> dict[str, Figures]:
    """Of a large fleet, only over those that matter most: each takes milliseconds, and the fold waits."""
    working = fleet.working()
    if len(working) <= MAX_FLEET_AGENTS:
        return tables(working, (), where, fleet_reach(working), itself=fleet.itself())
    reach = _FLEET_RUNS // MAX_FLEET_AGENTS
    first = sorted(working, key=lambda agent: (not agent.standing.published.firing, -agent.standing.outcomes))
    concerned = (each for each in first if any(runs_of(each, where, reach).values("dimensions")))
    chosen = list(islice(concerned, MAX_FLEET_AGENTS))
    found = tables(chosen, (), where, reach, itself=fleet.itself())
    part = {"of_agents": len(chosen)} if next(concerned, None) is not None else {}
    return {name: table | part for name, table in found.items()}


def unknown(agents: Sequence[Agent], by: Sequence[str], where: Where, last: int | None) -> list[str]:
    """Warnings about the names and values that were asked for, and that no run has."""
    counts, warnings = _Asked(agents, EVERYWHERE, last).counts, []
    for name in dict.fromkeys([*by, *(name for name, _ in where.wanted)]):
        if name not in counts:
            known = f"; there are {', '.join(sorted(counts)[:MAX_DIMENSIONS])}" if counts else ""
            warnings.append(f"no run has the dimension {name}{known}")
    for name, values in where.wanted:
        if name in counts and (absent := [value for value in values if value and value not in counts[name]]):
            commonest = ", ".join(value for value, _ in counts[name].most_common(3))
            warnings.append(f"no run has {name} {' or '.join(absent)}; the commonest are {commonest}")
    return warnings
