"""The messages of the Open Inference Protocol, with Triton's extension for binary tensors."""

from contextlib import suppress
from random import getrandbits
from typing import Any, Literal

import numpy as np
import orjson
from fastapi import Response
from pydantic import BaseModel, Field, ValidationError

from logitd.api.http.json_arrays import parse_with_arrays
from logitd.api.http.json_body import json_response, require_shallow
from logitd.api.protocols.answer_size import probability_bytes
from logitd.api.protocols.tensors import BinaryPart, Tensor, pack, read_cells
from logitd.api.runtime.serving import Serving
from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Ints
from logitd.model.exports.labels import class_array
from logitd.model.features import Inputs
from logitd.model.json_rows import Column
from logitd.model.model import Model
from logitd.model.reports.summary_size import NUMBER_BYTES
from logitd.store.store import Version
from logitd.table.values.cells import name_key

JSON_LENGTH = "Inference-Header-Content-Length"

_LABEL_DATATYPES = {"i": "INT64", "f": "FP64", "O": "BYTES"}
_BINARY_BYTES = 8  # of an FP64 or an INT64

# The outputs by name, and whether each is wanted as binary.
Requested = dict[Literal["predict", "predict_proba"], bool]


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


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: Parameters | None = None
    inputs: list[Tensor] = Field(
        min_length=1, fail_fast=True, description="One matrix, or one input per column."
    )
    outputs: list[RequestedOutput] | None = Field(
        None, max_length=2, fail_fast=True, description="Both by default."
    )


_DEFAULTS = Parameters()


def metadata(version: Version, numbers: list[int]) -> dict[str, Any]:
    model = version.record.model
    inputs = [
        {
            "name": f.name,
            "datatype": "BYTES" if f.kind != "numeric" or f.is_date else "FP64",
            "shape": [-1, 1],
        }
        for f in model.encoding.features
    ]
    outputs = [
        {
            "name": "predict",
            "datatype": _LABEL_DATATYPES[class_array(model.target).dtype.kind],
            "shape": [-1, 1],
        },
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, len(model.target.classes)]},
    ]
    return {
        "name": version.name,
        "versions": [str(number) for number in numbers],
        "platform": "logitd_npz",
        "inputs": inputs,
        "outputs": outputs,
    }


async def infer(serving: Serving, body: bytes, reference: str, json_length: bytes | None) -> Response:
    """`json_length` is the header that says where the binary tensors start."""
    version, end = await serving.version(reference), _json_end(body, json_length)
    request = _parse(body[:end])
    parameters, model = request.parameters or _DEFAULTS, version.record.model
    threshold = model.threshold(parameters.threshold)
    inputs = _read_inputs(version, request.inputs, BinaryPart(memoryview(body)[end:]))
    if inputs.notices:  # only what is ignored can be nested
        require_shallow([tensor.data for tensor in request.inputs], serving.settings.max_json_depth)
    requested = _requested(request.outputs, parameters.binary_data_output)
    serving.admit(model, len(inputs.values), _row_bytes(model, requested))
    results = _predict(serving, version, inputs, threshold, requested)

    outputs, binary = [], []
    for name, is_binary in requested.items():
        output = results[name]
        if is_binary:
            binary.append(pack(output.pop("data")))
            output.setdefault("parameters", {})["binary_data_size"] = len(binary[-1])
        outputs.append({"name": name} | output)

    answer: dict[str, Any] = {
        "model_name": version.name,
        "model_version": str(version.number),
        "id": f"{getrandbits(128):032x}" if request.id is None else request.id,
        "outputs": outputs,
    }
    if inputs.notices:  # as text, since a parameter cannot be a list
        answer["parameters"] = {"warnings": orjson.dumps(inputs.notices).decode()}
    response = json_response(answer)
    if not binary:
        return response
    headers = {JSON_LENGTH: str(len(response.body))}
    return Response(b"".join([response.body, *binary]), 200, headers, "application/octet-stream")


def _requested(outputs: list[RequestedOutput] | None, binary_by_default: bool) -> Requested:
    if not outputs:
        return {"predict": binary_by_default, "predict_proba": binary_by_default}
    choices = {own.name: own.parameters.binary_data if own.parameters else None for own in outputs}
    return {name: binary_by_default if own is None else own for name, own in choices.items()}


