"""Follows an agent's open runs, and counts what their calls come to.

Runs interleave, may never end, and may get their outcome before their last calls. So a run stays open for a
while after its outcome, and is given up once it has been quiet for long. A call with no `run_id` is in no
run.
"""

from math import inf
from typing import ClassVar

from msgspec import Struct, field

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.engine.call_log import CallLog, Step
from trackrecord.processors.record.calls.gathering import Gathering, OpenFacts
from trackrecord.processors.record.calls.progress import follow_progress
from trackrecord.processors.record.calls.roles import role_of_call
from trackrecord.processors.record.calls.sequences import PRODUCTIVE, WASTEFUL, Addition
from trackrecord.processors.record.run_log import MAX_EXAMPLE_LENGTH, recent_runs
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.entries import Call, Outcome
from trackrecord.schemas.sequences import Sequence

MAX_TOOLS = 32
MAX_EXAMPLES = 100
_SHAPES = {
    "read_edit_test": "a read, an edit, then a shell call that passes",
    "search_read_edit": "a search, a read, then an edit",
    "read_delegate_edit": "a read, a delegation, then an edit",
    "repeated_read": "a third read of the same target and range, with no edit of it between",
    "build_before_edit": "two failed shell calls, then an edit",
    "edit_test_loop": "an edit and a failed shell call, twice or more in a row",
    "stuck_loop": "a cycle of calls that repeats with the same arguments and results",
    "repeated_failure": "the same call fails with the same error a third time",
    "no_progress": "the arguments or the files change, and the answer stays the same",
}
_ADVICE = {
    "repeated_read": "Keep what was read in the context, and read a file again only after changing it.",
    "build_before_edit": "After one failed command, read its error and edit before running it again.",
    "edit_test_loop": "After the second failed test, read the test and the code under it "
    "before editing again.",
    "stuck_loop": "Stop a run, or tell it so, when a call returns what it returned twice before.",
    "repeated_failure": "After an error, change the arguments that it names, or ask; the same call "
    "fails the same way.",
    "no_progress": "When three tries get one answer, find its cause or ask, before trying a fourth.",
}


class Found(Struct, array_like=True):
    count: int = 0
    tokens: float = 0.0
    estimated: bool = False
    runs: list[str] = []
    """The last runs in which the sequence was found."""

    def described(self, name: str) -> Sequence:
        return Sequence(
            name=name,
            effect="productive" if name in PRODUCTIVE else "wasteful",
            description=_SHAPES[name],
            frequency=self.count,
            tokens=self.tokens or None,
            estimated=self.estimated and bool(self.tokens),
            examples=self.runs[:-6:-1],
            recommendation=_ADVICE.get(name, "Keep to this order of work."),
        )


