"""Which slices are strengths and weaknesses, and all that is said about each.

A slice is one by the fixed limits. Between those, it is one if it lies well above or below the agent's other
work, beyond chance.
"""

from itertools import accumulate
from typing import Any, Literal

from trackrecord.processors.engine import rounded
from trackrecord.processors.insights.patterns.keys import ALL, Key, conditions_of, is_dimension
from trackrecord.processors.insights.patterns.slices import Counts, Slice, Slices
from trackrecord.processors.insights.patterns.wording import recommendation
from trackrecord.processors.stats.exact import CLOSE, exceeds
from trackrecord.processors.stats.probability import chance_of_so_many, effective, posterior_interval
from trackrecord.processors.stats.scores import Scores, confidence
from trackrecord.schemas.patterns import Basis, Pattern, Profile, Trend
from trackrecord.schemas.rules import PatternRules
from trackrecord.schemas.versions import format_version

Kind = Literal["strength", "weakness"]
CHANCE = 0.05
_LOOKS = 3
"""The topic tests again and again as the counts grow, which errs about as often as so many fresh tests."""
_LEAST_DAYS_FOR_HOURS = 3
"""One bad afternoon says nothing about afternoons."""
_LEAST_FOR_A_TREND = 10
_MAX_PROFILE_CHARACTERS = 80_000
"""Of all slice names. A character may take six bytes in JSON, and the profile must fit one record."""


def least_outcomes(key: Key, rules: PatternRules) -> int:
    if key[0] == "complexity" and not key[2]:
        return rules.least_for_complexity
    return rules.least_for_task_type if key[0] == "task_type" else rules.least


def _kind_alone(key: Key, counts: Counts, rules: PatternRules, slack: float) -> Kind | None:
    n, sort = counts.n, key[0]
    if not n:
        return None
    rate, is_band = counts.successes / n, sort == "complexity" and not key[2]
    strong, weak = (
        (rules.sweet_spot_rate if is_band else rules.strength_rate) - slack,
        rules.weakness_rate + slack,
    )
    if weak + CLOSE < rate < strong - CLOSE:
        return None
    kind: Kind
    if rate >= strong or not exceeds(strong, rate):
        kind = "strength"
    elif not exceeds(rate, weak):
        kind = "weakness"
    else:
        return None
    if n < least_outcomes(key, rules):
        return None
    if sort == "task_type":
        quick = counts.estimated_s and not exceeds(
            counts.taken_s, (rules.mastery_time + slack) * counts.estimated_s
        )
        return kind if quick or kind == "weakness" else None
    return (
        kind
        if is_band or not exceeds(rules.least_confidence - slack, confidence(counts.successes, counts.n))
        else None
    )


def kind_of(slices: Slices, key: Key, rules: PatternRules, slack: float = 0.0) -> Kind | None:
    """`slack` loosens every threshold, to ask whether a published pattern still nearly holds."""
    slice_ = slices.by_key.get(key)
    # Outcomes that all bear one time say nothing about the time of day.
    if slice_ is None or key == ALL or (key[0] == "hours" and slices.instant != -1):
        return None
    kind = _kind_alone(key, slices.verdicts(slice_.total), rules, slack)
    if kind == "strength" and key in slices.under_alert:
        return None
    if kind and key[2] and kind == kind_of(slices, ("domain", key[2], ""), rules, -slack):
        return None
    # Or each customer of a good agent would be a strength, and crowd out the rest.
    if kind and is_dimension(key) and kind == _kind_alone(ALL, slices.total, rules, rules.move - slack):
        return None
    return kind


def scores_of(slices: Slices, key: Key, kind: Kind) -> Scores:
    counts = slices.of(key)
    return Scores.of("" if key[2] else key[0], counts.successes, counts.n, strength=kind == "strength")


def gap_to_own_level(slices: Slices, key: Key, rules: PatternRules, slack: float = 0.0) -> Kind | None:
    """The side of the agent's other work on which the slice lies, if it lies far enough from it."""
    if key == ALL or (own := slices.of(key)).n < least_outcomes(key, rules):
        return None
    if key[0] == "hours" and len(slices.by_key[key].days) < _LEAST_DAYS_FOR_HOURS:
        return None
    if (rest := slices.rate_beside(key)) is None:
        return None
    gap = own.successes / own.n - rest
    if not gap or exceeds(rules.least_gap - slack, abs(gap)):
        return None
    return "weakness" if gap < 0 else None if key in slices.under_alert else "strength"


