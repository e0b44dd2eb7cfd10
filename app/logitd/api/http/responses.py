"""JSON responses. Errors are RFC 9457 problem details, or take the shape that V2 and MLflow clients expect."""

from collections.abc import Mapping
from http import HTTPStatus
from io import BytesIO
from typing import Any

import orjson
from fastapi import Response
from numpy.typing import NDArray

from logitd.common.errors import Conflict, InvalidInput, LogitdError, NotFound, TooLarge, Unavailable

PROBLEM_MEDIA_TYPE = "application/problem+json"
_RETRY_HEADERS = {"Retry-After": "5"}
_STATUSES = {InvalidInput: 422, TooLarge: 413, NotFound: 404, Conflict: 409, Unavailable: 503}
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


class HttpError(LogitdError):
    """An error of HTTP itself, which has a status of its own choosing."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(code, detail)
        self.status, self.headers = status, headers


class JsonList:
    """A long list, written a few items at a time. As Python objects they would take several times the memory."""

    def __init__(self) -> None:
        self._text = BytesIO()

    def extend(self, items: list[Any] | NDArray[Any]) -> None:
        """`items` must not be empty."""
        self._text.write(b"," if self._text.tell() else b"[")
        self._text.write(memoryview(orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1])

    def finish(self) -> orjson.Fragment:
        """A value for `json_response`."""
        self._text.write(b"]" if self._text.tell() else b"[]")
        return orjson.Fragment(self._text.getvalue())


class _JsonResponse(Response):
    """A plain 200, built in a third of the time that the general constructor takes."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    if status == 200 and not headers:
        return _JsonResponse(body)
    return Response(body, status, headers, "application/json")


def problem_details(error: LogitdError) -> dict[str, Any]:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    status = error.status if isinstance(error, HttpError) else status
    problem = {
        "status": status,
        "title": HTTPStatus(status).phrase,
        "code": error.code,
        "detail": error.detail,
    }
    return problem | {"errors": error.errors} if error.errors else problem


def error_response(path: str, error: LogitdError) -> Response:
    """In the shape of the protocol that `path` belongs to."""
    problem = problem_details(error)
    status, headers = problem["status"], error.headers if isinstance(error, HttpError) else None
    if status == 503:
        headers = _RETRY_HEADERS
    if path == "/v2" or path.startswith("/v2/"):
        body = {"error": error.detail}
    elif path == "/invocations":
        body = {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": error.detail}
    else:
        return Response(orjson.dumps(problem), status, headers, PROBLEM_MEDIA_TYPE)
    return json_response(body, 400 if status == 422 else status, headers)
