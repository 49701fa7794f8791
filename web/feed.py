"""Alerts and pattern updates as server-sent events. A client that reconnects resumes at `Last-Event-ID`."""

import asyncio
import contextlib
import json
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

from aiohttp import web

from trackrecord.schemas.outputs import Alert, Output, PatternUpdate
from trackrecord.web.answers import RefusedError

KEPT_EVENTS = 2_000
MAX_CLIENTS = 200
_HEARTBEAT_S = 15
_STALLED_CLIENT_S = 30
_RESET = b'event: reset\ndata: {"reason": "events were missed: read the API again"}\n\n'
Event = dict[str, Any]


class Feed:
    def __init__(self) -> None:
        self._kept: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._count = 0
        self._clients: set[asyncio.Event] = set()
        self._closed = False

    def add(self, event: Event) -> None:
        self._kept.append(event)
        self._count += 1
        self._wake()

    def announce(self, output: Output) -> None:
        if isinstance(output, Alert | PatternUpdate):
            self.add(output.model_dump())

    def mark_gap(self) -> None:
        """Events may have been missed, so every client gets a reset."""
        self._kept.clear()
        self._count += 1
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        for news in self._clients:
            news.set()

    def _after(self, event_id: str | None) -> int:
        """The number of events up to and including `event_id`; −1 if that event is no longer kept."""
        if event_id is None:
            return self._count
        # An output can repeat after a crash, and the client may have had only the first.
        numbered = enumerate(self._kept, self._count - len(self._kept) + 1)
        return next((number for number, event in numbered if event["id"] == event_id), -1)

    def _since(self, seen: int, wanted: Callable[[Event], bool]) -> bytes:
        first = self._count - len(self._kept)
        if seen < first:
            return _RESET
        return "".join(
            f"id: {event['id']}\nevent: {event['type']}\ndata: {json.dumps(event)}\n\n"
            for event in islice(self._kept, seen - first, None)
            if wanted(event)
        ).encode()

    async def stream(self, request: web.Request, wanted: Callable[[Event], bool]) -> web.StreamResponse:
        if len(self._clients) >= MAX_CLIENTS:
            raise RefusedError(503, f"{MAX_CLIENTS} clients already follow this server")
        # The last header keeps nginx from holding the events back.
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        seen, news = self._after(request.headers.get("Last-Event-ID")), asyncio.Event()
        self._clients.add(news)
        try:
            with contextlib.suppress(ConnectionError, TimeoutError):
                await response.prepare(request)
                while not self._closed:
                    news.clear()
                    chunk, seen = self._since(seen, wanted), self._count
                    await asyncio.wait_for(response.write(chunk or b":\n\n"), _STALLED_CLIENT_S)
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), _HEARTBEAT_S)
        finally:
            self._clients.remove(news)
        return response
