"""Writes Grafana's dashboards and alert rules: `make docs`."""
