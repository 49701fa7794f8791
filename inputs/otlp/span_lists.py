"""Reads spans that were saved one by one, as the SDKs' console exporters and hand-made dumps have them."""

import base64
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from trackrecord.inputs.otlp.attributes import first
from trackrecord.inputs.otlp.from_json import plain_attributes
from trackrecord.inputs.otlp.records import KINDS, Attributes, RawSpan, Record
from trackrecord.inputs.untyped import mapping, objects, text
from trackrecord.schemas.entries import digest
from trackrecord.schemas.times import parse_time

_TRACE = ("trace_id", "traceId", "traceID")
_SPAN = ("span_id", "spanId", "spanID")
_PARENT = ("parent_span_id", "parentSpanId", "parent_id", "parentId", "parentSpanID")
_START = ("start_time", "startTime", "start_time_unix_nano", "startTimeUnixNano", "timestamp")
_END = ("end_time", "endTime", "end_time_unix_nano", "endTimeUnixNano")
_WHEN = ("timestamp", "time", "time_unix_nano", "timeUnixNano")
_SCOPE = ("scope", "instrumentation_scope", "instrumentationScope", "instrumentationLibrary")
# An event of ours, or a row of Phoenix's or MLflow's export, may have a span's ids too.
_OF_OTHERS = frozenset({"agent", "success", "span_kind", "info", "assessments"})
_HEX = re.compile(r"[0-9a-f]*")


def _inner(holder: Attributes, *keys: str) -> Attributes:
    return mapping(first(holder, *keys))


def _ids(span: Attributes) -> tuple[object, object]:
    context = _inner(span, "context", "spanContext", "_spanContext") or span
    return first(context, *_TRACE), first(context, *_SPAN, "id")


def is_span(value: object) -> bool:
    if not isinstance(value, dict) or "name" not in value or not _OF_OTHERS.isdisjoint(value):
        return False
    has_parts = isinstance(value.get("attributes"), dict | list) or isinstance(value.get("status"), dict)
    has_parts |= "parent_span_id" in value or "parentSpanId" in value
    return has_parts and None not in _ids(value) and not value.keys().isdisjoint(_START)


def holds_spans(document: Attributes) -> bool:
    spans = document.get("spans")
    if not (isinstance(spans, list) and spans and is_span(spans[0]) and _OF_OTHERS.isdisjoint(document)):
        return False
    return "mlflow.traceRequestId" not in _inner(spans[0], "attributes")


def _id(value: object, digits: int) -> str:
    """An id of no usual form is replaced by its digest, which joins the same spans."""
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:0{digits}x}"
    given = text(value).strip()
    if _HEX.fullmatch(plain := given.lower().removeprefix("0x").replace("-", "")) and len(plain) <= digits:
        return plain
    with contextlib.suppress(ValueError):
        if len(decoded := base64.b64decode(given, validate=True).hex()) == digits:
            return decoded
    return digest(given).hex()[:digits]


def _seconds(value: Any) -> float:
    """From RFC 3339, JavaScript's pair of seconds and nanoseconds, or Unix time in any usual unit."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, list):
            whole, nanoseconds = value
            value = float(whole) + float(nanoseconds) / 1e9
        return parse_time(value)
    return 0.0


def _last_word(value: object) -> str:
    """`SpanKind.CLIENT`, `SPAN_KIND_CLIENT` and `client` are one."""
    return str(value).lower().replace(".", "_").rpartition("_")[2]


def _span(span: Attributes) -> RawSpan:
    resource = _inner(span, "resource")
    trace, own = _ids(span)
    ids = plain_attributes(resource.get("attributes", resource)), _id(trace, 32), _id(own, 16)
    start, end = _seconds(first(span, *_START)), _seconds(first(span, *_END))
    if not end and start and isinstance(lasted := span.get("duration"), int | float) and 0 <= lasted < 1e15:
        # JavaScript's console exporter gives microseconds.
        end = start + lasted / 1e6
    status = _inner(span, "status")
    code = first(status, "code", "status_code") if status else first(span, "status", "status_code")
    return RawSpan(
        *ids,
        name=text(span.get("name")),
        time=end,
        attributes=plain_attributes(span.get("attributes")),
        scope=text(_inner(span, *_SCOPE).get("name")),
        parent_id=_id(first(span, *_PARENT) or first(_inner(span, "parentSpanContext"), *_SPAN), 16),
        start=start,
        # As a number it is ambiguous: the SDKs count from 0, and OTLP from 1.
        kind=KINDS.get(_last_word(span.get("kind")), 0),
        flags=0,
        failed=_last_word(code) in ("error", "2"),
        message=text(first(status, "message", "description") or span.get("status_message")),
        events=[
            Record(
                *ids,
                text(first(event, "name", "event_name")),
                _seconds(first(event, *_WHEN)),
                plain_attributes(event.get("attributes")),
            )
            for event in objects(first(span, "events", "span_events"))
        ],
    )


def spans(document: Attributes) -> Iterator[RawSpan]:
    """Of one span, or of an object that lists them under `spans`."""
    for span in document["spans"] if holds_spans(document) else [document]:
        yield _span(mapping(span))
