"""The three dashboards. An agent is chosen by the hash of its name, so that no name is part of a query."""

from deploy.grafana.panels import Json, coloured, dashboard, graph, stat, table, variable

_CHOSEN = 'trackrecord_agent_info{prefix="$prefix",agent_id="$agent"}'
_LAST = 'window=~"last_.*"'
_COLOURS = {
    "critical": "red",
    "warning": "orange",
    "blind": "purple",
    "silent": "light-purple",
    "not yet watched": "blue",
    "ok": "text",
    "retired": "gray",
}


def _all(metric: str, matchers: str = "") -> str:
    return f'trackrecord_{metric}{{prefix="$prefix"{matchers and ","}{matchers}}}'


def _rate(metric: str, by: str = "prefix") -> str:
    return f"sum by ({by}) (rate({_all(metric)}[$__rate_interval]))"


def _moving_rate(metric: str, by: str = "prefix") -> str:
    """For a counter that moves with its partition. It steps back in a failover, which is no reset."""
    return f"sum by ({by}) (clamp_min(deriv({_all(metric)}[$__rate_interval]), 0))"


def _one(query: str, by: str = "agent") -> str:
    return f"max by ({by}) (({query}) and on (agent) {_CHOSEN})"


def _with_id(query: str) -> str:
    return f"({query}) * on (agent) group_left (agent_id) max by (agent, agent_id) ({_all('agent_info')})"


def _count(matchers: str) -> str:
    """Zero only while there are agents to count."""
    return f"sum({_all('status', matchers)}) or 0 * sum({_all('status')})"


def _missing() -> Json:
    return stat("Partitions unwatched", 'trackrecord:partitions_missing{prefix="$prefix"}', above_zero="red")


def fleet() -> Json:
    rates = f"max by (agent) ({_all('success_ratio', _LAST)})"
    fall = f"{rates} - max by (agent) ({_all('baseline_success_ratio')})"
    statuses = f"max by (agent, status) ({_all('status')})"
    firing = f"max by (agent, kind, summary) ({_all('page_info')})"
    panels = [
        stat("Critical", _count('status="critical"'), above_zero="red"),
        stat("Warning", _count('status="warning"'), above_zero="orange"),
        stat("Blind or silent", _count('status=~"blind|silent"'), above_zero="purple"),
        stat("Not yet watched", _count('status="not yet watched"'), above_zero="blue"),
        stat("Ok", _count('status="ok"')),
        _missing(),
        table(
            "Alerts",
            f"{_with_id(firing)} or on (agent) {firing}",
            "agent kind summary",
            empty="None reported",
        ),
        table(
            "Agents, by the success rate of their last outcomes",
            f"sort({_with_id(f'{statuses} * on (agent) group_left {rates} or {statuses} * NaN')})",
            "agent status",
            "success rate",
        ),
        graph(
            "Furthest below their baseline now",
            "percentunit",
            {"{{agent}}": f"{rates} and on (agent) bottomk(8, {fall.replace('})', '} @ end())')})"},
            12,
        ),
        coloured(
            graph("Agents by status", "short", {"{{status}}": f"sum by (status) ({_all('status')})"}, 12),
            _COLOURS,
        ),
        graph("Outcomes", "ops", {"outcomes": _moving_rate("outcomes_total")}),
        graph("Tokens a second", "short", {"tokens": _moving_rate("tokens_total")}),
        graph("Cost an hour", "currencyUSD", {"cost": f"3600 * {_moving_rate('cost_usd_total')}"}),
    ]
    return dashboard("fleet", "fleet", [], panels)


