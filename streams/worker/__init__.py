"""The worker: the intake, the Faust application, the clock and the checkpoints, run as one.

Any failure of any part ends it with no last checkpoint. It belongs under a supervisor that starts it again.
"""

import asyncio
import contextlib
import logging
import signal
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable

from trackrecord.inputs.otlp.conventions import of_other_environments
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.watching import about_missing
from trackrecord.schemas.entries import Entry, NewRules, Tick
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.topics import Topics
from trackrecord.streams.features import load_features, rules_with
from trackrecord.streams.kafka.admin import connect
from trackrecord.streams.kafka.connection import producer
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.kafka.reading import reader
from trackrecord.streams.kafka.setup import prepare
from trackrecord.streams.kafka.topic_identity import verify
from trackrecord.streams.metrics import Vitals
from trackrecord.streams.notify.channels import Channel
from trackrecord.streams.notify.topic_outbox import TopicOutbox
from trackrecord.streams.state.garbage import collect_rarely
from trackrecord.streams.state.ledger import Ledger
from trackrecord.streams.worker.bootstrapping import wait_out_outages
from trackrecord.streams.worker.endpoints import serving
from trackrecord.streams.worker.faust_app import FoldApp
from trackrecord.streams.worker.intake import Intake
from trackrecord.streams.worker.joining import pass_idle_time, refuse_other_formats
from trackrecord.streams.worker.owned import OwnedPartitions
from trackrecord.streams.worker.sender import Sender
from trackrecord.streams.worker.stall_guard import StallGuard
from trackrecord.streams.worker.standby import Standby

log = logging.getLogger(__name__)

