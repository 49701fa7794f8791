apiVersion: 1
providers:
  - name: trackrecord
    folder: trackrecord
    type: file
    options:
      path: /etc/grafana/dashboards
