"""`up` or `serve` over HTTP, as a host. The fleet comes as stored state, and the views run here."""

import asyncio
import contextlib
import json
import tempfile
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import aiohttp
import msgspec

from trackrecord.inputs.checking import check
from trackrecord.inputs.sending import SPANS_KEY, Record
from trackrecord.processors.engine.partition_records import Receipt
from trackrecord.processors.views.fleet import Fleet
from trackrecord.schemas.outputs import DeadLetter
from trackrecord.schemas.remote import (
    FRESHNESS_HEADER,
    ROUTES,
    Commands,
    Freshness,
    Page,
    Resending,
    Stream,
    why_refused,
)
from trackrecord.schemas.settings import Settings
from trackrecord.streams.hosts.host import Host, Look, Sends
from trackrecord.streams.kafka.errors import BrokerError

if TYPE_CHECKING:
    from trackrecord.streams.operations.doctor.findings import Finding

T = TypeVar("T")
_BATCH_RECORDS = 1_000
"""Far fewer than the ids that an agent remembers, so a batch that is sent again counts once."""
_BATCH_BYTES = 1_000_000
_LETTERS_AT_ONCE = 50
_LINGER_S = 0.2
_RETRY_FOR_S = 30
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=600)


class _AwayError(BrokerError):
    """Asking again may help."""


def _with_id(record: Record) -> Record:
    """A request that fails may have been stored all the same."""
    if record.agent in (None, SPANS_KEY) or record.sent is not None:
        return record
    fields = json.loads(record.value)
    if fields.get("id") not in (None, ""):
        return record
    return record._replace(value=json.dumps(fields | {"id": uuid.uuid4().hex}).encode())


class _Batches:
    def __init__(self, host: "RemoteHost") -> None:
        self._host = host
        self._records: list[Record] = []
        self._size = 0
        self._turn = asyncio.Lock()
        self._failure: BrokerError | None = None

    async def send(self, record: Record) -> None:
        self._records.append(_with_id(record))
        self._size += len(record.value)
        if self._failure or len(self._records) >= _BATCH_RECORDS or self._size >= _BATCH_BYTES:
            await self.flush()

    async def flush(self) -> None:
        async with self._turn:
            records, self._records, self._size = self._records, [], 0
            if records and self._failure is None:
                try:
                    body = msgspec.msgpack.encode(records)
                    await self._host.ask("records", dict, body=body, is_repeatable=True)
                except BrokerError as error:
                    self._failure = error
        if self._failure is not None:
            raise self._failure

    async def flush_often(self) -> None:
        """Or the lines of a quiet pipe would wait for a full batch. The next `flush` reports a failure."""
        with contextlib.suppress(BrokerError):
            while True:
                await asyncio.sleep(_LINGER_S)
                await self.flush()


