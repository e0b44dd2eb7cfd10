"""The outer middleware: it removes the root path, names each request, checks access, and notes how the request went."""

import re
import secrets
from asyncio import CancelledError
from collections.abc import Awaitable
from itertools import count
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logitd.api.http.access import PREDICTING, Access
from logitd.api.http.problems import problem
from logitd.api.http.root_path import RootPath
from logitd.api.runtime.service import Service
from logitd.monitoring.log import log_crash

_is_request_id = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch


class Gate:
    def __init__(self, app: ASGIApp, service: Service, root_path: RootPath) -> None:
        self._app, self._monitor, self._root_path = app, service.monitor, root_path
        self._refusal = Access(service.settings).refusal
        self._ids = map(f"{secrets.token_hex(6)}-%d".encode().__mod__, count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if self._root_path.prefix:
            scope["path"] = self._root_path.removed_from(scope["path"])
        started, path, headers, status = perf_counter(), scope["path"], dict(scope["headers"]), 0
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _is_request_id(request_id):
            request_id = next(self._ids)

        def stamped(message: Message) -> Awaitable[None]:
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
            refusal = self._refusal(scope, headers)
            await (problem(path, *refusal) if refusal else self._app)(scope, receive, stamped)
        except CancelledError:  # by the server, when the time to drain is up
            if not status:
                detail = "The service stopped before it could answer. Send the request again."
                await problem(path, 503, "interrupted", detail)(scope, receive, stamped)
        except Exception as error:
            log_crash(error, request_id=request_id.decode())
            if not status:  # or else the server cuts the answer short
                detail = f"The service failed. Its log has the cause, under request {request_id.decode()}."
                await problem(path, 500, "internal_error", detail)(scope, receive, stamped)
        finally:
            # A template, never a user's path, so that the number of series is bounded.
            route = path if path in PREDICTING else getattr(scope.get("route"), "path", "other")
            seconds = perf_counter() - started
            self._monitor.exchanges.append(
                (request_id, scope["method"], path, route, status or 503, started, seconds)
            )
