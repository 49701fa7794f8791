"""The calls, tokens and cost of one run, from its trajectory, that one's continuations and its subagents.

ATIF has no field for how a call went. One failed if its agent's `extra` or its text says so, worked if it
has any other result, and is unknown without one.
"""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from trackrecord.inputs.claude_code.values import blocks
from trackrecord.inputs.readers import BadRecordError, Fields, Source, Translated
from trackrecord.inputs.readers.agent_calls import (
    Result,
    call,
    exit_code,
    number,
    request,
    result_of,
    said_in,
)
from trackrecord.inputs.readers.atif_files import load, referred, results_of, subagent_references
from trackrecord.inputs.session_clock import Clock, time_of
from trackrecord.inputs.untyped import known, mapping, name, text

MAX_FILES = 1_000
MAX_DEPTH = 20
_ERROR_FLAGS = ("is_error", "isError", "tool_result_is_error")
# A terminal's screen has no exit codes, but the shell's own complaints are plain.
_SHELL_COMPLAINT = re.compile(
    r"^-?bash: .{1,300}: (?:command not found|No such file or directory|Permission denied)$", re.MULTILINE
)


class Spent(NamedTuple):
    input: float | None = None
    output: float | None = None
    cost: float | None = None

    @classmethod
    def of(cls, metrics: object, *keys: str) -> "Spent":
        return cls(*(number(mapping(metrics).get(key)) for key in keys))

    def plus(self, other: "Spent") -> "Spent":
        return Spent(*(b if a is None else a + (b or 0) for a, b in zip(self, other, strict=True)))

    def at_least(self, other: "Spent") -> "Spent":
        return Spent(*(b if a is None else max(a, b or 0) for a, b in zip(self, other, strict=True)))

    def fields(self) -> Fields:
        tokens = None if self.input is None or self.output is None else self.input + self.output
        measures = known(output_tokens=self.output) or None
        return known(tokens=tokens, cost_usd=self.cost, measures=measures)


def _result(step: Fields, used: Fields, *, is_alone: bool) -> Result:
    results, call_id = results_of(step), used.get("tool_call_id")
    own = [each for each in results if call_id and each.get("source_call_id") == call_id]
    if not own:
        own = [each for each in results if not each.get("source_call_id")]
        if not own:
            return Result(None)
        if not is_alone and len(own) == len(uses := blocks(step.get("tool_calls"))):
            own = [own[uses.index(used)]]
        elif not is_alone:
            # A batch of keystrokes shares one screen, which cannot be blamed on one of them.
            return Result(True, "\n".join(said_in(each.get("content")) for each in own))
    said = "\n".join(said_in(each.get("content")) for each in own)
    result = result_of(said)
    if "keystrokes" in mapping(used.get("arguments")) and (complaint := _SHELL_COMPLAINT.search(said)):
        return Result(False, complaint[0])
    return result if result.ok is None else _as_flagged(result, _extras(step, used, own, is_alone=is_alone))


def _extras(step: Fields, used: Fields, results: list[Fields], *, is_alone: bool) -> list[Fields]:
    """Where agents keep a call's status. Before version 1.7, only the step had an `extra`."""
    extra = mapping(step.get("extra"))
    details = mapping(mapping(extra.get("tool_call_details")).get(text(used.get("tool_call_id"))))
    found = [*(mapping(each.get("extra")) for each in (*results, used)), details, extra if is_alone else {}]
    inner = ("metadata", "tool_metadata", "tool_result_metadata")
    return found + [mapping(each.get(key)) for each in found for key in inner]


def _as_flagged(result: Result, extras: list[Fields]) -> Result:
    for extra in extras:
        if (code := exit_code(extra)) is not None:
            return result._replace(ok=code == 0, code=code)
        if flags := [extra[flag] for flag in _ERROR_FLAGS if isinstance(extra.get(flag), bool)]:
            return result._replace(ok=not any(flags))
        if extra.get("error") or extra.get("status") in ("error", "failed"):
            return result._replace(ok=False, output=result.output or text(extra.get("error")))
    return result


class Run:
    def __init__(self, source: Source, agent: str, run_id: str, key: str) -> None:
        """`key` starts the ids of its events."""
        self._source, self._agent, self._run_id, self._key = source, agent, run_id, key
        self.clock = Clock()
        self.began: float | None = None
        self.model = ""
        self._files: set[Path] = set()
        self._calls = self._subagents = 0

    def read(
        self, trajectory: Fields, path: Path | None, subagent: str = "", depth: int = 0
    ) -> Generator[Translated, None, Spent]:
        """Yields the calls. Some agents' totals include earlier parts and subagents, and others' do not."""
        added, stated, folder = Spent(), Spent(), path.parent if path else None
        self._files.update([path.resolve()] if path else [])
        while trajectory:
            for step in blocks(trajectory.get("steps")):
                if step.get("is_copied_context") is not True:
                    yield from self._step(step, subagent)
                    metrics = Spent.of(step.get("metrics"), "prompt_tokens", "completion_tokens", "cost_usd")
                    added = added.plus(metrics)
            totals = ("total_prompt_tokens", "total_completion_tokens", "total_cost_usd")
            stated = stated.at_least(Spent.of(trajectory.get("final_metrics"), *totals))
            for child, file in self._children(trajectory, folder) if depth < MAX_DEPTH else ():
                self._subagents += 1
                added = added.plus((yield from self.read(child, file, str(self._subagents), depth + 1)))
            following = text(trajectory.get("continued_trajectory_ref"))
            trajectory = self._follow(folder, following)[0] if following else {}
        return added.at_least(stated)

    def outcome(self, fields: Fields) -> Fields:
        return self._event({"type": "task_outcome", "id": f"run:{self._key}"} | fields, "")

    def _children(self, trajectory: Fields, folder: Path | None) -> Iterator[tuple[Fields, Path | None]]:
        for child in blocks(trajectory.get("subagent_trajectories")):
            yield child, folder / "embedded" if folder else None
        for reference in subagent_references(trajectory):
            yield self._follow(folder, reference)

    def _follow(self, folder: Path | None, reference: str) -> tuple[Fields, Path | None]:
        if (path := referred(folder, reference)) in self._files:
            return {}, None
        try:
            if path and len(self._files) < MAX_FILES and (found := mapping(load(path))):
                self._files.add(path)
                return found, path
        except BadRecordError:
            pass
        self._source.warn("continued or subagent trajectories that are missing or cannot be read")
        return {}, None

    def _step(self, step: Fields, subagent: str) -> Iterator[Fields]:
        time, extra = time_of(step.get("timestamp")), mapping(step.get("extra"))
        if extra.get("is_sidechain") is True:
            subagent = name(extra.get("agent_id")) or "subagent"
        self.clock.advance(time)
        self.began = self.began or time
        if not subagent:
            self.model = self.model or name(step.get("model_name"))
        uses = blocks(step.get("tool_calls"))
        for used in uses:
            if not (tool := name(used.get("function_name"))):
                self._source.notes.add("tool calls without a name or an id")
                continue
            # Agents number their calls anew in each trajectory.
            self._calls += 1
            event = call(request(tool, used.get("arguments")), _result(step, used, is_alone=len(uses) == 1))
            yield self._event(event | {"id": f"call:{self._key}:{self._calls}"}, subagent)

    def _event(self, fields: Fields, subagent: str) -> Fields:
        run_id = f"{self._run_id}/{subagent}" if subagent else self._run_id
        return fields | known(agent=self._agent, run_id=run_id, time=self.clock.stamp(), may_differ=True)
