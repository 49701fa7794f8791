"""How often the two signals on tokens would page, if they paged: the real ones, with none held back."""

from collections import Counter
from itertools import islice

from benchmarks.alerts.behaviour import Behaviour, Stream, log_normal
from benchmarks.alerts.figures import LIFE, Plan, print_table, rate
from trackrecord.schemas.entries import Entry
from trackrecord.schemas.outputs import Alert, Output
from trackrecord.schemas.rules import SignalRules
from trackrecord.schemas.settings import Settings
from trackrecord.streams.replay import Replay


def run(plan: Plan) -> None:
    alerts: Counter[str] = Counter()

    def note(output: Output) -> None:
        if isinstance(output, Alert):
            alerts[output.kind] += 1

    seeds = plan.seeds("signals", 10)
    for seed in seeds:
        replay = Replay(Settings(signals=SignalRules(quiet=0)), note)
        for outcome in islice(Stream(seed).outcomes(Behaviour(tokens=log_normal())), LIFE):
            replay.take(Entry(outcome, outcome.time))
    outcomes = len(seeds) * LIFE
    print_table(
        ("Rule on healthy log-normal tokens", "Outcomes", "Alarms in 100,000 (count)"),
        [
            (f"`{kind}`", f"{outcomes:,}", rate(alerts[kind], outcomes))
            for kind in ("anomaly", "moving_average")
        ],
    )
