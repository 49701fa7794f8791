"""Typed values out of attributes. A value of the wrong type counts as absent, and the span is kept."""

import contextlib
from typing import Any

from trackrecord.inputs.otlp.records import Attributes
from trackrecord.schemas.events import MAX_ITEMS

_MAX_NAME = 200
HIDDEN = "__REDACTED__"


def first(attributes: Attributes, *keys: str) -> Any:
    return next((attributes[key] for key in keys if attributes.get(key) is not None), None)


def _as_name(value: object) -> str:
    if isinstance(value, str | int | float) and not isinstance(value, bool) and value != HIDDEN:
        return str(value).strip()[:_MAX_NAME]
    return ""


def name(attributes: Attributes, *keys: str) -> str | None:
    return next((text for key in keys if key in attributes and (text := _as_name(attributes[key]))), None)


def names(attributes: Attributes, key: str) -> list[str] | None:
    value = attributes.get(key)
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else ()
    return [text for item in items[:MAX_ITEMS] if (text := _as_name(item))] or None


def number(attributes: Attributes, *keys: str, lowest: float = 0, highest: float = 1e14) -> float | None:
    for key in keys:
        if key in attributes:
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                if lowest <= (value := float(attributes[key])) <= highest:
                    return value
    return None
