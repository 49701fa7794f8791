# Alert rules for trackrecord's workers. What to do about each: docs/runbook.md.
groups:
  - name: trackrecord-agents
    rules:
      # A page's series is absent while its partition moves between workers, and 0 or absent once it is
      # over. Looking back two minutes keeps a failover from resolving the page and firing it again.
      - record: trackrecord:page_firing
        expr: max without (instance, job, pod, container, endpoint) (max_over_time(trackrecord_alert_active[2m])) == 1

      # The agent fails under a fleet incident, or its worker is still folding the past.
      - record: trackrecord:held_back
        expr: |
          max by (prefix, agent) (
            max_over_time(trackrecord_incident_member[5m])
            or trackrecord_alert_active and on (prefix, instance) trackrecord_catching_up == 1
          )

      - alert: TrackrecordFleetIncident
        expr: trackrecord:page_firing{kind="fleet_incident"}
        labels:
          scope: fleet
        annotations:
          summary: Many agents are failing together, and share a model or an error.
          runbook: docs/runbook.md#trackrecordfleetincident

      # `for` gives an incident time to be found first, and outlasts the look back above. A page that is
      # already firing is never held back.
      - alert: TrackrecordPage
        expr: |
          trackrecord:page_firing{kind!="fleet_incident"}
          unless on (prefix, agent, kind) (
            trackrecord:page_firing
            and on (prefix, agent) trackrecord:held_back
            unless on (prefix, agent, kind) ALERTS{alertname="TrackrecordPage", alertstate="firing"}
          )
        for: 3m
        labels:
          scope: agent
        annotations:
          summary: "{{ $labels.agent }} has a {{ $labels.kind }} page."
          runbook: docs/runbook.md#trackrecordpage

  - name: trackrecord-processor
    rules:
      - alert: TrackrecordDown
        expr: |
          max by (prefix) (max_over_time(trackrecord_ready[14d])) == 1
          unless max by (prefix) (trackrecord_ready) == 1
          or absent(max_over_time(trackrecord_ready[14d]) == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No worker is ready, so no agent is being watched.
          runbook: docs/runbook.md#trackrecorddown

      - alert: TrackrecordBehind
        expr: max by (prefix) (trackrecord_catching_up) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A worker has been catching up for 15 minutes, and its new pages are held back.
          runbook: docs/runbook.md#trackrecordbehind

      - alert: TrackrecordRefusing
        expr: |
          sum by (prefix) (increase(trackrecord_events_total{result="rejected"}[15m]))
          > 0.01 * sum by (prefix) (increase(trackrecord_events_total[15m]))
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of the events are refused, and count in no rate.
          runbook: docs/runbook.md#trackrecordrefusing

      - alert: TrackrecordUnseen
        expr: count by (prefix, status) (trackrecord_unseen)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} agents are {{ $labels.status }}, so a fall in them would not be paged."
          runbook: docs/runbook.md#trackrecordunseen
