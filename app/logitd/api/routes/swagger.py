"""Swagger UI, from files that the service holds itself."""

from pathlib import Path
from string import Template

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from logitd.api.runtime.worker import worker_of

router = APIRouter()

FILES = "/docs/static"


@router.get("/docs", include_in_schema=False)
def swagger_ui(request: Request) -> Response:
    """The root path needs no escaping, as the setting allows no character that would."""
    page, prefix = (
        Path(__file__).with_suffix(".html").read_text("utf-8"),
        worker_of(request).settings.root_path,
    )
    return HTMLResponse(Template(page).substitute(prefix=prefix, files=prefix + FILES))
