"""Open Inference Protocol V2, as KServe, Seldon's MLServer and Triton speak it."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from logitd import __version__
from logitd.api.http.json_body import json_response
from logitd.api.protocols import v2
from logitd.api.protocols.openapi import V2_BODY, V2_ERRORS
from logitd.api.runtime.service import service_of
from logitd.store.store import Version

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=V2_ERRORS)

_JSON_LENGTH = v2.JSON_LENGTH.lower().encode()

Name = Annotated[str, Path(description="The model's name.", examples=["default"])]
_VERSION: dict[str, Any] = {
    "parameters": [
        {"name": "version", "in": "path", "required": True, "schema": {"type": "string"}, "example": "1"}
    ]
}


@router.post("/models/{name}/infer", openapi_extra=V2_BODY)
@router.post("/models/{name}/versions/{version}/infer", openapi_extra=V2_BODY | _VERSION)
async def infer(request: Request, name: Name) -> Response:
    """`predict` and `predict_proba`, for one matrix or one input per column, as JSON or binary tensors."""
    json_length = dict(request.scope["headers"]).get(_JSON_LENGTH)  # quicker than `request.headers`
    return await service_of(request).answer(request, v2.infer, _reference(request, name), json_length)


@router.get("/models/{name}")
@router.get("/models/{name}/versions/{version}", openapi_extra=_VERSION)
async def model_metadata(request: Request, name: Name) -> Response:
    """The model's versions, and the inputs and outputs of this one."""
    version = await _version(request, name)
    numbers = await run_in_threadpool(service_of(request).store.numbers, version.name)
    return json_response(v2.metadata(version, numbers))


@router.get("/models/{name}/ready")
@router.get("/models/{name}/versions/{version}/ready", openapi_extra=_VERSION)
async def model_ready(request: Request, name: Name) -> Response:
    """200 if the model can answer."""
    return json_response({"name": (await _version(request, name)).name, "ready": True})


@router.get("")
@router.get("/", include_in_schema=False)
async def server_metadata() -> Response:
    """The server's name, version and extensions."""
    return json_response({"name": "logitd", "version": __version__, "extensions": ["binary_tensor_data"]})


@router.get("/health/live")
@router.get("/health/ready")
async def server_health() -> Response:
    """Models load when first asked for, so a live server is also ready."""
    return json_response({"live": True, "ready": True})


async def _version(request: Request, name: str) -> Version:
    return await service_of(request).version(_reference(request, name))


def _reference(request: Request, name: str) -> str:
    number = request.path_params.get("version")
    return name if number is None else f"{name}@{number}"
