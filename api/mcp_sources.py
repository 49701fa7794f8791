"""Where the MCP server's figures come from. Each source answers the routes of the JSON API.

A source that cannot be read raises, and never falls back on older figures: those might say that all is well.
"""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from aiokafka.errors import KafkaError

from trackrecord.inputs.event_files import EventFiles
from trackrecord.inputs.lines import UnusableInputError, expand
from trackrecord.inputs.reading_notes import notes_on, why_no_events
from trackrecord.processors.engine import Agent
from trackrecord.schemas.entries import UnreadableFormatError
from trackrecord.schemas.remote import why_refused
from trackrecord.schemas.settings import Settings
from trackrecord.schemas.times import format_span
from trackrecord.streams.hosts.host import Host
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.replay.from_files import about_rules, fleet_from, why_no_agents
from trackrecord.web.api.endpoints import ENDPOINTS
from trackrecord.web.api.routes import Json
from trackrecord.web.sources import Replayed

PATIENCE_S = 45
"""Clients commonly give a call a minute."""
_INTAKE_PATIENCE_S = 10
_SLOW_S = 2
_REUSE_FOR = 4
"""A slow load serves for this many times as long as it took."""
_BY_PATH = {endpoint.path: endpoint for endpoint in ENDPOINTS}


class BlindError(Exception):
    """There are no figures to answer from."""


class QuestionError(Exception):
    """The question cannot be answered as it was put."""


class Figures(ABC):
    """What one call of a tool reads."""

    notes: Sequence[str] = ()
    """What may be missing from them, or may have been misread."""
    outdated: Sequence[str] = ()
    """Why they may be out of date, beside the reasons in the fleet's own `warnings`."""

    @abstractmethod
    async def get(self, path: str, query: Mapping[str, Any]) -> Json:
        """The answer of `/api/PATH`."""


class FleetSource(ABC):
    @abstractmethod
    async def figures(self) -> Figures:
        """As current as they can be had."""


class Server(FleetSource, Figures):
    """`up` or `serve`. The views run there, so no state is fetched, and no right to write is needed."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        token = settings.serve.token
        self._headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}

    async def figures(self) -> Figures:
        return self

    async def get(self, path: str, query: Mapping[str, Any]) -> Json:
        lists = {name: value if isinstance(value, list) else [value] for name, value in query.items()}
        try:
            async with aiohttp.request(
                "GET",
                f"{self._url}/api/{path}",
                params=[(name, str(value)) for name, values in lists.items() for value in values],
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(total=PATIENCE_S, connect=10),
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    body = await response.content.read(4_000)
                    # Every call has asked for the fleet before, so the server is ours and the route exists.
                    if response.status == 400 or (response.status == 404 and path != "fleet"):
                        raise QuestionError(why_refused(self._url, 400, body))
                    raise BlindError(why_refused(self._url, response.status, body))
                answer = await response.json()
        except (aiohttp.ContentTypeError, ValueError):
            answer = None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BlindError(f"cannot reach {self._url}: {str(error) or 'no answer'}") from None
        if not isinstance(answer, dict) or (path == "fleet" and "statuses" not in answer):
            raise BlindError(f"{self._url} does not answer as trackrecord does: check --url")
        return answer


class _Held(NamedTuple):
    source: Replayed
    notes: list[str]


class _HeldFigures(Figures):
    def __init__(self, held: _Held, outdated: Sequence[str]) -> None:
        self._source, self.notes = held
        self.outdated = outdated

    async def get(self, path: str, query: Mapping[str, Any]) -> Json:
        endpoint = _BY_PATH[path]
        return await endpoint.answer(self._source, endpoint.query.model_validate(query))


class _Loaded(FleetSource):
    """A fleet in this process, loaded when a call needs it. Calls that come together share a load."""

    def __init__(self) -> None:
        self._held: _Held | None = None
        self._began = self._reuse_until = 0.0
        self._loading: asyncio.Task[_Held] | None = None

    @abstractmethod
    async def _load(self) -> _Held: ...

    @abstractmethod
    def _may_have_changed(self) -> bool: ...

    async def _timed_load(self) -> _Held:
        self._held, self._began = None, time.monotonic()
        self._held = await self._load()
        took = time.monotonic() - self._began
        self._reuse_until = time.monotonic() + _REUSE_FOR * took * (took > _SLOW_S)
        return self._held

    async def figures(self) -> Figures:
        try:
            if self._held is not None and not self._may_have_changed():
                return _HeldFigures(self._held, ())
            if self._held is not None and time.monotonic() < self._reuse_until:
                age = format_span(time.monotonic() - self._began)
                return _HeldFigures(
                    self._held, [f"these figures were read {age} ago, and lack what came since"]
                )
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._timed_load())
            loading = self._loading
            await asyncio.wait([loading], timeout=PATIENCE_S)
            if not loading.done():
                raise BlindError("the fleet is still being read; ask again in a minute")
            return _HeldFigures(loading.result(), ())
        except (UnusableInputError, UnreadableFormatError, BrokerError, KafkaError, OSError) as error:
            raise BlindError(str(error)) from None


class Files(_Loaded):
    """Replayed again whenever a file has changed, come or gone."""

    def __init__(
        self,
        paths: Sequence[str],
        open_files: Callable[[], EventFiles],
        settings: Settings,
        baselines: str | None,
    ) -> None:
        super().__init__()
        self._paths = [*paths, *filter(None, [baselines])]
        self._open_files = open_files
        self._settings = settings
        self._baselines = baselines
        self._read_as = self._stamps()

    def _stamps(self) -> dict[str, tuple[int, int, int]]:
        stats = {path: Path(path).stat() for path in expand(self._paths)}
        return {path: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}

    def _may_have_changed(self) -> bool:
        return self._stamps() != self._read_as

    async def _load(self) -> _Held:
        return await asyncio.to_thread(self._replayed)

    def _replayed(self) -> _Held:
        self._read_as = self._stamps()
        files, source = self._open_files(), Replayed()
        fleet = source.current = fleet_from(files, self._settings, source.note, baselines=self._baselines)
        notes = notes_on(files)
        if why := why_no_events(files) or why_no_agents(files, fleet):
            raise UnusableInputError("; ".join([why, *notes]))
        return _Held(source, [*about_rules(fleet), *notes])


class _Looked(Replayed):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host

    async def refused(self, agent: Agent, since: float) -> int:
        try:
            return await self._host.refused((agent.name, agent.key), since)
        except (BrokerError, KafkaError, OSError) as error:
            raise BlindError(str(error)) from None


class Workers(_Loaded):
    """Read from Kafka for each call, as a command does. Between calls it holds no connection."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host

    def _may_have_changed(self) -> bool:
        return True

    async def _load(self) -> _Held:
        source = _Looked(self._host)
        async with contextlib.aclosing(self._host.looks(None, _INTAKE_PATIENCE_S)) as looks:
            source.current, is_stale = await anext(looks)
        fleet, notes = source.current, about_rules(source.current)
        if not is_stale:
            # Some traces are always under way, which is no reason to doubt the rest.
            notes, fleet.warnings = notes + fleet.warnings, []
        return _Held(source, notes)
