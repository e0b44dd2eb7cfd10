"""Small predictions, answered as soon as their last byte is read.

For one row, an asyncio task, ASGI's messages and FastAPI's routing would take longer than the prediction. A request
that has nothing to wait for needs none of them. Any other is left to the app, where the same functions answer it.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from inspect import signature
from time import perf_counter
from typing import Any
from urllib.parse import unquote

import httptools
from fastapi import FastAPI, Request, Response
from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path
from starlette.types import Scope

from logitd.api.http.middleware import RequestMiddleware
from logitd.api.http.responses import error_response
from logitd.api.prediction import RequestParser
from logitd.api.runtime.worker import INLINE_BYTES, Worker
from logitd.common.settings import MB

# By a route's handler: what chooses the parser of a request's body, or gives None if that is not JSON.
Parsers = Mapping[Callable[..., Any], Callable[[Request], RequestParser | None]]
Answer = Callable[[bytes], Response | None]  # from a body; None leaves the request to the app after all


class DirectRoutes:
    def __init__(self, app: FastAPI, parsers: Parsers, middleware: RequestMiddleware, worker: Worker) -> None:
        """A route is left to FastAPI if it needs injection, as when it, its router or the app has a dependency."""
        self._routes = [
            (compile_path(route.path)[0], {"template": route.path, "parser_of": parsers[route.endpoint]})
            for route in iter_route_contexts(app.routes)
            if route.path
            and route.endpoint
            and route.endpoint in parsers
            and list(signature(route.endpoint).parameters) == ["request"]
            and not route.dependant.dependencies
        ]
        self._middleware, self._worker = middleware, worker
        self._max_bytes = min(INLINE_BYTES, worker.settings.max_json_mb * MB)
        self._scope_of = lru_cache(maxsize=256)(self._match)

    def accept(self, url: bytes, headers: list[tuple[bytes, bytes]], client: Any) -> Answer | None:
        """What will answer a POST with this head, or None if the app must."""
        if (scope := self._scope_of(url)) is None:
            return None
        by_name = dict(headers)
        if (
            b"content-encoding" in by_name
            or not 0 < int(by_name.get(b"content-length", 0)) <= self._max_bytes
        ):
            return None
        scope = scope | {"headers": headers, "client": client}
        if self._middleware.access.refusal(scope, by_name):
            return None
        return partial(self._answer, scope, self._middleware.request_id(by_name), perf_counter())

    def _answer(self, scope: Scope, request_id: bytes, started: float, body: bytes) -> Response | None:
        try:
            parse = scope["parser_of"](Request(scope))
            if not (parse and (response := self._worker.predict_at_once(parse, body))):
                return None
        except Exception as error:
            response = error_response(scope["path"], self._middleware.for_client(error, scope, request_id))
        response.raw_headers.append((b"x-request-id", request_id))
        exchange = ("POST", scope["path"], scope["template"], response.status_code)
        self._worker.monitor.requests.append((exchange, request_id, started, perf_counter()))
        return response

    def _match(self, url: bytes) -> dict[str, Any] | None:
        """As much of an ASGI scope as the URL decides."""
        parts = httptools.parse_url(url)
        path = self._middleware.root_path.removed_from(unquote(parts.path.decode("ascii")))
        for pattern, route in self._routes:
            if match := pattern.match(path):
                target = {"path": path, "path_params": match.groupdict(), "query_string": parts.query or b""}
                return {"type": "http", "method": "POST", **target, **route}
        return None
