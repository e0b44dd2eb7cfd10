"""What the OpenAPI schema shows of the other servers' protocols."""

from typing import Any

from logitd.api.schemas import CUSTOMER

_TENSORS = [
    {
        "name": name,
        "shape": [1, 1],
        "datatype": "BYTES" if isinstance(value, str) else "FP64",
        "data": [value],
    }
    for name, value in CUSTOMER.items()
]


def _errors(*keys: str) -> dict[int | str, dict[str, Any]]:
    schema = {"type": "object", "required": keys, "properties": {key: {"type": "string"} for key in keys}}
    answer = {"description": "The cause and the remedy.", "content": {"application/json": {"schema": schema}}}
    return {"4XX": answer, "503": answer}


def _body(example: dict[str, Any], *file_types: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"type": "object"}, "example": example}}
    content |= {name: {"schema": {"type": "string", "format": "binary"}} for name in file_types}
    return {"requestBody": {"required": True, "content": content}}


V2_ERRORS = _errors("error")
V2_BODY = _body({"inputs": _TENSORS})
MLFLOW_ERRORS = _errors("error_code", "message")
MLFLOW_BODY = _body({"dataframe_records": [CUSTOMER]}, "text/csv", "application/vnd.apache.parquet")
