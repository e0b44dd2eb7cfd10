"""The app factory."""

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi_offline import FastAPIOffline

from logitd import __version__
from logitd.api import openapi
from logitd.api.http.middleware import Access, RequestMiddleware, RootPath
from logitd.api.protocols import mlflow, v2
from logitd.api.routes import contract, models, operations, page, predict, quality, score, swagger, train
from logitd.api.runtime.direct import DirectRoutes, Parsers
from logitd.api.runtime.worker import Worker
from logitd.common.settings import Settings

_MODULES = (train, predict, score, quality, models, contract, v2, mlflow, operations, swagger, page)
_PARSERS: Parsers = {**predict.PARSERS, **v2.PARSERS, **mlflow.PARSERS}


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
    # FastAPI's other default layers handle errors and telemetry, which `RequestMiddleware` does in less time.
    inner = AsyncExitStackMiddleware(app.router)
    app.middleware_stack = outer = RequestMiddleware(
        inner, Access(worker.settings), worker.monitor, root_path
    )
    app.state["direct"] = DirectRoutes(app, _PARSERS, outer, worker)  # for `HttpProtocol`
    openapi.complete_on_first_use(app)
    return app
