"""What the ledger keeps of a valid event. No secret, argument or result gets past."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from trackrecord.inputs.arguments import digest_of, digests_of
from trackrecord.inputs.llm_analysis import masked
from trackrecord.inputs.long_errors import shortened
from trackrecord.inputs.masking import mask
from trackrecord.schemas.entries import Call, Detail, Dimensions, Order, Outcome, Span, Verdict, Work
from trackrecord.schemas.events import Command, Feedback, SpanEvent, TaskOutcome, ToolCall, Versioned
from trackrecord.schemas.versions import Version

TEXT_CHARACTERS = 2_000
KEPT_NAMES_BYTES = 1_024
"""The cap on an outcome's domains, and on its tags. An agent's state holds thousands of outcomes."""
_REMEMBERED_CHARACTERS = 200
VERDICTS = {"success": True, "cancelled": None, "unknown": None}
"""The value of `success` that each status implies. Any other status is a failure."""


def _text(text: str | None) -> str:
    if not text:
        return ""
    return _short_text(text) if len(text) <= _REMEMBERED_CHARACTERS else mask(text, TEXT_CHARACTERS)


@lru_cache(maxsize=4_096)
def _short_text(text: str) -> str:
    """The same paths, commands and errors come again and again."""
    return mask(text, TEXT_CHARACTERS)


def error_text(text: str | None) -> str:
    return shortened(text, TEXT_CHARACTERS) if text and len(text) > TEXT_CHARACTERS else _text(text)


@lru_cache(maxsize=1_024)
def _tool(name: str) -> str:
    """A model can call a tool by any name that it makes up."""
    return mask(name, 200)


def _version(event: Versioned) -> Version:
    return _shared_version(event.model_version, event.prompt_version, event.system_version)


@lru_cache(maxsize=1_024)
def _shared_version(model: str | None, prompt: str | None, system: str | None) -> Version:
    """One copy for all events that wait to be folded, as of a kind of work: the fold then finds it sooner."""
    return model or "", prompt or "", system or ""


@lru_cache(maxsize=1_024)
def _work(task_type: str | None, *domains: str) -> Work:
    return task_type or "", *_kept_names([*domains])


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(sorted(set(names) - {""})) if names else ()


def _kept_names(names: list[str] | None) -> tuple[str, ...]:
    if not names:
        return ()
    if len(names) == 1 and names[0]:
        return (names[0],)
    return _first_names(tuple(names))


@lru_cache(maxsize=256)
def _first_names(names: tuple[str, ...]) -> tuple[str, ...]:
    kept, size = _names(names), 0
    for place, name in enumerate(kept):
        if (size := size + len(name.encode())) > KEPT_NAMES_BYTES:
            return kept[:place]
    return kept


def _dimensions(given: Mapping[str, str | None]) -> Dimensions:
    return tuple(sorted((name, value) for name, value in given.items() if value))


def outcome_of(event: TaskOutcome, time: float, event_id: bytes, *, detailed: bool) -> Outcome:
    success = VERDICTS.get(event.status or "", False) if event.success is None else event.success
    # At most 15 keywords, here and for a call: Python passes any more through a dict, in twice the time.
    outcome = Outcome(
        agent=event.agent,
        time=time,
        id=event_id,
        success=success,
        status=event.status or "",
        run_id=event.run_id or "",
        task_id=event.task_id or "",
        session_id=event.session_id or "",
        version=_version(event),
        work=_work(event.task_type, *event.domains or ()),
        previous_agent=event.previous_agent or "",
        assumed=bool(event.assumed and success),
    )
    outcome.complexity, outcome.quality = event.complexity, event.quality
    outcome.duration_s, outcome.estimated_duration_s = event.duration_s, event.estimated_duration_s
    outcome.tokens, outcome.cost_usd = event.tokens, event.cost_usd
    if event.tags:
        outcome.tags = _kept_names(event.tags)
    if detailed:
        outcome.detail = _detail(event)
    if event.evals:
        outcome.evals = _evals(event.evals)
    if event.dimensions:
        outcome.dimensions = _dimensions(event.dimensions)
    return outcome


def _evals(*groups: Mapping[str, float | None] | None) -> dict[str, float] | None:
    """Of two values with one name, the earlier group's."""
    evals: dict[str, float] = {}
    for group in filter(None, groups):
        evals |= {name: float(v) for name, v in group.items() if v is not None and name not in evals}
    return evals or None


def _detail(event: TaskOutcome) -> Detail:
    return Detail(
        description=_text(event.description),
        error=error_text(event.error),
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


def call_of(event: ToolCall, time: float, event_id: bytes) -> Call:
    call = Call(
        agent=event.agent,
        time=time,
        id=event_id,
        tool=_tool(event.tool),
        ok=event.ok,
        run_id=event.run_id or "",
        target=_text(event.target),
        result=digest_of(event.result_digest or event.result),
        error=error_text(event.error),
        tokens=event.tokens,
        duration_s=event.duration_s,
        plugin=event.plugin or "",
        phase=event.phase or "",
        continues=bool(event.continues),
    )
    if event.args is not None:
        call.args, call.arguments, call.hidden = digests_of(event.args)
    return call


def verdict_of(event: Feedback, time: float, event_id: bytes) -> Verdict:
    return Verdict(
        agent=event.agent,
        time=time,
        id=event_id,
        run_id=event.run_id,
        kind=event.kind,
        success=event.success,
        quality=event.quality,
        evals=_evals(event.evals, event.scores, event.measures),
    )


def span_of(event: SpanEvent, time: float) -> Span:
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
        call = call_of(as_call, 0.0, b"")
    return Span(
        agent=event.agent,
        time=time,
        trace=event.trace_id,
        span=event.span_id,
        parent=event.parent_id or "",
        remote_parent=bool(event.remote_parent),
        role=event.role,
        kind=_tool(event.span_kind or ""),
        named=bool(event.named),
        name=_tool(event.name or ""),
        ending=event.ending,
        error="" if call else error_text(event.error),
        duration_s=event.duration_s,
        tokens=event.tokens,
        cost_usd=event.cost_usd,
        version=_version(event),
        call=call,
        success=event.success,
        quality=event.quality,
        task_id=event.task_id or "",
        work=_work(event.task_type, *event.domains or ()),
        tags=_kept_names(event.tags),
        session_id=event.session_id or "",
        evals=_evals(event.evals),
        dimensions=_dimensions(event.dimensions or {}),
    )


def order_of(event: Command, time: float, event_id: bytes) -> Order:
    baseline = ""
    if event.baseline is not None:
        baseline = event.baseline.model_copy(update={"note": _text(event.baseline.note)}).model_dump_json()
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
        alert_kind=event.alert_kind or "",
        in_force=event.in_force,
        duration_s=event.duration_s,
    )