class RemoteHost(Host):
    def __init__(self, settings: Settings, url: str) -> None:
        self._settings = settings
        self.where = url
        token = settings.serve.token
        self._headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
        self._has_answered = False

    @contextlib.asynccontextmanager
    async def _answer(
        self, route: str, body: object, query: Mapping[str, object]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with aiohttp.request(
                "GET" if body is None else "POST",
                f"{self.where}{ROUTES}/{route}",
                params={name: str(value) for name, value in query.items() if value is not None},
                data=body,
                headers=self._headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as response:
                self._has_answered = True
                if response.status != 200:
                    why = why_refused(self.where, response.status, await response.content.read(4_000))
                    raise _AwayError(why) if response.status in (502, 503, 504) else BrokerError(why)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _AwayError(
                f"cannot reach {self.where}: {str(error) or 'no answer'}. "
                "Check --url, and that `trackrecord up` or `serve` runs there"
            ) from None

    async def ask(
        self, route: str, shape: type[T], *, body: object = None, is_repeatable: bool = False, **query: object
    ) -> T:
        """What is repeatable outlasts a restart of a server that has answered before."""
        deadline = None
        while True:
            try:
                async with self._answer(route, body, query) as response:
                    return msgspec.json.decode(await response.read(), type=shape)
            except msgspec.DecodeError:
                raise BrokerError(f"{self.where} does not answer as trackrecord does: check --url") from None
            except _AwayError:
                deadline = deadline or time.monotonic() + _RETRY_FOR_S
                if not (is_repeatable and self._has_answered) or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)

    async def _download(self, route: str, path: Path, **query: object) -> Freshness:
        async with self._answer(route, None, query) as response:
            if FRESHNESS_HEADER not in response.headers:
                raise BrokerError(f"{self.where} does not answer as trackrecord does: check --url")
            with path.open("wb") as file:
                async for chunk in response.content.iter_any():
                    file.write(chunk)
            return msgspec.json.decode(response.headers[FRESHNESS_HEADER], type=Freshness)

    @contextlib.asynccontextmanager
    async def sender(self) -> AsyncIterator[Sends]:
        flushing = asyncio.create_task((batches := _Batches(self)).flush_often())
        try:
            yield batches
            await batches.flush()
        finally:
            flushing.cancel()

    async def require_set_up(self) -> None:
        await self.ask("set-up", dict)

    async def command(self, commands: Sequence[Mapping[str, Any]], patience: float) -> list[Receipt | None]:
        for fields in commands:
            check({"type": "command", **fields}, "command")
        body = msgspec.json.encode(Commands([dict(fields) for fields in commands], patience))
        return await self.ask("commands", list[Receipt | None], body=body)

    async def looks(self, agent: str | None, patience: float) -> AsyncGenerator[Look, None]:
        # Imported late: a hook has three seconds, and needs neither.
        from trackrecord.streams.features import load_features
        from trackrecord.streams.state.export_file import read_file

        load_features(self._settings.features)
        while True:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "fleet")
                fresh = await self._download("fleet", path, agent=agent, patience=patience)
                partitions = {position.number: position.partition for position in read_file(path)}
            yield Look(Fleet(partitions, fresh.now, live=True, warnings=fresh.warnings), fresh.is_stale)

    async def page(self, stream: Stream, after: str, wait: float = 0) -> Page:
        return await self.ask(f"outputs/{stream}", Page, is_repeatable=True, after=after, wait=wait)

    async def resend(
        self, letters: AsyncIterable[DeadLetter], fixes: Mapping[str, Any], *, dry_run: bool, commands: bool
    ) -> AsyncIterator[tuple[DeadLetter, str | None]]:
        chosen = [letter async for letter in letters]
        for start in range(0, len(chosen), _LETTERS_AT_ONCE):
            some = {letter.id: letter for letter in chosen[start : start + _LETTERS_AT_ONCE]}
            asked = Resending(
                [letter.model_dump() for letter in some.values()], dict(fixes), dry_run, commands
            )
            answers = await self.ask("resend", dict[str, str | None], body=msgspec.json.encode(asked))
            for letter_id, why_not in answers.items():
                yield some[letter_id], why_not

    async def export_state(self, path: Path, patience: float) -> tuple[int, int]:
        partial = path.with_name(f"{path.name}.partial")
        try:
            fresh = await self._download("state", partial, patience=patience)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return fresh.agents, fresh.waiting

    async def import_state(self, path: Path) -> str:
        with path.open("rb") as file:
            return await self.ask("state", str, body=file)

    async def examine(self, role: str) -> AsyncIterator[tuple[str, "Finding"]]:
        from trackrecord.streams.operations.doctor.findings import Finding, unreachable

        try:
            findings = await self.ask("doctor", list[tuple[str, Finding]], role=role)
        except BrokerError as error:
            yield "server", unreachable(error, "Check --url and the token")
            return
        yield "server", Finding("ok", f"reached {self.where}")
        for finding in findings:
            yield finding

    async def recover(self, *, dry_run: bool) -> list[str]:
        return await self.ask("recover", list[str], body=b"", dry_run=dry_run)
