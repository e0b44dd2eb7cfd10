"""The app factory."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from logitd import __version__
from logitd.api.problems import handle_errors
from logitd.api.routes import export, mlflow, models, operations, page, predict, quality, score, train, v2
from logitd.api.service import Service
from logitd.settings import Settings

_DESCRIPTION = """
Logistic regression as a service.

1. **POST /train**: choose a CSV and press Execute. Every other field can stay as it is.
2. **POST /predict**: send rows with that file's columns. The examples fit `examples/churn.csv`.
3. **GET /metrics**: see how good the model is on rows that it did not learn from.
"""


def create_app(settings: Settings | None = None) -> FastAPI:
    app = FastAPIOffline(
        title="logitd",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    app.state.service = Service(settings or Settings())
    handle_errors(app)
    for routes in (train, predict, score, quality, models, export, v2, mlflow, operations, page):
        app.include_router(routes.router)
    return app
