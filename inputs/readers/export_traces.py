"""What the exports of tracing services share: a trace is one run, as each of those services counts it.

The steps of a trace are gathered, in whatever order they come, and handed on as spans below one span for the
run. Its id is always `RUN`, so a trace counts once however many files and shapes it comes in.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from trackrecord.inputs.arguments import concealed, digest_of
from trackrecord.inputs.dimensions import inside
from trackrecord.inputs.otlp.evaluations import Evaluation
from trackrecord.inputs.otlp.records import RawSpan
from trackrecord.inputs.otlp.status_mapping import ending, tool_result
from trackrecord.inputs.readers import BadRecordError, Fields, RecordReader, Source, Translated
from trackrecord.inputs.readers.export_rows import Cells, Row
from trackrecord.inputs.saved.salvage import is_no_value
from trackrecord.inputs.saved.values import folded
from trackrecord.inputs.untyped import present
from trackrecord.schemas.dimensions import usable
from trackrecord.schemas.events import MAX_ITEMS

RUN = "run"
MAX_HELD = 50_000
"""Steps and scores. Beyond it the oldest traces are handed on, and the assembler joins their pieces."""
_MAX_ID = 64
_OWN_LABELS = ("task_id", "task_type", "model_version", "prompt_version", "system_version")
_STAND_INS = re.compile(r"LangGraph|AgentExecutor|Runnable\w+|Agent workflow|Target|Agent\.run|ai\.\w+")
_FLAGS = {"true": 1, "yes": 1, "pass": 1, "false": 0, "no": 0, "fail": 0}


class Score(NamedTuple):
    name: str
    value: object
    """A number, a flag or a label."""
    label: str | None = None
    time: float | None = None


@dataclass(slots=True)
class Trace:
    steps: dict[str, Fields] = field(default_factory=dict)
    """The fields of spans. Those whose parent is `RUN` are the roots."""
    models: set[str] = field(default_factory=set)
    """The steps that are calls to a model."""
    labels: Fields = field(default_factory=dict)
    """Fields of the run's span. Its `name` is the agent."""
    scores: dict[str, Evaluation] = field(default_factory=dict)
    is_running: bool = False
    is_whole: bool = False
    """All of it was in one record, so a step whose parent is missing is a root."""


def _short(identifier: str) -> str:
    return identifier if len(identifier) <= _MAX_ID else digest_of(identifier).hex()


def _raw(attributes: Fields, error: str | None) -> RawSpan:
    return RawSpan({}, "", "", "", 0, attributes, "", "", 0, 0, 0, error is not None, error or "", ())


def ended(error: str | None) -> Fields:
    """None if nothing was raised. A wait for a person, or a cancellation, is no failure."""
    how, text = ending(_raw({}, error))
    return present({"ending": how, "error": text or None})


def raised(span: Row) -> str | None:
    """The last exception among the events of an OpenTelemetry span."""
    for event in reversed(span.parts("events")):
        if event.name("name") == "exception":
            said = event.part("attributes")
            kind = said.text("exception.type").rpartition(".")[2]
            return f"{kind}: {said.text('exception.message')}".strip(": ")
    return None


def call(tool: str | None, args: object, output: object) -> Fields:
    result, refusal = tool_result(_raw({"output.value": output}, None))
    return {
        "role": "tool",
        "name": (tool or "unnamed").removeprefix("execute_tool "),
        "args": concealed(args),
        "result_digest": digest_of(result).hex() or None,
    } | ({} if refusal is None else {"ending": "error", "error": refusal})


