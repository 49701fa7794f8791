"""Normalizes the spans of instrumentations that depart from their convention."""

from dataclasses import replace

from trackrecord.inputs.otlp.attributes import name, names
from trackrecord.inputs.otlp.dialects import (
    NAME_KEYS,
    OPERATION,
    PAUSED,
    RUN,
    WORKFLOW,
    in_conventional_words,
)
from trackrecord.inputs.otlp.records import Attributes, RawSpan
from trackrecord.inputs.untyped import structured

UNFINISHED = "trackrecord.unfinished"
_KIND, _AGENT = "openinference.span.kind", "agent.name"
_ASSOCIATED = "traceloop.association.properties."
_UNNAMED_SMOLAGENTS = ("CodeAgent", "ToolCallingAgent")


def conventional(span: RawSpan) -> RawSpan:
    span = in_conventional_words(span)
    normalize = _BY_SCOPE.get(span.scope)
    if not span.scope and f"{_ASSOCIATED}ls_integration" in span.attributes:
        # The console exporter leaves the scope out.
        normalize = _openllmetry_langchain
    return span if normalize is None else replace(span, attributes=normalize(span))


def _openai_agents(span: RawSpan) -> Attributes:
    attributes = span.attributes
    if attributes.get(_KIND) != "AGENT":
        return attributes
    if agent := name(attributes, _AGENT, "graph.node.id"):
        return attributes | {_AGENT: agent}
    # The span around a whole workflow is no agent's run: it ends well whatever its agents did.
    return attributes if "llm.system" in attributes else attributes | {_KIND: None}


def _smolagents(span: RawSpan) -> Attributes:
    agent, _, method = span.name.rpartition(".")
    if span.attributes.get(_KIND) == "AGENT" and method == "run" and agent not in _UNNAMED_SMOLAGENTS:
        return {_AGENT: agent} | span.attributes
    return span.attributes


def _langchain(span: RawSpan) -> Attributes:
    """`create_agent(name=...)` leaves the name in the metadata of its graph and of all that is inside it."""
    attributes = span.attributes
    if attributes.get(_KIND) not in ("AGENT", "CHAIN") or "tool.name" in attributes:
        return attributes
    metadata = structured(attributes.get("metadata"))
    if not isinstance(metadata, dict) or not (agent := name(metadata, "lc_agent_name")):
        return attributes
    # A nested agent inherits its caller's `langgraph_node`, so only the span's name tells it from a node.
    if "langgraph_node" in metadata and span.name != agent:
        return attributes
    return {_AGENT: agent} | attributes | {_KIND: "AGENT", "metadata": None}


def _strands(span: RawSpan) -> Attributes:
    attributes, operation = span.attributes, span.attributes.get("gen_ai.operation.name")
    if operation == "invoke_agent":
        # This span counts tokens over the agent object's whole life. Its model calls count this run's.
        return {key: value for key, value in attributes.items() if not key.startswith("gen_ai.usage.")}
    if operation != "execute_tool":
        return attributes
    events = {event.name: event.attributes for event in span.events}
    said = {
        "gen_ai.tool.call.arguments": events.get("gen_ai.tool.message", {}).get("content"),
        "gen_ai.tool.call.result": events.get("gen_ai.choice", {}).get("message"),
        # An interrupt leaves the call with no result, and so with no status.
        PAUSED: not span.failed and attributes.keys().isdisjoint(("gen_ai.tool.status", "tool.status")),
    }
    return said | attributes


def _vercel(span: RawSpan) -> Attributes:
    """A stream that broke off has no error. It lacks its tokens, and did not finish with `stop`."""
    attributes = span.attributes
    if attributes.get(OPERATION) not in (RUN, WORKFLOW) or span.failed:
        return attributes
    reason = names(attributes, "gen_ai.response.finish_reasons")
    if reason == ["error"]:
        return {"error.type": "finish reason error"} | attributes
    may_stream = str(attributes.get("ai.operationId", "ai.stream")).startswith("ai.stream")
    has_ended = reason == ["stop"] or "gen_ai.usage.input_tokens" in attributes
    return attributes | {UNFINISHED: may_stream and not has_ended}


def _openllmetry_langchain(span: RawSpan) -> Attributes:
    attributes, changes = span.attributes, dict[str, object]()
    if attributes.get("gen_ai.request.model") == "unknown":
        changes["gen_ai.request.model"] = attributes.get(f"{_ASSOCIATED}ls_model_name")
        changes["gen_ai.response.model"] = None
    # Inside another graph, an agent's `invoke_agent` is empty. Its work is in a task beside that span.
    if f"{_ASSOCIATED}langgraph_node" in attributes:
        agent = name(attributes, f"{_ASSOCIATED}lc_agent_name")
        if attributes.get(OPERATION) == RUN:
            changes[OPERATION] = "execute_task"
        elif agent and span.name == f"execute_task {agent}":
            changes |= {OPERATION: RUN, NAME_KEYS[RUN]: agent}
    return attributes | changes


def _opentelemetry_openai_agents(span: RawSpan) -> Attributes:
    """The span around a whole workflow is an `invoke_agent` that names no agent."""
    is_workflow = span.attributes.get(OPERATION) == RUN and not name(span.attributes, NAME_KEYS[RUN])
    return span.attributes | {OPERATION: "workflow"} if is_workflow else span.attributes


_BY_SCOPE = {
    "opentelemetry.instrumentation.langchain": _openllmetry_langchain,
    "opentelemetry.instrumentation.openai_agents": _opentelemetry_openai_agents,
    "ai": _vercel,
    "gen_ai": _vercel,
    "openinference.instrumentation.openai_agents": _openai_agents,
    "openinference.instrumentation.smolagents": _smolagents,
    "openinference.instrumentation.langchain": _langchain,
    "strands.telemetry.tracer": _strands,
}
