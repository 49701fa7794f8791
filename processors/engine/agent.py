"""One agent's state: its clock, its processors, and the calls between them.

An exception in one processor stops no other. It is noted, and the partition makes a dead letter of it.
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from trackrecord.processors.engine.declarations import Declared, FeatureError
from trackrecord.processors.engine.publishing import Publisher
from trackrecord.processors.engine.standing import Effects, Standing
from trackrecord.schemas.outputs import Alert
from trackrecord.schemas.rules import AgentRules
from trackrecord.schemas.section import Section

P = TypeVar("P", bound=Declared)
_S_co = TypeVar("_S_co", bound=Section, covariant=True)


class _WithSettings(Protocol[_S_co]):
    @property
    def name(self) -> str: ...
    @property
    def Settings(self) -> type[_S_co]: ...


class _Stored(Struct, omit_defaults=True, dict=True):
    standing: Standing
    processors: dict[str, Raw]
    versions: dict[str, int] = {}
    """Of each processor's state, where it is not 1."""

    @cached_property
    def _decoded(self) -> dict[str, Any]:
        return {name: msgspec.msgpack.decode(raw) for name, raw in self.processors.items()}

    def restored(self, kind: type[P]) -> P:
        if kind.name not in self.processors:
            return kind()
        version, state = self.versions.get(kind.name, 1), bytes(self.processors[kind.name])
        if version > kind.state_version:
            raise FeatureError(
                f"the stored state of {kind.name} has version {version}, and what is installed reads up to "
                f"version {kind.state_version}: upgrade it"
            )
        try:
            if version < kind.state_version:
                fields = kind.migrate(version, msgspec.msgpack.decode(state), self._decoded)
                self._give_keys(fields.pop("$alerts", {}))
                state = msgspec.msgpack.encode(fields)
            return msgspec.msgpack.decode(state, type=kind)
        except MemoryError:
            raise
        except Exception as error:
            raise FeatureError(
                f"{kind.name} cannot read its stored state of version {version} ({error!r}): "
                "a change to its fields needs a higher state_version, and a migrate that converts them"
            ) from error

    def _give_keys(self, alert_ids: dict[str, str]) -> None:
        published = self.standing.published
        for key, alert_id in alert_ids.items():
            if alert_id in published.firing:
                kind = Alert.model_validate_json(published.firing[alert_id]).kind
                published.keys.setdefault(kind, {})[key] = alert_id


@cache
def _listeners(kinds: tuple[type[Declared], ...], hook: str) -> list[int]:
    """The places of those that override the hook: `Processor` is not alone in defining it."""
    return [place for place, kind in enumerate(kinds) if sum(hook in vars(c) for c in kind.__mro__) > 1]


class _Hooks(dict[str, tuple[Any, ...]]):
    """The methods to call for each hook, looked up when it is first needed."""

    __slots__ = ("_processors",)

    def __init__(self, processors: list[Declared]) -> None:
        self._processors = processors

    def __missing__(self, hook: str) -> tuple[Any, ...]:
        places = _listeners(tuple(map(type, self._processors)), hook)
        methods = self[hook] = tuple(getattr(self._processors[place], hook) for place in places)
        return methods


