"""One lesson as it is stored: its evidence, from which its words and its confidence follow."""

import json
import re
from math import log2
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from trackrecord.processors.engine import rounded
from trackrecord.processors.insights.lessons.causes import (
    CAUSES,
    INSTALLED_ELSEWHERE,
    TIMEOUT,
    UNKNOWN,
    WRONG_RESULT,
    Cause,
)
from trackrecord.processors.insights.lessons.evidence import DOUBTFUL, context_of_an_ending, is_common
from trackrecord.processors.insights.lessons.reflector import Draft
from trackrecord.processors.insights.lessons.trial import Record, Trial
from trackrecord.processors.record.error_templates import template
from trackrecord.processors.record.tools import ToolRecord
from trackrecord.schemas.entries import DIGEST_BYTES, Outcome, digest
from trackrecord.schemas.lessons import Application, FailureClass, Lesson
from trackrecord.schemas.times import format_time
from trackrecord.schemas.wording import counted

WHAT_WORKED = "what_worked"
MAX_RUNS = 500
_PLAIN = re.compile(r"[\w.:/-]{1,80}")
_MAX_COUNTED = 12
_MAX_WORDINGS = 4
_MAX_TASKS = 32
_MAX_COMMANDS = 12
_COMMAND_START = 100
_AGREEING_SHARE = 0.75
_BROKEN_FROM_CALLS, _BROKEN_SHARE = 10, 0.8
_CLASSES: dict[str, FailureClass] = {
    "timeout": "performance",
    "incorrect_result": "logic",
    "exception": "implementation",
}
_WORKED = Cause(
    WHAT_WORKED,
    (),
    "It may be chance, or why the run succeeded.",
    (),
    "The run goes as the failed ones did.",
    0.4,
    "unknown",
)
_BY_CATEGORY = {
    cause.category: cause for cause in (*CAUSES, INSTALLED_ELSEWHERE, UNKNOWN, WRONG_RESULT, _WORKED)
}


def quoted(text: str) -> str:
    """Untrusted text, on one line and unable to close its quotes."""
    return json.dumps(text, ensure_ascii=False)


def named(name: str) -> str:
    """A tool or a domain: quoted, unless it is a plain name."""
    return name if _PLAIN.fullmatch(name) else quoted(name)


def _count(counts: dict[str, int], name: str) -> None:
    if name and (name in counts or len(counts) < _MAX_COUNTED):
        counts[name] = counts.get(name, 0) + 1


def _commonest(counts: dict[str, int], least: float = 0) -> list[str]:
    return [name for name in sorted(counts, key=lambda name: -counts[name]) if counts[name] >= least]


def _has_form(command: str, form: str) -> bool:
    return bool(form) and f" {form} " in f" {command} "


