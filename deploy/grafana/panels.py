"""Grafana's JSON for a panel, a variable and a dashboard."""

from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "trackrecord-prometheus"}
_GRID_WIDTH = 24


def _panel(kind: str, title: str, size: tuple[int, int], targets: list[Json], defaults: Json) -> Json:
    return {
        "type": kind,
        "title": title,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": SOURCE,
        "targets": [{"refId": chr(ord("A") + place), **target} for place, target in enumerate(targets)],
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }


def stat(title: str, query: str, unit: str = "short", *, above_zero: str = "", legend: str = "") -> Json:
    """Never green, since Grafana gives "No data" the base colour. With `legend` it shows that text."""
    steps = [{"color": "text", "value": None}, *([{"color": above_zero, "value": 1}] if above_zero else [])]
    defaults = {"unit": unit, "noValue": "No data", "thresholds": {"mode": "absolute", "steps": steps}}
    target = {"expr": query, "instant": True, "legendFormat": legend}
    options = {
        "textMode": "name" if legend else "value",
        "graphMode": "none",
        "reduceOptions": {"calcs": ["lastNotNull"]},
    }
    return _panel("stat", title, (4, 4), [target], defaults) | {"options": options}


def graph(title: str, unit: str, queries: dict[str, str], width: int = 8) -> Json:
    """`queries` are by their legends."""
    targets = [{"expr": query, "legendFormat": legend} for legend, query in queries.items()]
    return _panel("timeseries", title, (width, 8), targets, {"unit": unit, "min": 0})


def coloured(panel: Json, colours: dict[str, str]) -> Json:
    """By legend. Grafana's own palette would make the first series green, whatever it is."""
    panel["fieldConfig"]["overrides"] = [
        _override(legend, "color", {"mode": "fixed", "fixedColor": colour})
        for legend, colour in colours.items()
    ]
    return panel


def _override(field: str, name: str, setting: object) -> Json:
    return {"matcher": {"id": "byName", "options": field}, "properties": [{"id": name, "value": setting}]}


def table(title: str, query: str, columns: str, value: str = "", empty: str = "No data") -> Json:
    """`columns` are labels. `value` names a last column of ratios. Rows link to their agent."""
    link = "/d/trackrecord-agent?var-prefix=${prefix}&var-agent=${__data.fields.agent_id}"
    no_rate = {"type": "special", "options": {"match": "nan", "result": {"text": "No data"}}}
    defaults = {"unit": "percentunit", "noValue": empty, "mappings": [no_rate]}
    target = {"expr": query, "instant": True, "format": "table"}
    panel = _panel("table", title, (24, 8), [target], defaults)
    panel["fieldConfig"]["overrides"] = [
        _override("agent", "links", [{"title": "This agent", "url": link}]),
        _override("agent_id", "custom.hidden", True),
        _override("summary", "custom.minWidth", 900),
    ]
    names = [*columns.split(), "agent_id", *(["Value"] if value else [])]
    order = {
        "indexByName": {name: place for place, name in enumerate(names)},
        "renameByName": {"Value": value},
    }
    panel["transformations"] = [
        {"id": "filterFieldsByName", "options": {"include": {"names": names}}},
        {"id": "organize", "options": order},
    ]
    return panel


def variable(name: str, query: str, **more: Any) -> Json:
    return {
        "name": name,
        "type": "query",
        "datasource": SOURCE,
        "query": query,
        "refresh": 2,
        "sort": 1,
        **more,
    }


def dashboard(name: str, title: str, variables: list[Json], panels: list[Json]) -> Json:
    """Panels flow from left to right."""
    x = y = height = 0
    for number, panel in enumerate(panels, 1):
        place = panel["gridPos"]
        if x + place["w"] > _GRID_WIDTH:
            x, y, height = 0, y + height, 0
        panel["id"], place["x"], place["y"] = number, x, y
        x, height = x + place["w"], max(height, place["h"])
    return {
        "uid": f"trackrecord-{name}",
        "title": f"trackrecord: {title}",
        "tags": ["trackrecord"],
        "schemaVersion": 36,
        "editable": False,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "links": [
            {"type": "dashboards", "title": "Dashboards", "tags": ["trackrecord"], "keepTime": True},
            {"type": "link", "title": "Open in trackrecord", "url": "${url:raw}/"},
        ],
        "templating": {
            "list": [
                variable("prefix", "label_values(trackrecord:partitions, prefix)"),
                variable("url", 'label_values(trackrecord:link{prefix="$prefix"}, url)', hide=2),
                *variables,
            ]
        },
        "panels": panels,
    }
