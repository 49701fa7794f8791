"""A replay, and what can be asked of it."""

import dataclasses
import os
from collections import Counter
from typing import TYPE_CHECKING, Any, Unpack

from trackrecord.api.frames import frame_of
from trackrecord.api.gating import Conditions, GateResult, GateTerms, arguments, where_from
from trackrecord.api.reading import Reading, Texts, checked, opened, texts
from trackrecord.api.runs import KeptRun, about_dropped, runs_of
from trackrecord.api.showing import one_line, table
from trackrecord.api.sources import FilePath, Source
from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError
from trackrecord.inputs.reading_notes import notes_on, why_no_events
from trackrecord.processors.engine import Agent
from trackrecord.processors.insights.lessons.kept import MAX_RUNS
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.views.baselines import usable_rate
from trackrecord.processors.views.explanation import Question
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.improvements import improvement_report
from trackrecord.processors.views.lost_runs import LostRuns
from trackrecord.processors.views.overview import ranking
from trackrecord.processors.views.questions import SAME_VERSION, Release, flattered, known_agent
from trackrecord.processors.views.rates import overall
from trackrecord.processors.views.report import report
from trackrecord.schemas.outputs import Alert, DeadLetter, Output
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.versions import parse_version
from trackrecord.schemas.wording import listed
from trackrecord.streams.replay.from_files import about_rules, fleet_from, why_no_agents

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ALERTS = 100_000
MAX_REFUSED = 10_000
_SHOWN = 10
_AGENT_COLUMNS = (
    *("agent", "status", "outcomes", "successes", "failures", "success_rate", "low", "high", "baseline_rate"),
    *("tokens", "cost_usd", "tool_calls", "tool_errors", "firing"),
)
_FIRST_OF_AN_ALERT = ("time", "agent", "kind", "severity", "state", "summary")
_ALERT_COLUMNS = [
    name
    for name in dict.fromkeys([*_FIRST_OF_AN_ALERT, *Alert.model_fields])
    if name not in ("type", "schema_version")
]
_REFUSED_COLUMNS = ("file", "line", "agent", "stage", "field", "reason", "excerpt")
_RUN_COLUMNS = [field.name for field in dataclasses.fields(KeptRun)]


class _Outputs:
    def __init__(self, *, signals: bool) -> None:
        self._signals = signals
        self.alerts: list[Alert] = []
        self.refused: list[DeadLetter] = []
        self.lost = LostRuns()
        """Beyond `refused`: the gate must know of every one."""
        self.left_out: Counter[str] = Counter()

    def take(self, output: Output) -> None:
        if isinstance(output, Alert) and (self._signals or output.severity != "info"):
            self._keep("alerts", self.alerts, MAX_ALERTS, output)
        elif isinstance(output, DeadLetter):
            self._keep("refused records", self.refused, MAX_REFUSED, output)
            self.lost.take(output)

    def _keep(self, noun: str, kept: list[Any], most: int, output: Output) -> None:
        if len(kept) < most:
            kept.append(output)
        else:
            self.left_out[f"only the first {most:,} {noun} are listed"] += 1


