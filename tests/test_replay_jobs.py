"""However a replay is split up, it gives what one entry at a time gives."""

import json
import os
import select
import signal
import subprocess
import time

import pytest

from tests.deployment import trackrecord, write_events
from tests.rich_stream import RULES, as_sent, rich_ledger
from trackrecord.inputs.sorted_files import start_if_in_order
from trackrecord.processors.views.report import report
from trackrecord.schemas.entries import Entry, InputEvent, Refusal, unpack
from trackrecord.schemas.outputs import Alert, DeadLetter
from trackrecord.schemas.settings import Settings
from trackrecord.streams import replay, replay_jobs

SETTINGS = Settings(**RULES)


def entries():
    stored = (entry for record in rich_ledger() for entry in unpack(record))
    return [
        each for each in stored if isinstance(each.body, InputEvent | Refusal) and "events" in each.source
    ]


def replayed(feed):
    outputs = []
    run = replay.Replay(SETTINGS, outputs.append)
    feed(run)
    fleet = run.finish(0)
    return outputs, report(fleet), [agent.standing for agent in fleet.agents()]


def urgent(outputs):
    return [
        o for o in outputs if isinstance(o, DeadLetter) or (isinstance(o, Alert) and o.severity != "info")
    ]


@pytest.fixture(scope="module")
def one_by_one():
    return replayed(lambda run: [run.take(entry) for entry in entries()])


@pytest.mark.parametrize(("count", "every_output"), [(0, True), (2, True), (1, False)])
def test_stretches_and_jobs_change_nothing(one_by_one, monkeypatch, count, every_output):
    monkeypatch.setattr(replay, "STRETCH", 500)
    with replay_jobs.started(count, SETTINGS, every_output=every_output) as jobs:
        outputs, *state = replayed(lambda run: run.take_all(entries(), jobs if count else None))
    wanted = list if every_output else urgent
    assert as_sent(wanted(outputs)) == as_sent(wanted(one_by_one[0]))
    assert any(getattr(output, "kind", "") == "fleet_incident" for output in outputs)
    assert state == list(one_by_one[1:])


def test_a_job_that_dies_is_an_error():
    with replay_jobs.started(1, SETTINGS, every_output=False) as jobs:
        jobs.partitions()
        with pytest.raises(OSError, match="a process of the replay ended"):
            replay.Replay(SETTINGS).take_all(entries()[:10], jobs)


@pytest.fixture
def processes(monkeypatch):
    started, start = [], subprocess.Popen

    def noted(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    return started


@pytest.mark.timeout(20)
def test_a_job_that_is_paused_in_the_middle_of_an_answer_finishes_it(processes, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with replay_jobs.started(1, SETTINGS, every_output=True) as jobs:
        [job] = processes
        jobs.submit({0: [Entry(Refusal(time=1, reason="bad", excerpt="x" * 10_000), 1)] * 200})
        select.select([job.stdout], [], [])
        time.sleep(0.1)
        job.send_signal(signal.SIGSTOP)
        os.waitpid(job.pid, os.WUNTRACED)
        job.send_signal(signal.SIGCONT)
        assert len(jobs.collect()[0].outputs) == 200


def test_ctrl_c_does_not_reach_a_job_even_while_it_starts(processes):
    with replay_jobs.started(1, SETTINGS, every_output=False):
        assert os.getpgid(processes[0].pid) != os.getpgrp()


def test_only_files_that_are_surely_in_order_skip_the_sorting(tmp_path):
    def file(name, *times):
        return str(
            write_events(tmp_path / name, [{"agent": "a", "success": t != 3, "time": t} for t in times])
        )

    early, late = file("early", 1, 2, 2), file("late", "1970-01-01T00:00:02Z", 3)
    assert start_if_in_order([early, late], 1_000) == 1
    for doubtful in (
        [late, early],
        [file("back", 2, 1)],
        [file("none", 1, None)],
        [file("odd", "3 March")],
        ["-"],
    ):
        assert start_if_in_order(doubtful, 1_000) is None
    for files in ([early, late], [late, early]):
        result = json.loads(trackrecord("replay", *files, "--json", "--jobs", "2").stdout)
        assert result["agents"]["a"]["streak"]["series"] == -1
