"""Keeps an agent's evidence up to date. Its runs come from the run log; only their spending is kept here."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter

from msgspec import field
from msgspec.structs import replace

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.insights.improvements import debt, standards
from trackrecord.processors.insights.improvements.evidence import (
    MAX_TEXT,
    Evidence,
    Failed,
    RunEvidence,
    Spending,
    judged_only,
    short,
)
from trackrecord.processors.insights.improvements.logged_runs import (
    LoggedRuns,
    amend,
    oldest_number,
    stored_form,
)
from trackrecord.processors.insights.improvements.packed import PackedList
from trackrecord.processors.insights.patterns.keys import DAY
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.error_templates import teaches_nothing, template
from trackrecord.processors.record.run_facts import MAX_TOOL_LENGTH
from trackrecord.processors.record.run_log import MAX_PRACTICES
from trackrecord.processors.record.runs import Runs
from trackrecord.schemas.entries import Call, Outcome
from trackrecord.schemas.improvement_rules import ImprovementRules

MAX_OPEN_RUNS = 500
MAX_ERRORS_A_RUN = 8
_order = attrgetter("time", "number")


class EvidenceKeeper(Processor):
    stored: Evidence = field(default_factory=Evidence, name="evidence")
    """Of the runs, it has only those that the run log no longer holds, as after a long backfill."""
    logged: PackedList = field(default_factory=PackedList)
    """The number and the spending of each of the other runs."""
    open_runs: dict[str, Spending] = {}
    """The calls of runs whose outcome has not come."""

    def on_load(self, agent: Agent) -> None:
        self._log, self._calls = agent[Runs], agent[CallLogs].open

    @cached_property
    def _logged(self) -> LoggedRuns:
        return LoggedRuns(self.logged, self._log)

    def _runs(self) -> list[RunEvidence]:
        runs = self._logged.unpacked()
        return sorted(self.stored.runs + runs, key=_order) if self.stored.runs else runs

    @property
    def evidence(self) -> Evidence:
        runs = self._runs()
        return replace(self.stored, runs=judged_only(runs) if self._log.is_sampled else runs)

    def _qualities(self) -> list[float | None]:
        return [run.quality for run in self._runs()] if self.stored.runs else self._logged.qualities

    def _has_evidence(self) -> bool:
        return bool(self.logged.sizes) or not self.stored.is_empty()

    def _age(self, now: float, rules: ImprovementRules) -> None:
        if (aged := self.stored.as_of(now, rules)) is not self.stored:
            while self.logged.sizes and self._logged.oldest_time() < aged.since:
                self._logged.drop_first()
            self.stored = aged

    def _drop_oldest(self) -> None:
        evicted = self.stored.runs
        if evicted and not (self.logged.sizes and _order(self._logged.row(0)) < _order(evicted[0])):
            del evicted[0]
        else:
            self._logged.drop_first()

    def _take(self, agent: Agent, outcome: Outcome) -> bool:
        """False if the run is too old to be evidence."""
        rules = agent.rules.improvements
        if agent.now >= self.stored.since + rules.days * DAY:
            self._age(agent.now, rules)
        spending = self.open_runs.pop(short(outcome.run_id), None) if self.open_runs else None
        if outcome.time < self.stored.since:
            return False
        if (detail := outcome.detail) is not None:
            if len(detail.practices) > MAX_PRACTICES:
                agent.overflowed("practices")
            if detail.scores or detail.measures or detail.practices or detail.no_practices:
                standards.record(self.stored, outcome, detail, rules, agent.overflowed)
            if detail.findings:
                debt.record(self.stored, outcome, detail, agent.overflowed)
        self._logged.add(agent.run_number, self._log.open[-1].outcome, spending, rules.runs)
        while len(self.logged.sizes) + len(self.stored.runs) > rules.runs:
            self._drop_oldest()
        return True

    def _amend(self, number: int, after: Outcome) -> bool:
        """False if the run is not in the evidence."""
        for run in self.stored.runs:
            if run.number == number:
                amend(run, after)
                return True
        return self._logged.amend(number, after)

    def on_evict(self, agent: Agent, first: int) -> None:
        if oldest_number(self.logged) < first:
            runs = self._logged.unpacked()
            evicted = [run for run in runs if run.number < first]
            self.stored.runs = sorted(self.stored.runs + evicted, key=_order)
            self.logged = stored_form(run for run in runs if run.number >= first)
            del self._logged

    def _spend(self, agent: Agent, run_id: str, change: Callable[..., None], *arguments: object) -> None:
        """Calls `change` with the run's spending, wherever that is kept."""
        run_id = short(run_id)
        if (spending := self.open_runs.get(run_id)) is not None:
            change(spending, *arguments)
        elif (place := self._logged.place_of_id(run_id)) is not None:
            number, spending = self._logged.spent(place)
            change(spending := spending or Spending(), *arguments)
            self._logged.put_spent(place, number, spending)
        elif self.stored.runs and (evicted := [run for run in self.stored.runs if run.run_id == run_id]):
            evicted[-1].spending = evicted[-1].spending or Spending()
            change(evicted[-1].spending, *arguments)
        else:
            change(self._open(agent, run_id), *arguments)

    def _open(self, agent: Agent, run_id: str) -> Spending:
        spending = self.open_runs[run_id] = Spending()
        if len(self.open_runs) > MAX_OPEN_RUNS and self.open_runs.pop(next(iter(self.open_runs))).wasted:
            agent.overflowed("wasteful_runs")
        return spending

    def on_call(self, agent: Agent, call: Call) -> None:
        if (spending := self.open_runs.get(run_id := call.run_id)) is not None:
            _add_call(spending, agent, call)
        elif not run_id:
            return
        elif (
            (log := self._calls.get(run_id))
            and log.calls == 1
            and not (log.ended or call.continues or len(run_id) > MAX_TEXT)
        ):
            # The run log has just been searched for it.
            _add_call(self._open(agent, run_id), agent, call)
        else:
            self._spend(agent, run_id, _add_call, agent, call)


def _add_call(spending: Spending, agent: Agent, call: Call) -> None:
    spending.calls += 1
    if call.tokens:
        spending.tokens += call.tokens
    if (
        call.ok is False
        and call.error
        and not teaches_nothing(call, agent.rules.calls)
        and (error := template(call.error))
    ):
        errors = spending.errors
        if error not in errors and len(errors) >= MAX_ERRORS_A_RUN:
            del errors[min(errors, key=lambda each: errors[each].calls)]
            agent.overflowed("run_errors")
        errors.setdefault(error, Failed(call.tool[:MAX_TOOL_LENGTH])).calls += 1
