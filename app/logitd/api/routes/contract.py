"""What programs that call a model can rely on."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.forms.base import CompatibilityFields
from logitd.model.reports.row_schema import row_schema
from logitd.store.compatibility import compatibility as compatibility_in

router = APIRouter(tags=["models"])


class RowSchema(schemas.Open):
    """A JSON Schema, of draft 2020-12."""

    title: str = Field(description="The version that it describes.", examples=["churn@3"])
    examples: list[dict[str, Any]] = Field(description="A typical row.", examples=[[schemas.CUSTOMER]])


class Change(schemas.Open):
    message: str = Field(examples=["It needs new features: 'region'."])
    breaking: bool = Field(description="Whether requests that work now would be refused or misread.")


class Compatibility(schemas.Answer):
    against: str | None = Field(description="Null if no sound version is live.", examples=["churn@2"])
    compatible: bool = Field(description="Whether no change is breaking.")
    changes: list[Change]


@router.get("/models/{ref}/schema", **schemas.answers(RowSchema))
async def schema(request: Request, ref: Reference) -> Response:
    """The JSON Schema of one row, with the levels and ranges that get no warning, and an example."""
    version = await worker_of(request).find_version(ref)
    return await asyncio.to_thread(lambda: json_response(row_schema(version.record, version.reference)))


@router.get(
    "/models/{ref}/compatibility",
    openapi_extra=schemas.query(CompatibilityFields),
    **schemas.answers(Compatibility),
)
async def compatibility(request: Request, ref: Reference) -> Response:
    """What the clients of the live version would notice if this one were promoted."""
    store, against = worker_of(request).store, CompatibilityFields.parse(request.query_params).against
    return json_response(await asyncio.to_thread(compatibility_in, store, ref, against))
