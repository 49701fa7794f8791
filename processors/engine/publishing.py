"""Gives an agent's alerts and patterns their ids and revisions, and keeps the alerts that are firing.

An `id` is a hash of the alert's or pattern's id and its revision, and those count only the agent's own
findings. So the same events give the same ids in a replay, in a worker, and after any crash.
"""

from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal, Protocol, get_args

from trackrecord.processors.engine.standing import Effects, PublishedPattern, Standing
from trackrecord.schemas.outputs import Alert, AlertKind, PatternKind, PatternUpdate, Reason, Tombstone
from trackrecord.schemas.rules import AgentRules
from trackrecord.schemas.times import format_time

TOMBSTONE_AFTER = 86_400
MAX_RETIRED = 200
MAX_FIRING_OF_A_KIND = 100
MAX_ALERT_BYTES = 16_000
"""For a plug-in's kind: an alert that Kafka refused would stop the worker."""
BUILT_IN_KINDS = frozenset(get_args(AlertKind))

_new_hash = blake2b(digest_size=12).copy
_new_alert = Alert.__pydantic_validator__.validate_python
"""A third quicker than the constructor."""


def _hashed(text: str) -> str:
    hashing = _new_hash()
    hashing.update(text.encode())
    return hashing.hexdigest()


@lru_cache(maxsize=4_096)
def _pattern_id(key: str, kind: PatternKind, subject: str) -> str:
    return _hashed(f"{key}\0{kind}\0{subject}")


def derived_id(*parts: object) -> str:
    return _hashed("\0".join(map(str, parts)))


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _check_size(alert: Alert) -> None:
    if (size := len(alert.model_dump_json().encode())) > MAX_ALERT_BYTES:
        raise ValueError(f"its {alert.kind} alert takes {size:,} bytes, and at most {MAX_ALERT_BYTES:,} fit")


class _Agent(Protocol):
    """What publishing needs of an agent."""

    key: str
    name: str
    now: float
    rules: AgentRules
    standing: Standing
    effects: Effects

    def declarer_of(self, alert_kind: str) -> str: ...
    def tell(self, hook: str, *arguments: object) -> None: ...
    def wake(self, at: float) -> None: ...
    def overflowed(self, what: str) -> None: ...


