# Routes the alerts of deploy/prometheus/rules.yml.
templates: [messages.tmpl]

route:
  receiver: pager
  group_by: [alertname, prefix, agent]
  # The rules have waited already.
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    # Single alerts under a fleet incident. For PAGER_SENDER=notify, start.sh adds all alerts about agents.
    - matchers: ['alertname=~"Trackrecord(HeldPage)"']
      receiver: nobody
      group_by: [alertname, prefix]
    # Agents fall silent one by one when their producer stops.
    - matchers: ['alertname="TrackrecordUnseen"']
      group_by: [alertname, prefix]
      group_wait: 5m
      group_interval: 1h

inhibit_rules:
  - source_matchers: ['alertname="TrackrecordDown"']
    target_matchers: ['alertname=~"Trackrecord(Behind|Unseen|ServeDown)"']
    equal: [prefix]
  # An event with a bad field is both a 400 and a dead letter.
  - source_matchers: ['alertname="TrackrecordRefusing"']
    target_matchers: ['alertname="TrackrecordRequestsRefused"', 'status="400"']
    equal: [prefix]

receivers:
  - name: nobody
  # Keep this one last: start.sh appends files of receivers/ to it.
  - name: pager
