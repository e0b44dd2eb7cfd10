"""Large prediction requests are answered by a helper process, since a thread would hold the GIL against small ones.

The worker sends a `_PredictionTask` and the chunks of the body. The helper sends a `_VersionQuery`, so that it
serves just the version that the worker would, gets a `_VersionReply`, and finishes with a `_PredictionResult`.
"""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from logitd.api.prediction import RequestParser, predict
from logitd.common.errors import LogitdError, Unavailable
from logitd.common.settings import MB, Settings
from logitd.model.file import npz
from logitd.monitoring.served import RowCounts, Served
from logitd.processes.helper import Finished, Pool, Role, WorkerConnection
from logitd.store.store import Version

_ROLE = Role(__name__, "prediction", "Send fewer rows at a time, or give the service more memory")
_WAITING_BODIES = 8  # of the largest size
_STORE_TIMEOUT_SECONDS = 0.3  # then the helper is freed for other requests
_CACHED_VERSIONS = 3


class _PredictionTask(NamedTuple):
    parse: RequestParser
    n_chunks: int


class _VersionQuery(NamedTuple):
    reference: str
    cached: list[int]  # the serials of the versions that the helper has


class _VersionReply(NamedTuple):
    serial: int  # identifies the version, since a name and number can recur
    name: str
    number: int
    file: bytes  # empty if the helper has it cached


class _PredictionResult(NamedTuple):
    response: Response
    counts: list[RowCounts]


class _SlowStore(LogitdError):
    """`detail` is the reference that is still being looked up."""


_ToHelper = _PredictionTask | bytes | _VersionReply | LogitdError
_FromHelper = _VersionQuery | Finished[_PredictionResult]


class Offloader:
    """The worker's side."""

    def __init__(
        self, find_version: Callable[[str], Awaitable[Version]], served: Served, settings: Settings
    ) -> None:
        self._find_version, self._served = find_version, served
        self.pool = Pool[_ToHelper, _FromHelper](_ROLE, settings, asyncio.Semaphore(1))
        self._free_bytes = _WAITING_BODIES * settings.max_json_mb * MB
        self._serials: WeakKeyDictionary[Version, int] = WeakKeyDictionary()
        self._new_serials = count()

    async def predict(self, request: Request, parse: RequestParser, chunks: list[bytes]) -> Response:
        if (size := sum(map(len, chunks))) > self._free_bytes:
            raise Unavailable(
                "queue_full", "Too many large requests are waiting. Try again, or raise LOGITD_WORKERS."
            )
        self._free_bytes -= size
        try:
            return await self._attempt(request, parse, chunks, None)
        except _SlowStore as slow:  # wait for the store without holding the helper, and then start again
            return await self._attempt(request, parse, chunks, await self._find_version(slow.detail))
        finally:
            self._free_bytes += size

    async def _attempt(
        self, request: Request, parse: RequestParser, chunks: list[bytes], version: Version | None
    ) -> Response:
        async with self.pool.borrow() as helper:
            if await request.is_disconnected():
                raise ClientDisconnect
            await helper.send(_PredictionTask(parse, len(chunks)), *chunks)
            while isinstance(message := await helper.receive(), _VersionQuery):
                try:
                    async with asyncio.timeout(_STORE_TIMEOUT_SECONDS):
                        version = version or await self._find_version(message.reference)
                except TimeoutError:
                    await helper.send(_SlowStore("slow_store", message.reference))
                except LogitdError as error:
                    await helper.send(error)
                else:
                    serial, file = self._serials.setdefault(version, next(self._new_serials)), b""
                    if serial not in message.cached:
                        file = await asyncio.to_thread(npz.to_bytes, version.record)
                    await helper.send(_VersionReply(serial, version.name, version.number, file))
        assert version
        self._served.counted.extend((version, counts) for counts in message.result.counts)
        return message.result.response


def serve(worker: WorkerConnection[_FromHelper], settings: Settings) -> Callable[[], _PredictionResult]:
    """The helper's side."""
    served = Served()
    versions: dict[int, Version] = {}  # by serial, from the least to the most recently used

    def find_version(reference: str) -> Version:
        worker.send(_VersionQuery(reference, list(versions)))
        serial, name, number, file = worker.receive(_VersionReply)
        versions[serial] = Version(name, number, npz.from_bytes(file)) if file else versions.pop(serial)
        if len(versions) > _CACHED_VERSIONS:
            del versions[next(iter(versions))]
        return versions[serial]

    def run_task() -> _PredictionResult:
        task = worker.receive(_PredictionTask)
        body = b"".join([worker.receive(bytes) for _ in range(task.n_chunks)])
        try:
            request = task.parse(body)
            response = predict(request, find_version(request.reference), served, settings)
        finally:  # the counts of a request that failed must not go to the next one
            counts = [counts for _, counts in served.take()]
        assert response
        return _PredictionResult(response, counts)

    return run_task
