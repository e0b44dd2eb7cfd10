"""What the routes of one worker share."""

import asyncio
import gc
import multiprocessing
import signal
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from fastapi import Request, Response

from logitd.api.http.body import json_chunks
from logitd.api.runtime.batches import Batches, Handler
from logitd.api.runtime.loaded import Loaded
from logitd.api.runtime.serving import Serving
from logitd.common.errors import Unavailable
from logitd.common.settings import Settings
from logitd.jobs.job import Job
from logitd.jobs.ledger import Ledger
from logitd.jobs.runner import Runner
from logitd.model.model import Model
from logitd.model.reports.summary_size import NUMBER_BYTES
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import FLUSH_SECONDS, Monitor
from logitd.processes import scratch
from logitd.store.store import Store, Version

T = TypeVar("T")

_INLINE_BYTES = 2**19  # 1 ms of the event loop for numbers, and up to 20 for short rows of text
_INLINE_NUMBERS = 2**18  # worked out or written, which also takes up to about 20 ms
_FILES_AT_ONCE = 4
_THREADS = 64  # they wait on the store, and a store that hangs must not take them all


class _TooLongForTheLoop(Exception):
    """The request starts again in the helper. None of its rows has been counted yet."""


class Service(Serving):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.store = Store(settings.models)
        self.monitor = Monitor(settings, self.served)
        self._loaded = Loaded(self.store, settings, self.monitor.store_failed)
        self._ledger = Ledger(self.store.files)
        self.jobs = Runner(settings, self._ledger, self._job_ended, self.monitor.is_serving)
        self._file_turns = asyncio.Semaphore(_FILES_AT_ONCE)
        self._batches = Batches(self)

    async def version(self, reference: str) -> Version:
        return self._loaded.at_hand(reference) or await self._loaded.fetch(reference)

    async def answer(self, request: Request, handler: Handler, *arguments: Any) -> Response:
        """`handler(serving, body, *arguments)`, in another process if the body, the work or the answer is large."""
        body = [chunk async for chunk in json_chunks(request, self.settings)]
        if sum(map(len, body)) <= _INLINE_BYTES:
            try:
                return await handler(self, b"".join(body), *arguments)
            except _TooLongForTheLoop:
                pass
        return await self._batches.answer(request, handler, body, arguments)

    def admit(self, model: Model, n_rows: int, row_bytes: int) -> None:
        super().admit(model, n_rows, row_bytes)
        if n_rows * (model.row_effort + row_bytes // NUMBER_BYTES) > _INLINE_NUMBERS:
            raise _TooLongForTheLoop

    async def on_file(self, work: Callable[[], T]) -> T:
        """In a thread. Only a few files are read at once, since each takes memory."""
        async with self._file_turns:
            return await asyncio.to_thread(_letting_go, work)

    async def change(self, change: Callable[[Store], T]) -> T:
        """Change the store, and have every worker look at it before its next prediction."""
        try:
            return await asyncio.to_thread(change, self.store)
        finally:
            self._loaded.bell.ring()

    def _job_ended(self, job: Job, seconds: float) -> None:
        self._loaded.bell.ring()
        model, code = (
            job.result["model"] if job.result else job.name,
            job.failure.code if job.failure else None,
        )
        self.monitor.trained(job.status, seconds, job=job.id, model=model, code=code)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        chores = {FLUSH_SECONDS: self._flush, 0.5: self._tend, 3600: self._tidy}
        tasks = [asyncio.create_task(_every(seconds, chore)) for seconds, chore in chores.items()]
        tasks.append(asyncio.create_task(_logging_crashes(self.jobs.expect)))
        gc.freeze()  # or each full collection would walk every imported module, while requests wait
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(self.jobs.close(), self._batches.pool.close())
            self.monitor.flush()
            self.monitor.tallies.close()

    async def _flush(self) -> None:
        self.monitor.flush()

    async def _tend(self) -> None:
        supervisor = multiprocessing.parent_process()
        if self.settings.shared_folder and supervisor and not supervisor.is_alive():
            signal.raise_signal(signal.SIGTERM)  # or the port would stay taken
        self.monitor.watch_traffic()
        await asyncio.gather(self.jobs.tend(), self._batches.pool.tend())

    async def _tidy(self) -> None:
        self.monitor.forget_old()
        for chore in (scratch.sweep, self.store.files.tidy, self._ledger.forget_old):
            with suppress(Unavailable):
                await asyncio.to_thread(chore)


def _letting_go(work: Callable[[], T]) -> T:
    """An error's frames last until a garbage collection. A file that they map would keep its disk space."""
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


def service_of(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]
