"""The Faust application: one agent on the ledger, and one table of checkpoints.

Faust assigns the partitions, restores the table and feeds the agent. Its windows, `exactly_once` and own
offsets are not used: they go by the wall clock, fail in recovery, and run ahead of failed sends.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

import faust
import mode
from aiokafka import TopicPartition
from faust.tables.recovery import Recovery
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.kafka.members import Release
from trackrecord.streams.kafka.reading import Reader
from trackrecord.streams.worker.faust_consumer import consumer_for
from trackrecord.streams.worker.faust_credentials import connection_options
from trackrecord.streams.worker.owned import Owned, OwnedPartitions, Pack
from trackrecord.streams.worker.standby import Standby
from trackrecord.streams.worker.table import CheckpointTable

log = logging.getLogger(__name__)
_CHECKPOINT_ON_REVOKE_S = 1
_CHANGED_ON_REVOKE = 1_000
"""More agents than this would use up that time, and then not be stored."""

_QUEUED_PACKS = 32
"""Each is up to a megabyte."""
_STEP_BYTES = 250_000


class _PatientRecovery(Recovery):
    logger = logging.getLogger("faust.recovery")
    before_offsets: Callable[[], None]

    async def on_rebalance(self, *arguments: Any, **keywords: Any) -> None:
        """Faust decides here where to read the changelog from, before it signals the assignment."""
        self.before_offsets()
        await super().on_rebalance(*arguments, **keywords)

    async def _wait(self, coro: Any, timeout: object = None) -> None:
        """Faust takes a timeout for an order to stop, and never restores again. Our reader has its own."""
        await super()._wait(coro)


class FoldApp:
    def __init__(
        self,
        settings: Settings,
        partitions: int,
        owned: OwnedPartitions,
        reader: Reader,
        datadir: str,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._settings = settings
        self._topics = topics = Topics(settings.prefix)
        self._fail = fail
        self._assigned_in: int | None = None
        self._is_loading = False
        self._reader = reader
        self.owned = owned
        self.standby: Standby | None = None
        self.serving = False
        """False from the start of a rebalance until the table is restored."""
        self.changelog: dict[int, range] = {}
        """The offsets that each partition of the changelog held after this rebalance."""
        self.rebalance_began = time.monotonic()
        self.restore_seconds = 0.0
        self.on_serving: Callable[[], None] = lambda: None
        self.app = app = faust.App(
            topics.fold_group,
            broker=[f"kafka://{address}" for address in settings.broker.split(",")],
            **connection_options(settings),
            broker_client_id=Release.ours().client_id,
            broker_session_timeout=settings.session_timeout,
            broker_rebalance_timeout=3 * settings.session_timeout,
            broker_heartbeat_interval=1,
            broker_max_poll_records=_QUEUED_PACKS,
            stream_buffer_maxsize=_QUEUED_PACKS,
            stream_wait_empty=False,
            # A broker that has just thawed can give an end below what we have written since.
            recovery_consistency_check=False,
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
        app.transport = transport = driver.Transport(app.conf.broker_consumer, app)
        transport.Consumer = consumer_for(self, topics.ledger)  # type: ignore[misc]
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
        table.written_to = owned.written_to
        tables: Any = app.tables
        self._recovery = tables._recovery = _PatientRecovery(app, tables, beacon=tables.beacon, loop=app.loop)
        self._recovery.before_offsets = self._take_from_standby
        app.agent(app.topic(topics.ledger, value_type=bytes, acks=False), name="fold")(self._fold)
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
        packs: list[Pack] = []
        try:
            async for event in stream.events():
                packs.append(Pack(event.message.partition, event.message.offset, event.message.value))
                full = len(packs) == _QUEUED_PACKS or sum(len(p.record or b"") for p in packs) > _STEP_BYTES
                if full or stream.channel.empty():
                    await self.owned.fold(packs)
                    packs = []
        except Exception as error:
            self._fail(error)

    def _assignment(self) -> list[int]:
        return sorted(
            tp.partition for tp in self.app.consumer.assignment() if tp.topic == self._topics.ledger
        )

    async def _revoked(self) -> None:
        if self.serving:
            self.serving, self.rebalance_began = False, time.monotonic()
        # It only saves the next owner some work, and must not hold up a failover.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CHECKPOINT_ON_REVOKE_S):
                await self.owned.checkpoint(_CHANGED_ON_REVOKE)
        if self.standby:
            await self.standby.pause()

    async def _assigned(self) -> None:
        numbers, self._assigned_in = self._assignment(), self.app.rebalancing_count
        self.owned.keep_only(numbers)
        self.table.keep_only(numbers)

    def _take_from_standby(self) -> None:
        if self.standby:
            self.standby.hand_over(self._assignment())

    async def measure_changelog(self, partitions: list[TopicPartition]) -> None:
        """Through our own reader, which outlasts a broker that is down or frozen."""
        try:
            spans = await self._reader.spans(partitions)
        except Exception as error:
            self._fail(error)
            raise
        self.changelog = {partition.partition: span for partition, span in spans.items()}

    async def _restore(self) -> None:
        rebalance = self.app.rebalancing_count
        numbers = self._assignment()
        # Faust also reports a restore as complete that another rebalance has cut short.
        if self._recovery.signal_recovery_start.is_set() or self._assigned_in != rebalance:
            return
        new = [number for number in numbers if number not in self.owned.by_number]
        if not all(n in self.changelog and self.table.has_read(n, self.changelog[n]) for n in new):
            self._recovery.signal_recovery_start.set()
            return
        self._is_loading = True
        try:
            restored = await self.owned.restore(numbers, self.table.by_partition())
        finally:
            self._is_loading = False
        if rebalance != self.app.rebalancing_count:
            return
        self.owned.by_number, self.serving = restored, True
        self.table.release()
        self.restore_seconds = time.monotonic() - self.rebalance_began
        agents = sum(owned.partition.agent_count for owned in restored.values())
        log.info(
            "serving ledger partitions %s with %d agents, after %.1f s", numbers, agents, self.restore_seconds
        )
        self.on_serving()

    async def restart_stalled_restores(self) -> None:
        """Faust waits for the changelog's last record with no time limit, even if it has dropped that."""
        before = None
        while True:
            await asyncio.sleep(self._settings.session_timeout)
            rebalance = self.app.rebalancing_count
            is_reading = not (self.serving or self._is_loading) and self._assigned_in == rebalance
            progress = (rebalance, self.table.restored_records) if is_reading else None
            if progress is not None and progress == before:
                log.warning("the restore has not moved, and is started again")
                self._recovery.signal_recovery_start.set()
                progress = None
            before = progress

    def ledger_backlog(self) -> dict[int, int]:
        """Records not yet folded, as of the last fetch."""
        backlog = {}
        for number, owned in self.owned.by_number.items() if self.serving else ():
            # The consumer's thread may be giving the partition up at this moment.
            with contextlib.suppress(AssertionError, AttributeError):
                if (end := self.app.consumer.highwater(TP(self._topics.ledger, number))) is not None:
                    backlog[number] = max(0, end - owned.place.offset)
        return backlog

    async def check_position(self, owned: Owned) -> None:
        try:
            await self.owned.check_positions([owned])
        except Exception as error:
            self._fail(error)

    async def pass_gap(self, owned: Owned, offset: int) -> bool:
        try:
            return await self.owned.pass_gap(owned, offset)
        except Exception as error:
            self._fail(error)
            raise
