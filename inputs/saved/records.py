"""The records of one file, or what a reader made of them, as checked events and refusals."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace
from pydantic_core import to_json

from trackrecord.inputs.checking import NO_TIME, BadRecordError, check, excerpt, parse, too_large
from trackrecord.inputs.cloudevents import unwrapped
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.saved import salvage
from trackrecord.inputs.saved.documents import Document
from trackrecord.inputs.saved.identity import Identities, Identity, of_translated
from trackrecord.inputs.saved.labels import Labels
from trackrecord.inputs.saved.names import FIELDS, Names
from trackrecord.inputs.saved.normalize import Normalizer
from trackrecord.inputs.saved.survey import FileFacts, Options, Survey
from trackrecord.inputs.saved.values import AmbiguousError, is_decomposed, label
from trackrecord.inputs.translation import Fields, Translated, implied_type
from trackrecord.schemas.entries import InputEvent, Outcome, Refusal

LOOK_AHEAD_ROWS = 20_000
HELD_BYTES = 16_000_000


class Checked(Struct, gc=False):
    record: bytes
    fields: Fields | None
    """What `send` publishes; a worker refuses it too if `body` is a refusal. None if no object was read."""
    body: InputEvent | Refusal
    line: int
    item: int = 0
    identity: Identity | None = None
    """Only for `send`, and only where `record` and `fields` are not what identifies the row."""


@dataclass
class Context:
    """What the files of one command share."""

    options: Options
    max_record_bytes: int
    names: Names
    survey: Survey
    labels: Labels
    identifies: bool = False
    suggests: bool = False
    bodies_only: bool = False
    """Nobody looks at a record's `fields`, so they may be left out."""


