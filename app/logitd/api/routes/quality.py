"""How good a model is, and what it learned."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.json_body import json_response
from logitd.api.http.upload import read_form
from logitd.api.runtime.service import service_of
from logitd.api.schemas import Reference
from logitd.forms.base import ModelFields, ModelFileFields
from logitd.model.model import Label
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.effects import effects as effects_of
from logitd.store.store import Version

router = APIRouter(tags=["quality"])

_FILES = {"file": "Labelled rows, with the model's features and target."}


class Effect(schemas.Open):
    name: str
    kind: Literal["categorical", "numeric"]
    values: list[float] | list[str] = Field(description="Deciles and knots, or the 12 commonest levels.")
    effects: list[schemas.PerOutput] = Field(
        description="Per value, in log-odds from the average training row."
    )
    span: float = Field(description="From the lowest effect to the highest.")
    typical: float | str = Field(description="A middle value, or the commonest level.")


class Effects(schemas.Answer):
    classes: list[Label]
    features: list[Effect]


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
        fields = ModelFileFields.parse(form.fields)
        version = await service.version(fields.model)

        def work() -> Response:
            from logitd.scoring.measuring import evaluate_file  # loads polars

            view = evaluate_file(version.record, form.file, form.folder, fields, service.settings.limits)
            return json_response({"model": version.reference} | view)

        return await service.on_file(work)


@router.get("/models/{ref}/history", **schemas.answers(schemas.History))
async def history(request: Request, ref: Reference) -> Response:
    """Loss and theta per iteration, thinned when long."""
    return await _show(await service_of(request).version(ref), views.history)


@router.get("/models/{ref}/effects", **schemas.answers(Effects))
async def effects(request: Request, ref: Reference) -> Response:
    """Each feature's effect across its usual values. Products of two features are left out."""
    return await _show(await service_of(request).version(ref), effects_of)


async def _show(version: Version, view: Callable[[Record], views.View]) -> Response:
    return await run_in_threadpool(lambda: json_response({"model": version.reference} | view(version.record)))
