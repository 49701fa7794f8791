"""The runs that `explain` is asked about, and the earlier ones that they are held against."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.record.alert_log import AlertLog, Logged
from trackrecord.processors.record.measures import FINISHED, JUDGED, SUCCESS
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.schemas.contrasts import Contrast
from trackrecord.schemas.dimensions import Where
from trackrecord.schemas.entries import FLEET_KEY
from trackrecord.schemas.outputs import FLEET
from trackrecord.schemas.times import parse_time
from trackrecord.schemas.versions import Version, format_version

_LEAST_PREFIX = 6
_NAMED = 5
_A_MILLISECOND = 0.001
"""An alert gives its times no finer."""
_OF_SUCCESS = {measure.metric for measure in (SUCCESS, FINISHED, JUDGED)}


@dataclass
class Subject:
    runs: RunTable
    before: RunTable | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """What was asked about, for the answer."""
    own: list[Contrast] = field(default_factory=list)
    """An alert's contrasts, where its bad runs are not the failed ones."""
    notes: list[str] = field(default_factory=list)


@dataclass
class FoundAlert:
    owner: Agent
    alert_id: str
    alert: Alert | Logged

    @property
    def is_of_the_fleet(self) -> bool:
        return self.owner.key == FLEET_KEY


def find_alert(fleet: Fleet, wanted: str, agent: Agent | None = None) -> FoundAlert:
    """By its id or the start of that, firing or lately resolved: of the agent or of the fleet."""
    found: dict[str, FoundAlert] = {}
    for owner in filter(None, [*([agent] if agent else fleet.agents()), fleet.itself()]):
        known: dict[str, Alert | Logged] = {**owner[AlertLog].by_alert}
        known |= {alert.alert_id: alert for alert in owner.publish.firing()}
        for alert_id, alert in known.items():
            if alert_id == wanted or (len(wanted) >= _LEAST_PREFIX and alert_id.startswith(wanted)):
                found[alert_id] = FoundAlert(owner, alert_id, alert)
    if len(found) > 1:
        raise UnknownError(f"{len(found):,} alerts have an id that starts with {wanted!r}: give more")
    if not found:
        whose = f"{agent.name} has no" if agent else "there is no"
        raise UnknownError(f"{whose} alert {wanted!r}; of resolved ones, only the last are kept")
    [only] = found.values()
    if only.is_of_the_fleet and agent is None:
        members = only.alert.agents[:_NAMED] if isinstance(only.alert, Alert) else []
        such_as = f", such as {', '.join(members)}" if members else ""
        raise UnknownError(f"alert {wanted!r} is of the whole fleet: name an agent too{such_as}")
    return only


def _own_contrasts(found: FoundAlert) -> list[Contrast]:
    if isinstance(found.alert, Alert):
        return [] if found.alert.metric in _OF_SUCCESS else found.alert.contrasts
    sequel = found.owner[AlertLog].sequels.get(found.alert_id)
    return [Contrast.model_validate_json(each) for each in sequel.contrasts] if sequel else []


def _split(runs: RunTable, alert: Alert | Logged, since: float) -> tuple[RunTable, RunTable]:
    """The runs before the change, and those since of the version at fault."""
    is_since = runs.column("time") > since - _A_MILLISECOND
    if own := {version for version in runs.coded("version")[1] if format_version(version) == alert.version}:
        is_since &= runs.among("version", own)
    after = runs[is_since]
    # Events with no time of their own all have the same, and only their order places the change.
    if isinstance(alert, Alert) and alert.count and alert.agent != FLEET:
        behind = after[after.numbers <= alert.outcomes_seen][-alert.count :]
        if behind and behind.column("time")[0] < since + _A_MILLISECOND:
            after = after[after.numbers >= behind.numbers[0]]
    is_before = runs.column("time") <= since - _A_MILLISECOND
    if after:
        is_before |= (runs.column("time") < since + _A_MILLISECOND) & (runs.numbers < after.numbers[0])
    return runs[is_before], after


def of_alert(agent: Agent, found: FoundAlert, where: Where) -> Subject:
    """The runs since the change began, against those before, in the work that the alert is confined to."""
    alert, resolved = found.alert, None
    runs = RunTable(agent[Runs]).where(Where.of(alert.dimensions.items()))
    if alert.domain:
        runs = runs[runs.among("work", {work for work in runs.coded("work")[1] if alert.domain in work[1:]})]
    if isinstance(alert, Logged) and (resolved := alert.resolved):
        runs = runs[runs.column("time") < parse_time(resolved) + _A_MILLISECOND]
        if alert.resolved_run and not found.is_of_the_fleet:
            runs = runs[runs.numbers <= alert.resolved_run]
    figures = {"alert_id": found.alert_id, "resolved": resolved} | {
        name: getattr(alert, name) for name in ("kind", "summary", "since", "version", "domain", "dimensions")
    }
    subject = Subject(runs.where(where), None, {"alert": figures}, _own_contrasts(found))
    if subject.own and where:
        subject.notes.append("The alert's contrasts are of all its runs, whatever the filter.")
    if alert.since is None:
        subject.notes.append("The alert does not say when a change began, so these are the latest runs.")
    else:
        subject.before, subject.runs = (
            side.where(where) for side in _split(runs, alert, parse_time(alert.since))
        )
    return subject


def of_versions(agent: Agent, candidate: Version, baseline: Version | None, where: Where) -> Subject:
    """The two sides are the gate's."""
    # Imported late: the gate would slow every other explanation.
    from trackrecord.processors.views.gate.sides import NothingToCompareError, Sides

    try:
        sides = Sides(agent, candidate, baseline).logged()
    except NothingToCompareError as error:
        raise UnknownError(f"{agent.name}: {error}") from None
    label = format_version(candidate)
    if not sides.candidate_versions:
        raise UnknownError(f"{agent.name}: it has no outcomes under {label}{sides.known()}")
    old, new = (side.table.where(where) for side in sides.both())
    figures = {"versions": {"candidate": label, "baseline": sides.baseline_label}}
    return Subject(new, old[~np.isin(old.numbers, new.numbers)], figures)
