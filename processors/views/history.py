"""Firing and past alerts, newest first, each with how it ended and who answered it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappush, heapreplace
from typing import Literal, NamedTuple

from trackrecord.processors.detectors.incidents import KIND as INCIDENT
from trackrecord.processors.detectors.incidents import Incidents
from trackrecord.processors.detectors.reviews import Reviews
from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.record import alert_log
from trackrecord.processors.record.alert_log import AlertLog, Logged, Sequel
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.roster import fleet_rules
from trackrecord.processors.record.silences import ALL, MAX_PAST, Silence, Silences
from trackrecord.processors.views.figures import Figures
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.notices import fleet_standing
from trackrecord.schemas.dimensions import EVERYWHERE, Where
from trackrecord.schemas.entries import FLEET_KEY
from trackrecord.schemas.times import format_time, parse_time

State = Literal["firing", "resolved"]
_NOTHING_YET = Sequel()


@dataclass(frozen=True)
class Wanted:
    agent: Agent | None = None
    """Its own alerts, and the incidents that it was in."""
    kind: str | None = None
    severity: str | None = None
    state: State | None = None
    search: str = ""
    where: Where = EVERYWHERE

    def takes(self, logged: Logged) -> bool:
        return (
            self.kind in (None, logged.kind)
            and self.severity in (None, logged.severity)
            and self.state in (None, _state(logged))
        )


def _state(logged: Logged) -> State:
    return "resolved" if logged.resolved else "firing"


class _Kept(NamedTuple):
    owner: Agent
    alert_id: str
    logged: Logged

    @property
    def sequel(self) -> Sequel:
        return self.owner[AlertLog].sequels.get(self.alert_id, _NOTHING_YET)

    def members(self) -> tuple[list[str], int]:
        """Of an incident: those that have been in it at any time, and how many they are."""
        if self.logged.kind != INCIDENT:
            return [], 0
        incidents = self.owner[Incidents]
        for incident in incidents.open:
            if incident.alert_id == self.alert_id:
                keys = {*incident.seen, *incidents.members(incident)}
                return sorted(map(fleet_rules(self.owner).name_of, keys)), len(keys)
        return self.sequel.members, self.sequel.member_count

    def is_under(self, silence: Silence) -> bool:
        logged = self.logged
        return (
            silence.kind in (ALL, logged.kind)
            and silence.matches(self.owner.name)
            and parse_time(logged.fired) < silence.until
            and (logged.resolved is None or silence.since <= parse_time(logged.resolved))
        )

    def answers(self) -> list[alert_log.Answer]:
        if (answers := self.sequel.answers) or self.logged.kind != "regression":
            return answers
        # An earlier release kept an answer only in its review.
        review = self.owner[Reviews].by_alert.get(self.alert_id)
        if review is None or review.answered is None:
            return []
        action: alert_log.Action = "accepted" if review.answer == "approved" else "rejected"
        return [alert_log.Answer(action, review.answered, review.by, review.note)]

    def text(self, log: AlertLog) -> str:
        owner, alert_id, logged = self
        sequel = log.sequels.get(alert_id, _NOTHING_YET)
        parts = [owner.name, alert_id, logged.summary, sequel.ending, logged.tool or "", logged.error or ""]
        parts += logged.examples
        parts += logged.dimensions.values()
        if logged.kind == INCIDENT:
            parts += self.members()[0]
        if sequel.answers or not sequel.ending:
            parts += [f"{answer.by}\n{answer.note}" for answer in self.answers()]
        return "\n".join(parts).casefold()


def _answer(action: str, time: float, by: str, note: str, until: float | None = None) -> Figures:
    figures = {"action": action, "time": format_time(time), "by": by or None, "note": note or None}
    return figures | {"until": None if until is None else format_time(until)}


def _silence_answers(silence: Silence) -> Iterator[Figures]:
    yield _answer("silenced", silence.since, silence.by, silence.note, silence.until)
    if silence.ended_by:
        yield _answer("silence_ended", silence.until, *silence.ended_by)


def _row(fleet: Fleet, kept: _Kept, silences: list[Silence]) -> Figures:
    owner, logged, sequel = kept.owner, kept.logged, kept.sequel
    text = owner.standing.published.firing.get(kept.alert_id)
    firing: Figures = Alert.model_validate_json(text).model_dump(mode="json") if text else {}
    answers = [_answer(each.action, each.time, each.by, each.note) for each in kept.answers()]
    answers += [answer for each in silences if kept.is_under(each) for answer in _silence_answers(each)]
    is_own = owner.key != FLEET_KEY
    now = fleet.clock(owner) if is_own else fleet.now
    members, member_count = kept.members()
    return {
        "agent": owner.name,
        "of_the_fleet": not is_own,
        "alert_id": kept.alert_id,
        "kind": logged.kind,
        "severity": logged.severity,
        "state": _state(logged),
        "summary": firing.get("summary", logged.summary),
        "fired": logged.fired,
        "resolved": logged.resolved,
        "duration_s": max(
            0.0, (parse_time(logged.resolved) if logged.resolved else now) - parse_time(logged.fired)
        ),
        "reason": logged.reason,
        "ending": sequel.ending or None,
        "answers": sorted(answers, key=lambda answer: answer["time"]),
        "contrasts": firing.get("contrasts") or [json.loads(each) for each in sequel.contrasts],
        "examples": logged.examples,
        **{
            name: firing.get(name, getattr(logged, name))
            for name in ("dimensions", "tool", "error", "since", "version")
        },
        "members": members[: alert_log.MAX_MEMBERS],
        "member_count": member_count,
        "in_force": owner[Baselines].number if firing and is_own else None,
    }


def _in_scope(
    owners: list[Agent], wanted: Wanted, silences: list[Silence]
) -> Iterator[tuple[Agent, str, Logged]]:
    """What `agent`, `where` and `search` leave. No list is made: a large fleet keeps 100,000 alerts."""
    agent, where, search = wanted.agent, wanted.where, wanted.search.strip().casefold()
    named = [s for s in silences if search in "\n".join((s.by, s.note, *(s.ended_by or ()))).casefold()]
    for owner in owners:
        log, is_narrowed = owner[AlertLog], bool(where)
        for alert_id, logged in log.by_alert.items():
            if is_narrowed and not where.holds(logged.dimensions):
                continue
            if agent and owner is not agent and agent.name not in _Kept(owner, alert_id, logged).members()[0]:
                continue
            if search:
                kept = _Kept(owner, alert_id, logged)
                if search not in kept.text(log) and not (named and any(map(kept.is_under, named))):
                    continue
            yield owner, alert_id, logged


def history(fleet: Fleet, wanted: Wanted, shown: slice) -> Figures:
    itself = fleet.itself()
    owners = [*filter(None, [itself]), *([wanted.agent] if wanted.agent else fleet.agents())]
    silences = [*itself[Silences].past, *itself[Silences].kept] if itself else []
    kinds: defaultdict[str, int] = defaultdict(int)
    newest: list[tuple[str, int, Agent, str, Logged]] = []
    matching = firing = 0
    for owner, alert_id, logged in _in_scope(owners, wanted, silences):
        kinds[logged.kind] += 1
        if wanted.takes(logged):
            matching, firing = matching + 1, firing + (not logged.resolved)
            # In a file without times all fire at one instant, and the later in the log is the newer.
            if shown.stop is None or len(newest) < shown.stop:
                heappush(newest, (logged.fired, matching, owner, alert_id, logged))
            elif newest and logged.fired >= newest[0][0]:
                heapreplace(newest, (logged.fired, matching, owner, alert_id, logged))
    return {
        **fleet_standing(fleet),
        "live": fleet.live,
        "matching": matching,
        "firing": firing,
        "kinds": dict(sorted(kinds.items())),
        "dropped": sum(owner[AlertLog].dropped for owner in owners),
        "caps": {
            "of_an_agent": alert_log.MAX_RESOLVED,
            "of_the_fleet": alert_log.MAX_RESOLVED_OF_THE_FLEET,
            "answers": alert_log.MAX_ANSWERS,
            "silences": MAX_PAST,
        },
        "alerts": [_row(fleet, _Kept(*each[2:]), silences) for each in sorted(newest, reverse=True)[shown]],
    }
