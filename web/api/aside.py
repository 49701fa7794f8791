"""Slow views of one agent, worked out from a copy of it, so that the fold waits only for the copying."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from trackrecord.processors.engine import Agent
from trackrecord.processors.views.fleet import Fleet
from trackrecord.web.api.routes import named_agent
from trackrecord.web.sources import Reused, Source

T = TypeVar("T")
_REUSE_FOR = 20
"""Times as long as it took, since a dashboard asks again every few seconds."""
_MAX_KEPT = 16


class Copy(Fleet):
    """The fleet as one agent's views see it."""

    def __init__(self, fleet: Fleet, name: str, with_fleet: bool = False) -> None:
        super().__init__({}, fleet.now, fleet.live, [*fleet.warnings])
        self._gaps = fleet.gaps()
        self._agent, itself = _copied(named_agent(fleet, name)), fleet.itself()
        self._itself = _copied(itself) if itself and with_fleet else None

    def agent(self, name: str) -> Agent:
        return self._agent

    def itself(self) -> Agent | None:
        return self._itself

    def gaps(self) -> list[str]:
        return self._gaps


def _copied(agent: Agent) -> Agent:
    kinds = [type(processor) for processor in agent.processors()]
    return Agent(agent.key, agent.name, agent.rules, type(agent.effects)(), kinds, agent.snapshot())


class _Kept(Reused[T]):
    def __init__(self) -> None:
        super().__init__(_MAX_KEPT)
        self.turn = asyncio.Lock()


class Aside(Generic[T]):
    def __init__(self, view: Callable[..., T], also: Callable[[T], Hashable] | None = None) -> None:
        """`view` takes a fleet, an agent's name and more. `also` gives another last argument for a result."""
        self._view, self._also = view, also
        self._kept: WeakKeyDictionary[Source, _Kept[T]] = WeakKeyDictionary()

    async def of(self, source: Source, name: str, *arguments: Hashable, with_fleet: bool = False) -> T:
        """`with_fleet` copies the fleet's own state too, which has its incidents."""
        kept, key = self._kept.setdefault(source, _Kept()), (name, *arguments)
        if (result := kept.get(key)) is not None:
            return result
        # One at a time, so that many readers neither hold many copies nor take the fold's processor.
        async with kept.turn:
            if (result := kept.get(key)) is not None:
                return result
            fleet = await source.read(lambda fleet: Copy(fleet, name, with_fleet))
            began = time.monotonic()
            result = await asyncio.to_thread(self._view, fleet, *key)
            seconds = _REUSE_FOR * (time.monotonic() - began)
            for each in (key, (*key[:-1], self._also(result))) if self._also else (key,):
                kept.keep(each, result, seconds)
            return result
