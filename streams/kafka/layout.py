"""The topics that trackrecord needs, and how it creates those that are missing."""

import logging
from collections.abc import Iterable

from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.admin import Admin, NotAllowedError, Topic
from trackrecord.streams.kafka.creation import Plan, Tuning, create
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.kafka.records import collector_topics

log = logging.getLogger(__name__)

RECORD_BYTES = 900_000
"""Packs and checkpoint values are split to this, well inside Kafka's default limit of a megabyte."""

HEADROOM_BYTES = 65_536
"""For what Kafka counts besides a record's value: its key, its headers and its batch's own."""
_MINUTE, _HOUR, _DAY, _MIB = 60_000, 3_600_000, 86_400_000, 1_048_576
_SLOWER = "a restore reads more and takes longer"
_LATER = "an agent's data is deleted later after `forget`"
_IN_SYNC = Tuning("min.insync.replicas", (2,), "the loss of one broker may lose records that it had taken")


def needed(settings: Settings) -> dict[str, dict[str, object]]:
    """Each topic, with the settings without which it would refuse or lose records."""
    topics = Topics(settings.prefix)
    deleted: dict[str, object] = {"cleanup.policy": "delete"}
    compacted: dict[str, object] = {"cleanup.policy": "compact"}
    own = {"max.message.bytes": 1_048_588}
    kept = deleted | own | {"retention.ms": int(settings.ledger_retention * 1_000)}
    return {
        **{
            name: deleted | {"max.message.bytes": settings.max_record_bytes + HEADROOM_BYTES}
            for name in topics.inputs
        },
        topics.alerts: deleted | own,
        topics.dead_letters: deleted | own,
        topics.patterns: compacted | own,
        topics.register: compacted,
        topics.resent: compacted,
        topics.ledger: kept,
        topics.checkpoints: compacted | own,
        # Only then, so that an upgrade needs no new right.
        **({topics.notices: kept} if settings.notify else {}),
    }


def tuning(settings: Settings, name: str, replicas: int) -> list[Tuning]:
    """What a topic can go without. The later values are for services that set a minimum."""
    topics = Topics(settings.prefix)
    by_topic = {
        topics.patterns: [
            Tuning("segment.ms", (_HOUR, 4 * _HOUR), _LATER),
            Tuning("max.compaction.lag.ms", (_DAY, 7 * _DAY), _LATER),
        ],
        topics.ledger: [
            Tuning("retention.bytes", (-1,), "the ledger may be cut by size before `ledger_retention`"),
            Tuning("segment.ms", (6 * _HOUR,), _LATER),
        ],
        topics.notices: [Tuning("segment.ms", (6 * _HOUR,), _LATER)],
        # Only closed segments are compacted, and a restore reads all that is not.
        topics.checkpoints: [
            Tuning("segment.bytes", (16 * _MIB, 50 * _MIB), _SLOWER),
            Tuning("segment.ms", (5 * _MINUTE, 10 * _MINUTE, 4 * _HOUR), f"{_SLOWER}, and {_LATER}"),
            Tuning("min.cleanable.dirty.ratio", (0.3,), _SLOWER),
            Tuning("min.compaction.lag.ms", (0,), _SLOWER),
            Tuning("max.compaction.lag.ms", (_HOUR, 6 * _HOUR, 7 * _DAY), _LATER),
            Tuning("delete.retention.ms", (10 * _MINUTE, _HOUR), _SLOWER),
        ],
    }
    return [*by_topic.get(name, ()), *([_IN_SYNC] if replicas >= 3 else ())]


def all_topics(settings: Settings) -> list[str]:
    return list(needed(settings))


def holding_state(topics: Topics) -> tuple[str, ...]:
    """Those on which a wrong `cleanup.policy` would lose state, and not only records."""
    return topics.ledger, topics.checkpoints, topics.register, topics.notices


def replica_choices(settings: Settings, brokers: int) -> list[int]:
    """In order of preference. Redpanda takes only odd numbers, and -1 leaves the number to the cluster."""
    if settings.replication:
        return [settings.replication]
    # A service may show one address for many brokers, and still insist on three replicas.
    return {1: [1, 3, -1], 2: [2, 3, 1, -1]}.get(brokers, [3, -1])


