"""One record's bytes to a checked, masked event, or to a refusal that names the field and the cause.

Every event passes through here, from Kafka or from a file. No secret, argument or result gets past.
"""

import json
import math
import re
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from trackrecord.inputs.arguments import digest_of, digests_of
from trackrecord.inputs.masking import mask
from trackrecord.inputs.readings import masked
from trackrecord.schemas.entries import (
    Call,
    Detail,
    InputEvent,
    Order,
    Outcome,
    Refusal,
    Span,
    Verdict,
    digest,
)
from trackrecord.schemas.events import EVENTS, Command, Feedback, SpanEvent, TaskOutcome, ToolCall, Versioned
from trackrecord.schemas.versions import Version

TEXT_CHARACTERS = 2_000
EXCERPT_BYTES = 16_000
KEPT_NAMES_BYTES = 1_024
"""Of an outcome's domains, and of its tags. An agent's state holds thousands of copies of each."""
_REMEMBERED_CHARACTERS = 200
_ERROR_END = 1_000
_ERROR_WINDOW = 8_000
NO_TIME = -1.0
MAX_BASELINE_BYTES = 800_000
"""An imported baseline must fit one ledger record."""

_VERDICTS = {"success": True, "cancelled": None, "unknown": None}
_DETAIL = frozenset(Detail.__struct_fields__)
_SURROGATES = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


class BadRecordError(Exception):
    def __init__(self, reason: str, field: str = "", agent: object = "") -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field
        self.agent = agent[:200] if isinstance(agent, str) else ""

    def refusal(self, record: bytes, time: float) -> Refusal:
        return Refusal(
            time=time,
            reason=mask(self.reason, 500),
            field=mask(self.field, 200),
            agent=self.agent,
            excerpt=excerpt(record),
        )


def excerpt(record: bytes) -> str:
    # A record in UTF-16 would hide its secrets from the masks between its zero bytes.
    text = record[: 4 * EXCERPT_BYTES].replace(b"\0", b"").decode(errors="replace")
    return mask(text, EXCERPT_BYTES).encode()[:EXCERPT_BYTES].decode(errors="ignore")


def parse(record: bytes, max_bytes: int) -> dict[str, Any]:
    if len(record) > max_bytes:
        raise BadRecordError(f"too large: over {max_bytes:,} bytes (the setting max_record_bytes)")
    fields = parse_value(record)
    if not isinstance(fields, dict):
        raise BadRecordError("not a JSON object")
    return fields


def parse_value(record: bytes) -> object:
    try:
        return from_json(record)
    except ValueError:
        return _parse_mended(record)


def _parse_mended(record: bytes) -> object:
    try:
        record.decode()
    except UnicodeDecodeError as error:
        raise BadRecordError(f"not UTF-8: byte {error.start + 1} is {record[error.start]:#04x}") from None
    # JavaScript and Java cut text between the halves of an emoji; that should not cost the event.
    mended = _SURROGATES.sub(lambda match: rb"\ufffd" if match[1] else match[0], record)
    try:
        return from_json(mended.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise BadRecordError(f"not JSON: {str(error).replace('line 1 column', 'column')}") from None


def check(fields: dict[str, Any], default_type: str, default_time: float = NO_TIME) -> InputEvent:
    kind = fields.get("type")
    if kind is None:
        kind = default_type
        fields.pop("type", None)
    model = EVENTS.get(kind) if isinstance(kind, str) else None
    if model is None:
        raise BadRecordError(f"should be one of {', '.join(EVENTS)}", "type", fields.get("agent"))
    try:
        event = model.__pydantic_validator__.validate_python(fields)
    except ValidationError as error:
        raise _first_fault(error, fields.get("agent")) from None
    time = default_time if event.time is None else event.time
    event_id = digest(event.id) if event.id else b""
    if model is TaskOutcome:
        return _outcome(event, time, event_id, detailed=not _DETAIL.isdisjoint(fields))
    if model is ToolCall:
        return _call(event, time, event_id)
    if model is Feedback:
        return _verdict(event, time, event_id)
    if model is SpanEvent:
        return _span(event, time)
    return _order(event, time, event_id)


def _first_fault(error: ValidationError, agent: object) -> BadRecordError:
    fault = error.errors(include_url=False)[0]
    reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not fault["loc"]:
        field, _, reason = reason.partition(": ")
        return BadRecordError(reason, field, agent)
    # Pydantic adds the name of a union's branch to the place.
    field = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("constrained-"))
    value = fault["input"]
    if fault["type"] == "missing":
        reason = "is missing"
    elif fault["type"] == "string_pattern_mismatch" and field == "agent":
        reason = "is blank"
    elif isinstance(value, float) and not math.isfinite(value):
        reason = f"should be a finite number, not {json.dumps(value)}"
    elif isinstance(value, str | float | bool) or (isinstance(value, int) and abs(value) < 10**30):
        reason += f", not {json.dumps(mask(value, 40) if isinstance(value, str) else value)}"
    return BadRecordError(reason, field, agent)


def _text(text: str | None) -> str:
    if not text:
        return ""
    return _short_text(text) if len(text) <= _REMEMBERED_CHARACTERS else mask(text, TEXT_CHARACTERS)


@lru_cache(maxsize=4_096)
def _short_text(text: str) -> str:
    """The same paths, commands and errors come again and again."""
    return mask(text, TEXT_CHARACTERS)


