"""Reads Jaeger's JSON, as its UI downloads it and `/api/traces` answers. Times are in microseconds."""

from collections.abc import Iterator

from trackrecord.inputs.otlp.attributes import name, number
from trackrecord.inputs.otlp.from_json import plain_attributes
from trackrecord.inputs.otlp.records import KINDS, Attributes, RawSpan, Record
from trackrecord.inputs.untyped import mapping, objects


def _is_trace(value: object) -> bool:
    return isinstance(value, dict) and "processes" in value and isinstance(value.get("spans"), list)


def holds_spans(document: Attributes) -> bool:
    """One trace, or an answer with several under `data`."""
    data = document.get("data")
    return _is_trace(data[0] if isinstance(data, list) and data else document)


def _id(holder: Attributes, key: str) -> str:
    """Leading zeros may be left out."""
    text = (name(holder, key) or "").lower()
    return "" if text.strip("0123456789abcdef") else text


def _seconds(holder: Attributes, key: str) -> float:
    return (number(holder, key, highest=1e17) or 0) / 1e6


def _resource(process: object) -> Attributes:
    if not isinstance(process, dict):
        return {}
    return plain_attributes(process.get("tags")) | {"service.name": process.get("serviceName")}


def _span(span: Attributes, resource: Attributes) -> RawSpan:
    tags, start = plain_attributes(span.get("tags")), _seconds(span, "startTime")
    ids = resource, _id(span, "traceID"), _id(span, "spanID")
    # OpenTelemetry's links become references too, of the type FOLLOWS_FROM.
    parents = (each for each in objects(span.get("references")) if each.get("refType") == "CHILD_OF")
    logs = [(log, plain_attributes(log.get("fields"))) for log in objects(span.get("logs"))]
    return RawSpan(
        *ids,
        name=name(span, "operationName") or "",
        time=start and start + _seconds(span, "duration"),
        attributes=tags,
        scope=name(tags, "otel.scope.name", "otel.library.name") or "",
        parent_id=_id(next(parents, {}), "spanID") or _id(span, "parentSpanID"),
        start=start,
        kind=KINDS.get(name(tags, "span.kind") or "", 0),
        flags=0,
        failed=tags.get("otel.status_code") == "ERROR" or tags.get("error") in (True, "true"),
        message=str(tags.get("otel.status_description") or ""),
        events=[
            Record(*ids, name(said, "event") or "", _seconds(log, "timestamp"), said) for log, said in logs
        ],
    )


def spans(document: Attributes) -> Iterator[RawSpan]:
    for trace in [document] if _is_trace(document) else objects(document.get("data")):
        resources = {key: _resource(process) for key, process in mapping(trace.get("processes")).items()}
        for span in objects(trace.get("spans")):
            yield _span(span, resources.get(name(span, "processID") or "") or _resource(span.get("process")))
