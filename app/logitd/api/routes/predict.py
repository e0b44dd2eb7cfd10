"""Predictions for JSON rows."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response

from logitd.api import schemas
from logitd.api.http.json_arrays import parse_with_arrays
from logitd.api.http.json_body import JsonList, json_response, require_shallow
from logitd.api.protocols.answer_size import explanation_bytes, probability_bytes
from logitd.api.runtime.service import Service, service_of
from logitd.api.runtime.serving import Serving
from logitd.common.errors import InvalidInput, listed, quoted
from logitd.forms.base import ModelFields
from logitd.model.features import Inputs
from logitd.model.model import in_blocks
from logitd.model.names import DEFAULT
from logitd.model.reports import views
from logitd.store.store import Version

router = APIRouter(tags=["predict"])

_KEYS = {"features", "model", "threshold"}
_EXPLAINED_BYTES = 2**21  # so much of an explanation is held as Python objects at once

Answerer = Callable[[Serving, Version, Inputs, float | None], views.View]


@router.post("/predict", openapi_extra=schemas.PREDICTION_BODY, **schemas.answers(schemas.Predictions))
async def predict(request: Request) -> Response:
    """The class of each row. The positive class needs a probability above the threshold."""
    return await _service(request).answer(request, _answer, _classes)


@router.post(
    "/predict_proba", openapi_extra=schemas.PREDICTION_BODY, **schemas.answers(schemas.Probabilities)
)
async def predict_proba(request: Request) -> Response:
    """The probability of each class, for each row."""
    return await _service(request).answer(request, _answer, _probabilities)


@router.post("/explain", openapi_extra=schemas.PREDICTION_BODY, **schemas.answers(schemas.Explanations))
async def explain(request: Request) -> Response:
    """How far each feature moves each row's log-odds from those of the average training row."""
    return await _service(request).answer(request, _answer, _explanations)


def _service(request: Request) -> Service:
    if request.scope["query_string"] and (misplaced := _KEYS.intersection(request.query_params)):
        raise InvalidInput(
            "invalid_field", f"The query string has {listed(sorted(misplaced))}. Send that in the JSON body."
        )
    return service_of(request)


def _classes(serving: Serving, version: Version, inputs: Inputs, threshold: float | None) -> views.View:
    model = version.record.model
    serving.admit(model, len(inputs.values), model.label_bytes)
    return {
        "threshold": threshold,
        "predictions": model.labels(serving.decisions(version, inputs, threshold)),
    }


def _probabilities(serving: Serving, version: Version, inputs: Inputs, _: float | None) -> views.View:
    model = version.record.model
    serving.admit(model, len(inputs.values), probability_bytes(model))
    return {"classes": model.target.classes, "probabilities": serving.probabilities(version, inputs)}


def _explanations(serving: Serving, version: Version, inputs: Inputs, threshold: float | None) -> views.View:
    model = version.record.model
    row_bytes = explanation_bytes(model)
    serving.admit(model, len(inputs.values), row_bytes)
    if len(inputs.values) <= (block_rows := max(_EXPLAINED_BYTES // row_bytes, 1)):
        return views.explanations(model, inputs, threshold)
    lists = defaultdict[str, JsonList](JsonList)
    for _, block in in_blocks(inputs, block_rows):
        for key, entries in views.explained_rows(model, block, threshold).items():
            lists[key].extend(entries)
    return views.explanation_head(model, threshold) | {key: own.finish() for key, own in lists.items()}


async def _answer(serving: Serving, body: bytes, answerer: Answerer) -> Response:
    features, reference, threshold = _parse(body)
    version = await serving.version(reference)
    inputs = version.record.json_rows.read(features)
    if inputs.notices:  # only what is ignored can be nested; any other value is refused by name
        require_shallow({"features": features}, serving.settings.max_json_depth)
    view = answerer(serving, version, inputs, version.record.model.threshold(threshold))
    return json_response({"model": version.reference, **view, "warnings": inputs.notices})


def _parse(body: bytes) -> tuple[Any, str, float | None]:
    request = parse_with_arrays(body)
    if not isinstance(request, dict) or "features" not in request:
        raise InvalidInput(
            "invalid_features", 'The body lacks features. Send {"features": {"column": value, ...}}.'
        )
    if unknown := request.keys() - _KEYS:
        raise InvalidInput(
            "unknown_field",
            f"There is no field {listed(sorted(unknown))}. The fields are features, model and threshold.",
        )
    reference, threshold = request.get("model"), request.get("threshold")
    if not isinstance(reference, str | None):
        raise InvalidInput("invalid_field", f"model is {quoted(reference)}. Send text: name, or name@3.")
    if isinstance(threshold, str):
        threshold = ModelFields.parse({"threshold": threshold}).threshold
    if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
        raise InvalidInput("invalid_field", f"threshold is {quoted(threshold)}. Send a number from 0 to 1.")
    return request["features"], reference or DEFAULT, threshold
