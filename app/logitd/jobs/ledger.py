"""Background jobs, kept in the store so that any worker or replica can report or cancel them.

Beside `<id>.json` are `<id>.held`, while the job's worker lives, and `<id>.cancel`, a request to it.
"""

import re
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from logitd.common.errors import Damaged, NotFound, Unavailable, quoted
from logitd.jobs.job import ID, Job
from logitd.store.files import Files

_FOLDER = ".jobs"
_KEPT_DAYS = 7


def interrupted() -> Unavailable:
    return Unavailable(
        "interrupted", "The service stopped before this training was reported done. Send it again."
    )


class Ledger:
    def __init__(self, files: Files) -> None:
        self._files = files

    def hold(self, job_id: str) -> AbstractContextManager[None]:
        return self._files.hold(_key(job_id, "held"))

    def write(self, job: Job) -> None:
        self._files.write(_key(job.id, "json"), job.model_dump_json().encode())

    def read(self, job_id: str) -> Job:
        job = self._read(job_id)
        if not job.finished and not self._files.is_held(_key(job_id, "held")):
            job = self._read(job_id)  # it may have finished in between
            if not job.finished:
                job.fail(interrupted())
                job.finished = None  # nobody saw when
        return job

    def _read(self, job_id: str) -> Job:
        data = self._files.read(_key(job_id, "json")) if re.fullmatch(ID, job_id) else None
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

    def ask_to_cancel(self, job_id: str) -> None:
        self._files.write(_key(job_id, "cancel"), b"")

    def is_asked_to_cancel(self, job_id: str) -> bool:
        return self._files.read(_key(job_id, "cancel")) is not None

    def forget_old(self) -> None:
        oldest = f"{datetime.now(UTC) - timedelta(_KEPT_DAYS):%Y%m%d}"
        for name in self._files.names(_FOLDER):
            if re.match(ID, name) and name < oldest:
                self._files.remove(f"{_FOLDER}/{name}")


def _key(job_id: str, suffix: str) -> str:
    return f"{_FOLDER}/{job_id}.{suffix}"
