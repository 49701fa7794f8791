# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: a page fires with the agent's labels, survives a failover, and resolves
    interval: 1m
    input_series:
      - series: trackrecord_alert_active{prefix="p",instance="w1",agent="a",kind="regression",severity="critical",team="x"}
        values: 0+0x4 1x10 stale
      - series: trackrecord_alert_active{prefix="p",instance="w2",agent="a",kind="regression",severity="critical",team="x"}
        values: _x17 1x5 0+0x10
      - series: trackrecord_catching_up{prefix="p",instance="w2"}
        values: 0+0x15 1x3 0+0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: TrackrecordPage}
      - &firing
        eval_time: 8m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels: {prefix: p, agent: a, kind: regression, severity: critical, team: x, scope: agent}
            exp_annotations:
              summary: a has a regression page.
              runbook: docs/runbook.md#trackrecordpage
      - {<<: *firing, eval_time: 16m}
      - {<<: *firing, eval_time: 18m}
      - {eval_time: 26m, alertname: TrackrecordPage}

  - name: an incident holds back its agents' pages and no others, until it is over
    interval: 1m
    input_series:
      - series: trackrecord_alert_active{prefix="p",instance="w1",agent="a",kind="regression",severity="critical",team="x"}
        values: 1x40
      - series: trackrecord_alert_active{prefix="p",instance="w1",agent="b",kind="regression",severity="critical"}
        values: 1x12 0+0x28
      - series: trackrecord_alert_active{prefix="p",instance="w2",agent="*",kind="fleet_incident",severity="critical"}
        values: _ 1x9 stale
      - series: trackrecord_incident_member{prefix="p",instance="w2",agent="b"}
        values: _ 1x9 stale
    alert_rule_test:
      - *firing
      - {<<: *firing, eval_time: 14m}
      - {<<: *firing, eval_time: 20m}
      - eval_time: 2m
        alertname: TrackrecordFleetIncident
        exp_alerts:
          - exp_labels: {prefix: p, agent: "*", kind: fleet_incident, severity: critical, scope: fleet}
            exp_annotations:
              summary: Many agents are failing together, and share a model or an error.
              runbook: docs/runbook.md#trackrecordfleetincident
      - {eval_time: 20m, alertname: TrackrecordFleetIncident}

  - name: a page that comes and goes in a backlog wakes nobody, and one that outlasts it does
    interval: 1m
    input_series:
      - series: trackrecord_alert_active{prefix="p",instance="w1",agent="a",kind="regression",severity="critical",team="x"}
        values: 1x30
      - series: trackrecord_alert_active{prefix="p",instance="w1",agent="b",kind="regression",severity="critical"}
        values: 1x19 0+0x10
      - series: trackrecord_catching_up{prefix="p",instance="w1"}
        values: 1x19 0+0x10
    alert_rule_test:
      - {eval_time: 19m, alertname: TrackrecordPage}
      - {<<: *firing, eval_time: 23m}
      - {eval_time: 14m, alertname: TrackrecordBehind}
      - eval_time: 16m
        alertname: TrackrecordBehind
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: A worker has been catching up for 15 minutes, and its new pages are held back.
              runbook: docs/runbook.md#trackrecordbehind

  - name: one prefix whose workers are gone is not hidden by another's
    interval: 1m
    input_series:
      - series: trackrecord_ready{prefix="p",instance="w1"}
        values: 1x4 0 1x4 stale
      - series: trackrecord_ready{prefix="staging",instance="w2"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: TrackrecordDown}
      - eval_time: 15m
        alertname: TrackrecordDown
        exp_alerts:
          - exp_labels: {prefix: p, severity: critical}
            exp_annotations: &down
              summary: No worker is ready, so no agent is being watched.
              runbook: docs/runbook.md#trackrecorddown

  - name: workers that were never scraped are down
    interval: 1m
    alert_rule_test:
      - eval_time: 4m
        alertname: TrackrecordDown
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}

  - name: refusals page when they last, and one burst does not
    interval: 1m
    input_series:
      - {series: 'trackrecord_events_total{prefix="p",partition="0",result="accepted"}', values: 0+100x60}
      - {series: 'trackrecord_events_total{prefix="p",partition="0",result="rejected"}', values: 0+2x60}
      - {series: 'trackrecord_events_total{prefix="burst",partition="0",result="accepted"}', values: 0+100x60}
      - {series: 'trackrecord_events_total{prefix="burst",partition="0",result="rejected"}', values: 0+0x14 500x45}
    alert_rule_test:
      - eval_time: 27m
        alertname: TrackrecordRefusing
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: Over 1% of the events are refused, and count in no rate.
              runbook: docs/runbook.md#trackrecordrefusing

  - name: agents that have gone silent are one alert
    interval: 1m
    input_series:
      - {series: 'trackrecord_unseen{prefix="p",agent="a",status="silent"}', values: 1x20}
      - {series: 'trackrecord_unseen{prefix="p",agent="b",status="silent"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TrackrecordUnseen}
      - eval_time: 16m
        alertname: TrackrecordUnseen
        exp_alerts:
          - exp_labels: {prefix: p, status: silent, severity: warning}
            exp_annotations:
              summary: 2 agents are silent, so a fall in them would not be paged.
              runbook: docs/runbook.md#trackrecordunseen
