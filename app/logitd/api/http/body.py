"""Request bodies: read within a limit, decompressed if they have a Content-Encoding, and parsed as JSON."""

import asyncio
import sys
import zlib
from collections.abc import AsyncIterator, Iterable, Sized
from contextlib import suppress
from typing import Any, cast

import numpy as np
from fastapi import Request
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from logitd.api.http.responses import HttpError
from logitd.common.errors import InvalidInput, TooLarge, quoted
from logitd.common.settings import MB, Settings

if sys.version_info < (3, 14):  # pysimdjson has no later builds
    import simdjson

    # For the event loop's thread only. Reusing a parser saves a quarter of the time, but it keeps buffers
    # that are many times the size of the body, so a large body gets a new one.
    _SHARED_PARSER = simdjson.Parser()

_SHARED_PARSER_BYTES = 2**22
_MIN_BYTES, _MIN_NUMBERS, _MAX_QUOTES, _MAX_KEYS = 4096, 64, 200, 100  # of JSON that simdjson reads faster
_WBITS = {"gzip": 16 + zlib.MAX_WBITS, "x-gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_STEP_BYTES = 2**18  # decompressed at a time, in about a millisecond of the event loop


def chunks(request: Request, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """The limit holds for the body as it is sent, and again once it is decompressed."""
    headers = dict(request.scope["headers"])
    body = _received(request, int(headers.get(b"content-length", 0)), limit_mb, setting)
    header = headers.get(b"content-encoding")
    if not header or (encoding := header.decode("latin-1").lower()) == "identity":
        return body
    if encoding not in _WBITS:
        remedy = "Use gzip or deflate, or send the body uncompressed and without that header."
        raise HttpError(
            415, "unsupported_encoding", f"Content-Encoding {quoted(encoding)} is not supported. {remedy}"
        )
    return _decompressed(body, encoding, limit_mb, setting)


async def read_chunks(request: Request, settings: Settings) -> list[bytes]:
    """A body that is held in memory. It stays in chunks, since joining a large one would block the event loop."""
    return [chunk async for chunk in chunks(request, settings.max_json_mb, "LOGITD_MAX_JSON_MB")]


async def _received(request: Request, length: int, limit_mb: float, setting: str) -> AsyncIterator[bytes]:
    """Refuses by Content-Length before reading anything, and by counting where there is none."""
    room = limit_mb * MB
    while length <= limit_mb * MB:
        if (message := await request.receive())["type"] != "http.request":
            raise ClientDisconnect
        if (room := room - len(chunk := message.get("body", b""))) < 0:
            break
        yield chunk
        if not message.get("more_body"):
            return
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


def parse_json(body: bytes) -> Any:
    """NaN and Infinity are let through, so that the row and feature that hold one can be named.

    The parser itself refuses nesting beyond 200 levels.
    """
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InvalidInput(
            "invalid_json", f"The body cannot be read as JSON: {error}. Send JSON in UTF-8."
        ) from None


def parse_with_arrays(body: bytes) -> Any:
    """As `parse_json`, but a long list of numbers, or of equal rows of them, may come as a float64 array.

    Making a Python float of each number would take three times as long.
    """
    is_mostly_numbers = len(body) >= _MIN_BYTES and body.count(b'"', 0, _MIN_BYTES) <= _MAX_QUOTES
    if is_mostly_numbers and sys.version_info < (3, 14):
        parser = _SHARED_PARSER if len(body) <= _SHARED_PARSER_BYTES else simdjson.Parser()
        with suppress(ValueError, TypeError, RuntimeError):  # `parse_json` handles all that is unusual
            value, n_lists = _convert(parser.parse(body))
            # `as_buffer` flattens any nesting, so every bracket must be accounted for.
            if n_lists == np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")):
                return value
    return parse_json(body)


def _convert(node: Any) -> tuple[Any, int]:
    """The value, and how many lists it takes to write it."""
    if isinstance(node, simdjson.Object):
        if len(node) > _MAX_KEYS:
            raise ValueError("too many keys for simdjson, which finds each by a linear search")
        members = {key: _convert(node[key]) for key in node}
        if len(members) < len(node):
            raise ValueError("a repeated key")
        return {key: value for key, (value, _) in members.items()}, sum(n for _, n in members.values())
    if not isinstance(node, simdjson.Array):
        return node, 0
    if (length := len(node)) < _MIN_NUMBERS and not (length and isinstance(node[0], simdjson.Array)):
        items = [_convert(item) for item in node]
        return [value for value, _ in items], 1 + sum(n for _, n in items)
    numbers = np.frombuffer(node.as_buffer(of_type="d"))
    if max(numbers.max(), -numbers.min()) >= 2**53:
        raise ValueError("a whole number may have lost digits")
    if not isinstance(node[0], simdjson.Array):
        return numbers, 1
    [width] = set(map(len, cast(Iterable[Sized], node)))
    return numbers.reshape(length, width), 1 + length


def require_shallow(value: Any, limit: int) -> None:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            if isinstance(parent, list | dict)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
    if level:
        raise InvalidInput(
            "too_deep",
            f"The JSON is nested over {limit} levels deep. Flatten it, or raise LOGITD_MAX_JSON_DEPTH.",
        )
