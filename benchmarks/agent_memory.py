"""What one agent's state takes in memory as its history grows, and whether that ends.

One agent gets outcomes alone. Its bytes are those of every object that it can reach, caches included.
It passes if they stay within 5% from when its run log is full.
"""

import argparse
import gc
import sys
from types import FunctionType, ModuleType

from msgspec import Struct
from msgspec.structs import astuple

from benchmarks.speed import workload
from benchmarks.speed.hosts.folding import entry_of
from trackrecord.processors.partition import Partition
from trackrecord.schemas.rules import KEPT_RUNS

_PACK = 500
_SHOWN = (1_000, 8_000, 30_000)
_EVERY = 25_000


def deep_bytes(root: object, shared: object) -> int:
    """Apart from what can be reached from `shared`."""
    seen: set[int] = set()
    for start in (shared, root):
        size, waiting = 0, [start]
        while waiting:
            each = waiting.pop()
            if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
                seen.add(id(each))
                size += sys.getsizeof(each)
                waiting += gc.get_referents(each)
                # The collector is shown neither keys that are texts, nor the fields of some structs.
                if isinstance(each, dict | Struct):
                    waiting += each if isinstance(each, dict) else astuple(each)
    return size


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.agent_memory", description=__doc__)
    parser.add_argument("--events", type=int, default=2 * KEPT_RUNS)
    events, partition, full = workload.outcomes(parser.parse_args().events, 1), Partition(), []
    for end in range(_PACK, len(events) + 1, _PACK):
        partition.fold([entry_of(event.value) for event in events[end - _PACK : end]])
        if end in _SHOWN or not end % _EVERY:
            [agent] = partition.agents.values()
            size = deep_bytes(agent, agent.rules)
            full += [size] * (end >= KEPT_RUNS)
            print(f"{end:>9,} outcomes {size / 1e3:>7,.0f} KB", flush=True)
    spread = max(full, default=1) / min(full, default=1) - 1
    print(f"{'PASSED' if spread <= 0.05 else 'FAILED'}: a spread of {spread:.1%} with the run log full")
    return int(spread > 0.05)


if __name__ == "__main__":
    sys.exit(main())
