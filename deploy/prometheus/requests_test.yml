# promtool test rules deploy/prometheus/requests_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: a producer that is refused after a restart with a new token pages, until it is mended
    interval: 1m
    input_series:
      - series: 'trackrecord_ingest_requests_total{prefix="p",instance="s1",route="/v1/traces",status="200"}'
        values: 0+2x9 stale _x48 0+2x30
      - series: 'trackrecord_ingest_requests_total{prefix="p",instance="s1",route="/v1/traces",status="401"}'
        values: _x10 2+2x49 100x30
      # A busy route does not hide it.
      - series: 'trackrecord_ingest_requests_total{prefix="p",instance="s1",route="/v1/events",status="200"}'
        values: 0+5000x90
    alert_rule_test:
      - {eval_time: 29m, alertname: TrackrecordRequestsRefused}
      - eval_time: 35m
        alertname: TrackrecordRequestsRefused
        exp_alerts:
          - exp_labels: {prefix: p, route: /v1/traces, status: "401", severity: warning}
            exp_annotations:
              summary: 100% of the requests to /v1/traces are refused with 401.
              runbook: docs/runbook.md#trackrecordrequestsrefused
      - {eval_time: 75m, alertname: TrackrecordRequestsRefused}

  - name: a share of refused requests near the limit does not flap
    interval: 1m
    input_series:
      - series: 'trackrecord_ingest_requests_total{prefix="p",route="/v1/events",status="200"}'
        values: 0+980x30 30392+992x29 60160+1000x29
      - series: 'trackrecord_ingest_requests_total{prefix="p",route="/v1/events",status="413"}'
        values: 0+20x30 608+8x29 840x29
    alert_rule_test:
      - eval_time: 55m
        alertname: TrackrecordRequestsRefused
        exp_alerts:
          - exp_labels: {prefix: p, route: /v1/events, status: "413", severity: warning}
            exp_annotations:
              summary: 0.8% of the requests to /v1/events are refused with 413.
              runbook: docs/runbook.md#trackrecordrequestsrefused
      - {eval_time: 80m, alertname: TrackrecordRequestsRefused}

  - name: one bad request, stray probes, a burst, a small share and 503s wake nobody
    interval: 1m
    input_series:
      - series: 'trackrecord_ingest_requests_total{prefix="one",route="/v1/events",status="400"}'
        values: _x5 1x55
      - series: 'trackrecord_ingest_requests_total{prefix="probes",route="/v1/logs",status="401"}'
        values: 1x9 2x9 3x9 4x9 5x9 6x10
      - series: 'trackrecord_ingest_requests_total{prefix="burst",route="/v1/events",status="401"}'
        values: 1x9 5000x50
      - series: 'trackrecord_ingest_requests_total{prefix="few",route="/v1/events",status="200"}'
        values: 0+992x60
      - series: 'trackrecord_ingest_requests_total{prefix="few",route="/v1/events",status="400"}'
        values: 0+8x60
      - series: 'trackrecord_ingest_requests_total{prefix="away",route="/v1/events",status="503"}'
        values: 0+100x60
    alert_rule_test:
      - {eval_time: 24m, alertname: TrackrecordRequestsRefused}
      - {eval_time: 31m, alertname: TrackrecordRequestsRefused}
      - {eval_time: 60m, alertname: TrackrecordRequestsRefused}
