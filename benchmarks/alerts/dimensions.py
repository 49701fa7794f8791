"""Regressions by customer: whether a fall is named rightly and soon, and whether a mix pages nobody."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from benchmarks.alerts.behaviour import OLD, START
from benchmarks.alerts.figures import LEAD_IN, LIFE, PATIENCE, Plan, median, print_table, rate, shown
from benchmarks.alerts.trial import BASELINE
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.partition import Partition
from trackrecord.schemas.entries import Entry, Order, Outcome
from trackrecord.schemas.outputs import Alert, DeadLetter

REGIONS = ("ap", "eu", "us")
HARD = 0.75
_RECEIVED = START + 100 * 365 * 86_400


@dataclass(frozen=True)
class Case:
    name: str
    customers: int = 12
    skew: float = 0.5
    """A customer's share of the traffic goes as its rank to the power of minus this."""
    nested: bool = False
    """Each customer stays in one region. Otherwise the region means nothing."""
    turns: int = 1
    """The mean length of a conversation. A tenth of conversations go badly."""
    promoted: bool = True
    largest: int = 12
    """The customer that falls is one of so many largest."""


class Customers:
    """One agent whose customers succeed at 50% to 98%. It has run its baseline."""

    def __init__(self, seed: str, case: Case, victim_rate: float | None = None) -> None:
        self.random, self.case, self.count = Random(seed), case, 0
        self.rates = [0.98 - 0.48 * self.random.random() ** 2 for _ in range(case.customers)]
        self.shares = [(rank + 1) ** -case.skew for rank in range(case.customers)]
        self.victim = self.random.randrange(case.largest)
        self.rates[self.victim] = victim_rate or self.rates[self.victim]
        self.victim_runs: list[int] = []
        self.fired: list[Alert] = []
        self._partition = Partition(processors=[Regression])
        self.run(BASELINE)
        if case.promoted:
            self._fold(
                [Order(agent="a", time=START + 60 * self.count, action="promote_baseline", since=START)]
            )
            self.fired.clear()

    def _fold(self, events: Iterable[Outcome | Order]) -> None:
        for output in self._partition.fold(Entry(event, _RECEIVED) for event in events).outputs:
            if isinstance(output, DeadLetter):
                raise RuntimeError(output.reason)
            if isinstance(output, Alert) and output.state == "firing":
                self.fired.append(output)

    def run(self, outcomes: int) -> None:
        self._fold(self._outcomes(self.count + outcomes))

    def _outcomes(self, end: int) -> Iterator[Outcome]:
        random, case, edges = self.random, self.case, list(accumulate(self.shares))
        while self.count < end:
            customer = bisect(edges, random.random() * edges[-1])
            region = REGIONS[customer % len(REGIONS)] if case.nested else random.choice(REGIONS)
            chance, turns, session = self.rates[customer], 1, ""
            if case.turns > 1:
                turns, session = random.randint(1, 2 * case.turns - 1), f"s{self.count}"
                dip = min(0.9 * chance, 8 * (1 - chance))
                chance += -dip if random.random() < 0.1 else dip / 9
            for _ in range(turns):
                self.count += 1
                if customer == self.victim:
                    self.victim_runs.append(self.count)
                yield Outcome(
                    agent="a",
                    time=START + 60 * self.count,
                    success=random.random() < chance,
                    version=OLD,
                    session_id=session,
                    dimensions=(("region", region), ("tenant", f"c{customer}")),
                )

    def favour_the_hard(self, times: float) -> None:
        self.shares = [s * times if r < HARD else s for s, r in zip(self.shares, self.rates, strict=True)]


def _steady(agent: Customers) -> None:
    agent.run(LIFE)


def _sudden_shift(agent: Customers) -> None:
    agent.run(LEAD_IN)
    agent.favour_the_hard(8)
    agent.run(LIFE - LEAD_IN)


