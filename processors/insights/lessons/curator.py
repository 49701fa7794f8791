"""Keeps an agent's lessons: merges each failure into the one that is like it, and publishes what has changed.

An error waits, unshown, until it has come in several tasks. So errors that never repeat change nothing,
however many they are. Only an agent too new for anything to have recurred shows them at once.
"""

from functools import partial
from itertools import chain, islice
from typing import ClassVar

from msgspec import field

from trackrecord.processors.engine import Agent, Processor
from trackrecord.processors.engine.call_log import CallLog
from trackrecord.processors.insights.lessons.causes import INSTALLED_ELSEWHERE
from trackrecord.processors.insights.lessons.evidence import (
    BAR_RISES_UNTIL,
    context_of,
    has_recurred,
    with_each_missing,
)
from trackrecord.processors.insights.lessons.fixes import Unfixed as Unfixed
from trackrecord.processors.insights.lessons.fixes import follow
from trackrecord.processors.insights.lessons.kept import WHAT_WORKED, KeptLesson
from trackrecord.processors.insights.lessons.open_runs import OpenRun as OpenRun
from trackrecord.processors.insights.lessons.reflector import (
    Draft,
    is_telling,
    reflect,
    reflect_on,
    similarity,
    tasks_needed,
)
from trackrecord.processors.insights.lessons.runners import as_a_command, runs_code
from trackrecord.processors.insights.lessons.trial import Record, Trial
from trackrecord.processors.insights.lessons.twins import is_outdone
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.calls.call_logs import CallLogs
from trackrecord.processors.record.calls.roles import role_of
from trackrecord.processors.record.error_templates import teaches_nothing
from trackrecord.processors.record.measures import SUCCESS
from trackrecord.processors.record.profiles import size
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tools import Tools
from trackrecord.processors.stats.exact import exceeds
from trackrecord.schemas.entries import Call, Outcome, digest
from trackrecord.schemas.lessons import ID_LENGTH, Lesson

MAX_CANDIDATES = 500
MAX_WAITING = 100
MAX_LESSONS_A_RUN = 20
_NEW_FOR_OUTCOMES = 10
_NEW_FOR_CALLS = 200
_OLDEST = 8
_RARE_LOOK_EVERY = 10
_BASELINE_LOOK_EVERY = 25


def run_key(run_id: str, number: int) -> bytes:
    return digest(run_id or f"\0{number}")


