"""The write routes, with no Kafka behind them."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from trackrecord.schemas.settings import Settings
from trackrecord.web.answers import refusals_as_json
from trackrecord.web.batch import Batch
from trackrecord.web.event_bodies import events_in
from trackrecord.web.ingest import Ingest


@pytest.mark.parametrize(("header", "agent"), [("caf%C3%A9%20bot", "café bot"), ("caf\udce9", "caf\ufffd")])
def test_a_cloudevents_headers_are_decoded(header, agent):
    batch = Batch(events_in(b'{"success": true}', {"ce-subject": header}), Settings())
    assert [record.agent for record in batch.records] == [agent]


def test_requests_that_come_together_are_not_all_held():
    class SlowGateway:
        async def publish(self, records):
            await asyncio.sleep(0.5)

    async def body():
        yield b'{"agent": "a", "success": true}'
        await asyncio.sleep(0.3)
        yield b" " * 9_969

    async def statuses():
        app = web.Application(middlewares=[refusals_as_json])
        app.add_routes(Ingest(Settings(serve={"max_body_bytes": 10_000}), SlowGateway()).routes())
        async with TestClient(TestServer(app)) as client:
            replies = await asyncio.gather(*(client.post("/v1/events", data=body()) for _ in range(20)))
            return [reply.status for reply in replies]

    assert sorted(asyncio.run(statuses())) == [200] * 9 + [503] * 11