def _swings(agent: Customers) -> None:
    for stretch in range(10):
        agent.favour_the_hard(1 / 20 if stretch % 2 else 20 if stretch else 5)
        agent.run(LIFE // 10)


def _newcomers(agent: Customers) -> None:
    for _ in range(5):
        agent.run(LIFE // 5)
        agent.rates.append(0.4)
        agent.shares.append(sum(agent.shares) / 3)


_TWELVE, _HUNDREDS, _THOUSANDS = Case("12"), Case("200", 200), Case("5,000", 5_000, 1.0)
_HEALTHY: tuple[tuple[Case, str, Callable[[Customers], None], int], ...] = (
    *((case, "steady", _steady, 100) for case in (_TWELVE, _HUNDREDS, _THOUSANDS)),
    *((case, "hard ones 8 times as common", _sudden_shift, 100) for case in (_TWELVE, _HUNDREDS, _THOUSANDS)),
    (Case("5,000, all rare", 5_000, 0.0), "hard ones 8 times as common", _sudden_shift, 40),
    (Case("12, each in one region", nested=True), "swings every 1,000", _swings, 40),
    (_TWELVE, "a new one at 40% every 2,000", _newcomers, 40),
    (Case("12, in conversations", turns=5), "steady", _steady, 40),
    (Case("12, provisional baseline", promoted=False), "hard ones 8 times as common", _sudden_shift, 40),
)


def false_pages(plan: Plan) -> Iterator[tuple[str, ...]]:
    for case, mix, live, agents in _HEALTHY:
        pages = outcomes = 0
        for seed in plan.seeds(f"{case.name} {mix}", agents):
            live(agent := Customers(seed, case))
            pages, outcomes = pages + len(agent.fired), outcomes + agent.count - BASELINE
        yield case.name, mix, f"{outcomes:,}", rate(pages, outcomes)


def _one_falls(agent: Customers) -> dict[str, str]:
    agent.rates[agent.victim] = 0.2
    return {"tenant": f"c{agent.victim}"}


def _a_region_falls(agent: Customers) -> dict[str, str]:
    region = agent.victim % len(REGIONS)
    agent.rates = [rate - 0.4 * (n % len(REGIONS) == region) for n, rate in enumerate(agent.rates)]
    return {"region": REGIONS[region]}


def _all_fall(agent: Customers) -> dict[str, str]:
    agent.rates = [rate - 0.2 for rate in agent.rates]
    return {}


_NESTED = Case("12, each in one region", nested=True)
_FALLS: tuple[tuple[Case, str, Callable[[Customers], dict[str, str]], int], ...] = (
    (_TWELVE, "one, 90% → 20%", _one_falls, 400),
    *(
        (case, "one, 90% → 20%", _one_falls, 100)
        for case in (
            _NESTED,
            Case("5,000, of the 4 largest", 5_000, 1.0, largest=4),
            Case("12, in conversations", turns=5),
        )
    ),
    (_NESTED, "a region, by 40 points", _a_region_falls, 100),
    *((case, "all, by 20 points", _all_fall, 100) for case in (_TWELVE, _THOUSANDS)),
    (Case("5,000, all rare", 5_000, 0.0), "all, by 20 points", _all_fall, 100),
)


def falls(plan: Plan) -> Iterator[tuple[str, ...]]:
    for case, what, fall, agents in _FALLS:
        delays: list[int | None] = []
        right = alone = 0
        for seed in plan.seeds(f"{case.name} {what}", agents):
            agent = Customers(seed, case, victim_rate=0.9)
            agent.run(LEAD_IN)
            (fired := agent.fired).clear()
            named, before, agent.victim_runs = fall(agent), agent.count, []
            while not fired and agent.count < before + PATIENCE:
                agent.run(100)
            counted = agent.victim_runs if fall is _one_falls else range(before + 1, agent.count + 1)
            delays.append(bisect(counted, fired[0].outcomes_seen) if fired else None)
            right += bool(fired) and fired[0].dimensions == named
            agent.run(300)
            alone += len(fired) == 1
        yield case.name, what, f"{right} of {len(delays)}", f"{alone} of {len(delays)}", shown(median(delays))


def run(plan: Plan) -> None:
    print_table(("Customers", "Fall", "Named rightly", "One alert only", "Median outcomes"), falls(plan))
    print_table(("Customers", "Mix", "Outcomes", "False alerts in 100,000 (count)"), false_pages(plan))
