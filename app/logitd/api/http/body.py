"""Request bodies, read within a limit, and decompressed if they have a Content-Encoding."""

import asyncio
import zlib
from collections.abc import AsyncIterator

from fastapi import Request
from starlette.requests import ClientDisconnect

from logitd.common.errors import InvalidInput, LogitdError, TooLarge, quoted
from logitd.common.settings import MB, Settings

_WBITS = {"gzip": 16 + zlib.MAX_WBITS, "x-gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_STEP_BYTES = 2**18  # decompressed at a time, in about a millisecond of the event loop


class UnsupportedEncoding(LogitdError):
    """A Content-Encoding that the service cannot decode."""


def chunks(request: Request, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """The limit holds for the body as it is sent, and again once it is decompressed."""
    headers = dict(request.scope["headers"])
    body = _received(request, int(headers.get(b"content-length", 0)), limit_mb, setting)
    if not (header := headers.get(b"content-encoding")):
        return body
    if (encoding := header.decode("latin-1").lower()) == "identity":
        return body
    if encoding not in _WBITS:
        raise UnsupportedEncoding(
            "unsupported_encoding",
            f"Content-Encoding {quoted(encoding)} is not supported. Use gzip or deflate, or send the body "
            "uncompressed and without that header.",
        )
    return _decompressed(body, encoding, limit_mb, setting)


def json_chunks(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    return chunks(request, settings.max_json_mb, "LOGITD_MAX_JSON_MB")


async def _received(request: Request, length: int, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """Refuses by Content-Length before reading anything, and by count where there is none."""
    room = limit_mb * MB
    if length <= room:
        while (message := await request.receive())["type"] == "http.request":
            if (room := room - len(chunk := message.get("body", b""))) < 0:
                break
            yield chunk
            if not message.get("more_body"):
                return
        else:
            raise ClientDisconnect
    raise _too_large("The request", limit_mb, setting)


async def _decompressed(
    body: AsyncIterator[bytes], encoding: str, limit_mb: float, setting: str
) -> AsyncIterator[bytes]:
    room, stream = limit_mb * MB, zlib.decompressobj(_WBITS[encoding])
    async for data in body:
        while data:
            if stream.eof:  # gzip may consist of several members, one after another
                stream = zlib.decompressobj(_WBITS[encoding])
            try:
                chunk = stream.decompress(data, _STEP_BYTES)
            except zlib.error:
                raise _undecodable(encoding, "is damaged, or is not compressed that way") from None
            if (room := room - len(chunk)) < 0:
                raise _too_large("Once decompressed, the request", limit_mb, setting)
            if chunk:
                yield chunk
            if data := stream.unused_data if stream.eof else stream.unconsumed_tail:
                await asyncio.sleep(0)  # other requests get their turn
    if not stream.eof:
        raise _undecodable(encoding, "is cut off")


def _too_large(subject: str, limit_mb: float, setting: str) -> TooLarge:
    return TooLarge(
        "too_large", f"{subject} is over the limit of {limit_mb:g} MB. Send less, or raise {setting}."
    )


def _undecodable(encoding: str, fault: str) -> InvalidInput:
    return InvalidInput(
        "invalid_encoding",
        f"Content-Encoding says {encoding}, but the body {fault}. Compress the whole body, or send it "
        "uncompressed and without that header.",
    )
