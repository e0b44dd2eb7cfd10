"""Training, the jobs that do it, and a preview of how it would read a file."""

import asyncio
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response, problem_details
from logitd.api.http.upload import Form, read_form
from logitd.api.runtime.worker import worker_of
from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.common.settings import Settings
from logitd.forms.training import TrainFields
from logitd.jobs.job import Job, JobStatus, TrainForm, TrainingTask
from logitd.jobs.runner import ActiveJob
from logitd.model.record import Message

if TYPE_CHECKING:
    from logitd.table.table import Table

router = APIRouter(tags=["train"])

JobId = Annotated[str, Path(alias="id", description="From `POST /train` with `wait=false`.")]
_FILES = {
    "file": "The table: CSV, Parquet, xlsx, JSON lines or LIBSVM, also gzipped or zipped. This is all that is needed.",
    "test_file": "Labelled rows to measure on, instead of `test_size`.",
}

_PREVIEW_FILES = {"file": "The table, as for /train."}
_SHOWN_ROWS = 6
_CELL_CHARACTERS = 200
_SHOWN_ENTRIES = 8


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
    await jobs.warm_up()
    async with read_form(request, *_FILES) as form:
        fields = TrainForm.parse(form.fields)
        active = await jobs.submit(TrainingTask(fields, form.files, form.folder), form.resources)
    job = active.job
    if not fields.wait:
        return json_response(_job_view(job), 202, {"Location": f"/jobs/{job.id}"})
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
    return json_response(_job_view(await worker_of(request).jobs.find(job_id)))


@router.post("/jobs/{id}/start", **schemas.answers(JobView))
async def start_job(request: Request, job_id: JobId) -> Response:
    """Confirm a training that was sent with `hold=true`."""
    return json_response(_job_view(await worker_of(request).jobs.start(job_id)))


@router.delete("/jobs/{id}", **schemas.answers(JobView))
async def cancel_job(request: Request, job_id: JobId) -> Response:
    """Stop a training. 409 if it has already succeeded or failed."""
    job = await worker_of(request).jobs.cancel(job_id)
    return json_response(_job_view(job), 202 if job.is_active else 200)


def _job_view(job: Job) -> dict[str, Any]:
    error = problem_details(job.failure.error) if job.failure else None
    outcome = {"model": job.model, "result": job.result, "error": error}
    return job.model_dump(exclude={"result", "failure"}) | outcome


class ColumnView(schemas.Open):
    name: str
    kind: (
        Literal["numeric", "categorical", "date", "text", "sparse", "identifier", "constant", "empty"] | None
    ) = Field(description="By default, training uses `numeric`, `categorical`, `text` and `sparse` columns.")
    problem: str | None = Field(description="Why `kind` is null.", examples=[None])
    distinct: int | None = Field(description="Null if there are more values than a target may have.")
    cells: list[str] = Field(description="Of the first rows.")


class Preview(schemas.Open):
    rows: int
    complete: bool = Field(description="False if only the start of a large file was read.")
    input: dict[str, str | bool | int | None] = Field(description="How the file was read.")
    target: str | None = Field(description="What training would predict; null if it has to be named.")
    columns: list[ColumnView]
    warnings: list[Message]


@router.post(
    "/preview", openapi_extra=schemas.form_body(TrainFields, _PREVIEW_FILES), **schemas.answers(Preview)
)
async def preview(request: Request) -> Response:
    """How training would read a file: its first rows, each column's kind, and the target. Stores nothing."""
    worker = worker_of(request)
    async with read_form(request, *_PREVIEW_FILES) as form:
        fields = TrainFields.parse(form.fields)
        return await worker.process_file(lambda: json_response(_describe(form, fields, worker.settings)))


def _describe(form: Form, fields: TrainFields, settings: Settings) -> dict[str, Any]:
    """Of a large file, only the first piece is described. Of several shards, the largest: others may be empty."""
    from logitd.datasets.loaders import load_piece, plan_file  # these load polars
    from logitd.datasets.sources import LocalFile, find_files
    from logitd.table.reader import PIECE_BYTES
    from logitd.table.refusals import no_rows
    from logitd.training.target import choose_target

    limits = settings.limits
    if fields.source and not form.files:
        files = find_files(fields.source, settings.data_root)
        limits = replace(limits, upload_bytes=sys.maxsize)  # these files were not uploaded
    else:
        files = [LocalFile(form.file, form.file.stat().st_size)]
    file = max(files, key=lambda file: file.size)
    (scratch := form.folder / "pieces").mkdir()
    pieces = plan_file(file, scratch, fields.read_options, limits, PIECE_BYTES)
    if not pieces or (shard := load_piece(file, pieces[0])) is None:
        raise no_rows()
    table = shard.table
    try:
        target = choose_target(table, fields)
    except InvalidInput as error:
        if error.code != "ambiguous_target":
            raise
        target = None
    return {
        "rows": table.n_rows,
        "complete": len(files) == len(pieces) == 1,
        "input": table.dialect,
        "target": target,
        "columns": [_column(table, name, limits) for name in table.names],
        "warnings": table.notices,
    }


def _column(table: "Table", name: str, limits: Limits) -> dict[str, Any]:
    cells = [
        "" if cell is None else str(cell)[:_CELL_CHARACTERS] for cell in table.cells(name).head(_SHOWN_ROWS)
    ]
    if entries := table.column(name).entries:
        cells = [entries.written(row, _SHOWN_ENTRIES) for row in range(len(cells))]
    distinct = table.distinct(name, limits.classes)
    view = {"name": name, "cells": cells, "distinct": distinct if distinct <= limits.classes else None}
    try:
        return view | {"kind": table.kind(name), "problem": None}
    except InvalidInput as error:
        return view | {"kind": None, "problem": error.detail}
