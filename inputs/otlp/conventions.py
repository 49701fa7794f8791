"""What one span means under the GenAI conventions or OpenInference, as the fields of a `span` event.

Prompts and answers are left behind, and a tool's arguments and result become digests.
"""

from collections.abc import Iterable, Iterator

from trackrecord.inputs.arguments import concealed, digest_of
from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.otlp.attributes import first, name, names, number
from trackrecord.inputs.otlp.dialects import DIALECTS, NAME_KEYS, OPERATION, WORKFLOW
from trackrecord.inputs.otlp.dimensions import dimensions_of
from trackrecord.inputs.otlp.evaluations import evaluations, own_scores
from trackrecord.inputs.otlp.frameworks import conventional
from trackrecord.inputs.otlp.records import CLIENT, CONSUMER, REMOTE_PARENT, SERVER, RawSpan, Record
from trackrecord.inputs.otlp.status_mapping import ending, tool_result
from trackrecord.inputs.translation import Fields, Notes, Translated
from trackrecord.inputs.untyped import present
from trackrecord.schemas.events import SpanRole
from trackrecord.schemas.input_settings import OtlpSettings

_ENVIRONMENT = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
_AGENT = ("gen_ai.agent.name", "agent.name")
_MODEL = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "tool_arguments",
    "gcp.vertex.agent.tool_call_args",
)
_KIND = ("openinference.span.kind", OPERATION, *(dialect.kind_key for dialect in DIALECTS))
# What LangChain calls a graph or a chain that was given no name.
_NO_NAMES = ("LangGraph", "AgentExecutor", "RunnableSequence")
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITTEN = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)
_INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_TOTAL = ("llm.token_count.total", "gen_ai.usage.total_tokens", "llm.usage.total_tokens")
_SESSION = (
    "trackrecord.session_id",
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "langsmith.metadata.session_id",
    "langsmith.metadata.thread_id",
    "langsmith.metadata.conversation_id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
    "ai.telemetry.metadata.sessionId",
    "gcp.vertex.agent.session_id",
)
_MAY_BE_RUNS = ("run", "remote_run", "workflow", "maybe_run", "chain")
_VERDICTS = {"true": True, "1": True, "false": False, "0": False}
_ROLE_NOTES = {
    "run": "run spans",
    "remote_run": "run spans",
    "workflow": "workflow spans",
    "tool": "tool spans",
}
_OTHER_ENVIRONMENTS = "{} of other environments"


def of_other_environments(notes: Notes) -> int:
    """The spans and log records that `translated` has left out."""
    return sum(notes[_OTHER_ENVIRONMENTS.format(what)] for what in ("spans", "log records"))


def translated(records: Iterable[Record], settings: OtlpSettings, notes: Notes) -> Iterator[Translated]:
    for record in records:
        is_span = isinstance(record, RawSpan)
        what = "spans" if is_span else "log records"
        notes.add(what)
        environment = name(record.attributes, *_ENVIRONMENT) or name(record.resource, *_ENVIRONMENT)
        if settings.environments and environment not in settings.environments:
            notes.add(_OTHER_ENVIRONMENTS.format(what))
        elif not isinstance(record, RawSpan):
            yield from _verdicts(record, settings, notes)
        elif missing := _missing_id(record):
            yield BadRecordError(f"the span {record.name[:80]!r} has no valid {missing}", missing)
        else:
            span = conventional(record)
            fields = _span(span)
            if dimensions := dimensions_of(span, settings.dimensions, notes):
                fields["dimensions"] = dimensions
            if fields["role"] in _ROLE_NOTES:
                notes.add(_ROLE_NOTES[fields["role"]])
            yield fields
            for holder in (span, *span.events):
                yield from _verdicts(holder, settings, notes)


def _valid(hexadecimal: str, digits: int) -> str | None:
    return hexadecimal.zfill(digits) if hexadecimal.strip("0") and len(hexadecimal) <= digits else None


def _missing_id(span: Record) -> str | None:
    if not _valid(span.trace_id, 32):
        return "traceId"
    return None if _valid(span.span_id, 16) else "spanId"


def _shared(record: Record) -> Fields:
    is_workflow = record.attributes.get(OPERATION) == WORKFLOW
    keys = (NAME_KEYS[WORKFLOW], *_AGENT) if is_workflow else _AGENT
    named = None if (given := name(record.attributes, *keys)) in _NO_NAMES else given
    return {
        "type": "span",
        "agent": named or name(record.resource, *_AGENT, "service.name") or "unknown_service",
        "named": named is not None or None,
        "trace_id": _valid(record.trace_id, 32),
    }


