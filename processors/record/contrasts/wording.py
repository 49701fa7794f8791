"""What a contrast says."""

from typing import NamedTuple

from trackrecord.processors.record.contrasts.traits import EXCEPTION, TIMEOUT
from trackrecord.processors.record.run_facts import ARROW, FAILED, LAST_STEPS


class Sides(NamedTuple):
    """What the two groups of runs are called."""

    bad: str
    good: str


FAILURES = Sides("failed runs", "good runs")
_PHRASES = {TIMEOUT: "a timeout", EXCEPTION: "an exception with no text"} | dict(
    zip(
        LAST_STEPS,
        (
            "a last call that failed",
            "a failed shell call as the last check of an edit",
            "no shell call after the last edit",
            "no edit",
        ),
        strict=True,
    )
)


def described(trait: str) -> str:
    """As a noun phrase, such as `the error "…"` or `a failed call of Bash`."""
    kind, _, value = trait.partition(":")
    if trait in _PHRASES:
        return _PHRASES[trait]
    if kind == "error":
        return f'the error "{value}"'
    if kind == "tool":
        return f"a {'failed ' * value.endswith(FAILED)}call of {value.removesuffix(FAILED)}"
    if kind == "sequence":
        return f"the {'calls' if ARROW in value else 'sequence'} {value}"
    if kind == "dimension":
        return value.replace("=", " ", 1)
    return value if kind == "length" else f"{kind.replace('_', ' ')} {value}"


def share_of(share: float) -> str:
    """Never 0% or 100% of what is only nearly so."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def summary(trait: str, bad_share: float, bad: str, comparison: str) -> str:
    share = share_of(bad_share)
    return f"{share[0].upper()}{share[1:]} of the {bad} have {described(trait)}{comparison}."
