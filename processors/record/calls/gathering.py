"""Gathers the facts of runs while their calls come, and hands them to the run log.

They are written with the outcome. What comes after it is written when the run closes, so that a sealed block
is rewritten once for a run and not once for a call.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from trackrecord.processors.engine import Agent
from trackrecord.processors.engine.call_log import CallLog
from trackrecord.processors.record.error_templates import teaches_nothing, template
from trackrecord.processors.record.run_facts import (
    ENDED_ON_ERROR,
    ENDED_ON_FAILED_CHECK,
    FAILED,
    LAST_STEPS,
    MAX_NAMES_A_RUN,
    NO_EDIT,
    UNCHECKED_EDIT,
    Facts,
    fact,
    pair_fact,
    tool_fact,
)
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.entries import Call

MAX_FAILURES = 24
MAX_PAIRS = 32
MAX_PARKED = 32
_CHECKED = "checked"


class OpenFacts(Struct, array_like=True):
    """What the run's `CallLog` does not hold."""

    number: int = 0
    """Of the run in the run log, once its outcome has come."""
    written: int = 0
    """The calls that the run log knows of."""
    failures: list[str] = []
    """Errors and failed tools."""
    pairs: list[str] = []
    is_full: bool = False
    last_failed: bool = False
    stage: str = ""
    """Where its edits stand: one of `LAST_STEPS`, or `_CHECKED`. Empty until it reads or changes a file."""

    def take(self, agent: Agent, call: Call, log: CallLog) -> None:
        step = log.steps[-1]
        if len(log.steps) > 1 and (before := log.steps[-2].tool) != call.tool:
            self._add(agent, self.pairs, pair_fact(before, call.tool), MAX_PAIRS)
        self.last_failed = failed = call.ok is False
        if step.role == "shell":
            if call.ok is not None and self.stage not in ("", NO_EDIT):
                self.stage = _CHECKED if call.ok else ENDED_ON_FAILED_CHECK
        elif step.role in ("edit", "write") and not failed:
            self.stage = UNCHECKED_EDIT
        elif not self.stage and step.role in ("read", "edit", "write"):
            self.stage = NO_EDIT
        if failed and not teaches_nothing(call, agent.rules.calls):
            self._add(agent, self.failures, tool_fact(call.tool, FAILED), MAX_FAILURES)
            if call.error and (error := template(call.error)):
                self._add(agent, self.failures, fact("error:", error), MAX_FAILURES)

    def _add(self, agent: Agent, names: list[str], name: str, most: int) -> None:
        if name in names:
            return
        if len(names) < most:
            names.append(name)
        elif not self.is_full:
            self.is_full = True
            agent.overflowed("run_facts")

    def unwritten(self, log: CallLog) -> Facts:
        names = self.failures.copy()
        for sequence in log.found:
            names.append(fact("sequence:", sequence))
        if self.last_failed:
            names.append(ENDED_ON_ERROR)
        if self.stage in LAST_STEPS:
            names.append(self.stage)
        names += map(tool_fact, log.tools)
        names += self.pairs
        return Facts(log.calls - self.written, tuple(dict.fromkeys(names))[:MAX_NAMES_A_RUN])


class Gathering(Struct, omit_defaults=True):
    open: dict[str, OpenFacts] = {}
    """By run id. A run that an older release began to follow has none."""
    parked: dict[str, Facts] = {}
    """Of runs that were given up before their outcome came."""
    lost: int = 0
    """Runs that had to leave `parked`. So many outcomes without calls may be theirs."""

    def end(self, agent: Agent, run_id: str, log: CallLog | None) -> None:
        """The run's outcome has just entered the run log."""
        if log is None and not (self.parked or self.lost):
            return
        runs, parked = agent[Runs], self.parked.pop(run_id, None)
        number, run = runs.end - 1, self.open.get(run_id)
        if parked is not None:
            runs.add_facts(agent, number, parked)
        if log is None:
            if parked is None and self.lost:
                self.lost -= 1
                runs.forget_last_facts()
        elif run is None:
            runs.forget_last_facts()
        else:
            runs.add_facts(agent, number, run.unwritten(log))
            run.number, run.written = number, log.calls

    def close(self, agent: Agent, run_id: str, log: CallLog) -> None:
        if (run := self.open.pop(run_id, None)) is None or run.written == log.calls:
            return
        facts = run.unwritten(log)
        if run.number:
            agent[Runs].add_facts(agent, run.number, facts)
            return
        earlier = self.parked.pop(run_id, None)
        self.parked[run_id] = facts if earlier is None else earlier.joined(facts)
        if len(self.parked) > MAX_PARKED:
            del self.parked[next(iter(self.parked))]
            self.lost += 1

    def late(self, logs: Mapping[str, CallLog]) -> Iterator[tuple[int, Facts]]:
        """By the run's number: what its calls have done since its outcome, which the run log lacks."""
        for run_id, run in self.open.items():
            if run.number and run.written < logs[run_id].calls:
                yield run.number, run.unwritten(logs[run_id])
