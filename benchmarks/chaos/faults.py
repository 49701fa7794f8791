"""The faults, and the seeded schedule that deals them. Each is over when its method returns.

All come from outside: signals, and Kafka's own settings. The seed fixes their order and their draws; what
a worker is doing at that instant is up to the machine.
"""

import contextlib
import random
import signal
import time
from collections.abc import Callable, Iterator

from benchmarks.chaos.broker import configure
from benchmarks.chaos.supervisor import Supervisor
from benchmarks.workers import WorkerProcess, wait_until
from deploy.local.kafka import Cluster
from trackrecord.schemas.topics import Topics

SESSION_S = 6
RECOVERY_S = 120
_RECORD_LIMIT = 1_048_588
# A worker that fails while it starts exits as any command does, with 2.
_FAILED = "(1|2 error:) "
_OUTAGE = (
    f"{_FAILED}(cannot connect to Kafka|Kafka did not|Kafka .*(LeaderNotAvailable|NotLeader|Connection))"
)
_REFUSED = f"{_FAILED}Kafka refused .*(MessageSizeTooLarge|OutOfOrderSequenceNumber)"
"""The second is what the batch behind a refused one gets."""


class NoEffectError(Exception):
    """The fault did not happen, and so does not count."""


class Faults:
    def __init__(self, cluster: Cluster, supervisor: Supervisor, topics: Topics, seed: int) -> None:
        self._cluster, self._supervisor, self._topics = cluster, supervisor, topics
        self._seed = seed
        self._random = random.Random(seed)
        self.kinds: dict[str, Callable[[], None]] = {
            "kill": self._kill,
            "kill-in-checkpoint": self._kill_in_checkpoint,
            "terminate": self._terminate,
            "join": self._join,
            "freeze": self._freeze,
            "broker-kill": self._kill_broker,
            "broker-freeze": self._freeze_broker,
            "cluster-restart": self._restart_cluster,
            "refuse-output": lambda: self._refuse(topics.alerts, topics.patterns, topics.dead_letters),
            "refuse-checkpoint": lambda: self._refuse(topics.checkpoints),
            "refuse-ledger": lambda: self._refuse(topics.ledger),
        }

    def schedule(self, kinds: list[str]) -> Iterator[tuple[str, float | None]]:
        """Shuffled rounds of these kinds, each with the pause after it: None is until all have recovered.

        The short pauses put the next fault into the rebalance or the restore that this one causes.
        """
        order = random.Random(self._seed)
        while True:
            for kind in order.sample(kinds, len(kinds)):
                self._random.seed(order.random())
                yield kind, order.uniform(0, SESSION_S + 2) if order.random() < 0.4 else None

    def _victim(self) -> WorkerProcess:
        wait_until(lambda: len(self._supervisor.workers) == self._supervisor.wanted, RECOVERY_S)
        if not (workers := self._supervisor.workers):
            raise NoEffectError
        return workers[int(self._random.random() * len(workers))]

    def _end(self, worker: WorkerProcess, how: signal.Signals, expected: str) -> None:
        self._supervisor.excuse(worker, expected)
        # Half the time a third worker stays away, so that the others must take over.
        if self._random.random() < 0.5:
            self._supervisor.wanted = 2
        worker.process.send_signal(how)
        if not wait_until(lambda: worker.process.poll() is not None, 60):
            worker.process.kill()

    def _kill(self) -> None:
        self._end(self._victim(), signal.SIGKILL, "-9 ")

    def _kill_in_checkpoint(self) -> None:
        """As soon as a broker's files show that it has begun to write one."""
        wait_until(self._supervisor.all_ready, RECOVERY_S)
        worker = self._victim()
        folders = [
            node.folder / "data" / f"{self._topics.checkpoints}-{number}"
            for node in self._cluster.nodes
            for number in worker.partitions()
        ]

        def newest_segments() -> list[tuple[str, int]]:
            # The cleaner may replace a file between the two looks at it.
            with contextlib.suppress(FileNotFoundError, ValueError):
                newest = [max(folder.glob("*.log")) for folder in folders]
                return [(path.name, path.stat().st_size) for path in newest]
            return newest_segments()

        def changes(seconds: float, every: float) -> bool:
            before = newest_segments()
            return wait_until(lambda: newest_segments() != before, seconds, every)

        if not (wait_until(lambda: not changes(0.3, 0.1), 20, 0) and changes(20, 0.001)):
            raise NoEffectError
        self._end(worker, signal.SIGKILL, "-9 ")

    def _terminate(self) -> None:
        # One that has only just been started has no handler yet, and nothing to save.
        worker = self._victim()
        self._end(worker, signal.SIGTERM, "0 " if worker.partitions() else "(0|-15) ")

    def _join(self) -> None:
        if self._supervisor.wanted == 3:
            # One has to leave first, which is not counted as a fault.
            leaving = self._victim()
            self._supervisor.wanted = 2
            self._end(leaving, signal.SIGTERM, "(0|-15) ")
            wait_until(self._supervisor.all_ready, RECOVERY_S)
        self._supervisor.wanted = 3
        wait_until(lambda: len(self._supervisor.workers) == 3, RECOVERY_S)

    def _freeze(self) -> None:
        worker = self._victim()
        wait_until(worker.partitions, RECOVERY_S)
        self._supervisor.excuse(worker, "1 stalled for")
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_S + self._random.uniform(1, 10))
        worker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: worker.process.poll() is not None, 5)

    def _kill_broker(self) -> None:
        """No worker has an excuse to end: the other two brokers can do all the work."""
        number = self._random.randrange(len(self._cluster.nodes))
        self._cluster.kill(number)
        time.sleep(self._random.uniform(1, 10))
        self._cluster.restart(number)

    def _freeze_broker(self) -> None:
        number = self._random.randrange(len(self._cluster.nodes))
        self._cluster.freeze(number)
        time.sleep(self._random.uniform(4, 25))
        self._cluster.thaw(number)

    def _restart_cluster(self) -> None:
        self._supervisor.excuse_all(_OUTAGE)
        self._cluster.stop()
        time.sleep(self._random.uniform(0, 5))
        self._cluster.start()
        wait_until(self._supervisor.all_ready, RECOVERY_S)
        self._supervisor.excuse_all(None)

    def _refuse(self, *topics: str) -> None:
        """Small records still pass, so that a later one could overtake one that was refused."""
        supervisor = self._supervisor
        limit = self._random.choice((300, 600, 20_000 if self._topics.checkpoints in topics else 600))
        supervisor.excuse_all(_REFUSED)
        before = len(supervisor.exits)
        for topic in topics:
            configure(self._cluster.address, topic, {"max.message.bytes": limit})
        failed = wait_until(lambda: any("Kafka refused" in e.said for e in supervisor.exits[before:]), 30)
        time.sleep(self._random.uniform(0, 3))
        for topic in topics:
            configure(self._cluster.address, topic, {"max.message.bytes": _RECORD_LIMIT})
        # Each broker learns of it in its own time, and a refusal may be on its way to any worker.
        time.sleep(1)
        for worker in supervisor.workers:
            supervisor.excuse(worker, _REFUSED)
        supervisor.excuse_all(None)
        if not failed:
            raise NoEffectError
