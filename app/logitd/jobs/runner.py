"""One worker's jobs, from the queue to their end."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from logitd.common import machine
from logitd.common.errors import Conflict, InvalidInput, LogitdError, Unavailable
from logitd.common.settings import Settings
from logitd.jobs.budget import Budget
from logitd.jobs.job import SAVING, WAITING, Job, Summary, Task, now
from logitd.jobs.ledger import Ledger, interrupted
from logitd.monitoring.log import log_crash
from logitd.processes.helper import Helper, Role
from logitd.processes.pool import Pool

_POLL_SECONDS = 0.2
_CANCEL_SECONDS = 10
_RETRY_SECONDS = 2
# For large uploads, these halve the peak and cost a tenth in time. polars would keep freed memory for a
# second, which is as long as a table takes to become a design, and glibc would keep a heap for each thread.
_FRUGAL = (("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0"), ("MALLOC_ARENA_MAX", "1"))
_LARGE_BYTES = 2**28


@dataclass
class Run:
    job: Job
    resources: ExitStack  # released when the training ends
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    halt: asyncio.Timeout | None = None
    trainer: Helper | None = None
    reason: LogitdError | None = None

    def stop(self, reason: LogitdError) -> None:
        """Does nothing once the model is being stored."""
        if self.job.stage != SAVING and not (self.job.finished or self.reason):
            self.reason = reason
            if self.halt:
                self.halt.reschedule(0)

    def cancel(self) -> None:
        self.stop(Conflict("cancelled", "The training was cancelled, and nothing was stored."))

    def advance(self, stage: str, share: float) -> None:
        if self.reason:
            raise self.reason
        self.job.stage, self.job.progress = stage, max(self.job.progress, round(share, 3))


class Runner:
    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        on_end: Callable[[Job, float], None],
        is_serving: Callable[[], bool],
    ) -> None:
        """`on_end` gets each job, and the seconds since it was queued, before anyone is told of its end."""
        self._settings, self._ledger, self._on_end = settings, ledger, on_end
        self._is_serving = is_serving
        remedy = "Use fewer rows or columns, or give the service more memory"
        role = Role("logitd.jobs.trainer", "training", remedy, settings.training_nice)
        turns = asyncio.Semaphore(settings.trainers)
        self._usual = Pool(role, settings, turns, keeps_one=True)
        self._frugal = Pool(role._replace(variables=_FRUGAL), settings, turns, keeps_one=False)
        self._budget = Budget(machine.training_budget(settings.memory_mb), settings.shared_folder)
        self._runs: dict[str, Run] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unfinished = 0

    def require_room(self) -> None:
        settings = self._settings
        if not settings.trainers:
            raise Conflict(
                "training_off", "This service only serves, as LOGITD_TRAINERS is 0. Train on another."
            )
        if self._unfinished >= settings.trainers + settings.max_queue:
            raise Unavailable(
                "queue_full",
                f"{self._unfinished} trainings are running or waiting. Try again, or raise LOGITD_MAX_QUEUE.",
            )

    async def expect(self, upload_bytes: int = 0) -> None:
        """Have a process warm up for an upload of this size."""
        if self._settings.trainers:
            await self._pool_for(upload_bytes).warm_up()

    def _pool_for(self, upload_bytes: int) -> Pool:
        return self._frugal if upload_bytes > _LARGE_BYTES else self._usual

    async def submit(self, task: Task, resources: ExitStack, background: bool) -> Run:
        """Queue a training, and take over `resources`. Only a background job is written to the ledger."""
        self.require_room()
        self._unfinished += 1
        job, lease = Job(name=task.fields.name), ExitStack()
        try:
            if background:
                await asyncio.to_thread(self._enter, job, lease)
        except BaseException:
            self._unfinished -= 1
            raise
        run = self._runs[job.id] = Run(job, resources.pop_all())
        steps = [self._carry_out(run, task), *([self._report(run, lease)] if background else [])]
        running = asyncio.create_task(self._see_through(run, asyncio.gather(*steps)))
        self._tasks.add(running)
        running.add_done_callback(self._tasks.discard)
        return run

    def _enter(self, job: Job, lease: ExitStack) -> None:
        with ExitStack() as held:
            held.enter_context(self._ledger.hold(job.id))
            self._ledger.write(job)
            lease.push(held.pop_all())

    async def _see_through(self, run: Run, steps: asyncio.Future[list[None]]) -> None:
        try:
            await steps
        finally:
            del self._runs[run.job.id]

    async def _carry_out(self, run: Run, task: Task) -> None:
        job, queued = run.job, time.monotonic()
        outcome: Summary | LogitdError
        try:
            outcome = await self._train(run, task)
        except TimeoutError:
            outcome = run.reason or interrupted()
        except LogitdError as error:
            outcome = error
        except Exception as error:
            log_crash(error)
            outcome = LogitdError("internal_error", "The training failed. The service's log has the cause.")
        run.halt = None
        await asyncio.to_thread(run.resources.close)
        if isinstance(outcome, LogitdError):
            job.fail(outcome)
        else:
            job.succeed(outcome)
        self._unfinished -= 1
        self._on_end(job, time.monotonic() - queued)
        run.ended.set()

    async def _train(self, run: Run, task: Task) -> Summary:
        limit, loop = self._settings.max_training_seconds, asyncio.get_running_loop()
        too_long = InvalidInput(
            "time_limit",
            f"The training took over {limit:g} seconds. Use fewer rows, terms or iterations, or raise "
            "LOGITD_MAX_TRAINING_SECONDS.",
        )

        alarm: asyncio.TimerHandle

        async def advance(stage: str, share: float) -> None:
            run.advance(stage, share)
            if run.trainer is None:  # not earlier, since a new process sizes its threads by its cores
                run.trainer = trainer
                self._make_way()
            if stage == SAVING:
                await trainer.send(None)

        async def reserve(n_bytes: int) -> None:
            nonlocal alarm
            seconds_left = limit - (loop.time() - started)  # waiting does not count against the limit
            alarm.cancel()
            await self._wait_for_memory(run.job, n_bytes)
            alarm = loop.call_later(seconds_left, run.stop, too_long)
            await trainer.send(None)

        handlers: dict[str, Callable[..., Awaitable[None]]] = {"advance": advance, "reserve": reserve}
        pool = self._pool_for(sum(path.stat().st_size for path in task.files.values()))
        with self._budget.releasing(run.job.id):  # outermost, so that a stopped process has ended by then
            async with (
                asyncio.timeout(0 if run.reason else None) as run.halt,
                pool.helper() as trainer,
            ):
                run.job.status, run.job.stage, run.job.started = "running", "starting", now()
                started, alarm = loop.time(), loop.call_later(limit, run.stop, too_long)
                try:
                    return dict(await trainer.ask([task], lambda name, *values: handlers[name](*values)))
                finally:
                    alarm.cancel()
                    run.trainer = None

    async def _wait_for_memory(self, job: Job, n_bytes: int) -> None:
        stage = job.stage
        self._budget.request(job.id, n_bytes)
        while not self._budget.is_granted(job.id):
            job.stage = WAITING
            await asyncio.sleep(_POLL_SECONDS / 4)
        job.stage = stage

    async def tend(self) -> None:
        self._make_way()
        await asyncio.gather(self._usual.tend(), self._frugal.tend())

    def _make_way(self) -> None:
        """A low priority is not enough: on a busy core, a prediction waits milliseconds for its turn."""
        spare = self._settings.workers if self._settings.training_nice and self._is_serving() else 0
        for run in self._runs.values():
            if run.trainer:
                run.trainer.leave_cores(spare)

    async def _report(self, run: Run, lease: ExitStack) -> None:
        """Keep the ledger up to date, and watch it for a cancellation. The store may be down for a while."""
        written = run.job.model_copy()
        while not written.finished:
            with suppress(TimeoutError):
                await asyncio.wait_for(run.ended.wait(), _POLL_SECONDS)
            try:
                if (latest := run.job.model_copy()) != written:
                    await asyncio.to_thread(self._ledger.write, latest)
                    written = latest
                if not latest.finished and await asyncio.to_thread(
                    self._ledger.is_asked_to_cancel, latest.id
                ):
                    run.cancel()
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)
        with suppress(Unavailable):
            await asyncio.to_thread(lease.close)

    async def find(self, job_id: str) -> Job:
        if run := self._runs.get(job_id):
            return run.job
        return await asyncio.to_thread(self._ledger.read, job_id)

    async def cancel(self, job_id: str) -> Job:
        """The job once it has stopped, or as it stands if its worker is slow to answer."""
        job, deadline = await self.find(job_id), time.monotonic() + _CANCEL_SECONDS
        if run := self._runs.get(job_id):
            run.cancel()
        elif job.is_active:
            await asyncio.to_thread(self._ledger.ask_to_cancel, job_id)
        while job.is_active and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS / 4)
            job = await self.find(job_id)
        if job.status in ("succeeded", "failed"):
            raise Conflict(
                "job_finished", f"The job has already {job.status}. GET /jobs/{job.id} has its outcome."
            )
        return job

    async def close(self) -> None:
        for run in self._runs.values():
            run.stop(interrupted())
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=4)
        await asyncio.gather(self._usual.close(), self._frugal.close())
        if not self._tasks:  # a job that is still saving has yet to release its memory
            self._budget.close()
