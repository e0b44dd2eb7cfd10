"""The protocol of MLflow's scoring server."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from logitd.api import schemas
from logitd.api.http.body import parse_json, read_chunks
from logitd.api.http.responses import JsonList, json_response
from logitd.api.prediction import Prediction, PredictionRequest, RequestParser, require_room, row_bytes
from logitd.api.runtime.worker import Worker, worker_of
from logitd.common.errors import InvalidInput, Notice, TooLarge, listed
from logitd.common.settings import MB
from logitd.features.inputs import Inputs, in_blocks
from logitd.features.sources.rows import RowReader
from logitd.forms.base import FileFields, field
from logitd.forms.scoring import PredictionFields
from logitd.model.record import Record
from logitd.processes.scratch import needing_space, scratch_folder
from logitd.store.store import Version

router = APIRouter(tags=["mlflow"], responses=schemas.errors("error_code", "message"))

_VERSION = "3.19.0"  # the release of MLflow whose protocol this is; clients choose their payloads by it
_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_JSON, _FILE_TYPES = "application/json", ("text/csv", "application/vnd.apache.parquet")
_BODY = schemas.json_body({"type": "object"}, *_FILE_TYPES, example={"dataframe_records": [schemas.CUSTOMER]})


class Params(PredictionFields):
    predict_method: Literal["predict", "predict_proba"] = field(
        "predict", "`predict` for labels, or `predict_proba` for each class's probability."
    )


class FileParams(FileFields, Params):
    """For a CSV or Parquet body."""


@router.post("/invocations", openapi_extra=_BODY | schemas.query(Params))
async def invocations(request: Request) -> Response:
    """Predictions for any of MLflow's JSON forms, CSV or Parquet. JSON may hold these fields in `params`."""
    worker = worker_of(request)
    if parse := _parser_of(request):
        return await worker.predict(request, parse)
    if _media_type(request) not in _FILE_TYPES:
        raise HTTPException(415, f"Set Content-Type to one of {', '.join([_JSON, *_FILE_TYPES])}")
    body = b"".join(await read_chunks(request, worker.settings))
    params = FileParams.parse(request.query_params)
    version = await worker.find_version(params.model)
    return await worker.process_file(lambda: _predict_file(worker, version, body, params))


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", _JSON).partition(";")[0].strip().lower()


def _parser_of(request: Request) -> RequestParser | None:
    return partial(_MlflowRequest, dict(request.query_params)) if _media_type(request) == _JSON else None


PARSERS = {invocations: _parser_of}


@router.get("/ping", response_class=PlainTextResponse)
async def ping() -> Response:
    """200 while the service is up."""
    return PlainTextResponse("\n")


@router.get("/version", response_class=PlainTextResponse)
async def protocol_version() -> Response:
    """The release of MLflow whose protocol is spoken. logitd's own version is at /v2."""
    return PlainTextResponse(_VERSION)


class _MlflowRequest(PredictionRequest):
    def __init__(self, query: Mapping[str, str], body: bytes) -> None:
        """`params` in the body win over the query's."""
        request = parse_json(body)
        forms = [form for form in _FORMS if form in request] if isinstance(request, dict) else []
        if len(forms) != 1:
            raise _bad_payload(f"The body must be an object with exactly one of {', '.join(_FORMS)}")
        self._form, self._rows, given = forms[0], request.pop(forms[0]), request.pop("params", None) or {}
        if not isinstance(given, dict):
            raise _bad_payload("params must be an object")
        known = {name: given.pop(name) for name in Params.model_fields if name in given}
        params, self._ignored = Params.parse({**query, **known}), request | given
        self.reference, self.threshold = params.model, params.threshold
        self._strict = params.strict
        self.content = [self._rows, *self._ignored.values()]
        self.wants_probabilities = params.predict_method == "predict_proba"
        self.wants_labels = not self.wants_probabilities

    def read_rows(self, record: Record) -> Inputs:
        inputs = _read(self._form, self._rows, record.reader.with_strict(self._strict))
        if self._ignored:
            message = f"Ignored, as they mean nothing here: {listed(list(self._ignored))}."
            inputs.notices.append({"code": "extra_field", "message": message})
        return inputs

    def respond(self, prediction: Prediction) -> Response:
        version, notices = prediction.version, prediction.inputs.notices
        if self.wants_probabilities:
            return _response(version, prediction.probabilities, notices)
        return _response(version, version.record.model.labels(prediction.decisions), notices)


