"""Request bodies, read within a limit."""

from collections.abc import AsyncIterator

from fastapi import Request
from starlette.requests import ClientDisconnect

from logitd.errors import TooLarge
from logitd.settings import MB, Settings


async def chunks(request: Request, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """Refuses by Content-Length before reading anything, and by count where there is none."""
    room = limit_mb * MB
    if int(dict(request.scope["headers"]).get(b"content-length", 0)) <= room:
        while (message := await request.receive())["type"] == "http.request":
            if (room := room - len(chunk := message.get("body", b""))) < 0:
                break
            yield chunk
            if not message.get("more_body"):
                return
        else:
            raise ClientDisconnect
    raise TooLarge(
        "too_large", f"The request is over the limit of {limit_mb:g} MB. Send less, or raise {setting}."
    )


def json_chunks(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    return chunks(request, settings.max_json_mb, "LOGITD_MAX_JSON_MB")