def relative_kind(
    slices: Slices, key: Key, rules: PatternRules, level: float, slack: float = 0.0
) -> Kind | None:
    """By the agent's own level, where the fixed limits say nothing. `level` is the p-value that it needs."""
    kind = gap_to_own_level(slices, key, rules, slack)
    if kind is None or _kind_alone(key, slices.of(key), rules, 0.0) not in (None, kind):
        return None
    # What the domain, the tag or the band says alone is not said again of each pair.
    wider = (("domain", key[2], ""), (key[0], key[1], "")) if key[2] else ()
    if any(gap_to_own_level(slices, each, rules, rules.least_gap / 2) == kind for each in wider):
        return None
    return kind if chance_of_standing_out(slices, key, kind) < level else None


def priority(slices: Slices, key: Key, kind: Kind, level: float) -> tuple[float, float, int, Key]:
    """Lowest first, as `Pattern.rank`: else the strengths of a good agent would crowd out its weakness."""
    own, added = slices.of(key), 0.0
    if kind == "weakness" and chance_of_standing_out(slices, key, kind) < level:
        rest = slices.beside(key)
        added = round(rounded(rest.successes / rest.n) * own.n - own.successes, 2)
    return -added, -scores_of(slices, key, kind).utility, -own.n, key


def exact_kinds(slices: Slices, rules: PatternRules, level: float) -> dict[Key, Kind]:
    """Of the slices that meet the thresholds exactly."""
    fewest = min(rules.least, rules.least_for_complexity, rules.least_for_task_type)
    return {
        key: kind
        for key, slice_ in slices.by_key.items()
        if slice_.total.n >= fewest
        and (kind := kind_of(slices, key, rules) or relative_kind(slices, key, rules, level))
    }


def ranked(slices: Slices, rules: PatternRules, level: float | None = None) -> list[tuple[Key, Kind]]:
    """The slices that meet the thresholds exactly, by `priority`."""
    below = distinctive_below(slices, rules) if level is None else level
    found = exact_kinds(slices, rules, below)
    return sorted(found.items(), key=lambda each: priority(slices, each[0], each[1], below))


def distinctive_below(slices: Slices, rules: PatternRules) -> float:
    """The p-value that a distinctive slice needs: Bonferroni's, for both sides of each large slice."""
    tested = sum(key != ALL and slices.of(key).n >= least_outcomes(key, rules) for key in slices.by_key)
    return CHANCE / 2 / _LOOKS / max(1, tested)


def chance_of_standing_out(slices: Slices, key: Key, kind: Kind) -> float:
    (successes, n), (other_successes, other_n) = (
        effective(each.successes, each.n, max(slices.inflation(each), slices.caution))
        for each in (slices.of(key), slices.beside(key))
    )
    if kind == "strength":
        return chance_of_so_many(successes, n, other_successes, other_n)
    return chance_of_so_many(n - successes, n, other_n - other_successes, other_n)


def trend_between(older: Counts, newer: Counts, slices: Slices | None = None) -> Trend | None:
    """`slices` knows whether the agent is sampled, and how bunched."""
    slices = slices or Slices()
    older, newer = slices.verdicts(older), slices.verdicts(newer)
    if min(older.n, newer.n) < _LEAST_FOR_A_TREND:
        return None
    direction: Literal["improving", "declining", "steady"] = "steady"
    then, now = slices.effective(older), slices.effective(newer)
    if chance_of_so_many(*now, *then) < CHANCE / 2:
        direction = "improving"
    elif chance_of_so_many(*then, *now) < CHANCE / 2:
        direction = "declining"
    return Trend(
        direction=direction,
        older_rate=rounded(older.successes / older.n),
        newer_rate=rounded(newer.successes / newer.n),
        older_outcomes=older.n,
        newer_outcomes=newer.n,
    )


def _trend(slices: Slices, slice_: Slice) -> Trend | None:
    """Split at the midnight that comes nearest to halving its outcomes."""
    if len(slice_.days) < 2:
        return None
    days = [slice_.days[day] for day in sorted(slice_.days)]
    before = [0, *accumulate(day.n for day in days)]
    cut = min(range(len(days)), key=lambda cut: abs(2 * before[cut] - slice_.total.n))
    return trend_between(Counts.summed(days[:cut]), Counts.summed(days[cut:]), slices)


