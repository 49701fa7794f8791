"""Is a worker's memory flat? One worker, one broker, 200 simulated agents.

The horizons are short, since with the default ones the run logs would fill only after 40 million events.
It passes if the highest reading of resident memory from 30% of the events on is within 10% of the lowest.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.load import Feed, Load
from benchmarks.workers import WorkerProcess, total, wait_until
from deploy.local.kafka import Cluster
from deploy.local.processes import end
from trackrecord.inputs.simulated_agents import FLEET
from trackrecord.schemas.topics import Topics

_COPIES = 200 // len(FLEET)
_SPAN_S = 120 * 86_400
"""Every window has rolled over when the readings begin to count."""
_HORIZONS = {"horizons.runs": "1000", "horizons.ids": "2000"}
_AHEAD = 150_000
_STUCK_S = 300


def readings(broker: str, worker: WorkerProcess, events: int) -> list[tuple[int, float]]:
    """Events folded and resident megabytes, every few seconds. The worker always has a backlog."""
    load = Load(Topics("memory"), 1, _COPIES, time.time() - _SPAN_S, _SPAN_S / events, idling=False)
    feed = Feed(broker, load.records())
    taken: list[tuple[int, float]] = []
    folded, moved_at = 0, time.monotonic()
    while folded < events:
        feed.send(min(events, folded + _AHEAD) - load.sent.records)
        time.sleep(3)
        series = worker.series()
        if not series or time.monotonic() - moved_at > _STUCK_S:
            raise SystemExit(f"the worker stopped after {folded:,} events: {worker.last_error()}")
        before, folded = folded, int(total(series, "trackrecord_events_total"))
        moved_at = time.monotonic() if folded > before else moved_at
        taken.append((folded, series["process_resident_memory_bytes"] / 1e6))
        if 20 * folded // events > 20 * before // events:
            cpu = series["process_cpu_seconds_total"]
            print(f"{folded:>12,} events {taken[-1][1]:7.1f} MB {cpu:7.0f} s of CPU", flush=True)
    return taken


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--events", type=int, default=3_000_000)
    events = parser.parse_args().events
    with tempfile.TemporaryDirectory(prefix="memory-") as folder, Cluster(Path(folder)) as cluster:
        settings = {"broker": cluster.address, "prefix": "memory", **_HORIZONS}
        worker = WorkerProcess(Path(folder, "worker.log"), settings)
        try:
            if not wait_until(worker.is_ready, 120):
                raise SystemExit(f"the worker did not start: {worker.last_error()}")
            taken = readings(cluster.address, worker, events)
        finally:
            end(worker.process)
    first = events * 3 // 10
    sizes = [size for folded, size in taken if folded >= first]
    spread = max(sizes) / min(sizes) - 1
    print(
        f"from {first:,} to {events:,} events, {len(sizes)} readings: first {sizes[0]:.1f} MB, "
        f"last {sizes[-1]:.1f}, lowest {min(sizes):.1f}, highest {max(sizes):.1f}: a spread of {spread:.1%}"
    )
    print("PASSED" if spread <= 0.1 else "FAILED")
    return int(spread > 0.1)


if __name__ == "__main__":
    sys.exit(main())
