"""False alerts on agents that never change. The comparison has the plain case of 80% success."""

from collections.abc import Iterator

from benchmarks.alerts.behaviour import FIVE_DOMAINS, NEW, OLD, Behaviour, evenly, log_normal, normal
from benchmarks.alerts.figures import LIFE, Plan, false_pages, print_table, rate
from benchmarks.alerts.trial import BASELINE

_SUCCESS = "success_rate"
_SPLIT = Behaviour(domains=evenly(FIVE_DOMAINS), versions={OLD: 0.5, NEW: 0.5})

# What it is, the metric, the behaviour, the baseline's size, the agents, and each one's outcomes.
_CASES = (
    ("50% success", _SUCCESS, Behaviour(0.5), BASELINE, 300, LIFE),
    ("95% success", _SUCCESS, Behaviour(0.95), BASELINE, 300, LIFE),
    ("99% success", _SUCCESS, Behaviour(0.99), BASELINE, 300, LIFE),
    ("Log-normal tokens", "tokens", Behaviour(tokens=log_normal()), BASELINE, 300, LIFE),
    ("80%, five domains, two live versions", _SUCCESS, _SPLIT, BASELINE, 200, LIFE),
    ("80%, new agents with provisional baselines", _SUCCESS, Behaviour(), 0, 1_000, 2_000),
    ("80%, baseline of 100", _SUCCESS, Behaviour(), 100, 100, LIFE),
    ("80%, baseline of 200", _SUCCESS, Behaviour(), 200, 100, LIFE),
    ("Quality of 70 ± 20", "quality", Behaviour(quality=normal(70, 20)), BASELINE, 100, LIFE),
)


def _rows(plan: Plan) -> Iterator[tuple[str, ...]]:
    for name, metric, how, size, agents, life in _CASES:
        seeds = plan.seeds(name, agents)
        outcomes = len(seeds) * life
        yield (
            name,
            f"`{metric}`",
            f"{outcomes:,}",
            rate(false_pages(seeds, how, size, life)[metric], outcomes),
        )


def run(plan: Plan) -> None:
    print_table(("Healthy agents", "Metric", "Outcomes", "False alerts in 100,000 (count)"), _rows(plan))
