"""The libraries that write attributes of their own, each as a table from its words to the conventions'.

A span is of a dialect if it has that dialect's `kind_key`. What it says in the conventions' words wins.
"""

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from pydantic_core import from_json

from trackrecord.inputs.otlp.attributes import first, name, number
from trackrecord.inputs.otlp.records import REMOTE_PARENT, Attributes, RawSpan
from trackrecord.inputs.untyped import decoded, structured

OPERATION = "gen_ai.operation.name"
RUN, WORKFLOW, TOOL, EMBEDDING = "invoke_agent", "invoke_workflow", "execute_tool", "embeddings"
NAME_KEYS = {RUN: "gen_ai.agent.name", WORKFLOW: "gen_ai.workflow.name", TOOL: "gen_ai.tool.name"}
PAUSED = "trackrecord.paused"
_ARGUMENTS, _RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
_INPUT, _OUTPUT, _TOTAL = (f"gen_ai.usage.{part}_tokens" for part in ("input", "output", "total"))
_MODEL, _COST = "gen_ai.request.model", "gen_ai.usage.cost"
# LangChain calls its parts by their classes, and Langfuse takes any with "agent" in its name for an agent.
_LANGCHAIN_PART = re.compile(r"Runnable[A-Z]|\w+OutputParser$")


@dataclass(frozen=True)
class Dialect:
    kind_key: str
    operations: Mapping[str, str]
    """What its kinds of span mean, in lower case. Any other is a step."""
    at_the_root: tuple[str, ...] = ()
    """The kinds that are a workflow where a trace begins with them."""
    named_by: tuple[str, ...] = ()
    """Where the name of the agent, workflow or tool is. With none listed, it is the span's name."""
    renamed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Its attributes for one of the conventions'. `KEY/MEMBER` is inside the JSON of an attribute."""
    prepare: Callable[[RawSpan], RawSpan] = lambda span: span
    """What no table can say."""


def _with(span: RawSpan, changes: Attributes) -> RawSpan:
    return replace(span, attributes=span.attributes | changes)


def _openllmetry(span: RawSpan) -> RawSpan:
    """Its LangChain spans wrap arguments and results in ids that are new each time, which hide loops."""
    attributes, changes = span.attributes, {}
    if attributes["traceloop.span.kind"] == "tool":
        given = structured(first(attributes, _ARGUMENTS, "traceloop.entity.input"))
        if isinstance(given, dict) and "input_str" in given:
            changes[_ARGUMENTS] = given.get("inputs") or given["input_str"]
        result = structured(first(attributes, _RESULT, "traceloop.entity.output"))
        if isinstance(result, dict) and result.keys() == {"output", "kwargs"}:
            changes[_RESULT] = result["output"]
    elif attributes["traceloop.span.kind"] == "workflow":
        if span.scope.endswith(".openai_agents"):
            # It ends well whatever its agents did, and their spans may come long before it.
            return _with(span, {"traceloop.span.kind": "task"})
        # A chain says `invoke_agent` too, also inside the span of the agent that it is.
        changes[OPERATION] = WORKFLOW
    return _with(span, changes)


def _in_langchain(span: RawSpan, metadata: Attributes, kind_key: str) -> RawSpan:
    """Callbacks give each graph, node and part a span, and its metadata tells them apart."""
    if (name(span.attributes, kind_key) or "").lower() not in ("agent", "chain"):
        return span
    if span.name == metadata.get("lc_agent_name"):
        return _with(span, {kind_key: "agent"})
    if "langgraph_node" in metadata or _LANGCHAIN_PART.match(span.name):
        return _with(span, {kind_key: "chain"})
    return _with(span, {OPERATION: WORKFLOW}) if "ls_integration" in metadata else span


def _unquoted(value: object) -> object:
    if isinstance(value, str) and value.startswith('"'):
        with contextlib.suppress(ValueError):
            return from_json(value)
    return None if value == "null" else value


def _langfuse(span: RawSpan) -> RawSpan:
    attributes, prefix = span.attributes, "langfuse.observation."
    changes: Attributes = {}
    for theirs, ours in (("usage_details", _TOTAL), ("cost_details", _COST)):
        # Its parts do not overlap: cached tokens are not among the input.
        if isinstance(parts := structured(attributes.get(prefix + theirs)), dict):
            known = [part for key in parts if (part := number(parts, key)) is not None]
            if known:
                changes[ours] = number(parts, "total", "total_tokens", "totalTokens") or sum(known)
    said = name(attributes, f"{prefix}status_message") or ""
    failed = attributes.get(f"{prefix}level") == "ERROR"
    changes[PAUSED] = not failed and said.startswith("(Interrupt(")
    span = replace(_with(span, changes), failed=span.failed or failed, message=span.message or said)
    if attributes.get("langfuse.internal.is_app_root") is True:
        # By default its SDK exports no span of other libraries, so the parent may never come.
        span.flags |= REMOTE_PARENT
    inside = f"{prefix}metadata."
    metadata = {
        key.removeprefix(inside): _unquoted(attributes[key]) for key in attributes if key.startswith(inside)
    }
    span.attributes[f"{inside}thread_id"] = metadata.get("thread_id")
    return _in_langchain(span, metadata, f"{prefix}type")


