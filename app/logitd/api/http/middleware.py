"""What happens around every request: the root path, the request id, the access check, errors and the log."""

import re
import secrets
from asyncio import CancelledError
from collections.abc import Awaitable, Iterable
from functools import lru_cache
from hmac import compare_digest
from http import HTTPStatus
from itertools import count
from time import perf_counter
from urllib.parse import urlsplit, urlunsplit

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logitd.api.http.responses import HttpError, error_response
from logitd.common.errors import InvalidInput, LogitdError, Unavailable, quoted
from logitd.common.settings import Settings, is_loopback
from logitd.monitoring.log import log_crash
from logitd.monitoring.monitor import Monitor

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
Headers = dict[bytes, bytes]

_OPEN = {"/", "/health", "/ping", "/version", "/docs", "/openapi.json", "/favicon.ico"}
_OPEN_FOLDERS = ("/docs/", "/static/", "/v2/health/")
PREDICTION_PATHS = {"/predict", "/predict_proba", "/explain", "/score", "/invocations", "/v2"}

_NO_KEY = HttpError(
    401,
    "unauthorized",
    "The key is missing or wrong. Send the header Authorization: Bearer KEY.",
    {"WWW-Authenticate": "Bearer"},
)
_PREDICTS_ONLY = HttpError(403, "forbidden", "This key can only predict. Use the one in LOGITD_API_KEY.")
_CROSS_SITE = HttpError(
    403, "cross_site", "A page of another site made this request. Call from a server instead."
)
_NOT_LOCAL = HttpError(
    403,
    "loopback_only",
    "With no key, only this machine is served, at localhost or 127.0.0.1. Set LOGITD_API_KEY to serve others.",
)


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


def is_open(path: str) -> bool:
    return path in _OPEN or path.startswith(_OPEN_FOLDERS)


class Access:
    """Who may call what. All of it is decided from the headers, before a body is read."""

    def __init__(self, settings: Settings) -> None:
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._predict_key = settings.predict_key.get_secret_value().encode() if settings.predict_key else None
        self._has_key = bool(self._key or self._predict_key)
        self._local_only = settings.auth == "on" and not self._has_key

    def refusal(self, scope: Scope, headers: Headers) -> HttpError | None:
        if (b"origin" in headers or b"sec-fetch-site" in headers) and _is_cross_site(scope, headers):
            return _CROSS_SITE
        if self._local_only:
            client = scope["client"][0] if scope["client"] else "localhost"  # none on a Unix socket
            is_local = _is_local(client, headers.get(b"host"), headers.get(b"x-forwarded-for"))
            return None if is_local else _NOT_LOCAL
        if not self._has_key or is_open(path := scope["path"]):
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if self._key and compare_digest(given, self._key):
            return None
        if self._predict_key and compare_digest(given, self._predict_key):
            return None if path in PREDICTION_PATHS or path.startswith("/v2/") else _PREDICTS_ONLY
        return _NO_KEY


def _is_cross_site(scope: Scope, headers: Headers) -> bool:
    origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
    if origin is None and scope["method"] == "GET" and is_open(scope["path"]):
        return False  # a link to the page or the docs
    if site:  # the browser's own verdict, which holds behind a proxy too
        return site not in (b"same-origin", b"none")
    return origin is not None and origin.partition(b"://")[2].lower() != headers.get(b"host", b"?").lower()


@lru_cache(maxsize=64)
def _is_local(client: str, host: bytes | None, forwarded_for: bytes | None) -> bool:
    """Host must be local too, since a web page can point its own domain at loopback (DNS rebinding)."""
    authority = (host or b"localhost").decode("latin-1")
    name = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
    relayed = forwarded_for.decode("latin-1").split(",") if forwarded_for else []
    return all(is_loopback(address.strip()) for address in (client, name, *relayed))


class RequestMiddleware:
    def __init__(self, app: ASGIApp, access: Access, monitor: Monitor, root_path: RootPath) -> None:
        self._app, self.access, self._monitor, self.root_path = app, access, monitor, root_path
        self._id_prefix, self._serials = secrets.token_hex(6).encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if self.root_path.prefix:
            scope["path"] = self.root_path.removed_from(scope["path"])
        started, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        status, request_id = 0, self.request_id(headers)  # the status is 0 until the response starts

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                if 200 < status < 400:
                    message["headers"] = [
                        (name, self.root_path.added_to(value) if name == b"location" else value)
                        for name, value in message["headers"]
                    ]
            return send(message)

        try:
            refusal = self.access.refusal(scope, headers)
            await (error_response(path, refusal) if refusal else self._app)(scope, receive, send_with_id)
        except (Exception, CancelledError) as error:
            response = error_response(path, self.for_client(error, scope, request_id))
            if not status:  # otherwise it is too late, and the server cuts the response short
                await response(scope, receive, send_with_id)
        finally:
            # The route is a template, never a user's path, so that the number of series is bounded.
            route = path if path in PREDICTION_PATHS else getattr(scope.get("route"), "path", "other")
            exchange = (scope["method"], path, route, status or 503)
            self._monitor.requests.append((exchange, request_id, started, perf_counter()))

    def request_id(self, headers: Headers) -> bytes:
        """The client's own, if it is safe to repeat in a header and in the log."""
        if (given := headers.get(b"x-request-id")) and _REQUEST_ID.fullmatch(given):
            return given
        return b"%s-%d" % (self._id_prefix, next(self._serials))

    def for_client(self, error: BaseException, scope: Scope, request_id: bytes) -> LogitdError:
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
                detail = f"{cause}. {self.root_path.prefix}/docs lists the routes."
                return HttpError(status, HTTPStatus(status).name.lower(), detail, error.headers)
        log_crash(error, request_id=request_id.decode())
        detail = f"The service failed. Its log has the cause, under request {request_id.decode()}."
        return LogitdError("internal_error", detail)
