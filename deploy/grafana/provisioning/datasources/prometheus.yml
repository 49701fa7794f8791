apiVersion: 1
datasources:
  - name: trackrecord
    uid: trackrecord-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 15s
