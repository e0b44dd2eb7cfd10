"""The tensors of the Open Inference Protocol, as JSON and as the bytes that may follow it."""

import base64
import math
import struct
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt
from pydantic_core import from_json

from logitd.common.errors import InvalidInput, quoted
from logitd.model.json_rows import Column

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64",
    "BYTES",
]  # fmt: skip

_LENGTH = struct.Struct("<I")  # goes before each element of a binary BYTES tensor
_TEXT_DECODERS = {"pd_json": from_json, "base64": lambda text: base64.b64decode(text, validate=True).decode()}


class TensorParameters(BaseModel):
    binary_data_size: int | None = Field(
        None, ge=0, description="Its bytes after the JSON, in place of `data`."
    )
    content_type: str | None = Field(None, description="MLServer's; `pd_json` and `base64` text is decoded.")


_DEFAULTS = TensorParameters()


class Tensor(BaseModel):
    name: str
    shape: list[NonNegativeInt] = Field(max_length=2)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: Any = Field(None, description="Row by row, flat or nested. `null` and NaN are missing values.")


class BinaryPart:
    """What follows the JSON. Tensors take their bytes from it in turn."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, tensor: Tensor, size: int) -> memoryview:
        if size > len(self.rest):
            raise _bad_tensor(
                tensor,
                f"has a binary_data_size of {size:,}, but only {len(self.rest):,} bytes are left. Send them "
                "after the JSON, and the JSON's length in Inference-Header-Content-Length",
            )
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken


def read_cells(tensor: Tensor, binary: BinaryPart) -> Column:
    """The tensor's elements, flat. Binary numbers are a view of the request's bytes."""
    parameters, count = tensor.parameters or _DEFAULTS, math.prod(tensor.shape)
    if (parameters.binary_data_size is None) == (tensor.data is None):
        raise _bad_tensor(tensor, "needs either data or parameters.binary_data_size. Send one of them")
    if parameters.binary_data_size is None:
        cells = _flattened(tensor)
    elif tensor.datatype == "BYTES":
        cells = _unpack_text(tensor, binary.take(tensor, parameters.binary_data_size), count)
    else:
        return _unpack_numbers(tensor, binary.take(tensor, parameters.binary_data_size), count)
    if len(cells) != count:
        raise _bad_tensor(tensor, f"has {len(cells):,} elements. Send as many as its shape says")
    if decode := _TEXT_DECODERS.get(parameters.content_type or ""):
        try:
            return [decode(cell) if isinstance(cell, str) else cell for cell in cells]
        except ValueError as error:
            raise _bad_tensor(
                tensor, f"is not {parameters.content_type} ({error}). Correct it, or its content_type"
            ) from None
    return cells


def pack(data: NDArray[Any] | list[str]) -> bytes:
    if isinstance(data, np.ndarray):
        return data.astype(data.dtype.newbyteorder("<"), copy=False).tobytes()
    packed = {text: _LENGTH.pack(len(raw := text.encode())) + raw for text in set(data)}
    return b"".join(map(packed.__getitem__, data))


def _flattened(tensor: Tensor) -> Column:
    data = tensor.data
    if isinstance(data, np.ndarray):
        if data.ndim == 1 or list(data.shape) == tensor.shape:
            return data.ravel()
        data = data.tolist()
    if not isinstance(data, list):
        return [data]
    if not (data and isinstance(data[0], list)):
        return data
    width = math.prod(tensor.shape[1:])
    for index, row in enumerate(data):
        if not isinstance(row, list) or len(row) != width:
            raise _bad_tensor(tensor, f"does not have that shape in row {index}. Send rows of {width:,}")
    return list(chain.from_iterable(data))


def _unpack_numbers(tensor: Tensor, data: memoryview, count: int) -> NDArray[Any]:
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(data) != count * dtype.itemsize:
        raise _bad_tensor(
            tensor, f"has {len(data):,} bytes. Send {dtype.itemsize} for each {tensor.datatype} element"
        )
    return np.frombuffer(data, np.uint8) != 0 if tensor.datatype == "BOOL" else np.frombuffer(data, dtype)


def _unpack_text(tensor: Tensor, data: memoryview, count: int) -> list[str]:
    cells, end = [], 0
    try:
        for _ in range(count):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            cells.append(str(data[start:end], "utf-8"))
    except (struct.error, UnicodeDecodeError):
        end = -1
    if end != len(data):
        raise _bad_tensor(
            tensor, "has bytes that do not fit it. Send each element as a 4-byte length and that much UTF-8"
        )
    return cells


def _bad_tensor(tensor: Tensor, fault: str) -> InvalidInput:
    shape = quoted(tensor.shape).strip("'")
    return InvalidInput("invalid_tensor", f"The input {quoted(tensor.name)} of shape {shape} {fault}.")
