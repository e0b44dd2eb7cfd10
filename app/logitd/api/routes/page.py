"""The web page's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

router = APIRouter()

_WEB = Path(__file__).parent.parent / "web"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never leaves a mix of old and new modules
}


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
