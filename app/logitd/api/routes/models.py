"""The stored models: list, inspect, promote, delete and import."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, ValidationError

from logitd.api import schemas
from logitd.api.http.json_body import json_response, parse_json, read_body
from logitd.api.http.upload import read_form
from logitd.api.runtime.service import service_of
from logitd.api.schemas import Reference
from logitd.common.errors import InvalidInput
from logitd.forms.base import Fields, field
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.model.names import DEFAULT, NAME
from logitd.store.store import Activation

router = APIRouter(tags=["models"])

_FILES = {"file": "A model's `.npz`, as exported or as found in a models folder."}


class Entry(schemas.Answer):
    name: str = Field(examples=["churn"])
    version: int | None = Field(examples=[3])
    live: bool
    created: str | None = None
    metrics: dict[str, float | None] | None = Field(None, examples=[{"accuracy": 0.8, "auc": 0.84}])
    problem: str | None = Field(None, description="Only where the version is damaged.", examples=[None])


class Listing(schemas.Open):
    models: list[Entry]


class Promotion(BaseModel, extra="forbid"):
    version: int = Field(ge=1, lt=10**9, examples=[1])


class ImportFields(Fields):
    name: str = field(DEFAULT, "The name to store it under, as its next version.", pattern=f"^{NAME}$")
    activate: Activation = field("auto", str(TrainFields.model_fields["activate"].description))


_PROMOTION_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": Promotion.model_json_schema()}},
    }
}


@router.get("/models", **schemas.answers(Listing))
def list_models(request: Request) -> Response:
    """Every version of every model, in brief."""
    return json_response({"models": service_of(request).store.listing()})


@router.post(
    "/models", openapi_extra=schemas.form_body(ImportFields, _FILES), **schemas.answers(schemas.Summary, 201)
)
async def import_model(request: Request) -> Response:
    """Store a model file as the next version of `name`. The whole file is checked first."""
    async with read_form(request, *_FILES) as form:
        fields = ImportFields.parse(form.fields)
        record = await asyncio.to_thread(npz.load, form.file)
    summary = await service_of(request).change(
        lambda store: store.summary(store.publish(fields.name, record, fields.activate))
    )
    return json_response(summary, 201, {"Location": f"/models/{summary['model']}"})


@router.get("/models/{ref}", **schemas.answers(schemas.Summary))
def get_model(request: Request, ref: Reference) -> Response:
    """The summary that its training gave."""
    store = service_of(request).store
    return json_response(store.summary(store.get(ref)))


@router.delete("/models/{ref}", **schemas.answers(None, 204))
async def delete_model(request: Request, ref: Reference) -> Response:
    """Delete one version for good. The live one can go only when it is the last."""
    await service_of(request).change(lambda store: store.delete(ref))
    return Response(status_code=204)


@router.put("/models/{name}/live", openapi_extra=_PROMOTION_BODY, **schemas.answers(schemas.Summary))
async def set_live(request: Request, name: Annotated[str, Path(examples=["default"])]) -> Response:
    """Promote a version, or roll back to one. Once this answers, no worker serves another."""
    try:
        number = Promotion.model_validate(parse_json(await read_body(request)), strict=True).version
    except ValidationError:
        raise InvalidInput(
            "invalid_field", 'The body must be a version\'s number, as in {"version": 2}.'
        ) from None
    return json_response(
        await service_of(request).change(lambda store: store.summary(store.promote(name, number)))
    )
