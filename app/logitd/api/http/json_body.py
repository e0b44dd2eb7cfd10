"""JSON in and out."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import orjson
from fastapi import Request, Response
from numpy.typing import NDArray
from pydantic_core import from_json

from logitd.api.http.body import json_chunks
from logitd.api.runtime.service import service_of
from logitd.common.errors import InvalidInput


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


class JsonList:
    """A long list, written a run of items at a time. As Python objects they would take several times the room."""

    def __init__(self) -> None:
        self._text = BytesIO()

    def extend(self, items: list[Any] | NDArray[Any]) -> None:
        """There must be at least one."""
        self._text.write(b"," if self._text.tell() else b"[")
        self._text.write(memoryview(orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1])

    def finish(self) -> orjson.Fragment:
        """A value for `json_response`."""
        self._text.write(b"]" if self._text.tell() else b"[]")
        return orjson.Fragment(self._text.getvalue())


def json_response(
    content: Any,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, media_type)
