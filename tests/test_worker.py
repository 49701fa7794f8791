"""The main job, through a real broker."""

import json
import time
from collections import Counter, defaultdict

from deploy.local.processes import free_port
from tests.deployment import eventually, trackrecord, write_events
from trackrecord.inputs import simulated


def pages(deployment):
    return [alert for alert in deployment.outputs(deployment.topics.alerts) if alert["severity"] != "info"]


def counts(agent):
    return agent["outcomes"], agent["successes"], agent["failures"]


def test_a_real_regression_reaches_the_topic_and_the_metrics(deployment, real_data):
    worker = deployment.worker()
    deployment.run("send", real_data / "upgrade-regressed.jsonl")
    worker.await_events(2_430)
    eventually(lambda: pages(deployment))

    [page] = [page for page in pages(deployment) if page["kind"] == "regression"]
    assert (page["severity"], page["state"], page["agent"]) == ("critical", "firing", "OpenHands")
    assert worker.metric("alert_active", agent="OpenHands", kind="regression", severity="critical") == [1]
    assert worker.metric("success_ratio", agent="OpenHands", window="24h") == [1_475 / (1_475 + 952)]
    report = deployment.report()
    assert counts(report["agents"]["OpenHands"]) == (2_429, 1_475, 952)
    assert (report["accepted"], report["duplicates"], report["rejected"]) == (2_430, 0, 0)
    worker.stop()


def test_a_real_steady_upgrade_pages_no_regression(deployment, real_data):
    # Sent first: a worker that starts later must find it.
    deployment.run("send", real_data / "upgrade-steady.jsonl")
    worker = deployment.worker()
    worker.await_events(2_432)
    deployment.run("send", real_data / "upgrade-steady.jsonl")
    report = deployment.report()
    assert counts(report["agents"]["OpenHands"]) == (2_431, 1_766, 664)
    assert report["duplicates"] == 2_432
    assert worker.metric("alert_active", kind="regression") == [0]
    worker.stop()
    assert [page for page in pages(deployment) if page["kind"] == "regression"] == []


def test_the_worker_and_a_replay_give_each_agent_the_same_outputs(deployment, tmp_path):
    events = list(simulated.events(seed=3, start=time.time() - 90_000, seconds_per_round=60, rounds=1_300))
    file = write_events(tmp_path / "fleet.jsonl", events)
    replayed = trackrecord("replay", file, "--events", "-").stdout.splitlines()
    # A tick between two events of an agent can bring a review of its patterns forward.
    worker = deployment.worker("--set", "tick_interval=1h")
    deployment.run("send", file)
    worker.await_events(len(events))
    worker.stop()
    topics = deployment.topics
    published = deployment.outputs(topics.alerts) + deployment.outputs(topics.patterns)

    def by_agent_and_type(outputs):
        grouped = defaultdict(list)
        for output in outputs:
            grouped[output["agent"], output.get("pattern_id")].append(output)
        return grouped

    live, expected = by_agent_and_type(published), by_agent_and_type(map(json.loads, replayed))
    # A replay ends with a review of each agent's patterns, which a worker makes only when it is due.
    end = max(output["time"] for outputs in expected.values() for output in outputs)
    for key in live.keys() | expected.keys():
        count = len(live[key])
        assert live[key] == expected[key][:count], key
        assert {(o["type"], o["time"]) for o in expected[key][count:]} <= {("pattern_update", end)}, key
    assert {"regression", "shift", "anomaly", "moving_average", "streak"} <= {o["kind"] for o in published}


def test_a_worker_killed_halfway_ends_with_exact_counts(deployment):
    deployment.settings["checkpoint_interval"] = 0.5
    # No ids, so nothing but the high-water marks can stop a double count.
    events = [{"agent": f"a{n % 7}", "success": n % 5 > 0, "tokens": n % 100} for n in range(90_000)]
    worker = deployment.worker()
    deployment.produce(events[:15_000])
    worker.await_events(15_000)
    eventually(lambda: worker.metric("checkpoints_total") > [0])
    deployment.produce(events[15_000:60_000])
    worker.await_events(20_000)
    worker.kill()
    deployment.produce(events[60_000:])

    worker = deployment.worker()
    worker.await_events(len(events))
    report = deployment.report()
    assert (report["accepted"], report["duplicates"], report["rejected"]) == (len(events), 0, 0)
    successes, tokens = Counter(e["agent"] for e in events if e["success"]), Counter()
    for event in events:
        tokens[event["agent"]] += event["tokens"]
    for name, outcomes in Counter(event["agent"] for event in events).items():
        agent = report["agents"][name]
        assert (agent["outcomes"], agent["successes"], agent["tokens"]) == (
            outcomes,
            successes[name],
            tokens[name],
        )
        assert worker.metric("outcomes_total", agent=name) == [outcomes]
    worker.stop()


