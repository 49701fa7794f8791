"""The report on simulated fleets, and `improve` and `done` as a user calls them."""

import json

import pytest

from tests.deployment import write_events
from tests.driver import Driver
from tests.planted_improvements import PLANTED, SETTINGS, events
from tests.test_improvements import report
from trackrecord.cli.main import main

ODD = "<script>[a](http://b) *c* |\x1b[2J\n# d"


def found(seed, *, planted):
    driver = Driver(**SETTINGS)
    for event in events(seed, planted=planted):
        driver.send(**event)
    agents = report(driver)["agents"]
    return {(name, item["kind"], item["subject"]) for name in agents for item in agents[name]["improvements"]}


@pytest.mark.parametrize("seed", range(3))
def test_ten_planted_opportunities_are_found(seed):
    planted = {(name, *opportunity) for name, opportunity in PLANTED.items()}
    assert len({kind for _, kind, _ in planted}) == 10
    assert found(seed, planted=True) == planted


@pytest.mark.parametrize("seed", range(3))
def test_none_is_found_in_a_noisy_but_healthy_fleet(seed):
    assert found(seed, planted=False) == set()


@pytest.fixture
def improve(tmp_path, capsys):
    def call(*flags, more=(), status=0):
        gap = {"agent": "a", "success": True, "location": ODD, "measures": {"doc_coverage": 40}}
        file = write_events(
            tmp_path / "events.jsonl", [*[gap] * 10, {"agent": "new", "success": True}, *more]
        )
        assert main(["improve", str(file), *flags]) == status
        return capsys.readouterr().out

    return call


def test_on_a_terminal(improve):
    text = improve()
    assert "a: 50 = (success 100 + standards_met 0) / 2" in text
    assert "new: unknown" in text
    assert "Predicted gain: 30 points of coverage, if it met the standard." in text
    assert text.index("Quick wins") < text.index("Plan: now")
    assert "\x1b" not in text
    assert "Nothing to improve" in improve("--agent", "new")
    assert improve("--agent", "nobody", status=2) == ""


def test_markdown_keeps_text_from_events_as_text(improve):
    text = improve("--markdown", "--agent", "a")
    assert text.startswith("# Improvements for a\n")
    assert r"\<script\>\[a\]" in text
    assert [markup for markup in ("<script>", "[a](", "*c*", "\n# d") if markup in text] == []


def test_a_command_in_a_file_marks_an_item_done(improve):
    [item] = json.loads(improve("--json"))["agents"]["a"]["improvements"]
    done = {"type": "command", "action": "complete_improvement", "improvement_id": item["improvement_id"]}
    fixed = {"agent": "a", "success": True, "location": ODD, "measures": {"doc_coverage": 85}}
    text = improve(more=[done | {"agent": "a"}, *[fixed] * 10])
    assert text.splitlines()[-1].split()[-4:] == ["40", "85", "30", "1.5"]
    assert "Plan" not in text


def test_done_sends_the_gain_of_a_spread_with_its_command(deployment):
    work = {"success": True, "task_type": "fix"}
    worker = deployment.worker()
    deployment.send(
        [{**work, "agent": "expert", "quality": 95, "practices": ["tdd"]}] * 5
        + [{**work, "agent": "a", "quality": 75, "measures": {"coupling": 0.9}}] * 5
    )

    def advice():
        return json.loads(deployment.run("improve", "--json").stdout)["agents"]["a"]

    spread, coupling = (item["improvement_id"] for item in advice()["improvements"])
    assert "measured over the next 20 runs" in deployment.run("done", spread, "--agent", "a").stdout
    deployment.run("done", coupling, "--agent", "a")
    deployment.run("done", spread, "--agent", "a", status=1)
    assert [each["predicted_change"] for each in advice()["done"]] == [20, 0.2]
    worker.stop()