def _row_bytes(model: Model, requested: Requested) -> int:
    size = 0
    if "predict" in requested:
        size += max(model.label_bytes, _BINARY_BYTES) if requested["predict"] else model.label_bytes
    if "predict_proba" in requested:
        size += probability_bytes(model, _BINARY_BYTES if requested["predict_proba"] else NUMBER_BYTES)
    return size


def _predict(
    serving: Serving, version: Version, inputs: Inputs, threshold: float | None, requested: Requested
) -> dict[str, dict[str, Any]]:
    """The requested outputs, by name. All rows' probabilities are held only if they are among them."""
    model = version.record.model
    if "predict_proba" not in requested:
        return {"predict": _labels(model, serving.decisions(version, inputs, threshold))}
    by_row = serving.probabilities(version, inputs)
    results = {"predict_proba": {"datatype": "FP64", "shape": by_row.shape, "data": by_row.ravel()}}
    if "predict" in requested:
        results["predict"] = _labels(model, model.decide(by_row.T, threshold))
    return results


def _json_end(body: bytes, header: bytes | None) -> int:
    if header is None:
        return len(body)
    if header.isdigit() and len(header) < 20 and 0 < int(header) <= len(body):
        return int(header)
    given = quoted(header.decode("latin-1"))
    raise InvalidInput(
        "invalid_header",
        f"{JSON_LENGTH} is {given}, and the body has {len(body):,} bytes. Send the JSON's length.",
    )


def _parse(text: bytes) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate(parse_with_arrays(text))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "The body"
        raise InvalidInput(
            "invalid_field",
            f'{place}: {fault["msg"]}. Send {{"inputs": [...]}}, each with name, shape, datatype and data.',
        ) from None


def _read_inputs(version: Version, tensors: list[Tensor], binary: BinaryPart) -> Inputs:
    cells = [read_cells(tensor, binary) for tensor in tensors]
    if binary.rest:
        raise InvalidInput(
            "invalid_tensor",
            f"The last {len(binary.rest):,} bytes belong to no input. Correct each binary_data_size.",
        )
    reader, model = version.record.json_rows, version.record.model
    if len(tensors) == 1 and tensors[0].shape == [0]:  # an empty list has no width to check
        return reader.no_rows()
    if len(tensors) == 1 and (width := _matrix_width(tensors[0], model)):
        if isinstance(cells[0], list) and len(cells[0]) == width:
            with suppress(InvalidInput):  # the quick way for one row; only the other takes NaN as null
                return reader.read([cells[0]])
        return reader.read_columns(_split(cells[0], width))
    for tensor, column in zip(tensors, cells, strict=True):
        if len(column) != len(cells[0]) or tensor.shape[1:] not in ([], [1]):
            raise InvalidInput(
                "invalid_tensor",
                f"The input {quoted(tensor.name)} has shape {tensor.shape}. Send one input per column, all "
                "of shape [rows, 1] with equally many rows, or a single input of shape [rows, features].",
            )
    return reader.read_columns(cells, [tensor.name for tensor in tensors])


def _matrix_width(tensor: Tensor, model: Model) -> int | None:
    """The width of a lone input, or None if it is one named column."""
    names = model.encoding.names
    if tensor.shape[1:] in ([], [1]) and name_key(tensor.name) in map(name_key, names):
        return None
    # With one dimension, it is a single row, or the rows of a model with a single feature.
    width = tensor.shape[-1] if len(tensor.shape) > (len(names) == 1) else 1
    if width != len(names):
        raise InvalidInput(
            "wrong_row_length",
            f"The input {quoted(tensor.name)} has shape {tensor.shape}; the model takes [rows, {len(names)}]: "
            f"{listed(names, 30)}.",
        )
    return width


def _split(cells: Column, width: int) -> Column:
    if isinstance(cells, np.ndarray):
        return cells.reshape(-1, width).T
    return [cells[start::width] for start in range(width)]


def _labels(model: Model, decisions: Ints) -> dict[str, Any]:
    labels = class_array(model.target)[decisions]
    output = {"datatype": _LABEL_DATATYPES[labels.dtype.kind], "shape": [len(labels), 1]}
    if output["datatype"] == "BYTES":
        return output | {"parameters": {"content_type": "str"}, "data": labels.tolist()}
    return output | {"data": labels}
