"""A look at a file before training."""

from typing import TYPE_CHECKING, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response
from logitd.api.http.upload import Form, read_form
from logitd.api.runtime.worker import worker_of
from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.record import Message

if TYPE_CHECKING:
    from logitd.table.table import Table

router = APIRouter(tags=["train"])

_FILES = {"file": "The table, as for /train."}
_SHOWN_ROWS = 6
_CELL_CHARACTERS = 200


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


@router.post("/preview", openapi_extra=schemas.form_body(TrainFields, _FILES), **schemas.answers(Preview))
async def preview(request: Request) -> Response:
    """How training would read a file: its first rows, each column's kind, and the target. Stores nothing."""
    worker = worker_of(request)
    async with read_form(request, *_FILES) as form:
        fields = TrainFields.parse(form.fields)
        limits = worker.settings.limits
        return await worker.process_file(lambda: json_response(_describe(form, fields, limits)))


def _describe(form: Form, fields: TrainFields, limits: Limits) -> dict[str, Any]:
    """Of a large file, only the first piece is described."""
    from logitd.table.pieces import plan_pieces, read_piece  # these load polars
    from logitd.table.refusals import no_rows
    from logitd.training.target import choose_target

    first, *rest = plan_pieces(form.file, form.folder, fields.read_options, limits)
    table = read_piece(first)
    if table is None:
        raise no_rows()
    try:
        target = choose_target(table, fields)
    except InvalidInput as error:
        if error.code != "ambiguous_target":
            raise
        target = None
    return {
        "rows": table.n_rows,
        "complete": not rest,
        "input": table.dialect,
        "target": target,
        "columns": [_column(table, name, limits) for name in table.names],
        "warnings": table.notices,
    }


def _column(table: "Table", name: str, limits: Limits) -> dict[str, Any]:
    cells = [
        "" if cell is None else str(cell)[:_CELL_CHARACTERS] for cell in table.cells(name).head(_SHOWN_ROWS)
    ]
    distinct = table.distinct(name, limits.classes)
    view = {"name": name, "cells": cells, "distinct": distinct if distinct <= limits.classes else None}
    try:
        return view | {"kind": table.kind(name), "problem": None}
    except InvalidInput as error:
        return view | {"kind": None, "problem": error.detail}
