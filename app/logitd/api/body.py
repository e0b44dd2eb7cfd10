"""Request bodies, read within a limit."""

from collections.abc import AsyncIterator

from fastapi import Request

from logitd.errors import TooLarge
from logitd.settings import MB


async def chunks(request: Request, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """Refuses by Content-Length before reading anything, and by count where there is none."""
    size = 0
    if int(request.headers.get("content-length", 0)) <= limit_mb * MB:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit_mb * MB:
                break
            yield chunk
        else:
            return
    raise TooLarge(
        "too_large", f"The request is over the limit of {limit_mb:g} MB. Send less, or raise {setting}."
    )