def describe(
    slices: Slices,
    key: Key,
    kind: Kind,
    rules: PatternRules,
    *,
    distinctive: bool,
    basis: list[Basis] | None = None,
    fleet_rate: float | None = None,
) -> Pattern:
    basis = basis or ["limits"]
    slice_, scores = slices.by_key[key], scores_of(slices, key, kind)
    own, rest = slices.of(key), slices.beside(key)
    other = rest.successes / rest.n if rest.n > 0 else None
    successes, n = slices.effective(own)
    won, lost = (
        list(dict.fromkeys(run for day, run in reversed(runs) if day >= slices.first_day))
        for runs in (slice_.won, slice_.lost)
    )
    flipped = slice_.was not in ("", kind) or (slice_.flipped_on or -1) >= slices.first_day
    return Pattern(
        kind=kind,
        basis=basis,
        fleet_rate=fleet_rate,
        conditions=conditions_of(key),
        frequency=own.n,
        successes=own.successes,
        success_rate=own.successes / own.n,
        interval=[rounded(edge) for edge in posterior_interval(successes, n)],
        effective_frequency=n if n < own.n else None,
        other_work_rate=None if other is None else rounded(other),
        **scores._asdict(),
        actionable=scores.are_actionable(rules) and n >= least_outcomes(key, rules),
        distinctive=distinctive,
        trend=_trend(slices, slice_),
        review=["flipped"] if flipped and "limits" in basis else [],
        examples=won if kind == "strength" else lost,
        counter_examples=lost if kind == "strength" else won,
        recommendation=recommendation(
            key,
            own,
            other,
            strength=kind == "strength",
            distinctive=distinctive,
            weight=n,
            basis=basis,
            fleet_rate=fleet_rate,
            lags=other is not None and not exceeds(rules.least_gap, other - own.successes / own.n),
        ),
    )


def basis_of(slices: Slices, key: Key, kind: Kind, rules: PatternRules, *, distinctive: bool) -> list[Basis]:
    basis: list[Basis] = ["limits"] if kind_of(slices, key, rules) == kind else []
    return [*basis, "own_level"] if distinctive and gap_to_own_level(slices, key, rules) == kind else basis


def patterns(slices: Slices, rules: PatternRules) -> list[Pattern]:
    level, found = distinctive_below(slices, rules), []
    for key, kind in ranked(slices, rules, level)[: rules.most]:
        distinctive = chance_of_standing_out(slices, key, kind) < level
        basis = basis_of(slices, key, kind, rules, distinctive=distinctive)
        found.append(describe(slices, key, kind, rules, distinctive=distinctive, basis=basis))
    return found


def _counted(slices: Slices, key: Key) -> dict[str, Any]:
    counts = slices.of(key)
    n = slices.effective(counts)[1]
    return {
        "conditions": conditions_of(key),
        "frequency": counts.n,
        "successes": counts.successes,
        "mean_cost_usd": rounded(counts.cost_usd / counts.costed) if counts.costed else None,
        "mean_duration_s": rounded(counts.duration_s / counts.timed) if counts.timed else None,
        "effective_frequency": n if n < counts.n else None,
    }


def profile(slices: Slices, *, regression: bool) -> Profile:
    return Profile.model_validate(profile_fields(slices, regression=regression))


def profile_fields(slices: Slices, *, regression: bool) -> dict[str, Any]:
    """The profile as plain dicts, which are quicker to build than the model."""
    # Routing, which the profile is for, does not go by dimensions.
    keys = sorted(key for key in slices.by_key if key != ALL and not is_dimension(key) and slices.of(key).n)
    if sum(len(key[1]) + len(key[2]) for key in keys) > _MAX_PROFILE_CHARACTERS:
        keys.sort(key=lambda key: -slices.by_key[key].total.n)
        sizes = accumulate(len(key[1]) + len(key[2]) for key in keys)
        keys = sorted(key for key, size in zip(keys, sizes, strict=True) if size <= _MAX_PROFILE_CHARACTERS)
    return {
        "overall": _counted(slices, ALL),
        "slices": [_counted(slices, k) for k in keys if k[0] != "hours" or slices.instant == -1],
        "regression": regression,
        "falls": [fall.model_dump() for fall in slices.falls],
        "versions": [format_version(version) for version in slices.versions if version and any(version)],
    }