def _predict_file(worker: Worker, version: Version, body: bytes, params: FileParams) -> Response:
    """Every row gets a prediction, since callers match them to rows by position. This runs in a thread.

    The response is written a block at a time, so that other requests never wait long for the GIL.
    """
    from logitd.scoring.reading import FileReader  # loads polars

    model, settings = version.record.model, worker.settings
    wants_probabilities = params.predict_method == "predict_proba"
    threshold, reader, predictions = (
        model.threshold(params.threshold),
        FileReader(model, params.strict),
        JsonList(),
    )
    with (
        needing_space(),
        scratch_folder() as folder,
        scratch_folder() as scratch,
        worker.served.all_or_none(version) as count,
    ):
        (folder / "body").write_bytes(body)
        pieces = reader.pieces(folder / "body", scratch, params, settings.limits)
        try:
            for _, _, inputs in reader.every_row(pieces):
                if reader.n_rows * len(model.encoding.names) > settings.max_json_mb * MB:
                    raise TooLarge(
                        "too_large",
                        f"Uncompressed, the request is over the limit of {settings.max_json_mb:g} MB. "
                        "Send the file to /score, or raise LOGITD_MAX_JSON_MB.",
                    )
                require_room(reader.n_rows, row_bytes(model, wants_probabilities), settings)
                for _, block in in_blocks(inputs, model.block_rows):
                    count(block, probabilities := model.probabilities(model.scores(block)))
                    if wants_probabilities:
                        predictions.extend(probabilities.T.copy())
                    else:
                        predictions.extend(model.labels(model.decide(probabilities, threshold)))
        except InvalidInput as error:
            # A table that names the features and has no rows is an empty batch. Any other is a mistake.
            if error.code != "empty_file" or any(name.encode() not in body for name in model.encoding.names):
                raise
    return _response(version, predictions.finish(), reader.notices())


def _response(version: Version, predictions: Any, notices: list[Notice]) -> Response:
    body = {"predictions": predictions}
    if notices:
        body["warnings"] = notices
    return json_response(body, headers={"Logitd-Model": version.reference})


def _read(form: str, content: Any, reader: RowReader) -> Inputs:
    if form == "dataframe_split":
        return _read_split(content, reader)
    if isinstance(content, dict) and any(isinstance(column, list) for column in content.values()):
        if not all(isinstance(column, list) for column in content.values()) or _is_ragged(content.values()):
            raise _bad_payload(f"The columns of {form} must be lists of one length")
        return reader.read_columns(list(content.values()), list(content))
    if content == []:
        return reader.no_rows()
    if not isinstance(content, list | dict) or not content:
        raise _bad_payload(f"{form} must be a list of rows, or an object of columns")
    if isinstance(content, list) and reader.width == 1:
        content = [row if isinstance(row, list | dict) else [row] for row in content]
    return reader.read_frame(content)


def _read_split(split: Any, reader: RowReader) -> Inputs:
    if not isinstance(split, dict) or "data" not in split or split.keys() - {"data", "columns", "index"}:
        raise _bad_payload("dataframe_split must be an object with data, and optionally columns and index")
    rows, names = split["data"], split.get("columns")
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise _bad_payload("dataframe_split.data must be a list of rows, each a list")
    if not rows:
        return reader.no_rows()
    is_numbered = names == list(range(len(rows[0])))  # as pandas does with a frame that has no names
    if names is None or (is_numbered and not all(map(str.isdecimal, reader.names))):
        return reader.read_frame(rows)
    if not isinstance(names, list) or not all(isinstance(name, str | int | float) for name in names):
        raise _bad_payload("dataframe_split.columns must be a list of names")
    if _is_ragged([names, *rows]):
        row = next(index for index, row in enumerate(rows) if len(row) != len(names))
        raise _bad_payload(f"Row {row} of dataframe_split.data must have {len(names)} values, one per column")
    return reader.read_columns(list(zip(*rows, strict=True)), list(map(str, names)))


def _is_ragged(lists: Any) -> bool:
    return len(set(map(len, lists))) > 1


def _bad_payload(rule: str) -> InvalidInput:
    return InvalidInput(
        "invalid_payload", f'{rule}. For example: {{"dataframe_records": [{{"column": value, ...}}]}}.'
    )