def _mlflow(span: RawSpan) -> RawSpan:
    """It writes every attribute as JSON, so that a text comes in quotes."""
    span = replace(span, attributes={key: _unquoted(value) for key, value in span.attributes.items()})
    return _in_langchain(span, decoded(span.attributes.get("metadata")), "mlflow.spanType")


DIALECTS = (
    Dialect(
        "traceloop.span.kind",
        {"agent": RUN, "workflow": WORKFLOW, "tool": TOOL},
        named_by=("traceloop.entity.name", "traceloop.workflow.name"),
        renamed={
            _ARGUMENTS: ("traceloop.entity.input",),
            _RESULT: ("traceloop.entity.output",),
            "gen_ai.agent.version": ("traceloop.entity.version",),
        },
        prepare=_openllmetry,
    ),
    Dialect(
        "ai.operationId",
        {"ai.toolcall": TOOL}
        | {f"ai.{how}{what}": WORKFLOW for how in ("generate", "stream") for what in ("text", "object")}
        | dict.fromkeys(("ai.embed", "ai.embed.doembed", "ai.embedmany", "ai.embedmany.doembed"), EMBEDDING),
        named_by=("ai.toolCall.name", "ai.telemetry.functionId"),
        renamed={
            _ARGUMENTS: ("ai.toolCall.args", "ai.toolCall.input"),
            _RESULT: ("ai.toolCall.result", "ai.toolCall.output"),
            _INPUT: ("ai.usage.inputTokens", "ai.usage.promptTokens"),
            _OUTPUT: ("ai.usage.outputTokens", "ai.usage.completionTokens"),
            _TOTAL: ("ai.usage.totalTokens",),
            "gen_ai.usage.cache_read.input_tokens": ("ai.usage.cachedInputTokens",),
            "gen_ai.response.finish_reasons": ("ai.response.finishReason", "ai.finishReason"),
            _MODEL: ("ai.model.id",),
        },
    ),
    Dialect(
        "langfuse.observation.type",
        {"agent": RUN, "tool": TOOL, "embedding": EMBEDDING},
        at_the_root=("span", "chain"),
        renamed={
            _ARGUMENTS: ("langfuse.observation.input",),
            _RESULT: ("langfuse.observation.output",),
            _MODEL: ("langfuse.observation.model.name",),
            "gen_ai.prompt.version": ("langfuse.observation.prompt.version",),
            "gen_ai.agent.version": ("langfuse.version", "langfuse.release"),
            "gen_ai.conversation.id": (
                "session.id",
                "langfuse.session.id",
                "langfuse.observation.metadata.thread_id",
            ),
        },
        prepare=_langfuse,
    ),
    Dialect(
        "mlflow.spanType",
        {"agent": RUN, "workflow": WORKFLOW, "tool": TOOL, "embedding": EMBEDDING, "reranker": EMBEDDING},
        at_the_root=("chain", "unknown"),
        renamed={
            _ARGUMENTS: ("mlflow.spanInputs",),
            _RESULT: ("mlflow.spanOutputs",),
            _INPUT: ("mlflow.chat.tokenUsage/input_tokens",),
            _OUTPUT: ("mlflow.chat.tokenUsage/output_tokens",),
            _TOTAL: ("mlflow.chat.tokenUsage/total_tokens",),
            _COST: ("mlflow.llm.cost/total_cost",),
            _MODEL: ("mlflow.llm.model",),
            "gen_ai.conversation.id": ("session.id", "metadata/thread_id"),
        },
        prepare=_mlflow,
    ),
)


def _at(attributes: Attributes, path: str) -> object:
    key, _, member = path.partition("/")
    return decoded(attributes.get(key)).get(member) if member else attributes.get(key)


def _translated(span: RawSpan, dialect: Dialect) -> RawSpan:
    attributes = dict(span.attributes)
    kind = (name(attributes, dialect.kind_key) or "").lower()
    is_root = not span.parent_id.strip("0") or span.flags & REMOTE_PARENT == REMOTE_PARENT
    meant = dialect.operations.get(kind, WORKFLOW if is_root and kind in dialect.at_the_root else None)
    operation = attributes[OPERATION] = name(attributes, OPERATION) or meant
    if operation in NAME_KEYS:
        own = name(attributes, *dialect.named_by) if dialect.named_by else span.name
        attributes.setdefault(NAME_KEYS[operation], own)
    for ours, paths in dialect.renamed.items():
        for path in paths:
            if attributes.get(ours) is None and (value := _at(span.attributes, path)) is not None:
                attributes[ours] = value
    return replace(span, attributes=attributes)


def in_conventional_words(span: RawSpan) -> RawSpan:
    for dialect in DIALECTS:
        if dialect.kind_key in span.attributes:
            return _translated(dialect.prepare(span), dialect)
    return span
