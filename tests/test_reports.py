"""`report` in each of its forms, and `route`, as a user calls them."""

import json

from tests.deployment import trackrecord, write_events
from trackrecord.cli.report_files import file_name

ODD = "../x | <script>[a](http://b) *c*\n# d"


def fleet(tmp_path):
    rates = {"Solid": (9, 9), "solid": (2, 9), ODD: (9, 1)}
    events = [
        {
            "agent": name,
            "domains": [domain],
            "success": n % 10 < wins,
            "cost_usd": wins / 10,
            "run_id": f"{domain}{n}",
        }
        for n in range(60)
        for name, both in rates.items()
        for domain, wins in zip(("api", "ui"), both, strict=True)
    ]
    return write_events(tmp_path / "events.jsonl", events)


def test_one_agent_and_the_fleet_on_a_terminal(tmp_path):
    one = trackrecord("report", fleet(tmp_path), "--agent", "solid", "--last", 100).stdout
    assert "100 outcomes, 100 with a verdict" in one
    assert "It is clearly worse at tasks in api than at its other work: 20% against 90%." in one
    assert "Send tasks in api elsewhere" in one
    everyone = trackrecord("report", fleet(tmp_path)).stdout
    assert "The most useful patterns" in everyone
    assert "2 agents are strong at tasks in ui: Solid, solid." in everyone
    assert "; weak: solid." in everyone


def test_markdown_keeps_names_as_text(tmp_path):
    text = trackrecord("report", fleet(tmp_path), "--markdown").stdout
    assert r"| ../x \| \<script\>\[a\](http\://b) \*c\*\\n\# d |" in text
    assert [line for line in text.splitlines() if line.startswith("# ")] == ["# The fleet"]


def test_out_writes_the_library_the_profiles_and_a_report_for_each(tmp_path):
    out = tmp_path / "deep" / "out"
    trackrecord("report", fleet(tmp_path), "--out", out)
    library = json.loads((out / "pattern-library.json").read_text())
    assert (len(library["patterns"]), len(library["contradictions"])) == (6, 2)
    agents = json.loads((out / "agent-profiles.json").read_text())["agents"]
    assert agents["solid"]["profile"]["overall"]["successes"] == 66
    assert sorted(out.glob("agents/*")) == sorted(out / agent["report"] for agent in agents.values())
    assert (out / "agents" / "solid.md").read_text().startswith("# solid\n")
    names = [file_name(name).lower() for name in ("a", "A", "a-", "a/", "..", "nul", "日本", "日" * 200)]
    assert len(set(names)) == len(names)
    assert "nul.md" not in names


def test_route_weighs_cost_explores_and_warns(tmp_path):
    def ranked(*flags):
        done = trackrecord("route", fleet(tmp_path), "--json", *flags)
        return [choice["agent"] for choice in json.loads(done.stdout)["agents"]], done.stderr

    agents, warnings = ranked("--domain", "ui")
    assert (agents, "no agent has" in warnings) == (["Solid", "solid", ODD], False)
    assert ranked("--domain", "ui", "--worth", 0.5)[0][0] == ODD
    agents, warnings = ranked("--domain", "iu", "--among", "solid", "--among", "newcomer", "--explore")
    assert sorted(agents) == ["newcomer", "solid"]
    assert "no agent has a record of tasks in iu" in warnings
    assert (
        "between 0 and 100" in trackrecord("route", fleet(tmp_path), "--complexity", "nan", status=2).stderr
    )


def test_the_real_fleet_routes_gaia_to_its_best_agent(real_data):
    out = trackrecord("route", real_data / "fleet.jsonl", "--domain", "gaia").stdout.splitlines()
    assert out[1].startswith("OpenHands/GPT-5.5 ")
    assert out[8].startswith("OpenHands/DeepSeek-V4-Pro ")
    assert "cannot be told apart" in out[-1]