_FEW_PACKS = 3
_BEHIND_SECONDS = 10
_LAST_STEP_S = 10


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = Topics(settings.prefix)
        self._guard = StallGuard(settings.session_timeout)
        self._parts: tuple[Intake, FoldApp] | None = None
        self._restored = (0, time.monotonic())
        self._partitions: int | None = None
        self._catching_up = False
        self._level_at = 0.0
        self._sender: Sender | None = None

    async def run(self, on_failure: Callable[[BaseException], None]) -> None:
        """Until SIGINT or SIGTERM. `on_failure` must end the process: Faust's threads cannot be cancelled."""
        settings, stop = self._settings, asyncio.Event()
        features = load_features(settings.features)
        rules_json = rules_with(features, settings)
        if features:
            log.info("plug-in features: %s", ", ".join(sorted(features)))
        for entry in settings.notify:
            # An entry that cannot be used stops the worker before it has joined the others.
            Channel(entry, settings.serve)
        collect_rarely()
        async with contextlib.AsyncExitStack() as stack:
            address = await stack.enter_async_context(serving(settings, self))
            admin = await stack.enter_async_context(connect(settings))
            wait_out_outages()
            reads = await stack.enter_async_context(reader(settings))
            await refuse_other_formats(admin, settings)
            register = await prepare(admin, reads, settings)
            log.info(
                "connected to %s, prefix %s; metrics at http://%s/metrics",
                settings.broker,
                settings.prefix,
                address,
            )
            known = register[self._topics.ledger]
            await pass_idle_time(admin, reads, settings, len(known.first_offsets))
            ledger = Ledger(
                await stack.enter_async_context(producer(settings, compressed=True)),
                self._topics.ledger,
                len(known.first_offsets),
                self._guard.check,
            )
            outputs = await stack.enter_async_context(producer(settings, max_batch_size=262_144))
            # Before the intake starts, so that no event is folded under other rules.
            rules = [Entry(NewRules(json=rules_json), time.time())]
            await ledger.append(dict.fromkeys(range(ledger.partitions), rules))

            def verify_topics(names: Iterable[str] = register) -> Awaitable[object]:
                return verify(admin, {name: register[name] for name in names}, self._topics)

            intake = Intake(settings, register, ledger, reads, verify_topics)
            # Also with no endpoints of its own: a worker that lacks them must lose no notices.
            outbox = None
            if (await admin.survey([self._topics.notices]))[0]:
                outbox = TopicOutbox(settings, outputs, ledger, self._guard.check)
            owned = OwnedPartitions(
                self._topics,
                known.id,
                ledger,
                outputs,
                reads,
                self._guard.check,
                settings.session_timeout,
                outbox,
            )
            self._sender = Sender(settings, outbox, owned, ledger.partitions) if outbox else None
            # Faust insists on a folder, and writes nothing into it.
            with tempfile.TemporaryDirectory() as datadir:
                fold = FoldApp(settings, ledger.partitions, owned, reads, datadir, on_failure)
            if settings.standby:
                its_reads = await stack.enter_async_context(reader(settings))
                fold.standby = Standby(self._topics, ledger.partitions, owned, its_reads)
            self._parts, self._partitions = (intake, fold), ledger.partitions
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)

            async def supervised(part: Awaitable[None]) -> None:
                try:
                    await part
                except Exception as error:
                    on_failure(error)

            taking_in, *others = (
                asyncio.create_task(supervised(part))
                for part in (
                    intake.run(),
                    self._guard.run(),
                    self._run_faust(fold, stop),
                    fold.restart_stalled_restores(),
                    self._tick(fold, ledger, verify_topics, set(features)),
                    self._checkpoint(fold),
                    *([self._sender.run()] if self._sender else []),
                    *([fold.standby.run(lambda: fold.serving)] if fold.standby else []),
                )
            )
            await stop.wait()
            log.info("stopping")
            intake.stop()
            await asyncio.wait([taking_in], timeout=_LAST_STEP_S)
            fold.serving = False
            for step in (owned.checkpoint(), fold.app.stop()):
                await asyncio.wait([asyncio.create_task(supervised(step))], timeout=_LAST_STEP_S)
            for task in (taking_in, *others):
                task.cancel()

    @staticmethod
    async def _run_faust(fold: FoldApp, stop: asyncio.Event) -> None:
        starting = asyncio.create_task(fold.app.start())
        while not stop.is_set():
            if starting.done():
                starting.result()
            if fold.app.crashed or fold.app.should_stop:
                raise BrokerError(f"Faust stopped: {fold.app.crash_reason!r}")
            await asyncio.sleep(0.2)

    async def _tick(
        self, fold: FoldApp, ledger: Ledger, verify_topics: Callable[[], Awaitable[object]], ours: set[str]
    ) -> None:
        due, said = asyncio.Event(), set[str]()
        fold.on_serving = due.set
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(due.wait(), self._settings.tick_interval)
            due.clear()
            await verify_topics()
            if fold.serving:
                await ledger.append({number: [Entry(Tick(), time.time())] for number in fold.owned.by_number})
                await fold.owned.mend_late_updates()
            if fold.serving and fold.owned.is_checkpoint_due:
                await fold.owned.checkpoint()
            # One that we have is missing only in the older entries that we catch up on.
            fleet = self.fleet()
            notes = {*map(about_missing, set(fleet.missing_features()) - ours), *fleet.rule_notes()}
            for note in sorted(notes - said):
                log.warning("%s", note)
            said = notes
            self.vitals()

    async def _checkpoint(self, fold: FoldApp) -> None:
        """One partition at a time, spread over the interval. All at once would hold up every event."""
        interval = self._settings.checkpoint_interval
        waiting: list[int] = []
        while True:
            if fold.serving:
                # Catching up after a rebalance comes first, but puts each checkpoint off only once.
                served_at = fold.rebalance_began + fold.restore_seconds
                await asyncio.sleep(served_at + interval / 2 - time.monotonic())
            owned, began = fold.owned.by_number, time.monotonic()
            if not (fold.serving and owned):
                await asyncio.sleep(min(1, interval))
                continue
            waiting = [number for number in waiting if number in owned] or sorted(owned)
            turn = interval / len(owned)
            await fold.owned.checkpoint_one(waiting.pop(0))
            # A slow checkpoint still leaves half a turn to the events.
            await asyncio.sleep(max(began + turn - time.monotonic(), turn / 2))

    def fleet(self) -> Fleet:
        owned = self._parts[1].owned.by_number if self._parts else {}
        return Fleet({number: each.partition for number, each in owned.items()}, time.time(), live=True)

    def why_not_ready(self) -> str | None:
        if self._parts is None:
            return "connecting to Kafka"
        intake, fold = self._parts
        if not fold.serving:
            return "restoring its partitions"
        return None if intake.joined else "joining the intake's group"

    def why_stuck(self) -> str | None:
        """Ticks keep every healthy partition moving, even with no events."""
        if self._parts is None:
            return None
        intake, fold = self._parts
        now, limit = time.monotonic(), self._settings.stuck_after + self._settings.tick_interval
        if self._restored[0] != fold.table.restored_records:
            self._restored = (fold.table.restored_records, now)
        if now - intake.moved_at > limit:
            return f"the intake has not moved for {now - intake.moved_at:.0f} s"
        if not fold.serving:
            waited = now - max(fold.rebalance_began, self._restored[1])
            return f"a rebalance has not moved for {waited:.0f} s" if waited > limit else None
        backlog = fold.ledger_backlog()
        # In a backlog the partitions take turns, and any that moves shows that the worker is alive.
        busy = any(backlog.values()) and any(now - o.moved_at < 5 for o in fold.owned.by_number.values())
        for number, owned in fold.owned.by_number.items():
            if now - owned.moved_at > limit * (10 if busy else 1):
                return f"ledger partition {number} has not moved for {now - owned.moved_at:.0f} s"
        return None

    def vitals(self) -> Vitals:
        if self._parts is None:
            return Vitals()
        intake, fold = self._parts
        backlog, now = fold.ledger_backlog(), time.time()
        waiting = [
            fold.owned.by_number[number].received for number, records in backlog.items() if records > 1
        ]
        delay = max((now - received for received in waiting if received is not None), default=0.0)
        # The intake outruns the fold, so its backlog is over only once the fold has worked it off too.
        behind = intake.behind_at > self._level_at or delay > _BEHIND_SECONDS + self._settings.tick_interval
        drained = len(backlog) == len(fold.owned.by_number) and max(backlog.values(), default=0) <= _FEW_PACKS
        if fold.serving and drained and not intake.is_behind:
            self._level_at = time.monotonic()
        if behind != self._catching_up and fold.serving:
            self._catching_up = behind
            waits = (
                f"{intake.backlog:,} records wait in the input topics, and the fold is {delay:.0f} s behind"
            )
            log.info(f"catching up: {waits}" if behind else "caught up")
        return Vitals(
            ready=self.why_not_ready() is None,
            catching_up=behind or not fold.serving,
            input_backlog=intake.backlog,
            ledger_backlog=backlog,
            delay=delay,
            tombstones=intake.tombstones,
            other_environments=of_other_environments(intake.notes),
            checkpoints=fold.owned.checkpoints,
            restore_seconds=fold.restore_seconds,
            restored_records=fold.table.restored_records,
            partitions=self._partitions,
            standby_partitions=fold.standby.count if fold.standby else 0,
            intake_batches=intake.batches,
            intake_entries=intake.entries,
            fold_batches=fold.owned.batches,
            fold_records=fold.owned.records,
            dead_letters=fold.owned.dead_letters,
            add_notifications=self._sender.add_metrics if self._sender else None,
        )
