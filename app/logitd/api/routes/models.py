"""The stored models."""

from fastapi import APIRouter, Request, Response

from logitd.api import schemas
from logitd.api.json_body import json_response
from logitd.api.routes.quality import Reference
from logitd.api.service import service_of

router = APIRouter(tags=["models"])


class Listing(schemas.Open):
    models: list[schemas.Answer]


@router.get("/models", **schemas.answers(Listing))
def list_models(request: Request) -> Response:
    """Every version of every model, in brief."""
    store = service_of(request).store
    summaries = (
        store.summary(store.get(f"{name}@{n}")) for name in store.names() for n in store.numbers(name)
    )
    brief = ("model", "name", "version", "live", "created", "target", "classes", "rows", "metrics")
    return json_response({"models": [{key: summary[key] for key in brief} for summary in summaries]})


@router.get("/models/{ref}", **schemas.answers(schemas.Summary))
def get_model(request: Request, ref: Reference) -> Response:
    """The summary that its training gave."""
    store = service_of(request).store
    return json_response(store.summary(store.get(ref)))
