"""The payloads of MLflow's scoring server."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import Response

from logitd.api.http.json_body import json_response, parse_json
from logitd.api.protocols.answer_size import probability_bytes
from logitd.common.errors import InvalidInput, Notice, listed
from logitd.forms.base import FileFields, ModelFields, field
from logitd.model.features import Inputs
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.store.store import Version

VERSION = "3.19.0"  # the release of MLflow whose protocol this is; clients choose their payloads by it
FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")


class Params(ModelFields):
    predict_method: Literal["predict", "predict_proba"] = field(
        "predict", "`predict` for labels, or `predict_proba` for each class's probability."
    )

    @property
    def wants_probabilities(self) -> bool:
        return self.predict_method == "predict_proba"

    def row_bytes(self, model: Model) -> int:
        """What a row adds to the answer."""
        return probability_bytes(model) if self.wants_probabilities else model.label_bytes


class FileParams(FileFields, Params):
    """For a CSV or Parquet body."""


@dataclass(frozen=True)
class Payload:
    form: str
    content: Any
    params: Params
    ignored: dict[str, Any]  # keys and params that mean nothing here

    def inputs(self, record: Record) -> Inputs:
        inputs = _read(self.form, self.content, record)
        if self.ignored:
            message = f"Ignored, as they mean nothing here: {listed(list(self.ignored))}."
            inputs.notices.append({"code": "extra_field", "message": message})
        return inputs


def parse(body: bytes, query: Mapping[str, str]) -> Payload:
    """`params` in the body win over the query's."""
    request = parse_json(body)
    forms = [form for form in FORMS if form in request] if isinstance(request, dict) else []
    if len(forms) != 1:
        raise _bad_payload(f"The body must be an object with exactly one of {', '.join(FORMS)}")
    content, given = request.pop(forms[0]), request.pop("params", None) or {}
    if not isinstance(given, dict):
        raise _bad_payload("params must be an object")
    known = {name: given.pop(name) for name in Params.model_fields if name in given}
    return Payload(forms[0], content, Params.parse({**query, **known}), request | given)


def answer(version: Version, predictions: Any, notices: list[Notice]) -> Response:
    body = {"predictions": predictions}
    if notices:
        body["warnings"] = notices
    return json_response(body, headers={"Logitd-Model": version.reference})


def _read(form: str, content: Any, record: Record) -> Inputs:
    if form == "dataframe_split":
        return _read_split(content, record)
    if isinstance(content, dict) and any(isinstance(column, list) for column in content.values()):
        if not all(isinstance(column, list) for column in content.values()) or _is_ragged(content.values()):
            raise _bad_payload(f"The columns of {form} must be lists of one length")
        return record.json_rows.read_columns(list(content.values()), list(content))
    if content == []:
        return record.json_rows.no_rows()
    if not isinstance(content, list | dict) or not content:
        raise _bad_payload(f"{form} must be a list of rows, or an object of columns")
    if isinstance(content, list) and len(record.model.encoding.features) == 1:
        content = [row if isinstance(row, list | dict) else [row] for row in content]
    return record.json_rows.read_frame(content)


def _read_split(split: Any, record: Record) -> Inputs:
    if not isinstance(split, dict) or "data" not in split or split.keys() - {"data", "columns", "index"}:
        raise _bad_payload("dataframe_split must be an object with data, and optionally columns and index")
    rows, names = split["data"], split.get("columns")
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise _bad_payload("dataframe_split.data must be a list of rows, each a list")
    if not rows:
        return record.json_rows.no_rows()
    # pandas numbers the columns of a frame that has no names.
    if names is None or (names == list(range(len(rows[0]))) and not _has_numbered_features(record)):
        return record.json_rows.read_frame(rows)
    if not isinstance(names, list) or not all(isinstance(name, str | int | float) for name in names):
        raise _bad_payload("dataframe_split.columns must be a list of names")
    if _is_ragged([names, *rows]):
        row = next(index for index, row in enumerate(rows) if len(row) != len(names))
        raise _bad_payload(f"Row {row} of dataframe_split.data must have {len(names)} values, one per column")
    return record.json_rows.read_columns(list(zip(*rows, strict=True)), list(map(str, names)))


def _has_numbered_features(record: Record) -> bool:
    return all(feature.name.isdecimal() for feature in record.model.encoding.features)


def _is_ragged(lists: Any) -> bool:
    return len(set(map(len, lists))) > 1


def _bad_payload(rule: str) -> InvalidInput:
    return InvalidInput(
        "invalid_payload", f'{rule}. For example: {{"dataframe_records": [{{"column": value, ...}}]}}.'
    )
