"""The web page's files, and the fields that it offers."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from logitd.api.http.responses import json_response
from logitd.api.runtime.worker import worker_of
from logitd.forms.base import FileFields
from logitd.forms.training import TrainFields

router = APIRouter()

_WEB = Path(__file__).parent.parent / "web"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never leaves a mix of old and new modules
}


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
def page(request: Request) -> Response:
    """Relative links would miss the root path where the page's own address lacks the final slash."""
    html, prefix = (_WEB / "index.html").read_text("utf-8"), worker_of(request).settings.root_path
    return HTMLResponse(html.replace('"static/', f'"{prefix}/static/') if prefix else html, headers=_HEADERS)


@router.get("/fields", include_in_schema=False)
def fields(request: Request) -> Response:
    """What the page builds its settings from. OpenAPI has them as a form's text, without most of their types."""
    schema = TrainFields.model_json_schema()
    return json_response(
        {
            "training": schema["properties"],
            "column": schema["$defs"]["ColumnSettings"]["properties"],
            "file": list(FileFields.model_fields),
            "has_data_root": bool(worker_of(request).settings.data_root),
        }
    )


@router.get("/static/{name}", include_in_schema=False)
def static(name: str) -> Response:
    """`name` is only compared, so it cannot lead out of the folder."""
    for path in _WEB.iterdir():
        if path.name == name and path.suffix in _MEDIA_TYPES:
            return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
    raise HTTPException(404)