def _verdicts(record: Record, settings: OtlpSettings, notes: Notes) -> Iterator[Translated]:
    for evaluation in evaluations(record):
        if (success := evaluation.verdict(settings)) is None:
            notes.add(f"evaluations {evaluation.name[:60]!r} that are no verdict (see otlp.pass_marks)")
        if success is None and evaluation.score is None:
            continue
        if success is None and not _valid(record.trace_id, 32):
            notes.add("scores that name no trace, left out")
        elif not _valid(record.trace_id, 32):
            yield BadRecordError(f"the evaluation {evaluation.name[:80]!r} names no trace", "traceId")
        else:
            if success is not None:
                notes.add("evaluations that are verdicts")
            if evaluation.score is not None:
                notes.add("evaluations that give a named score")
            own = {
                "role": "score" if success is None else "verdict",
                "span_id": digest_of([record.span_id, *evaluation]).hex(),
                "parent_id": _valid(record.span_id, 16),
                "time": evaluation.time or None,
                "name": evaluation.name,
                "success": success,
                "evals": None if evaluation.score is None else {evaluation.name: evaluation.score},
            }
            yield present(_shared(record) | own)


def _role(span: RawSpan) -> SpanRole:
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    kind = (name(attributes, "openinference.span.kind") or "").upper()
    # The LangChain instrumentation marks anything AGENT that has the word in its name, even a tool.
    if operation == "execute_tool" or kind == "TOOL" or (kind == "AGENT" and "tool.name" in attributes):
        return "tool"
    if operation == "invoke_agent":
        return "remote_run" if span.kind == CLIENT else "run"
    if operation == WORKFLOW:
        return "workflow"
    if kind not in ("AGENT", "CHAIN"):
        return "step"
    metadata = attributes.get("metadata")
    metadata = metadata if isinstance(metadata, str | dict) else ""
    if "langgraph_node" in metadata:
        return "node"
    if span.name in ("LangGraph", "AgentExecutor") or '"ls_integration": "langgraph"' in metadata:
        return "run"
    if kind == "CHAIN":
        return "chain"
    is_sure = name(attributes, *_AGENT) or (span.scope and "langchain" not in span.scope)
    return "run" if is_sure else "maybe_run"


def _tokens(span: RawSpan) -> float | None:
    given, output = number(span.attributes, *_INPUT), number(span.attributes, *_OUTPUT)
    parts = [part for part in (given, output) if part is not None]
    # The conventions count cached tokens among the input. If there are more of them, this library does not.
    cached = sum(number(span.attributes, *keys) or 0 for keys in (_CACHE_READ, _CACHE_WRITTEN))
    if cached > (given or 0):
        parts.append(cached)
    total = number(span.attributes, *_TOTAL)
    return max(total or 0, sum(parts)) if parts else total


def _span(span: RawSpan) -> Fields:
    attributes, role = span.attributes, _role(span)
    ended, error = ending(span, is_call=role == "tool")
    # The model that embeds a query is not the agent's.
    embeds = attributes.get("gen_ai.operation.name") == "embeddings" or attributes.get(
        "openinference.span.kind"
    ) in ("EMBEDDING", "RERANKER")
    fields = _shared(span) | {
        "role": role,
        "span_kind": (name(attributes, *_KIND) or span.scope)[:60] or None,
        "span_id": _valid(span.span_id, 16),
        "parent_id": _valid(span.parent_id, 16),
        "remote_parent": span.kind in (SERVER, CONSUMER)
        or span.flags & REMOTE_PARENT == REMOTE_PARENT
        or None,
        "time": max(span.time, span.start) or None,
        "duration_s": span.time - span.start if span.time >= span.start > 0 else None,
        "ending": ended,
        "session_id": name(attributes, *_SESSION) or name(span.resource, "trackrecord.session_id"),
        "tokens": _tokens(span),
        "cost_usd": number(attributes, "llm.cost.total", "gen_ai.usage.cost", "operation.cost"),
        "model_version": None if embeds else name(attributes, *_MODEL),
        "prompt_version": name(attributes, "llm.prompt_template.version", "gen_ai.prompt.version"),
    }
    if role == "tool":
        fields |= _call(span, error)
    elif role in _MAY_BE_RUNS:
        fields |= _run(span) | {"error": error or None}
    elif error and fields["model_version"]:
        # Its run may have failed for this reason, and not say so.
        fields["error"] = error
    return present(fields)


def _call(span: RawSpan, error: str) -> Fields:
    result, refusal = tool_result(span)
    tool = name(span.attributes, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ")
    return {
        "name": tool[:200] or "unnamed",
        "args": concealed(first(span.attributes, *_ARGUMENTS)),
        "result_digest": digest_of(result).hex() or None,
        "error": error or refusal or None,
    } | ({} if refusal is None or error else {"ending": "error"})


def _run(span: RawSpan) -> Fields:
    """A run's fields. Those the conventions lack come from `trackrecord.*` on the span or its resource."""
    attributes = span.resource | span.attributes
    given = {key: name(attributes, f"trackrecord.{key}") for key in ("model_version", "prompt_version")}
    return present(given) | {
        "system_version": name(
            attributes, "trackrecord.system_version", "gen_ai.agent.version", "service.version"
        ),
        "task_id": name(attributes, "trackrecord.task_id"),
        "task_type": name(attributes, "trackrecord.task_type"),
        "domains": names(attributes, "trackrecord.domains"),
        "tags": names(attributes, "trackrecord.tags"),
        "success": _VERDICTS.get(str(attributes.get("trackrecord.success")).strip().lower()),
        "quality": number(attributes, "trackrecord.quality", highest=100),
        "evals": own_scores(span.attributes),
    }