async def plans(
    admin: Admin, settings: Settings, names: Iterable[str], partitions: int = 0
) -> dict[str, list[Plan]]:
    """The ways to create each topic, the best first. `partitions` overrides the setting."""
    topics = Topics(settings.prefix)
    # The ledger and the checkpoints need the same number of partitions.
    pair = (topics.ledger, topics.checkpoints)
    paired = max((topic.partitions for topic in (await admin.survey(pair))[0].values()), default=0)
    counts = {topics.register: 1, topics.resent: 1, topics.notices: 1} | dict.fromkeys(pair, paired)
    choices = replica_choices(settings, await admin.broker_count())
    return {
        name: [
            Plan(
                name,
                counts.get(name) or partitions or settings.partitions,
                replicas,
                needed(settings)[name],
                tuning(settings, name, replicas),
            )
            for replicas in choices
        ]
        for name in names
    }


async def ensure(
    admin: Admin, settings: Settings, names: Iterable[str], partitions: int = 0
) -> dict[str, Topic]:
    """Creates those that are missing, and describes all. `partitions` overrides the setting."""
    names = list(names)
    found = await admin.describe(names)
    if missing := [name for name in names if name not in found]:
        await create(admin, await plans(admin, settings, missing, partitions))
        found = await admin.describe(names)
        single = any(found[name].replicas == 1 for name in missing if name in found)
        if single and not settings.replication and await admin.broker_count() > 1:
            log.warning(
                "the new topics have one replica, so the loss of a broker loses records: "
                "add a replica to them, and set `replication`"
            )
    return found


async def ensure_inputs(admin: Admin, settings: Settings) -> None:
    """For a producer, which may have no right but to write the outcomes."""
    topics = Topics(settings.prefix)
    found, hidden = await admin.survey(topics.inputs)
    if len(hidden) == len(topics.inputs):
        raise NotAllowedError(f"this user may not write {topics.outcomes}: check --prefix, or grant it Write")
    if missing := [name for name in topics.inputs if name not in found and name not in hidden]:
        try:
            await ensure(admin, settings, missing)
        except NotAllowedError:
            if topics.outcomes in missing:
                raise


async def describe_collectors(admin: Admin, settings: Settings) -> dict[str, Topic]:
    """We do not create the Collector's topics, so a misspelt name would otherwise be read in silence."""
    wanted = collector_topics(settings)
    found = await admin.describe(wanted) if wanted else {}
    if missing := [name for name in wanted if name not in found]:
        raise BrokerError(
            f"there is no topic {missing[0]}: start the Collector first, or correct the otlp settings"
        )
    return found


async def is_fit(admin: Admin, settings: Settings, name: str, partitions: int) -> bool:
    policy = await admin.cleanup_policy(name)
    topic = (await admin.describe([name]))[name]
    return topic.partitions == partitions and policy in (None, needed(settings)[name]["cleanup.policy"])


async def check_internal(admin: Admin, settings: Settings, found: dict[str, Topic]) -> None:
    """Topics made by hand, or by a broker's auto-creation, can be set up so that they would lose state."""
    topics = Topics(settings.prefix)
    ledger, checkpoints = found[topics.ledger].partitions, found[topics.checkpoints].partitions
    if ledger != checkpoints:
        raise BrokerError(
            f"{topics.ledger} has {ledger} partitions and {topics.checkpoints} has {checkpoints}; "
            "they must have the same number"
        )
    unchecked = []
    for name in filter(found.__contains__, holding_state(topics)):
        policy, wanted = await admin.cleanup_policy(name), needed(settings)[name]["cleanup.policy"]
        if policy is None:
            unchecked.append(f"{name} needs cleanup.policy={wanted}")
        elif policy != wanted:
            raise BrokerError(
                f"{name} has cleanup.policy={policy}, which would lose state: set it to {wanted}"
            )
    if unchecked:
        log.warning(
            "compaction could not be checked without the right DescribeConfigs. To keep the state, %s",
            ", ".join(unchecked),
        )
