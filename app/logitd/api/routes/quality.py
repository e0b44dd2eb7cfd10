"""How good a model is, and what it learned."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from logitd.api import schemas
from logitd.api.json_body import json_response
from logitd.api.service import service_of
from logitd.api.upload import read_form
from logitd.model import views
from logitd.model.record import Record
from logitd.store.store import Version
from logitd.training.fields import ModelFields, ModelFileFields

router = APIRouter(tags=["quality"])

Reference = Annotated[
    str, Path(description="`name` for its live version, or `name@3`.", examples=["default"])
]
_FILES = {"file": "Labelled rows, with the model's features and target."}


@router.get("/metrics", openapi_extra=schemas.query(ModelFields), **schemas.answers(schemas.Metrics))
async def metrics(request: Request) -> Response:
    """A model's quality on its test rows, at any threshold. What is undefined is `null`, with a warning."""
    fields = ModelFields.parse(request.query_params)
    version = await service_of(request).version(fields.model)
    return await _show(version, lambda record: views.stored_metrics(record, fields.threshold))


@router.post(
    "/metrics", openapi_extra=schemas.form_body(ModelFileFields, _FILES), **schemas.answers(schemas.Metrics)
)
async def metrics_on_file(request: Request) -> Response:
    """A model's quality on the rows of a labelled file."""
    service = service_of(request)
    async with read_form(request, *_FILES) as form:
        fields = ModelFileFields.parse(
            dict(request.query_params) | {k: v for k, v in form.fields.items() if v}
        )

        def evaluate(record: Record) -> views.View:
            from logitd.training.evaluation import evaluate_file  # loads polars

            return evaluate_file(record, form.file, fields, service.settings.limits)

        return await _show(await service.version(fields.model), evaluate)


@router.get("/models/{ref}/coefficients", **schemas.answers(schemas.Coefficients))
async def coefficients(request: Request, ref: Reference) -> Response:
    """Estimates, odds ratios, standard errors and intervals. `inference` says what kind they are."""
    return await _show(await service_of(request).version(ref), views.coefficients)


@router.get("/models/{ref}/history", **schemas.answers(schemas.History))
async def history(request: Request, ref: Reference) -> Response:
    """Loss and theta per iteration, thinned when long."""
    return await _show(await service_of(request).version(ref), views.history)


async def _show(version: Version, view: Callable[[Record], views.View]) -> Response:
    return await run_in_threadpool(lambda: json_response({"model": version.reference} | view(version.record)))
