"""Training, and the jobs that do it."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response, problem_details
from logitd.api.http.upload import read_form
from logitd.api.runtime.worker import worker_of
from logitd.jobs.job import Job, JobStatus, TrainForm, TrainingTask
from logitd.jobs.runner import ActiveJob

router = APIRouter(tags=["train"])

JobId = Annotated[str, Path(alias="id", description="From `POST /train` with `wait=false`.")]
_FILES = {
    "file": "The table: CSV, Parquet, xlsx or JSON lines, also gzipped or zipped. This is all that is needed.",
    "test_file": "Labelled rows to measure on, instead of `test_size`.",
}


class JobView(schemas.Open):
    id: str
    name: str = Field(examples=["churn"])
    status: JobStatus
    stage: str = Field(examples=["fitting"])
    progress: float = Field(description="From 0 to 1.", examples=[0.5])
    created: str
    started: str | None
    finished: str | None
    model: str | None = Field(description="The new version, once it is stored.", examples=[None])
    result: schemas.Summary | None
    error: schemas.Problem | None


_ANSWERS = schemas.answers(schemas.Summary, 201)
_ANSWERS["responses"][202] = {"model": JobView, "description": "With `wait=false`: the job."}


@router.post("/train", openapi_extra=schemas.form_body(TrainForm, _FILES), **_ANSWERS)
async def train(request: Request) -> Response:
    """Fit a model, measure it on held-out rows, and store it as the next version of `name`.

    A blank field means its default. A field that is unknown or cannot apply is refused, never ignored.
    """
    jobs = worker_of(request).jobs
    jobs.require_room()  # before the upload as well as after it
    await jobs.warm_up(int(request.headers.get("content-length", 0)))
    async with read_form(request, *_FILES) as form:
        fields = TrainForm.parse(form.fields)
        active = await jobs.submit(TrainingTask(fields, form.files, form.folder), form.resources)
    job = active.job
    if not fields.wait:
        return json_response(_view(job), 202, {"Location": f"/jobs/{job.id}"})
    watcher = asyncio.create_task(_cancel_on_disconnect(request, active))
    try:
        await active.ended.wait()
    finally:
        watcher.cancel()
        active.cancel()  # does nothing unless the request was cut off
    if job.failure:
        raise job.failure.error
    return json_response(job.result, 201, {"Location": f"/models/{job.model}"})


async def _cancel_on_disconnect(request: Request, active: ActiveJob) -> None:
    """A client that has disconnected sees its request as failed, so the request must change nothing."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    active.cancel()


@router.get("/jobs/{id}", **schemas.answers(JobView))
async def get_job(request: Request, job_id: JobId) -> Response:
    """How far a training has come, and then its summary or its error."""
    return json_response(_view(await worker_of(request).jobs.find(job_id)))


@router.delete("/jobs/{id}", **schemas.answers(JobView))
async def cancel_job(request: Request, job_id: JobId) -> Response:
    """Stop a training. 409 if it has already succeeded or failed."""
    job = await worker_of(request).jobs.cancel(job_id)
    return json_response(_view(job), 202 if job.is_active else 200)


def _view(job: Job) -> dict[str, Any]:
    error = problem_details(job.failure.error) if job.failure else None
    outcome = {"model": job.model, "result": job.result, "error": error}
    return job.model_dump(exclude={"result", "failure"}) | outcome
