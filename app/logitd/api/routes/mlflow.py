"""MLflow's scoring protocol."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from logitd.api import schemas
from logitd.api.http.json_body import read_body, require_shallow
from logitd.api.protocols import mlflow
from logitd.api.protocols.openapi import MLFLOW_BODY, MLFLOW_ERRORS
from logitd.api.runtime.service import service_of
from logitd.api.runtime.serving import Serving

router = APIRouter(tags=["MLflow"], responses=MLFLOW_ERRORS)

_JSON = "application/json"
_MEDIA_TYPES = (_JSON, "text/csv", "application/vnd.apache.parquet")


@router.post("/invocations", openapi_extra=MLFLOW_BODY | schemas.query(mlflow.Params))
async def invocations(request: Request) -> Response:
    """Predictions for any of MLflow's JSON forms, CSV or Parquet. JSON may hold these fields in `params`."""
    media_type = request.headers.get("content-type", _JSON).partition(";")[0].strip().lower()
    if media_type not in _MEDIA_TYPES:
        raise HTTPException(415, f"Set Content-Type to one of {', '.join(_MEDIA_TYPES)}")
    if media_type != _JSON:
        return await _answer_file(request, await read_body(request))
    return await service_of(request).answer(request, _answer_json, dict(request.query_params))


@router.get("/ping", response_class=PlainTextResponse)
async def ping() -> Response:
    """200 while the service is up."""
    return PlainTextResponse("\n")


@router.get("/version", response_class=PlainTextResponse)
async def protocol_version() -> Response:
    """The release of MLflow whose protocol is spoken. logitd's own version is at /v2."""
    return PlainTextResponse(mlflow.VERSION)


async def _answer_json(serving: Serving, body: bytes, query: dict[str, str]) -> Response:
    payload = mlflow.parse(body, query)
    version = await serving.version(payload.params.model)
    model, params = version.record.model, payload.params
    threshold, inputs = model.threshold(params.threshold), payload.inputs(version.record)
    if inputs.notices:  # only what is ignored can be nested
        require_shallow([payload.content, *payload.ignored.values()], serving.settings.max_json_depth)
    serving.admit(model, len(inputs.values), params.row_bytes(model))
    if params.wants_probabilities:
        return mlflow.answer(version, serving.probabilities(version, inputs), inputs.notices)
    return mlflow.answer(version, model.labels(serving.decisions(version, inputs, threshold)), inputs.notices)


async def _answer_file(request: Request, body: bytes) -> Response:
    service, params = service_of(request), mlflow.FileParams.parse(request.query_params)
    version = await service.version(params.model)

    def work() -> Response:
        from logitd.api.protocols.mlflow_files import answer_file  # loads polars

        return answer_file(service, version, body, params)

    return await service.on_file(work)
