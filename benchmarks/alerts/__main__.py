"""Prints the tables of docs/concepts/alert-benchmark.md, and draws its plot."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.alerts import budget, bunches, real_order, scenarios, signal_rules
from benchmarks.alerts.figures import Plan, print_table, rate, shown

_OF_THEIR_OWN = ("dimensions", "tools", "incidents", "rhythm")
_PARTS = ("comparison", "budget", "scenarios", "bunches", *_OF_THEIR_OWN)


def _comparison(plan: Plan, picture: Path) -> None:
    # Imported late: only this part needs River and matplotlib.
    from benchmarks.alerts.comparison import FALLS, compare
    from benchmarks.alerts.plot import draw

    results = list(compare(plan))
    print_table(
        ("Detector", "Sort", "False alerts in 100,000 (count)", *(f"80% → {fall:.0%}" for fall in FALLS)),
        [
            (
                result.name,
                result.family,
                rate(result.false_pages, result.outcomes),
                *(shown(result.delays[fall]) if fall in result.delays else "" for fall in FALLS),
            )
            for result in results
        ],
    )
    picture.parent.mkdir(parents=True, exist_ok=True)
    draw(results, picture)
    print(f"\nFalse alerts are over {results[0].outcomes:,} outcomes. The plot is in {picture}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts", description=__doc__)
    parser.add_argument("--only", choices=_PARTS, help="one part of the benchmark")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 simulates a tenth of the agents")
    parser.add_argument("--plot", type=Path, default=Path("build/alert-benchmark.png"))
    parser.add_argument(
        "--traffic", default="", help="of the bunches, only the kinds with this in their name"
    )
    parser.add_argument(
        "--real", type=Path, help="run only real results, from a checkout of OpenHands' index"
    )
    arguments = parser.parse_args()
    plan = Plan(arguments.seed, arguments.scale)
    if arguments.real:
        real_order.run(arguments.real)
        return
    if arguments.only in (None, "comparison"):
        _comparison(plan, arguments.plot)
    if arguments.only in (None, "budget"):
        budget.run(plan)
        signal_rules.run(plan)
    if arguments.only in (None, "scenarios"):
        scenarios.run(plan)
    if arguments.only in (None, "bunches"):
        bunches.run(plan, arguments.traffic)
    for part in _OF_THEIR_OWN:
        if arguments.only in (None, part):
            import_module(f"benchmarks.alerts.{part}").run(plan)


if __name__ == "__main__":
    main()
