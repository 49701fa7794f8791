"""A success that means only that nothing crashed never passes for a verdict without a word."""

import pytest

from tests.deployment import write_events
from tests.driver import Driver
from tests.test_gate import judged, ran
from trackrecord.cli.main import main


@pytest.mark.parametrize("kept_runs", [5_000, 500])
def test_a_candidate_that_nobody_judged_does_not_pass_against_a_judged_baseline(kept_runs):
    driver = Driver(horizons={"runs": kept_runs})
    ran(driver, "old", 800, 1_000)
    ran(driver, "new", 300, 300, assumed=True)
    result = judged(driver, baseline=None)
    assert (result.verdict, result.notes) == (
        "inconclusive",
        ["300 of the candidate's successes mean only that nothing crashed"],
    )


def test_a_candidate_that_crashes_less_passes_with_a_note():
    driver = Driver()
    ran(driver, "old", 210, 300, assumed=True)
    ran(driver, "new", 300, 300, assumed=True)
    result = judged(driver)
    assert (result.verdict, len(result.notes)) == ("pass", 1)


@pytest.mark.parametrize("command", [["route"], ["improve"], ["explain", "--agent", "traced"]])
def test_an_answer_that_rests_on_them_comes_with_a_warning(command, tmp_path, capsys):
    events = [{"agent": "traced", "success": True, "assumed": True}, {"agent": "judged", "success": True}]
    assert main([*command, str(write_events(tmp_path / "in.jsonl", events))]) == 0
    assert "warning: successes of traced mean only that nothing crashed" in capsys.readouterr().err
