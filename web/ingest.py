"""The routes that take data in. Each answers 200 only once the host has it, and 503 while it cannot."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from trackrecord.inputs.checking import BadRecordError, parse
from trackrecord.inputs.claude_code.hooks import hook_events
from trackrecord.inputs.otlp.conventions import of_other_environments
from trackrecord.inputs.otlp.records import UndecodableError
from trackrecord.inputs.otlp.requests import Signal, exported
from trackrecord.inputs.sending import Record
from trackrecord.inputs.translation import Notes, Translated
from trackrecord.schemas.input_settings import ClaudeCodeSettings
from trackrecord.schemas.remote import ROUTES
from trackrecord.schemas.rules import explain
from trackrecord.schemas.settings import Settings
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.streams.metrics import Scrape
from trackrecord.streams.metrics.catalogue import Metric
from trackrecord.web import otlp_answers
from trackrecord.web.access import require_writer
from trackrecord.web.answers import RefusedError
from trackrecord.web.batch import Batch
from trackrecord.web.bodies import as_sent, unzipped
from trackrecord.web.event_bodies import events_in
from trackrecord.web.room import Room

_BODIES_HELD = 8
"""How many bodies of the largest size may be arriving or waiting to be stored at once."""
_SMALL_BODY_BYTES = 4_000
"""Checked in less time than it takes to hand it to a thread."""


class Inlet(Protocol):
    @property
    def trouble(self) -> str | None:
        """Why it cannot store events now."""

    async def publish(self, records: Sequence[Record]) -> None: ...


class Ingest:
    def __init__(self, settings: Settings, gateway: Inlet) -> None:
        self._settings = settings
        self._gateway = gateway
        self._room = Room(_BODIES_HELD * settings.serve.max_body_bytes)
        self._one_at_a_time = asyncio.Lock()
        self.requests: Counter[tuple[str, int]] = Counter()
        """Request counts, by route and HTTP status."""
        self.items: Counter[tuple[str, str]] = Counter()
        """Events and spans, by route and by what became of them."""

    def routes(self) -> list[web.RouteDef]:
        handlers: dict[str, Handler] = {
            "/v1/events": self._events,
            "/v1/traces": partial(self._otlp, signal="traces"),
            "/v1/logs": partial(self._otlp, signal="logs"),
            "/v1/metrics": self._metrics,
            "/v1/hooks/claude-code": self._hook,
            f"{ROUTES}/records": self._records,
        }
        return [web.post(path, partial(self._counted, handler)) for path, handler in handlers.items()]

    def add_metrics(self, scrape: Scrape) -> None:
        for (route, status), count in self.requests.items():
            scrape.add(Metric.INGEST_REQUESTS, count, route, status)
        for (route, result), count in self.items.items():
            scrape.add(Metric.INGEST_ITEMS, count, route, result)

    async def _counted(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        try:
            response = await handler(request)
        except RefusedError as refusal:
            self.requests[request.path, refusal.status] += 1
            raise
        self.requests[request.path, response.status] += 1
        return response

    async def _take(self, request: web.Request, read: Callable[[bytes], Iterable[Translated]]) -> Batch:
        return await self._store(request, lambda body: Batch(read(body), self._settings))

    async def _store(self, request: web.Request, check: Callable[[bytes], Batch]) -> Batch:
        require_writer(request, self._settings)
        limit = self._settings.serve.max_body_bytes
        try:
            with self._room.share() as share:
                body = await as_sent(request, limit, self._room, share)
                # Unzipped or decoded, a body takes many times its size.
                async with self._one_at_a_time:
                    body = await unzipped(request, body, limit)
                    self._room.resize(share, len(body))
                    batch = (
                        check(body)
                        if len(body) <= _SMALL_BODY_BYTES
                        else await asyncio.to_thread(check, body)
                    )
                if batch.records:
                    await self._gateway.publish(batch.records)
        except (UndecodableError, BadRecordError) as error:
            raise RefusedError(400, str(error)) from None
        except BrokerError as error:
            raise RefusedError(503, f"send it again: {error}") from None
        self.items[request.path, "accepted"] += batch.accepted
        self.items[request.path, "refused"] += batch.refused
        return batch

    async def _events(self, request: web.Request) -> web.Response:
        headers = {name.lower(): value for name, value in request.headers.items()}
        batch = await self._take(request, partial(events_in, headers=headers))
        faults = [
            {"index": i, "field": fault.field or None, "reason": fault.reason} for i, fault in batch.faults
        ]
        answer = {"accepted": batch.accepted, "rejected": batch.refused, "errors": faults}
        if batch.warnings:
            answer["warnings"] = list(batch.warnings)
        return web.json_response(answer, status=400 if batch.refused and not batch.accepted else 200)

    async def _otlp(self, request: web.Request, signal: Signal) -> web.Response:
        kind = otlp_answers.content_type_of(request)
        notes = Notes()

        def read(body: bytes) -> Iterable[Translated]:
            if kind not in (otlp_answers.JSON, otlp_answers.PROTOBUF):
                raise RefusedError(
                    415, f"Content-Type should be {otlp_answers.PROTOBUF} or {otlp_answers.JSON}"
                )
            return exported(body, signal, self._settings.otlp, as_json=kind == otlp_answers.JSON, notes=notes)

        try:
            batch = await self._take(request, read)
        except RefusedError as refusal:
            return otlp_answers.refused(refusal, kind)
        if self._settings.otlp.environments:
            self.items[request.path, "other_environment"] += of_other_environments(notes)
        return otlp_answers.taken(batch, signal, kind)

    async def _metrics(self, request: web.Request) -> web.Response:
        """Exporters send metrics to the address that they send traces to. They say nothing of runs."""
        kind = otlp_answers.content_type_of(request)
        try:
            require_writer(request, self._settings)
        except RefusedError as refusal:
            return otlp_answers.refused(refusal, kind)
        return otlp_answers.passed_over(kind)

    async def _records(self, request: web.Request) -> web.Response:
        """From a command, which has checked them as a producer on Kafka would have."""

        def read(body: bytes) -> Batch:
            try:
                records = msgspec.msgpack.decode(body, type=list[Record])
            except msgspec.DecodeError as error:
                raise RefusedError(400, f"these are no records of a command: {error}") from None
            return Batch.of_records(records, self._settings)

        batch = await self._store(request, read)
        return web.json_response({"accepted": batch.accepted, "rejected": batch.refused})

    async def _hook(self, request: web.Request) -> web.Response:
        def read(body: bytes) -> Iterable[Translated]:
            try:
                names = ClaudeCodeSettings(**self._settings.claude_code.model_dump() | dict(request.query))
            except ValidationError as error:
                raise RefusedError(400, f"the query's {explain(error)}") from None
            return hook_events(parse(body, len(body)), names, time.time())

        batch = await self._take(request, read)
        if batch.faults:
            raise RefusedError(400, batch.faults[0][1].reason)
        # Claude Code reads any other JSON as the hook's decision.
        return web.json_response({})