def agent() -> Json:
    def gauge(metric: str, by: str = "agent") -> str:
        return _one(_all(metric), by)

    def hourly(metric: str, by: str) -> str:
        return _one(f"3600 * {_moving_rate(metric, f'agent, {by}')}", by)

    panels = [
        stat("Status", gauge("status", "status"), legend="{{status}}"),
        stat("Streak", gauge("streak_state", "state"), legend="{{state}}"),
        stat("Last event", f"1000 * {gauge('last_event_timestamp_seconds')}", "dateTimeFromNow"),
        stat("Health score", gauge("health_score")),
        stat("Lessons", f"{gauge('lessons')} or 0 * {gauge('status')}"),
        stat("Open reviews", f"{gauge('open_reviews')} or 0 * {gauge('status')}", above_zero="orange"),
        graph(
            "Success rate",
            "percentunit",
            {"{{window}}": gauge("success_ratio", "window"), "baseline": gauge("baseline_success_ratio")},
            12,
        ),
        graph(
            "By live version", "percentunit", {"{{version}}": gauge("version_success_ratio", "version")}, 12
        ),
        graph(
            "Where a judge samples",
            "percentunit",
            {
                "judged, {{window}}": gauge("judged_ratio", "window"),
                "crashed, {{window}}": gauge("crash_ratio", "window"),
            },
            12,
        ),
        graph(
            "Named scores",
            "short",
            {
                "{{score}}, {{window}}": gauge("score_mean", "score, window"),
                "{{score}}, baseline": gauge("baseline_score_mean", "score"),
            },
            12,
        ),
        table("Alerts", gauge("page_info", "kind, summary"), "kind summary", empty="None reported"),
        graph("Mean duration", "s", {"last outcomes": gauge("mean_duration_seconds")}, 6),
        graph("Mean tokens", "short", {"last outcomes": gauge("mean_tokens")}, 6),
        graph("Mean cost", "currencyUSD", {"last outcomes": gauge("mean_cost_usd")}, 6),
        graph("Mean quality", "short", {"last outcomes": gauge("mean_quality")}, 6),
        graph("Signals an hour", "short", {"{{kind}} {{metric}}": hourly("signals_total", "kind, metric")}),
        graph("Tool sequences an hour", "short", {"{{sequence}}": hourly("sequences_total", "sequence")}),
        graph("Efficiency", "percentunit", {"productive calls": gauge("efficiency_ratio")}),
    ]
    choice = variable(
        "agent",
        f"query_result(max by (agent, agent_id) ({_all('agent_info')}))",
        regex=r'/agent="(?<text>[\s\S]*)", ?agent_id="(?<value>[0-9a-f]+)"/',
    )
    return dashboard("agent", "one agent", [choice], panels)


def processor() -> Json:
    def process(query: str) -> dict[str, str]:
        return {"{{instance}}": f"{query} and on (instance) {_all('ready')}"}

    panels = [
        stat("Workers ready", f"sum({_all('ready')})"),
        stat("Catching up", f"sum({_all('catching_up')})", above_zero="orange"),
        _missing(),
        stat("Agents", f"sum(max by (partition) ({_all('agents')}))"),
        stat("Dead letters, 15 minutes", 'trackrecord:dead_letter_ratio{prefix="$prefix"}', "percentunit"),
        stat("Ledger records lost", f"sum({_all('lost_ledger_records_total')})", above_zero="red"),
        graph("Events", "ops", {"{{result}}": _moving_rate("events_total", "result")}),
        graph(
            "Lag in records",
            "short",
            {
                "input topics": f"sum({_all('input_backlog_records')})",
                "ledger": f"sum({_all('ledger_backlog_records')})",
            },
        ),
        graph("Delay", "s", {"{{instance}}": _all("fold_delay_seconds")}),
        graph(
            "Batch sizes",
            "short",
            {
                "intake, entries": f"{_rate('intake_entries_total')} / {_rate('intake_batches_total')}",
                "fold, records": f"{_rate('fold_records_total')} / {_rate('fold_batches_total')}",
            },
        ),
        graph("Dead letters", "ops", {"{{stage}}": _rate("dead_letters_total", "stage")}),
        graph("Spans", "ops", {"taken": _moving_rate("spans_total")}),
        graph("Traces waiting", "short", {"traces": f"sum({_all('waiting_traces')})"}),
        graph("Last recovery", "s", {"{{instance}}": _all("restore_seconds")}),
        graph("Checkpoints", "ops", {"{{instance}}": _rate("checkpoints_total", "instance")}),
        graph("HTTP requests", "reqps", {"{{status}}": _rate("ingest_requests_total", "status")}),
        graph("Events over HTTP", "ops", {"{{result}}": _rate("ingest_items_total", "result")}),
        graph("Delay of the dashboard", "s", {"{{instance}}": _all("serve_behind_seconds")}),
        graph(
            "Notifications an hour",
            "short",
            {"{{endpoint}} {{result}}": f"3600 * {_rate('notifications_total', 'endpoint, result')}"},
        ),
        graph(
            "Notifications waiting",
            "short",
            {"{{endpoint}}": f"max by (endpoint) ({_all('notifications_waiting')})"},
        ),
        graph(
            "Notification endpoints failing",
            "short",
            {"{{endpoint}}": f"1 - min by (endpoint) ({_all('notify_endpoint_up')})"},
        ),
        graph("Memory", "bytes", process("process_resident_memory_bytes"), 12),
        graph("CPU", "percentunit", process("rate(process_cpu_seconds_total[$__rate_interval])"), 12),
    ]
    return dashboard("processor", "processor", [], panels)