class Curator(Processor):
    name: ClassVar[str] = "lessons"
    needs = (Baselines, CallLogs, Runs, Tools)

    entries: dict[str, KeptLesson] = {}
    candidates: dict[bytes, tuple[int, bytes]] = {}
    """Errors that lost their place in `waiting`: in how many runs each came, and the last of them."""
    open: dict[str, OpenRun] = {}
    verdicts: Record = field(default_factory=Record)
    baseline_outcomes: int = 0
    """The agent's outcomes up to when the baseline was taken."""
    baseline_size: int = 0
    waiting: dict[str, KeptLesson] = {}
    """Not shown: they lack the evidence, or are worth less than all of a full list. The stalest is first."""
    is_new: bool = True
    has_tasks: bool = False

    def lessons(self, agent: Agent, now: float) -> list[Lesson]:
        """The most valuable first."""
        live = [entry for entry in self.entries.values() if not entry.retired]
        live.sort(key=lambda entry: -entry.worth(self.verdicts, now, agent.rules.lessons.half_life))
        return [entry.described(self.verdicts, agent[Tools].records) for entry in live]

    def on_call(self, agent: Agent, call: Call) -> None:
        if not call.run_id and call.ok is False:
            self._publish(agent, self._failure(agent, call, run_key("", -agent[CallLogs].calls), ""))

    def on_step(self, agent: Agent, call: Call, log: CallLog) -> None:
        if (run := self.open.get(call.run_id)) is not None and run.unfixed:
            step = as_a_command(call, last) if (last := log.steps[-1]).role == "other" else last
            for failed, fix in follow(run.unfixed, call, step):
                if (entry := self._find(failed.lesson)) is not None:
                    entry.fixed(fix.arguments, fix.after, fix.words, fix.form, run_key(call.run_id, 0))
                    self._publish(agent, entry)
        if call.ok and "install " in call.target and log.steps[-1].role == "shell":
            self.open.setdefault(call.run_id, OpenRun()).note_install(call.target)
        if call.ok is False:
            after = log.steps[-2].tool if len(log.steps) > 1 else ""
            for each in with_each_missing(call):
                if (entry := self._failure(agent, each, run_key(call.run_id, 0), after)) is not None:
                    self._follow(agent, each, entry, log)
                    self._publish(agent, entry)

    def _failure(self, agent: Agent, call: Call, run: bytes, after: str) -> KeptLesson | None:
        shell = runs_code(call, role_of(call.tool, rules := agent.rules.calls))
        if teaches_nothing(call, rules, shell=shell) or not (
            reflected := reflect(call.tool, call.error, "", shell)
        ):
            return None
        draft, line = reflected
        if (under_way := self.open.get(call.run_id)) and under_way.has_installed(draft):
            draft = Draft(INSTALLED_ELSEWHERE.category, draft.tool, "", draft.template, True)
        entry = self._entry(agent, draft, shell=shell)
        entry.note_context(context_of(call.error, draft.category, shell))
        entry.add(call.tool, line, run, call.run_id, after)
        if shell and not call.hidden:
            entry.failed_as(call.target)
        return entry

    def _find(self, lesson: str) -> KeptLesson | None:
        return self.entries.get(lesson) or self.waiting.get(lesson)

    def _follow(self, agent: Agent, call: Call, entry: KeptLesson, log: CallLog) -> None:
        run = self.open.setdefault(call.run_id, OpenRun())
        run.unfixed[entry.id] = Unfixed.of(entry, call, as_a_command(call, log.steps[-1]))
        if entry.id in run.lessons:
            return
        if len(run.lessons) >= MAX_LESSONS_A_RUN:
            agent.overflowed("run_details")
        else:
            run.lessons.append(entry.id)
            if log.ended and (outcome := agent[Runs].find(call.run_id)) is not None:
                run.placed = True
                entry.place(outcome)

    def on_closed(self, agent: Agent, run_id: str, log: CallLog) -> None:
        self.open.pop(run_id, None)

    def on_outcome(self, agent: Agent, outcome: Outcome) -> None:
        touched: list[KeptLesson] = []
        if outcome.task_id:
            self.has_tasks = True
        if self.open and (run := self.open.get(outcome.run_id)) is not None and not run.placed:
            run.placed = True
            touched = [*filter(None, map(self._find, run.lessons))]
            for entry in touched:
                entry.place(outcome)
                self._publish(agent, entry)
        if outcome.success is False and (reflected := reflect_on(outcome)):
            draft = reflected[0]
            # A run that ends with its last call's error has taught that already.
            if any((e.draft.category, e.draft.template) == (draft.category, draft.template) for e in touched):
                self._entry(agent, draft).undercounted = True
            else:
                log = agent[CallLogs].open.get(outcome.run_id)
                self.learn(agent, *reflected, outcome, log.steps[-1].tool if log else "")
        if self.is_new:
            self._come_of_age(agent)
        elif (outcomes := agent.standing.outcomes) <= BAR_RISES_UNTIL and not outcomes % _RARE_LOOK_EVERY:
            for entry in [each for each in self.entries.values() if each.is_rare(outcomes)]:
                self._drop(agent, entry)
        if not agent.standing.outcomes % _BASELINE_LOOK_EVERY:
            baseline = agent[Baselines].current
            if baseline and baseline.filling and size(baseline.profile, SUCCESS) > self.baseline_size:
                self.on_baseline(agent)

    def on_baseline(self, agent: Agent) -> None:
        baseline = agent[Baselines].current
        self.baseline_size = size(baseline.profile, SUCCESS) if baseline else 0
        self.baseline_outcomes = agent.standing.outcomes
        for entry in chain(self.entries.values(), self.waiting.values()):
            entry.in_baseline = entry.runs

    def on_settled(self, agent: Agent, outcome: Outcome) -> None:
        # A first verdict on an assumed success amends a run that is counted already.
        if outcome.success is None or outcome.end_counted:
            return
        if outcome.sampled:
            self.verdicts.sampled = agent[Runs].is_sampled
        applied = outcome.detail and outcome.detail.lessons_applied
        entries = self._given(outcome) if applied else []
        if applied and len(entries) < len(applied):
            agent.overflowed("unknown_lessons_applied")
        for entry in entries:
            recurred = entry.draft.category != WHAT_WORKED and entry.has(
                run_key(outcome.run_id, agent.run_number)
            )
            if entry.trial is None:
                entry.trial = Trial(entry.record(self.verdicts).less(Record(0, 0, recurred)))
            entry.trial.given.runs += 1
            entry.trial.given.add(outcome)
            entry.trial.given.recurrences += recurred
            # A lesson that works is no longer seen to fail, and must not fade for that.
            entry.last = max(entry.last, outcome.time)
        self.verdicts.runs += 1
        self.verdicts.add(outcome)
        if entries:
            self._judge(agent, entries)

    def _given(self, outcome: Outcome) -> list[KeptLesson]:
        ids = outcome.detail.lessons_applied if outcome.detail else ()
        return [*filter(None, map(self._find, dict.fromkeys(each[:ID_LENGTH] for each in ids)))]

    def _judge(self, agent: Agent, entries: list[KeptLesson]) -> None:
        least_gain = agent.rules.lessons.least_gain
        for entry in entries:
            if entry.trial and entry.trial.has_failed(entry.record(self.verdicts), least_gain):
                entry.retired = True
                agent.publish.retire_pattern("lesson", entry.draft.subject)
            self._publish(agent, entry)

    def on_amended(self, agent: Agent, before: Outcome, after: Outcome, settled: bool) -> None:
        if (before.success, before.assumed) == (after.success, after.assumed):
            return
        self.verdicts.sampled = agent[Runs].is_sampled
        key = run_key(after.run_id, agent.run_number)
        for entry in chain(self.entries.values(), self.waiting.values()):
            if entry.has(key):
                entry.amend(before, after)
        # A first verdict, or one that comes in the wait, is counted when the run settles.
        if settled and before.success is not None:
            given = self._given(after)
            for record in (self.verdicts, *(entry.trial.given for entry in given if entry.trial)):
                record.add(after)
                record.add(before, -1)
            self._judge(agent, given)

    on_late = on_settled
    on_history = on_settled

    def _entry(self, agent: Agent, draft: Draft, *, shell: bool = False) -> KeptLesson:
        """The lesson that is like this draft, or a new one."""
        if self.is_new:
            self._come_of_age(agent)
        lesson = agent.publish.pattern_id("lesson", draft.subject)[:ID_LENGTH]
        entry = self._find(lesson) or self._like(agent, draft, shell)
        if entry is None:
            entry = KeptLesson(lesson, draft, needs=tasks_needed(draft, shell=shell), by_cause_line=True)
            entry.undercounted = digest(draft.subject) in self.candidates
        if entry.id not in self.entries:
            self._wait(agent, entry)
        entry.last = max(entry.last, agent.now)
        return entry

    def _like(self, agent: Agent, draft: Draft, shell: bool) -> KeptLesson | None:
        if draft.category == WHAT_WORKED:
            return None
        for old in self.entries.values():
            if not old.by_cause_line and old.draft.tool == draft.tool:
                today = reflect(draft.tool, old.error, "", shell)
                if today and today[0].subject == draft.subject:
                    return old
        if shell and draft.category == "unknown":
            return None  # Only the very same line is counted with it.
        found, best = None, agent.rules.lessons.similarity
        for other in chain(self.entries.values(), self.waiting.values()) if is_telling(draft) else ():
            if exceeds(alike := similarity(draft, other.draft), best):
                found, best = other, alike
        return found

    def _wait(self, agent: Agent, entry: KeptLesson) -> None:
        self.waiting.pop(entry.id, None)
        if len(self.waiting) >= MAX_WAITING:
            agent.overflowed("lessons")
            lost = self.waiting.pop(min(islice(self.waiting.values(), _OLDEST), key=self._promise).id)
            key = digest(lost.draft.subject)
            self.candidates[key] = (self.candidates.pop(key, (0,))[0] + lost.runs, b"")
            if len(self.candidates) > MAX_CANDIDATES:
                del self.candidates[next(iter(self.candidates))]
        self.waiting[entry.id] = entry

    def _promise(self, entry: KeptLesson) -> int:
        """An error that comes back is kept longer each time, so that it gets through a flood of others."""
        return entry.runs + self.candidates.get(digest(entry.draft.subject), (0,))[0] - entry.needs

    def _come_of_age(self, agent: Agent) -> None:
        if agent.standing.outcomes >= _NEW_FOR_OUTCOMES or agent[CallLogs].calls >= _NEW_FOR_CALLS:
            self.is_new = False
            for entry in [e for e in self.entries.values() if (e.needs and not e.trial) or e.is_in_doubt()]:
                self._drop(agent, entry)

    def _is_shown(self, agent: Agent, entry: KeptLesson) -> bool:
        """Gives it a place in the list if it has earned one."""
        tasks, outcomes = entry.tasks if self.has_tasks else entry.runs, agent.standing.outcomes
        if entry.needs and has_recurred(entry.draft, entry.needs, tasks, entry.runs, outcomes):
            entry.needs = 0
        if entry.needs and not self.is_new and entry.id not in self.entries:
            return False
        is_weak = (entry.id not in self.entries and entry.is_rare(outcomes)) or entry.is_in_doubt()
        drop = partial(self._drop, agent)
        if not self.is_new and (is_weak or is_outdone(entry, self.entries, outcomes, drop)):
            if entry.id in self.entries:
                self._drop(agent, entry)
            return False
        if entry.id not in self.waiting:
            return entry.id in self.entries
        least = self._least(agent) if len(self.entries) >= agent.rules.lessons.most else None
        if least is not None and (entry.needs or self._worth(agent, entry) <= self._worth(agent, least)):
            return False
        self.entries[entry.id] = self.waiting.pop(entry.id)
        if least is not None:
            agent.overflowed("lessons")
            self._drop(agent, least)
        return True

    def _worth(self, agent: Agent, entry: KeptLesson) -> float:
        return entry.worth(self.verdicts, agent.now, agent.rules.lessons.half_life)

    def _least(self, agent: Agent) -> KeptLesson:
        return min(self.entries.values(), key=partial(self._worth, agent))

    def _drop(self, agent: Agent, entry: KeptLesson) -> None:
        self._wait(agent, self.entries.pop(entry.id))
        agent.publish.retire_pattern("lesson", entry.draft.subject)

    def on_rules(self, agent: Agent) -> None:
        while len(self.entries) > agent.rules.lessons.most:
            self._drop(agent, self._least(agent))

    def on_retire(self, agent: Agent) -> None:
        self.open.clear()

    def on_return(self, agent: Agent) -> None:
        for entry in self.entries.values():
            self._publish(agent, entry)

    def learn(self, agent: Agent, draft: Draft, text: str, outcome: Outcome, after: str = "") -> None:
        """A lesson from the outcome being folded."""
        entry = self._entry(agent, draft)
        entry.add(
            "", text, run_key(outcome.run_id, agent.run_number), outcome.run_id or outcome.task_id, after
        )
        entry.place(outcome)
        self._publish(agent, entry)

    def _publish(self, agent: Agent, entry: KeptLesson | None) -> None:
        if entry is None or entry.retired or not self._is_shown(agent, entry) or agent.standing.retired:
            return
        before = agent.publish.live("lesson", entry.draft.subject)
        if before is not None and not entry.has_moved(before, self.verdicts, agent.rules.patterns.move):
            return
        lesson = entry.described(self.verdicts, agent[Tools].records).model_dump()
        if before is not None:
            lesson["delta"] = [
                name for name in lesson if name != "delta" and lesson[name] != before.get(name)
            ]
        agent.publish.pattern("lesson", entry.draft.subject, lesson)
