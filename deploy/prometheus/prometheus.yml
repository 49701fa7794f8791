# Prometheus as docker-compose.yml runs it.
global:
  scrape_interval: 15s
  scrape_timeout: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # By DNS, which gives the address of every replica.
  - job_name: trackrecord-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 8066, refresh_interval: 15s}
  - job_name: trackrecord-serve
    static_configs:
      - targets: ["serve:8067"]
