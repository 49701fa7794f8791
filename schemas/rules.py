"""The settings that the fold depends on. They travel in the ledger, so every reader uses the same."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from trackrecord.schemas.call_rules import CallRules, LessonRules
from trackrecord.schemas.dimension_rules import DimensionRules
from trackrecord.schemas.improvement_rules import ImprovementRules
from trackrecord.schemas.incident_rules import IncidentRules as IncidentRules
from trackrecord.schemas.outputs import FEATURE_NAME, FeatureName
from trackrecord.schemas.rhythm_rules import RhythmRules
from trackrecord.schemas.section import Section
from trackrecord.schemas.threshold_rules import Threshold as Threshold
from trackrecord.schemas.threshold_rules import last_count as last_count
from trackrecord.schemas.threshold_rules import time_window
from trackrecord.schemas.times import Seconds
from trackrecord.schemas.tool_rules import ToolRules
from trackrecord.schemas.trace_rules import TraceRules

BEFORE_ALIAS = " (before its alias)"
MAX_LABELS = 16
MAX_FEATURES = 32
OFF, MISSING = "off", "missing"
"""In `features`, in place of a class. A worker writes `missing` for one that is named and not installed."""
MAX_RULES_BYTES = 800_000
"""The rules must fit one ledger record."""
# These already name something on the metrics that carry an agent's labels.
TAKEN_LABELS = ("agent", "prefix", "kind", "severity", "job", "instance")
_AgentName = Annotated[str, Field(min_length=1, max_length=200)]


def _label_name(name: str) -> str:
    if not re.fullmatch(FEATURE_NAME, name) or name in TAKEN_LABELS:
        raise ValueError(f"should be a lower-case name such as team, and none of {', '.join(TAKEN_LABELS)}")
    return name


def _source(text: str) -> str:
    if text not in (OFF, MISSING) and not re.fullmatch(r"\w[\w.]*:[\w.]+", text):
        raise ValueError('should be "module:Class" or "off"')
    return text


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` laid on `base`, table by table."""
    result = dict(base)
    for name, value in over.items():
        below = result.get(name)
        result[name] = merged(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return result


def explain(error: ValidationError) -> str:
    """The first fault, as `place: cause`."""
    first = error.errors(include_url=False)[0]
    cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    place = ".".join(str(part) for part in first["loc"])
    return f"{place}: {cause.removeprefix('Value error, ')}".removeprefix(": ")


class StreakRules(Section):
    size: int = Field(20, ge=2, le=1_000)
    """Outcomes in the two halves together."""
    least: int = Field(10, ge=2, le=1_000)
    """With fewer outcomes the streak is unknown."""
    trend: float = Field(0.2, ge=0, le=1)
    """Hot above this, cold below its negative."""


class SignalRules(Section):
    anomaly_z: float = Field(2, gt=0)
    """An anomaly is more than this many standard deviations from the mean."""
    anomaly_size: int = Field(50, ge=2, le=1_000)
    """Earlier values that give the mean and the deviation."""
    anomaly_least: int = Field(5, ge=2, le=1_000)
    """With fewer earlier values nothing is an anomaly."""
    average_ratio: float = Field(1.5, gt=0)
    """A moving-average signal is above this multiple of the mean."""
    average_size: int = Field(5, ge=1, le=1_000)
    """Earlier values in the moving average."""
    quiet: Seconds = 300
    """At most one event for each kind and metric in this much event time. 0 publishes every signal."""


class PageRules(Section):
    false_page_every: int = Field(100_000, ge=100, le=10**12)
    """The budget: at most one false alert in this many outcomes, for each agent and watched measure."""
    regression_ratio: float = Field(0.95, gt=0, le=1)
    """Success rate or quality must be below this multiple of the baseline's."""
    failure_ratio: float = Field(3, gt=1)
    """Or failures must be this many times as common."""
    shift_ratio: float = Field(1.5, gt=1)
    """Duration, tokens or cost must be above this multiple of the baseline's."""
    lower_is_better: Annotated[tuple[str, ...], Field(max_length=64)] = ()
    """The named scores in `evals` for which a rise is the regression."""
    review_expiry: Seconds = 86_400
    """A review with no answer for this long expires. Its alert keeps firing."""


class BaselineRules(Section):
    size: int = Field(1_000, ge=10, le=1_000_000)
    """A provisional baseline stops growing at this many outcomes."""
    usable_from: int = Field(100, ge=10, le=1_000_000)
    """A provisional baseline is used from this many. One promoted with fewer goes on filling."""
    promoted_usable_from: int = Field(30, ge=10, le=1_000_000)
    """A promoted baseline is used from this many."""


class PatternRules(Section):
    days: int = Field(30, ge=1, le=366)
    """Patterns and routing count this many UTC days, the present one included."""
    most: int = Field(20, ge=1, le=200)
    """Strengths and weaknesses kept for each agent, by utility."""
    strength_rate: float = Field(0.8, gt=0, le=1)
    """A strength has at least this success rate."""
    sweet_spot_rate: float = Field(0.85, gt=0, le=1)
    """The same for a complexity band."""
    weakness_rate: float = Field(0.4, ge=0, lt=1)
    """A weakness has at most this success rate."""
    least_gap: float = Field(0.1, gt=0, le=1)
    """Between those limits, a pattern differs this much from the agent's other work, or from the fleet."""
    mastery_time: float = Field(0.9, gt=0)
    """A task type is a strength only if its runs take at most this share of their estimates."""
    least: int = Field(3, ge=1)
    """Verdicts that a slice needs."""
    least_for_complexity: int = Field(5, ge=1)
    """The same for a complexity band."""
    least_for_task_type: int = Field(4, ge=1)
    """The same for a task type."""
    least_confidence: float = Field(0.7, ge=0, le=1)
    """The confidence that a slice needs. Complexity bands and task types need it only to be actionable."""
    actionable_transferability: float = Field(0.5, ge=0, le=1)
    """An actionable pattern has at least this transferability."""
    actionable_utility: float = Field(0.4, ge=0, le=1)
    """And at least this utility."""
    least_correlation: float = Field(0.2, ge=0, le=1)
    """A smaller correlation is not published."""
    move: float = Field(0.05, gt=0, le=1)
    """A pattern is published again when it has moved this far, and retires this far past its threshold."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.weakness_rate >= min(self.strength_rate, self.sweet_spot_rate):
            raise ValueError("weakness_rate should be below strength_rate and sweet_spot_rate")
        return self


KEPT_RUNS = 100_000


class Horizons(Section):
    ids: int = Field(10_000, ge=1, le=1_000_000)
    """Ids remembered for each agent. A repeat of an older one counts again."""
    runs: int = Field(KEPT_RUNS, ge=100, le=1_000_000)
    """Runs kept for each agent, for feedback, for `--since` and for pairing in the gate."""


class AgentRules(Section):
    """What can be set for all agents or for some."""

    windows: Annotated[tuple[Annotated[str, AfterValidator(time_window)], ...], Field(max_length=8)] = (
        "5m",
        "1h",
        "24h",
        "30d",
    )
    """The rolling windows of event time."""
    last_outcomes: int = Field(100, ge=1, le=5_000)
    """The size of the window that counts outcomes."""
    history_after: Seconds = 86_400
    """An event this far behind the agent's newest feeds the counts, but no streak, signal or alert."""
    future_after: Seconds = 300
    """An event this far ahead of the time when it was received takes the agent's own clock instead."""
    verdict_wait: Seconds = 0
    """How long the detectors wait for feedback on a run before they take its outcome as it stands."""
    labels: Annotated[
        dict[Annotated[str, AfterValidator(_label_name)], Annotated[str, Field(max_length=200)]],
        Field(max_length=MAX_LABELS),
    ] = {}
    """Copied to the agent's alerts and to its `trackrecord_alert_active` series."""
    thresholds: Annotated[tuple[Threshold, ...], Field(max_length=32)] = ()
    """Your own rules, as `[[thresholds]]` tables."""
    streak: StreakRules = StreakRules()
    signals: SignalRules = SignalRules()
    pages: PageRules = PageRules()
    baseline: BaselineRules = BaselineRules()
    patterns: PatternRules = PatternRules()
    dimensions: DimensionRules = DimensionRules()
    rhythm: RhythmRules = RhythmRules()
    tools: ToolRules = ToolRules()
    calls: CallRules = CallRules()
    lessons: LessonRules = LessonRules()
    horizons: Horizons = Horizons()
    improvements: ImprovementRules = ImprovementRules()
    feature_settings: dict[FeatureName, dict[str, Any]] = {}
    """`[feature_settings.NAME]`: the settings of a plug-in, which checks them itself."""

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        for place, window in enumerate(self.windows):
            if window in self.windows[:place]:
                raise ValueError(f"windows: {window} is given twice")
        for place, rule in enumerate(self.thresholds):
            if any(rule.key == earlier.key for earlier in self.thresholds[:place]):
                raise ValueError(f"thresholds: a rule on {rule.measure} is given twice")
        return self


class Rules(AgentRules):
    """All that the fold depends on."""

    max_agents: int = Field(10_000, ge=1)
    """Agents in one ledger partition. Events of further agents become dead letters."""
    incidents: IncidentRules = IncidentRules()
    traces: TraceRules = TraceRules()
    aliases: dict[_AgentName, _AgentName] = {}
    """`"old name" = "new name"`: events under either name feed one record, shown under the new name."""
    agents: dict[str, dict[str, Any]] = {}
    """`[agents."NAME"]` or `[agents."billing-*"]`: other rules for these agents."""
    features: dict[FeatureName, Annotated[str, AfterValidator(_source)]] = Field({}, max_length=MAX_FEATURES)
    """`NAME = "module:Class"` adds a plug-in, besides those with entry points. `NAME = "off"` stops one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        labels = set(self.labels)
        for pattern, overrides in self.agents.items():
            try:
                labels.update(AgentRules.model_validate(merged(self._for_all, overrides)).labels)
            except ValidationError as error:
                raise ValueError(f'agents."{pattern}".{explain(error)}') from None
        # Any of the patterns may match one agent together, and that must not fail in the fold.
        if len(labels) > MAX_LABELS:
            raise ValueError(f"labels: at most {MAX_LABELS} different names, over all agents")
        if len(set(self.aliases.values())) < len(self.aliases):
            raise ValueError("aliases: two agents are renamed to the same name; records cannot be merged")
        if looped := [old for old in self.aliases.values() if old not in self._keys]:
            raise ValueError(f"aliases: {looped[0]!r} is renamed in a circle")
        if (size := len(self.as_json().encode())) > MAX_RULES_BYTES:
            raise ValueError(
                f"the rules take {size:,} bytes, and at most {MAX_RULES_BYTES:,} fit: name agents by patterns"
            )
        return self

    @cached_property
    def _for_all(self) -> dict[str, Any]:
        return self.model_dump(include=set(AgentRules.model_fields))

    @cached_property
    def _by_patterns(self) -> dict[tuple[str, ...], AgentRules]:
        return {(): self}

    def patterns_for(self, name: str) -> tuple[str, ...]:
        """Patterns apply in their order, and the agent's own name last."""
        return (
            *(p for p in self.agents if p != name and fnmatchcase(name, p)),
            *([name] if name in self.agents else []),
        )

    def for_agent(self, name: str) -> AgentRules:
        if (patterns := self.patterns_for(name)) not in self._by_patterns:
            values = self._for_all
            for pattern in patterns:
                values = merged(values, self.agents[pattern])
            self._by_patterns[patterns] = AgentRules.model_validate(values)
        return self._by_patterns[patterns]

    @cached_property
    def _keys(self) -> dict[str, str]:
        keys = {}
        for first in self.aliases.keys() - self.aliases.values():
            name = first
            while name in self.aliases:
                name = self.aliases[name]
                keys[name] = first
                keys[name + BEFORE_ALIAS] = name
        return keys

    def key_of(self, name: str) -> str:
        """A record is stored under the agent's first name, so that a rename moves no state."""
        return self._keys.get(name, name)

    def name_of(self, key: str) -> str:
        if key in self._keys:
            # Events came under the new name before the alias was set, and made a record of their own.
            return key + BEFORE_ALIAS
        while key in self.aliases:
            key = self.aliases[key]
        return key

    def as_json(self) -> str:
        """Every value, defaults included: a later release's defaults must not change a past fold."""
        unused = {name for name in ("features", "feature_settings") if not getattr(self, name)}
        return self.model_dump_json(include=set(Rules.model_fields) - unused)
