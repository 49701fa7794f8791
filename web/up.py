"""`trackrecord up`, put together: the host on SQLite, with all the routes of a worker and of `serve`."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from aiohttp import web

from trackrecord.processors.engine import Agent
from trackrecord.processors.views.fleet import Fleet
from trackrecord.processors.views.watching import about_missing
from trackrecord.schemas.settings import Settings
from trackrecord.streams.embedded.host import EmbeddedHost
from trackrecord.streams.metrics import CONTENT_TYPE, Scrape
from trackrecord.streams.metrics.catalogue import Metric
from trackrecord.streams.notify.notifier import Notifier
from trackrecord.web.access import warn_if_closed
from trackrecord.web.feed import Event
from trackrecord.web.host_routes import HostRoutes
from trackrecord.web.ingest import Ingest
from trackrecord.web.reads import Reads
from trackrecord.web.server import beside, listening, until_stopped, verdict
from trackrecord.web.sources import Source

log = logging.getLogger(__name__)

T = TypeVar("T")


class Embedded(Source):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.host = EmbeddedHost(settings, self.lock)
        self.host.folding.on_output = self.feed.announce

    def fleet(self) -> Fleet:
        return self.host.current()

    async def read(self, view: Callable[[Fleet], T]) -> T:
        """Whoever has had a 200 for an event sees it counted."""
        await self.host.caught_up()
        return await super().read(view)

    def dead_letters(self) -> AsyncIterator[Event]:
        return self.host.tail("dead-letters", from_start=True, follow=False)

    async def refused(self, agent: Agent, since: float) -> int:
        return await self.host.refused((agent.name, agent.key), since)


class _Health:
    def __init__(self, settings: Settings, source: Embedded, ingest: Ingest) -> None:
        self.settings, self._source, self._ingest = settings, source, ingest
        self.notifier: Notifier | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._live),
            web.get("/readyz", self._ready),
            web.get("/metrics", self._all),
        ]

    async def _live(self, request: web.Request) -> web.Response:
        return verdict(self._source.host.why_stuck())

    async def _ready(self, request: web.Request) -> web.Response:
        return verdict(self._source.host.trouble or self._source.host.why_stuck())

    async def _all(self, request: web.Request) -> web.Response:
        host, scrape = self._source.host, Scrape(self.settings.prefix, self.settings.metrics)
        await host.caught_up(1)
        async with self._source.lock:
            fleet = host.current()
            scrape.add_worker(fleet, host.vitals(), self.settings.serve.url)
            for count, agent in enumerate(fleet.agents(), 1):
                scrape.add_agent(agent, fleet.clock(agent))
                if not count % 50:
                    await asyncio.sleep(0)
        scrape.add(Metric.SERVE_KAFKA_UP, host.trouble is None)
        scrape.add(Metric.SERVE_BEHIND_SECONDS, host.vitals().delay)
        self._ingest.add_metrics(scrape)
        if self.notifier is not None:
            self.notifier.add_metrics(scrape)
        return web.Response(body=scrape.text(), headers={"Content-Type": CONTENT_TYPE})


def _linking_to(url: str, settings: Settings) -> Settings:
    """Unless the settings say where people reach the dashboard, links lead to where it listens."""
    if "url" in settings.serve.model_fields_set:
        return settings
    url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    return settings.model_copy(update={"serve": settings.serve.model_copy(update={"url": url})})


def _who_is_told(settings: Settings) -> str:
    hint = "a `url` for alerts belongs under a line [[notify]]" if settings.url else "see [[notify]]"
    return ", ".join(entry.label for entry in settings.notify) or f"nobody: {hint}"


async def _say_what_is_amiss(source: Embedded) -> None:
    await source.host.caught_up(600)
    fleet = source.fleet()
    for note in sorted({*map(about_missing, fleet.missing_features()), *fleet.rule_notes()}):
        log.warning("%s", note)


async def up(settings: Settings) -> None:
    source = Embedded(settings)
    async with contextlib.aclosing(source.host) as host:
        await host.restore()
        health = _Health(settings, source, ingest := Ingest(settings, host))
        parts = (ingest, health, Reads(settings, source, host.command), HostRoutes(settings, host))
        async with beside(host.run()) as working:
            async with listening(settings, [route for part in parts for route in part.routes()]) as url:
                health.settings = _linking_to(url, settings)
                health.notifier = Notifier(health.settings, host.outbox)
                host.database.say_who_holds_it(url)
                log.info("listening on %s, with its data in %s", url, host.database.folder.resolve())
                log.info("notifying %s", _who_is_told(settings))
                warn_if_closed(settings)
                async with beside(health.notifier.run(), _say_what_is_amiss(source)) as (notifying, _):
                    await until_stopped([*working, notifying])
                source.feed.close()
                host.stop_waiting()
            await host.finish()
    log.info("stopped")
