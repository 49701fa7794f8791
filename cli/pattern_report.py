"""The part of the report that says what agents are good at: one agent's patterns, or the fleet's."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Item, Line, Table, section
from trackrecord.cli.figures import Report, minute, rate, success
from trackrecord.cli.terminal import counted, listed
from trackrecord.processors.insights.patterns.wording import tasks_of
from trackrecord.processors.record.measures import percent
from trackrecord.processors.stats.scores import FULL_WEIGHT_FROM

_FIGURES = ["outcomes", "success (95%)", "other work", "utility"]
_MAX_ROWS = 10


def _tasks(pattern: Report) -> str:
    return tasks_of(pattern["conditions"]).removeprefix("tasks ")


def _row(pattern: Report) -> list[str]:
    notes = [flag for flag in ("distinctive", "actionable") if pattern[flag]]
    if pattern.get("fleet_rate") is not None:
        notes.append(f"other agents {percent(pattern['fleet_rate'])}")
    if weight := pattern.get("effective_frequency"):
        notes.append(f"weighs as {weight:,}")
    if pattern["trend"] and pattern["trend"]["direction"] != "steady":
        notes.append(pattern["trend"]["direction"])
    return [
        _tasks(pattern),
        f"{pattern['frequency']:,}",
        success(pattern),
        rate(pattern["other_work_rate"]),
        f"{pattern['utility']:.2f}",
        ", ".join(notes + [reason.replace("_", " ") for reason in pattern["review"]]),
    ]


def of_agent(agent: Report) -> Iterator[Block]:
    sample, trend = agent["sample"], agent["trend"]
    yield Heading("What it is good at")
    span = f", from {minute(sample['from'])} to {minute(sample['to'])}" if sample["from"] else ""
    under = f", under {listed(sample['versions'], 3)}" if sample["versions"] else ""
    outcomes = counted(sample["outcomes"], "outcome")
    yield Item(f"{outcomes}, {sample['verdicts']:,} with a verdict{span}{under}.")
    if trend is None or trend["direction"] == "steady":
        rates = f" ({percent(trend['older_rate'])}, then {percent(trend['newer_rate'])})" if trend else ""
        yield Item(f"Its trend is {'steady' if trend else 'unknown'}{rates}.")
    yield from map(Item, agent["insights"])
    for title, patterns in (
        ("Strengths", agent["strength_patterns"]),
        ("Weaknesses", agent["weakness_patterns"]),
    ):
        yield Heading(title if patterns else f"No {title.lower()}")
        if patterns:
            yield Table(["tasks", *_FIGURES, "notes"], [_row(pattern) for pattern in patterns], _FIGURES)
            if examples := patterns[0]["examples"]:
                against = (
                    f"; but not {listed(counter)}" if (counter := patterns[0]["counter_examples"]) else ""
                )
                yield Line(f"Runs of the first: {listed(examples)}{against}.")
    yield from section("Recommendations", agent["recommendations"])


def of_fleet(library: Report) -> Iterator[Block]:
    yield Heading("The most useful patterns" if library["top"] else "No strengths or weaknesses yet")
    if library["top"]:
        rows = [[pattern["agent"], pattern["kind"], *_row(pattern)] for pattern in library["top"]]
        yield Table(["agent", "pattern", "tasks", *_FIGURES, "notes"], rows, _FIGURES)
    shared = [
        f"{len(each['agents'])} agents are {'strong' if each['kind'] == 'strength' else 'weak'} at "
        f"{tasks_of(each['conditions'])}: {listed(each['agents'], 3)}."
        for each in library["shared"]
    ]
    contradictions = [
        f"At {tasks_of(each['conditions'])}, strong: {listed(each['strong'], 3)}; "
        f"weak: {listed(each['weak'], 3)}."
        for each in library["contradictions"]
    ]
    thin = [
        f"{'On ' + tasks_of(each['conditions']) if each['conditions'] else 'In all'}: "
        f"{listed([f'{name} ({count})' for name, count in each['verdicts'].items()], 3)}."
        for each in library["thin_data"]
    ]
    yield from section("Shared", shared, _MAX_ROWS)
    yield from section("Contradictions", contradictions, _MAX_ROWS)
    yield from section(f"Thin data: under {FULL_WEIGHT_FROM} verdicts", thin, _MAX_ROWS)
