"""The part of the report that is split by dimensions."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Line, Table
from trackrecord.cli.figures import Report, figure, rate, success
from trackrecord.cli.terminal import counted
from trackrecord.schemas.dimensions import in_words

_MAX_ALERTS = 2


def place_of(alert: Report) -> str:
    """Whom an alert affects and what broke, where it says so. An older server's alerts lack the fields."""
    parts = (
        in_words(alert.get("dimensions") or {}),
        alert.get("tool") and f"tool {alert['tool']}",
        alert.get("error") and f'error "{alert["error"]}"',
    )
    return "; ".join(filter(None, parts))


def _firing(alert: Report) -> str:
    """With its figures, which a long good past hides in the row's own."""
    if (alert["kind"], alert["metric"]) != ("regression", "success_rate"):
        return f"{alert['kind']} firing"
    return f"regression firing: {rate(alert['expected'])} to {rate(alert['value'])}"


def _notes(row: Report, *, of_many: bool) -> str:
    notes = [*dict.fromkeys(map(_firing, row.get("alerts", ())))][:_MAX_ALERTS]
    if row["stands_out"]:
        worst = f" in {row['worst_agent']}" if row["worst_agent"] and of_many else ""
        notes.append(row["stands_out"] + worst)
    return "; ".join(notes)


def _table(name: str, table: Report, *, of_many: bool) -> Iterator[Block]:
    pooled = table["pooled"]
    rows = [(row["value"], row) for row in table["values"]]
    rows += [(f"({counted(pooled['values'], 'other')})", pooled)] if pooled else []
    rows += [("(none)", table["without"])] if table["without"] else []
    columns: dict[str, list[str]] = {"outcomes": [f"{row['outcomes']:,}" for _, row in rows]}
    if of_many:
        columns["agents"] = [f"{row['agents']:,}" for _, row in rows]
    if any(row["crash_rate"] is not None for _, row in rows):
        columns["verdicts"] = [f"{row['verdicts']:,}" for _, row in rows]
        columns["crashed"] = [rate(row["crash_rate"]) for _, row in rows]
    columns["success (95%)"] = [success(row) for _, row in rows]
    if any(row["lately"]["outcomes"] < row["outcomes"] for _, row in rows):
        columns["lately (95%)"] = [success(row["lately"]) for _, row in rows]
    columns["others"] = [rate(row["other_rate"]) for _, row in rows]
    if any(row["cost_usd"] is not None for _, row in rows):
        columns["USD"] = [figure(row["cost_usd"]) for _, row in rows]
    yield Heading(
        f"By {name}: {counted(table['distinct_values'], 'value')} in {counted(table['outcomes'], 'run')}"
    )
    cells = zip(rows, *columns.values(), strict=True)
    lines = [[label, *figures, _notes(row, of_many=of_many)] for (label, row), *figures in cells]
    yield Table([name, *columns, "notes"], lines, [*columns])
    if pooled:
        yield Line(
            f"Pooled: {counted(pooled['values'], 'rarer value')}, with "
            f"{rate(pooled['outcomes'] / table['outcomes'])} of the runs. "
            f"`report --where {name}=VALUE` shows any."
        )


def by_dimension(report: Report) -> Iterator[Block]:
    """The one agent's tables, or else the fleet's."""
    agents = list(report["agents"].values())
    tables = (agents[0] if len(agents) == 1 else report).get("dimensions", {})
    where = agents[0].get("selection", {}).get("where", {})
    for name, table in tables.items():
        if table["distinct_values"] > 1 or name not in where:
            yield from _table(name, table, of_many=len(agents) > 1)


def about_selection(report: Report) -> Iterator[Block]:
    if selections := [agent["selection"] for agent in report["agents"].values() if "selection" in agent]:
        elsewhere = sum(each["alerts_elsewhere"] for each in selections)
        yield Line(
            f"Only the runs with {selections[0]['words']}, among the last "
            f"{sum(each['among'] for each in selections):,}. Status, baseline, streak, version and "
            "tool calls are of all runs."
            + (f" Left out: {counted(elsewhere, 'alert')} about others." if elsewhere else "")
        )
