"""What programs that call a model can rely on."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.forms.base import CompatibilityFields
from logitd.store.compatibility import compatibility as compatibility_in

router = APIRouter(tags=["models"])


class Change(schemas.Open):
    message: str = Field(examples=["It needs new features: 'region'."])
    breaking: bool = Field(description="Whether requests that work now would be refused or misread.")


class Compatibility(schemas.Answer):
    against: str | None = Field(description="Null if no sound version is live.", examples=["churn@2"])
    compatible: bool = Field(description="Whether no change is breaking.")
    changes: list[Change]


@router.get(
    "/models/{ref}/compatibility",
    openapi_extra=schemas.query(CompatibilityFields),
    **schemas.answers(Compatibility),
)
async def compatibility(request: Request, ref: Reference) -> Response:
    """What the clients of the live version would notice if this one were promoted."""
    store, against = worker_of(request).store, CompatibilityFields.parse(request.query_params).against
    return json_response(await asyncio.to_thread(compatibility_in, store, ref, against))
