"""Which patterns are on the topic, and when one is published again.

A pattern emerges at the first review at which it holds exactly. It is published again when its rate has
moved, and retires only once it is clearly past its threshold, so a rate that hovers there does not flap. In
a small slice one outcome moves the rate a long way, so there "moved" also means by more than chance would.
"""

from collections.abc import Sequence
from math import sqrt
from typing import Any

from msgspec import Struct

from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.patterns import finding
from trackrecord.processors.insights.patterns.finding import Kind, kind_of, relative_kind
from trackrecord.processors.insights.patterns.keys import Key, day_of
from trackrecord.processors.insights.patterns.slices import Slices
from trackrecord.processors.stats.exact import exceeds
from trackrecord.processors.stats.scores import FULL_WEIGHT_FROM

_STILL_DISTINCTIVE = 10
_CHANCE_MOVE = 0.7
"""Divided by the root of n, this is 1.4 standard errors at the worst, and under 0.05 from 200 outcomes on."""
_SIZE_MOVE, _RATE_MOVE, _MEAN_MOVE = 0.25, 0.01, 0.1


class Shown(Struct, array_like=True, gc=False):
    """A pattern as it was last published."""

    kind: Kind
    rate: float
    n: int
    distinctive: bool
    is_relative: bool = False
    """It did not meet the fixed limits."""


class Review:
    """One look at an agent's `slices`, which are made of `parts`. It updates `shown`."""

    def __init__(
        self, agent: Agent, slices: Slices, parts: Sequence[Slices], shown: dict[Key, Shown]
    ) -> None:
        self._agent, self._slices, self._parts, self._shown = agent, slices, parts, shown
        self._rules = agent.rules.patterns
        self._level = finding.distinctive_below(slices, self._rules)

    def publish(self) -> None:
        slices, rules, shown = self._slices, self._rules, self._shown
        exact = dict(finding.ranked(slices, rules, self._level))
        held = {key: each.kind for key, each in shown.items() if self._holds(key, exact.get(key))}

        def place(key: Key) -> tuple[float, float, Key]:
            added, utility, _, _ = finding.priority(slices, key, kinds[key], self._level)
            return added, utility - rules.move * (key in held), key

        kinds = dict([*exact.items()][: rules.most]) | held
        if len(kinds) > rules.most:
            kinds = {key: kinds[key] for key in sorted(kinds, key=place)[: rules.most]}
        for key in [key for key, each in shown.items() if kinds.get(key) != each.kind]:
            self._agent.publish.retire_pattern(shown.pop(key).kind, repr(key))
        for key, kind in kinds.items():
            was = shown.get(key)
            level = self._level * (_STILL_DISTINCTIVE if was and was.distinctive else 1)
            distinctive = finding.chance_of_standing_out(slices, key, kind) < level
            if was is None or distinctive != was.distinctive or self._has_moved(key, was):
                self._show(key, kind, distinctive=distinctive)

    def _slack(self, key: Key) -> float:
        return max(self._rules.move, _CHANCE_MOVE / sqrt(self._slices.of(key).n))

    def _holds(self, key: Key, exactly: Kind | None) -> bool:
        slices, rules, shown = self._slices, self._rules, self._shown[key]
        if exactly or not slices.of(key).n:
            return exactly == shown.kind
        if not shown.is_relative and kind_of(slices, key, rules, self._slack(key)) == shown.kind:
            return True
        level = self._level * _STILL_DISTINCTIVE
        return shown.distinctive and relative_kind(slices, key, rules, level, rules.move) == shown.kind

    def _has_moved(self, key: Key, shown: Shown) -> bool:
        own = self._slices.of(key)
        reweighted = shown.n < FULL_WEIGHT_FROM <= own.n or 2 * own.n <= min(FULL_WEIGHT_FROM, shown.n)
        return reweighted or not exceeds(self._slack(key), abs(own.successes / own.n - shown.rate))

    def _show(self, key: Key, kind: Kind, *, distinctive: bool) -> None:
        slices, rules = self._slices, self._rules
        basis = finding.basis_of(slices, key, kind, rules, distinctive=distinctive)
        if not basis:
            # It only nearly holds.
            was_fixed = not self._shown[key].is_relative and kind_of(slices, key, rules, self._slack(key))
            basis = ["limits" if was_fixed else "own_level"]
        # A few outcomes fall either way by chance, so only a pattern that rested on many can flip.
        if "limits" in basis and slices.effective(slices.of(key))[1] >= FULL_WEIGHT_FROM:
            own = [each.by_key[key] for each in (slices, *self._parts) if key in each.by_key]
            flipped = any(each.was not in ("", kind) for each in own)
            flipped_on = day_of(self._agent.now) if flipped else own[0].flipped_on
            for each in own:
                each.was, each.flipped_on = kind, flipped_on
        pattern = finding.describe(slices, key, kind, rules, distinctive=distinctive, basis=basis)
        is_relative = "limits" not in basis
        self._shown[key] = Shown(kind, pattern.success_rate, pattern.frequency, distinctive, is_relative)
        self._agent.publish.pattern(kind, repr(key), pattern.model_dump())


def _slice_has_moved(old: dict[str, Any], new: dict[str, Any]) -> bool:
    was, n = old["frequency"], new["frequency"]
    if old["conditions"] != new["conditions"] or abs(n - was) > _SIZE_MOVE * was:
        return True
    if abs(new["successes"] / n - old["successes"] / was) >= max(_RATE_MOVE, _CHANCE_MOVE / 2 / sqrt(n)):
        return True
    means = ((old[name] or 0, new[name] or 0) for name in ("mean_cost_usd", "mean_duration_s"))
    return n >= FULL_WEIGHT_FROM and any(abs(now - then) > _MEAN_MOVE * then for then, now in means)


def profile_has_moved(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    """By enough to matter to routing."""
    if old is None or len(old["slices"]) != len(new["slices"]):
        return True
    if any(old.get(name, []) != new[name] for name in ("regression", "falls", "versions")):
        return True
    return any(map(_slice_has_moved, [old["overall"], *old["slices"]], [new["overall"], *new["slices"]]))
