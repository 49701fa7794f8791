"""Changes that must page, must name their place, must resolve, or must page nobody."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.alerts.behaviour import (
    FIVE_DOMAINS,
    NEW,
    OLD,
    START,
    Behaviour,
    Stream,
    evenly,
    log_normal,
    normal,
)
from benchmarks.alerts.figures import PATIENCE, Plan, falls, median, print_table, shown
from benchmarks.alerts.outage import OUTAGE_ERROR, SimulatedFleet
from benchmarks.alerts.trial import BASELINE, Trial
from trackrecord.schemas.outputs import Alert

HEALTHY = Behaviour()
FIVE = Behaviour(domains=evenly(FIVE_DOMAINS))
ONE_DOMAIN_FALLS = replace(FIVE, domain_rates={"billing": 0.3})
BAD_CANARY = Behaviour(versions={OLD: 0.9, NEW: 0.1}, version_rates={NEW: 0.3})
BAD_RELEASE = Behaviour(0.4, versions={NEW: 1})
EASY_MIX = Behaviour(domains={"easy": 2 / 3, "hard": 1 / 3}, domain_rates={"easy": 0.95, "hard": 0.5})
HARD_MIX = replace(EASY_MIX, domains={"easy": 0.25, "hard": 0.75})
DAILY = Behaviour(daily_release=True, seconds_apart=86_400 / 20)
_TOKENS = Behaviour(tokens=log_normal())

Row = tuple[str, str, str, str]
_AGENTS = 100


def _on(metric: str) -> Callable[[Alert], bool]:
    return lambda page: page.metric == metric


_PAGED = ("an alert", _on("success_rate"))
_SHIFT = ("a `shift`", _on("tokens"))
_FALLS: tuple[tuple[str, Behaviour, Behaviour, int, tuple[str, Callable[[Alert], bool]]], ...] = (
    (
        "One of five domains, 80% → 30%",
        FIVE,
        ONE_DOMAIN_FALLS,
        BASELINE,
        ("names that domain", lambda page: page.domain == "billing"),
    ),
    (
        "All five domains, 80% → 60%",
        FIVE,
        replace(FIVE, rate=0.6),
        BASELINE,
        ("an alert that names no domain", lambda page: page.domain is None),
    ),
    (
        "A canary at 30%, on a tenth of the traffic",
        HEALTHY,
        BAD_CANARY,
        BASELINE,
        ("names the canary", lambda page: page.version == "m1,p2"),
    ),
    ("99% → 95%", Behaviour(0.99), Behaviour(0.95), BASELINE, _PAGED),
    ("No failure in the baseline, then 90%", Behaviour(1), Behaviour(0.9), BASELINE, _PAGED),
    (
        "20 tasks a day and a new version each day, 80% → 60%",
        DAILY,
        replace(DAILY, rate=0.6),
        BASELINE,
        _PAGED,
    ),
    ("Baseline of 200, 80% → 70%", HEALTHY, Behaviour(0.7), 200, _PAGED),
    ("Baseline of 200, 80% → 40%", HEALTHY, Behaviour(0.4), 200, _PAGED),
    (
        "Quality 80 → 70 (± 10)",
        Behaviour(quality=normal(80)),
        Behaviour(quality=normal(70)),
        BASELINE,
        ("an alert on quality", _on("quality")),
    ),
    ("Log-normal tokens double", _TOKENS, Behaviour(tokens=log_normal(2)), BASELINE, _SHIFT),
    (
        "Tokens with no variance double",
        Behaviour(tokens=lambda _: 500),
        Behaviour(tokens=lambda _: 1_000),
        BASELINE,
        _SHIFT,
    ),
)


def _row(name: str, right: str, results: list[bool], delays: list[int | None] | None = None) -> Row:
    return name, right, f"{sum(results)} of {len(results)}", shown(median(delays)) if delays else ""


def _falls(plan: Plan) -> Iterator[Row]:
    for name, before, after, size, (right, is_right) in _FALLS:
        results, delays = [], []
        for trial, delay in falls(plan.seeds(name, _AGENTS), before, after, size):
            results.append(delay is not None and is_right(trial.fired[0]))
            delays.append(delay)
        yield _row(name, right, results, delays)


def _mix(plan: Plan) -> Row:
    results = []
    for seed in plan.seeds("mix", 5 * _AGENTS):
        trial = Trial.promoted(seed, EASY_MIX)
        results.append(trial.until_fired(HARD_MIX, 1_000) is None)
    return _row("Only the mix of tasks changes", "no alert in 1,000 outcomes", results)


def _ended(trial: Trial, reason: str) -> bool:
    return len(trial.fired) == 1 and [page.reason for page in trial.resolved] == [reason]


def _endings(plan: Plan) -> Iterator[Row]:
    for name, fall, reason in (
        ("A release at 40% is rolled back", BAD_RELEASE, "version_not_live"),
        ("A fall to 40% ends after 200 more outcomes", Behaviour(0.4), "recovered"),
    ):
        results, delays = [], []
        for trial, _ in falls(plan.seeds(name, _AGENTS), HEALTHY, fall):
            trial.run(fall, 200)
            delays.append(trial.until_resolved(HEALTHY, PATIENCE))
            results.append(_ended(trial, reason))
        yield _row(name, f"one alert, resolved as `{reason}`", results, delays)

    results = []
    for trial, _ in falls(plan.seeds("accept", _AGENTS), HEALTHY, BAD_RELEASE):
        trial.run(BAD_RELEASE, 200)
        trial.command("approve_review")
        trial.run(BAD_RELEASE, 500)
        results.append(_ended(trial, "accepted"))
    yield _row("A release at 40% is accepted", "resolved, and no alert in 500 more", results)

    results = []
    for trial, _ in falls(plan.seeds("lasting", _AGENTS), HEALTHY, Behaviour(0.7)):
        trial.run(Behaviour(0.7), 1_000)
        results.append(len(trial.fired) == 1 and not trial.resolved)
    yield _row("A fall to 70% lasts 1,000 more outcomes", "one alert, still firing", results)


def _history(plan: Plan) -> Row:
    def changes_nothing(trial: Trial, seed: str, how: Behaviour) -> bool:
        past = Stream(f"{seed} past")
        past.time = START - 30 * 86_400
        before = len(trial.fired), len(trial.resolved)
        for _, outcome in zip(range(300), past.outcomes(how), strict=False):
            trial.take(outcome)
        return (len(trial.fired), len(trial.resolved)) == before

    results = []
    for seed in plan.seeds("history", _AGENTS // 2):
        trial = Trial.promoted(seed, HEALTHY)
        quiet = changes_nothing(trial, seed, Behaviour(0.1))
        paged = trial.until_fired(Behaviour(0.4), PATIENCE) is not None
        results.append(quiet and paged and changes_nothing(trial, seed, Behaviour(1)))
    return _row("Last month's history comes late", "opens no alert, and ends none", results)


def _fleets(plan: Plan) -> Iterator[Row]:
    for name, error in (("with an error", OUTAGE_ERROR), ("with no error text", "")):
        results = []
        for seed in plan.seeds(name, 20):
            fleet = SimulatedFleet(seed, {"m1": 50, "m2": 30})
            fleet.run(120)
            fleet.run(30, down=("m1",), error=error)
            fleet.run(60)
            results.append([page.cause for page in fleet.incidents()] == ["m1"] and len(fleet.ended()) == 1)
        yield _row(
            f"An outage for 50 of 80 agents, {name}", "one incident names the model, and ends", results
        )
    results = []
    for seed in plan.seeds("healthy fleet", 5):
        fleet = SimulatedFleet(seed, {"m1": 200})
        fleet.run(500)
        results.append(not fleet.incidents())
    yield _row("A healthy fleet of 200, 500 outcomes each", "no incident", results)


def _rows(plan: Plan) -> Iterator[Row]:
    yield _mix(plan)
    yield from _falls(plan)
    yield from _endings(plan)
    yield _history(plan)
    yield from _fleets(plan)


def run(plan: Plan) -> None:
    print_table(("Scenario", "Right answer", "Trials right", "Median outcomes until then"), _rows(plan))
