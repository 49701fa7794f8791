"""`trackrecord replay` against a process that only validates the same lines."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed import workload
from benchmarks.speed.environments import ROOT
from benchmarks.speed.running import THRESHOLDS_SETTING
from benchmarks.speed.targets import Target, at_most
from benchmarks.workers import TRACKRECORD


def _seconds(command: Sequence[str]) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=ROOT)
    return time.monotonic() - began


def compare(folder: Path, count: int) -> list[Target]:
    file = folder / "events.jsonl"
    file.write_bytes(b"".join(event.value + b"\n" for event in workload.events(count)))
    validate = [sys.executable, "-m", "benchmarks.speed.hosts.validating", str(file)]
    # So short a run is easily disturbed, and a slow one would flatter the replay.
    validating = min(_seconds(validate) for _ in range(3))
    replay = [*TRACKRECORD, "replay", str(file), f"--set=thresholds={THRESHOLDS_SETTING}"]
    replaying, alone = _seconds(replay), _seconds([*replay, "--jobs=1"])
    with_events = _seconds([*replay, f"--events={folder / 'outputs.jsonl'}"])
    print(
        f"{count:,} lines: validation alone {validating:.2f} s, replay {replaying:.1f} s, "
        f"with --jobs 1 {alone:.1f} s ({alone / validating:.1f} ×), "
        f"and with --events {with_events:.1f} s ({with_events / validating:.1f} ×)",
        flush=True,
    )
    return [at_most("time of a replay on all cores, against validation on one", replaying / validating, 15)]
