"""An alert that keeps coming back has a cause that nobody has removed."""

from collections.abc import Iterator

from trackrecord.processors.insights.improvements.evidence import Evidence, Firing, Key, Overflowed
from trackrecord.processors.insights.improvements.opportunity import Opportunity
from trackrecord.schemas.improvement_rules import ImprovementRules
from trackrecord.schemas.outputs import Alert
from trackrecord.schemas.times import format_minute

MAX_PAGES = 64
MAX_FIRINGS = 20
PER = 1_000
_ADVICE = {
    "regression": "Put `trackrecord gate` before each release, and look for what the falls share",
    "shift": "Set the gate's limits on cost and duration, and look for what the rises share",
    "threshold": "Remove the cause, or move the threshold if this level is normal",
    "tool_errors": "Give the tool a timeout and a fallback, and look for what its outages share",
    "tool_loop": "Make the agent stop, or change course, when its tries keep getting one answer",
}


def record(evidence: Evidence, alert: Alert, now: float, overflowed: Overflowed) -> None:
    key: Key = ("recurring_page", f"{alert.kind} on {alert.metric}", "")
    earlier = evidence.firings.pop(key, [])
    # Alerts of several versions or rules that fire on one outcome are one occasion.
    if not earlier or earlier[-1] != Firing(now, alert.outcomes_seen):
        earlier.append(Firing(now, alert.outcomes_seen))
    evidence.firings[key] = earlier[-MAX_FIRINGS:]
    if len(evidence.firings) > MAX_PAGES:
        del evidence.firings[next(iter(evidence.firings))]
        overflowed("recurring_pages")


def recurring_pages(evidence: Evidence, rules: ImprovementRules) -> Iterator[Opportunity]:
    for key, firings in evidence.firings.items():
        before = len(firings) - 1
        if before <= rules.pages_before:
            continue
        first, last = firings[0], firings[-1]
        rate = PER * before / (last.outcomes - first.outcomes) if last.outcomes > first.outcomes else None
        advice = _ADVICE.get(key[1].partition(" ")[0], "Look for what the occasions share")
        yield Opportunity(
            key=key,
            holds=True,
            advice=f"{advice}: the alert “{key[1]}” keeps coming back.",
            evidence=f"It fired {len(firings)} times from {format_minute(first.time)} to "
            f"{format_minute(last.time)}.",
            examples=[],
            frequency=len(firings),
            metric="pages_per_1000_outcomes",
            value=rate,
            standard=None,
            worse=1,
            slack=(rate or 0) / 4,
            impact="critical",
            effort="medium",
            priority=len(firings),
            gain=rate,
            basis="if it never fired again",
        )
