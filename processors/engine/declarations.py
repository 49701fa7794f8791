"""What a processor declares about itself, and the order of processors that follows from it."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from trackrecord.schemas.entries import UnreadableFormatError
from trackrecord.schemas.section import Section


class FeatureError(UnreadableFormatError):
    """A feature is absent or broken, or does not fit its settings, its stored state or another feature."""


class Metric(NamedTuple):
    name: str
    """Exported after `trackrecord_`. A counter's name also gets `_total`."""
    kind: Literal["gauge", "counter"]
    meaning: str
    labels: tuple[str, ...] = ()
    """Besides `agent` and `prefix`."""


class Declared(Struct, dict=True, omit_defaults=True):
    """The part of `Processor` that the engine reads. Features subclass `Processor`."""

    name: ClassVar[str]
    """The key of its stored state, its settings and its part of the report. It never changes."""
    needs: ClassVar[tuple[type["Declared"], ...]] = ()
    """The processors that it reads as `agent[Other]`, or whose hooks it waits for. They run before it."""
    alert_kinds: ClassVar[tuple[str, ...]] = ()
    Settings: ClassVar[type[Section]] = Section
    """The model of its table under `feature_settings`, which it reads with `agent.settings(self)`."""
    metrics: ClassVar[tuple[Metric, ...]] = ()
    state_version: ClassVar[int] = 1
    """Raise it, and write `migrate`, when a stored field is renamed, dropped or changes its meaning."""

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        """Today's fields from those of an older `version`. `others` has every processor's, by name.

        An entry `"$alerts": {key: alert_id}` in the result gives keys to alerts that were fired without one.
        """
        return state


def ordered(kinds: Iterable[type[Declared]], last: type[Declared] | None = None) -> list[type[Declared]]:
    """In the order given, except that each comes after its needs, which are added if they are absent."""
    by_name, result = {last.name: last} if last else {}, []

    def place(kind: type[Declared]) -> None:
        if (other := by_name.get(kind.name)) is None:
            by_name[kind.name] = kind
            for need in kind.needs:
                place(need)
            result.append(kind)
        elif other is not kind:
            both = " and ".join(f"{each.__module__}:{each.__name__}" for each in (other, kind))
            raise FeatureError(f"{both} are both named {kind.name}")

    for kind in (*kinds, *(last.needs if last else ())):
        place(kind)
    return [*result, last] if last else result