class CallLogs(Processor):
    name: ClassVar[str] = "traces"
    needs = (Runs,)

    open: dict[str, CallLog] = {}
    """By run id; the one that has been quiet the longest is the first."""
    found: dict[str, Found] = {}
    calls: int = 0
    judged: int = 0
    """Calls that say whether they worked."""
    unproductive: int = 0
    gathering: Gathering = field(default_factory=Gathering)

    def efficiency(self) -> float | None:
        return max(0.0, 1 - self.unproductive / self.calls) if self.judged else None

    def on_call(self, agent: Agent, call: Call) -> None:
        self.calls += 1
        if call.ok is not None:
            self.judged += 1
        if not (run_id := call.run_id):
            self.unproductive += call.ok is False
            return
        rules, logs = agent.rules.calls, self.open
        if call.continues and run_id in logs and logs[run_id].ended:
            self._close(agent, run_id)
        log = logs[run_id] = logs.pop(run_id) if run_id in logs else self._begin(agent, call)
        log.last, log.history, log.calls = agent.now, agent.history, log.calls + 1
        if call.tool not in log.tools:
            if len(log.tools) < MAX_TOOLS:
                log.tools.append(call.tool)
            else:
                agent.overflowed("run_details")
        step = Step.of(call, role_of_call(call, rules), log.calls)
        addition = Addition(log, call, step, rules.loop_repeats)
        if addition.unproductive or addition.found or addition.wasted or addition.overflow:
            self._book(agent, run_id, log, addition)
        if follow_progress(log, call, rules):
            self._count(agent, "no_progress", run_id, log)
        if (facts := self.gathering.open.get(run_id)) is not None:
            facts.take(agent, call, log)
        agent.tell("on_step", call, log)

    def _book(self, agent: Agent, run_id: str, log: CallLog, addition: Addition) -> None:
        log.unproductive += addition.unproductive
        self.unproductive += addition.unproductive
        if addition.overflow:
            agent.overflowed("remembered_calls", addition.overflow)
        for name, tokens in addition.wasted:
            amount = self._add_tokens(name, tokens, WASTEFUL[name])
            agent.tell("on_waste", run_id, name, amount, tokens is None)
        for name in addition.found:
            self._count(agent, name, run_id, log)

    def _begin(self, agent: Agent, call: Call) -> CallLog:
        rules = agent.rules
        while len(self.open) >= rules.calls.open_runs:
            oldest = next((key for key, log in self.open.items() if log.ended), None)
            if oldest is None:
                agent.overflowed("open_runs")
            self._close(agent, oldest or next(iter(self.open)))
        runs = agent[Runs]
        number = None if call.continues else runs.number_of(call.run_id, recent_runs(rules))
        self.gathering.open[call.run_id] = OpenFacts(number or 0)
        # Later calls only put the closing off, so they need not ask again.
        agent.wake(agent.now + (rules.calls.abandon_after if number is None else rules.calls.linger))
        if number is None:
            return CallLog(agent.now)
        return CallLog(agent.now, True, next(runs.at([number])).outcome.success)

    def _add_tokens(self, name: str, tokens: float | None, estimate: float) -> float:
        found = self.found.get(name) or self.found.setdefault(name, Found())
        amount = estimate if tokens is None else tokens
        found.tokens += amount
        found.estimated |= tokens is None
        return amount

    def _count(self, agent: Agent, name: str, run_id: str, log: CallLog) -> None:
        if name in PRODUCTIVE:
            reported = [step.tokens for step in log.steps[-3:] if step.tokens is not None]
            self._add_tokens(name, sum(reported) if len(reported) == 3 else None, PRODUCTIVE[name])
        found = self.found.get(name) or self.found.setdefault(name, Found())
        found.count += 1
        if name not in log.found:
            log.found.append(name)
            if len(run_id) <= MAX_EXAMPLE_LENGTH:
                found.runs.append(run_id)
                del found.runs[: -5 if name in PRODUCTIVE else -MAX_EXAMPLES]
        # Only when the count is a power of two.
        if found.count.bit_count() == 1 and not agent.standing.retired:
            agent.publish.pattern("sequence", name, found.described(name).model_dump())

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        if not (self.calls and outcome.run_id):
            return
        if (log := self.open.get(outcome.run_id)) is not None:
            log.last, log.ended, log.success = agent.now, True, outcome.success
            agent.wake(log.last + agent.rules.calls.linger)
        self.gathering.end(agent, outcome.run_id, log)

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        if (log := self.open.get(after.run_id)) is not None:
            log.success = after.success

    def on_time(self, agent: Agent) -> None:
        if not self.open:
            return
        rules, now, earliest, over = agent.rules.calls, agent.now, inf, []
        linger, abandon_after = rules.linger, rules.abandon_after
        for run_id, log in self.open.items():
            if now >= (due := log.last + (linger if log.ended else abandon_after)):
                over.append(run_id)
            elif due < earliest:
                earliest = due
        for run_id in over:
            self._close(agent, run_id)
        if self.open:
            agent.wake(earliest)

    on_rules = on_time

    def on_end(self, agent: Agent) -> None:
        for run_id in [run_id for run_id, log in self.open.items() if log.ended]:
            self._close(agent, run_id)

    def on_retire(self, agent: Agent) -> None:
        for run_id, log in self.open.items():
            self.gathering.close(agent, run_id, log)
        self.open.clear()

    def _close(self, agent: Agent, run_id: str) -> None:
        self.gathering.close(agent, run_id, log := self.open[run_id])
        del self.open[run_id]
        agent.tell("on_closed", run_id, log)
