"""Does a large file, newest first, replay in bounded memory and give what it gives oldest first?

Each figure is of the whole command, with its jobs.
"""

import argparse
import contextlib
import hashlib
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from trackrecord.cli.fleets import MOST_JOBS

MAX_MEGABYTES = 300
_START = 1_735_689_600
_CALLS_A_RUN = 5
_LINE_BYTES = 1_900
_WORDS = "the order was refunded after a check of its invoice and the customer got an answer by mail"


class Result(NamedTuple):
    status: int
    seconds: float
    megabytes: float
    output: bytes


def _line(number: int, text: str) -> bytes:
    """Times are whole seconds that three events share, so the order within an instant matters."""
    run, step = divmod(number, _CALLS_A_RUN + 1)
    rng = random.Random(number)
    start = rng.randrange(len(text) - 2 * _LINE_BYTES)
    passage = text[start : start + rng.randrange(200, 2 * _LINE_BYTES - 550)]
    event: dict[str, object] = {"agent": f"agent-{run % 20}", "time": _START + number // 3, "run_id": run}
    if step < _CALLS_A_RUN:
        tool, target = rng.choice(["Read", "Edit", "Bash"]), f"src/{rng.randrange(3)}.py"
        event |= {"tool": tool, "target": target, "ok": rng.random() < 0.9, "result": passage}
    else:
        event |= {"success": rng.random() < 0.8, "domains": [rng.choice(["billing", "search"])]}
        event |= {"tokens": rng.randrange(2_000, 9_000), "model_version": "m1", "description": passage}
    return json.dumps(event).encode() + b"\n"


def _write(path: Path, pieces: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(pieces)
    return path


def _peaks(pid: int) -> dict[int, int]:
    """The most resident bytes so far of a process and of each of its children. It needs Linux."""
    peaks = {}
    with contextlib.suppress(OSError):
        for each in (pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each}/status").read_text()):
                peaks[each] = int(found[1]) * 1_024
    return peaks


def replayed(path: Path, *flags: str) -> Result:
    command, started = (
        [sys.executable, "-m", "trackrecord.cli", "replay", str(path), *flags],
        time.monotonic(),
    )
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.1)
                break
            peaks |= _peaks(process.pid)
    return Result(process.returncode, time.monotonic() - started, sum(peaks.values()) / 1e6, output)


def orders(folder: Path, megabytes: int) -> bool:
    text = " ".join(random.Random(1).choices(_WORDS.split(), k=50_000))
    numbers = range(int(megabytes * 1.03e6) // _LINE_BYTES)
    passed, digests = True, set()
    for name, order in (("newest first", numbers[::-1]), ("oldest first", numbers)):
        path, outputs = _write(folder / "runs.jsonl", (_line(n, text) for n in order)), folder / "outputs"
        result = replayed(path, "--json", f"--jobs={MOST_JOBS}", "--events", str(outputs))
        with outputs.open("rb") as file:
            digests.add((result.output, hashlib.file_digest(file, "sha256").digest()))
        print(
            f"{name}: {path.stat().st_size / 1e6:,.0f} MB, {len(numbers):,} events, "
            f"{result.seconds:.0f} s, at most {result.megabytes:.0f} MB of memory",
            flush=True,
        )
        passed &= result.status == 0 and 0 < result.megabytes < MAX_MEGABYTES
    print("the report and every output are", "the same" if len(digests) == 1 else "NOT the same")
    return passed and len(digests) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1_000, help="the large file's size; 0 for none")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = not args.megabytes or orders(Path(folder), args.megabytes)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
