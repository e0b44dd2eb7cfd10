"""The state that the routes of one worker process share, and its background tasks."""

import asyncio
import gc
import multiprocessing
import signal
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from fastapi import Request, Response

from logitd.api.http.body import read_chunks
from logitd.api.prediction import RequestParser, predict
from logitd.api.runtime.offload import Offloader
from logitd.api.runtime.version_cache import VersionCache
from logitd.common.errors import Unavailable
from logitd.common.settings import Settings
from logitd.jobs.job import JobStore
from logitd.jobs.runner import JobRunner
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import FLUSH_SECONDS, Monitor
from logitd.monitoring.served import Served
from logitd.processes import scratch
from logitd.store.store import Store

T = TypeVar("T")

INLINE_BYTES = 2**19  # 1 ms of the event loop for numbers, and up to 20 for short rows of text
_INLINE_NUMBERS = 2**18  # computed or written, which also takes up to about 20 ms
_FILES_AT_ONCE = 4
_THREADS = 64  # they wait on the store, and a store that hangs must not take them all


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store, self.served = settings, Store(settings.models), Served()
        self.monitor = Monitor(settings, self.served)
        self._cache = VersionCache(self.store, settings, self.monitor.store_failed)
        self.find_version = self._cache.find
        self._job_store = JobStore(self.store.files)
        self.jobs = JobRunner(settings, self._job_store, self.monitor, self._cache.change_token.renew)
        self._file_slots = asyncio.Semaphore(_FILES_AT_ONCE)
        self._offloader = Offloader(self.find_version, self.served, settings)

    async def predict(self, request: Request, parse: RequestParser) -> Response:
        """In this process, or in the helper if the body, the work or the response is large."""
        settings, response = self.settings, None
        chunks = await read_chunks(request, settings)
        if sum(map(len, chunks)) <= INLINE_BYTES:
            asked = parse(b"".join(chunks))
            version = await self.find_version(asked.reference)
            response = predict(asked, version, self.served, settings, _INLINE_NUMBERS)
        return response or await self._offloader.predict(request, parse, chunks)

    def predict_at_once(self, parse: RequestParser, body: bytes) -> Response | None:
        """As `predict` for a small body, or None if it would have to wait for the store or the helper."""
        asked = parse(body)
        version = self._cache.cached(asked.reference)
        return predict(asked, version, self.served, self.settings, _INLINE_NUMBERS) if version else None

    async def process_file(self, work: Callable[[], T]) -> T:
        """In a thread. Only a few files are read at once, since each takes memory."""
        async with self._file_slots:
            return await asyncio.to_thread(_clearing_frames, work)

    async def change_store(self, change: Callable[[Store], T]) -> T:
        """Change the store, and have every worker check it before its next prediction."""
        try:
            return await asyncio.to_thread(change, self.store)
        finally:
            self._cache.change_token.renew()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        chores = [(FLUSH_SECONDS, self._flush), (0.5, self._supervise), (3600, self._clean_up)]
        tasks = [asyncio.create_task(_every(seconds, chore)) for seconds, chore in chores]
        tasks.append(asyncio.create_task(_logging_crashes(self.jobs.warm_up)))
        gc.freeze()  # or each full collection would walk every imported module, while requests wait
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(self.jobs.close(), self._offloader.pool.close())
            self.monitor.flush()
            self.monitor.tallies.close()

    async def _flush(self) -> None:
        self.monitor.flush()

    async def _supervise(self) -> None:
        supervisor = multiprocessing.parent_process()
        if self.settings.shared_folder and supervisor and not supervisor.is_alive():
            signal.raise_signal(signal.SIGTERM)  # or the port would stay taken
        self.monitor.watch_traffic()
        await asyncio.gather(self.jobs.supervise(), self._offloader.pool.supervise())

    async def _clean_up(self) -> None:
        self.monitor.forget_old()
        for chore in (scratch.sweep, self.store.files.tidy, self._job_store.forget_old):
            with suppress(Unavailable):
                await asyncio.to_thread(chore)


def _clearing_frames(work: Callable[[], T]) -> T:
    """An error's frames last until a garbage collection, and a file that they map would keep its disk space."""
    try:
        return work()
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        raise


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await _logging_crashes(chore)
        await asyncio.sleep(seconds)


async def _logging_crashes(chore: Callable[[], Awaitable[None]]) -> None:
    try:
        await chore()
    except Exception as error:
        log_crash(error)


def worker_of(request: Request) -> Worker:
    return request.app.state["worker"]  # type: ignore[no-any-return]
