"""OTLP traces and logs to `span` events, under the GenAI conventions or OpenInference."""
