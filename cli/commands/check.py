"""Says what is understood of files, what is refused and why, and which analyses the data cannot support."""

import argparse
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from trackrecord.cli import document
from trackrecord.cli.analyses import unsupported
from trackrecord.cli.document import Block, Heading, Line, Table, section
from trackrecord.cli.field_coverage import SOURCES, FieldCoverage
from trackrecord.cli.files import Complaints, add_files, open_files
from trackrecord.cli.settings import add_settings, load_settings
from trackrecord.cli.terminal import Progress, counted, listed, print_json, warn
from trackrecord.inputs.dimensions import LEFT_OUT
from trackrecord.inputs.event_files import Checked, EventFiles
from trackrecord.inputs.readers import WARNING
from trackrecord.inputs.reading_notes import doubts, why_no_events
from trackrecord.inputs.saved.names import FIELDS
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.runs import MAX_SCORES, Runs
from trackrecord.processors.record.totals import Totals
from trackrecord.processors.registry import AGENT_PROCESSORS
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.dimensions import MAX_DIMENSIONS
from trackrecord.schemas.events import EVENTS
from trackrecord.schemas.outputs import DeadLetter, Output
from trackrecord.streams.replay import Replay, file_entries
from trackrecord.streams.replay.from_files import why_no_agents

_SHOWN = 30
_COMMONEST = 3
_VERDICTS = {
    "explicit": "explicit",
    "feedback": "from feedback",
    "assumed": "only that nothing crashed",
    "none": "without any",
}
Findings = dict[str, Any]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit 0: all was taken. 1: some records were refused. 2: there is nothing to analyse."
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_files(parser, required=True)
    add_settings(parser, broker=False)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args)
    found: Counter[str] = Counter()

    def count_fields(checked: Checked) -> None:
        fields = checked.fields or {}
        if (kind := fields.get("type", "span")) == "span":
            return
        for name in (name for name, value in fields.items() if name in FIELDS and value is not None):
            if name in EVENTS[kind].model_fields:
                found[name] += 1
            else:
                files.survey.ignore(f"{name} (of a {kind})")

    def take(output: Output) -> None:
        if isinstance(output, DeadLetter) and output.stage != "intake":
            files.survey.refuse(str(output.origin), output.processor or output.field or "", output.reason)

    with Progress() as progress:
        files = open_files(args, settings, Complaints(quiet=True), progress)
        files.on_event, files.passes_over = count_fields, True
        files.suggest_dimensions()
        replay = Replay(settings, take, [FieldCoverage, *AGENT_PROCESSORS])
        replay.take_all(file_entries(files))
        fleet = replay.finish(files.now)
    del found["type"]
    findings = _findings(files, fleet, found)
    if args.json:
        print_json(findings)
    else:
        document.show(_blocks(findings))
    if findings["unusable"]:
        warn(f"error: {findings['unusable']}")
        return 2
    named_and_skipped = any(facts.skipped and not facts.in_folder for facts in files.facts)
    return 1 if findings["refusals"] or named_and_skipped else 0


def _findings(files: EventFiles, fleet: Fleet, found: Counter[str]) -> Findings:
    survey, counts, agents = files.survey, fleet.counts(), fleet.agents()
    return {
        "files": [
            {
                "name": facts.name,
                "format": None if facts.skipped else facts.format,
                "traits": facts.traits,
                "events": facts.events,
                "refused": facts.refused,
                "skipped": facts.skipped or None,
            }
            for facts in files.facts
        ],
        "accepted": counts.accepted,
        "duplicates": counts.duplicates,
        "rejected": counts.rejected,
        "agents": {agent.name: _of_agent(agent) for agent in agents},
        "fields": {"found": dict(found), "renamed": survey.renamed, "ignored": sorted(survey.ignored)},
        "likely_dimensions": sorted(survey.likely_dimensions),
        "refusals": [
            {"field": cause[0], "reason": cause[1], "count": count, "first": survey.examples[cause]}
            for cause, count in survey.causes.most_common()
        ],
        "left_out": dict(survey.losses),
        "notes": dict(survey.notes),
        "warnings": [*doubts(files), *_scores_not_kept(agents)],
        "unsupported": unsupported(agents),
        "unusable": why_no_events(files) or why_no_agents(files, fleet),
    }


def _scores_not_kept(agents: Iterable[Agent]) -> Iterator[str]:
    for agent in agents:
        if count := agent.standing.overflow.get("named_scores"):
            left_out = f"values of others are left out: {count:,}"
            yield f"{agent.name}: only its first {MAX_SCORES} named scores are kept, and {left_out}"


