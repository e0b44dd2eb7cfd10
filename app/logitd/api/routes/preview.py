"""A look at a file before training."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.json_body import json_response
from logitd.api.http.upload import read_form
from logitd.api.runtime.service import service_of
from logitd.forms.training import TrainFields
from logitd.model.record import Message

router = APIRouter(tags=["train"])

_FILES = {"file": "The table, as for /train."}


class ColumnView(schemas.Open):
    name: str
    kind: Literal["numeric", "categorical", "date", "identifier", "free_text", "constant", "empty"] | None = (
        Field(description="By default, training uses `numeric` and `categorical` columns.")
    )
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
    "/preview",
    openapi_extra=schemas.form_body(TrainFields, _FILES),
    **schemas.answers(Preview),
)
async def preview(request: Request) -> Response:
    """How training would read a file: its first rows, each column's kind, and the target. Stores nothing."""
    service = service_of(request)
    async with read_form(request, *_FILES) as form:
        fields = TrainFields.parse(form.fields)

        def work() -> Response:
            from logitd.api.preview import preview  # loads polars

            return json_response(preview(form.file, form.folder, fields, service.settings.limits))

        return await service.on_file(work)
