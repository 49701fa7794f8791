"""The heart of the report: every agent worst first, then the alerts, then what is not being seen."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from trackrecord.cli.dimension_report import about_selection, by_dimension, place_of
from trackrecord.cli.document import Block, Heading, Item, Line, Table
from trackrecord.cli.figures import Report, figure, success, with_interval
from trackrecord.cli.figures import minute as minute
from trackrecord.cli.figures import rate as rate
from trackrecord.cli.limit_report import against_limits
from trackrecord.cli.terminal import counted, listed
from trackrecord.cli.tool_report import by_tool
from trackrecord.processors.record.measures import amount
from trackrecord.processors.views.watching import WORST_FIRST
from trackrecord.schemas.outputs import Alert, Output

_MAX_PAST_PAGES = 20
_MAX_MEMBERS = 100


class PastPages:
    """The last alerts that fired and resolved in a replay. The report holds only those still firing."""

    def __init__(self) -> None:
        self._firing: dict[str, Alert] = {}
        self.last: deque[tuple[Alert, Alert]] = deque(maxlen=_MAX_PAST_PAGES)
        self.count = 0

    def take(self, output: Output) -> None:
        if not isinstance(output, Alert) or output.severity == "info":
            return
        if output.state == "firing":
            self._firing[output.alert_id] = output
        else:
            self.count += 1
            if output.kind == "tool_loop":
                # Each agent's last loop stands for its others, which would crowd out the rarer alerts.
                others = [
                    each for each in self.last if (each[0].agent, each[0].kind) != (output.agent, output.kind)
                ]
                self.last = deque(others, _MAX_PAST_PAGES)
            self.last.append((self._firing.pop(output.alert_id), output))


def _baseline(baseline: Report | None) -> str:
    if baseline is None or not baseline["usable"]:
        return "-"
    return rate(baseline["success_rate"]) + ("*" if baseline["provisional"] else " ")


def _agents(agents: Report) -> Iterator[Block]:
    rows = [
        [
            name,
            agent["status"],
            f"{agent['outcomes']:,}",
            rate(agent["success_rate"]),
            success(list(agent["windows"].values())[-1]),
            _baseline(agent["baseline"]),
            agent["streak"]["state"],
            "; ".join(agent["live_versions"][-2:]) or "-",
        ]
        for name, agent in sorted(agents.items(), key=lambda item: WORST_FIRST.index(item[1]["status"]))
    ]
    lasts = {list(agent["windows"])[-1].replace("_", " ") for agent in agents.values()}
    figures = ["outcomes", "success", f"{lasts.pop() if len(lasts) == 1 else 'lately'} (95%)", "baseline"]
    yield Table(["agent", "status", *figures, "streak", "live version"], rows, figures)
    if any(row[5].endswith("*") for row in rows):
        yield Line("* provisional: learned from the agent's first outcomes, until one is promoted")


def _windows(agent: Report) -> Iterator[Block]:
    means = {"duration_s": "seconds", "tokens": "tokens", "cost_usd": "USD", "quality": "quality"}
    shares = {"judged": "judged_share", "crashed": "crash_rate"} if agent["sampled"] else {}
    rows = [
        [name, f"{window['outcomes']:,}", success(window)]
        + [rate(window[share]) for share in shares.values()]
        + [figure(window[f"mean_{measure}"]) for measure in means]
        for name, window in agent["windows"].items()
    ]
    figures = ["outcomes", "success (95%)", *shares, *(f"mean {unit}" for unit in means.values())]
    yield Table(["window", *figures], rows, figures)
    if agent["tool_calls"]:
        yield Line(f"{counted(agent['tool_calls'], 'tool call')}, of which {agent['tool_errors']:,} failed.")


def _sampling(agent: Report) -> str:
    judged = f"{rate(agent['judged_share'])} of its finished runs were judged ({agent['judged_runs']:,})"
    shown = "unknown" if agent["success_rate"] is None else success(agent)
    return f"success is {shown}: {judged}, and {rate(agent['crash_rate'])} of all crashed"


def _tasks(tasks: Report) -> str:
    solved = "" if tasks["solved"] is None else f"; {rate(tasks['solved'])} succeeded at least once"
    return (
        f"success is {rate(tasks['success_by_attempt'])} by attempt and "
        f"{with_interval(tasks['success_by_task'], tasks['interval'])} by task, over "
        f"{counted(tasks['attempts'], 'attempt')} at {counted(tasks['tasks'], 'task')}{solved}"
    )


def _bunching(bunching: Report) -> str:
    source = "by their sessions or tasks" if bunching["from_labels"] else "as its history shows"
    text = f"its outcomes come in bunches, {source}: {bunching['inflation']:g} weigh as one on its own"
    if (level := bunching["smallest_fall_to"]) is not None:
        text += f". The smallest fall that it can show within about 1,000 verdicts is to {rate(level)}"
    return text


def _notes(agent: Report) -> Iterator[str]:
    if agent["crash_rate"] is not None:
        yield _sampling(agent)
    if agent["by_task"]:
        yield _tasks(agent["by_task"])
    if agent["bunching"]["inflation"] > 1:
        yield _bunching(agent["bunching"])
    for name, each in agent.get("dimension_alerts", {}).items():
        if each["state"] == "watched" and each["pooled_values"]:
            yield (
                f"an alert can name {counted(len(each['watched_values']), 'value')} of {name}; the rarer "
                f"ones, with {rate(each['pooled_share'])} of its runs, are watched as one"
            )
    if waiting := agent["feedback"]["feedback_awaiting_run"]:
        yield f"no run has been found yet for {counted(waiting, 'feedback event')}"


def _evidence(agents: Report) -> Iterator[Block]:
    if notes := [Item(f"{name}: {note}.") for name, agent in agents.items() for note in _notes(agent)]:
        yield Heading("What the rates rest on")
        yield from notes


def _mean(figures: Report) -> str:
    if figures["mean"] is None:
        return "-"
    ends = " to ".join(map(amount, figures["interval"] or ()))
    return amount(figures["mean"]) + (f" ({ends})" if ends else "")


def _scores(agents: Report) -> Iterator[Block]:
    scores = [(who, name, each) for who, agent in agents.items() for name, each in agent["evals"].items()]
    if not scores:
        return
    yield Heading("Named scores")
    rows = []
    for agent, name, score in scores:
        label = name + " (lower is better)" * score["lower_is_better"]
        baseline = figure(score["baseline"])
        rows.append([agent, label, "all", f"{score['values']:,}", _mean(score), baseline])
        windows = [each for each in score["windows"].items() if each[1]["values"]]
        for window, figures in windows if len(agents) == 1 else windows[-1:]:
            rows.append(["", "", window, f"{figures['values']:,}", _mean(figures), ""])
    columns = ["values", "mean (95%)", "baseline"]
    yield Table(["agent", "score", "window", *columns], rows, columns)


def _place(alert: Report) -> Iterator[Block]:
    parts = (*(alert.get("dimensions") or {}).values(), alert.get("tool"), alert.get("error"))
    if any(part and part not in alert["summary"] for part in parts):
        yield Item(f"Where: {place_of(alert)}.", indent=11)
    if members := alert.get("members"):
        more = f", and {len(members) - _MAX_MEMBERS:,} more" if len(members) > _MAX_MEMBERS else ""
        yield Item(f"Members: {', '.join(members[:_MAX_MEMBERS])}{more}.", indent=11)


def _pages(every: Sequence[Report], past: PastPages | None, *, under_incidents: bool) -> Iterator[Block]:
    held = {each for alert in every for each in alert.get("explains", ())} if under_incidents else set()
    firing = [alert for alert in every if alert["alert_id"] not in held]
    yield Heading(f"{counted(len(firing), 'alert')} firing" if firing else "No alert is firing")
    for alert in sorted(firing, key=lambda alert: alert["severity"]):
        yield Item(alert["summary"], f"{alert['severity']:8}")
        yield from _place(alert)
        explained = held.intersection(alert.get("explains", ()))
        if under := [each for each in every if each["alert_id"] in explained] if explained else []:
            alerts = counted(len(under), "alert")
            yield Item(f"It explains {alerts} of theirs, such as {under[0]['summary']}", indent=11)
        for finding in alert.get("found_since", ()):
            yield Item(f"Since then: {finding}.", indent=11)
    if past is not None and past.count:
        shown = f" (the last {len(past.last)})" if past.count > len(past.last) else ""
        yield Heading(f"{counted(past.count, 'alert')} fired and resolved{shown}")
        for fired, resolved in past.last:
            yield Item(fired.summary, f"{fired.severity:8}")
            yield from _place(fired.model_dump())
            yield Item(resolved.summary, "resolved")


def _features(agents: Report) -> Iterator[Block]:
    for feature in sorted({name for agent in agents.values() for name in agent.get("features", ())}):
        yield Heading(f"Feature {feature}")
        for name, agent in agents.items():
            if part := agent.get("features", {}).get(feature):
                shown = {
                    k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in part.items()
                }
                yield Item(f"{name}: " + "; ".join(f"{k.replace('_', ' ')}: {v}" for k, v in shown.items()))


def _blind_spots(agents: Report) -> Iterator[Block]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for name, agent in agents.items():
        for spot in agent["blind_spots"]:
            names[spot].append(name)
    if names:
        yield Heading("Not seen")
    for spot, sharing in names.items():
        yield Item(f"{listed(sharing)}: {spot}.")


def standings(report: Report, past: PastPages | None = None) -> Iterator[Block]:
    agents = report["agents"]
    if not agents:
        yield Line("No run matches." if "not_found" in report else "No agent has sent an event yet.")
        return
    yield from about_selection(report)
    yield from _agents(agents)
    if len(agents) == 1:
        yield from _windows(*agents.values())
    yield from _scores(agents)
    firing = [
        *report["incidents"],
        *report.get("fleet_alerts", ()),
        *(alert for agent in agents.values() for alert in agent["active_alerts"]),
    ]
    yield from _pages(firing, past, under_incidents=len(agents) > 1)
    yield from by_dimension(report)
    yield from by_tool(report)
    yield from against_limits(report)
    yield from _evidence(agents)
    yield from _features(agents)
    yield from _blind_spots(agents)


def totals(report: Report) -> Iterator[Block]:
    events = f"{counted(report['accepted'], 'event')} accepted, {counted(report['duplicates'], 'duplicate')}"
    yield Line(
        f"All agents, as of {minute(report['as_of'])}: {events}, {report['rejected']:,} rejected.", apart=True
    )
    if weekly := report["false_pages_a_week"]:
        often = (
            f"{weekly:.1f} false alerts a week"
            if weekly >= 1
            else f"a false alert in {amount(1 / weekly)} weeks"
        )
        yield Line(f"At this pace the budget allows at most {often}.")
    for processor, errors in report["processor_errors"].items():
        yield Line(f"The processor {processor} failed on {counted(errors, 'event')}: see the dead letters.")
    yield from (Line(f"Note: {note}.") for note in report.get("clocks", ()))
    for text in (*(each["summary"] for each in report.get("silences", ())), *report.get("undelivered", ())):
        yield Line(f"{text[0].upper()}{text[1:].removesuffix('.')}.")
    yield from (Line(f"Not seen: {gap}.") for gap in report["gaps"])
    if report["lost_ledger_records"]:
        yield Line(f"Lost, and in no count: {counted(report['lost_ledger_records'], 'ledger record')}.")
