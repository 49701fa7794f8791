"""`report --out`: the pattern library, the agents' profiles, and a Markdown report for each agent."""

import json
import re
from pathlib import Path

from trackrecord.cli import document, pattern_report, scoreboard
from trackrecord.cli.figures import Report
from trackrecord.schemas.entries import digest
from trackrecord.schemas.patterns import Profile

_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def file_name(agent: str) -> str:
    """Safe on any file system, and different for different agents even where case does not count."""
    slug = re.sub(r"[^a-z0-9]+", "-", agent.lower()).strip("-")[:80]
    plain = slug == agent and not _DEVICES.fullmatch(slug)
    return f"{slug}.md" if plain else f"{slug or 'agent'}_{digest(agent).hex()[:8]}.md"


def blocks(report: Report) -> list[document.Block]:
    agents = list(report["agents"].values())
    patterns = (
        pattern_report.of_agent(agents[0]) if len(agents) == 1 else pattern_report.of_fleet(report["library"])
    )
    return [*scoreboard.standings(report), *(patterns if agents else ()), *scoreboard.totals(report)]


def as_markdown(report: Report) -> str:
    names = list(report["agents"])
    # A saved report is read without the standard error that these went to.
    warnings = [document.Line(f"Warning: {warning}.") for warning in report["warnings"]]
    return document.markdown(names[0] if len(names) == 1 else "The fleet", [*warnings, *blocks(report)])


def write(folder: Path, report: Report, profiles: dict[str, Profile]) -> None:
    agents = report["agents"]
    (folder / "agents").mkdir(parents=True, exist_ok=True)
    library = {
        "as_of": report["as_of"],
        "patterns": [
            {"agent": name, **pattern}
            for name, agent in agents.items()
            for pattern in agent["strength_patterns"] + agent["weakness_patterns"]
        ],
        "correlations": [{"agent": n, **c} for n, agent in agents.items() for c in agent["correlations"]],
        **report["library"],
    }
    described = {
        name: {**agent, "profile": profiles[name].model_dump(), "report": f"agents/{file_name(name)}"}
        for name, agent in agents.items()
    }
    for name, content in (
        ("pattern-library.json", library),
        ("agent-profiles.json", {"as_of": report["as_of"], "agents": described}),
    ):
        (folder / name).write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")
    (folder / "fleet.md").write_text(as_markdown(report), "utf-8")
    for name, agent in agents.items():
        alone = {**report, "agents": {name: agent}, "false_pages_a_week": None}
        (folder / "agents" / file_name(name)).write_text(as_markdown(alone), "utf-8")