def _error(text: str | None) -> str:
    """Its start and its end: a traceback names its error last."""
    if not text or len(text) <= TEXT_CHARACTERS:
        return _text(text)
    # Masked from well before the part that is kept, so that no secret is cut off from its telling start.
    end = mask(text[-_ERROR_WINDOW:], 2 * _ERROR_WINDOW)
    skipped = max(len(end) - _ERROR_END, _ERROR_END if len(text) > _ERROR_WINDOW else 0)
    return f"{mask(text, TEXT_CHARACTERS - _ERROR_END - 1)}\n{end[skipped:]}"


@lru_cache(maxsize=1_024)
def _tool(name: str) -> str:
    """A model can call a tool by any name that it makes up."""
    return mask(name, 200)


def _version(event: Versioned) -> Version:
    return event.model_version or "", event.prompt_version or "", event.system_version or ""


def _names(names: list[str] | None) -> tuple[str, ...]:
    return tuple(sorted(set(names) - {""})) if names else ()


def _kept_names(names: list[str] | None) -> tuple[str, ...]:
    if not names:
        return ()
    if len(names) == 1 and names[0]:
        return (names[0],)
    kept, size = _names(names), 0
    for place, name in enumerate(kept):
        if (size := size + len(name.encode())) > KEPT_NAMES_BYTES:
            return kept[:place]
    return kept


def _outcome(event: TaskOutcome, time: float, event_id: bytes, *, detailed: bool) -> Outcome:
    success = _VERDICTS.get(event.status or "", False) if event.success is None else event.success
    return Outcome(
        agent=event.agent,
        time=time,
        id=event_id,
        success=success,
        status=event.status or "",
        run_id=event.run_id or "",
        task_id=event.task_id or "",
        version=_version(event),
        work=(event.task_type or "", *_kept_names(event.domains)),
        tags=_kept_names(event.tags),
        complexity=event.complexity,
        previous_agent=event.previous_agent or "",
        duration_s=event.duration_s,
        estimated_duration_s=event.estimated_duration_s,
        tokens=event.tokens,
        cost_usd=event.cost_usd,
        quality=event.quality,
        detail=_detail(event) if detailed else None,
        assumed=bool(event.assumed and success),
    )


def _detail(event: TaskOutcome) -> Detail:
    return Detail(
        description=_text(event.description),
        error=_error(event.error),
        scores={name: mark for name, mark in (event.scores or {}).items() if mark is not None},
        iterations=event.iterations,
        iteration_reason=_text(event.iteration_reason),
        measures={name: float(value) for name, value in (event.measures or {}).items() if value is not None},
        location=_text(event.location),
        practices=_names(event.practices),
        no_practices=event.practices == [],
        findings=tuple(
            {name: _text(v) if isinstance(v, str) else v for name, v in finding if v not in (None, "")}
            for finding in event.findings or ()
        ),
        lessons_applied=_names(event.lessons_applied),
    )


def _call(event: ToolCall, time: float, event_id: bytes) -> Call:
    args, arguments, hidden = (b"", {}, False) if event.args is None else digests_of(event.args)
    return Call(
        agent=event.agent,
        time=time,
        id=event_id,
        tool=_tool(event.tool),
        ok=event.ok,
        run_id=event.run_id or "",
        target=_text(event.target),
        args=args,
        arguments=arguments,
        hidden=hidden,
        result=digest_of(event.result_digest or event.result),
        error=_error(event.error),
        tokens=event.tokens,
        duration_s=event.duration_s,
        plugin=event.plugin or "",
        phase=event.phase or "",
        continues=bool(event.continues),
    )


def _verdict(event: Feedback, time: float, event_id: bytes) -> Verdict:
    return Verdict(
        agent=event.agent,
        time=time,
        id=event_id,
        run_id=event.run_id,
        kind=event.kind,
        success=event.success,
        quality=event.quality,
    )


def _span(event: SpanEvent, time: float) -> Span:
    call = None
    if event.role == "tool":
        as_call = ToolCall(
            agent=event.agent,
            tool=event.name or "unnamed",
            ok=None if event.ending in ("paused", "cancelled") else event.ending == "ok",
            args=event.args,
            result_digest=event.result_digest,
            error=event.error,
            duration_s=event.duration_s,
        )
        call = _call(as_call, 0.0, b"")
    return Span(
        agent=event.agent,
        time=time,
        trace=event.trace_id,
        span=event.span_id,
        parent=event.parent_id or "",
        remote_parent=bool(event.remote_parent),
        role=event.role,
        named=bool(event.named),
        name=_tool(event.name or ""),
        ending=event.ending,
        error="" if call else _error(event.error),
        duration_s=event.duration_s,
        tokens=event.tokens,
        cost_usd=event.cost_usd,
        version=_version(event),
        call=call,
        success=event.success,
        quality=event.quality,
        task_id=event.task_id or "",
        work=(event.task_type or "", *_kept_names(event.domains)),
        tags=_kept_names(event.tags),
    )


def _order(event: Command, time: float, event_id: bytes) -> Order:
    baseline = ""
    if event.baseline is not None:
        baseline = event.baseline.model_copy(update={"note": _text(event.baseline.note)}).model_dump_json()
        if len(baseline.encode()) > MAX_BASELINE_BYTES:
            raise BadRecordError(f"too large: over {MAX_BASELINE_BYTES:,} bytes", "baseline", event.agent)
    return Order(
        agent=event.agent,
        time=time,
        id=event_id,
        action=event.action,
        by=event.by or "",
        note=_text(event.note),
        version=_version(event),
        since=event.since,
        number=event.number,
        alert_id=event.alert_id or "",
        baseline=baseline,
        improvement_id=event.improvement_id or "",
        predicted_gain=event.predicted_gain,
        reading=masked(event.reading).model_dump_json() if event.reading else "",
    )