class ExportReader(RecordReader):
    why_empty = "no finished trace is in it"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._cells = Cells(source)
        self._traces: dict[str, Trace] = {}
        self._held = 0
        self._has_scores = self._has_verdicts = False

    def read(self, row: Row) -> Iterable[Translated]:
        """Adds to the traces, or returns events that are whole."""
        raise NotImplementedError

    def take(self, record: Fields) -> Iterator[Translated]:
        yield from self.read(Row(record, self._cells))
        while self._held > MAX_HELD:
            yield from self._hand_on(next(iter(self._traces)))

    def finish(self) -> Iterator[Translated]:
        for key in list(self._traces):
            yield from self._hand_on(key)
        if self._has_scores and not self._has_verdicts:
            self.source.warn("files in which no score is a verdict; name one in otlp.pass_marks")

    def trace(self, key: str | None) -> Trace:
        if key is None:
            raise BadRecordError("is missing", "trace_id")
        if (key := _short(key)) not in self._traces:
            self._traces[key] = Trace()
            self._held += 1
        return self._traces[key]

    def step(
        self,
        trace: Trace,
        key: str | None,
        parent: str | None,
        times: tuple[float | None, float | None],
        fields: Fields,
        *,
        is_model: bool = False,
    ) -> None:
        """A step that comes again adds to what was known of it."""
        if key is None:
            raise BadRecordError("is missing", "id")
        key, (start, end) = _short(key), times
        self._held += key not in trace.steps
        step = trace.steps.setdefault(key, {"span_id": key})
        step |= present(fields | {"parent_id": _short(parent or RUN), "start": start, "time": end})
        if is_model:
            trace.models.add(key)

    def label(self, trace: Trace, row: Row, metadata: Row, **labels: object) -> None:
        trace.labels |= self._labels(row, metadata, labels)

    def _labels(self, row: Row, metadata: Row, labels: Fields) -> Fields:
        """Metadata under one of our own names wins over what the service has."""
        own: Fields = {key: metadata.name(f"trackrecord.{key}", key) for key in _OWN_LABELS}
        own["domains"] = metadata.names("trackrecord.domains", "domains", "domain")
        within = {"metadata": metadata.fields}
        found = {
            name: row.get(path) or metadata.get(path) or inside(within, path) or inside(row.fields, path)
            for name, path in self.source.options.dimensions
        }
        own["dimensions"] = usable(present(found))[0]
        given = {key: value for each in (labels, own) for key, value in each.items() if value}
        return {key: value[:MAX_ITEMS] if isinstance(value, list) else value for key, value in given.items()}

    def _evaluation(self, score: Score) -> Evaluation | None:
        if is_no_value(score.value):
            self._cells.left_out(score.name, "numbers")
            score = score._replace(value=None)
        number = self._cells.number(score.name, score.value)
        label = folded(
            score.label or (score.value if number is None and isinstance(score.value, str) else "")
        )
        number = _FLAGS.get(label) if number is None else number
        if number is not None and not abs(number) < 1e14:
            self._cells.left_out(score.name, "numbers")
            number = None
        if number is None and not label:
            return None
        return Evaluation(score.name[:200], label, None if number is None else float(number), score.time or 0)

    def score(self, trace: Trace, scores: Iterable[Score]) -> None:
        """Of several with one name, the latest counts."""
        for new in filter(None, map(self._evaluation, scores)):
            self._held += new.name not in trace.scores
            if new.time >= trace.scores.get(new.name, new).time:
                trace.scores[new.name] = new

    def _verdict(self, evaluation: Evaluation) -> bool | None:
        verdict = evaluation.verdict(self.source.options.otlp)
        self._has_scores, self._has_verdicts = True, self._has_verdicts or verdict is not None
        if verdict is None and evaluation.score is None:
            self.source.notes.add(f"labels of {evaluation.name[:60]!r}, which are no verdict and no number")
        return verdict

    def result(self, row: Row, error: str | None, scores: Iterable[Score], **fields: object) -> Fields:
        """One row of an experiment, which is a run with no steps."""
        evaluations = [*filter(None, map(self._evaluation, scores))]
        verdicts = [verdict for verdict in map(self._verdict, evaluations) if verdict is not None]
        how = ended(error)
        status = {"ok": None, "error": "exception", "paused": "unknown"}.get(how["ending"], how["ending"])
        outcome = {
            "default_agent": "experiment",
            "success": all(verdicts) if verdicts and not status else None if status else True,
            "assumed": not (verdicts or status) or None,
            "status": status,
            "error": how.get("error"),
            "evals": {each.name: each.score for each in evaluations if each.score is not None} or None,
        }
        return present(outcome | fields | self._labels(row, row.part("metadata"), {}))

    def trace_id(self, key: str, roots: list[Fields]) -> str:
        """What the service's scores know the trace by."""
        return key

    def _hand_on(self, key: str) -> Iterator[Fields]:
        trace = self._traces.pop(key)
        self._held -= 1 + len(trace.steps) + len(trace.scores)
        if trace.is_running:
            self.source.warn("traces that had not ended were left out")
            return
        steps = _linked(trace)
        roots = [step for step in steps if step["parent_id"] == RUN and step.get("role") != "maybe_run"]
        if steps and not any(step["parent_id"] == RUN for step in steps):
            self.source.warn("traces have no root in their file, and are runs only if another file has it")
        name = trace.labels.pop("name", None)
        shared = {"type": "span", "trace_id": self.trace_id(key, roots)} | self._agent(name)
        end = max((step["time"] for step in steps if "time" in step), default=None)
        for step in steps:
            labels = trace.labels if step.get("role") == "maybe_run" else {}
            yield shared | {"time": end} | labels | {k: v for k, v in step.items() if k != "start"}
        if roots:
            self.source.notes.add("traces")
            yield shared | _run(roots, end) | trace.labels
        for each in trace.scores.values():
            if (verdict := self._verdict(each)) is not None or each.score is not None:
                own = {
                    "role": "score" if verdict is None else "verdict",
                    "span_id": digest_of([*each]).hex(),
                    "parent_id": steps[0]["span_id"] if steps and not roots else RUN,
                    "time": end or each.time or None,
                    # With no trace in any file, it is feedback for a run that came by another way.
                    "named": True if not steps and (name or self.source.options.agent) else None,
                    "name": each.name,
                    "success": verdict,
                    "evals": None if each.score is None else {each.name: each.score},
                }
                yield shared | present(own)

    def _agent(self, name: str | None) -> Fields:
        if name is None:
            return {"default_agent": "unnamed"}
        name = name.removeprefix("invoke_agent ")
        return {"default_agent" if _STAND_INS.fullmatch(name) else "agent": name}


def _linked(trace: Trace) -> list[Fields]:
    """The steps with their durations, each below the step whose tokens include its own."""
    for step in trace.steps.values():
        # A model's tokens do not include those of the agents that its tools run.
        if step.get("role") == "tool" and step["parent_id"] in trace.models:
            step["parent_id"] = trace.steps[step["parent_id"]]["parent_id"]
        if trace.is_whole and step["parent_id"] not in trace.steps:
            step["parent_id"] = RUN
        if "start" in step and step.setdefault("time", step["start"]) > step["start"]:
            step["duration_s"] = round(step["time"] - step["start"], 6)
    return list(trace.steps.values())


def _run(roots: list[Fields], end: float | None) -> Fields:
    """It fails with a root that is not just a tool's call. An error further down was handled."""
    deciding = [root for root in roots if root.get("role") != "tool"] or roots
    failed = next((root for root in deciding if root.get("ending", "ok") != "ok"), {})
    start = min((root["start"] for root in roots if "start" in root), default=None)
    duration = round(end - start, 6) if end and start and end >= start else None
    run = {"role": "run", "span_id": RUN, "named": True, "time": end, "duration_s": duration}
    return present(run | {"ending": failed.get("ending"), "error": failed.get("error")})
