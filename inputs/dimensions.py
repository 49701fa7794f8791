"""Dimensions on their way in: picked out of a row or a span, and cleared of secrets."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from trackrecord.inputs.masking import mask
from trackrecord.inputs.untyped import structured
from trackrecord.schemas.dimensions import MAX_NAME, MAX_VALUE, Where, condition, usable
from trackrecord.schemas.entries import digest

LEFT_OUT = "dimensions left out: "
_CONCEALED = re.compile(r"\[(secret|email)\]#[0-9a-f]{8}")
_ROOM = 4 * (MAX_NAME + MAX_VALUE)
_OF_THE_TOOLING = ("telemetry", "trackrecord")
_LIKELY = re.compile(
    r"(tenant|customer|client|account|org|organi[sz]ation|company|workspace|team|project|region|country"
    r"|locale|language|market|plan|tier|segment|channel|platform|env|environment)[._ -]?(id|name|slug|code)?"
)


@lru_cache(maxsize=8_192)
def concealed(name: str, value: str) -> str:
    """A value with a secret or an address gives way to a digest, so that such customers still count apart."""
    # With its name, by which an `api_key` is known.
    named = f"{name}={value}"
    if (
        _CONCEALED.fullmatch(value)
        or (masked := mask(named, _ROOM)) == named == f"{name}={mask(value, _ROOM)}"
    ):
        return value
    return f"{'[email]' if '[email]' in masked else '[secret]'}#{digest(value).hex()[:8]}"


def without_secrets(dimensions: Mapping[str, str]) -> dict[str, str]:
    return {concealed("", name): concealed(name, value) for name, value in dimensions.items()}


def where_of(conditions: Iterable[str]) -> Where:
    """From `NAME=VALUE` texts. A value may be given as it was sent, or as it is shown."""
    return Where.of((name, value and concealed(name, value)) for name, value in map(condition, conditions))


def warnings_about(given: object) -> list[str]:
    return [mask(LEFT_OUT + fault, 200) for fault in usable(given)[1]]


def inside(value: object, path: str) -> object:
    """What lies at a path such as `meta.tenant`. A key may have dots, and an object may be JSON in a text."""
    if not isinstance(holder := structured(value), dict):
        return None
    if path in holder:
        return holder[path]
    for dot in (place for place, character in enumerate(path) if character == "."):
        if path[:dot] in holder and (found := inside(holder[path[:dot]], path[dot + 1 :])) is not None:
            return found
    return None


@lru_cache(maxsize=1_024)
def is_likely(name: str) -> bool:
    """Whether a column or an attribute sounds like a customer, a region or the like."""
    parts = name.lower().split(".")
    return parts[0] not in _OF_THE_TOOLING and any(
        _LIKELY.fullmatch(".".join(parts[-count:])) for count in (1, 2)
    )
