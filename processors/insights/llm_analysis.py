"""Keeps what a language model made of an agent's lessons, alerts and patterns, for as long as each lasts.

A reading is a pattern of its own kind, and no other processor looks at it. So it can change no finding, and
it reaches no subscriber inside a lesson.
"""

from typing import ClassVar

from trackrecord.processors.engine import Agent, Processor
from trackrecord.schemas.entries import Order
from trackrecord.schemas.llm_analysis import About, GivenReading, Reading
from trackrecord.schemas.outputs import Alert
from trackrecord.schemas.times import format_time

MAX_READINGS = 80
_SUBJECT_CHARACTERS = 500


def _subject(agent: Agent, subject_id: str) -> tuple[About, str] | None:
    """What the subject is, and its summary; None unless it is live."""
    known = agent.standing.published.patterns.get(subject_id)
    if known is None or known.retired_at is not None:
        return next((("page", a.summary) for a in agent.publish.firing() if a.alert_id == subject_id), None)
    if known.kind == "lesson":
        return known.kind, known.pattern["what_happened"]
    if known.kind == "strength" or known.kind == "weakness":
        return known.kind, known.pattern["recommendation"]
    return None


class LlmAnalyses(Processor):
    name: ClassVar[str] = "readings"

    subjects: list[str] = []
    """The analysed subjects, oldest first. Each text is stored once, as the published pattern."""

    def readings(self, agent: Agent) -> list[Reading]:
        """The newest first."""
        return [Reading.model_validate(agent.publish.live("reading", s)) for s in reversed(self.subjects)]

    def on_order(self, agent: Agent, order: Order) -> None:
        if order.action != "record_reading":
            return
        if not order.reading:
            agent.answer(False, "record_reading needs a reading")
            return
        given = GivenReading.model_validate_json(order.reading)
        if (subject := _subject(agent, given.subject_id)) is None:
            agent.answer(
                False, f"{agent.name} has no live lesson, strength, weakness or alert {given.subject_id}"
            )
            return
        about, sentence = subject
        noun = "alert" if about == "page" else about
        agent.answer(True, f"{given.model}'s reading of the {noun} is recorded")
        fields, before = given.model_dump(), agent.publish.live("reading", given.subject_id)
        if before is not None and all(before[name] == value for name, value in fields.items()):
            return
        reading = Reading(
            **fields, about=about, subject=sentence[:_SUBJECT_CHARACTERS], time=format_time(order.time)
        )
        self.subjects = [*(s for s in self.subjects if s != given.subject_id), given.subject_id]
        agent.publish.pattern("reading", given.subject_id, reading.model_dump())
        if len(self.subjects) > MAX_READINGS:
            agent.overflowed("readings")
            self._drop(agent, self.subjects[0])

    def _drop(self, agent: Agent, subject_id: str) -> None:
        if subject_id in self.subjects:
            self.subjects.remove(subject_id)
            agent.publish.retire_pattern("reading", subject_id)

    def on_pattern_retired(self, agent: Agent, pattern_id: str) -> None:
        self._drop(agent, pattern_id)

    def on_page(self, agent: Agent, alert: Alert) -> None:
        if alert.state == "resolved":
            self._drop(agent, alert.alert_id)

    def on_retire(self, agent: Agent) -> None:
        self.subjects.clear()
