"""Times what recording a run costs the agent's thread: python examples/recording_cost.py BROKER PREFIX"""

import statistics
import sys
import time

from trackrecord.client import Producer

broker, prefix = sys.argv[1:]
page = "x" * 2_000
taken = []

with Producer(broker, prefix) as producer:
    for number in range(5_000):
        started = time.perf_counter()
        with producer.run("timed", task_id=number, model_version="atlas-2", domains=["billing"]) as run:
            for line in range(3):
                with run.call("read", args={"path": "a.py", "line": line}) as call:
                    call.set(result=page)
            run.set(success=True, tokens=8_200)
        taken.append(1e6 * (time.perf_counter() - started))
        time.sleep(0.001)

centiles = statistics.quantiles(taken, n=100)
print(f"median {centiles[49]:.0f} µs, 99th centile {centiles[98]:.0f} µs, most {max(taken):.0f} µs")
print(f"delivered {producer.delivered}, dropped {producer.dropped}")
