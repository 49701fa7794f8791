"""A real worker process, seen from outside: its signals, its log and its HTTP pages."""

import http.client
import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from deploy.local.processes import free_port, spawn

TRACKRECORD = (sys.executable, "-m", "trackrecord.cli")
_SERVING = re.compile(r"serving ledger partitions \[(.*?)\]")


class WorkerProcess:
    def __init__(
        self, log: Path, settings: Mapping[str, object], command: Sequence[str] = TRACKRECORD
    ) -> None:
        self.log = log
        self.port = free_port()
        flags = [f"--set={name}={value}" for name, value in settings.items()]
        env = {name: value for name, value in os.environ.items() if not name.startswith("TRACKRECORD_")}
        with log.open("wb") as file:
            self.process = spawn(
                [*command, "worker", f"--port={self.port}", *flags],
                stdout=file,
                stderr=file,
                env=env,
                cwd=Path(__file__).parents[1],
            )

    def get(self, path: str, timeout: float = 60) -> tuple[int, str]:
        """The status is 0 if it does not answer."""
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.status, response.read().decode()
        except (OSError, http.client.HTTPException):
            return 0, ""

    def is_ready(self) -> bool:
        return self.get("/readyz", timeout=5)[0] == 200

    def series(self) -> dict[str, float]:
        return parse_series(self.get("/metrics")[1])

    def partitions(self) -> list[int]:
        """Those that it last said it serves."""
        said = _SERVING.findall(self.log.read_text())
        return [int(number) for number in re.findall(r"\d+", said[-1])] if said else []

    def last_error(self) -> str:
        lines = self.log.read_text().splitlines()
        errors = [line.partition(" ERROR ")[2] for line in lines if " ERROR " in line]
        crashed = any(line.startswith("Traceback") for line in lines)
        return errors[-1] if errors and not crashed else "".join(lines[-1:])


def parse_series(text: str) -> dict[str, float]:
    """By the name with its labels, as written."""
    pairs = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in pairs}


def total(series: Mapping[str, float], metric: str) -> float:
    return sum(value for name, value in series.items() if name.partition("{")[0] == metric)


def wait_until(condition: Callable[[], object], seconds: float, every: float = 0.2) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True
