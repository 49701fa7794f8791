"""The report's table of tools."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Item, Line, Table, the_first
from trackrecord.cli.figures import Report, figure, rate
from trackrecord.cli.terminal import counted, listed

_MOST_ROWS = 10
_DURATIONS = {"usual s": "usual_duration_s", "median s": "median_duration_s", "p95 s": "p95_duration_s"}


def by_tool(report: Report) -> Iterator[Block]:
    """The one agent's table, or else the fleet's. A tool with an alert is never left out."""
    agents = list(report["agents"].values())
    of_many = len(agents) > 1
    if not (table := (report if of_many else agents[0]).get("tools")):
        return
    rows = [row for n, row in enumerate(table["tools"]) if n < _MOST_ROWS or row["alerting"] or not of_many]
    columns = {"calls": [f"{row['calls']:,}" for row in rows]}
    if of_many:
        columns["agents"] = [f"{row['agents']:,}" for row in rows]
    for head, name in (
        ("failed", "error_rate"),
        ("usually", "usual_error_rate"),
        ("lately", "recent_error_rate"),
    ):
        columns[head] = [rate(row[name]) for row in rows]
    if any(row["median_duration_s"] is not None for row in rows):
        for head, name in _DURATIONS.items():
            columns[head] = [figure(row[name]) for row in rows]
    yield Heading("Tools" + the_first(len(rows), len(table["tools"])))
    lines = [[row["tool"], row["status"], *rest] for row, *rest in zip(rows, *columns.values(), strict=True)]
    yield Table(["tool", "status", *columns], lines, [*columns])
    for row in rows:
        if of_many and row["alerting"]:
            many = row["alerting_agents"] > len(row["alerting"])
            where = counted(row["alerting_agents"], "agent") if many else listed(row["alerting"])
            yield Item(f"{row['tool']} is {row['status']} in {where}.")
        elif not of_many and row["commonest_error"]:
            yield Item(f'{row["tool"]} fails most often with "{row["commonest_error"]}".')
    if table["pooled_calls"]:
        calls = counted(table["pooled_calls"], "call")
        yield Line(f"Pooled: {calls} of rare tools, of which {table['pooled_failed']:,} failed.")
