"""The app factory."""

from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from logitd import __version__
from logitd.api.http.access import is_open
from logitd.api.http.gate import Gate
from logitd.api.http.problems import handle_errors
from logitd.api.http.root_path import RootPath
from logitd.api.http.shortcut import Shortcut
from logitd.api.routes import (
    coefficients,
    export,
    mlflow,
    models,
    operations,
    page,
    predict,
    preview,
    quality,
    score,
    train,
    v2,
)
from logitd.api.runtime.service import Service
from logitd.common.settings import Settings

_ROUTES = (
    train,
    preview,
    predict,
    score,
    quality,
    coefficients,
    models,
    export,
    v2,
    mlflow,
    operations,
    page,
)
_DESCRIPTION = """
Logistic regression as a service.

1. **POST /train**: choose a CSV and press Execute. Every other field can stay as it is.
2. **POST /predict**: send rows with that file's columns. The examples fit `examples/churn.csv`.
3. **GET /metrics**: see how good the model is on rows that it did not learn from.
"""


def create_app(settings: Settings | None = None) -> FastAPI:
    """`logitd serve` runs this. It alone makes a key where one is needed, and joins workers up."""
    service = Service(settings or Settings())
    prefix = service.settings.root_path
    app = FastAPIOffline(
        lifespan=lambda _: service.running(),
        title="logitd",
        version=__version__,
        description=_DESCRIPTION,
        servers=[{"url": prefix}] if prefix else None,
        docs_url=None,  # `page` has Swagger UI, with the prefix in its links
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # `Gate` does that work
        static_url=page.SWAGGER_FILES,
    )
    app.state.service = service
    for routes in _ROUTES:
        app.include_router(routes.router)
    templates = [route.path for routes in _ROUTES for route in routes.router.routes]
    templates += ["/openapi.json", page.SWAGGER_FILES + "/{name}"]
    app.add_middleware(Shortcut)
    app.add_middleware(Gate, service=service, root_path=RootPath(prefix, templates))
    handle_errors(app)
    _declare_key(app)
    return app


def _declare_key(app: FastAPI) -> None:
    """Gives Swagger UI its Authorize button. A dependency on each route would cost time on each request."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        key = {"type": "http", "scheme": "bearer", "description": "LOGITD_API_KEY, if the service has one."}
        schema["components"]["securitySchemes"] = {"key": key}
        for path, methods in schema["paths"].items():
            for operation in methods.values():
                operation["security"] = [] if is_open(path) else [{"key": []}, {}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
