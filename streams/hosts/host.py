"""The interface: append events, read the fleet, follow the outputs; and an operator's tasks."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from trackrecord.inputs.recent_ids import RecentIds
from trackrecord.inputs.sending import Record
from trackrecord.processors.engine.partition_records import Receipt
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.outputs import DeadLetter
from trackrecord.schemas.published import may_be_a_lost_run, output_in
from trackrecord.schemas.remote import END, START, Freshness, Page, Stream
from trackrecord.schemas.times import format_time

if TYPE_CHECKING:
    from trackrecord.streams.operations.doctor.findings import Finding

PAGE_RECORDS = 1_000
PAGE_BYTES = 4_000_000
_MAX_IDS = 200_000
_WAIT_S = 5


class Sends(Protocol):
    async def send(self, record: Record) -> None: ...

    async def flush(self) -> None:
        """Returns once the host has stored all that was sent."""


class Look(NamedTuple):
    fleet: Fleet
    is_stale: bool
    """Events that the host has taken may be missing from it."""


class _Tasks(ABC):
    where: str
    """How messages call it."""

    @abstractmethod
    async def require_set_up(self) -> None:
        """Raises if nothing would ever read what is sent."""

    @abstractmethod
    async def command(self, commands: Sequence[Mapping[str, Any]], patience: float) -> list[Receipt | None]:
        """Each one's answer: None if it was not taken in time."""

    @abstractmethod
    async def page(self, stream: Stream, after: str, wait: float = 0) -> Page:
        """The next records. If there are none, it waits this long for some."""

    async def tail(
        self, stream: Stream, *, from_start: bool, follow: bool, on_missing: Callable[[], None] = lambda: None
    ) -> AsyncIterator[dict[str, Any]]:
        """Yields each event once. Without `follow` it ends at the stream's present end."""
        after, seen = START if from_start else END, RecentIds(_MAX_IDS)
        while True:
            page = await self.page(stream, after, _WAIT_S * (follow and after != END))
            for event in filter(None, (output_in(value) for _, value in page.records if value is not None)):
                if seen.add(event["id"]):
                    yield event
            if page.is_level and not follow:
                return
            after = page.after
            await asyncio.sleep(0.1 * page.is_level)

    async def refused(self, names: tuple[str, ...], since: float) -> int:
        """How many records were refused since then that may have been the runs of an agent of these names."""
        count, start = 0, format_time(since)
        async for letter in self.tail("dead-letters", from_start=True, follow=False):
            count += may_be_a_lost_run(letter, names, start)
        return count

    @abstractmethod
    def resend(
        self, letters: AsyncIterable[DeadLetter], fixes: Mapping[str, Any], *, dry_run: bool, commands: bool
    ) -> AsyncIterator[tuple[DeadLetter, str | None]]:
        """Each letter not sent before, with why its record is not sent now."""

    @abstractmethod
    async def export_state(self, path: Path, patience: float) -> tuple[int, int]:
        """Returns the number of agents, and of records that still wait to be taken in."""

    @abstractmethod
    async def import_state(self, path: Path) -> str:
        """Returns a sentence that says what was done."""

    @abstractmethod
    def examine(self, role: str) -> AsyncIterator[tuple[str, "Finding"]]:
        """Each finding, with the name of its check."""

    @abstractmethod
    async def recover(self, *, dry_run: bool) -> list[str]:
        """Names the losses, and accepts them."""


class Host(_Tasks):
    """As a command sees it."""

    @abstractmethod
    def sender(self) -> contextlib.AbstractAsyncContextManager[Sends]:
        """All is stored when it closes without an error."""

    @abstractmethod
    def looks(self, agent: str | None, patience: float) -> AsyncGenerator[Look, None]:
        """The fleet as it is whenever the next is asked for. It may hold only the agent named."""

    async def fleet(self, agent: str | None = None) -> Fleet:
        async with contextlib.aclosing(self.looks(agent, 10)) as looks:
            return (await anext(looks)).fleet


class Served(_Tasks):
    """As the server sees it, which offers it to commands."""

    is_slow = False
    """Its tasks fold a copy of the state, so a server runs each in a thread, on an event loop of its own."""

    @abstractmethod
    async def aclose(self) -> None:
        """Whatever it has kept open between requests."""

    @abstractmethod
    async def write_fleet(self, path: Path, agent: str | None, patience: float) -> Freshness:
        """In the format of an export. With an agent it is no backup, since it may lack the others."""
