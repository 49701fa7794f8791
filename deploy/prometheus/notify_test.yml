# promtool test rules deploy/prometheus/notify_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: a silence mutes its agent and kind, from any worker, and what still fires pages when it ends
    interval: 1m
    input_series:
      - {series: 'trackrecord_silenced{prefix="both",instance="w2",agent="a",kind="regression"}', values: 1x4 stale}
      - {series: 'trackrecord_page_firing{prefix="both",instance="w1",agent="a",kind="regression",severity="critical",page_id="1"}', values: 1x9}
      - {series: 'trackrecord_silenced{prefix="agent",agent="a",kind="*"}', values: 1x9}
      - {series: 'trackrecord_page_firing{prefix="agent",agent="a",kind="shift",severity="warning",page_id="1"}', values: 1x9}
      - {series: 'trackrecord_silenced{prefix="kind",agent="*",kind="timeouts"}', values: 1x9}
      - {series: 'trackrecord_page_firing{prefix="kind",agent="a",kind="timeouts",severity="warning",page_id="1"}', values: 1x9}
      - {series: 'trackrecord_silenced{prefix="all",agent="*",kind="*"}', values: 1x9}
      - {series: 'trackrecord_page_firing{prefix="all",agent="a",kind="shift",severity="warning",page_id="1"}', values: 1x9}
      - {series: 'trackrecord_page_firing{prefix="all",agent="*",kind="fleet_incident",severity="critical",page_id="9"}', values: 1x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrackrecordPage}
      - {eval_time: 4m, alertname: TrackrecordFleetIncident}
      - &firing
        eval_time: 9m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels: {prefix: both, agent: a, kind: regression, severity: critical, page_id: "1", scope: agent}
            exp_annotations:
              <<: {version: "", domain: "", value: "", expected: "", link: ""}
              summary: a has a regression alert.
              runbook: docs/runbook.md#trackrecordpage

  - name: a silence of another agent, kind or prefix mutes nothing, and its own ends a firing page
    interval: 1m
    input_series:
      - {series: 'trackrecord_page_firing{prefix="both",agent="a",kind="regression",severity="critical",page_id="1"}', values: 1x6}
      - {series: 'trackrecord_page_firing{prefix="both",agent="*",kind="fleet_incident",severity="critical",page_id="9"}', values: 1x6}
      - {series: 'trackrecord_silenced{prefix="both",agent="b",kind="*"}', values: 1x6}
      - {series: 'trackrecord_silenced{prefix="both",agent="a",kind="shift"}', values: 1x6}
      - {series: 'trackrecord_silenced{prefix="both",agent="*",kind="silent"}', values: 1x6}
      - {series: 'trackrecord_silenced{prefix="other",agent="*",kind="*"}', values: 1x6}
      - {series: 'trackrecord_silenced{prefix="both",agent="a",kind="*"}', values: _x4 1x2}
    alert_rule_test:
      - {<<: *firing, eval_time: 3m}
      - {eval_time: 5m, alertname: TrackrecordPage}
      - &incident
        eval_time: 5m
        alertname: TrackrecordFleetIncident
        exp_alerts:
          - exp_labels: {prefix: both, agent: "*", kind: fleet_incident, severity: critical, page_id: "9", scope: fleet}
            exp_annotations:
              {summary: "* has a fleet_incident alert.", link: "", runbook: "docs/runbook.md#trackrecordfleetincident"}

  - name: an incident is muted while all of its agents are
    interval: 1m
    input_series:
      - {series: 'trackrecord_page_firing{prefix="both",agent="*",kind="fleet_incident",severity="critical",page_id="9"}', values: 1x3}
      - {series: 'trackrecord_incident_member{prefix="both",agent="a"}', values: 1x3}
      - {series: 'trackrecord_silenced{prefix="both",agent="a",kind="*"}', values: 1x3}
      - {series: 'trackrecord_incident_member{prefix="both",agent="b"}', values: 1x3}
      - {series: 'trackrecord_silenced{prefix="both",agent="b",kind="fleet_incident"}', values: 1x3}
      - {series: 'trackrecord_incident_member{prefix="both",agent="c"}', values: _x2 1 1}
      - {series: 'trackrecord_silenced{prefix="both",agent="c",kind="regression"}', values: 1x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: TrackrecordFleetIncident}
      - {<<: *incident, eval_time: 3m}

  - name: a silence outlasts a failover of its worker, but not a long outage
    interval: 1m
    input_series:
      - {series: 'trackrecord_page_firing{prefix="both",instance="w1",agent="a",kind="regression",severity="critical",page_id="1"}', values: 1x22}
      - {series: 'trackrecord_partitions{prefix="both",instance="w1"}', values: 2x22}
      - {series: 'trackrecord_catching_up{prefix="both",instance="w1"}', values: 0x22}
      - {series: 'trackrecord_agents{prefix="both",instance="w1",partition="0"}', values: 1x22}
      - {series: 'trackrecord_agents{prefix="both",instance="w2",partition="1"}', values: 1x2 stale}
      - {series: 'trackrecord_silenced{prefix="both",instance="w2",agent="a",kind="*"}', values: 1x2 stale}
    alert_rule_test:
      - {eval_time: 15m, alertname: TrackrecordPage}
      - {<<: *firing, eval_time: 21m}

  - name: silences mute silent and blind agents, each by its kind
    interval: 1m
    input_series:
      - {series: 'trackrecord_ready{prefix="p"}', values: 1x16}
      - {series: 'trackrecord_silenced{prefix="p",agent="a",kind="silent"}', values: 1x16}
      - {series: 'trackrecord_unseen{prefix="p",agent="a",status="silent"}', values: 1x16}
      - {series: 'trackrecord_silenced{prefix="p",agent="b",kind="*"}', values: 1x16}
      - {series: 'trackrecord_unseen{prefix="p",agent="b",status="silent"}', values: 1x16}
      - {series: 'trackrecord_silenced{prefix="p",agent="*",kind="blind"}', values: 1x16}
      - {series: 'trackrecord_unseen{prefix="p",agent="c",status="blind"}', values: 1x16}
      - {series: 'trackrecord_silenced{prefix="p",agent="d",kind="regression"}', values: 1x16}
      - {series: 'trackrecord_unseen{prefix="p",agent="d",status="silent"}', values: 1x16}
      - {series: 'trackrecord_silenced{prefix="all",agent="*",kind="*"}', values: 1x16}
      - {series: 'trackrecord_unseen{prefix="all",agent="e",status="silent"}', values: 1x16}
    alert_rule_test:
      - eval_time: 16m
        alertname: TrackrecordUnseen
        exp_alerts:
          - exp_labels: {prefix: p, agent: d, status: silent, severity: warning}
            exp_annotations:
              summary: d is silent, so a fall in it would raise no alert.
              link: ""
              runbook: docs/runbook.md#trackrecordunseen

  - name: a silenced incident still holds its agents' pages, and a silenced agent need not recover
    interval: 1m
    input_series:
      - {series: 'trackrecord_page_firing{prefix="p",agent="*",kind="fleet_incident",severity="critical",page_id="9"}', values: 1x2 stale}
      - {series: 'trackrecord_silenced{prefix="p",agent="*",kind="fleet_incident"}', values: 1x36}
      - {series: 'trackrecord_page_firing{prefix="p",agent="a",kind="regression",severity="critical",page_id="1"}', values: 1x36}
      - {series: 'trackrecord_incident_member{prefix="p",agent="a"}', values: 1x2 stale}
      - {series: 'trackrecord_silenced{prefix="p",agent="a",kind="regression"}', values: _x4 1x32}
    alert_rule_test:
      - {eval_time: 2m, alertname: TrackrecordFleetIncident}
      - {eval_time: 3m, alertname: TrackrecordPage}
      - {eval_time: 36m, alertname: TrackrecordNotRecovered}

  - name: an endpoint that stays dead pages through a restart and a silence of all, and a short fault does not
    interval: 1m
    input_series:
      - {series: 'trackrecord_silenced{prefix="p",agent="*",kind="*"}', values: 1x16}
      - {series: 'trackrecord_ready{prefix="p"}', values: 0x16}
      - {series: 'trackrecord_notify_endpoint_up{prefix="p",instance="w1",endpoint="ops"}', values: 0x4 1 0x6 1x3}
      - {series: 'trackrecord_notify_endpoint_up{prefix="p",instance="w2",endpoint="ops"}', values: 1x16}
      - {series: 'trackrecord_notify_endpoint_up{prefix="p",instance="w1",endpoint="chat"}', values: 0x4 1x11}
    alert_rule_test:
      - {eval_time: 9m, alertname: TrackrecordNotifyFailing}
      - eval_time: 11m
        alertname: TrackrecordNotifyFailing
        exp_alerts:
          - exp_labels: {prefix: p, endpoint: ops, severity: critical}
            exp_annotations:
              summary: Notifications to ops fail, so its alerts reach nobody.
              runbook: docs/runbook.md#trackrecordnotifyfailing
      - {eval_time: 16m, alertname: TrackrecordNotifyFailing}
      - eval_time: 4m
        alertname: TrackrecordDown
        exp_alerts:
          - exp_labels: {prefix: p, severity: critical}
            exp_annotations:
              summary: No worker is ready, so no agent is being watched.
              runbook: docs/runbook.md#trackrecorddown
