"""JSON in and out."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import Request, Response
from pydantic_core import from_json

from logitd.api.body import json_chunks
from logitd.api.service import service_of
from logitd.errors import InvalidInput


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in json_chunks(request, service_of(request).settings)])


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


def json_response(
    content: Any,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, media_type)
