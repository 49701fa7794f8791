"""Reads OTLP's JSON encoding, and the forms of it that exporters and Tempo really write.

Ids come as hex or base64, enumerations as numbers or names, keys in camelCase or snake_case, and 64-bit
integers as text or numbers. Anything may be missing or null.
"""

import base64
import contextlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic.alias_generators import to_snake

from trackrecord.inputs.otlp.records import (
    CLIENT,
    CONSUMER,
    SERVER,
    STATUS_ERROR,
    Attributes,
    RawSpan,
    Record,
    UndecodableError,
)
from trackrecord.inputs.untyped import mapping, text

_SPAN_GROUPS = ("resourceSpans", "batches")
_LOG_GROUPS = ("resourceLogs",)
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})*")
_NAMED = {
    "SPAN_KIND_SERVER": SERVER,
    "SPAN_KIND_CLIENT": CLIENT,
    "SPAN_KIND_CONSUMER": CONSUMER,
    "STATUS_CODE_ERROR": STATUS_ERROR,
}
_snake = cache(to_snake)


def _get(holder: object, key: str) -> Any:
    if not isinstance(holder, dict):
        return None
    return holder[key] if key in holder else holder.get(_snake(key))


def _items(holder: object, *keys: str) -> Iterator[Any]:
    for key in keys:
        if isinstance(items := _get(holder, key), list):
            yield from items
        elif items is not None:
            raise UndecodableError(f"not OTLP: {key} should be a list")


def _whole(value: Any) -> int:
    if isinstance(value, str) and value in _NAMED:
        return _NAMED[value]
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if abs(number := int(value)) < 2**64:
            return number
    return 0


def _id(value: object) -> str:
    if _HEX.fullmatch(given := text(value)):
        return given.lower()
    try:
        return base64.b64decode(given, validate=True).hex()
    except ValueError:
        # Tempo drops an id's leading zeros.
        return f"0{given.lower()}" if _HEX.fullmatch(f"0{given}") else ""


def _value(value: object) -> Any:
    if not isinstance(value, dict):
        return value
    for key, inner in value.items():
        if inner is None:
            continue
        if key in ("stringValue", "string_value", "boolValue", "bool_value", "bytesValue", "bytes_value"):
            return inner
        if key in ("intValue", "int_value", "doubleValue", "double_value"):
            with contextlib.suppress(ValueError):
                return inner if not isinstance(inner, str) else int(inner) if "int" in key else float(inner)
        elif key in ("arrayValue", "array_value"):
            return [_value(each) for each in _listed(_get(inner, "values"))]
        elif key in ("kvlistValue", "kvlist_value"):
            return _attributes(inner, "values")
    return None


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _attributes(holder: object, key: str = "attributes") -> Attributes:
    return plain_attributes(_get(holder, key))


def plain_attributes(given: object) -> Attributes:
    """From pairs of `key` and `value`, or from an object."""
    if isinstance(given, dict):
        return given
    return {text(_get(pair, "key")): _value(_get(pair, "value")) for pair in _listed(given)}


def _unwrapped(document: object) -> object:
    """Tempo's second API and Jaeger's third put the request under a key of their own.

    A tool that splits a request leaves each resource's spans by themselves.
    """
    if isinstance(_get(document, "scopeSpans"), list):
        return {"resourceSpans": [document]}
    return next((d for key in ("trace", "result") if isinstance(d := _get(document, key), dict)), document)


def is_otlp(document: object) -> bool:
    inner = _unwrapped(document)
    return any(isinstance(_get(inner, key), list) for key in (*_SPAN_GROUPS, *_LOG_GROUPS))


def spans(document: object) -> Iterator[RawSpan]:
    for group in _items(_unwrapped(document), *_SPAN_GROUPS):
        resource = _attributes(_get(group, "resource"))
        for scope in _items(group, "scopeSpans", "instrumentationLibrarySpans"):
            library = text(_get(_get(scope, "scope") or _get(scope, "instrumentationLibrary"), "name"))
            for span in _items(scope, "spans"):
                yield _span(span, resource, library)


def _seconds(holder: object, key: str) -> float:
    return _whole(_get(holder, key)) / 1e9


def _span(span: object, resource: Attributes, scope: str) -> RawSpan:
    ids = resource, _id(_get(span, "traceId")), _id(_get(span, "spanId"))
    status = _get(span, "status")
    return RawSpan(
        *ids,
        name=text(_get(span, "name")),
        time=_seconds(span, "endTimeUnixNano"),
        attributes=_attributes(span),
        scope=scope,
        parent_id=_id(_get(span, "parentSpanId")),
        start=_seconds(span, "startTimeUnixNano"),
        kind=_whole(_get(span, "kind")),
        flags=_whole(_get(span, "flags")),
        failed=_whole(_get(status, "code")) == STATUS_ERROR,
        message=text(_get(status, "message")),
        events=[
            Record(*ids, text(_get(event, "name")), _seconds(event, "timeUnixNano"), _attributes(event))
            for event in _listed(_get(span, "events"))
        ],
    )


def logs(document: object) -> Iterator[Record]:
    for group in _items(document, *_LOG_GROUPS):
        resource = _attributes(_get(group, "resource"))
        for scope in _items(group, "scopeLogs", "instrumentationLibraryLogs"):
            for log in _items(scope, "logRecords"):
                body = _value(_get(log, "body"))
                yield Record(
                    resource,
                    _id(_get(log, "traceId")),
                    _id(_get(log, "spanId")),
                    text(_get(log, "eventName")),
                    _seconds(log, "timeUnixNano") or _seconds(log, "observedTimeUnixNano"),
                    mapping(body) | _attributes(log),
                )
