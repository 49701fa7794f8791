"""OTLP's replies, in the encoding of the request."""

from aiohttp import web
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from trackrecord.inputs.otlp.requests import Signal
from trackrecord.web.answers import RefusedError
from trackrecord.web.batch import Batch

JSON, PROTOBUF = "application/json", "application/x-protobuf"


def content_type_of(request: web.Request) -> str:
    return request.content_type.replace("application/protobuf", PROTOBUF)


def _reply(message: Message, content_type: str, status: int = 200) -> web.Response:
    as_json = content_type != PROTOBUF
    body = MessageToJson(message, indent=None).encode() if as_json else message.SerializeToString()
    return web.Response(body=body, status=status, content_type=JSON if as_json else PROTOBUF)


def taken(batch: Batch, signal: Signal, content_type: str) -> web.Response:
    reply = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    if batch.refused:
        count = "rejected_spans" if signal == "traces" else "rejected_log_records"
        setattr(reply.partial_success, count, batch.refused)
        reply.partial_success.error_message = "; ".join(fault.reason for _, fault in batch.faults[:3])
    return _reply(reply, content_type)


def passed_over(content_type: str) -> web.Response:
    """Any signal's reply of full success is an empty message."""
    return _reply(ExportTraceServiceResponse(), content_type)


def refused(refusal: RefusedError, content_type: str) -> web.Response:
    response = _reply(Status(message=str(refusal)), content_type, refusal.status)
    response.headers.update(refusal.headers)
    return response