class Checker:
    def __init__(self, facts: FileFacts, context: Context) -> None:
        self._facts = facts
        self._context = context
        self._limit = context.max_record_bytes
        self._normalizer = Normalizer(context.options, context.names, context.survey)
        self._identities = Identities(context.options, self._normalizer) if context.identifies else None
        self._for_readers = Normalizer(context.options, context.names, context.survey)
        self._for_readers.translated = True

    def expect_table(self, separator: str) -> None:
        """The separator is empty for a table that is not text."""
        normalizer = self._normalizer
        normalizer.table, normalizer.doubts_points = True, separator not in (",", "")
        normalizer.points_are_usual = separator != ";"

    def foreign(self, translated: Translated, line: int) -> Checked:
        if isinstance(translated, BadRecordError):
            return self.refused(Document(line, b"", translated), translated)
        task = translated.get("task_id", "")
        event = translated | {"task_id": label(task)} if is_decomposed(task) else translated
        checked = self._checked(Document(line, b"", event), event)
        if self._identities and not isinstance(checked.body, Refusal):
            checked.identity = of_translated(translated)
        return checked

    def from_reader(self, translated: Translated, line: int) -> Checked:
        if isinstance(translated, BadRecordError):
            return self.foreign(translated, line)
        fields, normalizer = dict(translated), self._for_readers
        default = fields.pop("default_agent", None)
        fields["agent"] = fields.get("agent") or self._context.options.agent or default
        if fields.get("type") == "span":
            return self.foreign(fields | {"agent": normalizer.renamed(fields["agent"])}, line)
        if self._context.suggests:
            normalizer.suggest_dimensions(fields)
        try:
            checked = self._mended(Document(line, b"", fields), normalizer.mend(fields), normalizer)
        except BadRecordError as error:
            return self.foreign(error, line)
        except AmbiguousError as error:
            raise UnusableInputError(f"{self._facts.name}:{line}: {error.field}: {error}") from None
        if self._identities and checked.fields and not isinstance(checked.body, Refusal):
            checked.identity = of_translated(checked.fields)
        return checked

    def events(self, documents: Iterator[Document]) -> Iterator[Checked]:
        normalizer, limit, are_clean = self._normalizer, self._limit, self._context.labels.are_clean
        strict = not (normalizer.table or normalizer.maps)
        picks, suggests = bool(self._context.options.dimensions), self._context.suggests
        while True:
            for given in documents:
                if given.event is not None and self._stands(given.event, given.record):
                    yield self._usual(given, given.event)
                    continue
                document = given.parsed()
                record, fields = document.record, document.value
                if len(record) > limit and not isinstance(fields, BadRecordError):
                    fields = too_large(limit)
                elif isinstance(fields, dict) and "specversion" in fields:
                    fields = _cloud_event(fields)
                if isinstance(fields, BadRecordError):
                    yield self.refused(document, fields)
                    continue
                if suggests:
                    normalizer.suggest_dimensions(fields)
                # Copied before its type is written in, which changes the order of its fields.
                fault, row = None, dict(fields) if self._identities else fields
                is_plain = strict and (FIELDS.issuperset(fields) or normalizer.plan(fields).plain)
                if picks and normalizer.plan(fields).picked:
                    is_plain = False
                if is_plain and not document.is_finite and any(map(salvage.is_no_value, fields.values())):
                    is_plain = False  # A version or an id would be read as the text "nan".
                if "task_id" in fields and is_decomposed(fields["task_id"]):
                    is_plain = False
                if is_plain and ("session_id" not in fields or fields.get("run_id")):
                    if fields.get("type") is None:
                        fields["type"] = implied_type(fields)
                    try:
                        if are_clean(body := check(fields, "", exact=True)):
                            checked = Checked(record, fields, body, document.line, document.item)
                            if body.time != NO_TIME:
                                normalizer.has_times = True
                            yield (
                                self._told_apart(checked, record, row)
                                if body.content or self._identities
                                else checked
                            )
                            continue
                    except BadRecordError as error:
                        fault = error
                try:
                    checked = self._normalized(document, fields, fault)
                    yield self._told_apart(checked, record, row, has_lost=bool(normalizer.lost))
                except AmbiguousError as ambiguity:
                    documents = self._disambiguated(ambiguity, document, documents)
                    break
            else:
                return

    def _stands(self, event: InputEvent, record: bytes) -> bool:
        """Whether a file has nothing to add to how a worker would read it."""
        if len(record) > self._limit:
            return False
        if type(event) is Outcome and (
            is_decomposed(event.task_id) or (not event.run_id and record.find(b"session_id") >= 0)
        ):
            return False
        return self._context.labels.are_clean(event)

    def _usual(self, document: Document, event: InputEvent) -> Checked:
        if event.time != NO_TIME:
            self._normalizer.has_times = True
        checked = Checked(document.record, None, event, document.line)
        if event.content and (own_id := self._context.survey.shared_ids.own_id(event, {}, ())):
            fields = parse(document.record, self._limit)
            return self._under(own_id, replace(checked, fields={"type": implied_type(fields)} | fields))
        return checked

    def _told_apart(self, checked: Checked, record: bytes, row: Fields, *, has_lost: bool = False) -> Checked:
        body, shared = checked.body, self._context.survey.shared_ids
        if isinstance(body, Refusal) or checked.fields is None:
            return checked
        if self._identities:
            checked.identity = self._identities.of(record, row, checked.fields["type"], has_lost=has_lost)
        if not body.content:
            return checked
        ignored = () if FIELDS.issuperset(row) else self._normalizer.plan(row).ignored
        own_id = shared.own_id(body, row, ignored)
        return checked if own_id is None else self._under(own_id, checked)

    def _under(self, own_id: str, checked: Checked) -> Checked:
        shared = self._context.survey.shared_ids
        shared.first_place = shared.first_place or f"{self._facts.name}:{checked.line}"
        fields = (checked.fields or {}) | {"id": own_id}
        identity = checked.identity or Identity(checked.record, b"")
        return Checked(to_json(fields), fields, check(fields, ""), checked.line, checked.item, identity)

    def _normalized(self, document: Document, fields: Fields, fault: BadRecordError | None) -> Checked:
        try:
            event = self._normalizer.mend(fields)
        except BadRecordError as error:
            refusal = self.refused(document, error)
            if fault is not None:
                return replace(refusal, fields=fields)
            return replace(refusal, fields=_stand_in(document, error))
        checked = self._mended(document, event, self._normalizer)
        if not isinstance(checked.body, Refusal):
            self._context.labels.are_clean(checked.body)
        return checked

    def _mended(self, document: Document, event: Fields, normalizer: Normalizer) -> Checked:
        whole = dict(event)
        try:
            body = salvage.checked(event, normalizer.lost, has_times=normalizer.has_times)
        except BadRecordError as error:
            refusal = self.refused(replace(document, record=document.record or to_json(whole)), error)
            return replace(refusal, fields=_stand_in(document, error) if normalizer.lost else whole)
        if len(record := to_json(event)) > self._limit:
            return self.refused(replace(document, record=record), too_large(self._limit))
        normalizer.has_times |= body.time != NO_TIME
        for fault in normalizer.lost:
            self._context.survey.lose(f"{self._facts.name}:{document.line}", fault.field, fault.reason)
        return Checked(record, event, body, document.line, document.item)

    def _checked(self, document: Document, event: Fields) -> Checked:
        record = to_json(event)
        if len(record) > self._limit:
            return self.refused(replace(document, record=record), too_large(self._limit))
        try:
            return Checked(record, event, check(event, ""), document.line, document.item)
        except BadRecordError as error:
            refusal = self.refused(replace(document, record=document.record or record), error)
            return replace(refusal, fields=event)

    def refused(self, document: Document, error: BadRecordError) -> Checked:
        record = document.record[: self._limit + 1]
        if len(record) > self._limit and not self._facts.foreign and "nested" not in error.reason:
            error = too_large(self._limit)
        refusal = error.refusal(record, NO_TIME)
        return Checked(record or refusal.reason.encode(), None, refusal, document.line, document.item)

    def _disambiguated(
        self, ambiguity: AmbiguousError, first: Document, rest: Iterator[Document]
    ) -> Iterator[Document]:
        """Reads ahead until a document resolves the ambiguous date or number, then resumes at `first`."""
        normalizer, held, size = self._normalizer, [], 0
        for document in itertools.chain([first], rest):
            held.append(document)
            size += len(document.record)
            if isinstance(value := document.parsed().value, dict):
                normalizer.learn(value)
            if normalizer.order if ambiguity.flag == "dates" else normalizer.mark:
                return itertools.chain(held, rest)
            if len(held) >= LOOK_AHEAD_ROWS or size > HELD_BYTES:
                break
        if ambiguity.flag == "decimal" and normalizer.doubts_points and normalizer.points_are_usual:
            normalizer.doubts_points = False
            return itertools.chain(held, rest)
        raise UnusableInputError(f"{self._facts.name}:{first.line}: {ambiguity.field}: {ambiguity}")


def _stand_in(document: Document, error: BadRecordError) -> Fields:
    """What `send` publishes where a worker might accept the original, or what is left of it."""
    return {"agent": error.agent, "refused": str(error), "record": excerpt(document.record)}


def _cloud_event(envelope: Fields) -> Translated:
    try:
        return unwrapped(envelope)
    except BadRecordError as error:
        return error
