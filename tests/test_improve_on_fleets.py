"""The report on simulated fleets, and `improve` and `done` as a user calls them."""

import json

import pytest

from tests.deployment import write_events
from tests.driver import Driver
from tests.live_driver import LiveDriver
from tests.planted_improvements import PLANTED, SETTINGS, events
from tests.test_improvements import items, report, runs
from trackrecord.cli.main import main

ODD = "<script>[a](http://b) *c* |\x1b[2J\n# d"


def found(seed, *, planted):
    driver = Driver(**SETTINGS)
    for event in events(seed, planted=planted):
        driver.send(**event)
    agents = report(driver)["agents"]
    return {(name, item["kind"], item["subject"]) for name in agents for item in agents[name]["improvements"]}


@pytest.mark.parametrize("seed", range(3))
def test_at_least_nine_of_ten_planted_opportunities_are_found(seed):
    planted = {(name, *opportunity) for name, opportunity in PLANTED.items()}
    assert len({kind for _, kind, _ in planted}) == 10
    assert len(planted - found(seed, planted=True)) <= 1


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


def test_done_sends_the_gain_of_a_spread_with_its_command(monkeypatch, capsys):
    driver = LiveDriver()
    runs(driver, 5, agent="expert", task_type="fix", quality=95, practices=["tdd"])
    runs(driver, 5, task_type="fix", quality=75, measures={"coupling": 0.9})

    async def read_fleet(settings, agent):
        return driver.fleet()

    async def command(settings, commands, patience):
        driver.send(type="command", **commands[0])
        return driver.receipts[-1:]

    monkeypatch.setattr("trackrecord.streams.follower.read_fleet", read_fleet)
    monkeypatch.setattr("trackrecord.streams.producing.command", command)
    ids = [item["improvement_id"] for item in items(driver)]
    assert [main(["done", each, "--agent", "a"]) for each in ids * 2] == [0, 0, 1, 1]
    assert [each["predicted_change"] for each in report(driver)["agents"]["a"]["done"]] == [20, 0.2]
    assert "measured over the next 20 runs" in capsys.readouterr().out
