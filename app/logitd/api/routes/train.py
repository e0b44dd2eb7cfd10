"""Training, and the jobs that do it."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.json_body import json_response
from logitd.api.http.problems import details, status_of
from logitd.api.http.upload import read_form
from logitd.api.runtime.service import service_of
from logitd.forms.base import field
from logitd.forms.training import TrainFields
from logitd.jobs.job import Job, Status, Task
from logitd.jobs.runner import Run

router = APIRouter(tags=["train"])

JobId = Annotated[str, Path(alias="id", description="From `POST /train` with `wait=false`.")]
_FILES = {
    "file": "The table: CSV, Parquet, xlsx or JSON lines, also gzipped or zipped. This is all that is needed.",
    "test_file": "Labelled rows to measure on, instead of `test_size`.",
}


class TrainForm(TrainFields):
    wait: bool = field(True, "`false` answers 202 at once, with a job to follow at `/jobs/{id}`.")


class JobView(schemas.Open):
    id: str
    name: str = Field(examples=["churn"])
    status: Status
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
    jobs = service_of(request).jobs
    jobs.require_room()  # before the upload as well as after it
    await jobs.expect(int(request.headers.get("content-length", 0)))
    async with read_form(request, *_FILES) as form:
        wait = TrainForm.parse(form.fields).wait
        fields = TrainFields.parse({name: value for name, value in form.fields.items() if name != "wait"})
        run = await jobs.submit(Task(fields, form.files, form.folder), form.resources, background=not wait)
    job = run.job
    if not wait:
        return json_response(_view(job), 202, {"Location": f"/jobs/{job.id}"})
    watch = asyncio.create_task(_cancel_on_disconnect(request, run))
    try:
        await run.ended.wait()
    finally:
        watch.cancel()
        run.cancel()  # does nothing unless the request was cut off
    summary = job.outcome()
    return json_response(summary, 201, {"Location": f"/models/{summary['model']}"})


async def _cancel_on_disconnect(request: Request, run: Run) -> None:
    """To its sender such a request has failed, so it must change nothing."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    run.cancel()


@router.get("/jobs/{id}", **schemas.answers(JobView))
async def get_job(request: Request, job_id: JobId) -> Response:
    """How far a training has come, and then its summary or its error."""
    return json_response(_view(await service_of(request).jobs.find(job_id)))


@router.delete("/jobs/{id}", **schemas.answers(JobView))
async def cancel_job(request: Request, job_id: JobId) -> Response:
    """Stop a training. 409 if it has already succeeded or failed."""
    job = await service_of(request).jobs.cancel(job_id)
    return json_response(_view(job), 202 if job.is_active else 200)


def _view(job: Job) -> dict[str, Any]:
    error = job.failure.error if job.failure else None
    return job.model_dump(exclude={"result", "failure"}) | {
        "model": job.result and job.result["model"],
        "result": job.result,
        "error": error and details(status_of(error), error.code, error.detail),
    }
