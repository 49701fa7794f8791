"""Grafana's alert rules.

Prometheus decides what fires, with its waits, holds and silences. Each rule here follows one of its alerts,
so the two cannot disagree. One more watches Prometheus, which cannot report its own end.

Prometheus stores no annotations, and Grafana's templates cannot query, so an alert's details come as labels.
Provisioning expands no `$` in a query or an annotation. It would in a rule's labels.
"""

from collections.abc import Mapping

from deploy.grafana.panels import SOURCE, Json

_BLIND = "Grafana cannot tell whether this holds: Prometheus or the workers give it no data."
_PAGE = "prefix, page_id"
_COUNT = "{{ $values.A.Value }}"
_SHARE = "{{ $values.A.Value | humanizePercentage }}"


def _label(name: str) -> str:
    """Empty if it is absent, where `$labels.name` would give "[no value]"."""
    return f'{{{{ index $labels "{name}" }}}}'


def _if_label(name: str, then: str, otherwise: str = "") -> str:
    return f'{{{{ if index $labels "{name}" }}}}{then}{otherwise and "{{ else }}"}{otherwise}{{{{ end }}}}'


def _firing(names: str) -> str:
    return f'ALERTS{{alertname=~"Trackrecord({names})",alertstate="firing"}}'


# Grafana has no inhibit rules, so these stand for Alertmanager's.
_UNLESS_DOWN = f"unless on (prefix) {_firing('Down')}"
_UNLESS_REFUSING = f'unless on (prefix, status) label_replace({_firing("Refusing")}, "status", "400", "", "")'


def _rule(title: str, query: str, annotations: Mapping[str, str]) -> Json:
    return {
        "uid": title.lower(),
        "title": title,
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": SOURCE["uid"],
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": {"refId": "A", "expr": query, "instant": True, "range": False},
            },
            {
                "refId": "B",
                "datasourceUid": "__expr__",
                "model": {"refId": "B", "type": "math", "expression": "${A} > 0"},
            },
        ],
        "for": "0s",
        # With the states NoData and Error, Grafana would resolve the alerts that were firing.
        "noDataState": "Alerting",
        "execErrState": "Alerting",
        "annotations": {**annotations, "runbook": f"docs/runbook.md#{title.lower()}"},
    }


def _follow(name: str, summary: str, *steps: str, of_agents: bool = False, **annotations: str) -> Json:
    """`steps` go on from the firing alerts, which all have a severity.

    One more series has no labels. It is 0 while the rule can see, so that no data always means blind.
    """
    alerts = " ".join([f"max without (alertname, alertstate) ({_firing(name)})", *steps])
    sight = "0 * max(trackrecord:rules_running)"
    if of_agents:
        sight = f"count({_firing('Down|PartlyDown')}) or {sight}"
    annotations = {"summary": _if_label("severity", summary, _BLIND), **annotations}
    return _rule(f"Trackrecord{name}", f"({alerts}) or {sight}", annotations)


def _with_labels(name: str, on: str, labels: str, source: str) -> str:
    """An alert for which `source` has no series goes on without the labels."""
    return f"* on ({on}) group_left ({labels}) ({source} or on ({on}) group by ({on}) ({_firing(name)}))"


def _with_text(name: str, on: str, series: str, *labels: str) -> str:
    """As `page_NAME`, since an agent may have a label of its own that is called `domain`."""
    for label in labels:
        series = f'label_join({series}, "page_{label}", "", "{label}")'
    return _with_labels(name, on, ", ".join(f"page_{label}" for label in labels), series)


def _with_link(name: str) -> str:
    # Workers may disagree on the address while a change of it is rolled out.
    return _with_text(name, "prefix", "topk by (prefix) (1, trackrecord:link)", "url")


def _with_figure(figure: str) -> str:
    source = f'count_values by ({_PAGE}) ("page_{figure}", trackrecord:page_{figure})'
    return _with_labels("Page", _PAGE, f"page_{figure}", source)


def _valued(series: str, on: str = "prefix") -> str:
    return f"* on ({on}) group_left () {series}"


def _about_agents() -> list[Json]:
    agent = _label("agent")
    summary = _if_label("page_summary", _label("page_summary"), f"{agent} has a {_label('kind')} alert.")
    fleet_link = _if_label("page_url", f"{_label('page_url')}/")
    # A threshold on the whole fleet has the agent `*`.
    place = '{{ if ne (index $labels "agent") "*" }}#agent={{ index $labels "agent" | urlquery }}{{ end }}'
    agent_link = _if_label("page_url", f"{_label('page_url')}/{place}")
    return [
        _follow(
            "Page",
            summary,
            _with_text("Page", _PAGE, "trackrecord:page_text", "summary", "version", "domain"),
            _with_figure("value"),
            _with_figure("expected"),
            _with_link("Page"),
            of_agents=True,
            version=_label("page_version"),
            domain=_label("page_domain"),
            value=_label("page_value"),
            expected=_label("page_expected"),
            link=agent_link,
        ),
        _follow(
            "FleetIncident",
            summary,
            _with_text("FleetIncident", _PAGE, "trackrecord:page_text", "summary"),
            _with_link("FleetIncident"),
            of_agents=True,
            link=fleet_link,
        ),
        _follow(
            "NotRecovered",
            f"The fleet incident is over, but {_COUNT} of its agents still have an alert.",
            _valued("trackrecord:agents_held"),
            _with_link("NotRecovered"),
            of_agents=True,
            link=fleet_link,
        ),
        _follow(
            "Unseen",
            f"{agent} is {_label('status')}, so a fall in it would raise no alert.",
            _with_link("Unseen"),
            _UNLESS_DOWN,
            of_agents=True,
            link=agent_link,
        ),
    ]


def _health() -> list[Json]:
    return [
        _follow("Down", "No worker is ready, so no agent is being watched."),
        _follow(
            "PartlyDown",
            f"No scraped worker reports {_COUNT} of the partitions, so their agents cannot alert.",
            _valued("trackrecord:partitions_missing"),
        ),
        _follow(
            "Behind",
            "A worker has been catching up for a quarter of an hour, and its new alerts are held back.",
            _UNLESS_DOWN,
        ),
        _follow(
            "Refusing",
            f"{_SHARE} of the events become dead letters.",
            _valued("trackrecord:dead_letter_ratio"),
        ),
        _follow(
            "RequestsRefused",
            f"{_SHARE} of the requests to {_label('route')} are refused with {_label('status')}.",
            _valued("trackrecord:refused_request_ratio", "prefix, route, status"),
            _UNLESS_REFUSING,
        ),
        _follow(
            "ServeDown", "No server can store events, so those sent over HTTP are not taken.", _UNLESS_DOWN
        ),
        _follow("NotifyFailing", f"Notifications to {_label('endpoint')} fail, so its alerts reach nobody."),
    ]


def _file(rules: list[Json]) -> Json:
    group = {"orgId": 1, "name": "trackrecord", "folder": "trackrecord", "interval": "30s"}
    return {"apiVersion": 1, "groups": [group | {"rules": rules}]}


def rules() -> Json:
    return _file([*_about_agents(), *_health()])


def watchdog() -> Json:
    """In a file of its own, for a Grafana that leaves the other alerts to Alertmanager."""
    rule = _rule(
        "TrackrecordUnmonitored",
        "absent(trackrecord:rules_running) or vector(0)",
        {"summary": "Prometheus does not answer, or does not run trackrecord's rules, so nothing can alert."},
    )
    return _file([rule | {"for": "5m", "labels": {"severity": "critical"}}])
