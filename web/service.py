"""`trackrecord serve`, put together."""

import logging

from aiohttp import web

from trackrecord.schemas.settings import Settings
from trackrecord.streams.gateway import Gateway
from trackrecord.web.access import is_loopback
from trackrecord.web.ingest import Ingest
from trackrecord.web.server import beside, listening, until_stopped

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    gateway = Gateway(settings)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        return web.Response(text=f"{gateway.trouble or 'ok'}\n", status=503 if gateway.trouble else 200)

    routes = [*Ingest(settings, gateway).routes(), web.get("/healthz", health), web.get("/readyz", readiness)]
    async with beside(gateway.run()) as parts, listening(settings, routes) as url:
        log.info("listening on %s", url)
        if settings.serve.token is None and not is_loopback(settings.host):
            log.warning(
                "it listens beyond loopback, and takes no writes until TRACKRECORD_SERVE__TOKEN is set"
            )
        await until_stopped(parts)
