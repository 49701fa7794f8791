"""The runs behind a lesson or an alert, and how much of them is known."""

from typing import Literal, NamedTuple

import numpy as np

from trackrecord.processors.engine import Agent, Alert
from trackrecord.processors.insights.lessons.curator import Curator, run_key
from trackrecord.processors.record.alert_log import AlertLog, Logged
from trackrecord.processors.record.run_table import RunTable
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.tools import Tools
from trackrecord.processors.views.browsing.filters import RunFilter, keys_of, narrowed, with_ids
from trackrecord.processors.views.fleet import Fleet, UnknownError
from trackrecord.schemas.dimensions import Where, in_words
from trackrecord.schemas.entries import DIGEST_BYTES
from trackrecord.schemas.times import format_minute, parse_time


class Behind(NamedTuple):
    filter: Literal["lesson", "alert"]
    summary: str
    runs: str
    complete: bool
    unlisted: list[str]


def _unlisted(agent: Agent, examples: list[str]) -> list[str]:
    """A loop is found before its run has an outcome, and the log has only outcomes."""
    log = agent[Runs]
    missing = [example for example in examples if log.number_of(example) is None]
    tasks = RunTable(log).coded("task_id")[1] if missing else []
    return [example for example in missing if example not in tasks]


def behind_lesson(fleet: Fleet, agent: Agent, runs: RunTable, lesson_id: str) -> tuple[RunTable, Behind]:
    curator = agent[Curator]
    if (kept := curator.entries.get(lesson_id)) is None:
        raise UnknownError(f"{agent.name} has no lesson {lesson_id!r}: it may have been merged or dropped")
    keys, known = keys_of(agent[Runs], runs), len(kept.keys) // DIGEST_BYTES
    nameless = b"".join(run_key("", number) for number in runs.numbers[keys == 0].tolist())
    keys[keys == 0] = np.frombuffer(nameless, np.uint64)
    which = "The runs that met it"
    if known < kept.runs:
        which = f"Only the latest {known:,} of the {kept.runs:,} runs that met it are known"
    summary = kept.described(curator.verdicts, agent[Tools].records).what_happened
    source = Behind("lesson", summary, f"{which}.", known >= kept.runs, _unlisted(agent, kept.examples))
    return runs[np.isin(keys, np.frombuffer(bytes(kept.keys), np.uint64))], source


def _alert(fleet: Fleet, agent: Agent, alert_id: str) -> tuple[Alert | Logged, bool]:
    """And whether it is the agent's own, and not the fleet's."""
    for owner in filter(None, (agent, fleet.itself())):
        firing = (alert for alert in owner.publish.firing() if alert.alert_id == alert_id)
        if (found := next(firing, None) or owner[AlertLog].by_alert.get(alert_id)) is not None:
            return found, owner is agent
    raise UnknownError(f"{agent.name} has no alert {alert_id!r}: only the last resolved ones are kept")


def _in_words(wanted: RunFilter, alert: Alert | Logged) -> str:
    assert wanted.since is not None
    parts = [
        "The runs",
        alert.version and f"under version {alert.version}",
        alert.domain and f"in {alert.domain}",
        alert.dimensions and f"with {in_words(alert.dimensions)}",
        alert.tool and f"that called {alert.tool}",
        f"from {format_minute(wanted.since)}",
        "on" if wanted.until is None else f"to {format_minute(wanted.until)}",
    ]
    return " ".join(part for part in parts if part and isinstance(part, str))


def behind_alert(fleet: Fleet, agent: Agent, runs: RunTable, alert_id: str) -> tuple[RunTable, Behind]:
    """Those in its time and place, if it says when the change began; and its examples."""
    alert, is_own = _alert(fleet, agent, alert_id)
    examples = alert.examples if is_own else []
    unlisted, chosen = _unlisted(agent, examples), with_ids(agent[Runs], runs, examples)
    if alert.since is None:
        complete = alert.kind == "tool_loop"
        which = "The run that it is about." if complete else "Only its latest examples are known."
        return runs[chosen], Behind("alert", alert.summary, which, complete, unlisted)
    resolved = alert.resolved if isinstance(alert, Logged) else None
    wanted = RunFilter(
        since=parse_time(alert.since),
        until=parse_time(resolved) if resolved else None,
        version=(alert.version,) if alert.version else (),
        domain=alert.domain,
        tool=alert.tool,
        where=Where.of(alert.dimensions.items()),
    )
    within = np.isin(runs.numbers, narrowed(agent, runs, wanted).numbers)
    also = ", and its examples" if (chosen & ~within).any() else ""
    source = Behind("alert", alert.summary, f"{_in_words(wanted, alert)}{also}.", True, unlisted)
    return runs[within | chosen], source
