"""Open Inference Protocol V2, as KServe, MLServer and Triton speak it, with Triton's binary tensors."""

from functools import partial
from random import getrandbits
from typing import Any, Literal
from weakref import WeakKeyDictionary

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from logitd import __version__
from logitd.api import schemas
from logitd.api.http.body import parse_with_arrays
from logitd.api.http.responses import json_response
from logitd.api.prediction import Prediction, PredictionRequest, RequestParser
from logitd.api.protocols.tensors import Tensor, pack, read_tensors
from logitd.api.runtime.worker import worker_of
from logitd.common.errors import InvalidInput, quoted
from logitd.features.inputs import Inputs
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.views import NUMBER_BYTES
from logitd.store.store import Version

router = APIRouter(prefix="/v2", tags=["v2"], responses=schemas.errors("error"))

_JSON_LENGTH = "Inference-Header-Content-Length"  # says where the binary tensors start
_JSON_LENGTH_KEY = _JSON_LENGTH.lower().encode()
_LABEL_DATATYPES = {"i": "INT64", "f": "FP64", "O": "BYTES"}
_BINARY_BYTES = 8  # of an FP64 or an INT64
_CLASS_ARRAYS = WeakKeyDictionary[Version, NDArray[Any]]()  # kept, since making one takes microseconds

_IN_PATH = {"in": "path", "required": True, "schema": {"type": "string"}}
_NAME = _IN_PATH | {"name": "name", "description": "The model's name.", "example": "default"}
_BY_NAME: dict[str, Any] = {"parameters": [_NAME]}
_BY_VERSION: dict[str, Any] = {"parameters": [_NAME, _IN_PATH | {"name": "version", "example": "1"}]}
_TENSORS = [
    {"name": name, "shape": [1, 1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [cell]}
    for name, cell in schemas.CUSTOMER.items()
]
_BODY = schemas.json_body({"type": "object"}, example={"inputs": _TENSORS})


@router.post("/models/{name}/versions/{version}/infer", openapi_extra=_BODY | _BY_VERSION)
@router.post("/models/{name}/infer", openapi_extra=_BODY | _BY_NAME)
async def infer(request: Request) -> Response:
    """`predict` and `predict_proba`, for one matrix or one input per column, as JSON or binary tensors."""
    return await worker_of(request).predict(request, _parser_of(request))


def _parser_of(request: Request) -> RequestParser:
    json_length = dict(request.scope["headers"]).get(_JSON_LENGTH_KEY)  # quicker than `request.headers`
    return partial(_V2Request, _reference(request), json_length)


PARSERS = {infer: _parser_of}


@router.get("/models/{name}", openapi_extra=_BY_NAME)
@router.get("/models/{name}/versions/{version}", openapi_extra=_BY_VERSION)
async def model_metadata(request: Request) -> Response:
    """The model's versions, and the inputs and outputs of this one."""
    worker = worker_of(request)
    version = await worker.find_version(_reference(request))
    model, numbers = version.record.model, await run_in_threadpool(worker.store.numbers, version.name)
    width = version.record.reader.width // len(model.encoding.features)  # 1, but for a LIBSVM file's entries
    inputs = [
        {
            "name": f.name,
            "datatype": "FP64" if f.takes in ("numbers", "entries") else "BYTES",
            "shape": [-1, width],
        }
        for f in model.encoding.features
    ]
    label_datatype = _LABEL_DATATYPES[model.target.class_array.dtype.kind]
    outputs = [
        {"name": "predict", "datatype": label_datatype, "shape": [-1, 1]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, len(model.target.classes)]},
    ]
    identity = {"name": version.name, "versions": list(map(str, numbers)), "platform": "logitd_npz"}
    return json_response(identity | {"inputs": inputs, "outputs": outputs})


@router.get("/models/{name}/ready", openapi_extra=_BY_NAME)
@router.get("/models/{name}/versions/{version}/ready", openapi_extra=_BY_VERSION)
async def model_ready(request: Request) -> Response:
    """200 if the model can answer."""
    version = await worker_of(request).find_version(_reference(request))
    return json_response({"name": version.name, "ready": True})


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


def _reference(request: Request) -> str:
    path = request.scope["path_params"]
    return f"{path['name']}@{path['version']}" if "version" in path else str(path["name"])


class OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: Literal[0] = Field(0, description="Triton's top-k extension is not supported.")
    shared_memory_region: None = Field(None, description="Shared memory is not supported.")


class RequestedOutput(BaseModel):
    name: Literal["predict", "predict_proba"]
    parameters: OutputParameters | None = None


