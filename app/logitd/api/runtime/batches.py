"""Large prediction requests, answered by a helper process. A thread would hold the GIL against single rows.

The worker sends a `_Batch` and then the body's chunks. The helper asks which version a reference means, so
that it serves just what the worker would, and sends back the answer with its counts.
"""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from logitd.api.runtime.serving import Serving
from logitd.common.errors import LogitdError, Unavailable
from logitd.common.settings import MB, Settings
from logitd.model.file import npz
from logitd.monitoring.served import Counted
from logitd.processes.helper import Role
from logitd.processes.line import Line
from logitd.processes.pool import Pool
from logitd.store.store import Version

# Takes a `Serving`, the body, and the rest of its arguments. It and those are pickled.
Handler = Callable[..., Coroutine[Any, Any, Response]]

_ROLE = Role(__name__, "prediction", "Send fewer rows at a time, or give the service more memory")
_WAITING_BODIES = 8  # of the largest size
_PATIENCE_SECONDS = 0.3  # with the store, while others wait for the helper
_KEPT_VERSIONS = 3


@dataclass(frozen=True)
class _Batch:
    handler: Handler
    arguments: tuple[Any, ...]
    n_chunks: int


@dataclass(frozen=True)
class _Answered:
    response: Response
    counted: list[Counted]


class _SlowStore(LogitdError):
    """`detail` is the reference that is still being looked up."""


class Batches:
    """The worker's side."""

    def __init__(self, serving: Serving) -> None:
        self._serving = serving
        self.pool = Pool(_ROLE, serving.settings, asyncio.Semaphore(1), keeps_one=True)
        self._room = _WAITING_BODIES * serving.settings.max_json_mb * MB
        self._serials: WeakKeyDictionary[Version, int] = WeakKeyDictionary()  # a name and number can recur
        self._unused_serials = count()

    async def answer(
        self, request: Request, handler: Handler, chunks: list[bytes], arguments: tuple[Any, ...]
    ) -> Response:
        if (size := sum(map(len, chunks))) > self._room:
            raise Unavailable(
                "queue_full", "Too many large requests are waiting. Try again, or raise LOGITD_WORKERS."
            )
        task = [_Batch(handler, arguments, len(chunks)), *chunks]
        self._room -= size
        try:
            return await self._attempt(request, task, None)
        except _SlowStore as slow:
            return await self._attempt(request, task, await self._serving.version(slow.detail))
        finally:
            self._room += size

    async def _attempt(self, request: Request, task: list[object], version: Version | None) -> Response:
        async def look_up(reference: str, known: list[int]) -> None:
            nonlocal version
            try:
                version = version or await asyncio.wait_for(
                    self._serving.version(reference), _PATIENCE_SECONDS
                )
            except TimeoutError:
                await helper.send(_SlowStore("slow_store", reference))
            except LogitdError as error:
                await helper.send(error)
            else:
                serial = self._serials.setdefault(version, next(self._unused_serials))
                data = None if serial in known else await asyncio.to_thread(npz.to_bytes, version.record)
                await helper.send((serial, version.name, version.number, data))

        async with self.pool.helper() as helper:
            if await request.is_disconnected():
                raise ClientDisconnect
            done: _Answered = await helper.ask(task, look_up)
        self._serving.served.counted.extend((version, own) for own in done.counted if version)
        return done.response


class _Remote(Serving):
    """The helper's side."""

    def __init__(self, settings: Settings, line: Line) -> None:
        super().__init__(settings)
        self._line = line
        self._versions: dict[int, Version] = {}  # by serial, the one used last at the end

    async def version(self, reference: str) -> Version:
        self._line.send((reference, list(self._versions)))
        if isinstance(reply := self._line.receive(), LogitdError):
            raise reply
        serial, name, number, data = reply
        version = self._versions.pop(serial, None) or Version(name, number, npz.from_bytes(data))
        self._versions = dict([*self._versions.items(), (serial, version)][-_KEPT_VERSIONS:])
        return version

    async def outcome(self, batch: _Batch) -> _Answered:
        body = b"".join([self._line.receive() for _ in range(batch.n_chunks)])
        try:
            response = await batch.handler(self, body, *batch.arguments)
        finally:
            counted = [own for _, own in self.served.take()]
        return _Answered(response, counted)


def serve(line: Line, settings: Settings) -> Callable[[_Batch], _Answered]:
    remote, runner = _Remote(settings, line), asyncio.Runner()
    return lambda batch: runner.run(remote.outcome(batch))
