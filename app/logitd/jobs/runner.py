"""One worker's jobs, from the queue to their end."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from logitd.common import machine
from logitd.common.errors import Conflict, InvalidInput, LogitdError, Unavailable
from logitd.common.settings import Settings
from logitd.jobs import job as jobs
from logitd.jobs.budget import Budget
from logitd.jobs.job import FromTrainer, Job, JobResult, JobStore, ToTrainer, TrainingTask
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import Monitor
from logitd.processes.helper import Finished, Helper, Pool, Role

_Trainer = Helper[ToTrainer, FromTrainer]

_POLL_SECONDS = 0.2
_CANCEL_SECONDS = 10
_HOLD_SECONDS = 60
_RETRY_SECONDS = 2


@dataclass
class ActiveJob:
    """A job that this worker has queued or is running."""

    job: Job
    resources: ExitStack  # released when the training ends
    may_start: asyncio.Event = field(default_factory=asyncio.Event)  # only a held job waits for it
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    timeout: asyncio.Timeout | None = None  # `stop` makes it expire, which interrupts the training
    trainer: _Trainer | None = None
    stop_reason: LogitdError | None = None

    def stop(self, reason: LogitdError) -> None:
        """Does nothing once the model is being stored."""
        if self.job.stage != jobs.SAVING and not (self.job.finished or self.stop_reason):
            self.stop_reason = reason
            self.may_start.set()
            if self.timeout:
                self.timeout.reschedule(0)

    def cancel(self) -> None:
        self.stop(Conflict("cancelled", "The training was cancelled, and nothing was stored."))


class JobRunner:
    def __init__(
        self, settings: Settings, store: JobStore, monitor: Monitor, on_end: Callable[[], None]
    ) -> None:
        """`on_end` is called when a job ends, before any client is told."""
        self._settings, self._store, self._monitor, self._on_end = settings, store, monitor, on_end
        remedy = "Use fewer rows or columns, or give the service more memory"
        role = Role("logitd.jobs.work", "training", remedy, settings.training_nice)
        self._pool = Pool[ToTrainer, FromTrainer](role, settings, asyncio.Semaphore(settings.trainers))
        self._budget = Budget(machine.training_budget(settings.memory_mb), settings.shared_folder)
        self._active: dict[str, ActiveJob] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._n_unfinished = 0

    def require_room(self) -> None:
        settings = self._settings
        if not settings.trainers:
            raise Conflict(
                "training_off",
                "This service does not train, since LOGITD_TRAINERS is 0. Train on another service.",
            )
        if self._n_unfinished >= settings.trainers + settings.max_queue:
            raise Unavailable(
                "queue_full",
                f"{self._n_unfinished} trainings are running or waiting. Try again, or raise LOGITD_MAX_QUEUE.",
            )

    async def warm_up(self) -> None:
        if self._settings.trainers:
            await self._pool.warm_up()

    async def submit(self, task: TrainingTask, resources: ExitStack) -> ActiveJob:
        """Queue a training, and take over `resources`. Only a background job is written to the store."""
        self.require_room()
        self._n_unfinished += 1
        job = Job(name=task.fields.name, stage=jobs.HELD if task.fields.hold else "queued")
        try:
            lease = None if task.fields.wait else await asyncio.to_thread(self._store.add, job)
        except BaseException:
            self._n_unfinished -= 1
            raise
        active = self._active[job.id] = ActiveJob(job, resources.pop_all())
        self._tasks.add(running := asyncio.create_task(self._run(active, task, lease)))
        running.add_done_callback(self._tasks.discard)
        return active

    async def _run(self, active: ActiveJob, task: TrainingTask, lease: ExitStack | None) -> None:
        job, queued = active.job, time.monotonic()
        syncing = asyncio.create_task(self._sync_with_store(active, lease)) if lease else None
        outcome: JobResult | LogitdError
        try:
            if task.fields.hold:
                await self._wait_for_start(active)
            outcome = await self._train(active, task)
        except TimeoutError:
            outcome = active.stop_reason or InvalidInput(
                "time_limit",
                f"The training took over {self._settings.max_training_seconds:g} seconds. Use fewer rows, terms "
                "or iterations, or raise LOGITD_MAX_TRAINING_SECONDS.",
            )
        except LogitdError as error:
            outcome = error
        except Exception as error:
            log_crash(error)
            outcome = LogitdError("internal_error", "The training failed. The service's log has the cause.")
        active.timeout = active.trainer = None
        await asyncio.to_thread(active.resources.close)
        job.end(outcome)
        self._n_unfinished -= 1
        self._on_end()
        seconds, code = time.monotonic() - queued, job.failure.code if job.failure else None
        self._monitor.trained(job.status, seconds, job=job.id, model=job.model or job.name, code=code)
        active.ended.set()
        try:
            if syncing:
                await syncing
        finally:
            del self._active[job.id]

    async def _wait_for_start(self, active: ActiveJob) -> None:
        try:
            await asyncio.wait_for(active.may_start.wait(), _HOLD_SECONDS)
        except TimeoutError:
            detail = f"The job was held, and not started within {_HOLD_SECONDS} seconds. Send it again."
            raise Conflict("cancelled", detail) from None
        if active.stop_reason:
            raise active.stop_reason
        active.job.stage = "queued"

    async def _train(self, active: ActiveJob, task: TrainingTask) -> JobResult:
        job, clock = active.job, asyncio.get_running_loop().time
        with self._budget.releasing(job.id):  # outermost, so that a stopped process has ended by then
            async with (
                asyncio.timeout(0 if active.stop_reason else None) as active.timeout,
                self._pool.borrow() as trainer,
                asyncio.timeout(self._settings.max_training_seconds) as time_limit,
            ):
                job.status, job.stage, job.started = "running", "starting", jobs.now()
                deadline = clock() + self._settings.max_training_seconds
                await trainer.send(task)
                while not isinstance(message := await trainer.receive(), Finished):
                    if active.stop_reason:
                        raise active.stop_reason
                    if isinstance(message, jobs.MemoryRequest):
                        seconds_left = deadline - clock()
                        time_limit.reschedule(None)  # waiting does not count against the limit
                        await self._wait_for_memory(job, message.n_bytes)
                        time_limit.reschedule(deadline := clock() + seconds_left)
                        await trainer.send(jobs.Proceed())
                        continue
                    job.stage, job.progress = message.stage, max(job.progress, round(message.share, 3))
                    # It keeps all cores until its first report, since it sizes its thread pools by them.
                    if active.trainer is None:
                        active.trainer = trainer
                        self._free_cores()
                    if job.stage == jobs.SAVING:
                        time_limit.reschedule(None)
                        await trainer.send(jobs.Proceed())
                return message.result

    async def _wait_for_memory(self, job: Job, n_bytes: int) -> None:
        stage = job.stage
        self._budget.request(job.id, n_bytes)
        while not self._budget.is_granted(job.id):
            job.stage = jobs.WAITING
            await asyncio.sleep(_POLL_SECONDS / 4)
        job.stage = stage

    async def supervise(self) -> None:
        self._free_cores()
        await self._pool.supervise()

    def _free_cores(self) -> None:
        """Keep trainers off some cores while workers predict. Priority alone leaves waits of milliseconds."""
        spare = self._settings.workers if self._settings.training_nice and self._monitor.is_serving() else 0
        for active in self._active.values():
            if active.trainer:
                active.trainer.avoid_cores(spare)

    async def _sync_with_store(self, active: ActiveJob, lease: ExitStack) -> None:
        """Keep the stored job up to date, and watch it for a cancellation. The store may be down for a while."""

        async def is_requested(action: jobs.JobAction) -> bool:
            return await asyncio.to_thread(self._store.is_requested, active.job.id, action)

        written = active.job.model_copy()
        while not written.finished:
            with suppress(TimeoutError):
                await asyncio.wait_for(active.ended.wait(), _POLL_SECONDS)
            try:
                if (latest := active.job.model_copy()) != written:
                    await asyncio.to_thread(self._store.write, latest)
                    written = latest
                if not latest.finished and await is_requested("cancel"):
                    active.cancel()
                elif latest.stage == jobs.HELD and await is_requested("start"):
                    active.may_start.set()
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)
        with suppress(Unavailable):
            await asyncio.to_thread(lease.close)

    async def find(self, job_id: str) -> Job:
        if active := self._active.get(job_id):
            return active.job
        return await asyncio.to_thread(self._store.read, job_id)

    async def start(self, job_id: str) -> Job:
        """Let a held job go on. Any other is left as it is, so a repeated request does no harm."""
        job = await self.find(job_id)
        if active := self._active.get(job_id):
            active.may_start.set()
        elif job.is_active:
            await asyncio.to_thread(self._store.request, job_id, "start")
        return job

    async def cancel(self, job_id: str) -> Job:
        """The job once it has stopped, or as it stands if its worker is slow to answer."""
        job, deadline = await self.find(job_id), time.monotonic() + _CANCEL_SECONDS
        if active := self._active.get(job_id):
            active.cancel()
        elif job.is_active:
            await asyncio.to_thread(self._store.request, job_id, "cancel")
        while job.is_active and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS / 4)
            job = await self.find(job_id)
        if job.status in ("succeeded", "failed"):
            raise Conflict(
                "job_finished", f"The job has already {job.status}. GET /jobs/{job.id} has its outcome."
            )
        return job

    async def close(self) -> None:
        for active in self._active.values():
            active.stop(jobs.interrupted())
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=4)
        await self._pool.close()
        if not self._tasks:  # a job that is still saving has yet to release its memory
            self._budget.close()