class Results:
    """What `replay` gives: the fleet as of its newest event."""

    def __init__(self, files: EventFiles, fleet: Fleet, settings: Settings, outputs: _Outputs) -> None:
        self._fleet, self._settings, self._lost = fleet, settings, outputs.lost
        agents = fleet.agents()
        self.name = listed(files.names, 3)
        """Of what was replayed."""
        self.agents: list[str] = [agent.name for agent in agents]
        self.alerts: list[Alert] = outputs.alerts
        """Each firing and each resolve, in order."""
        self.firing: list[Alert] = [
            alert for agent in filter(None, [fleet.itself(), *agents]) for alert in agent.publish.firing()
        ]
        """Those that still fire at the end."""
        self.refused: list[DeadLetter] = outputs.refused
        """Each record that was refused, or on which a processor failed, with its place and the cause."""
        self.renamed: dict[str, str] = dict(files.survey.renamed)
        """The field that each column of another name was read as."""
        self.warnings: list[str] = [
            *notes_on(files),
            *about_rules(fleet),
            *fleet.gaps(),
            *fleet.clocks,
            *flattered(agents),
            *(warning for agent in agents for warning in about_dropped(agent)),
            *(f"{what}; there are {count:,} more" for what, count in outputs.left_out.items()),
        ]
        """What was left out, or may not have been read as it was meant."""

    def report(
        self,
        agent: str | None = None,
        *,
        last: int | None = None,
        by: Texts = (),
        where: Conditions | None = None,
    ) -> dict[str, Any]:
        """What `trackrecord report --json` prints with the flags of these names."""
        if last is not None and last < 1:
            raise ValueError("last should be a whole number above 0")
        return report(self._fleet, self._agents(agent), last, by=texts(by), where=where_from(where))

    def explain(
        self,
        agent: str | None = None,
        *,
        alert: str | None = None,
        candidate: str | None = None,
        baseline: str | None = None,
        where: Conditions | None = None,
        last: int = MAX_RUNS,
    ) -> dict[str, Any]:
        """What `trackrecord explain --json` prints with the flags of these names."""
        new, old = (None if text is None else parse_version(text) for text in (candidate, baseline))
        return Question(agent, alert, new, old, where_from(where), last).answered(self._fleet)[1]

    def improve(self, agent: str | None = None) -> dict[str, Any]:
        """What `trackrecord improve --json` prints."""
        return improvement_report(
            self._fleet, self._fleet.working() if agent is None else self._agents(agent)
        )

    def runs(self, agent: str | None = None) -> list[KeptRun]:
        """Oldest first, after feedback and without repeats."""
        return sorted(
            (run for each in self._agents(agent) for run in runs_of(each)), key=lambda run: run.time
        )

    def gate(
        self, agent: str, *, candidate: str, baseline: str | None = None, **terms: Unpack[GateTerms]
    ) -> GateResult:
        """Judges a version, `model[,prompt[,system]]`, against another, or else the baseline in force."""
        new, old = parse_version(candidate), parse_version(baseline) if baseline else None
        if new == old:
            raise ValueError(SAME_VERSION)
        release = Release(agent, new, old, **arguments(terms))
        return GateResult(**vars(release.judged(self._fleet, self._lost_runs(agent))))

    def agents_frame(self) -> "DataFrame":
        """The report's totals, a row for each agent, worst first. `low` and `high` bound the rate at 95%."""
        return frame_of(self._rows(), _AGENT_COLUMNS)

    def alerts_frame(self) -> "DataFrame":
        return frame_of(map(vars, self.alerts), _ALERT_COLUMNS)

    def runs_frame(self, agent: str | None = None) -> "DataFrame":
        return frame_of(
            ({n: getattr(run, n) for n in _RUN_COLUMNS} for run in self.runs(agent)), _RUN_COLUMNS
        )

    def refused_frame(self) -> "DataFrame":
        return frame_of((vars(each) | vars(each.origin) for each in self.refused), _REFUSED_COLUMNS)

    def _agents(self, name: str | None) -> list[Agent]:
        return self._fleet.agents() if name is None else [known_agent(self._fleet, name)]

    def _lost_runs(self, agent: str) -> int:
        return self._lost.of(agent, self._settings)

    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for status, agent in ranking(self._fleet):
            totals, found = agent[Totals], overall(agent)
            tally, (low, high) = totals.tally, found.interval or (None, None)
            figures = (
                *(agent.name, status, tally.outcomes, tally.successes, tally.failures),
                *(found.rate, low, high, usable_rate(agent)),
                *(
                    tally.tokens,
                    tally.cost_usd if tally.costed else None,
                    totals.tool_calls,
                    totals.tool_errors,
                ),
                len(agent.publish.firing()),
            )
            rows.append(dict(zip(_AGENT_COLUMNS, figures, strict=True)))
        return rows

    def __repr__(self) -> str:
        rows, counts = self._rows(), self._fleet.counts()
        cells = [["agent", "status", "runs", "success (95%)"]]
        for row in rows[:_SHOWN]:
            known = row["success_rate"] is not None and row["low"] is not None
            rate = "{success_rate:.1%} ({low:.0%} to {high:.0%})".format(**row) if known else "unknown"
            cells.append([row["agent"], row["status"], f"{row['outcomes']:,}", rate])
        lines = [
            f"Results of {self.name}: {counts.accepted:,} accepted, {counts.duplicates:,} repeated, "
            f"{counts.rejected:,} refused",
            *table(cells),
            *[f"and {len(rows) - _SHOWN:,} more in .agents_frame()"] * (len(rows) > _SHOWN),
        ]
        for name, texts_of in (
            ("firing", [f"{alert.agent}: {alert.summary}" for alert in self.firing]),
            ("refused", [_why(letter) for letter in self.refused]),
            ("warnings", self.warnings),
        ):
            lines += [f"{name.removesuffix('s')}: {text}" for text in texts_of[:3]]
            lines += [f"and {len(texts_of) - 3:,} more in .{name}"] * (len(texts_of) > 3)
        return "\n".join(map(one_line, lines))


def _why(letter: DeadLetter) -> str:
    return ": ".join(filter(None, (str(letter.origin), letter.processor or letter.field, letter.reason)))


def replay(
    *sources: Source,
    agent: str | None = None,
    baselines: FilePath | None = None,
    signals: bool = False,
    **reading: Unpack[Reading],
) -> Results:
    """Runs events through the processors, as `trackrecord replay` does.

    A source is a path of a file or a folder, a list of paths, an open file, dicts, or a pandas data frame.
    `agent` names the events that name none, and `baselines` is a file of `baseline export`. With `signals`,
    `alerts` has those of severity `info` too. The other keywords are `map`, `dimension`, `dates`, `decimal`,
    `encoding` and `settings`.

    A bad record is in `refused`, and the rest count. Raises `UnusableInputError` if there is no event at all.
    """
    options, settings = checked(agent, reading)
    outputs = _Outputs(signals=signals)
    with opened(sources, options, settings) as files:
        start = None if baselines is None else os.fspath(baselines)
        fleet = fleet_from(files, settings, outputs.take, baselines=start, every_output=signals)
    if why := why_no_events(files) or why_no_agents(files, fleet):
        raise UnusableInputError("\n".join([why, *map(_why, outputs.refused[:3]), *notes_on(files)]))
    return Results(files, fleet, settings, outputs)
