"""promptfoo's results, in its formats 1 to 3, as `--output` writes them in JSON or JSON Lines.

Each provider and prompt is a version. A task is named by its description and its variables, not by its
place, so that it is the same task under every version, in each repeat, and after tests were added.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from trackrecord.inputs.masking import mask
from trackrecord.inputs.readers import BadRecordError, Fields, RecordReader, Source, Translated
from trackrecord.inputs.readers.guards import guarded
from trackrecord.inputs.readers.held_runs import HeldRuns, short_values
from trackrecord.inputs.saved.values import label
from trackrecord.schemas.entries import digest

_ERROR = 2
"""Of `failureReason`: the provider failed, and no assertion did."""
_PLAIN_LABEL = re.compile(r"[^,{}\n]{1,80}")
_LONGEST_TASK = 160
_OF_THE_RUN = ("sessionId", "sessionIds")
Version = tuple[str | None, str | None]


def _summary(record: Fields) -> Fields:
    return inner if isinstance(inner := record.get("results"), dict) else record


def _is_result(record: Fields) -> bool:
    is_placed = {"testIdx", "promptIdx"} <= record.keys()
    is_old = "vars" in record and isinstance(prompt := record.get("prompt"), dict) and "raw" in prompt
    return "success" in record and (is_placed or is_old)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _mark(value: object) -> str:
    return digest(_text(value)).hex()[:8]


def _name(text: str | None) -> str | None:
    """A template makes no name, and a comma would split the version in `--baseline`."""
    if not text or _PLAIN_LABEL.fullmatch(text):
        return text
    return "-".join([*re.findall(r"\w+", mask(text, 200)[:40])[:4], _mark(text)])


def _version(result: Fields) -> Version:
    provider, prompt = result.get("provider") or {}, result.get("prompt") or {}
    model = provider if isinstance(provider, str) else provider.get("label") or provider.get("id")
    shown = prompt.get("label") or prompt.get("display")
    # With several providers, format 2 puts the provider before each prompt.
    return _name(model), _name(shown and shown.removeprefix(f"[{model}] "))


def _task(result: Fields) -> str:
    case = result.get("testCase") or {}
    variables = case.get("vars") or result.get("vars") or {}
    given = ", ".join(
        f"{name}={_text(value)}"
        for name, value in sorted(variables.items())
        if not name.startswith("_") and name not in _OF_THE_RUN
    )
    described = case.get("description") or result.get("description")
    task = label(f"{described} [{given}]" if described and given else str(described or given))
    shown = " ".join(mask(task, _LONGEST_TASK).split())
    return (task if shown == task else f"{shown} ~{_mark(task)}") or f"test {result.get('testIdx', 0)}"


def _assertions(result: Fields) -> str:
    return _mark((result.get("testCase") or {}).get("assert"))


class Promptfoo(RecordReader):
    format = "promptfoo's results"
    why_empty = "the eval has no results"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._held = HeldRuns(source)
        """Each run with its assertions and its column, until the whole eval shows whether they matter."""

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        summary = _summary(record)
        if _is_result(record):
            # Else it is a table that the user made of the results.
            return "agent" not in record and isinstance(record["success"], bool)
        if "evalId" in record and summary is not record and "version" in summary:
            return True
        if not (isinstance(results := summary.get("results"), list) and "version" in summary):
            return False
        return any(map(_is_result, results[:10])) if results else "stats" in summary

    def take(self, record: Fields) -> Iterator[Translated]:
        summary = _summary(record)
        results = [record] if _is_result(record) else summary.get("results", summary.get("outputs"))
        if not isinstance(results, list):
            raise BadRecordError("should be a list of promptfoo's results", "results")
        self._held.expect(len(results))
        shared = {"default_agent": "promptfoo", "time": summary.get("timestamp") or record.get("createdAt")}
        for result in results:
            yield from guarded(self, self._run, result, shared)
        if not _is_result(record):
            yield from self.finish()

    def finish(self) -> Iterator[Fields]:
        held = self._held.release()
        checks: dict[str, set[str]] = defaultdict(set)
        columns: dict[Version, set[str]] = defaultdict(set)
        for run, (assertions, column) in held:
            checks[run["task_id"]].add(assertions)
            columns[run["model_version"], run["prompt_version"]].add(column)
        for run, (assertions, column) in held:
            if len(checks[run["task_id"]]) > 1:
                run["task_id"] += f" ~{assertions}"
            # One provider may be listed twice, with other settings and no label.
            if len(columns[run["model_version"], run["prompt_version"]]) > 1:
                run["system_version"] = column
            yield run

    def _run(self, result: Fields, shared: Fields) -> Iterator[Fields]:
        response, grading = result.get("response") or {}, result.get("gradingResult") or {}
        metadata = ((result.get("testCase") or {}).get("metadata") or {}) | (result.get("metadata") or {})
        version = _version(result)
        calls = (response.get("metadata") or {}).get("toolCalls") or ()
        run = result.get("id") or (digest(_text([shared["time"], result])).hex() if calls else None)
        shared = shared | {"run_id": run}
        for call in calls:
            if isinstance(call, dict) and call.get("name"):
                failed, output = call.get("is_error"), _text(call.get("output"))
                yield shared | {
                    "tool": call["name"],
                    "ok": None if failed is None else not failed,
                    "args": call.get("input"),
                    "result_digest": digest(output).hex(),
                    "error": output[-20_000:] if failed else None,
                }
        error = result.get("error") or response.get("error")
        crashed = result.get("failureReason") == _ERROR or response.get("error") or (error and not response)
        if not isinstance(passed := result.get("success"), bool):
            raise BadRecordError("should be true or false", "success")
        # An answer from the cache took no time and cost nothing, which says nothing of its version.
        is_fresh = not response.get("cached")
        outcome = shared | {
            "status": "success" if passed else "exception" if crashed else "incorrect_result",
            "assumed": True if passed and grading.get("reason") == "No assertions" else None,
            "task_id": _task(result),
            "session_id": metadata.get("conversationId")
            or metadata.get("sessionId")
            or response.get("sessionId"),
            "model_version": version[0],
            "prompt_version": version[1],
            "duration_ms": result.get("latencyMs") if is_fresh else None,
            "tokens": (response.get("tokenUsage") or result.get("tokenUsage") or {}).get("total"),
            "cost_usd": (result.get("cost") or None) if is_fresh else None,
            "evals": {"score": result.get("score")} | (result.get("namedScores") or {}),
            "error": None if passed else _text(error or grading.get("reason") or "")[:20_000],
            "metadata": short_values(metadata),
            "vars": short_values(result.get("vars") or {}),
        }
        self._held.add(outcome, (_assertions(result), f"column-{result.get('promptIdx')}"))


READER = Promptfoo
