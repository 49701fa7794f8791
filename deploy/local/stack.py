"""The local stack: a broker, a worker, the dashboard, and the simulated fleet, whose alerts are printed."""

import http.client
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NoReturn

from deploy.local.kafka import Cluster
from deploy.local.processes import end, free_port, log_tail, spawn

TRACKRECORD = (sys.executable, "-u", "-m", "trackrecord.cli")
READY_TIMEOUT_S = 120


class StackError(RuntimeError):
    """A part of the stack failed. The message ends with its log."""


def run_stack(cleanup: ExitStack) -> NoReturn:
    """Run until a part fails. Closing `cleanup` stops all parts and removes their data."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="trackrecord-local-")))
    _say("Starting Kafka ...")
    cluster = Cluster(folder, preferred_port=9092)
    cleanup.callback(cluster.stop)
    cluster.start()
    broker, port = cluster.address, free_port(8066)
    parts = _Parts(cluster, folder, cleanup)

    _say("Starting a worker ...")
    worker_log = parts.start("worker", "--broker", broker, "--port", str(port))
    deadline = time.monotonic() + READY_TIMEOUT_S
    while not _is_ready(port):
        parts.check()
        if time.monotonic() > deadline:
            raise _failure(f"The worker was not ready within {READY_TIMEOUT_S} s", worker_log)
        time.sleep(0.2)

    serve_port = free_port(8067)
    parts.start("serve", "--broker", broker, "--port", str(serve_port))
    _say(_welcome(broker, port, serve_port, folder))
    parts.start("tail", "alerts", "--broker", broker, "--severity", "warning", show_output=True)
    parts.start("demo", "--broker", broker)
    while True:
        parts.check()
        time.sleep(0.2)


class _Parts:
    """The broker and the `trackrecord` commands, all of which must keep running."""

    def __init__(self, cluster: Cluster, folder: Path, cleanup: ExitStack) -> None:
        self._broker = cluster.nodes[0]
        self._folder = folder
        self._cleanup = cleanup
        self._commands: list[tuple[str, subprocess.Popen[bytes], Path]] = []

    def start(self, command: str, *args: str, show_output: bool = False) -> Path:
        """Start a command, and return the path of its log."""
        log = self._folder / f"{command}.log"
        with log.open("wb") as file:
            process = spawn(
                [*TRACKRECORD, command, *args],
                stdout=None if show_output else file,
                stderr=file,
                # The data is thrown away, so commands are killed outright and cannot tidy up themselves.
                env={**os.environ, "TMPDIR": str(self._folder)},
            )
        self._cleanup.callback(end, process)
        self._commands.append((command, process, log))
        return log

    def check(self) -> None:
        if not self._broker.running:
            raise _failure("Kafka exited", self._broker.log)
        for command, process, log in self._commands:
            if process.poll() is not None:
                raise _failure(f"`trackrecord {command}` exited with status {process.returncode}", log)


def _is_ready(port: int) -> bool:
    # Not urllib, which would ask the proxy that the environment names.
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def _welcome(broker: str, port: int, serve_port: int, folder: Path) -> str:
    program = os.path.relpath(Path(sys.executable).with_name("trackrecord"))
    return f"""
  Dashboard  http://127.0.0.1:{serve_port}
  Kafka      {broker}
  Worker     http://127.0.0.1:{port}
  Logs       {folder}

Try, in another terminal:
  {program} report --broker {broker}
  {program} tail patterns --broker {broker}
  curl http://127.0.0.1:{port}/metrics

A simulated fleet is at work, and its alerts appear below. Ctrl-C stops everything and removes the data.
"""


def _failure(what: str, log: Path) -> StackError:
    return StackError(f"{what}. The end of its log:\n{log_tail(log)}")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
