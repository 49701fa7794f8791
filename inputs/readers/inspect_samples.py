"""The samples of an Inspect log as runs and calls, for both of its formats.

The log's own `status` says only that the eval ran. A sample's verdict is its headline score.
"""

from collections.abc import Iterator
from math import isfinite

from pydantic_core import to_json

from trackrecord.inputs.readers import BadRecordError, Fields, Source, Translated
from trackrecord.inputs.readers.held_runs import HeldRuns, short_values
from trackrecord.schemas.entries import digest

NO_SAMPLES = "the log has no samples, as after --no-log-samples"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "pass": 1.0, "no": 0.0, "false": 0.0, "fail": 0.0}
_OF_THE_VERSION = ("prompt_version", "system_version")


def _graded(value: object) -> float | None:
    """For a value that is a verdict whatever the scorer's scale."""
    if isinstance(value, str):
        return _GRADES.get(value, _WORDS.get(value.lower()))
    return float(value) if isinstance(value, bool) else None


def _number(value: object) -> float | None:
    if (grade := _graded(value)) is not None:
        return grade
    try:
        return number if isinstance(value, str | int | float) and isfinite(number := float(value)) else None
    except (ValueError, OverflowError):
        return None


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scores(sample: Fields) -> Fields:
    """By `scorer`, or `scorer.key` where one gives several."""
    named: Fields = {}
    # The first format had one score a sample.
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    for scorer, score in scores.items():
        if isinstance(value := score.get("value"), dict):
            named |= {f"{scorer}.{key}": each for key, each in value.items()}
        else:
            named[scorer] = value
    return named


def _total(sample: Fields, key: str) -> float | None:
    usages = (sample.get("model_usage") or {"": (sample.get("output") or {}).get("usage") or {}}).values()
    amounts = [amount for usage in usages if (amount := _number(usage.get(key))) is not None]
    return sum(amounts) if amounts else None


def _tool_events(events: list[Fields]) -> Iterator[Fields]:
    for event in events:
        # Older logs nest the events of a tool or a subtask inside it.
        yield from _tool_events(event.get("events") or [])
        if event.get("event") == "tool" and event.get("origin") != "scorer":
            yield event


def _tool_messages(messages: list[Fields]) -> Iterator[Fields]:
    """As tool events. An agent that runs its own tools, as through the bridge, leaves only messages."""
    asked: dict[str, Fields] = {}
    for message in messages:
        asked |= {call.get("id"): call for call in message.get("tool_calls") or ()}
        if message.get("role") == "tool" and (call := asked.get(message.get("tool_call_id", ""))):
            error = message.get("error") or message.get("tool_error")
            yield call | {"result": message.get("content"), "error": error}


def _message(error: object) -> object:
    return error.get("message") if isinstance(error, dict) else error


class Samples:
    """Outcomes come last, since only all the scores together show whether a 1 means a pass."""

    def __init__(self, header: Fields, source: Source, count: int) -> None:
        self._held = HeldRuns(source)
        self._held.expect(count)
        self._source, self._eval = source, header["eval"]
        results = header.get("results") or {}
        scores = results.get("scores") or []
        declared = [{"scorer": each.get("name")} for each in self._eval.get("scorers") or ()]
        chosen = results.get("headline") or self._eval.get("headline_metric") or {}
        first = chosen if chosen.get("scorer") else next(iter(scores or declared), {})
        scorer, key = first.get("scorer") or first.get("name"), first.get("score") or first.get("name")
        self._headline = [f"{scorer}.{key}", str(scorer)] if scorer else []
        self._is_accuracy = any(
            "accuracy" in (each.get("metrics") or ())
            for each in scores
            if each.get("name") == (key or scorer)
        )
        self._ended = (header.get("stats") or {}).get("completed_at") or self._eval.get("created")
        if (status := header.get("status", "started")) != "success":
            source.warn(f"Inspect logs whose status is {str(status)[:20]}, which may lack samples")

    def take(self, sample: Fields) -> Iterator[Translated]:
        spec, scores, events = self._eval, _scores(sample), sample.get("events") or []
        if sample.get("id") is None:
            raise BadRecordError("a sample has none", "id")
        task, epoch = f"{spec['task']}/{_whole(sample['id'])}", _whole(sample.get("epoch", 1))
        # A retry of an eval copies its finished samples, with their uuid.
        run = sample.get("uuid") or digest(f"{spec.get('task_id')} {spec.get('run_id')} {task} {epoch}").hex()
        time = sample.get("completed_at") or (events[-1].get("timestamp") if events else None) or self._ended
        shared = {"default_agent": spec["task"], "run_id": run, "may_differ": True}
        calls = list(_tool_events(events)) or _tool_messages(sample.get("messages") or [])
        for number, call in enumerate(calls):
            failed = call.get("error") or call.get("failed")
            yield shared | {
                "id": f"{run}.{number}",
                "time": call.get("completed") or call.get("timestamp") or time,
                "tool": call.get("function") or "unnamed",
                "ok": None if call.get("pending") else not failed,
                "args": call.get("arguments"),
                "result_digest": digest(to_json(call.get("result")).decode()).hex(),
                "error": _message(call.get("error")),
                "duration_s": call.get("working_time"),
            }
        self._headline = self._headline or list(scores)[:1]
        value = next((scores[name] for name in (*self._headline, "score") if name in scores), None)
        outcome = shared | {
            # A log that was scored anew is another result.
            "id": f"{run}.{digest(to_json(scores).decode()).hex()}",
            "time": time,
            "task_id": task,
            "task_type": spec["task"],
            "model_version": spec.get("model"),
            **{name: (spec.get("metadata") or {}).get(name) for name in _OF_THE_VERSION},
            "tags": spec.get("tags"),
            "duration_s": sample.get("total_time"),
            "tokens": _total(sample, "total_tokens"),
            "cost_usd": _total(sample, "total_cost"),
            "evals": {
                name: each if _number(each) is None else _number(each) for name, each in scores.items()
            },
            "error": _message(sample.get("error")),
            "epoch": epoch,
            "metadata": short_values(sample.get("metadata") or {}),
        }
        if sample.get("invalidation"):
            self._source.warn("Inspect samples that were invalidated, which have no verdict")
            outcome, value = outcome | {"status": "cancelled", "evals": None}, None
        elif outcome["error"]:
            outcome["status"] = "cancelled" if "CancelledError" in str(outcome["error"]) else "exception"
        self._held.add(outcome, value)

    def finish(self) -> Iterator[Fields]:
        held = self._held.release()
        numbers = {_number(value) for _, value in held} - {None}
        are_verdicts = numbers <= {0, 1} or (self._is_accuracy and all(0 <= (n or 0) <= 1 for n in numbers))
        for outcome, value in held:
            if (grade := _number(value) if are_verdicts else _graded(value)) is not None:
                outcome["status"] = "success" if grade == 1 else "incorrect_result"
            elif "status" not in outcome:
                outcome["status"] = "unknown"
                why = "were not scored" if value is None else "have a headline score that is no pass or fail"
                self._source.warn(f"Inspect samples that {why}, and so have no verdict")
            yield outcome