def _of_agent(agent: Agent) -> Findings:
    coverage, totals = agent[FieldCoverage], agent[Totals]
    return {
        "outcomes": totals.tally.outcomes,
        "tool_calls": totals.tool_calls,
        "versions": dict(coverage.versions),
        "verdicts": {source: coverage.verdicts[source] for source in SOURCES},
        "with_session_id": coverage.has["session_id"],
        "evals": {name: count for name, count in coverage.evals.items() if name in agent[Runs].scores},
        "dimensions": {
            name: {
                "runs": values.total(),
                "values": len(values) - ("" in values),
                "has_more_values": "" in values,
                "commonest": dict([each for each in values.most_common() if each[0]][:_COMMONEST]),
            }
            for name, values in sorted(coverage.dimensions.items())
        },
    }


def _files(files: list[Findings]) -> Iterator[str]:
    # Files with a problem come first, since a folder may have thousands.
    for each in sorted(files, key=lambda each: not (each["refused"] or each["skipped"]))[:_SHOWN]:
        if each["skipped"]:
            yield f"{each['name']}: passed over: {each['skipped']}"
        else:
            form = ", ".join([each["format"], *each["traits"]])
            refused = f", {each['refused']:,} refused" if each["refused"] else ""
            yield f"{each['name']}: {form}; {counted(each['events'], 'event')}{refused}"
    if len(files) > _SHOWN:
        yield f"and {counted(len(files) - _SHOWN, 'more file')}, which --json lists"


def _sessions_and_scores(agents: dict[str, Findings]) -> Iterator[str]:
    for name, agent in agents.items():
        if count := agent["with_session_id"]:
            yield f"{name}: {counted(count, 'run')} in sessions"
        if scores := [f"evals.{score} ({count:,})" for score, count in agent["evals"].items()]:
            yield f"{name}: {listed(scores, 16)}"


def _dimensions(findings: Findings) -> Iterator[str]:
    for agent, figures in findings["agents"].items():
        for name, each in figures["dimensions"].items():
            values = "over " * each["has_more_values"] + counted(each["values"], "value")
            commonest = ", ".join(f"{value} ({runs:,})" for value, runs in each["commonest"].items())
            yield f"{agent}: {name} on {counted(each['runs'], 'run')}, with {values}; commonest: {commonest}"
    if likely := findings["likely_dimensions"][:MAX_DIMENSIONS]:
        flags = " ".join(f"--dimension {shlex.quote(name)}" for name in likely)
        yield f"not read, and may say whom a run served: {flags}"


def _blocks(findings: Findings) -> Iterator[Block]:
    agents, fields = findings["agents"], findings["fields"]
    yield from section("Files", list(_files(findings["files"])))
    if agents:
        yield Heading("Agents")
        rows = [
            [
                name,
                f"{agent['outcomes']:,}",
                f"{agent['tool_calls']:,}",
                ", ".join(f"{n:,} {_VERDICTS[source]}" for source, n in agent["verdicts"].items() if n)
                or "-",
                listed([f"{version} ({n:,})" for version, n in agent["versions"].items()], 4) or "-",
            ]
            for name, agent in agents.items()
        ]
        yield Table(["agent", "runs", "calls", "verdicts", "versions"], rows, ["runs", "calls"])
    yield from section("Sessions and named scores", list(_sessions_and_scores(agents)))
    yield from section("Dimensions", list(_dimensions(findings)))
    kinds = {
        "found": [f"{name} ({count:,})" for name, count in fields["found"].items()],
        "renamed": [f"{theirs} → {ours}" for theirs, ours in fields["renamed"].items()],
        "ignored": fields["ignored"],
    }
    yield from section("Fields", [f"{kind}: {listed(names, 100)}" for kind, names in kinds.items() if names])
    yield from section(
        "Refused", [f"{each['count']:,} like {each['first']}" for each in findings["refusals"]]
    )
    notes = [(what, n) for what, n in findings["notes"].items() if not what.startswith((LEFT_OUT, WARNING))]
    yield from section("Also seen", [f"{what}: {count:,}" for what, count in notes])
    yield from section("Warnings", findings["warnings"])
    gaps = []
    for gap in findings["unsupported"]:
        whose = "" if len(gap["agents"]) == len(agents) else f" (for {listed(gap['agents'], 3)})"
        gaps.append(f"{gap['analysis']}: needs {gap['needs']}{whose}")
    yield from section("What this data cannot support", gaps)
    repeats = counted(findings["duplicates"], "duplicate")
    yield Line(f"{findings['accepted']:,} accepted, {repeats}, {findings['rejected']:,} refused.", apart=True)
