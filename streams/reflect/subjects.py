"""What the output topics hold that is worth a reading, and the readings that they hold already."""

from collections import defaultdict
from typing import Any, NamedTuple

from pydantic import ValidationError

from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.processors.record.contrasts.wording import described
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.lessons import Lesson
from trackrecord.schemas.llm_analysis import About, Basis, Reading
from trackrecord.schemas.outputs import Alert, PatternUpdate
from trackrecord.schemas.patterns import Pattern
from trackrecord.schemas.reflect_settings import ReflectSettings

MAX_RESOLVED = 10_000
_CONTRASTS = 5
_RELATED = 3
_MODELS: dict[str, type[Lesson | Pattern | Reading]] = {
    "lesson": Lesson,
    "strength": Pattern,
    "weakness": Pattern,
    "reading": Reading,
}
# Named one by one, so that a new field leaves this machine only on purpose.
_LESSON_FACTS = (
    *("what_happened", "category", "tools", "why", "prevention", "fix", "early_sign"),
    *("domains", "task_types", "descriptions"),
)
_PATTERN_FACTS = ("conditions", "frequency", "success_rate", "other_work_rate", "distinctive", "trend")
_ALERT_FACTS = (
    *("summary", "metric", "value", "expected", "version", "baseline"),
    *("domain", "dimensions", "tool", "error"),
)


class Subject(NamedTuple):
    id: str
    """The `pattern_id` or the `alert_id`."""
    event_id: str
    """Of its latest update."""
    agent: str
    about: About
    basis: Basis
    facts: dict[str, Any]
    related: list[str]
    """The agent's commonest other failures."""
    contrasts: list[str] | None = None
    """What sets the failed runs apart, a sentence each; None if that is not known."""
    source: Lesson | Pattern | Alert | None = None

    def has_outgrown(self, basis: Basis, growth: float) -> bool:
        """Whether it is worth reading again. An alert never is: it has no evidence that grows."""
        now = self.basis
        return now.evidence >= growth * max(1, basis.evidence) or (now.fixed and not basis.fixed)


def _facts(source: Lesson | Pattern | Alert, names: tuple[str, ...]) -> dict[str, Any]:
    fields = source.model_dump(include=set(names))
    given = {name: fields[name] for name in names if fields[name] not in (None, [], {}, "")}
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in given.items()}


def worded(contrasts: list[Contrast]) -> list[str]:
    """With the errors that go with each, which say more of a cause than a tool or a length does."""
    sentences = []
    for contrast in contrasts[:_CONTRASTS]:
        errors = [described(trait) for trait in contrast.goes_with if trait.startswith("error:")][:2]
        sentences.append(contrast.summary + f" It goes with {' and '.join(errors)}." * bool(errors))
    return sentences


class Known(NamedTuple):
    event_id: str
    revision: int
    agent: str
    pattern: Lesson | Pattern | Reading | None
    """None once it has retired."""


class Subjects:
    """Records may repeat, or be strays. It holds no more than the compacted topic and the firing alerts."""

    def __init__(self, settings: ReflectSettings) -> None:
        self._settings = settings
        self._patterns: dict[str, Known] = {}
        self._firing: dict[str, Alert] = {}
        self._resolved = RecentIds(MAX_RESOLVED)
        self._live: list[tuple[Subject, bool]] | None = None

    def take_pattern(self, key: bytes | None, value: bytes | None) -> None:
        if value is None:
            self._patterns.pop((key or b"").decode(errors="replace"), None)
            self._live = None
            return
        try:
            update = PatternUpdate.model_validate_json(value)
            if update.kind not in _MODELS:
                return
            live = update.change != "retired"
            pattern = _MODELS[update.kind].model_validate(update.pattern) if live else None
        except ValidationError:
            return
        known = self._patterns.get(update.pattern_id)
        if known is None or known.revision < update.revision:
            self._patterns[update.pattern_id] = Known(update.id, update.revision, update.agent, pattern)
            self._live = None

    def take_alert(self, key: bytes | None, value: bytes | None) -> None:
        # Nearly all are signals, and not worth parsing.
        if value is None or b'"critical"' not in value:
            return
        try:
            alert = Alert.model_validate_json(value)
        except ValidationError:
            return
        # A command is about one agent, so a reading of a fleet incident could not be recorded.
        if alert.severity != "critical" or alert.kind == "fleet_incident":
            return
        self._live = None
        if alert.state == "resolved":
            self._firing.pop(alert.alert_id, None)
            self._resolved.add(alert.alert_id)
        elif alert.alert_id not in self._resolved:
            self._firing[alert.alert_id] = alert

    def exists(self, subject_id: str) -> bool:
        """A retired pattern exists until its tombstone, since it may come back."""
        return subject_id in self._patterns or subject_id in self._firing

    def readings(self) -> dict[str, Reading]:
        """By subject."""
        patterns = (known.pattern for known in self._patterns.values())
        return {each.subject_id: each for each in patterns if isinstance(each, Reading)}

    def live(self) -> list[tuple[Subject, bool]]:
        """Each with whether it qualifies for a reading. Alerts, then lessons by runs, then patterns."""
        if self._live is None:
            self._live = self._ranked()
        return self._live

    def _ranked(self) -> list[tuple[Subject, bool]]:
        settings, known = self._settings, sorted(self._patterns.items())
        lessons = [(key, k, k.pattern) for key, k in known if isinstance(k.pattern, Lesson)]
        lessons.sort(key=lambda each: -each[2].runs)
        patterns = [(key, k, k.pattern) for key, k in known if isinstance(k.pattern, Pattern)]
        patterns.sort(key=lambda each: each[2].rank)
        commonest: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for key, k, lesson in lessons:
            if lesson.category != "what_worked" and len(commonest[k.agent]) <= _RELATED:
                commonest[k.agent].append((key, lesson.what_happened))

        def related(agent: str, subject_id: str) -> list[str]:
            return [said for key, said in commonest[agent] if key != subject_id][:_RELATED]

        found = []
        for key, alert in self._firing.items():
            facts = _facts(alert, _ALERT_FACTS)
            subject = Subject(key, alert.id, alert.agent, "page", Basis(), facts, related(alert.agent, key))
            found.append((subject._replace(contrasts=worded(alert.contrasts) or None, source=alert), True))
        for key, k, lesson in lessons:
            basis, facts = Basis(evidence=lesson.runs, fixed=bool(lesson.fix)), _facts(lesson, _LESSON_FACTS)
            subject = Subject(key, k.event_id, k.agent, "lesson", basis, facts, related(k.agent, key))
            found.append((subject._replace(source=lesson), lesson.confidence < settings.below_confidence))
        places: defaultdict[str, int] = defaultdict(int)
        for key, k, pattern in patterns:
            matters = pattern.actionable or (pattern.kind == "weakness" and pattern.stands_out)
            places[k.agent] += matters
            basis, facts = Basis(evidence=pattern.frequency), _facts(pattern, _PATTERN_FACTS)
            failures = related(k.agent, key) if pattern.kind == "weakness" else []
            subject = Subject(key, k.event_id, k.agent, pattern.kind, basis, facts, failures)
            is_top = matters and places[k.agent] <= settings.top_patterns
            found.append((subject._replace(source=pattern), is_top))
        return found
