"""The Faust application: one agent on the ledger, and one table of checkpoints.

Faust assigns the partitions, restores the table and feeds the agent. Its windows, `exactly_once` and own
offsets are not used: they go by the wall clock, fail in recovery, and run ahead of failed sends.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import faust
import mode
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.connection import tls_context
from trackrecord.streams.owned import OwnedPartitions
from trackrecord.streams.table import CheckpointTable

log = logging.getLogger(__name__)


def _credentials(settings: Settings) -> Any:
    security = settings.security
    context = tls_context(security)
    if security.sasl and security.password:
        # With SASL, Faust ignores a context that is given anywhere else.
        password = security.password.get_secret_value()
        return faust.SASLCredentials(
            username=security.username, password=password, mechanism=security.sasl, ssl_context=context
        )
    return context


class FoldApp:
    def __init__(
        self,
        settings: Settings,
        partitions: int,
        owned: OwnedPartitions,
        datadir: str,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._settings = settings
        self._topics = topics = Topics(settings.prefix)
        self._fail = fail
        self.owned = owned
        self.serving = False
        """False from the start of a rebalance until the table is restored."""
        self.rebalance_began = time.monotonic()
        self.restore_seconds = 0.0
        self.on_serving: Callable[[], None] = lambda: None
        self.app = app = faust.App(
            topics.fold_group,
            broker=[f"kafka://{address}" for address in settings.broker.split(",")],
            broker_credentials=_credentials(settings),
            broker_client_id="trackrecord",
            broker_session_timeout=settings.session_timeout,
            broker_rebalance_timeout=3 * settings.session_timeout,
            broker_request_timeout=settings.session_timeout + 5,
            broker_heartbeat_interval=1,
            # These two count packs, of up to a megabyte each.
            broker_max_poll_records=32,
            stream_buffer_maxsize=64,
            stream_wait_empty=False,
            store="memory://",
            datadir=datadir,
            table_standby_replicas=0,
            # Any other supervisor would skip the record that raised.
            agent_supervisor=mode.CrashingSupervisor,
            topic_disable_leader=True,
            topic_allow_declare=False,
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            Table=CheckpointTable,
        )
        app.boot_strategy.enable_kafka_producer = False
        app.transport = self._transport()
        table = app.Table(
            "checkpoints",
            key_type=bytes,
            value_type=bytes,
            partitions=partitions,
            changelog_topic=app.topic(
                topics.checkpoints, key_type=bytes, value_type=bytes, acks=False, allow_empty=True
            ),
            recovery_buffer_size=100,
        )
        assert isinstance(table, CheckpointTable)
        self.table = table
        app.agent(app.topic(topics.ledger, value_type=bytes), name="fold")(self._fold)
        app.on_partitions_revoked.connect(self._guarded(self._revoked))
        app.on_partitions_assigned.connect(self._guarded(self._assigned))
        app.on_rebalance_complete.connect(self._guarded(self._restore))

    def _guarded(self, handler: Callable[[], Coroutine[Any, Any, None]]) -> Any:
        async def guarded(*arguments: object, **keywords: object) -> None:
            try:
                await handler()
            except Exception as error:
                # Faust would log some of these and carry on.
                self._fail(error)

        return guarded

    async def _fold(self, stream: Any) -> None:
        try:
            async for event in stream.events():
                message = event.message
                await self.owned.fold(message.partition, message.offset, message.value)
        except Exception as error:
            self._fail(error)

    def _assignment(self) -> list[int]:
        return sorted(
            tp.partition for tp in self.app.consumer.assignment() if tp.topic == self._topics.ledger
        )

    async def _revoked(self) -> None:
        if self.serving:
            self.serving, self.rebalance_began = False, time.monotonic()
        # It only saves the next owner some work, so it must not hold up the group.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.session_timeout * 0.8):
                await self.owned.checkpoint(self.table)

    async def _assigned(self) -> None:
        self.owned.keep_only(self._assignment())

    async def _restore(self) -> None:
        rebalance = self.app.rebalancing_count
        numbers = self._assignment()
        restored = await self.owned.restore(numbers, self.table)
        if rebalance != self.app.rebalancing_count:
            return
        self.owned.by_number, self.serving = restored, True
        self.restore_seconds = time.monotonic() - self.rebalance_began
        agents = sum(len(owned.partition.agents) for owned in restored.values())
        log.info(
            "serving ledger partitions %s with %d agents, after %.1f s", numbers, agents, self.restore_seconds
        )
        self.on_serving()

    def ledger_backlog(self) -> dict[int, int]:
        """Records not yet folded, as of the last fetch."""
        backlog = {}
        for number, owned in self.owned.by_number.items() if self.serving else ():
            # The consumer's thread may be giving the partition up at this moment.
            with contextlib.suppress(AssertionError, AttributeError):
                end = self.app.consumer.highwater(TP(self._topics.ledger, number))
                backlog[number] = max(0, (end or 0) - owned.place.offset)
        return backlog

    def _transport(self) -> driver.Transport:
        fold, ledger = self, self._topics.ledger

        class Consumer(driver.Consumer):
            """Hands on each ledger record exactly in order. Faust's own can drop some in a rebalance."""

            logger = logging.getLogger("faust.ledger")

            async def perform_seek(self) -> None:
                await super().perform_seek()
                for number, owned in list(fold.owned.by_number.items()) if fold.serving else ():
                    await self.seek(TP(ledger, number), owned.wanted)

            async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
                async for tp, message in super().getmany(timeout):
                    if tp.topic == ledger:
                        owned = fold.owned.by_number.get(tp.partition)
                        if owned is None or not fold.serving:
                            continue
                        if message.offset > owned.wanted:
                            await fold.check_position(owned)
                            if fold.serving:
                                await self.seek(tp, owned.wanted)
                            continue
                        if message.offset < owned.wanted:
                            continue
                        owned.wanted += 1
                    yield tp, message

        transport = driver.Transport(self.app.conf.broker_consumer, self.app)
        transport.Consumer = Consumer  # type: ignore[misc]
        return transport

    async def check_position(self, owned: Any) -> None:
        try:
            await self.owned.check_positions([owned])
        except Exception as error:
            self._fail(error)
