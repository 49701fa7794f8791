"""Values out of documents whose shape nobody promises: one of the wrong type is taken as absent."""

import contextlib
from typing import Any

from pydantic_core import from_json

Fields = dict[str, Any]
_MAX_AMOUNT = 1e12


def text(value: object, limit: int | None = None) -> str:
    # Half of an emoji is valid JSON, but no digest or event takes it.
    return value[:limit].encode(errors="replace").decode() if isinstance(value, str) else ""


def name(value: object) -> str:
    return text(value, 200).strip()


def mapping(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Fields]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def amount(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _MAX_AMOUNT:
        return value
    return None


def structured(value: object) -> object:
    """An attribute or a cell cannot always hold a structure, so it often comes as JSON in a text."""
    if isinstance(value, str) and value.startswith("{"):
        with contextlib.suppress(ValueError):
            return from_json(value)
    return value


def decoded(value: object) -> Fields:
    """An object, also one that is JSON inside a text."""
    return mapping(structured(value))


def present(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value is not None}


def known(**fields: object) -> Fields:
    return {field: value for field, value in fields.items() if value not in (None, "")}
