"""The real OpenTelemetry SDK, set up by its own `OTEL_*` variables as in production."""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def provider():
    """It exports three spans at a time, so that every trace arrives in pieces."""
    tracing = TracerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=3))
    return tracing
