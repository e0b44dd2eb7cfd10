"""A training job: its messages between worker and trainer, its state, and its record in the store."""

import re
import secrets
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from logitd.common import errors
from logitd.common.errors import Damaged, LogitdError, NotFound, Unavailable, quoted
from logitd.forms.base import field
from logitd.forms.training import TrainFields
from logitd.processes.helper import Finished
from logitd.store.files import Files

HELD = "held"  # the stage of a job that was sent with `hold`, until it is started
WAITING = "waiting"  # the stage in which other trainings hold the memory that this one needs
SAVING = "saving"  # the last stage; from here on a job cannot be cancelled
_ID = r"[0-9]{8}-[0-9a-f]{20}"
_FOLDER = ".jobs"
_KEPT_DAYS = 7

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
JobAction = Literal["start", "cancel"]
JobResult = dict[str, Any]  # the summary of the new version


class TrainForm(TrainFields):
    # These are excluded from dumps, so that they are not stored among the model's `params`.
    wait: bool = field(
        True, "`false` answers 202 at once, with a job to follow at `/jobs/{id}`.", exclude=True
    )
    # An upload that its sender broke off can still arrive whole, from the buffers of a proxy or a slow link.
    hold: bool = field(
        False,
        "With `wait=false`: train only once `POST /jobs/{id}/start` confirms it, within a minute.",
        exclude=True,
    )

    @model_validator(mode="after")
    def _hold_only_a_job(self) -> Self:
        if self.hold and self.wait:
            raise ValueError("hold=true cannot apply: it needs wait=false.")
        return self


class TrainingTask(NamedTuple):
    fields: TrainForm
    files: dict[str, Path]
    scratch: Path  # holds the files, and whatever the training writes on its way


class StageReport(NamedTuple):
    stage: str
    share: float


class MemoryRequest(NamedTuple):
    n_bytes: int


class Proceed(NamedTuple):
    """The trainer waits for this after a `MemoryRequest`, and before saving, so that a cancelled job stores nothing."""


ToTrainer = TrainingTask | Proceed
FromTrainer = StageReport | MemoryRequest | Finished[JobResult]


class Failure(BaseModel):
    kind: str  # the name of a class in `common.errors`
    code: str
    detail: str

    @property
    def error(self) -> LogitdError:
        error: LogitdError = getattr(errors, self.kind)(self.code, self.detail)
        return error


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Job(BaseModel):
    id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(10)}")
    name: str
    status: JobStatus = "queued"
    stage: str = "queued"
    progress: float = 0.0
    created: str = Field(default_factory=now)
    started: str | None = None
    finished: str | None = None
    result: JobResult | None = None
    failure: Failure | None = None

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def model(self) -> str | None:
        return self.result["model"] if self.result else None

    def end(self, outcome: JobResult | LogitdError) -> None:
        self.finished = now()
        if isinstance(outcome, LogitdError):
            self.status = "cancelled" if outcome.code == "cancelled" else "failed"
            kind = next(base for base in type(outcome).__mro__ if base.__module__ == errors.__name__)
            self.failure = Failure(kind=kind.__name__, code=outcome.code, detail=outcome.detail)
        else:
            self.status, self.stage, self.progress, self.result = "succeeded", "done", 1.0, outcome


def interrupted() -> Unavailable:
    return Unavailable(
        "interrupted", "The service stopped before this training was reported done. Send it again."
    )


class JobStore:
    """Background jobs, kept in the model store so that any worker or replica can report or cancel them.

    Beside `<id>.json` are `<id>.held`, while the job's worker lives, and requests to that worker:
    `<id>.start` and `<id>.cancel`.
    """

    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, job: Job) -> ExitStack:
        """Returns a lease. While it is open, others can tell that the job's worker is alive."""
        with ExitStack() as lease:
            lease.enter_context(self._files.hold(_key(job.id, "held")))
            self.write(job)
            return lease.pop_all()

    def write(self, job: Job) -> None:
        self._files.write(_key(job.id, "json"), job.model_dump_json().encode())

    def read(self, job_id: str) -> Job:
        job = self._read(job_id)
        if not job.finished and not self._files.is_held(_key(job_id, "held")):
            job = self._read(job_id)  # it may have finished in between
            if not job.finished:
                job.end(interrupted())
                job.finished = None  # the time of its end is not known
        return job

    def _read(self, job_id: str) -> Job:
        data = self._files.read(_key(job_id, "json")) if re.fullmatch(_ID, job_id) else None
        if data is None:
            raise NotFound(
                "job_not_found",
                f"There is no job {quoted(job_id)}. Ids come from wait=false, and last {_KEPT_DAYS} days.",
            )
        try:
            return Job.model_validate_json(data)
        except ValidationError:
            raise Damaged(
                "damaged_job", "The job's record is damaged. Look for its model in GET /models."
            ) from None

    def request(self, job_id: str, action: JobAction) -> None:
        self._files.write(_key(job_id, action), b"")

    def is_requested(self, job_id: str, action: JobAction) -> bool:
        return self._files.read(_key(job_id, action)) is not None

    def forget_old(self) -> None:
        oldest = f"{datetime.now(UTC) - timedelta(_KEPT_DAYS):%Y%m%d}"
        for name in self._files.names(_FOLDER):
            if re.match(_ID, name) and name < oldest:
                self._files.remove(f"{_FOLDER}/{name}")


def _key(job_id: str, suffix: str) -> str:
    return f"{_FOLDER}/{job_id}.{suffix}"
