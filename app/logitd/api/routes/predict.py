"""The native routes that predict for JSON rows."""

from collections import defaultdict
from collections.abc import Awaitable
from typing import Any, ClassVar

import orjson
from fastapi import APIRouter, Request, Response

from logitd.api import schemas
from logitd.api.http.body import parse_with_arrays
from logitd.api.http.responses import JsonList, json_response
from logitd.api.prediction import Prediction, PredictionRequest, RequestParser
from logitd.api.runtime.worker import worker_of
from logitd.common.errors import InvalidInput, listed, quoted
from logitd.features.inputs import Inputs, in_blocks
from logitd.forms.base import ModelFields
from logitd.model.model import Model
from logitd.model.names import DEFAULT
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.intervals import probability_intervals
from logitd.model.reports.reasons import EXPLAINED_REASONS
from logitd.model.reports.views import NUMBER_BYTES
from logitd.model.reports.words import MOST_ENTRIES, MOST_WORDS

router = APIRouter(tags=["predict"])

_EXPLAINED_BYTES = 2**21  # so much of an explanation is held as Python objects at once


@router.post(
    "/predict", openapi_extra=schemas.prediction_body("probabilities"), **schemas.answers(schemas.Predictions)
)
async def predict(request: Request) -> Response:
    """The class of each row. The positive class needs a probability above the threshold."""
    return await _answer(request, _LabelsRequest)


@router.post(
    "/predict_proba",
    openapi_extra=schemas.prediction_body("interval"),
    **schemas.answers(schemas.Probabilities),
)
async def predict_proba(request: Request) -> Response:
    """The probability of each class, for each row."""
    return await _answer(request, _ProbabilitiesRequest)


@router.post(
    "/explain", openapi_extra=schemas.prediction_body("interval"), **schemas.answers(schemas.Explanations)
)
async def explain(request: Request) -> Response:
    """How far each feature moves each row's log-odds from those of the average training row, and the reasons."""
    return await _answer(request, _ExplanationsRequest)


def _answer(request: Request, kind: type["_NativeRequest"]) -> Awaitable[Response]:
    return worker_of(request).predict(request, kind.parser_of(request))


class _NativeRequest(PredictionRequest):
    fields: ClassVar[tuple[str, ...]] = ("features", "model", "threshold", "strict")
    reference, threshold, _strict = DEFAULT, None, False

    def __init__(self, body: bytes) -> None:
        self.content = request = parse_with_arrays(body)
        if not isinstance(request, dict) or "features" not in request:
            raise InvalidInput(
                "invalid_features", 'The body lacks features. Send {"features": {"column": value, ...}}.'
            )
        if len(request) > 1:
            self._read_options(request)

    @classmethod
    def parser_of(cls, request: Request) -> RequestParser:
        if request.scope["query_string"] and (misplaced := request.query_params.keys() & cls.fields):
            detail = f"The query string has {listed(sorted(misplaced))}. Send that in the JSON body."
            raise InvalidInput("invalid_field", detail)
        return cls

    def _read_options(self, request: dict[str, Any]) -> None:
        if unknown := request.keys() - self.fields:
            detail = f"There is no field {listed(sorted(unknown))}. The fields are {', '.join(self.fields)}."
            raise InvalidInput("unknown_field", detail)
        reference, threshold = request.get("model"), request.get("threshold")
        if reference is not None and not isinstance(reference, str):
            raise InvalidInput("invalid_field", f"model is {quoted(reference)}. Send text: name, or name@3.")
        if isinstance(threshold, str):
            threshold = ModelFields.parse({"threshold": threshold}).threshold
        if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
            raise InvalidInput(
                "invalid_field", f"threshold is {quoted(threshold)}. Send a number from 0 to 1."
            )
        self.reference, self.threshold = reference or DEFAULT, threshold
        self._strict, self.wants_intervals = _flag(request, "strict"), _flag(request, "interval")

    def read_rows(self, record: Record) -> Inputs:
        return record.reader.with_strict(self._strict).read(self.content["features"])

    def _response(self, prediction: Prediction, view: views.View) -> Response:
        version, inputs = prediction.version, prediction.inputs
        if self.wants_intervals:
            view["intervals"] = probability_intervals(version.record, inputs)
        return json_response({"model": version.reference, **view, "warnings": inputs.notices})


def _flag(request: dict[str, Any], name: str) -> bool:
    if (value := request.get(name)) is not None and not isinstance(value, bool):
        raise InvalidInput("invalid_field", f"{name} is {quoted(value)}. Send true or false.")
    return bool(value)


class _LabelsRequest(_NativeRequest):
    fields = (*_NativeRequest.fields, "probabilities")
    wants_labels = True

    def _read_options(self, request: dict[str, Any]) -> None:
        super()._read_options(request)
        self.wants_probabilities = _flag(request, "probabilities")

    def row_bytes(self, model: Model) -> int:
        return model.label_bytes + (super().row_bytes(model) if self.wants_probabilities else 0)

    def respond(self, prediction: Prediction) -> Response:
        labels = prediction.version.record.model.labels(prediction.decisions)
        view = {"threshold": prediction.threshold, "predictions": labels}
        return self._response(
            prediction, view | _probabilities(prediction) if self.wants_probabilities else view
        )


def _probabilities(prediction: Prediction) -> views.View:
    classes = prediction.version.record.model.target.classes
    return {"classes": classes, "probabilities": prediction.probabilities}


class _ProbabilitiesRequest(_NativeRequest):
    fields = (*_NativeRequest.fields, "interval")
    wants_probabilities = True

    def respond(self, prediction: Prediction) -> Response:
        return self._response(prediction, _probabilities(prediction))


class _ExplanationsRequest(_NativeRequest):
    """The report computes its own scores, so its rows do not count as served."""

    fields = (*_NativeRequest.fields, "interval")

    def row_bytes(self, model: Model) -> int:
        """A name and contributions for each feature, then the log-odds, probabilities, reasons and label."""
        names = model.encoding.names
        n_numbers = (len(names) + 1) * len(model.theta) + len(model.target.classes)
        for feature in model.encoding.sparse:  # A word with its keys takes about three numbers' room.
            n_numbers += 3 * MOST_WORDS if feature.takes == "text" else MOST_ENTRIES * (len(model.theta) + 1)
        n_reasons = EXPLAINED_REASONS if model.encoding.sparse else min(len(names), EXPLAINED_REASONS)
        reasons = n_reasons * (max(map(len, names)) + 3 * NUMBER_BYTES)
        return len(orjson.dumps(names)) + n_numbers * NUMBER_BYTES + reasons + model.label_bytes

    def respond(self, prediction: Prediction) -> Response:
        model, inputs, threshold = prediction.version.record.model, prediction.inputs, prediction.threshold
        if len(inputs.values) <= (block_rows := max(_EXPLAINED_BYTES // self.row_bytes(model), 1)):
            return self._response(prediction, views.explanations(model, inputs, threshold))
        lists = defaultdict[str, JsonList](JsonList)
        for _, block in in_blocks(inputs, block_rows):
            for key, entries in views.explained_rows(model, block, threshold).items():
                lists[key].extend(entries)
        rows = {key: entries.finish() for key, entries in lists.items()}
        return self._response(prediction, views.explanation_head(model, threshold) | rows)


PARSERS = {
    predict: _LabelsRequest.parser_of,
    predict_proba: _ProbabilitiesRequest.parser_of,
    explain: _ExplanationsRequest.parser_of,
}
