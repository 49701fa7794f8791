"""How a span ended, and what a tool returned. An error on a span is not always a failure."""

import re
from typing import Any

from trackrecord.inputs.otlp.attributes import first, name
from trackrecord.inputs.otlp.dialects import PAUSED
from trackrecord.inputs.otlp.frameworks import UNFINISHED
from trackrecord.inputs.otlp.records import RawSpan
from trackrecord.inputs.untyped import structured
from trackrecord.schemas.events import SpanEnding

_MAX_ERROR = 16_000
_LEADING_TYPE = re.compile(r"[\w.]*")
# Frameworks raise these to wait for a person, to hand work over, or to stop.
_NOT_FAILURES: dict[str, SpanEnding] = {
    **dict.fromkeys(
        ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "InterruptException"),
        "paused",
    ),
    **dict.fromkeys(("CancelledError", "KeyboardInterrupt", "GeneratorExit", "AbortError"), "cancelled"),
    "ParentCommand": "ok",
}


def clipped(error: str) -> str:
    """A long error's start and end. The end begins at a whole word, so no secret loses its prefix."""
    if len(error) <= _MAX_ERROR:
        return error
    half = _MAX_ERROR // 2
    return f"{error[:half]}\n{error[-half:].partition(' ')[2]}"


def ending(span: RawSpan, *, is_call: bool = False) -> tuple[SpanEnding, str]:
    """The span's status and error text.

    An exception on a span that did not fail counts as handled, but a tool's fails the call: frameworks
    catch it to show it to the model, and some then mark the span as good.
    """
    if "pydantic_ai.tool.deferral.name" in span.attributes or span.attributes.get(PAUSED) is True:
        return "paused", ""
    raised = next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})
    error_type = name(span.attributes, "error.type")
    kind = (name(raised, "exception.type") or error_type or "").rpartition(".")[2]
    leading = _LEADING_TYPE.match(span.message)
    known = _NOT_FAILURES.get(kind or (leading[0].rpartition(".")[2] if leading else ""))
    failed = span.failed or error_type is not None or (is_call and bool(raised))
    if known == "paused" or (known and failed):
        return known, ""
    if not failed:
        return "unfinished" if span.attributes.get(UNFINISHED) is True else "ok", ""
    message = raised.get("exception.message")
    text = message if isinstance(message, str) and message else span.message
    error = text if text.startswith(kind) else f"{kind}: {text}".removesuffix(": ")
    return "timeout" if "timeout" in (kind or text[:40]).lower() else "error", clipped(error)


def tool_result(span: RawSpan) -> tuple[Any, str | None]:
    """The tool's result; and the error, if the result itself says that the call failed."""
    result = structured(
        first(
            span.attributes,
            *("gen_ai.tool.call.result", "output.value", "tool_response", "gcp.vertex.agent.tool_response"),
        )
    )
    if not isinstance(result, dict):
        return result, None
    message = result.get("data") or result.get("kwargs")
    # LangChain wraps a result in a message whose ids are new each time, which would hide every loop.
    message = message if isinstance(message, dict) and "tool_call_id" in message else result
    failed = message.get("isError") is True or message.get("is_error") is True
    if "tool_call_id" in message:
        result = structured(message.get("content"))
        failed |= message.get("status") == "error" or (
            isinstance(result, dict) and result.get("isError") is True
        )
    return result, clipped(_error_text(result)) if failed else None


def _error_text(result: object) -> str:
    content = result.get("content", result.get("error")) if isinstance(result, dict) else result
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return " ".join(text for text in texts if isinstance(text, str))
