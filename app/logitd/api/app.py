"""The app factory."""

from collections.abc import Iterator
from inspect import signature

from fastapi import FastAPI, Request
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from logitd import __version__
from logitd.api import openapi
from logitd.api.http.middleware import Access, RequestMiddleware, RootPath
from logitd.api.protocols import mlflow, v2
from logitd.api.routes import contract, models, operations, page, predict, quality, score, swagger, train
from logitd.api.runtime.worker import Worker
from logitd.common.settings import Settings

_MODULES = (train, predict, score, quality, models, contract, v2, mlflow, operations, swagger, page)
_PREDICTION_HANDLERS = (predict.predict, predict.predict_proba, v2.infer, mlflow.invocations)


def create_app(settings: Settings | None = None) -> FastAPI:
    """`logitd serve` runs this. Only that command makes a missing key and connects the workers."""
    worker = Worker(settings or Settings())
    prefix = worker.settings.root_path
    app = FastAPIOffline(
        lifespan=lambda _: worker.running(),
        title="logitd",
        version=__version__,
        description=openapi.DESCRIPTION,
        openapi_tags=openapi.TAGS,
        generate_unique_id_function=openapi.operation_id,
        servers=[{"url": prefix}] if prefix else None,
        docs_url=None,  # `swagger` has Swagger UI, with the prefix in its links
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # the middleware does that
        static_url=swagger.FILES,
    )
    app.state["worker"] = worker
    for module in _MODULES:
        app.include_router(module.router)
    templates = [route.path for module in _MODULES for route in module.router.routes]
    root_path = RootPath(prefix, [*templates, "/openapi.json", swagger.FILES + "/{name}"])
    app.router.routes[:0] = list(_direct_routes(app))  # the router tries its routes in order
    # FastAPI's other default layers handle errors and telemetry, which `RequestMiddleware` does in less time.
    inner = AsyncExitStackMiddleware(app.router)
    app.middleware_stack = RequestMiddleware(inner, Access(worker.settings), worker.monitor, root_path)
    openapi.complete_on_first_use(app)
    return app


class _DirectRoute(Route):
    """Calls a prediction handler without dependency injection, which takes as long as predicting a row."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope.get("method") == "POST" and (match := self.path_regex.match(scope["path"])):
            return Match.FULL, {"route": self, "path_params": match.groupdict()}
        return Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


def _direct_routes(app: FastAPI) -> Iterator[Route]:
    """One for each prediction route that needs no injection: neither it, its router nor the app has a dependency."""
    for route in iter_route_contexts(app.routes):
        if route.path and route.endpoint and route.endpoint in _PREDICTION_HANDLERS:
            takes_only_request = list(signature(route.endpoint).parameters) == ["request"]
            if takes_only_request and not route.dependant.dependencies:
                yield _DirectRoute(route.path, route.endpoint, methods=["POST"])
