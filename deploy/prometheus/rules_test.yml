# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 30s
tests:
  - name: a page fires with its details, outlasts an outage and a backlog of the workers, and resolves
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",instance="w1",pod="w1",agent="a b/c",kind="regression",severity="critical",page_id="1",team="x"}'
        values: _x4 1x5 stale
      - series: 'trackrecord_page_firing{prefix="p",instance="w2",pod="w2",agent="a b/c",kind="regression",severity="critical",page_id="1",team="x"}'
        values: _x25 1x5 stale
      - series: 'trackrecord_catching_up{prefix="p",instance="w1"}'
        values: 0x9 stale
      - series: 'trackrecord_agents{prefix="p",instance="w1",partition="0"}'
        values: 0x9 stale
      - series: 'trackrecord_catching_up{prefix="p",instance="w2"}'
        values: _x20 1x4 0x15
      - series: 'trackrecord_agents{prefix="p",instance="w2",partition="0"}'
        values: _x20 1x4 0x15
      - series: 'trackrecord_page_info{prefix="p",agent="a b/c",kind="regression",page_id="1",version="m2",domain="api",summary="It fell."}'
        values: 1x9 stale
      - series: 'trackrecord_page_value{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.25x9 stale
      - series: 'trackrecord_page_expected{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.75x9 stale
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x9 stale
      - series: 'trackrecord_partitions{prefix="p"}'
        values: 1x9 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: TrackrecordPage}
      - {eval_time: 5m, alertname: TrackrecordPage}
      - &firing
        eval_time: 6m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels:
              {prefix: p, agent: a b/c, kind: regression, severity: critical, page_id: "1", team: x, scope: agent}
            exp_annotations:
              summary: It fell.
              version: m2
              domain: api
              value: "0.25"
              expected: "0.75"
              link: http://tr/#agent=a+b%2Fc
              runbook: docs/runbook.md#trackrecordpage
      - {<<: *firing, eval_time: 11m}
      - {<<: *firing, eval_time: 19m}
      - {<<: *firing, eval_time: 24m}
      - {<<: *firing, eval_time: 25m}
      - {<<: *firing, eval_time: 26m}
      - {<<: *firing, eval_time: 30m}
      - {eval_time: 32m, alertname: TrackrecordPage}

  - name: a page that comes and goes in a backlog wakes nobody, and one that outlasts it does
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",instance="w1",agent="a b/c",kind="regression",severity="critical",page_id="1",team="x"}'
        values: 1x30
      - series: 'trackrecord_page_firing{prefix="p",instance="w1",agent="b",kind="shift",severity="warning",page_id="2"}'
        values: 1x19 stale
      - series: 'trackrecord_ready{prefix="p",instance="w1"}'
        values: 1x30
      - series: 'trackrecord_catching_up{prefix="p",instance="w1"}'
        values: 1x19 0x10
      - series: 'trackrecord_agents{prefix="p",instance="w1",partition="0"}'
        values: 1x19 0x10
      - series: 'trackrecord_page_info{prefix="p",agent="a b/c",kind="regression",page_id="1",version="m2",domain="api",summary="It fell."}'
        values: 1x30
      - series: 'trackrecord_page_value{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.25x30
      - series: 'trackrecord_page_expected{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.75x30
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x30
      - series: 'trackrecord_partitions{prefix="p"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 21m, alertname: TrackrecordPage}
      - {<<: *firing, eval_time: 22m}
      - {eval_time: 14m, alertname: TrackrecordBehind}
      - eval_time: 16m
        alertname: TrackrecordBehind
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: A worker has been catching up for a quarter of an hour, and its new alerts are held back.
              runbook: docs/runbook.md#trackrecordbehind
      - {eval_time: 22m, alertname: TrackrecordBehind}

  - name: a shift and a lasting loop page, and a short loop does not
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",agent="b",kind="shift",severity="warning",page_id="2"}'
        values: 1x9
      - series: 'trackrecord_page_firing{prefix="p",agent="c",kind="tool_loop",severity="warning",page_id="3"}'
        values: 1x9
      - series: 'trackrecord_page_firing{prefix="p",agent="d",kind="tool_loop",severity="warning",page_id="4"}'
        values: _ 1 stale
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x9
    alert_rule_test:
      - {eval_time: 1m, alertname: TrackrecordPage}
      - eval_time: 3m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels: {prefix: p, agent: b, kind: shift, severity: warning, page_id: "2", scope: agent}
            exp_annotations:
              <<: &bare {version: "", domain: "", value: "", expected: ""}
              summary: b has a shift alert.
              link: http://tr/#agent=b
              runbook: docs/runbook.md#trackrecordpage
          - exp_labels: {prefix: p, agent: c, kind: tool_loop, severity: warning, page_id: "3", scope: agent}
            exp_annotations:
              <<: *bare
              summary: c has a tool_loop alert.
              link: http://tr/#agent=c
              runbook: docs/runbook.md#trackrecordpage

  - name: a broken tool and a fall in volume page, and a tool that is broken under an incident does not
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",agent="b",kind="tool_errors",severity="warning",page_id="2"}'
        values: 1x9
      - series: 'trackrecord_page_info{prefix="p",agent="b",kind="tool_errors",page_id="2",summary="pay fails."}'
        values: 1x9
      - series: 'trackrecord_page_firing{prefix="p",agent="c",kind="volume",severity="warning",page_id="3"}'
        values: 1x9
      - series: 'trackrecord_page_firing{prefix="p",agent="d",kind="tool_errors",severity="warning",page_id="4"}'
        values: 1x9
      - series: 'trackrecord_incident_member{prefix="p",agent="d"}'
        values: 1x9
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 3m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels: {prefix: p, agent: b, kind: tool_errors, severity: warning, page_id: "2", scope: agent}
            exp_annotations:
              <<: *bare
              summary: pay fails.
              link: http://tr/#agent=b
              runbook: docs/runbook.md#trackrecordpage
          - exp_labels: {prefix: p, agent: c, kind: volume, severity: warning, page_id: "3", scope: agent}
            exp_annotations:
              <<: *bare
              summary: c has a volume alert.
              link: http://tr/#agent=c
              runbook: docs/runbook.md#trackrecordpage

  - name: a threshold on the fleet links to the fleet, and an incident holds back no limit on spend
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",agent="*",kind="threshold",severity="warning",page_id="1"}'
        values: 1x4
      - series: 'trackrecord_page_info{prefix="p",agent="*",kind="threshold",page_id="1",metric="runs",summary="Few."}'
        values: 1x4
      - series: 'trackrecord_page_firing{prefix="p",agent="b",kind="threshold",severity="warning",page_id="2"}'
        values: 1x4
      - series: 'trackrecord_page_info{prefix="p",agent="b",kind="threshold",page_id="2",metric="cost_usd",summary="Dear."}'
        values: 1x4
      - series: 'trackrecord_page_firing{prefix="p",agent="b",kind="threshold",severity="warning",page_id="3"}'
        values: 1x4
      - series: 'trackrecord_page_info{prefix="p",agent="b",kind="threshold",page_id="3",metric="success",summary="Low."}'
        values: 1x4
      - series: 'trackrecord_incident_member{prefix="p",agent="b"}'
        values: 1x4
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x4
    alert_rule_test:
      - eval_time: 3m
        alertname: TrackrecordPage
        exp_alerts:
          - exp_labels: {prefix: p, agent: "*", kind: threshold, severity: warning, page_id: "1", scope: fleet}
            exp_annotations:
              <<: *bare
              summary: Few.
              link: http://tr/
              runbook: docs/runbook.md#trackrecordpage
          - exp_labels: {prefix: p, agent: b, kind: threshold, severity: warning, page_id: "2", scope: agent}
            exp_annotations:
              <<: *bare
              summary: Dear.
              link: http://tr/#agent=b
              runbook: docs/runbook.md#trackrecordpage

  - name: an incident holds back its agents' new pages, and those that outlast it become one
    interval: 1m
    input_series:
      # This one fired before the incident.
      - series: 'trackrecord_page_firing{prefix="p",agent="a b/c",kind="regression",severity="critical",page_id="1",team="x"}'
        values: 1x60
      - series: 'trackrecord_incident_member{prefix="p",agent="a b/c"}'
        values: _x5 1x5 stale
      # This one came a minute before the incident was found.
      - series: 'trackrecord_page_firing{prefix="p",agent="b",kind="regression",severity="critical",page_id="2"}'
        values: _x4 1x45 stale
      - series: 'trackrecord_incident_member{prefix="p",agent="b"}'
        values: _x5 1x5 stale
      - series: 'trackrecord_page_firing{prefix="p",agent="*",kind="fleet_incident",severity="critical",page_id="9"}'
        values: _x5 1x5 stale
      - series: 'trackrecord_page_info{prefix="p",agent="*",page_id="9",summary="8 agents on m1 fail."}'
        values: _x5 1x5 stale
      - series: 'trackrecord_catching_up{prefix="p",instance="w1"}'
        values: 0x60
      - series: 'trackrecord_agents{prefix="p",instance="w1",partition="0"}'
        values: 0x60
      - series: 'trackrecord_page_info{prefix="p",agent="a b/c",kind="regression",page_id="1",version="m2",domain="api",summary="It fell."}'
        values: 1x60
      - series: 'trackrecord_page_value{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.25x60
      - series: 'trackrecord_page_expected{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.75x60
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x60
      - series: 'trackrecord_partitions{prefix="p"}'
        values: 1x60
    alert_rule_test:
      - {eval_time: 4m, alertname: TrackrecordFleetIncident}
      - {eval_time: 4m, alertname: TrackrecordHeldPage}
      - eval_time: 5m
        alertname: TrackrecordFleetIncident
        exp_alerts:
          - exp_labels: {prefix: p, agent: "*", kind: fleet_incident, severity: critical, page_id: "9", scope: fleet}
            exp_annotations:
              summary: 8 agents on m1 fail.
              link: http://tr/
              runbook: docs/runbook.md#trackrecordfleetincident
      - eval_time: 6m
        alertname: TrackrecordHeldPage
        exp_alerts:
          - exp_labels: {prefix: p, agent: b, kind: regression, severity: none, page_id: "2"}
            exp_annotations:
              summary: b has a regression alert that began under a fleet incident.
              runbook: docs/runbook.md#trackrecordheldpage
      - {<<: *firing, eval_time: 8m}
      - {<<: *firing, eval_time: 40m}
      - {eval_time: 13m, alertname: TrackrecordFleetIncident}
      - {eval_time: 40m, alertname: TrackrecordNotRecovered}
      - eval_time: 43m
        alertname: TrackrecordNotRecovered
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: The fleet incident is over, but 1 of its agents still have an alert.
              link: http://tr/
              runbook: docs/runbook.md#trackrecordnotrecovered
      - {eval_time: 53m, alertname: TrackrecordNotRecovered}

  - name: an incident holds back no page of an agent outside it
    interval: 1m
    input_series:
      - series: 'trackrecord_page_firing{prefix="p",agent="a b/c",kind="regression",severity="critical",page_id="1",team="x"}'
        values: 1x5
      - series: 'trackrecord_incident_member{prefix="p",agent="b"}'
        values: 1x5
      - series: 'trackrecord_page_info{prefix="p",agent="a b/c",kind="regression",page_id="1",version="m2",domain="api",summary="It fell."}'
        values: 1x5
      - series: 'trackrecord_page_value{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.25x5
      - series: 'trackrecord_page_expected{prefix="p",agent="a b/c",kind="regression",page_id="1"}'
        values: 0.75x5
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x5
      - series: 'trackrecord_partitions{prefix="p"}'
        values: 1x5
    alert_rule_test:
      - {<<: *firing, eval_time: 3m}
      - {eval_time: 3m, alertname: TrackrecordHeldPage}

  - name: one prefix whose workers are gone is not hidden by another's
    interval: 1m
    input_series:
      - series: 'trackrecord_ready{prefix="p",instance="w1"}'
        values: 1x4 0 1x4 stale
      - series: 'trackrecord_partitions{prefix="p",instance="w1"}'
        values: 1x10 stale
      - series: 'trackrecord_agents{prefix="p",instance="w1",partition="0"}'
        values: 1x10 stale
      - series: 'trackrecord_ready{prefix="staging",instance="w2"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: TrackrecordDown}
      - eval_time: 15m
        alertname: TrackrecordDown
        exp_alerts:
          - exp_labels: {prefix: p, severity: critical}
            exp_annotations:
              summary: No worker is ready, so no agent is being watched.
              runbook: docs/runbook.md#trackrecorddown
      - {eval_time: 20m, alertname: TrackrecordPartlyDown}

  - name: workers that were never scraped are down
    interval: 1m
    alert_rule_test:
      - eval_time: 4m
        alertname: TrackrecordDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is ready, so no agent is being watched.
              runbook: docs/runbook.md#trackrecorddown

  - name: a partition that moves is not missed, and one that no scraped worker has is
    interval: 1m
    input_series:
      - series: 'trackrecord_ready{prefix="p",instance="w1"}'
        values: 1x30
      - series: 'trackrecord_partitions{prefix="p",instance="w1"}'
        values: 2x30
      - series: 'trackrecord_agents{prefix="p",instance="w1",partition="0"}'
        values: 5x30
      - series: 'trackrecord_agents{prefix="p",instance="w2",partition="1"}'
        values: 5x3 stale _ 5x4 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: TrackrecordPartlyDown}
      - eval_time: 17m
        alertname: TrackrecordPartlyDown
        exp_alerts:
          - exp_labels: {prefix: p, severity: critical}
            exp_annotations:
              summary: No scraped worker reports 1 of the partitions, so their agents cannot alert.
              runbook: docs/runbook.md#trackrecordpartlydown
      - {eval_time: 17m, alertname: TrackrecordDown}

  - name: dead letters page when they last, do not flap near the limit, and one burst is no page
    interval: 1m
    input_series:
      - series: 'trackrecord_intake_entries_total{prefix="p"}'
        values: 0+1000x90
      - series: 'trackrecord_dead_letters_total{prefix="p",stage="intake"}'
        values: 0+20x30 608+8x29 840x30
      - series: 'trackrecord_intake_entries_total{prefix="burst"}'
        values: 0+1000x90
      - series: 'trackrecord_dead_letters_total{prefix="burst",stage="intake"}'
        values: 0x14 5000x75
      - series: 'trackrecord_intake_entries_total{prefix="few"}'
        values: 0+1000x90
      - series: 'trackrecord_dead_letters_total{prefix="few",stage="intake"}'
        values: 0+8x90
    alert_rule_test:
      - {eval_time: 19m, alertname: TrackrecordRefusing}
      - eval_time: 27m
        alertname: TrackrecordRefusing
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: 2% of the events become dead letters.
              runbook: docs/runbook.md#trackrecordrefusing
      - eval_time: 55m
        alertname: TrackrecordRefusing
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: 0.8% of the events become dead letters.
              runbook: docs/runbook.md#trackrecordrefusing
      - {eval_time: 80m, alertname: TrackrecordRefusing}

  - name: an agent that stays silent pages through a failover, and one that comes back does not
    interval: 1m
    input_series:
      - series: 'trackrecord_unseen{prefix="p",instance="w1",agent="a",status="silent"}'
        values: 1x16 stale
      - series: 'trackrecord_unseen{prefix="p",instance="w2",agent="a",status="silent"}'
        values: _x19 1x5
      - series: 'trackrecord_unseen{prefix="p",agent="b",status="silent"}'
        values: 1x5 stale
      - series: 'trackrecord_worker_info{prefix="p",url="http://tr"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 14m, alertname: TrackrecordUnseen}
      - eval_time: 18m
        alertname: TrackrecordUnseen
        exp_alerts:
          - exp_labels: {prefix: p, agent: a, status: silent, severity: warning}
            exp_annotations:
              summary: a is silent, so a fall in it would raise no alert.
              link: http://tr/#agent=a
              runbook: docs/runbook.md#trackrecordunseen

  - name: a server that restarts is not down, and one that stays away is
    interval: 1m
    input_series:
      - series: 'trackrecord_serve_kafka_up{prefix="p"}'
        values: 1x2 0 0 1x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: TrackrecordServeDown}
      - eval_time: 16m
        alertname: TrackrecordServeDown
        exp_alerts:
          - exp_labels: {prefix: p, severity: warning}
            exp_annotations:
              summary: No server can store events, so those sent over HTTP are not taken.
              runbook: docs/runbook.md#trackrecordservedown