class Publisher:
    def __init__(self, agent: _Agent) -> None:
        self._agent = agent
        self._state = agent.standing.published

    def serial(self, kind: str, metric: str) -> str:
        """Counts an alert, and returns what tells it from the agent's others."""
        state, series = self._state, f"{kind}/{metric}"
        serial = state.serials[series] = state.serials.get(series, state.floor) + 1
        return f"{series}\0{serial}"

    def signal(self, kind: str, metric: str, time: float, **details: Any) -> Alert:
        """An alert that is over once it is sent."""
        agent = self._agent
        alert_id = _hashed(f"{agent.key}\0{self.serial(kind, metric)}")
        alert: Alert = _new_alert(
            {
                "id": _hashed(f"{alert_id}\x001"),
                "revision": 1,
                "time": format_time(time),
                "agent": agent.name,
                "alert_id": alert_id,
                "kind": kind,
                "severity": "info",
                "state": "firing",
                "metric": metric,
                "outcomes_seen": agent.standing.outcomes,
                "labels": agent.rules.labels,
                # Or pydantic would make a deep copy of the default, which is a third of its work here.
                "dimensions": {},
                **details,
            }
        )
        if kind not in BUILT_IN_KINDS:
            self._state.declarers[kind] = agent.declarer_of(kind)
            _check_size(alert)
        agent.effects.outputs.append(alert)
        return alert

    def fire(self, kind: str, metric: str, *, key: str | None = None, **details: Any) -> str:
        """Fires an alert, unless one of this kind is firing under `key`. Returns its `alert_id`.

        Without a key, the caller must keep that id for `resolve`. Over the cap it is the empty text.
        """
        state, by_key = self._state, self._state.keys.get(kind, {})
        if key is not None:
            if key in by_key:
                return by_key[key]
            if len(by_key) >= MAX_FIRING_OF_A_KIND:
                self._agent.overflowed("pages")
                return ""
            if not isinstance(key, str):
                raise TypeError(f"an alert's key should be text, not {type(key).__name__}")
            details = {"severity": "warning", "value": None, "expected": None} | details
        alert = self.signal(kind, metric, self._agent.now, **details)
        state.firing[alert.alert_id] = alert.model_dump_json()
        if key is not None:
            state.keys[kind] = by_key | {key: alert.alert_id}
        self._agent.tell("on_page", alert)
        return alert.alert_id

    def amend(self, alert_id: str, **details: Any) -> None:
        """Changes a firing alert for those who read the state. The topic hears of it with the resolve."""
        fired = Alert.model_validate_json(self._state.firing[alert_id])
        alert: Alert = _new_alert(vars(fired) | details)
        if alert.kind not in BUILT_IN_KINDS:
            _check_size(alert)
        self._state.firing[alert_id] = alert.model_dump_json()

    def resolve_key(self, kind: str, key: str, reason: Reason, summary: str, **details: Any) -> None:
        """Nothing happens unless an alert of this kind is firing under `key`."""
        if alert_id := self._state.keys.get(kind, {}).get(key):
            self.resolve(alert_id, reason, summary, **details)

    def resolve(self, alert_id: str, reason: Reason, summary: str, **details: Any) -> None:
        agent, state = self._agent, self._state
        fired = Alert.model_validate_json(state.firing[alert_id])
        revision = fired.revision + 1
        alert: Alert = _new_alert(
            {
                **vars(fired),
                "id": derived_id(alert_id, revision),
                "revision": revision,
                "time": format_time(agent.now),
                "state": "resolved",
                "reason": reason,
                "summary": summary,
                "outcomes_seen": agent.standing.outcomes,
                **details,
            }
        )
        if alert.kind not in BUILT_IN_KINDS:
            _check_size(alert)
        del state.firing[alert_id]
        # A new dict each time, so that a feature may resolve while it loops over `agent.firing`.
        if rest := {key: each for key, each in state.keys.pop(alert.kind, {}).items() if each != alert_id}:
            state.keys[alert.kind] = rest
        agent.effects.outputs.append(alert)
        agent.tell("on_page", alert)

    def end_alerts_of(self, feature: str) -> None:
        for alert in self.firing() if feature in self._state.declarers.values() else ():
            if self._state.declarers.get(alert.kind) == feature:
                summary = f"{self._agent.name}: the feature {feature} was turned off, which ends its alert."
                self.resolve(alert.alert_id, "settings_changed", summary)

    def firing(self) -> list[Alert]:
        return [Alert.model_validate_json(text) for text in self._state.firing.values()]

    def pattern_id(self, kind: PatternKind, subject: str) -> str:
        return _pattern_id(self._agent.key, kind, subject)

    def live(self, kind: PatternKind, subject: str) -> dict[str, Any] | None:
        """A pattern as it was last published, unless it has retired."""
        known = self._state.patterns.get(self.pattern_id(kind, subject))
        return None if known is None or known.retired_at is not None else known.pattern

    def pattern(self, kind: PatternKind, subject: str, pattern: dict[str, Any]) -> None:
        pattern_id = self.pattern_id(kind, subject)
        known = self._state.patterns.get(pattern_id)
        revision = (self._state.floor if known is None else known.revision) + 1
        self._state.patterns[pattern_id] = PublishedPattern(kind, revision, pattern)
        self._update(pattern_id, "emerged" if known is None or known.retired_at is not None else "updated")

    def retire_pattern(self, kind: PatternKind, subject: str) -> None:
        """Nothing happens unless it is live."""
        self._retire(self.pattern_id(kind, subject), self._agent.now)

    def _retire(self, pattern_id: str, clock: float) -> None:
        patterns = self._state.patterns
        known = patterns.get(pattern_id)
        if known is None or known.retired_at is not None:
            return
        known.retired_at = clock
        known.revision += 1
        self._update(pattern_id, "retired")
        self._agent.wake(clock + TOMBSTONE_AFTER)
        retired = [(p.retired_at, key) for key, p in patterns.items() if p.retired_at is not None]
        if len(retired) > MAX_RETIRED:
            self._bury(min(retired)[1])
            self._agent.overflowed("retired_patterns")
        self._agent.tell("on_pattern_retired", pattern_id)

    def _update(self, pattern_id: str, change: Literal["emerged", "updated", "retired"]) -> None:
        known = self._state.patterns[pattern_id]
        known.change, known.time = change, self._agent.now
        if not self._agent.effects.pages_only:
            self._agent.effects.outputs.append(self._last_update(pattern_id))

    def _last_update(self, pattern_id: str) -> PatternUpdate:
        known = self._state.patterns[pattern_id]
        return PatternUpdate(
            id=_hashed(f"{pattern_id}\0{known.revision}"),
            revision=known.revision,
            time=format_time(known.time),
            agent=self._agent.name,
            pattern_id=pattern_id,
            kind=known.kind,
            change=known.change,
            pattern=known.pattern,
        )

    def library(self) -> list[PatternUpdate]:
        """The last update of each live pattern."""
        return [
            self._last_update(key) for key, known in self._state.patterns.items() if known.retired_at is None
        ]

    def renamed(self) -> None:
        """Publishes each live pattern again: subscribers know an agent only by the name on its patterns."""
        for update in self.library():
            self._state.patterns[update.pattern_id].revision += 1
            self._update(update.pattern_id, "updated")

    def end_everything(self, clock: float) -> None:
        """`clock` is the agent's own, which lags behind a command's time after a backfill."""
        agent = self._agent
        for alert in self.firing():
            summary = f"{agent.name} was retired, which ends its {alert.kind} page on {alert.metric}."
            self.resolve(alert.alert_id, "retired", summary)
        for pattern_id in list(self._state.patterns):
            self._retire(pattern_id, clock)

    def _bury(self, pattern_id: str) -> None:
        self._state.floor = max(self._state.floor, self._state.patterns.pop(pattern_id).revision)
        self._agent.effects.outputs.append(Tombstone(pattern_id))

    def bury_retired_patterns(self, *, at_once: bool = False) -> None:
        agent, state = self._agent, self._state
        for pattern_id, at in [
            (key, p.retired_at) for key, p in state.patterns.items() if p.retired_at is not None
        ]:
            if at_once or agent.now >= at + TOMBSTONE_AFTER:
                self._bury(pattern_id)
            else:
                agent.wake(at + TOMBSTONE_AFTER)
