"""The report's table of how near the user's thresholds are to their limits."""

from collections.abc import Iterator

from trackrecord.cli.document import Block, Heading, Table
from trackrecord.cli.figures import Report, figure
from trackrecord.processors.record.measures import amount
from trackrecord.schemas.dimensions import in_words


def against_limits(report: Report) -> Iterator[Block]:
    """The fleet's rules, and an agent's own only in a report on it alone."""
    agents = list(report["agents"].values())
    levels = [*report.get("thresholds", ()), *(agents[0].get("thresholds", ()) if len(agents) == 1 else ())]
    rows = [
        [
            ", ".join(filter(None, (each["agent"], each["version"], in_words(each["dimensions"])))),
            f"{each['statistic']} of {each['measure']}",
            each["window"],
            figure(each["value"]),
            f"{each['side']} {amount(each['limit'])}",
            "firing" * each["firing"],
        ]
        for each in levels
    ]
    if rows:
        yield Heading("Thresholds")
        yield Table(["for", "measure", "window", "value", "fires", ""], rows, ["value"])
