"""The router. It tries the prediction routes first, since for one row FastAPI's work would exceed the model's."""

from collections.abc import Callable, Collection, Iterator
from inspect import signature
from typing import Any

from fastapi import FastAPI, Request
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import iter_route_contexts
from starlette.routing import Match, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

_NO_MATCH: tuple[Match, Scope] = Match.NONE, {}


def router_of(app: FastAPI, direct_handlers: Collection[Callable[..., Any]]) -> ASGIApp:
    """Whatever is not a POST to one of these handlers goes on to FastAPI's own router."""
    router = Router(
        list(_direct_routes(app, direct_handlers)),
        redirect_slashes=False,
        default=AsyncExitStackMiddleware(app.router),
        lifespan=app.router.lifespan_context,
    )
    return router.app


class _DirectRoute(Route):
    """Calls a handler without dependency injection."""

    def __init__(self, path: str, handler: Callable[..., Any]) -> None:
        super().__init__(path, handler, methods=["POST"])
        self._full_match: tuple[Match, Scope] = Match.FULL, {}

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope.get("method") != "POST":
            return _NO_MATCH
        if not self.param_convertors:
            return self._full_match if scope["path"] == self.path else _NO_MATCH
        match = self.path_regex.match(scope["path"])
        return (Match.FULL, {"path_params": match.groupdict()}) if match else _NO_MATCH

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


def _direct_routes(app: FastAPI, handlers: Collection[Callable[..., Any]]) -> Iterator[Route]:
    """One for each of their routes that needs no injection: neither it, its router nor the app has a dependency."""
    for route in iter_route_contexts(app.routes):
        if route.path and route.endpoint and route.endpoint in handlers:
            takes_only_request = list(signature(route.endpoint).parameters) == ["request"]
            if takes_only_request and not route.dependant.dependencies:
                yield _DirectRoute(route.path, route.endpoint)
