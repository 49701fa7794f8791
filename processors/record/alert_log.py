"""The last alerts, firing or resolved, and who answered them: for the history, and for a chart's marks."""

from typing import ClassVar, Literal

from msgspec import Struct

from trackrecord.processors.engine import Agent, Alert, Processor
from trackrecord.processors.record.measures import EVALS
from trackrecord.processors.record.run_log import MAX_EXAMPLE_LENGTH
from trackrecord.schemas.entries import FLEET_KEY, Order

MAX_RESOLVED = 10
"""Of each kind, so that loops do not crowd out the rarer alerts."""
MAX_RESOLVED_OF_THE_FLEET = 30
MAX_ANSWERS = 5
MAX_MEMBERS = 1_000
MAX_CONTRASTS = 3
_MAX_SUMMARY = 600

Action = Literal["accepted", "rejected", "promoted", "rolled_back"]


class Logged(Struct, omit_defaults=True):
    kind: str
    severity: str
    summary: str
    examples: list[str]
    fired: str
    fired_run: int
    resolved: str | None = None
    resolved_run: int | None = None
    reason: str | None = None
    score: str | None = None
    """The named score that it is about."""
    dimensions: dict[str, str] = {}
    tool: str | None = None
    error: str | None = None
    since: str | None = None
    version: str | None = None
    domain: str | None = None


class Answer(Struct, array_like=True):
    action: Action
    time: float
    by: str
    note: str


class Sequel(Struct, omit_defaults=True):
    """What became of an alert after it fired."""

    answers: list[Answer] = []
    ending: str = ""
    """The summary of its resolve."""
    contrasts: list[str] = []
    """Each one's JSON, as the alert last had them."""
    members: list[str] = []
    """Of an incident: the first names of those that were ever in it."""
    member_count: int = 0


class AlertLog(Processor):
    name: ClassVar[str] = "page_log"

    by_alert: dict[str, Logged] = {}
    sequels: dict[str, Sequel] = {}
    dropped: int = 0
    """Resolved alerts for which there was no more room."""

    def on_page(self, agent: Agent, alert: Alert) -> None:
        if alert.state == "firing":
            examples = [example for example in alert.examples[:3] if len(example) <= MAX_EXAMPLE_LENGTH]
            metric = alert.metric or ""
            self.by_alert[alert.alert_id] = Logged(
                alert.kind,
                alert.severity,
                alert.summary[:_MAX_SUMMARY],
                examples,
                alert.time,
                alert.outcomes_seen,
                score=metric.removeprefix(EVALS) if metric.startswith(EVALS) else None,
                dimensions=alert.dimensions,
                tool=alert.tool,
                error=alert.error and alert.error[:_MAX_SUMMARY],
                since=alert.since,
                version=alert.version,
                domain=alert.domain,
            )
        elif (logged := self.by_alert.get(alert.alert_id)) is not None:
            logged.resolved, logged.resolved_run = alert.time, alert.outcomes_seen
            logged.reason = alert.reason
            sequel = self._sequel(alert.alert_id)
            sequel.ending = alert.summary[:_MAX_SUMMARY]
            sequel.contrasts = [each.model_dump_json() for each in alert.contrasts[:MAX_CONTRASTS]]
            if not sequel.members:
                self.note_members(alert.alert_id, alert.agents)
            self._make_room(alert.kind, MAX_RESOLVED_OF_THE_FLEET if agent.key == FLEET_KEY else MAX_RESOLVED)

    def _make_room(self, kind: str, most: int) -> None:
        """By when they ended, or an alert that fired for long would be dropped as it resolves."""
        ended = {
            key: each.resolved for key, each in self.by_alert.items() if each.resolved and each.kind == kind
        }
        for key in sorted(ended, key=ended.__getitem__)[:-most]:
            del self.by_alert[key]
            self.sequels.pop(key, None)
            self.dropped += 1

    def _sequel(self, alert_id: str) -> Sequel:
        return self.sequels.setdefault(alert_id, Sequel()) if alert_id in self.by_alert else Sequel()

    def note_answer(self, alert_id: str, action: Action, order: Order) -> None:
        sequel = self._sequel(alert_id)
        answer = Answer(action, order.time, order.by, order.note[:_MAX_SUMMARY])
        sequel.answers = [*sequel.answers[1 - MAX_ANSWERS :], answer]

    def note_members(self, alert_id: str, names: list[str]) -> None:
        """Before an incident resolves. Its alert has room for only a hundred."""
        sequel = self._sequel(alert_id)
        sequel.members, sequel.member_count = sorted(names)[:MAX_MEMBERS], len(names)
