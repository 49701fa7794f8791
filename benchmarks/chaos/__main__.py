"""Injects faults into real workers under a simulated load. Exits 1 unless every check finds nothing."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.chaos.mutations import MUTATIONS
from benchmarks.chaos.run import Plan, Result, run

_FIRST = ("lost", "counted twice", "outputs missing", "ids with two contents", "unexplained worker exits")


def _plan() -> Plan:
    parser = argparse.ArgumentParser("python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--faults", type=int, help=f"default {Plan.faults}")
    parser.add_argument("--events", type=int, help=f"at least this many (default {Plan.events:,})")
    parser.add_argument("--rate", type=int, help=f"events a second (default {Plan.rate})")
    parser.add_argument("--copies", type=int, help=f"of the simulated fleet (default {Plan.copies})")
    parser.add_argument("--partitions", type=int)
    parser.add_argument("--checkpoint-interval", type=float, metavar="SECONDS")
    parser.add_argument(
        "--kinds", nargs="+", metavar="KIND", help="only these faults, by their printed names"
    )
    parser.add_argument("--mutation", choices=MUTATIONS, help="break the workers: the run should fail")
    return Plan(**{name: value for name, value in vars(parser.parse_args()).items() if value is not None})


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


def _report(plan: Plan, result: Result) -> bool:
    sent, faults, seen = result.sent, result.findings.faults, result.findings.seen
    print(f"seed {plan.seed}" + (f", mutation {plan.mutation}" if plan.mutation else ""))
    print(f"faults: {result.injected.total()} ({_listed(result.injected)})")
    print(f"events: {sent.records:,}, {result.sent_under_faults:,} under faults ({_listed(sent.kinds)})")
    print(f"exercised: worker exits {len(result.exits)}, {_listed(seen)}")
    for name in (*_FIRST, *sorted(faults.keys() - set(_FIRST))):
        print(f"{name}: {faults[name]:,}")
    for each in result.exits:
        if not each.explained:
            print(f"  {each.log} ended with {each.status}: {each.said}")
    too_tame = {
        "too few faults took effect": result.injected.total() < plan.faults,
        "the changelog was not compacted": seen["changelog records left"]
        == seen["changelog records written"],
        "nothing paged": not seen["pages"],
    }
    failures = [name for name, count in (*faults.items(), *too_tame.items()) if count]
    print(f"FAILED: {', '.join(failures)}" if failures else "PASSED")
    return not failures


def main() -> int:
    plan, folder = _plan(), Path(tempfile.mkdtemp(prefix="chaos-"))
    passed = False
    try:
        passed = _report(plan, run(plan, folder))
    finally:
        for doomed in [folder] if passed else folder.glob("node-*/data"):
            shutil.rmtree(doomed)
        if not passed:
            print(f"The logs are in {folder}", file=sys.stderr)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
