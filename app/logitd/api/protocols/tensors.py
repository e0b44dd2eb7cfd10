"""The tensors of the Open Inference Protocol, as JSON and as the bytes that may follow it."""

import base64
import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt
from pydantic_core import from_json

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.features.inputs import Inputs
from logitd.features.sources.rows import RowReader
from logitd.table.values.cells import name_key

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64",
    "BYTES",
]  # fmt: skip
_Elements = NDArray[Any] | Sequence[Any]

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


def read_tensors(tensors: list[Tensor], binary: memoryview, reader: RowReader) -> Inputs:
    """One matrix, or one tensor per column. `binary` follows the JSON, and tensors take their bytes from it in turn."""
    columns = []
    for tensor in tensors:
        cells, binary = _read_cells(tensor, binary)
        columns.append(cells)
    if binary:
        detail = f"The last {len(binary):,} bytes belong to no input. Correct each binary_data_size."
        raise InvalidInput("invalid_tensor", detail)
    first, cells = tensors[0], columns[0]
    if len(tensors) == 1 and first.shape == [0]:  # an empty list has no width to check
        return reader.no_rows()
    if len(tensors) == 1 and (width := _matrix_width(first, reader.names, reader.width)):
        if isinstance(cells, np.ndarray):
            return reader.read_columns(cells.reshape(-1, width).T)
        if len(cells) == width:
            with suppress(InvalidInput):  # `read` is quicker for one row, but it does not take NaN as null
                return reader.read([cells])
        return reader.read_columns([cells[start::width] for start in range(width)])
    for tensor, column in zip(tensors, columns, strict=True):
        if len(column) != len(cells) or tensor.shape[1:] not in ([], [1]):
            raise InvalidInput(
                "invalid_tensor",
                f"The input {quoted(tensor.name)} has shape {tensor.shape}. Send one input per column, all "
                "of shape [rows, 1] with equally many rows, or a single input of shape [rows, features].",
            )
    names = [tensor.name for tensor in tensors]
    if len(cells) == 1:
        row = {name: column[0] for name, column in zip(names, columns, strict=True) if type(column) is list}
        if len(row) == len(names):
            with suppress(InvalidInput):  # as above
                return reader.read(row)
    return reader.read_columns(columns, names)


def _matrix_width(tensor: Tensor, names: Sequence[str], wanted: int) -> int | None:
    """The width of a lone input, or None if it is one named column."""
    if (
        tensor.shape[1:] in ([], [1])
        and wanted == len(names)
        and name_key(tensor.name) in map(name_key, names)
    ):
        return None
    # With one dimension, it is a single row, or the rows of a model with a single feature.
    is_column = not tensor.shape or (len(tensor.shape) == 1 and wanted == 1)
    width = 1 if is_column else tensor.shape[-1]
    if width != wanted:
        raise InvalidInput(
            "wrong_row_length",
            f"The input {quoted(tensor.name)} has shape {tensor.shape}; the model takes [rows, {wanted}]: "
            f"{listed(names, 30)}.",
        )
    return width


def _read_cells(tensor: Tensor, binary: memoryview) -> tuple[_Elements, memoryview]:
    """The tensor's elements, flat, and the rest of `binary`. Binary numbers are a view of the request's bytes."""
    parameters, count = tensor.parameters or _DEFAULTS, math.prod(tensor.shape)
    size = parameters.binary_data_size
    if (size is None) == (tensor.data is None):
        raise _bad_tensor(tensor, "needs either data or parameters.binary_data_size. Send one of them")
    if size is None:
        cells = _flattened(tensor)
    elif size > len(binary):
        raise _bad_tensor(
            tensor,
            f"has a binary_data_size of {size:,}, but only {len(binary):,} bytes are left. Send them "
            "after the JSON, and the JSON's length in Inference-Header-Content-Length",
        )
    elif tensor.datatype == "BYTES":
        cells, binary = _unpack_text(tensor, binary[:size], count), binary[size:]
    else:
        return _unpack_numbers(tensor, binary[:size], count), binary[size:]
    if len(cells) != count:
        raise _bad_tensor(tensor, f"has {len(cells):,} elements. Send as many as its shape says")
    if decode := _TEXT_DECODERS.get(parameters.content_type or ""):
        try:
            cells = [decode(cell) if isinstance(cell, str) else cell for cell in cells]
        except ValueError as error:
            raise _bad_tensor(
                tensor, f"is not {parameters.content_type} ({error}). Correct it, or its content_type"
            ) from None
    return cells, binary


def pack(data: NDArray[Any] | list[str]) -> bytes:
    if isinstance(data, np.ndarray):
        return data.astype(data.dtype.newbyteorder("<"), copy=False).tobytes()
    packed = {text: _LENGTH.pack(len(raw := text.encode())) + raw for text in set(data)}
    return b"".join(map(packed.__getitem__, data))


def _flattened(tensor: Tensor) -> _Elements:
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
