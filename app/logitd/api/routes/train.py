"""Training."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from logitd.api import schemas
from logitd.api.json_body import json_response
from logitd.api.service import Service, service_of
from logitd.api.upload import Form, read_form
from logitd.training.fields import TrainFields

router = APIRouter(tags=["train"])

_FILES = {
    "file": "The table: CSV, also gzipped, Parquet or xlsx. This is all that is needed.",
    "test_file": "Labelled rows to measure on, instead of `test_size`.",
}


@router.post(
    "/train", openapi_extra=schemas.form_body(TrainFields, _FILES), **schemas.answers(schemas.Summary, 201)
)
async def train(request: Request) -> Response:
    """Fit a model, measure it on held-out rows, and store it as the next version of `name`.

    A blank field means its default. A field that is unknown or cannot apply is refused, never ignored.
    """
    async with read_form(request, *_FILES) as form:
        return await run_in_threadpool(_train, service_of(request), form)


def _train(service: Service, form: Form) -> Response:
    from logitd.training import recipe  # a process that only predicts never loads polars

    fields, store = TrainFields.parse(form.fields), service.store
    start = store.get(fields.warm_start).record.model if fields.warm_start else None
    record = recipe.train(form.file, fields, service.settings.limits, form.files.get("test_file"), start)
    version = store.publish(fields.name, record, fields.activate)
    return json_response(store.summary(version), 201, {"Location": f"/models/{version.reference}"})
