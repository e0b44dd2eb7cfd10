"""The stored models: list, inspect, promote, delete, import and export."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, ValidationError

from logitd.api import schemas
from logitd.api.http.body import parse_json, read_chunks
from logitd.api.http.responses import json_response
from logitd.api.http.upload import read_form
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.common.errors import InvalidInput
from logitd.core.method import Trend
from logitd.features.binning import LeftOut, Scale
from logitd.forms.base import Fields, field
from logitd.forms.exporting import ExportFields, ScorecardFields, exported
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.model.names import DEFAULT, NAME
from logitd.model.reports.scorecard import as_csv, scorecard
from logitd.model.target import Label
from logitd.store.store import Activation, Version

router = APIRouter(tags=["models"])

_FILES = {"file": "A model's `.npz`, as exported or as found in a models folder."}
_BINARY = "application/octet-stream"
_MEDIA_TYPES = {"npz": _BINARY, "onnx": _BINARY, "sql": "text/plain", "html": "text/html", "csv": "text/csv"}
_EXPORTED = {"description": "The file.", "content": {_BINARY: {}, "text/plain": {}, "text/html": {}}}


class ListedVersion(schemas.Answer):
    name: str = Field(examples=["churn"])
    version: int | None = Field(examples=[3])
    live: bool
    created: str | None = None
    metrics: dict[str, float | None] | None = Field(None, examples=[{"accuracy": 0.8, "auc": 0.84}])
    problem: str | None = Field(None, description="Only where the version is damaged.", examples=[None])


class Listing(schemas.Open):
    models: list[ListedVersion]


class Promotion(BaseModel, extra="forbid"):
    version: int = Field(ge=1, lt=10**9, examples=[1])


class ImportFields(Fields):
    name: str = field(DEFAULT, "The name to store it under, as its next version.", pattern=f"^{NAME}$")
    activate: Activation = field("auto", str(TrainFields.model_fields["activate"].description))


class ScorecardBin(schemas.Open):
    label: str = Field(examples=["[12, 24)"])
    low: float | str | None = Field(
        None, description="An interval holds it. Null at an open end.", examples=[12]
    )
    high: float | str | None = Field(None, examples=[24])
    values: list[float | str] | None = Field(
        None, description="In place of `low` and `high`: levels, or a special value."
    )
    missing: bool = Field(description="Whether it is the bin of gaps.", examples=[False])
    rows: float = Field(description="In training, counting each by its weight.", examples=[160])
    events: float = Field(examples=[72])
    woe: float = Field(description="ln(share of non-events / share of events)", examples=[-0.41])
    points: int = Field(examples=[-12])


class ScorecardFeature(schemas.AboutFeature):
    iv: float = Field(description="The information value.", examples=[0.31])
    trend: Trend = Field(description="With `cuts` and `special`, as the field `columns` takes them.")
    cuts: list[float | str] | None = Field(examples=[[12, 24]])
    special: list[float | str] = Field(examples=[[]])
    bins: list[ScorecardBin]
    other_points: int = Field(description="For a level or a gap that has no bin.", examples=[0])


class ScorecardTable(schemas.Answer):
    positive: Label = Field(description="More points mean less of it.", examples=["yes"])
    scale: Scale
    base_points: int = Field(examples=[505])
    features: list[ScorecardFeature]
    left_out: list[LeftOut]


_PROMOTION_BODY = schemas.json_body(Promotion.model_json_schema())


@router.get("/models", **schemas.answers(Listing))
def list_models(request: Request) -> Response:
    """Every version of every model, in brief."""
    return json_response({"models": worker_of(request).store.listing()})


@router.post(
    "/models", openapi_extra=schemas.form_body(ImportFields, _FILES), **schemas.answers(schemas.Summary, 201)
)
async def import_model(request: Request) -> Response:
    """Store a model file as the next version of `name`. The whole file is checked first."""
    async with read_form(request, *_FILES) as form:
        fields = ImportFields.parse(form.fields)
        record = await asyncio.to_thread(npz.load, form.file)
    summary = await worker_of(request).change_store(
        lambda store: store.summary(store.publish(fields.name, record, fields.activate))
    )
    return json_response(summary, 201, {"Location": f"/models/{summary['model']}"})


@router.get("/models/{ref}", **schemas.answers(schemas.Summary))
def get_model(request: Request, ref: Reference) -> Response:
    """The summary that its training gave."""
    store = worker_of(request).store
    return json_response(store.summary(store.get(ref)))


@router.delete("/models/{ref}", **schemas.answers(None, 204))
async def delete_model(request: Request, ref: Reference) -> Response:
    """Delete one version for good. The live one can go only when it is the last."""
    await worker_of(request).change_store(lambda store: store.delete(ref))
    return Response(status_code=204)


@router.put("/models/{name}/live", openapi_extra=_PROMOTION_BODY, **schemas.answers(schemas.Summary))
async def set_live(request: Request, name: Annotated[str, Path(examples=["default"])]) -> Response:
    """Promote a version, or roll back to one. Once this answers, no worker serves another."""
    worker = worker_of(request)
    body = parse_json(b"".join(await read_chunks(request, worker.settings)))
    try:
        number = Promotion.model_validate(body, strict=True).version
    except ValidationError:
        raise InvalidInput(
            "invalid_field", 'The body must be a version\'s number, as in {"version": 2}.'
        ) from None
    return json_response(await worker.change_store(lambda store: store.summary(store.promote(name, number))))


@router.get(
    "/models/{ref}/export",
    response_class=Response,
    openapi_extra=schemas.query(ExportFields),
    responses=schemas.errors() | {200: _EXPORTED},
)
async def export(request: Request, ref: Reference) -> Response:
    """The model as its own file, an ONNX graph, an SQL expression over a table's columns, or a report."""
    worker, fields = worker_of(request), ExportFields.parse(request.query_params)
    version = await worker.find_version(ref)
    if fields.format == "npz":  # as it was stored
        content = await asyncio.to_thread(worker.store.export, version)
    else:
        content = await asyncio.to_thread(exported, version.record, version.reference, fields)
    return _attachment(content, version, fields.format)


@router.get(
    "/models/{ref}/scorecard",
    openapi_extra=schemas.query(ScorecardFields),
    response_model=ScorecardTable,
    responses=schemas.errors() | {200: {"content": {"text/csv": {}}}},
)
def get_scorecard(request: Request, ref: Reference) -> Response:
    """Of a model trained with `expand=bins`. A row's points are `base_points` plus those of its bins."""
    fields, version = ScorecardFields.parse(request.query_params), worker_of(request).store.get(ref)
    if fields.format == "csv":
        return _attachment(as_csv(version.record.model), version, "csv")
    return json_response({"model": version.reference} | scorecard(version.record.model))


def _attachment(content: bytes | str, version: Version, extension: str) -> Response:
    disposition = f'attachment; filename="{version.name}-{version.number}.{extension}"'
    return Response(content, 200, {"Content-Disposition": disposition}, _MEDIA_TYPES[extension])
