# The notification policy when Alertmanager sends: Grafana hands it the alerts that Prometheus does not have.
# It replaces the whole policy: leave it out of a Grafana that has one.
apiVersion: 1
contactPoints:
  - orgId: 1
    name: alertmanager
    receivers:
      - uid: trackrecord-alertmanager
        type: prometheus-alertmanager
        settings:
          url: http://alertmanager:9093
policies:
  - orgId: 1
    receiver: alertmanager
    group_by: [alertname]
    group_interval: 1m
    # Alertmanager takes an alert as over unless it hears of it again within five minutes.
    repeat_interval: 1m
    routes:
      - receiver: alertmanager
        object_matchers: [[alertname, "=~", "Trackrecord.*"], [alertname, "!=", TrackrecordUnmonitored]]
        mute_time_intervals: [trackrecord-always]
