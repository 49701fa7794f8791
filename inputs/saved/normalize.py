"""One file's records, with their own names and their own way of writing values, as strict events."""

from typing import Any, NamedTuple

from trackrecord.inputs.checking import BadRecordError
from trackrecord.inputs.dimensions import inside, warnings_about
from trackrecord.inputs.saved import dates, salvage, scores, values, verdicts
from trackrecord.inputs.saved.names import (
    ALSO_RUN_IDS,
    EXACT,
    FIELDS,
    GROUPS,
    MAPPED,
    PARTS,
    Names,
    our_name,
    spelling,
)
from trackrecord.inputs.saved.survey import Options, Survey
from trackrecord.inputs.saved.values import NOTHING, AmbiguousError
from trackrecord.inputs.translation import Fields, implied_type
from trackrecord.inputs.untyped import structured
from trackrecord.schemas import dimensions
from trackrecord.schemas.events import MAX_ITEMS

_NUMBERS = frozenset(
    {"complexity", "duration_s", "estimated_duration_s", "tokens", "cost_usd", "quality", "iterations"}
    | {"number", "predicted_gain", "duration_ms", "estimated_duration_ms", "input_tokens", "output_tokens"}
)
_LISTS = frozenset({"domains", "tags", "practices", "lessons_applied"})
_LABELS = frozenset(
    {"agent", "previous_agent", "tool", "task_type", "model_version", "prompt_version", "system_version"}
    | {"plugin", "phase"}
)
_IDS = frozenset({"id", "run_id", "session_id"})
_TEXTS = frozenset({"agent", "tool", "description", "error", "target", "iteration_reason", "note"})
_STRUCTURES = frozenset({"findings", "baseline", "reading", "dimensions", *GROUPS})
_ANY_VALUE = _STRUCTURES | _LISTS | {"args", "result"}
_QUOTED = frozenset({"args", "result", "error", "description"})
"""What an agent was given or got back, which may well be `#REF!`."""
_TIMES = frozenset({"time", "date", "since"})
_NULLS = frozenset({"NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NA", "NaN", "nan", "None", "<NA>"})
_BECOMES = {
    "date": "time",
    "duration_ms": "duration_s",
    "estimated_duration_ms": "estimated_duration_s",
    "input_tokens": "tokens",
    "output_tokens": "tokens",
    "passed": "success",
    "completed": "success",
    "failed": "success",
    "outcome": "status",
}
_MAX_PLANS = 1_000


class Plan(NamedTuple):
    """How keys map to fields, worked out once for all records with the same keys."""

    steps: list[tuple[str, str, int]]
    """Key, field and rank, lowest rank first: the first key with a value fills the field."""
    plain: bool
    """True if no key needs renaming: each is exactly a field's name, or is ignored."""
    ignored: tuple[str, ...] = ()
    picked: tuple[tuple[str, str, str], ...] = ()
    """For `--dimension`: its name, the key, and the path inside that key's value, if any."""


