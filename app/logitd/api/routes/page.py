"""The web page, and the two views that were added to the API for it."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import Field

from logitd.api import schemas
from logitd.api.json_body import json_response
from logitd.api.routes.quality import Reference
from logitd.api.service import service_of
from logitd.api.upload import read_form
from logitd.model.effects import effects as effects_of
from logitd.model.model import Label
from logitd.model.record import Message
from logitd.training.fields import TrainFields

router = APIRouter()

_WEB = Path(__file__).parent.parent / "web"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never leaves a mix of old and new modules
}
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
    input: dict[str, str | bool | None] = Field(description="How the file was read.")
    target: str | None = Field(description="What training would predict; null if it has to be named.")
    columns: list[ColumnView]
    warnings: list[Message]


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


@router.post(
    "/preview",
    tags=["train"],
    openapi_extra=schemas.form_body(TrainFields, _FILES),
    **schemas.answers(Preview),
)
async def preview(request: Request) -> Response:
    """How training would read a file: its first rows, each column's kind, and the target. Stores nothing."""
    limits = service_of(request).settings.limits
    async with read_form(request, *_FILES) as form:

        def work() -> Response:
            from logitd.api.preview import preview  # loads polars

            return json_response(preview(form.file, form.folder, TrainFields.parse(form.fields), limits))

        return await run_in_threadpool(work)


@router.get("/models/{ref}/effects", tags=["quality"], **schemas.answers(Effects))
async def effects(request: Request, ref: Reference) -> Response:
    """Each feature's effect across its usual values. Products of two features are left out."""
    version = await service_of(request).version(ref)
    return await run_in_threadpool(
        lambda: json_response({"model": version.reference} | effects_of(version.record))
    )


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
def page() -> Response:
    return static("index.html")


@router.get("/static/{name}", include_in_schema=False)
def static(name: str) -> Response:
    """`name` is only compared, so it cannot lead out of the folder."""
    for path in _WEB.iterdir():
        if path.name == name and path.suffix in _MEDIA_TYPES:
            return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
    raise HTTPException(404)
