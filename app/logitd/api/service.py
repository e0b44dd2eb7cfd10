"""What the routes of one worker share."""

import asyncio
import gc
import multiprocessing
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from fastapi import Request

from logitd.api.loaded import Loaded
from logitd.core.arrays import Floats
from logitd.errors import Unavailable
from logitd.jobs import scratch
from logitd.jobs.job import Job
from logitd.jobs.ledger import Ledger
from logitd.jobs.runner import Runner
from logitd.model.features import Inputs
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import FLUSH_SECONDS, Monitor
from logitd.settings import Settings
from logitd.store.store import Store, Version

T = TypeVar("T")

_THREADS = 64  # they wait on the store, and a store that hangs must not take them all


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.models)
        self.monitor = Monitor(settings)
        self._loaded = Loaded(self.store, settings, self.monitor.store_failed)
        self._ledger = Ledger(self.store.files)
        self.jobs = Runner(settings, self._ledger, self._job_ended)

    async def version(self, reference: str) -> Version:
        return self._loaded.at_hand(reference) or await self._loaded.fetch(reference)

    def probabilities(self, version: Version, inputs: Inputs) -> Floats:
        """(classes, rows). Every protocol's predictions pass through here, from any thread.

        The arrays are counted a moment later, so neither `inputs` nor the result may be written to.
        """
        model = version.record.model
        probabilities = model.probabilities(model.scores(inputs))
        self.monitor.predicted(version, inputs, probabilities)
        return probabilities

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
        gc.freeze()  # or each full collection would walk every imported module, while requests wait
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self.jobs.close()
            self.monitor.flush()
            self.monitor.tallies.close()

    async def _flush(self) -> None:
        self.monitor.flush()

    async def _tend(self) -> None:
        supervisor = multiprocessing.parent_process()
        if self.settings.shared_folder and supervisor and not supervisor.is_alive():
            signal.raise_signal(signal.SIGTERM)  # or the port would stay taken
        await self.jobs.pool.tend()

    async def _tidy(self) -> None:
        self.monitor.forget_old()
        for chore in (scratch.sweep, self.store.files.tidy, self._ledger.forget_old):
            with suppress(Unavailable):
                await asyncio.to_thread(chore)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            log_crash(error)
        await asyncio.sleep(seconds)


def service_of(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]