class Normalizer:
    def __init__(self, options: Options, names: Names, survey: Survey) -> None:
        self._agent = options.agent
        self._dimensions = options.dimensions
        self._names = names
        self._survey = survey
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._keywords: dict[str, tuple[str, str]] = {}
        self._labels: dict[str, tuple[str, str]] = {}
        for theirs, ours in options.renamed:
            # `success` is a value as well as a field.
            if ours and (ours == "success" or not our_name(ours)):
                is_keyword = any(values.keyword(field, ours) for field in values.KEYWORDS)
                (self._keywords if is_keyword else self._labels)[values.folded(theirs)] = (theirs, ours)
        self.maps = bool(options.renamed)
        self.order = options.dates
        self.mark = options.decimal
        self.doubts_points = False
        """Whether the point in 1.234 might be a thousands separator in this file."""
        self.points_are_usual = True
        """Whether to read that point as a decimal mark if no other number in the file settles it."""
        self.table = False
        self.translated = False
        """Whether the records come from a reader, whose names are not the file's and go unreported."""
        self.has_times = False
        """Whether a record of this file has had a time that could be read."""
        self.lost: list[BadRecordError] = []
        """The bad optional values that the last record was mended without."""

    def plan(self, record: Fields) -> Plan:
        keys = tuple(record)
        if (plan := self._plans.get(keys)) is None:
            if len(self._plans) >= _MAX_PLANS or len(keys) > 4 * MAX_ITEMS:
                self._plans.clear()
            plan = self._plans[keys] = self._planned(keys)
        return plan

    def _planned(self, keys: tuple[str, ...]) -> Plan:
        meanings = {key: self._names.meaning(key) for key in keys}
        steps = [(key, meaning.field, meaning.rank) for key, meaning in meanings.items() if meaning]
        picked = tuple(
            (name, key, column[len(key) + 1 :] if column.startswith(f"{key}.") else "")
            for name, column in self._dimensions
            for key in keys
            if (spelling(key) or key) == (spelling(column) or column) or column.startswith(f"{key}.")
        )
        ignored = tuple(key for key, meaning in meanings.items() if meaning is None)
        for key in ignored:
            if not self.translated and all(key != source for _, source, _ in picked):
                self._survey.ignore(key)
        plain = all(rank == EXACT and field in FIELDS for _, field, rank in steps)
        steps += [
            (key, "run_id", ALSO_RUN_IDS[spelling(key)])
            for key, field, rank in steps
            if field == "session_id" and rank != MAPPED and spelling(key) in ALSO_RUN_IDS
            if not self.translated
        ]
        return Plan(sorted(steps, key=lambda step: step[2]), plain and not self.maps, ignored, picked)

    def suggest_dimensions(self, record: Fields) -> None:
        taken = {(key, path) for _, key, path in self.plan(record).picked}
        for key in self.plan(record).ignored:
            inner = structured(record[key])
            for path in inner if isinstance(inner, dict) else [""]:
                if (key, path) not in taken:
                    self._survey.suggest(f"{key}.{path}" if path else key)

    def learn(self, record: Fields) -> None:
        """Looks for a date or a number that shows how the file writes them."""
        for key, field, _ in self.plan(record).steps:
            if isinstance(text := record[key], str):
                if field in _TIMES:
                    self.order = self.order or dates.order_shown(text)
                elif field in _NUMBERS or _is_score(field):
                    self.mark = self.mark or values.mark_shown(text)

    def mend(self, record: Fields) -> Fields:
        """The record as a strict event, not yet validated. Raises `BadRecordError` or `AmbiguousError`."""
        given: Fields = {}
        sources: dict[str, str] = {}
        self.lost = []
        for key, field, rank in self.plan(record).steps:
            value = record[key]
            if field in given or (
                rank > EXACT and isinstance(value, list | dict) and field not in _ANY_VALUE
            ):
                if key not in sources.values() and not self.translated:
                    self._survey.ignore(key)
            elif self._is_no_value(field, value):
                self.lost.append(values.fault("should be a value", field, value, given))
            elif not self._is_absent(field, value):
                # A number under our own name is Unix time, as it is on Kafka.
                may_be_serial = field in _TIMES and (rank != EXACT or self.table)
                given[field] = dates.as_written(value) if may_be_serial else value
                sources[field] = key
            elif field in ("ok", "success", "status"):
                sources.setdefault(field, key)
        if self._agent is not None:
            given.setdefault("agent", self._agent)
        if "date" in given and _join_date(given):
            sources.setdefault("time", sources["date"])
        event: Fields = {}
        for field, value in given.items():
            try:
                self._put(event, field, value)
            except AmbiguousError as error:
                error.field = sources.get(field, field)
                raise
            except ValueError as error:
                self._lose(values.fault(str(error), field, value, given))
        self._gather_dimensions(event, record)
        self._derive_fields(event, sources)
        for field, key in sources.items():
            if key != field and field in given and not self.translated:
                is_both = field == "run_id" and sources.get("session_id") == key
                self._survey.rename(key, "session_id and run_id" if is_both else _BECOMES.get(field, field))
        return event

    def _is_no_value(self, field: str, value: object) -> bool:
        return salvage.is_no_value(value) and field not in salvage.ESSENTIAL and field not in _QUOTED

    def _lose(self, fault: BadRecordError) -> None:
        if fault.field in _TIMES and not self.has_times:
            raise fault from None
        self.lost.append(fault)

    def _is_absent(self, field: str, value: object) -> bool:
        if not isinstance(value, str):
            return value is None
        if field in _NUMBERS or field in _TIMES or field in verdicts.SOURCES or _is_score(field):
            return value.strip().lower() in NOTHING
        if value == "NA" and field.startswith("dimensions"):
            return False  # North America.
        # Else every row whose id is NULL would repeat the first.
        return not value.strip() or (
            self.table and value in _NULLS and field not in ("agent", "domains", "tags")
        )

    def _put(self, event: Fields, field: str, value: Any) -> None:
        if field.startswith(dimensions.CONDITION):
            event[field] = value
        elif "." in field:
            group, _, name = field.partition(".")
            if isinstance(marks := event.setdefault(group, {}), dict):
                marks[name] = self._measure(group, value)
        elif field in GROUPS and isinstance(marks := values.in_cell(value), dict):
            event[field] = event.get(field, {}) | {k: self._measure(field, v) for k, v in marks.items()}
        else:
            event[field] = self._value(field, value)

    def _value(self, field: str, value: Any) -> Any:
        if field in _LISTS:
            listed = values.items(value)
            return [self._label(item) for item in listed] if isinstance(listed, list) else listed
        if field in _TEXTS and isinstance(value, int | float) and not isinstance(value, bool):
            value = str(value)
        if field in ("assumed", "continues"):
            return value if (flag := values.boolean(value)) is None else flag
        if not isinstance(value, str):
            return value
        if field in _NUMBERS:
            return self._number(field, value)
        if field in _TIMES:
            self.order = self.order or dates.order_shown(value)
            return dates.moment(value, self.order)
        if field in ("type", "kind", "action"):
            return values.keyword(field, self._mapped(self._keywords, value)) or value
        if field == "description":
            return value.replace("\xa0", " ")
        if field in _STRUCTURES:
            return values.in_cell(value)
        if field == "task_id":
            return self._task_id(value)
        return self._label(value) if field in _LABELS else value.strip() if field in _IDS else value

    def _task_id(self, text: str) -> str:
        return values.label(text) if values.is_decomposed(text) else text.strip()

    def _number(self, field: str, text: str) -> float:
        if self.mark is None and not text.isdigit():
            self.mark = values.mark_shown(text)
        trusted = "." in text and not self.doubts_points
        return values.number(text, field, self.mark or ("point" if trusted else None))

    def _measure(self, group: str, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.strip().lower() in NOTHING:
            return None
        try:
            return self._number(group, value)
        except ValueError:
            return value if (flag := values.boolean(value)) is None else flag

    def renamed(self, name: object) -> object:
        """As `--map` has it."""
        return self._mapped(self._labels, name)

    def _label(self, value: object) -> object:
        return self._mapped(self._labels, values.label(value)) if isinstance(value, str) else value

    def _mapped(self, rules: dict[str, tuple[str, str]], value: object) -> object:
        if rules and isinstance(value, str | int | float) and (rule := rules.get(values.folded(str(value)))):
            self._names.used.add(rule[0])
            return rule[1]
        return value

    def _gather_dimensions(self, event: Fields, record: Fields) -> None:
        """Into one object: the field itself, then its columns, then those of `--dimension`."""
        given = {
            field.removeprefix(dimensions.CONDITION): event.pop(field)
            for field in [*event]
            if field.startswith(dimensions.CONDITION)
        }
        for name, key, path in self.plan(record).picked:
            if not self._is_absent("dimensions", value := inside(record[key], path) if path else record[key]):
                given[name] = value
                self._survey.rename(f"{key}.{path}" if path else key, dimensions.CONDITION + name)
        if not given and "dimensions" not in event:
            return
        whole = event.pop("dimensions", {})
        if isinstance(whole, dict):
            given = whole | given
        for part in (given, None if isinstance(whole, dict) else whole):
            for warning in warnings_about(part):
                self._survey.notes.add(warning)
        if kept := dimensions.usable(given)[0]:
            event["dimensions"] = {name: self._label(value) for name, value in kept.items()}

    def _derive_fields(self, event: Fields, sources: dict[str, str]) -> None:
        for field in ("duration", "estimated_duration"):
            if (milliseconds := event.get(f"{field}_ms")) is not None:
                event.setdefault(
                    f"{field}_s", milliseconds / 1_000 if _is_amount(milliseconds) else milliseconds
                )
        parts = [event[name] for name in ("input_tokens", "output_tokens") if name in event]
        if parts and not any(fault.field in ("input_tokens", "output_tokens") for fault in self.lost):
            if all(map(_is_amount, parts)):
                event.setdefault("tokens", sum(parts))
            elif "tokens" not in event:
                self.lost.append(values.fault("should be numbers", "tokens", parts, event))
        kind = event.setdefault("type", implied_type(event))
        self._keep_usable_scores(event)
        if kind in ("task_outcome", "tool_call", "feedback"):
            for name in event.keys() & {*verdicts.SOURCES, "result"} if self._keywords else ():
                event[name] = self._mapped(self._keywords, event[name])
            verdicts.settle(event, not sources.keys().isdisjoint(verdicts.SOURCES), self._survey.notes)
        if kind == "task_outcome" and event.get("evals") and "success" not in event:
            event.setdefault("status", "unknown")
        for name in PARTS & event.keys():
            del event[name]

    def _keep_usable_scores(self, event: Fields) -> None:
        for group in GROUPS if event["type"] == "feedback" else ("evals",):
            if group in event:
                event[group] = scores.usable(event[group], self._survey.notes)


def _is_score(field: str) -> bool:
    return "." in field and not field.startswith(dimensions.CONDITION)


def _join_date(given: Fields) -> bool:
    """Merges the `date` column into `time`. False if `time` already has a date."""
    date = given.pop("date")
    if isinstance(time := given.get("time"), str) and dates.is_time_of_day(time):
        given["time"] = f"{date} {time}"
        return True
    return given.setdefault("time", date) is date


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30
