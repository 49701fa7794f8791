"""The `tool_loop` alert: a run repeats itself, or makes no progress. It fires once while the run is going.

Three things look like a loop and are held back: a wait for something else, a tool that is down for every run,
and a few vain tries by an agent whose runs mostly succeed after those.

Healthy runs often make a few vain tries. A subscriber hears of those, and people only once they go on.
"""

from typing import Any, ClassVar

from trackrecord.processors.detectors.tool_errors import ERROR_RATE
from trackrecord.processors.engine import Agent, Alert, Call, Outcome, Processor
from trackrecord.processors.engine.call_log import CallLog, Tries
from trackrecord.processors.record.calls.answers import answer_of
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.calls.progress import depth
from trackrecord.processors.record.traffic import Traffic
from trackrecord.schemas.outputs import Reason

MAX_FIRING = 20
MAX_AWAITING = 100
MAX_DOWN = 32
LONGEST_WAIT = 30
"""Calls, for which a cycle with a wait in it is taken for polling."""
_LOOPS_OF_AN_OUTAGE = 3
_OUTAGE_RETOLD = 3_600
_LEAST_VERDICTS, _MOST_VERDICTS = 5, 20
_QUOTED = 160
_TOLD_AT_DEPTH = 3
_PATIENCE_HALVES_IN = 7 * 86_400
_TOLD = {
    "error": "has called {tool} {count} times{varied}, with the same answer",
    "retest": "has called {tool}{target} {count} times, with changes between and the same answer",
    "search": "has asked {tool} {count} different queries in a row, with the same result",
}


