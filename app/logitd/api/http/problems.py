"""Errors as RFC 9457 problem details, or as the clients of V2 and MLflow expect them."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from logitd.api.http.body import UnsupportedEncoding
from logitd.api.http.json_body import json_response
from logitd.api.runtime.service import service_of
from logitd.common.errors import Conflict, InvalidInput, LogitdError, NotFound, TooLarge, Unavailable, quoted

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = 5
_STATUSES = {
    InvalidInput: 422,
    TooLarge: 413,
    UnsupportedEncoding: 415,
    NotFound: 404,
    Conflict: 409,
    Unavailable: 503,
    LogitdError: 500,
}
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


def status_of(error: LogitdError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def details(status: int, code: str, detail: str) -> dict[str, Any]:
    return {"status": status, "title": HTTPStatus(status).phrase, "code": code, "detail": detail}


def problem(
    path: str, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    """In the shape of the protocol that `path` belongs to."""
    if status == 503:
        headers = {"Retry-After": str(_RETRY_SECONDS), **(headers or {})}
    if path == "/v2" or path.startswith("/v2/"):
        body = {"error": detail}
    elif path == "/invocations":
        body = {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": detail}
    else:
        return json_response(details(status, code, detail), status, headers, MEDIA_TYPE)
    return json_response(body, 400 if status == 422 else status, headers)


def answer_to(path: str, error: LogitdError | ClientDisconnect) -> Response:
    if isinstance(error, LogitdError):
        return problem(path, status_of(error), error.code, error.detail)
    return problem(path, 400, "disconnected", "The connection closed before the request was answered.")


def handle_errors(app: FastAPI) -> None:
    """Any other exception is a bug, which `Gate` logs and answers."""

    @app.exception_handler(LogitdError)
    @app.exception_handler(ClientDisconnect)
    async def ours(request: Request, error: LogitdError | ClientDisconnect) -> Response:
        return answer_to(request.scope["path"], error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
        return problem(request.scope["path"], 422, "invalid_field", " ".join(faults))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        path, status = request.scope["path"], error.status_code
        docs = f"{service_of(request).settings.root_path}/docs"
        detail = f"{request.method} {quoted(path)}: {error.detail.rstrip('.')}. {docs} lists the routes."
        return problem(path, status, HTTPStatus(status).name.lower(), detail, error.headers)