def test_bad_records_become_dead_letters_and_their_neighbours_count(deployment):
    deployment.settings["max_record_bytes"] = 50_000
    bad = {
        b"{oops": (None, "not JSON"),
        b'{"agent": "caf\xe9", "success": true}': (None, "not UTF-8"),
        b'{"success": true}': ("agent", "is missing"),
        b'{"agent": "a", "success": "yes"}': ("success", "should be a valid boolean"),
        b'{"agent": "a", "success": true, "tokens": NaN}': ("tokens", "should be a finite number"),
        b'{"agent": "a", "success": true, "error": "' + b"x " * 30_000 + b'"}': (None, "too large"),
        b'{"agent": "a", "error": "password=hunter2hunter2"}': ("success", "needs success or status"),
    }
    good = {"agent": "a", "success": True}
    worker = deployment.worker()
    deployment.produce([record for value in bad for record in (good, value)] + [good])
    deployment.produce([{"agent": "a", "tool": "Read", "ok": False}], deployment.topics.tool_calls)
    worker.await_events(2 * len(bad) + 2)
    worker.stop()

    originals = {(r.partition, r.offset): r.value for r in deployment.records(deployment.topics.outcomes)}
    letters = deployment.outputs(deployment.topics.dead_letters)
    assert len(letters) == len(bad)
    for letter in letters:
        field, reason = bad[originals[letter["origin"]["partition"], letter["origin"]["offset"]]]
        assert letter["field"] == field
        assert reason in letter["reason"]
        assert len(letter["excerpt"].encode()) <= 16_384
    report = deployment.report()
    agent = report["agents"]["a"]
    assert (agent["outcomes"], agent["tool_calls"], agent["tool_errors"], report["rejected"]) == (8, 1, 1, 7)
    for topic in (deployment.topics.ledger, deployment.topics.dead_letters):
        assert not any(b"hunter2" in record.value for record in deployment.records(topic))


def test_an_idle_agents_windows_empty_and_odd_names_stay_text(deployment):
    name = 'we"ird\\ {name}\n✓'
    worker = deployment.worker("--set", 'windows=["3s", "1h"]', "--set", "labels.team=core")
    deployment.produce([{"agent": name, "success": True}])
    eventually(lambda: worker.metric("success_ratio", agent=name, window="1h") == [1])
    eventually(lambda: worker.metric("success_ratio", agent=name, window="3s") == [])
    # With no baseline it is not watched, and so must not export a reassuring 0.
    assert worker.metric("alert_active") == []
    assert worker.metric("watched", agent=name) == [0]
    # The follower takes its rules from the ledger.
    agent = deployment.report()["agents"][name]
    assert agent["windows"]["3s"] | {"outcomes": 0, "success_rate": None} == agent["windows"]["3s"]
    assert agent["labels"] == {"team": "core"}
    assert [worker.get(path)[0] for path in ("/healthz", "/", "/table/", "/router/")] == [200, 404, 404, 404]
    worker.stop()


def test_with_no_broker_it_names_the_address():
    address = f"127.0.0.1:{free_port()}"
    for command in (["worker", "--port", "0"], ["report"], ["tail", "alerts"]):
        assert (
            f"cannot connect to Kafka at {address}"
            in trackrecord(*command, "--broker", address, status=2).stderr
        )


def test_a_report_says_what_it_cannot_know(deployment):
    assert "no worker has run under the prefix" in deployment.run("report", status=2).stderr
    deployment.worker().stop()
    deployment.produce([{"agent": "a", "success": True}] * 3)
    done = deployment.run("report", "--json")
    assert "3 records still wait in the input topics" in done.stderr
    assert json.loads(done.stdout)["agents"] == {}
