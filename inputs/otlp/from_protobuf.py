"""Reads OTLP's protobuf encoding."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from trackrecord.inputs.otlp.records import STATUS_ERROR, Attributes, RawSpan, Record, UndecodableError


def _value(value: AnyValue) -> Any:
    which = value.WhichOneof("value")
    if which == "array_value":
        return [_value(each) for each in value.array_value.values]
    if which == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if which == "bytes_value":
        return value.bytes_value.hex()
    return None if which is None else getattr(value, which)


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {pair.key: _value(pair.value) for pair in pairs}


def _parse(request: Message, body: bytes) -> None:
    try:
        request.ParseFromString(body)
    except DecodeError:
        raise UndecodableError("not OTLP in protobuf") from None


def spans(body: bytes) -> Iterator[RawSpan]:
    _parse(request := ExportTraceServiceRequest(), body)
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scope in group.scope_spans:
            for span in scope.spans:
                ids = resource, span.trace_id.hex(), span.span_id.hex()
                yield RawSpan(
                    *ids,
                    name=span.name,
                    time=span.end_time_unix_nano / 1e9,
                    attributes=_attributes(span.attributes),
                    scope=scope.scope.name,
                    parent_id=span.parent_span_id.hex(),
                    start=span.start_time_unix_nano / 1e9,
                    kind=span.kind,
                    flags=span.flags,
                    failed=span.status.code == STATUS_ERROR,
                    message=span.status.message,
                    events=[
                        Record(*ids, event.name, event.time_unix_nano / 1e9, _attributes(event.attributes))
                        for event in span.events
                    ],
                )


def logs(body: bytes) -> Iterator[Record]:
    _parse(request := ExportLogsServiceRequest(), body)
    for group in request.resource_logs:
        resource = _attributes(group.resource.attributes)
        for scope in group.scope_logs:
            for log in scope.log_records:
                yield Record(
                    resource,
                    log.trace_id.hex(),
                    log.span_id.hex(),
                    log.event_name,
                    (log.time_unix_nano or log.observed_time_unix_nano) / 1e9,
                    _attributes(log.body.kvlist_value.values) | _attributes(log.attributes),
                )
