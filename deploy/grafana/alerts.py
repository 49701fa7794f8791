"""Grafana's alert rules.

Prometheus decides what pages. One rule here watches Prometheus, which cannot report its own end. The others
repeat its alerts for those who have no Alertmanager, and are paused so that nothing pages twice.
"""

import re
from pathlib import Path

from deploy.grafana.panels import SOURCE, Json

_RULES = Path(__file__).parents[1] / "prometheus" / "rules.yml"


def _rule(title: str, query: str, summary: str, **more: object) -> Json:
    return {
        "uid": title.lower(),
        "title": title,
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": SOURCE["uid"],
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": {"refId": "A", "expr": query, "instant": True},
            },
            {
                "refId": "B",
                "datasourceUid": "__expr__",
                "model": {"refId": "B", "type": "math", "expression": "${A} > 0"},
            },
        ],
        "for": "0s",
        "noDataState": "OK",
        "execErrState": "OK",
        "annotations": {"summary": summary, "runbook": f"docs/runbook.md#{title.lower()}"},
        **more,
    }


def _repeat(name: str) -> Json:
    firing = f'max without (alertname, alertstate) (ALERTS{{alertname="{name}",alertstate="firing"}})'
    about = '{{ index $labels "agent" }} {{ index $labels "kind" }}'
    return _rule(name, f"{firing} or on () vector(0)", f"{name} fires. {about}", isPaused=True)


def rules() -> Json:
    watchdog = _rule(
        "TrackrecordUnmonitored",
        "absent(trackrecord:rules_running) or vector(0)",
        "Prometheus does not answer, or does not run trackrecord's rules, so nothing can page.",
        labels={"severity": "critical"},
        noDataState="Alerting",
        execErrState="Alerting",
    ) | {"for": "5m"}
    names = re.findall(r"- alert: (\w+)", _RULES.read_text())
    repeats = [_repeat(name) for name in names if name != "TrackrecordHeldPage"]
    group = {"orgId": 1, "name": "trackrecord", "folder": "trackrecord", "interval": "30s"}
    return {"apiVersion": 1, "groups": [group | {"rules": [watchdog, *repeats]}]}
