"""Checks a set-up, and changes nothing: it creates no topic, joins no group and writes no record."""

from collections.abc import AsyncIterator, Callable

from aiokafka.errors import KafkaError, TopicAuthorizationFailedError

from trackrecord.schemas.entries import UnreadableFormatError
from trackrecord.schemas.settings import Settings
from trackrecord.streams.kafka import layout
from trackrecord.streams.kafka.admin import NotAllowedError, connect
from trackrecord.streams.kafka.errors import BrokerError, NotSetUpError
from trackrecord.streams.kafka.reading import reader
from trackrecord.streams.kafka.records import collector_topics
from trackrecord.streams.operations.doctor import clocks, retention, rights, rules, topics, traces, workers
from trackrecord.streams.operations.doctor.findings import Finding, unreachable
from trackrecord.streams.operations.doctor.site import Site

Check = Callable[[Site], AsyncIterator[Finding]]

_FOR_PRODUCERS: dict[str, Check] = {"rights": rights.check, "topics": topics.check}
_CHECKS: dict[str, Check] = _FOR_PRODUCERS | {
    "retention": retention.check,
    "losses": retention.check_losses,
    "workers": workers.check,
    "rules": rules.check,
    "clocks": clocks.check,
    "traces": traces.check,
}


async def _findings(check: Check, site: Site) -> AsyncIterator[Finding]:
    """A check that breaks off does not stop the others."""
    try:
        async for finding in check(site):
            yield finding
    except (NotAllowedError, TopicAuthorizationFailedError) as error:
        yield Finding("note", f"not checked: {error}", "Run this as the workers' user")
    except NotSetUpError as error:
        yield Finding("note", f"not checked: {error}", "Run this again once a worker has started")
    except UnreadableFormatError as error:
        yield Finding("fail", f"not checked: {error}", "Run this with the workers' release")
    except (BrokerError, KafkaError, ValueError) as error:
        yield Finding(
            "fail", f"not checked: {error}", "Run this again, and see the workers' and brokers' logs"
        )


async def examine(settings: Settings, role: str, rules_json: str) -> AsyncIterator[tuple[str, Finding]]:
    """Each finding, with the name of its check. `rules_json` is what a worker here would write."""
    try:
        async with connect(settings) as admin, reader(settings) as reads:
            names = [*layout.all_topics(settings), *collector_topics(settings)]
            site = Site(settings, role, rules_json, admin, reads, *await admin.survey(names, rights=True))
            yield "connection", Finding("ok", f"connected to {settings.broker}, prefix {settings.prefix}")
            for name, check in (_FOR_PRODUCERS if role == "producer" else _CHECKS).items():
                async for finding in _findings(check, site):
                    yield name, finding
    except (BrokerError, KafkaError) as error:
        yield "connection", unreachable(error, "Check --broker and the security settings")
