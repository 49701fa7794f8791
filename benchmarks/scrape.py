"""What a scrape of a worker's `/metrics` costs it: bytes, CPU time, and the longest pause of its fold.

The agents are the simulated fleet's, each standing for many. It gives the median of three scrapes.
"""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks.load import agent_name
from trackrecord.inputs import simulated
from trackrecord.inputs.checking import check
from trackrecord.inputs.simulated_agents import FLEET
from trackrecord.processors.partition import Partition
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.entries import Entry
from trackrecord.schemas.settings import Settings
from trackrecord.streams.metrics import Vitals
from trackrecord.streams.state.garbage import collect_rarely, long_lived
from trackrecord.streams.worker.endpoints import serving

_ROUNDS = 600
_SECONDS_A_ROUND = 60


class _Observed:
    def __init__(self, agents: int) -> None:
        aged, self._partition, now = Partition(), Partition(), time.time()
        events = simulated.events(1, now - _ROUNDS * _SECONDS_A_ROUND, _SECONDS_A_ROUND, _ROUNDS)
        aged.fold(Entry(check(event, "task_outcome"), now) for event in events)
        for name, agent in aged.agents.items():
            snapshot = agent.snapshot()
            for copy in range(agents // len(FLEET)):
                self._partition.load(agent_name(name, copy), snapshot)

    def fleet(self) -> Fleet:
        return Fleet({0: self._partition}, time.time(), live=True)

    def vitals(self) -> Vitals:
        return Vitals()

    def why_stuck(self) -> None:
        return None

    why_not_ready = why_stuck


async def _scrape(address: str) -> tuple[bytes, float, float]:
    async def fetch() -> bytes:
        async with aiohttp.ClientSession() as client, client.get(f"http://{address}/metrics") as answer:
            return await answer.read()

    fetching, began, longest = asyncio.create_task(fetch()), time.process_time(), 0.0
    while not fetching.done():
        asleep = time.monotonic()
        await asyncio.sleep(0.002)
        longest = max(longest, time.monotonic() - asleep)
    return fetching.result(), time.process_time() - began, longest


async def main() -> None:
    collect_rarely()
    for agents in (200, 10_000):
        with long_lived():
            observed = _Observed(agents)
        async with serving(Settings(port=0), observed) as address:
            bodies, seconds, pauses = zip(*[await _scrape(address) for _ in range(3)], strict=True)
        print(
            f"{agents:,} agents of {bodies[0].count(b'{agent=') / agents:.0f} series: "
            f"{len(bodies[0]) / 1e6:.1f} MB, {median(seconds):.2f} s of CPU ({seconds[0]:.2f} at first), "
            f"longest pause {median(pauses):.2f} s"
        )


if __name__ == "__main__":
    asyncio.run(main())
