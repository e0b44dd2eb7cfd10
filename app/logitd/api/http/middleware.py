"""What happens around every request: the root path, the request id, the access check, errors and the log."""

import re
import secrets
from asyncio import CancelledError
from collections.abc import Awaitable, Iterable
from http import HTTPStatus
from itertools import count
from time import perf_counter
from urllib.parse import urlsplit, urlunsplit

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logitd.api.http.access import PREDICTION_PATHS, Access
from logitd.api.http.responses import HttpError, error_response
from logitd.common.errors import InvalidInput, LogitdError, Unavailable, quoted
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import LoggedRequest, Monitor

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")


class RootPath:
    """A path prefix, which a proxy may keep or strip. It is removed before anything looks at the path.

    ASGI's own `root_path` stays empty, or Starlette would remove the prefix again, after the access check.
    """

    def __init__(self, prefix: str, routes: Iterable[str]) -> None:
        """`routes` are templates, such as /models/{ref}."""
        self.prefix = prefix
        self._is_route = re.compile("|".join(re.sub(r"{\w+}", "[^/]+", route) for route in routes)).fullmatch

    def removed_from(self, path: str) -> str:
        if not f"{path}/".startswith(f"{self.prefix}/"):
            return path
        rest = path.removeprefix(self.prefix)
        # Under the prefix /models, the path /models/churn comes from a proxy that has stripped it already.
        if not self._is_route(rest) and self._is_route(path):
            return path
        return rest or "/"

    def added_to(self, location: bytes) -> bytes:
        """The result has no scheme or host, since behind a proxy only the client knows those."""
        url = urlsplit(location)
        return urlunsplit((b"", b"", self.prefix.encode() + url.path, url.query, url.fragment))


class RequestMiddleware:
    def __init__(self, app: ASGIApp, access: Access, monitor: Monitor, root_path: RootPath) -> None:
        self._app, self._access, self._monitor, self._root_path = app, access, monitor, root_path
        self._id_prefix, self._serials = secrets.token_hex(6).encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if self._root_path.prefix:
            scope["path"] = self._root_path.removed_from(scope["path"])
        started, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        status = 0  # until the response starts
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%s-%d" % (self._id_prefix, next(self._serials))

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                if 200 < status < 400:
                    message["headers"] = [
                        (name, self._root_path.added_to(value) if name == b"location" else value)
                        for name, value in message["headers"]
                    ]
            return send(message)

        try:
            refusal = self._access.refusal(scope, headers)
            await (error_response(path, refusal) if refusal else self._app)(scope, receive, send_with_id)
        except (Exception, CancelledError) as error:
            response = error_response(path, self._for_client(error, scope, request_id.decode()))
            if not status:  # otherwise it is too late, and the server cuts the response short
                await response(scope, receive, send_with_id)
        finally:
            # The route is a template, never a user's path, so that the number of series is bounded.
            route = path if path in PREDICTION_PATHS else getattr(scope.get("route"), "path", "other")
            seconds = perf_counter() - started
            self._monitor.requests.append(
                LoggedRequest(request_id, scope["method"], path, route, status or 503, started, seconds)
            )

    def _for_client(self, error: BaseException, scope: Scope, request_id: str) -> LogitdError:
        """What the client is told of an exception. One of an unexpected type is a bug, and is logged."""
        match error:
            case LogitdError():
                return error
            case ClientDisconnect():
                detail = "The connection closed before the request was answered."
                return HttpError(400, "disconnected", detail)
            case CancelledError():  # by the server, when the time to drain is up
                detail = "The service stopped before it could answer. Send the request again."
                return Unavailable("interrupted", detail)
            case RequestValidationError():
                faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
                return InvalidInput("invalid_field", " ".join(faults))
            case HTTPException(status_code=status):
                cause = f"{scope['method']} {quoted(scope['path'])}: {error.detail.rstrip('.')}"
                detail = f"{cause}. {self._root_path.prefix}/docs lists the routes."
                return HttpError(status, HTTPStatus(status).name.lower(), detail, error.headers)
        log_crash(error, request_id=request_id)
        detail = f"The service failed. Its log has the cause, under request {request_id}."
        return LogitdError("internal_error", detail)
