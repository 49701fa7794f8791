"""The shipped rules and the worker's metrics, judged by Prometheus's own tool."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from trackrecord.streams.catalogue import Metric

ROOT = Path(__file__).parents[1]
RULES = ROOT / "deploy" / "prometheus" / "rules.yml"


def promtool(*args, stdin=None):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed: `apt install prometheus`")
    done = subprocess.run(["promtool", *args], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_fire_and_keep_silent():
    promtool("test", "rules", RULES.with_name("rules_test.yml"))


def test_each_rule_uses_real_metrics_and_has_a_runbook_entry():
    rules = RULES.read_text()
    assert set(re.findall(r"trackrecord_\w+", rules)) <= {metric.series for metric in Metric}
    entries = re.findall(r"^## (\w+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"alert: (\w+)", rules)) == sorted(entries)


def test_the_metrics_keep_the_naming_rules(deployment):
    worker = deployment.worker()
    outcome = {"agent": 'a "b"\n', "success": True, "tokens": 5, "cost_usd": 0.1}
    deployment.produce(
        [outcome] * 120
        + [{**outcome, "tokens": 50}, {**outcome, "type": "tool_call", "tool": "x", "ok": True}]
    )
    worker.await_events(122)
    promtool("check", "metrics", stdin=worker.get("/metrics")[1])
    worker.stop()
