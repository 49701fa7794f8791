"""The routes by which the dashboard acts. An answer is one command, and acts once however often it comes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from aiohttp import web
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from trackrecord.inputs.checking import BadRecordError
from trackrecord.processors.engine import Agent
from trackrecord.processors.engine.partition_records import REPEATED, Receipt
from trackrecord.processors.record.alert_log import AlertLog
from trackrecord.processors.record.traffic import Traffic
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.outputs import FLEET
from trackrecord.schemas.rules import explain
from trackrecord.schemas.settings import Settings
from trackrecord.streams.kafka.errors import BrokerError
from trackrecord.web.access import require_answerer, require_reader, why_read_only
from trackrecord.web.answers import RefusedError
from trackrecord.web.api.answer_shapes import ANSWER, KINDS_ANSWERED, Answer, Mute, OfAnAlert, Promote
from trackrecord.web.api.routes import named_agent
from trackrecord.web.bodies import body_of
from trackrecord.web.sources import Source

_Command = Mapping[str, Any]
Commanding = Callable[[Sequence[_Command], float], Awaitable[list[Receipt | None]]]
"""A host's `command`."""
PATIENCE_S = 10
MAX_REMEMBERED = 1_000
_MAX_BYTES = 16_000
_A_REPLAY = "this is a replay of files, which cannot be changed"
_WAITING = "the answer is stored, but no worker has carried it out yet; it takes effect when one does"


def _require_firing(answer: OfAnAlert, fleet: Fleet) -> tuple[Agent, str]:
    """Returns the alert's owner and kind. An agent may have the very name that the fleet's alerts bear."""
    owners = [fleet.agent(answer.agent), fleet.itself() if answer.agent == FLEET else None]
    owner = next((a for a in owners if a and answer.alert_id in a[AlertLog].by_alert), None)
    if owner is None:
        raise RefusedError(409, f"{answer.agent} has no alert with the id {answer.alert_id}")
    log = owner[AlertLog]
    if (logged := log.by_alert[answer.alert_id]).resolved:
        sequel = log.sequels.get(answer.alert_id)
        last = sequel.answers[-1] if sequel and sequel.answers and logged.reason == "accepted" else None
        how = f"{last.by or 'someone'} has accepted its level" if last else sequel and sequel.ending
        raise RefusedError(409, f"this alert has resolved meanwhile{f': {how}' if how else ''}")
    return owner, logged.kind


def _checked(answer: Answer, fleet: Fleet) -> _Command:
    """For what a command cannot say of itself. The fold checks the alert's id and the baseline again."""
    if isinstance(answer, OfAnAlert):
        owner, kind = _require_firing(answer, fleet)
        if isinstance(answer, Mute):
            if answer.kind != kind:
                raise RefusedError(400, f"kind: this alert's is {kind}")
            return answer.command(of_the_fleet=owner is fleet.itself())
        if kind not in KINDS_ANSWERED.get(answer.answer, (kind,)):
            raise RefusedError(400, f"answer: {answer.answer} does not apply to a {kind} alert")
    elif isinstance(answer, Promote) and not (any(answer.parts) or answer.since):
        live = named_agent(fleet, answer.agent)[Traffic].live()
        if any(map(any, live)):
            raise RefusedError(409, f"{answer.agent} now runs a named version: choose one")
    return answer.command()


class Answering:
    def __init__(self, settings: Settings, source: Source, command: Commanding | None) -> None:
        """With no `command` it is read-only."""
        self._settings, self._source, self._command = settings, source, command
        self._sent: dict[str, tuple[Answer, _Command, asyncio.Task[Receipt | None]]] = {}
        """The last answers by their ids, so that a retry learns what became of the first try."""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/access", self._access), web.post("/api/answers", self._answer)]

    async def _access(self, request: web.Request) -> web.Response:
        require_reader(request, self._settings)
        why = why_read_only(request, self._settings, request.query.get("origin"))
        return web.json_response(
            {
                "read_only": why if self._command else _A_REPLAY,
                "needs_token": self._settings.serve.token is not None,
                "kinds": KINDS_ANSWERED,
            }
        )

    async def _answer(self, request: web.Request) -> web.Response:
        if self._command is None:
            raise RefusedError(403, _A_REPLAY)
        require_answerer(request, self._settings)
        try:
            answer = ANSWER.validate_json(await body_of(request, _MAX_BYTES))
        except ValidationError as error:
            raise RefusedError(400, explain(error).replace("no such setting", "no such field")) from None
        sent = self._sent.get(answer.id)
        fields = sent[1] if sent else await self._source.read(partial(_checked, answer))
        # Shielded, since the command goes on if its sender hangs up.
        receipt = await asyncio.shield(self._once(answer, fields, self._command))
        if receipt is None:
            return web.json_response({"state": "waiting", "message": _WAITING}, status=202)
        if receipt.done:
            return web.json_response({"state": "done", "message": receipt.message})
        if receipt.message == REPEATED:
            message = "this answer had come before, and was not carried out again"
            return web.json_response({"state": "repeated", "message": message})
        raise RefusedError(409, receipt.message)

    def _once(self, answer: Answer, fields: _Command, command: Commanding) -> asyncio.Task[Receipt | None]:
        """A try that got no receipt is sent again. The fold knows the command's id, and drops a repeat."""
        first, _, task = self._sent.get(answer.id, (answer, fields, None))
        if first != answer:
            raise RefusedError(409, "id: another answer has had it")
        if task is None or (task.done() and (task.exception() or task.result() is None)):
            task = asyncio.create_task(_carry_out(fields, command))
            self._sent[answer.id] = answer, fields, task
            if len(self._sent) > MAX_REMEMBERED:
                del self._sent[next(iter(self._sent))]
        return task


async def _carry_out(fields: _Command, command: Commanding) -> Receipt | None:
    try:
        [receipt] = await command([fields], PATIENCE_S)
    except BadRecordError as error:
        raise RefusedError(400, str(error)) from None
    except (BrokerError, KafkaError, OSError) as error:
        raise RefusedError(503, str(error)) from None
    return receipt
