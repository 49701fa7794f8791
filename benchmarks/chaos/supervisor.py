"""Keeps workers running, as systemd or Kubernetes would, and notes each exit that no fault explains."""

import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from benchmarks.forwarder import Forwarder
from benchmarks.workers import WorkerProcess
from deploy.local.processes import end


class Exit(NamedTuple):
    log: str
    status: int
    said: str
    explained: bool


class Supervisor:
    def __init__(
        self, folder: Path, settings: Mapping[str, object], command: Sequence[str], *, standbys: bool
    ) -> None:
        """With `standbys`, every second worker that it starts stands by for the others."""
        self._folder, self._command, self._standbys = folder, command, standbys
        self.settings = dict(settings)
        """Of the workers that start from now on."""
        self.lines: dict[WorkerProcess, Forwarder] = {}
        """Each reaches Kafka through a proxy of its own."""
        self._running: list[WorkerProcess] = []
        self._excuses: dict[WorkerProcess, list[str]] = {}
        self._excuse_for_all: str | None = None
        self._started = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.wanted = 2
        self.exits: list[Exit] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()
        for worker in self._running:
            end(worker.process)
            self.lines.pop(worker).shut()

    @property
    def workers(self) -> list[WorkerProcess]:
        """Oldest first."""
        with self._lock:
            return [worker for worker in self._running if worker.process.poll() is None]

    def all_ready(self) -> bool:
        workers = self.workers
        return len(workers) == self.wanted and all(worker.is_ready() for worker in workers)

    def excuse(self, worker: WorkerProcess, pattern: str) -> None:
        """This worker may end in a way that matches: its status, a space, and its last error."""
        with self._lock:
            self._excuses.setdefault(worker, []).append(pattern)

    def excuse_all(self, pattern: str | None) -> None:
        """The same for every worker, until the next call."""
        self._reap()
        self._excuse_for_all = pattern

    def _reap(self) -> None:
        with self._lock:
            for worker in [worker for worker in self._running if worker.process.poll() is not None]:
                self._running.remove(worker)
                status, said = worker.process.returncode, worker.last_error()
                excuses = [*self._excuses.pop(worker, []), self._excuse_for_all]
                explained = any(re.match(pattern, f"{status} {said}") for pattern in excuses if pattern)
                self.exits.append(Exit(worker.log.name, status, said, explained))
                end(worker.process)
                self.lines.pop(worker).shut()

    def _watch(self) -> None:
        while not self._stopping.wait(0.5):
            self._reap()
            with self._lock:
                while len(self._running) < self.wanted:
                    self._started += 1
                    log = self._folder / f"worker-{self._started}.log"
                    line = Forwarder(str(self.settings["broker"]))
                    line.open()
                    own = {"broker": line.address, "standby": self._standbys and not self._started % 2}
                    worker = WorkerProcess(log, self.settings | own, self._command)
                    self.lines[worker] = line
                    self._running.append(worker)
