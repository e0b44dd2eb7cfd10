"""Open Inference Protocol V2, as KServe, Seldon's MLServer and Triton speak it."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from logitd import __version__
from logitd.api.json_body import json_response, read_body
from logitd.api.offload import sized_for
from logitd.api.protocols import v2
from logitd.api.protocols.openapi import V2_BODY, V2_ERRORS
from logitd.api.service import service_of
from logitd.errors import InvalidInput
from logitd.store.store import Version

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=V2_ERRORS)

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
    if request.headers.get("content-encoding", "identity") != "identity":
        raise InvalidInput("compressed_body", "The request has a Content-Encoding. Send it uncompressed.")
    version, body = await _version(request, name), await read_body(request)
    json_length = request.headers.get(v2.JSON_LENGTH)
    return await sized_for(body, lambda: v2.infer(service_of(request), version, body, json_length))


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
    number = request.path_params.get("version")
    return await service_of(request).version(name if number is None else f"{name}@{number}")