class Loops(Processor):
    name: ClassVar[str] = "loops"
    needs = (CallLogs, Traffic)
    alert_kinds = ("tool_loop",)
    state_version = 2

    down: dict[str, tuple[float, int]] = {}
    """Tools that have not worked since a run looped on their error: when that was, and how many runs have."""
    awaiting: dict[str, bool] = {}
    """Runs that made no progress, and have no verdict yet."""
    verdicts: list[bool] = []
    """Of the last such runs."""
    quiet: list[str] = []
    """The `alert_id` of each firing alert that is not yet worth a message."""
    patience: float = 1.0
    patience_at: float = 0.0
    """Each message doubles the tries that the next needs, so an agent that often stalls floods nobody."""

    @classmethod
    def migrate(cls, version: int, state: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
        return {"$alerts": state.get("firing", {})}

    def on_load(self, agent: Agent) -> None:
        self._keys = agent.standing.published.keys

    @property
    def firing(self) -> dict[str, str]:
        """Each looping run's `alert_id`, as the engine has it."""
        return self._keys.get("tool_loop", {})

    def on_step(self, agent: Agent, call: Call, log: CallLog) -> None:
        if self.down and call.ok:
            self.down.pop(call.tool, None)
        if not (log.cycle or log.stall):
            if "tool_loop" in self._keys:
                self._resolve(agent, call.run_id, "recovered", "has left its loop")
            return
        if agent.history or log.ended:
            return
        if log.stall and call.run_id not in self.awaiting:
            self.awaiting[call.run_id] = True
            # Where a sample is judged, most runs never get a verdict: those that leave are no overflow.
            if len(self.awaiting) > MAX_AWAITING:
                del self.awaiting[next(iter(self.awaiting))]
        if call.run_id not in self.firing:
            if log.cycle and not _is_polling(log):
                self._fire_for_cycle(agent, call, log)
            elif log.stall:
                self._fire_for_stall(agent, call, log)
        elif self.firing[call.run_id] in self.quiet:
            self._speak_up(agent, call, log)

    def _speak_up(self, agent: Agent, call: Call, log: CallLog) -> None:
        alert_id = self.firing[call.run_id]
        if log.cycle and not _is_polling(log):
            self.quiet.remove(alert_id)
        elif log.stall and (tries := log.tries[log.stall]).last == log.calls:
            weeks = max(0.0, agent.now - self.patience_at) // _PATIENCE_HALVES_IN
            patience = max(1.0, self.patience * 0.5**weeks)
            if depth(tries, agent.rules.calls) >= _TOLD_AT_DEPTH * patience:
                self.quiet.remove(alert_id)
                self.patience, self.patience_at = 2 * patience, agent.now
                agent.publish.amend(alert_id, **_finding(agent, call, log, _stall(call, tries), tries.count))

    def _fire_for_cycle(self, agent: Agent, call: Call, log: CallLog) -> None:
        steps = log.steps[-log.cycle :]
        repeats = agent.rules.calls.loop_repeats + (log.calls - log.cycle_from) // log.cycle
        target = f" on {call.target[:80]}" if call.target and log.cycle == 1 else ""
        what = (
            f"has called {' → '.join(step.tool for step in steps)}{target} {repeats} times over, "
            "with the same arguments and results"
        )
        failed = next((step.tool for step in reversed(steps) if step.ok is False), None)
        if not self._is_outage(agent, failed):
            only = call.tool if all(step.tool == call.tool for step in steps) else None
            self._fire(agent, call, log, what, repeats, failed, failed or only)

    def _fire_for_stall(self, agent: Agent, call: Call, log: CallLog) -> None:
        tries, failed = log.tries[log.stall], call.tool if call.ok is False else None
        gets_out = len(self.verdicts) >= _LEAST_VERDICTS and 2 * sum(self.verdicts) > len(self.verdicts)
        is_enough = tries.last == log.calls and depth(tries, agent.rules.calls) >= (2 if gets_out else 1)
        if is_enough and not self._is_outage(agent, failed):
            self._fire(agent, call, log, _stall(call, tries), tries.count, failed, call.tool)
            if call.run_id in self.firing:
                self.quiet.append(self.firing[call.run_id])

    def _is_outage(self, agent: Agent, tool: str | None) -> bool:
        if tool is None:
            return False
        since, loops = self.down.get(tool, (agent.now, 0))
        if agent.now - since >= _OUTAGE_RETOLD:
            del self.down[tool]
        elif loops >= _LOOPS_OF_AN_OUTAGE:
            return True
        return f"{ERROR_RATE} {tool}" in agent.firing("tool_errors")

    def _fire(
        self,
        agent: Agent,
        call: Call,
        log: CallLog,
        what: str,
        count: int,
        failed: str | None,
        tool: str | None,
    ) -> None:
        if len(self.firing) >= MAX_FIRING:
            agent.overflowed("loop_pages")
            return
        if failed is not None:
            since, loops = self.down.get(failed, (agent.now, 0))
            self.down[failed] = since, loops + 1
            if len(self.down) > MAX_DOWN:
                del self.down[next(iter(self.down))]
                agent.overflowed("loop_pages")
        agent.publish.fire(
            "tool_loop",
            "repeats",
            key=call.run_id,
            severity="warning",
            expected=1,
            examples=[call.run_id],
            version=agent[Traffic].only_live(),
            tool=tool,
            **_finding(agent, call, log, what, count),
        )

    def on_page(self, agent: Agent, alert: Alert) -> None:
        if alert.state == "resolved" and alert.alert_id in self.quiet:
            self.quiet.remove(alert.alert_id)

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        if "tool_loop" in self._keys:
            self._resolve(agent, outcome.run_id, "run_ended", "has ended")
        if self.awaiting:
            self._learn(outcome)

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        self._learn(after)

    def _learn(self, outcome: Outcome) -> None:
        if outcome.success is not None and not outcome.assumed and self.awaiting.pop(outcome.run_id, False):
            self.verdicts.append(outcome.success)
            del self.verdicts[:-_MOST_VERDICTS]

    def on_closed(self, agent: Agent, run_id: str, log: CallLog) -> None:
        if "tool_loop" in self._keys:
            self._resolve(agent, run_id, "run_ended", "has ended" if log.ended else "is no longer heard from")

    def _resolve(self, agent: Agent, run_id: str, reason: Reason, what: str) -> None:
        if run_id in self.firing:
            agent.publish.resolve_key("tool_loop", run_id, reason, f"{agent.name}: run {run_id[:80]} {what}.")


def _stall(call: Call, tries: Tries) -> str:
    return _TOLD[tries.shape].format(
        tool=call.tool,
        count=tries.count,
        target=f" on {call.target[:80]}" if call.target else "",
        varied=" with changing arguments" if tries.varied else "",
    )


def _finding(agent: Agent, call: Call, log: CallLog, what: str, count: int) -> dict[str, Any]:
    error = call.error and (answer_of(call.error, call.target).line or call.error)[:_QUOTED]
    quoted = f', and the error "{error}"' if error else ""
    return {
        "summary": f"{agent.name}: run {call.run_id[:80]} is stuck: it {what}{quoted}.",
        "value": count,
        "count": log.calls,
        "error": error or None,
    }


def _is_polling(log: CallLog) -> bool:
    return log.calls - log.waited < log.cycle and log.calls - log.cycle_from < LONGEST_WAIT