class Parameters(BaseModel):
    binary_data_output: bool = False
    threshold: float | None = Field(None, ge=0, le=1, description="The model's own by default.")
    strict: bool = Field(False, description="Refuse the values that would get a warning.")


class InferenceBody(BaseModel):
    id: str | None = None
    parameters: Parameters | None = None
    inputs: list[Tensor] = Field(
        min_length=1, fail_fast=True, description="One matrix, or one input per column."
    )
    outputs: list[RequestedOutput] | None = Field(
        None, max_length=2, fail_fast=True, description="Both by default."
    )


_DEFAULTS = Parameters()


class _V2Request(PredictionRequest):
    """The path names the model, so the body is parsed only once that is found: a 404 comes before a 400."""

    def __init__(self, reference: str, json_length: bytes | None, body: bytes) -> None:
        self.reference, self._json_length, self._body = reference, json_length, body

    def read_rows(self, record: Record) -> Inputs:
        end = len(self._body) if self._json_length is None else _json_end(self._body, self._json_length)
        try:
            request = InferenceBody.model_validate(parse_with_arrays(self._body[:end]))
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            place = ".".join(map(str, fault["loc"])) or "The body"
            remedy = 'Send {"inputs": [...]}, each with name, shape, datatype and data.'
            raise InvalidInput("invalid_field", f"{place}: {fault['msg']}. {remedy}") from None
        parameters = request.parameters or _DEFAULTS
        self._id, self.threshold = request.id, parameters.threshold
        self.content = [tensor.data for tensor in request.inputs]

        default = parameters.binary_data_output  # `_is_binary` has a key for each output that is wanted
        self._is_binary = {} if request.outputs else {"predict": default, "predict_proba": default}
        for output in request.outputs or []:
            choice = output.parameters.binary_data if output.parameters else None
            self._is_binary[output.name] = default if choice is None else choice
        self.wants_labels = "predict" in self._is_binary
        self.wants_probabilities = "predict_proba" in self._is_binary
        return read_tensors(
            request.inputs, memoryview(self._body)[end:], record.reader.with_strict(parameters.strict)
        )

    def row_bytes(self, model: Model) -> int:
        size = 0
        if self.wants_labels:
            size = max(model.label_bytes, _BINARY_BYTES) if self._is_binary["predict"] else model.label_bytes
        if self.wants_probabilities:
            number_bytes = _BINARY_BYTES if self._is_binary["predict_proba"] else NUMBER_BYTES
            size += len(model.target.classes) * number_bytes
        return size

    def respond(self, prediction: Prediction) -> Response:
        outputs, binary = [], []
        for name, is_binary in self._is_binary.items():
            outputs.append(output := _output(name, prediction))
            if is_binary:
                binary.append(pack(output.pop("data")))
                output.setdefault("parameters", {})["binary_data_size"] = len(binary[-1])
        answer: dict[str, Any] = {
            "model_name": prediction.version.name,
            "model_version": str(prediction.version.number),
            "id": f"{getrandbits(128):032x}" if self._id is None else self._id,
            "outputs": outputs,
        }
        if notices := prediction.inputs.notices:  # as text, since a parameter cannot be a list
            answer["parameters"] = {"warnings": orjson.dumps(notices).decode()}
        response = json_response(answer)
        if not binary:
            return response
        headers = {_JSON_LENGTH: str(len(response.body))}
        return Response(b"".join([response.body, *binary]), 200, headers, "application/octet-stream")


def _json_end(body: bytes, header: bytes) -> int:
    if header.isdigit() and len(header) < 20 and 0 < int(header) <= len(body):
        return int(header)
    cause = f"{_JSON_LENGTH} is {quoted(header.decode('latin-1'))}, and the body has {len(body):,} bytes"
    raise InvalidInput("invalid_header", f"{cause}. Send the JSON's length.")


def _output(name: str, prediction: Prediction) -> dict[str, Any]:
    if name == "predict_proba":
        probabilities = prediction.probabilities
        return {"name": name, "datatype": "FP64", "shape": probabilities.shape, "data": probabilities.ravel()}
    if (classes := _CLASS_ARRAYS.get(version := prediction.version)) is None:
        classes = _CLASS_ARRAYS[version] = version.record.model.target.class_array
    labels = classes.take(prediction.decisions)
    output = {"name": name, "datatype": _LABEL_DATATYPES[labels.dtype.kind], "shape": [len(labels), 1]}
    if output["datatype"] == "BYTES":
        return output | {"parameters": {"content_type": "str"}, "data": labels.tolist()}
    return output | {"data": labels}
