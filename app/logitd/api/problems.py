"""Errors as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from logitd.api.json_body import json_response
from logitd.errors import InvalidInput, LogitdError, NotFound, TooLarge, Unavailable, quoted

MEDIA_TYPE = "application/problem+json"
_STATUSES = {InvalidInput: 422, TooLarge: 413, NotFound: 404, Unavailable: 503}


def status_of(error: LogitdError) -> int:
    return _STATUSES[type(error)]


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"status": status, "title": HTTPStatus(status).phrase, "code": code, "detail": detail}
    return json_response(body, status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(LogitdError)
    async def ours(_: Request, error: LogitdError) -> Response:
        return problem(status_of(error), error.code, error.detail)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
        return problem(422, "invalid_field", " ".join(faults))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        detail = f"{request.method} {quoted(request.scope['path'])}: {error.detail}. /docs lists the routes."
        return problem(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "disconnected", "The connection closed before the whole request had arrived.")

    @app.exception_handler(Exception)
    async def bug(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "The service failed. Its log has the cause.")
