# The notification policy when Grafana sends, with the times of deploy/alertmanager/alertmanager.yml.
# start.sh puts it in the place of provisioning/alerting/route.yml.
apiVersion: 1
policies:
  - orgId: 1
    receiver: trackrecord
    group_by: [alertname, prefix, agent]
    group_wait: 10s
    group_interval: 1m
    repeat_interval: 12h
    routes:
      # A rule that is blind fires with no severity. One other alert gives the cause for all of them.
      - receiver: trackrecord
        object_matchers: [[alertname, "=~", "Trackrecord.*"], [severity, "=", ""]]
        mute_time_intervals: [trackrecord-always]
      - receiver: trackrecord
        object_matchers: [[alertname, "=", TrackrecordUnseen]]
        group_by: [alertname, prefix]
        group_wait: 5m
        group_interval: 1h
