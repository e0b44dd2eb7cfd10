"""What is known about one training."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from logitd.common import errors
from logitd.common.errors import LogitdError
from logitd.forms.training import TrainFields

WAITING = "waiting"  # the stage in which other trainings hold the memory that this one needs
SAVING = "saving"  # the last stage; from here on a job cannot be cancelled
ID = r"[0-9]{8}-[0-9a-f]{20}"

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Summary = dict[str, Any]


@dataclass(frozen=True)
class Task:
    fields: TrainFields
    files: dict[str, Path]
    scratch: Path  # holds the files, and whatever the training writes on its way


class Failure(BaseModel):
    kind: str
    code: str
    detail: str

    @classmethod
    def of(cls, error: LogitdError) -> "Failure":
        kind = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
        return cls(kind=kind.__name__, code=error.code, detail=error.detail)

    @property
    def error(self) -> LogitdError:
        error: LogitdError = getattr(errors, self.kind)(self.code, self.detail)
        return error


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Job(BaseModel):
    id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(10)}")
    name: str
    status: Status = "queued"
    stage: str = "queued"
    progress: float = 0.0
    created: str = Field(default_factory=now)
    started: str | None = None
    finished: str | None = None
    result: Summary | None = None
    failure: Failure | None = None

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    def outcome(self) -> Summary:
        """Of a job that has ended. Raises what it failed with."""
        if self.failure:
            raise self.failure.error
        return self.result or {}

    def succeed(self, summary: Summary) -> None:
        self.status, self.stage, self.progress = "succeeded", "done", 1.0
        self.result, self.finished = summary, now()

    def fail(self, error: LogitdError) -> None:
        self.status = "cancelled" if error.code == "cancelled" else "failed"
        self.failure, self.finished = Failure.of(error), now()
