"""What operators and their tools call."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field

from logitd import __version__
from logitd.api import schemas
from logitd.api.http.responses import json_response
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.common.errors import Conflict
from logitd.features.feature import Takes
from logitd.forms.base import Fields, field
from logitd.model.record import Message
from logitd.model.reports.drift import Status, notices_about
from logitd.model.target import Label
from logitd.monitoring.monitor import KEPT_HOURS, PROMETHEUS_MEDIA_TYPE

router = APIRouter(tags=["operations"])


class Health(schemas.Open):
    status: str = Field(examples=["ok"])
    version: str = Field(description="The release of logitd.", examples=[__version__])


class DriftFields(Fields):
    hours: int = field(24, "Whole hours to look back, beside the current one.", ge=0, le=KEPT_HOURS)


class Shift(schemas.Open):
    psi: float | None = Field(description="The population stability index.", examples=[0.02])
    rest_psi: float | None = Field(description="Where one bin holds most numbers: that of the other rows.")
    status: Status
    bins: list[str] = Field(examples=[["annual", "monthly", "(unseen)"]])
    edges: list[float] | None = Field(
        None, description="Between bins of numbers. A bin holds its upper edge."
    )
    training: list[float] = Field(description="The share of each bin.", examples=[[0.4, 0.6, 0.0]])
    served: list[float] | None = Field(examples=[[0.33, 0.67, 0.0]])


class ScoreShift(Shift):
    of_class: Label = Field(alias="class", description="Whose probability.", examples=["yes"])


class ValueShift(Shift):
    missing_rate: float | None
    training_missing_rate: float
    unseen_rate: float | None = Field(description="`null` for a numeric feature.")


class FeatureDrift(ValueShift, schemas.AboutFeature):
    takes: Takes
    gauge: str | None = Field(
        None, description="For text and sparse rows: which of `gauges` the figures are of."
    )
    gauges: dict[str, ValueShift] | None = Field(
        None, description="Their `length`, and their `unknown_share`."
    )


class DriftReport(schemas.Open):
    rows: int = Field(description="Those of the file, or those predicted in that time by all workers.")
    status: Status = Field(description="The worst of any feature's or score's.")
    score: ScoreShift = Field(description="With more than two classes, of the one that moved most.")
    features: list[FeatureDrift]
    warnings: list[Message] = Field(examples=[[]])


class DriftView(DriftReport, schemas.Answer):
    hours: int
    since: str = Field(
        description="When counting began: at the start of those hours, or of the service if that is later.",
        examples=["2027-01-05T09:00:00+00:00"],
    )


@router.api_route("/health", methods=["HEAD"], include_in_schema=False)
@router.get("/health", response_model=Health)
async def health() -> Response:
    """Answers as long as the service is alive, even while its store is down."""
    return json_response({"status": "ok", "version": __version__})


@router.get("/metrics/prometheus", response_class=PlainTextResponse, **schemas.answers(None))
async def prometheus(request: Request) -> Response:
    """Counts of requests, predictions and trainings, and their durations, over all workers."""
    return Response(await worker_of(request).monitor.exposition(), media_type=PROMETHEUS_MEDIA_TYPE)


@router.get("/models/{ref}/drift", openapi_extra=schemas.query(DriftFields), **schemas.answers(DriftView))
async def drift(request: Request, ref: Reference) -> Response:
    """How the rows that a version has been asked about, and its scores, differ from those of training."""
    worker, hours = worker_of(request), DriftFields.parse(request.query_params).hours
    version = await worker.find_version(ref)
    if version.record.drift is None:
        raise Conflict("no_profile", f"{version.reference} holds no training distribution. Train it again.")
    counts, start = await worker.monitor.drift_counts(version, hours)
    report = await asyncio.to_thread(version.record.drift.report, counts)
    since = start.isoformat(timespec="seconds")
    warnings = notices_about(report, since, version.record.report)
    return json_response(
        {"model": version.reference, "hours": hours, "since": since, **report, "warnings": warnings}
    )
