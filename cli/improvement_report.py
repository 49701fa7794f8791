"""The improvement report as blocks of text."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Item, Line, Table, section
from trackrecord.cli.figures import Report, figure, minute, rate
from trackrecord.cli.terminal import counted
from trackrecord.processors.insights.improvements.opportunity import OF_FAILURES
from trackrecord.processors.record.measures import amount, percent
from trackrecord.processors.views.health import LEAST_RUNS

_DEBTS_SHOWN = 10
_UNITS = {
    "score": (1, "on the judge's scale"),
    "quality": (1, "points of quality"),
    "test_coverage": (1, "points of coverage"),
    "doc_coverage": (1, "points of coverage"),
    "code_complexity": (1, "less complexity"),
    "coupling": (1, "less coupling"),
    "cohesion": (1, "more cohesion"),
    "iterations": (1, "fewer iterations a run"),
    "pages_per_1000_outcomes": (1, "fewer alerts in 1,000 outcomes"),
    "first_time_success": (100, "points of first-time success"),
    "share_of_tokens_wasted": (100, "percent of a run's tokens"),
    "failure_rate": (100, "points of success"),
    "share_of_calls_wasted": (100, "percent of its calls"),
    "share_without_practice": (100, "points more use"),
}


def blocks(report: Report) -> Iterator[Block]:
    agents = report["agents"]
    items = {(name, item["improvement_id"]): item for name in agents for item in agents[name]["improvements"]}

    def named(references: list[dict[str, str]]) -> list[tuple[str, Report]]:
        return [(each["agent"], items[each["agent"], each["improvement_id"]]) for each in references]

    causes = named(report["causes"])
    # A loop alert is about one run. Beside an agent's causes it is waste, and its rate predicts no gain.
    with_causes = {name for name, _ in causes}
    loops = [key for key, item in items.items() if key[0] in with_causes and _is_a_loop_alert(item)]
    causes += [(key[0], items[key] | {"impact": "", "gain": None}) for key in loops]
    listed = {(name, item["improvement_id"]) for name, item in causes}
    for title, of_failures in (("Causes of failure", True), ("Causes of waste", False)):
        if own := [(name, item) for name, item in causes if (item["kind"] in OF_FAILURES) is of_failures]:
            yield Heading(title)
        for name, item in own:
            yield from _item(name, item)
        if of_failures:
            yield from _endings(agents)

    def others(references: list[dict[str, str]]) -> list[tuple[str, Report]]:
        return [
            (name, item) for name, item in named(references) if (name, item["improvement_id"]) not in listed
        ]

    yield from _health(report)
    yield from _process(agents)
    if not items:
        yield Line(_why_no_items(agents), apart=True)
    for title, part in (("Quick wins", "quick_wins"), ("Strategic", "strategic")):
        yield from section(title, [f"{name}: {item['advice']}" for name, item in others(report[part])])
    for horizon, references in report["plan"].items():
        if planned := others(references):
            yield Heading(f"Plan: {horizon}")
        for name, item in planned:
            yield from _item(name, item)
    yield from _debt(agents)
    yield from _done(agents)


def _endings(agents: Report) -> Iterator[Block]:
    """But for an agent whose first item has said it. An older server does not send it."""
    told = [
        f"{name}: {said}"
        for name, agent in agents.items()
        if (said := agent.get("how_failures_ended"))
        and not any(said in item["advice"] for item in agent["improvements"])
    ]
    yield from section("How the failed runs ended", told)


def _is_a_loop_alert(item: Report) -> bool:
    return bool(item["kind"] == "recurring_page" and item["subject"].startswith("tool_loop "))


def _why_no_items(agents: Report) -> str:
    if any(each["measuring"] for agent in agents.values() for each in agent["done"]):
        return "No item is open while the effect of what was done is measured."
    if failures := sum(agent["failures"] for agent in agents.values()):
        runs = counted(sum(agent["runs"] for agent in agents.values()), "recent run")
        return f"No advice yet: {failures:,} of {runs} failed, and no cause stands out."
    return "Nothing to improve was found in what these runs report."


def _health(report: Report) -> Iterator[Block]:
    yield Heading("Health")
    if len(report["agents"]) > 1 and (fleet := report["health"])["score"] is not None:
        yield Line(
            f"The fleet scores {fleet['score']:g} of 100: the mean of {counted(fleet['agents'], 'agent')}."
        )
    for name, agent in report["agents"].items():
        health = agent["health"]
        if health["score"] is None:
            yield Item(f"{name}: unknown, until {LEAST_RUNS} recent runs have a verdict or a grade")
        else:
            yield Item(f"{name}: {health['score']:g} = {health['formula']}")


def _process(agents: Report) -> Iterator[Block]:
    rows = []
    for name, agent in agents.items():
        trend, process = agent["quality_trend"], agent["process"]
        if trend or process["mean_iterations"] is not None:
            rows.append(
                [
                    name,
                    f"{amount(trend['earlier'])} → {amount(trend['last'])}" if trend else "-",
                    figure(process["mean_iterations"]),
                    rate(process["first_time_success"]),
                    ", ".join(f"{each['reason']} ({each['runs']})" for each in process["reasons"]),
                ]
            )
    if rows:
        figures = ["quality trend", "iterations", "first time"]
        yield Heading("Process")
        yield Table(["agent", *figures, "reasons for many iterations"], rows, figures)


def _item(name: str, item: Report) -> Iterator[Block]:
    yield Item(f"{name}: {item['advice']}", f"{item['impact']:8}")
    examples = f" See {', '.join(item['examples'])}." if item["examples"] else ""
    yield Item(item["evidence"] + examples, indent=11)
    untested = "Not contrasted. " if item["kind"] == "unexplained_failures" else ""
    yield from (Item(untested + each, indent=11) for each in item["observations"])
    if gain := item["gain"]:
        factor, unit = _UNITS[item["metric"]]
        scaled = "" if gain["scale"] is None else f", scaled by {gain['scale']:.2f} from earlier results"
        share = (
            f"It could remove {percent(item['removable_share'])} of the failures. "
            if item["contrast"]
            else ""
        )
        yield Item(
            f"{share}Predicted gain: {amount(gain['predicted'] * factor)} {unit}, {gain['basis']}{scaled}.",
            indent=11,
        )
    if result := item["result"]:
        yield Item(f"It was marked done {minute(result['done_at'])}, and still holds.", indent=11)
    yield Item(
        f"Effort {item['effort']}, priority {amount(item['priority'])}, id {item['improvement_id']}",
        indent=11,
    )


def _debt(agents: Report) -> Iterator[Block]:
    debts = [(name, each) for name, agent in agents.items() for each in agent["debt"]]
    if not debts:
        return
    figures = ["severity", "effort", "reports", "priority"]
    rows = [
        [name, each["kind"], each["location"] or "-", *(figure(each[column]) for column in figures)]
        for name, each in sorted(debts, key=lambda debt: -debt[1]["priority"])[:_DEBTS_SHOWN]
    ]
    yield Heading("Debt" if len(debts) == len(rows) else f"Debt: the first {len(rows)} of {len(debts):,}")
    yield Table(["agent", "kind", "location", *figures], rows, figures)


def _done(agents: Report) -> Iterator[Block]:
    figures = ["before", "after", "predicted change", "effectiveness"]
    rows = [
        [
            name,
            each["improvement_id"],
            " at ".join(filter(None, (each["subject"], each["location"]))),
            minute(each["done_at"]),
            figure(each["before"]),
            "measuring" if each["measuring"] else figure(each["after"]),
            figure(each["predicted_change"]),
            figure(each["effectiveness"]),
        ]
        for name, agent in agents.items()
        for each in agent["done"]
    ]
    if rows:
        yield Heading("Done")
        yield Table(["agent", "id", "subject", "when", *figures], rows, figures)