class KeptLesson(Struct, omit_defaults=True):
    id: str
    draft: Draft
    error: str = ""
    last: float = 0.0
    frequency: int = 0
    runs: int = 0
    keys: bytearray = bytearray()
    """A digest of each of its last runs."""
    examples: list[str] = []
    tools: dict[str, int] = {}
    after: dict[str, int] = {}
    """The tool of the call before."""
    statuses: dict[str, int] = {}
    domains: dict[str, int] = {}
    task_types: dict[str, int] = {}
    descriptions: list[str] = []
    ended: int = 0
    failed: int = 0
    """Its runs that got a verdict, and those that failed."""
    fixes: int = 0
    changed: dict[str, int] = {}
    between: dict[str, int] = {}
    """The tool of the call before the one that fixed it."""
    in_baseline: int = 0
    """How many runs had met this failure when the baseline was taken."""
    trial: Trial | None = None
    retired: bool = False
    needs: int = 0
    """The tasks in which it has yet to come. 0 once it has."""
    tasks: int = 0
    task_keys: bytearray = bytearray()
    """A digest of each of its last tasks."""
    wordings: dict[str, int] = {}
    """An error of each template, with that template's count."""
    varied: bool = False
    remedies: dict[str, int] = {}
    """What had changed when the same job then worked. `fixes` also has format 1's, which are unchecked."""
    undercounted: bool = False
    """Some of its failures were forgotten for lack of room, or counted under a call's lesson."""
    by_cause_line: bool = False
    """False for a lesson of format 1, whose draft may be made from another line."""
    commands: list[str] = []
    """The start of the last commands that failed so."""
    forms: dict[str, str] = {}
    """What a remedy put into the command."""
    seen_once: dict[str, bytes] = {}
    """The remedies that only one run has shown, and that run."""
    contexts: dict[str, int] = {}
    """Its failed calls, by what else their errors tell."""
    twin: str = ""
    """The lesson that is shown in its place."""
    compared_at: int = 0
    """Its runs when its twins were last looked for."""

    def may_be_withheld(self) -> bool:
        """One that is on trial is judged by that."""
        return self.by_cause_line and not self.trial

    def note_context(self, context: str) -> None:
        if context not in self.contexts and len(self.contexts) >= _MAX_COUNTED:
            context = DOUBTFUL
        self.contexts[context] = self.contexts.get(context, 0) + 1

    def is_in_doubt(self) -> bool:
        """Its line may not be the cause."""
        if not self.contexts or not self.may_be_withheld():
            return False
        agreeing = max((n for context, n in self.contexts.items() if context != DOUBTFUL), default=0)
        return agreeing < _AGREEING_SHARE * sum(self.contexts.values())

    def is_rare(self, outcomes: int) -> bool:
        may_go = self.may_be_withheld() and self.draft.category != WHAT_WORKED
        return may_go and not is_common(self.draft, self.runs, outcomes, shell=bool(self.commands))

    def has(self, run: bytes) -> bool:
        return self.keys.rfind(run) >= 0

    def add(self, tool: str, error: str, run: bytes, example: str, after: str) -> None:
        self.frequency += 1
        self._note_wording(error)
        if not tool and self.draft.category != WHAT_WORKED:
            self.note_context(context_of_an_ending(error))
        _count(self.tools, tool)
        _count(self.after, after)
        if self.has(run):
            return
        self.runs += 1
        self.keys += run
        del self.keys[: -MAX_RUNS * DIGEST_BYTES]
        if 0 < len(example) <= 200:
            self.examples = [example, *self.examples[:4]]

    def _note_wording(self, error: str) -> None:
        if self.draft.category == WHAT_WORKED:
            self.error = error
            return
        self.varied |= bool(self.error) and error != self.error
        same = (known for known in self.wordings if template(known) == template(error))
        wording = error if error in self.wordings else next(same, error)
        if wording not in self.wordings and len(self.wordings) >= _MAX_WORDINGS:
            del self.wordings[_commonest(self.wordings)[-1]]
        _count(self.wordings, wording)
        self.error = max(self.wordings, key=self.wordings.__getitem__, default=self.error)

    def place(self, outcome: Outcome) -> None:
        """Notes the kind of work and the verdict of a run that met this failure."""
        if not outcome.task_id:
            self.tasks += 1
        elif (task := digest(outcome.task_id)) not in self.task_keys:
            self.tasks += 1
            self.task_keys += task
            del self.task_keys[: -_MAX_TASKS * DIGEST_BYTES]
        self.ended += outcome.success is not None
        self.failed += outcome.success is False
        _count(self.statuses, _CLASSES.get(outcome.status, ""))
        _count(self.task_types, outcome.work[0])
        for domain in outcome.work[1:]:
            _count(self.domains, domain)
        if outcome.detail and (start := outcome.detail.description[:200]) and start not in self.descriptions:
            self.descriptions = [start, *self.descriptions[:2]]

    def amend(self, before: Outcome, after: Outcome) -> None:
        self.ended += before.success is None
        self.failed = max(0, self.failed + (after.success is False) - (before.success is False))

    def fixed(
        self, changed: list[str], between: str, remedy: str = "", form: str = "", run: bytes = b""
    ) -> None:
        if any(_has_form(command, form) for command in self.commands):
            return
        self.fixes += 1
        is_first = remedy not in self.remedies
        _count(self.remedies, remedy)
        if is_first and remedy in self.remedies:
            self.seen_once[remedy], self.forms[remedy] = run, form
        elif self.seen_once.get(remedy) != run:
            self.seen_once.pop(remedy, None)
        _count(self.between, between)
        for name in changed:
            _count(self.changed, name)

    def failed_as(self, command: str) -> None:
        """A form of the command that also fails so is no remedy."""
        start = command[:_COMMAND_START]
        self.commands = [start, *(each for each in self.commands if each != start)][:_MAX_COMMANDS]
        for remedy in [remedy for remedy, form in self.forms.items() if _has_form(command, form)]:
            del self.remedies[remedy], self.forms[remedy]
            self.seen_once.pop(remedy, None)

    def ways(self) -> list[str]:
        """The remedies to tell. What got only one of several runs past may have been chance."""
        return [way for way in _commonest(self.remedies) if self.runs == 1 or way not in self.seen_once]

    def record(self, verdicts: Record) -> Record:
        return replace(verdicts, recurrences=0 if self.draft.category == WHAT_WORKED else self.runs)

    def confidence(self, verdicts: Record) -> float:
        own = _BY_CATEGORY.get(self.draft.category, UNKNOWN).confidence
        # Repeats make it surer that this matters, but never as sure as knowing the cause.
        own += (0.95 - own) * 0.25 * (1 - 1 / max(1, self.runs) + bool(self.remedies and self.ways()))
        return own if self.trial is None else self.trial.moved(own, self.record(verdicts))

    def worth(self, verdicts: Record, now: float, half_life: float) -> float:
        """The logarithm of confidence × breadth × recency."""
        # Tries of one task are one piece of evidence.
        retries = max(0, self.ended - self.tasks) if self.by_cause_line else 0
        breadth = 1 + log2(max(1, self.runs - retries)) + 0.5 * log2(max(1, len(self.domains)))
        return log2(self.confidence(verdicts) * breadth) - max(0.0, now - self.last) / half_life

    def has_moved(self, published: dict[str, Any], verdicts: Record, move: float) -> bool:
        return bool(
            self.frequency >= 2 * published["frequency"]
            or abs(self.confidence(verdicts) - published["confidence"]) >= move
            or bool(self.remedies and self.ways()) != bool(published["fix"])
            or len(self.tools) > len(published["tools"])
            or len(self.domains) > len(published["domains"])
            or len(self.task_types) > len(published["task_types"])
        )

    def _fix(self) -> str | None:
        ways = [f"{way} ({counted(self.remedies[way], 'time')})" for way in self.ways()[:2]]
        after = "".join(
            f" A call of {tool} mostly came first."
            for tool in _commonest(self.between, self.fixes * 0.6)[:1]
            if self.by_cause_line
        )
        return f"Such a call then worked {', or '.join(ways)}.{after}" if ways else None

    def _what_happened(self, tools: list[str], records: dict[str, ToolRecord]) -> str:
        if self.draft.category == WHAT_WORKED:
            return f"{self.error} ({counted(self.runs, 'run')})."
        how = (
            f"with {'errors such as ' * self.varied}{quoted(self.error)}"
            if self.error
            else "with no error text"
        )
        # Another failure of its tools may hold this line beside the one that it was counted under.
        has_others = self.frequency < sum(records[tool].failed for tool in tools if tool in records)
        at_least = "at least " * (self.undercounted or has_others)
        if not tools:
            most = _commonest(self.domains, self.runs * 0.6)[:1]
            where = "".join(f", {self.domains[domain]:,} of them in {named(domain)}" for domain in most)
            status = "" if self.error else f" as {self.draft.category}"
            return f"{at_least.capitalize()}{counted(self.runs, 'run')} failed{status} {how}{where}."
        runs = f" in {counted(self.runs, 'run')}" if self.examples or self.ended else ""
        failed = f", of which {self.failed:,} failed" if self.ended else ""
        names = [*map(named, tools[:3]), *["other tools"] * (len(tools) > 3)]
        who = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        return f"{who} failed {how}: {at_least}{counted(self.frequency, 'time')}{runs}{failed}."

    def _calls_if_most_fail(self, records: dict[str, ToolRecord]) -> int:
        """The calls of its one tool, if nearly all of them failed so. Else 0."""
        record = records.get(self.draft.tool) if len(self.tools) == 1 else None
        if record is None or record.judged < _BROKEN_FROM_CALLS:
            return 0
        return record.judged if _BROKEN_SHARE * record.judged <= self.frequency <= record.failed else 0

    def described(self, verdicts: Record, records: dict[str, ToolRecord] | None = None) -> Lesson:
        cause, tools = _BY_CATEGORY.get(self.draft.category, UNKNOWN), _commonest(self.tools)
        name = quoted(self.draft.name) if self.draft.name else "it"

        def filled(text: str) -> str:
            tool = named(tools[0]) if len(tools) == 1 else "the tool" if tools else "the failing step"
            return text.format(tool=tool, name=name)

        before = _commonest(self.after, max(2, self.frequency * 0.6))[:1]
        after = [f"It mostly comes right after {named(tool)}." for tool in before if tool not in tools]
        sign = cause.early_sign and f"Watch for this: {cause.early_sign[0].lower()}{cause.early_sign[1:]}"
        applied = None
        if self.trial is not None and (given := self.trial.given).verdicts(verdicts)[1]:
            successes, n = given.verdicts(verdicts)
            other_successes, others = self.trial.others(self.record(verdicts)).verdicts(verdicts)
            applied = Application(
                runs=given.runs,
                success_rate=rounded(successes / n),
                other_runs_rate=rounded(other_successes / others) if others else None,
                recurrences=given.recurrences,
            )
        statuses, calls = _commonest(self.statuses), self._calls_if_most_fail(records or {})
        share = f" That is {self.frequency:,} of its {calls:,} calls." if calls else ""
        # Of a run that timed out, nothing tells which step took the time.
        advice = () if cause is TIMEOUT and not tools else cause.prevention
        return Lesson.model_validate(
            {
                "id": self.id,
                "failure_class": statuses[0] if statuses else cause.failure_class if tools else "unknown",
                "category": cause.category,
                "tools": tools,
                "template": self.draft.template,
                "error": "" if cause is _WORKED else self.error,
                "what_happened": self._what_happened(tools, records or {}) + share,
                "why": filled(cause.why),
                "prevention": [self.draft.template] if cause is _WORKED else [*map(filled, advice)],
                "early_sign": " ".join(filter(None, (sign, *after))),
                "fix": self._fix(),
                "changed_arguments": _commonest(self.changed) if self.ways() else [],
                "domains": _commonest(self.domains),
                "task_types": _commonest(self.task_types),
                "descriptions": list(self.descriptions),
                "frequency": self.frequency,
                "runs": self.runs,
                "examples": list(self.examples),
                "last_seen": format_time(self.last),
                "confidence": round(self.confidence(verdicts), 3),
                "applied": applied,
            }
        )
