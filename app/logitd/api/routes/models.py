"""The stored models: list, inspect, promote, delete, import and export."""

import asyncio
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, ValidationError, model_validator

from logitd.api import schemas
from logitd.api.http.body import parse_json, read_chunks
from logitd.api.http.responses import json_response
from logitd.api.http.upload import read_form
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.common.errors import InvalidInput, Unavailable
from logitd.forms.base import Fields, field
from logitd.forms.training import TrainFields
from logitd.model.exports.sql import Output, to_sql
from logitd.model.exports.sql_columns import SqlDialect
from logitd.model.file import npz
from logitd.model.names import DEFAULT, NAME
from logitd.store.store import Activation, Store, Version

router = APIRouter(tags=["models"])

_FILES = {"file": "A model's `.npz`, as exported or as found in a models folder."}
_BINARY = "application/octet-stream"
_MEDIA_TYPES = {"npz": _BINARY, "onnx": _BINARY, "sql": "text/plain"}
_EXPORTED = {"description": "The file.", "content": {_BINARY: {}, "text/plain": {}}}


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


class ExportFields(Fields):
    format: Literal["npz", "onnx", "sql"] = field("npz", "`npz` is the model's own file.")
    output: Output = field("probability", "For SQL: `probability`, or the predicted `label`.")
    of_class: str | None = field(
        None,
        "For SQL: whose probability. By default the positive class's, or with more than two, each one's.",
    )
    dialect: SqlDialect = field(
        "postgresql", "For SQL. Dialects differ only in dates, and in how names are quoted."
    )

    @model_validator(mode="after")
    def _require_all_to_apply(self) -> Self:
        for name in ("output", "of_class", "dialect"):
            if self.format != "sql" and not self.is_default(name):
                raise ValueError(f"{name} applies only to format=sql. Leave it out.")
        if self.output == "label" and self.of_class is not None:
            raise ValueError("of_class applies only to output=probability. Leave it out.")
        return self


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
    """The model as its own file, as an ONNX graph, or as an SQL expression over a table's columns."""
    worker, fields = worker_of(request), ExportFields.parse(request.query_params)
    version = await worker.find_version(ref)
    content = await asyncio.to_thread(_export, worker.store, version, fields)
    disposition = f'attachment; filename="{version.name}-{version.number}.{fields.format}"'
    return Response(content, 200, {"Content-Disposition": disposition}, _MEDIA_TYPES[fields.format])


def _export(store: Store, version: Version, fields: ExportFields) -> bytes | str:
    if fields.format == "npz":
        return store.export(version)
    if fields.format == "sql":
        return to_sql(version.record.model, fields.output, fields.of_class, fields.dialect) + "\n"
    try:
        from logitd.model.exports.onnx import to_onnx
    except ModuleNotFoundError as error:
        raise Unavailable(
            "onnx_not_installed",
            f"Export to ONNX needs the package {error.name}, which this server lacks. "
            'Install logitd with its onnx extra: pip install ".[onnx]".',
        ) from None
    return to_onnx(version.record.model, version.reference)
