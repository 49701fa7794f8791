"""The engine keeps firing alerts by key, also those of a release whose detectors kept their ids."""

import gzip
from pathlib import Path

import msgspec
import pytest

from tests.live_driver import checkpoint, restored
from tests.test_stored_state import reworded
from trackrecord.processors.engine import Alert, Processor
from trackrecord.processors.engine.publishing import MAX_FIRING_OF_A_KIND
from trackrecord.processors.registry import Incidents, Loops, Regression, Shift, Thresholds
from trackrecord.schemas.entries import unpack
from trackrecord.testing import Driver


@pytest.mark.parametrize("restarts", [0, 1])
def test_alerts_that_the_release_fired_keep_their_ids_and_resolve_as_they_did_there(restarts):
    file = Path(__file__).parent / "released_alerts/sample.msgpack.gz"
    sample = msgspec.msgpack.decode(gzip.decompress(file.read_bytes()))
    partition = restored(sample["checkpoint"])
    partition = restored(checkpoint(partition)) if restarts else partition
    firing = [(agent, alert) for agent in partition.agents.values() for alert in agent.publish.firing()]
    assert all(alert.alert_id in agent.firing(alert.kind).values() for agent, alert in firing)
    w1, fleet = partition.agents["w1"], partition.agents[""]
    parts = [*w1[Thresholds].gauges.values(), *fleet[Incidents].open]
    parts += [page for watcher in (Regression, Shift) for _, page in w1[watcher].pages()]
    shown = {*(part.alert_id for part in parts), *w1[Loops].firing.values()} - {""}
    assert shown == {alert.alert_id for agent, alert in firing if agent in (w1, fleet)}

    outputs = partition.fold(entry for record in sample["ledger"] for entry in unpack(record)).outputs
    alerts = [output for output in outputs if isinstance(output, Alert) and output.severity != "info"]
    added = {"dimensions", "tool", "error", "domains", "contrasts"}
    assert [alert.model_dump_json(exclude=added) for alert in alerts] == [*map(reworded, sample["alerts"])]
    assert partition.shared.counts.processor_errors == {}
    old = [alert for alert in alerts if alert.alert_id in [each.alert_id for _, each in firing]]
    assert {alert.kind for alert in old} == {
        "regression",
        "shift",
        "threshold",
        "tool_loop",
        "fleet_incident",
    }
    assert {a.reason for a in old} >= {"recovered", "accepted", "retired", "settings_changed", "run_ended"}


class Tasks(Processor):
    name = "tasks"
    alert_kinds = ("failing_task",)

    def on_recent(self, agent, outcome):
        if not outcome.success:
            agent.publish.fire("failing_task", "success", key=outcome.task_id, summary="It fails.")
        else:
            for key in agent.firing("failing_task") if outcome.task_id == "all" else [outcome.task_id]:
                agent.publish.resolve_key("failing_task", key, "recovered", "It works.")


def test_a_key_fires_once_and_resolves_once():
    driver = Driver(Tasks)
    for task, verdicts in (("x", "100"), ("y", "0"), ("x", "110"), ("all", "1")):
        driver.outcomes(verdicts, task_id=task)
    alerts = driver.alerts("failing_task")
    ids = list(dict.fromkeys(alert.alert_id for alert in alerts))
    assert [(ids.index(alert.alert_id), alert.revision) for alert in alerts] == [
        *((0, 1), (1, 1), (0, 2)),
        *((2, 1), (1, 2), (2, 2)),
    ]
    assert (alerts[0].severity, driver.partition.agents["a"].standing.published.keys) == ("warning", {})
    driver.check()


def test_retiring_frees_the_keys_without_the_features_help():
    driver = Driver(Tasks)
    driver.outcomes("0", task_id="x")
    driver.send(type="command", action="retire_agent")
    driver.outcomes("0", task_id="x")
    assert [alert.reason for alert in driver.alerts("failing_task")] == [None, "retired", None]


def test_firing_alerts_have_a_cap():
    driver = Driver(Tasks)
    for task in range(MAX_FIRING_OF_A_KIND + 2):
        driver.outcomes("0", task_id=task)
    assert (len(driver.alerts("failing_task")), driver.agent()["overflow"]["pages"]) == (
        MAX_FIRING_OF_A_KIND,
        2,
    )


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda publish: publish.fire("other", "m", key="", summary=""), "in no feature's `alert_kinds`"),
        (lambda publish: publish.fire("odd", "m", key="new", summary="x" * 20_000), "at most 16,000 fit"),
        (lambda publish: publish.fire("odd", "m", key=1, summary=""), "key should be text"),
        (lambda publish: publish.resolve_key("odd", "", "over", ""), "validation error"),
    ],
)
def test_an_alert_that_could_not_be_stored_or_read_is_a_dead_letter(call, reason):
    class Odd(Processor):
        name = "odd"
        alert_kinds = ("odd",)

        def on_recent(self, agent, outcome):
            agent.publish.fire("odd", "m", key="", summary="")
            call(agent.publish)

    driver = Driver(Odd)
    fired, *_, letter = driver.outcomes("1")
    assert (letter.processor, reason in letter.reason) == ("odd", True), letter.reason
    driver.restart()
    assert driver.partition.agents["a"].firing("odd") == {"": fired.alert_id}
