"""That the topics exist, with the settings that they need and the tuning that helps."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from math import inf

from trackrecord.schemas.times import format_span
from trackrecord.streams.kafka import layout
from trackrecord.streams.kafka.records import collector_topics
from trackrecord.streams.operations.doctor.findings import Finding, Status, some
from trackrecord.streams.operations.doctor.site import Site

_AT_LEAST = ("min.insync.replicas", "retention.bytes")
"""For all other tuning, less is better."""


def amount(text: object) -> float:
    """Kafka writes "no limit" as -1."""
    value = float(str(text))
    return inf if value < 0 else value


def _needed(site: Site, name: str, configs: dict[str, str]) -> Iterator[Finding]:
    topics, needed = site.topics, layout.needed(site.settings)[name]
    if (policy := configs["cleanup.policy"]) != needed["cleanup.policy"]:
        holds_state = name in layout.holding_state(topics)
        status: Status = "fail" if holds_state else "warning"
        yield Finding(
            status,
            f"{name} has cleanup.policy={policy}, which can lose {'state' if holds_state else 'records'}",
            f"Set it to {needed['cleanup.policy']}",
        )
    wanted, size = needed.get("max.message.bytes", 0), amount(configs.get("max.message.bytes", -1))
    if name in topics.inputs and size < site.settings.max_record_bytes:
        yield Finding(
            "warning",
            f"{name} refuses records over {size:,.0f} bytes, which `max_record_bytes` allows",
            f"Set its max.message.bytes to {wanted}, or lower `max_record_bytes`",
        )
    elif wanted and name not in topics.inputs and size < layout.RECORD_BYTES + layout.HEADROOM_BYTES:
        yield Finding(
            "fail",
            f"{name} refuses records over {size:,.0f} bytes, and a longer one would stop a worker",
            f"Set its max.message.bytes to {wanted}",
        )
    if (kept := amount(configs.get("retention.ms", -1))) < float(str(needed.get("retention.ms", 0))):
        yield Finding(
            "warning",
            f"{name} keeps records for {format_span(kept / 1_000)}, less than `ledger_retention`",
            f"Set its retention.ms to {needed['retention.ms']}, or lower `ledger_retention`",
        )


def _tuning(site: Site, name: str, configs: dict[str, str]) -> Iterator[Finding]:
    worse = defaultdict(list)
    for each in layout.tuning(site.settings, name, site.found[name].replicas):
        if each.name in configs:
            has, best = amount(configs[each.name]), amount(each.values[0])
            if has < best if each.name in _AT_LEAST else has > best:
                worse[each.cost].append(each)
    for cost, tunings in worse.items():
        yield Finding(
            "note",
            f"{name} has {', '.join(f'{t.name}={configs[t.name]}' for t in tunings)}, so {cost}",
            f"If the cluster allows it, set {', '.join(f'{t.name}={t.values[0]}' for t in tunings)}",
        )


async def _missing(site: Site, names: list[str]) -> AsyncIterator[Finding]:
    missing = [name for name in names if name not in site.found and name not in site.hidden]
    if ours := [name for name in missing if name in layout.all_topics(site.settings)]:
        plans = await layout.plans(site.admin, site.settings, ours)
        yield Finding(
            "fail",
            f"there is no topic {some(ours)}",
            "Check --prefix. Then start a worker that may create topics, or make these: "
            + "; ".join(str(choices[0]) for choices in plans.values()),
        )
    for name in sorted(set(missing) - set(ours)):
        yield Finding(
            "fail", f"there is no topic {name}", "Start the Collector, or correct the otlp settings"
        )


async def check(site: Site) -> AsyncIterator[Finding]:
    topics, own = site.topics, layout.all_topics(site.settings)
    names = [topics.outcomes] if site.role == "producer" else [*own, *collector_topics(site.settings)]
    findings = [finding async for finding in _missing(site, names)]
    ledger, checkpoints = site.found.get(topics.ledger), site.found.get(topics.checkpoints)
    if ledger and checkpoints and ledger.partitions != checkpoints.partitions:
        findings.append(
            Finding(
                "fail",
                f"{topics.ledger} has {ledger.partitions} partitions and {topics.checkpoints} has "
                f"{checkpoints.partitions}",
                "Make both with the same number. If they hold state, export it and import it elsewhere",
            )
        )
    present = [name for name in names if name in own and name in site.found]
    unchecked = [name for name in names if name in site.hidden]
    for name in present:
        if "cleanup.policy" in (configs := await site.admin.configs(name)):
            findings += [*_needed(site, name, configs), *_tuning(site, name, configs)]
        else:
            unchecked.append(name)
    if unchecked:
        what = f"compaction and the other settings of {some(unchecked)} could not be checked"
        findings.append(Finding("note", what, "Run this as a user with DescribeConfigs on them"))
    single = [name for name in present if site.found[name].replicas == 1]
    if single and await site.admin.broker_count() > 1:
        what = f"there is one replica of {some(single)}, so the loss of a broker loses records"
        findings.append(Finding("warning", what, "Add replicas, and set `replication`"))
    for finding in findings or [Finding("ok", "all exist, with the right settings")]:
        yield finding
