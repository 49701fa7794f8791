"""What Alertmanager and Grafana share: the variables that say where alerts go, and the messages."""
