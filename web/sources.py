"""Where the dashboard and the API get their fleet: from a replay in this process, or from the workers."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any, Generic, TypeVar, cast

from trackrecord.processors.engine import Agent
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.lost_runs import LostRuns
from trackrecord.schemas.outputs import DeadLetter, Output
from trackrecord.web.feed import Event, Feed

T = TypeVar("T")
MAX_LETTERS = 1_000
_MAX_CACHED = 32
_REUSE_FOR = 5
"""A view of the whole fleet is cached for this many times as long as it took to compute."""
_REUSE_COUNT_FOR = 50
_MAX_COUNT_AGE_S = 60


class Reused(Generic[T]):
    """Slow answers, each kept for a time. Beyond `most`, the one that was asked for longest ago goes."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[Hashable, tuple[float, T]] = {}

    def get(self, key: Hashable) -> T | None:
        if (found := self._kept.pop(key, None)) is None or time.monotonic() >= found[0]:
            return None
        self._kept[key] = found
        return found[1]

    def keep(self, key: Hashable, answer: T, seconds: float) -> None:
        self._kept.pop(key, None)
        self._kept[key] = time.monotonic() + seconds, answer
        if len(self._kept) > self._most:
            del self._kept[next(iter(self._kept))]


class Source(ABC):
    def __init__(self) -> None:
        self.feed = Feed()
        self.lock = asyncio.Lock()
        """Held by whatever reads or changes the fleet."""
        self._recent = Reused[object](_MAX_CACHED)
        self._refusals = Reused[int](_MAX_CACHED)
        self._counting = asyncio.Lock()

    @abstractmethod
    def fleet(self) -> Fleet: ...

    @abstractmethod
    def dead_letters(self) -> AsyncIterator[Event]:
        """Oldest first."""

    @abstractmethod
    async def refused(self, agent: Agent, since: float) -> int:
        """How many records were refused since then that may have been this agent's runs."""

    async def refused_lately(self, agent: Agent, since: float) -> int:
        """For a view that asks every few seconds, since a count may read all the dead letters."""
        async with self._counting:
            if (count := self._refusals.get(key := (agent.key, since))) is None:
                began = time.monotonic()
                count = await self.refused(agent, since)
                took = time.monotonic() - began
                self._refusals.keep(key, count, min(_REUSE_COUNT_FOR * took, _MAX_COUNT_AGE_S))
            return count

    async def read(self, view: Callable[[Fleet], T]) -> T:
        """Runs in a thread: a view of 10,000 agents takes seconds, and writes must not wait for it."""
        async with self.lock:
            return await asyncio.to_thread(view, self.fleet())

    def lately(
        self, view: Callable[..., T], fleet: Fleet, *arguments: Hashable, reuse: int = _REUSE_FOR
    ) -> T:
        if (result := self._recent.get(key := (view, *arguments))) is None:
            began = time.monotonic()
            result = view(fleet, *arguments)
            self._recent.keep(key, result, reuse * (time.monotonic() - began))
        return cast(T, result)


class Replayed(Source):
    def __init__(self) -> None:
        super().__init__()
        self.current = Fleet({}, 0, live=False)
        self._letters: deque[DeadLetter] = deque(maxlen=MAX_LETTERS)
        self._lost = LostRuns()

    def note(self, output: Output) -> None:
        if isinstance(output, DeadLetter):
            self._letters.append(output)
            self._lost.take(output)

    def announce(self, output: Output) -> None:
        self.note(output)
        self.feed.announce(output)

    def fleet(self) -> Fleet:
        return self.current

    async def dead_letters(self) -> AsyncIterator[dict[str, Any]]:
        for letter in list(self._letters):
            yield letter.model_dump()

    async def refused(self, agent: Agent, since: float) -> int:
        return self._lost.under(agent.name, agent.key)
