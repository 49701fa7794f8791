"""The settings for thresholds of the user's own, and the windows that they name."""

import json
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from trackrecord.schemas.dimensions import MAX_DIMENSIONS, MAX_NAME, MAX_VALUE
from trackrecord.schemas.section import Section
from trackrecord.schemas.times import span_seconds
from trackrecord.schemas.versions import parse_version

_LAST = re.compile(r"last_([1-9]\d{0,3})")
_PERCENTILE = re.compile(r"p([1-9]\d?(?:\.\d{1,3})?)")
_Dimension = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
_Value = Annotated[str, Field(max_length=MAX_VALUE)]
TOTALS = ("sum", "count")
COUNTABLE = ("runs", "failures")


@lru_cache(maxsize=256)
def last_count(window: str) -> int | None:
    """100 for `last_100`; None for a span of time."""
    match = _LAST.fullmatch(window)
    return int(match[1]) if match else None


def time_window(window: str) -> str:
    if not 1 <= span_seconds(window) <= 3_650 * 86_400:
        raise ValueError("should be between 1s and 3650d")
    return window


def any_window(window: str) -> str:
    return window if last_count(window) else time_window(window)


@lru_cache(maxsize=256)
def percentile_of(statistic: str) -> Fraction | None:
    """19/20 for `p95`."""
    match = _PERCENTILE.fullmatch(statistic)
    return Fraction(match[1]) / 100 if match else None


def _statistic(name: str) -> str:
    if name not in ("mean", *TOTALS) and percentile_of(name) is None:
        raise ValueError("should be mean, sum, count or a percentile such as p95")
    return name


def _version(text: str) -> str:
    if text:
        parse_version(text)
    return text


class Threshold(Section):
    """A user's own rule on one measure."""

    measure: str = Field(min_length=1, max_length=200)
    """A name in `measures` or `scores`, `evals.NAME`, or `success`, `quality`, `duration_s`,
    `tokens`, `cost_usd`, `iterations` or `complexity`. For a count, also `runs` or `failures`."""
    above: float | None = None
    """Fire when the statistic is above this."""
    below: float | None = None
    """Fire when the statistic is below this."""
    window: Annotated[str, AfterValidator(any_window)] = "last_100"
    """A span such as `1h`, or `last_N` values."""
    least: int = Field(20, ge=1)
    """With fewer values in the window the rule does not fire. For a sum or a count the default is 1."""
    severity: Literal["warning", "critical"] = "warning"
    """The alert's severity."""
    statistic: Annotated[str, AfterValidator(_statistic)] = "mean"
    """`mean`, `sum`, a percentile such as `p95`, or `count`: the runs whose measure is not 0 or false."""
    version: Annotated[str, Field(max_length=602), AfterValidator(_version)] = ""
    """Only the runs of this version, as `model[,prompt[,system]]`. An empty part matches any."""
    dimensions: Annotated[dict[_Dimension, _Value], Field(max_length=MAX_DIMENSIONS)] = {}
    """Only the runs with these values, such as `{ tenant = "acme" }`."""
    each: str = Field("", max_length=MAX_NAME)
    """A dimension's name, or `version`: judge each of its values apart."""
    most: int = Field(250, ge=4, le=10_000)
    """The values of `each` that are kept. Those furthest from the limit make room."""
    fleet: bool = False
    """Take all agents together. Under `[agents."PATTERN"]`, all that match."""

    @cached_property
    def key(self) -> str:
        """A firing alert outlasts a change of settings that leaves this as it is."""
        key = f"{self.measure}/{self.window}/{self.above}/{self.below}/{self.severity}"
        if is_plain(self):
            return key
        scope = (self.statistic, self.version, sorted(self.dimensions.items()), self.each, self.fleet)
        return f"{key}/{json.dumps(scope)}"

    @model_validator(mode="before")
    @classmethod
    def _one_run_can_break_a_total(cls, given: Any) -> Any:
        return {"least": 1} | given if isinstance(given, dict) and given.get("statistic") in TOTALS else given

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below")
        if (last_count(self.window) or self.least) < self.least:
            raise ValueError(f"{self.window} can never hold least = {self.least} values")
        if last_count(self.window) and (self.fleet or self.statistic in TOTALS):
            what = "a rule on the fleet" if self.fleet else f"a {self.statistic}"
            raise ValueError(f'{what} needs a span of time, such as window = "24h"')
        if self.statistic == "count" and self.below is not None and self.below <= 0:
            raise ValueError(f"a count is never below {self.below:g}")
        if self.measure == "success" and percentile_of(self.statistic):
            raise ValueError("success is 0 or 1, and has no useful percentile: take its mean")
        if self.each in self.dimensions:
            raise ValueError(f"each and dimensions both name {self.each}: give one of them")
        return self


def is_plain(rule: Threshold) -> bool:
    """A mean over all the runs of one agent."""
    return rule.statistic == "mean" and not (rule.version or rule.dimensions or rule.each or rule.fleet)


class FleetThreshold(Threshold):
    """A rule on many agents together, with the place where it was given."""

    pattern: str = "*"

    @cached_property
    def key(self) -> str:
        return f"{super().key}/{self.pattern}"


def for_the_fleet(common: Iterable[Threshold], agents: Mapping[str, dict[str, Any]]) -> list[FleetThreshold]:
    """An agent's own list of thresholds does not take it out of these."""
    given = [("*", rule) for rule in common]
    for pattern, overrides in agents.items():
        given += [(pattern, Threshold.model_validate(rule)) for rule in overrides.get("thresholds", ())]
    rules = (FleetThreshold(**rule.model_dump(), pattern=pattern) for pattern, rule in given if rule.fleet)
    return list({rule.key: rule for rule in rules}.values())