class Agent:
    def __init__(
        self,
        key: str,
        name: str,
        rules: AgentRules,
        effects: Effects,
        kinds: Sequence[type[Declared]],
        stored: bytes | None = None,
    ) -> None:
        """`key` is its first name, under which it is stored; `name` is what it is called now."""
        self.key = key
        self.name = name
        self.rules = rules
        self.effects = effects
        state = _Stored(Standing(), {}) if stored is None else msgspec.msgpack.decode(stored, type=_Stored)
        self.standing, names = state.standing, {kind.name for kind in kinds}
        self.standing.repeats.unpack()
        self.missing: Sequence[str] = ()
        """The features that should be watching it, and do not run."""
        self._processors = [state.restored(kind) for kind in kinds]
        self._unclaimed = {name: raw.copy() for name, raw in state.processors.items() if name not in names}
        self._versions = {name: number for name, number in state.versions.items() if name not in names}
        self._settings: dict[str, tuple[AgentRules, Any]] = {}
        self._by_kind: dict[type, Any] = {type(processor): processor for processor in self._processors}
        self._hooks = _Hooks(self._processors)
        self.now = 0.0
        """The agent's clock while an entry is folded."""
        self.run_number = 0
        """Which of its outcomes, counted from 1, the hook being called is about."""
        self.history = False
        """Whether the event being folded is history."""
        for method in self._hooks["on_load"]:
            method(self)

    def __getitem__(self, kind: type[P]) -> P:
        try:
            processor: P = self._by_kind[kind]
        except KeyError:
            raise KeyError(f"{kind.__name__} is not running: name it in `needs`") from None
        return processor

    def processors(self, hook: str = "") -> list[Any]:
        """In the order in which they run: all, or those that override `hook`."""
        return [method.__self__ for method in self._hooks[hook]] if hook else self._processors

    def settings(self, feature: _WithSettings[_S_co]) -> _S_co:
        """The feature's own settings, with this agent's overrides."""
        known = self._settings.get(name := feature.name)
        if known is None or known[0] is not self.rules:
            values = feature.Settings.model_validate(self.rules.feature_settings.get(name, {}))
            known = self._settings[name] = self.rules, values
        settings: _S_co = known[1]
        return settings

    def firing(self, kind: str) -> Mapping[str, str]:
        """The `alert_id` of each firing alert of this kind, by the key under which it was fired."""
        return self.standing.published.keys.get(kind, {})

    def declarer_of(self, alert_kind: str) -> str:
        for processor in self._processors:
            if alert_kind in processor.alert_kinds:
                return processor.name
        raise ValueError(f"the alert kind {alert_kind!r} is in no feature's `alert_kinds`")

    @property
    def publish(self) -> Publisher:
        """Not stored on the agent: that reference cycle would keep it alive until a rare full collection."""
        return Publisher(self)

    def snapshot(self) -> bytes:
        """State that no running processor claims is written back as it was read."""
        encode = msgspec.msgpack.encode
        versions = {p.name: p.state_version for p in self._processors if p.state_version != 1}
        states = {p.name: Raw(encode(p)) for p in self._processors}
        standing = replace(self.standing, repeats=self.standing.repeats.packed())
        return encode(_Stored(standing, states | self._unclaimed, versions | self._versions))

    def clock(self, received: float) -> float:
        """Its newest event's time, plus how long it has been idle at the wall time `received`."""
        standing = self.standing
        if standing.newest is None:
            return received
        return standing.newest + max(0.0, received - standing.newest_received)

    def tell(self, hook: str, *arguments: object) -> None:
        for method in self._hooks[hook]:
            try:
                method(self, *arguments)
            except Exception as error:
                self._failed(method.__self__, error)

    def show(self, hook: str, event: object) -> None:
        """A quicker `tell` with one argument, for the hooks that run on every event."""
        for method in self._hooks[hook]:
            try:
                method(self, event)
            except Exception as error:
                self._failed(method.__self__, error)

    def _failed(self, processor: Declared, error: Exception) -> None:
        if isinstance(error, MemoryError):
            # It depends on the machine, not on the entries: going on would make this fold differ.
            raise error
        self.effects.failures.append((processor.name, error))

    def wake(self, at: float) -> None:
        """Asks for `on_time` once the clock reaches `at`. Only the earliest is kept, so ask again there."""
        if (asked := self.standing.wake_at) is None or at < asked:
            self.standing.wake_at = at

    def age(self, now: float) -> bool:
        """Moves the clock. True if anything was due."""
        self.now = now
        if self.standing.wake_at is None or now < self.standing.wake_at:
            return False
        self.standing.wake_at = None
        self.publish.bury_retired_patterns()
        self.tell("on_time")
        return True

    def answer(self, done: bool, message: str) -> None:
        """Says whether the command being folded took effect."""
        self.effects.answer = (done, message)

    def overflowed(self, what: str, count: int = 1) -> None:
        self.standing.overflow[what] = self.standing.overflow.get(what, 0) + count

    def retire(self, clock: float) -> None:
        self.tell("on_retire")
        self.publish.end_everything(clock)
        self.standing.retired = True
