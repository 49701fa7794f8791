# Alert rules for trackrecord. What to do about each: docs/runbook.md.
# An alert's labels say only which alert it is. All else is an annotation, so that no change repeats an alert.
groups:
  - name: trackrecord
    interval: 15s
    rules:
      # Grafana raises an alarm if this stops.
      - record: trackrecord:rules_running
        expr: vector(1)

      # These two outlive the workers.
      - record: trackrecord:link
        expr: max by (prefix, url) (trackrecord_worker_info) or on (prefix) trackrecord:link
      - record: trackrecord:partitions
        expr: |
          max by (prefix) (trackrecord_partitions)
          or max by (prefix) (max_over_time(trackrecord_partitions[14d]))

      # Partitions that no scraped worker reports.
      - record: trackrecord:partitions_missing
        expr: |
          trackrecord:partitions - count by (prefix) (count by (prefix, partition) (trackrecord_agents))
          or trackrecord:partitions

      # While this is above 0, that an alert is absent does not show that it is over.
      - record: trackrecord:unsure
        expr: |
          trackrecord:partitions_missing
          + (max by (prefix) (trackrecord_catching_up) or trackrecord:partitions)

      # Without the labels that name a worker, and without what a worker finds in a backlog.
      - record: trackrecord:page_seen
        expr: |
          max without (
            instance, job, pod, container, endpoint, node,
            pod_name, kubernetes_pod_name, pod_template_hash, controller_revision_hash
          ) (trackrecord_page_firing unless on (prefix, instance) trackrecord_catching_up == 1)

      # An alert that has fired stays open through any failover or outage, until the workers say otherwise.
      - record: trackrecord:page_open
        expr: |
          max_over_time(trackrecord:page_seen[1m])
          or on (prefix, page_id) (
            trackrecord:page_open
            and on (prefix, page_id) ALERTS{alertstate="firing", page_id!=""}
            and on (prefix) max_over_time(trackrecord:unsure[1m]) > 0
          )

      # Held for as long as it lasts: agents recover well after their incident, and would all alert then.
      # Spend is never held: retries in an outage can run up a bill.
      - record: trackrecord:page_held
        expr: |
          trackrecord:page_open{kind!="fleet_incident"}
          and on (prefix, page_id) (
            trackrecord:page_held
            or trackrecord:page_open and on (prefix, agent) max_over_time(trackrecord_incident_member[5m])
          )
          unless on (prefix, page_id) ALERTS{alertname="TrackrecordPage", alertstate="firing"}
          unless on (prefix, page_id) max_over_time(
            trackrecord_page_info{kind="threshold", metric=~".*(cost|tokens).*"}[5m]
          )

      # A silence may be on another worker than its agent, so it outlasts a failover. It does not outlast a
      # long outage, in which it may have ended.
      - record: trackrecord:silenced
        expr: |
          max by (prefix, agent, kind) (max_over_time(trackrecord_silenced[1m]))
          or trackrecord:silenced
          and on (prefix, agent, kind) max_over_time(trackrecord_silenced[15m])
          and on (prefix) max_over_time(trackrecord:unsure[1m]) > 0

      - record: trackrecord:page_unsilenced
        expr: |
          trackrecord:page_open
          unless on (prefix, agent, kind) trackrecord:silenced
          unless on (prefix, agent) trackrecord:silenced{kind="*"}
          unless on (prefix, kind) trackrecord:silenced{agent="*"}
          unless on (prefix) trackrecord:silenced{agent="*", kind="*"}

      # For Grafana, which has these three as labels, so they must neither change nor end before the alert.
      - record: trackrecord:page_text
        expr: |
          trackrecord:page_text and on (prefix, page_id) ALERTS{page_id!=""}
          or on (prefix, page_id) topk by (prefix, page_id) (
            1, max by (prefix, page_id, summary, version, domain) (trackrecord_page_info)
          )
      - record: trackrecord:page_value
        expr: |
          trackrecord:page_value and on (prefix, page_id) ALERTS{page_id!=""}
          or max by (prefix, page_id) (trackrecord_page_value)
      - record: trackrecord:page_expected
        expr: |
          trackrecord:page_expected and on (prefix, page_id) ALERTS{page_id!=""}
          or max by (prefix, page_id) (trackrecord_page_expected)

      # Also muted when all of its agents are, as a [[notify]] entry's is.
      - alert: TrackrecordFleetIncident
        expr: |
          trackrecord:page_unsilenced{kind="fleet_incident"}
          unless on (prefix) (
            max_over_time(trackrecord_incident_member[5m])
            unless on (prefix) (
              max_over_time(trackrecord_incident_member[5m])
              unless on (prefix, agent) trackrecord:silenced{kind=~"[*]|fleet_incident"}
            )
          )
        labels:
          scope: fleet
        annotations:
          summary: &page_summary >-
            {{ $q := printf "trackrecord_page_info{prefix=%q,page_id=%q}" $labels.prefix $labels.page_id }}
            {{- with printf "%s or last_over_time(%s[1d])" $q $q | query }}{{ . | first | label "summary" }}
            {{- else }}{{ $labels.agent }} has a {{ $labels.kind }} alert.{{ end }}
          link: &fleet_link >-
            {{ with printf "trackrecord:link{prefix=%q}" $labels.prefix | query }}
            {{- . | first | label "url" }}/{{ end }}
          runbook: docs/runbook.md#trackrecordfleetincident

      # One agent's alert of any kind, or a threshold on the fleet. `for` lets an incident be found first,
      # and outlasts the look back above, so that an alert which is over at once wakes nobody.
      - alert: TrackrecordPage
        expr: |
          trackrecord:page_unsilenced{kind!="fleet_incident"}
          unless on (prefix, page_id) trackrecord:page_held
        for: 2m
        labels:
          scope: '{{ if eq $labels.agent "*" }}fleet{{ else }}agent{{ end }}'
        annotations:
          summary: *page_summary
          version: >-
            {{ $q := printf "trackrecord_page_info{prefix=%q,page_id=%q}" $labels.prefix $labels.page_id }}
            {{- with printf "%s or last_over_time(%s[1d])" $q $q | query }}
            {{- . | first | label "version" }}{{ end }}
          domain: >-
            {{ $q := printf "trackrecord_page_info{prefix=%q,page_id=%q}" $labels.prefix $labels.page_id }}
            {{- with printf "%s or last_over_time(%s[1d])" $q $q | query }}
            {{- . | first | label "domain" }}{{ end }}
          value: >-
            {{ $q := printf "trackrecord_page_value{prefix=%q,page_id=%q}" $labels.prefix $labels.page_id }}
            {{- with printf "%s or last_over_time(%s[1d])" $q $q | query }}
            {{- . | first | value }}{{ end }}
          expected: >-
            {{ $q := printf "trackrecord_page_expected{prefix=%q,page_id=%q}" $labels.prefix $labels.page_id }}
            {{- with printf "%s or last_over_time(%s[1d])" $q $q | query }}
            {{- . | first | value }}{{ end }}
          link: &agent_link >-
            {{ with printf "trackrecord:link{prefix=%q}" $labels.prefix | query }}
            {{- . | first | label "url" }}/
            {{- if ne $labels.agent "*" }}#agent={{ urlquery $labels.agent }}{{ end }}{{ end }}
          runbook: docs/runbook.md#trackrecordpage

      # Alertmanager shows these, and its route sends them to nobody.
      - alert: TrackrecordHeldPage
        expr: trackrecord:page_held
        labels:
          severity: none
        annotations:
          summary: "{{ $labels.agent }} has a {{ $labels.kind }} alert that began under a fleet incident."
          runbook: docs/runbook.md#trackrecordheldpage

      - record: trackrecord:agents_held
        expr: |
          count by (prefix) (count by (prefix, agent) (
            trackrecord:page_held and on (prefix, page_id) trackrecord:page_unsilenced
          ))

      - alert: TrackrecordNotRecovered
        expr: trackrecord:agents_held unless on (prefix) trackrecord:page_open{kind="fleet_incident"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The fleet incident is over, but {{ $value }} of its agents still have an alert."
          link: *fleet_link
          runbook: docs/runbook.md#trackrecordnotrecovered

      # One for each agent, so that one which is silent for good hides no other. The route groups them.
      - alert: TrackrecordUnseen
        expr: |
          max by (prefix, agent, status) (max_over_time(trackrecord_unseen[5m]))
          unless on (prefix, agent, status) label_join(trackrecord:silenced, "status", "", "kind")
          unless on (prefix, agent) trackrecord:silenced{kind="*"}
          unless on (prefix, status) label_join(trackrecord:silenced{agent="*"}, "status", "", "kind")
          unless on (prefix) trackrecord:silenced{agent="*", kind="*"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.agent }} is {{ $labels.status }}, so a fall in it would raise no alert."
          link: *agent_link
          runbook: docs/runbook.md#trackrecordunseen

      # The rest are about trackrecord itself, and no silence mutes them.
      - alert: TrackrecordDown
        expr: |
          max by (prefix) (trackrecord:partitions or trackrecord_ready)
          unless max by (prefix) (trackrecord_ready) == 1
          or absent(trackrecord:partitions or trackrecord_ready)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No worker is ready, so no agent is being watched.
          runbook: docs/runbook.md#trackrecorddown

      - alert: TrackrecordPartlyDown
        expr: trackrecord:partitions_missing > 0 and on (prefix) trackrecord_ready == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No scraped worker reports {{ $value }} of the partitions, so their agents cannot alert."
          runbook: docs/runbook.md#trackrecordpartlydown

      - alert: TrackrecordBehind
        expr: max by (prefix) (max_over_time(trackrecord_catching_up[1m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A worker has been catching up for a quarter of an hour, and its new alerts are held back.
          runbook: docs/runbook.md#trackrecordbehind

      - record: trackrecord:dead_letter_ratio
        expr: |
          sum by (prefix) (increase(trackrecord_dead_letters_total[15m]))
          / (sum by (prefix) (increase(trackrecord_intake_entries_total[15m])) > 0)

      # `for` outlasts one burst. It ends only at half the limit, so that a share near 1% does not flap.
      - alert: TrackrecordRefusing
        expr: |
          trackrecord:dead_letter_ratio > 0.01
          or trackrecord:dead_letter_ratio > 0.005
          and on (prefix) ALERTS{alertname="TrackrecordRefusing", alertstate="firing"}
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events become dead letters."
          runbook: docs/runbook.md#trackrecordrefusing

      # Most of these leave no dead letter. By route, since a Collector's few requests carry many spans.
      - record: trackrecord:refused_requests
        expr: sum by (prefix, route, status) (increase(trackrecord_ingest_requests_total{status=~"4.."}[15m]))
      - record: trackrecord:refused_request_ratio
        expr: |
          trackrecord:refused_requests / on (prefix, route) group_left ()
          (sum by (prefix, route) (increase(trackrecord_ingest_requests_total[15m])) > 0)

      # As above, with a least count: on a route that nobody uses, one stray request is all of them.
      - alert: TrackrecordRequestsRefused
        expr: |
          trackrecord:refused_request_ratio > 0.01 and trackrecord:refused_requests > 5
          or trackrecord:refused_request_ratio > 0.005 and trackrecord:refused_requests > 2.5
          and on (prefix, route, status) ALERTS{alertname="TrackrecordRequestsRefused", alertstate="firing"}
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests to {{ $labels.route }} are refused
            with {{ $labels.status }}.
          runbook: docs/runbook.md#trackrecordrequestsrefused

      - alert: TrackrecordServeDown
        expr: |
          max by (prefix) (max_over_time(trackrecord_serve_kafka_up[1d]))
          unless max by (prefix) (trackrecord_serve_kafka_up) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No server can store events, so those sent over HTTP are not taken.
          runbook: docs/runbook.md#trackrecordservedown

      # Any worker may be the one that sends, and one that restarts reports 1 until it has tried.
      - alert: TrackrecordNotifyFailing
        expr: min by (prefix, endpoint) (min_over_time(trackrecord_notify_endpoint_up[2m])) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Notifications to {{ $labels.endpoint }} fail, so its alerts reach nobody."
          runbook: docs/runbook.md#trackrecordnotifyfailing
