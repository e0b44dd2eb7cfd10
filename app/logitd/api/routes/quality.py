"""How good a model is, and what it learned."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from logitd.api import schemas
from logitd.api.http.responses import json_response
from logitd.api.http.upload import read_form
from logitd.api.routes.operations import DriftReport
from logitd.api.runtime.worker import worker_of
from logitd.api.schemas import Reference
from logitd.features.feature import Takes
from logitd.forms.base import MetricsFields, MetricsFileFields
from logitd.model.record import ErrorKind, Record
from logitd.model.reports import views
from logitd.model.reports.coefficients import CoefficientTable
from logitd.model.reports.effects import effects as effects_of
from logitd.model.target import Label
from logitd.store.store import Version

router = APIRouter(tags=["quality"])

_FILES = {"file": "Labelled rows, with the model's features and target."}
_UNSHRUNK, _ORDERED = "With `penalty=none` or `firth`.", "For a model that was trained with `order`."
_BY_CLASS = "Whose log-odds the line is of, against the table's `against`."
_MAX_UNSTREAMED_TERMS = 5000  # a short table is quicker sent whole


class Band(schemas.Open):
    low: float = Field(description="The lowest probability in it.", examples=[0.62])
    high: float = Field(examples=[0.94])
    rows: float = Field(description="Counted by their weights, as are `events`.", examples=[20])
    events: float = Field(description="The rows of the positive class.", examples=[15])
    rate: float = Field(examples=[0.75])
    predicted: float = Field(description="The mean probability.", examples=[0.74])


class Metrics(schemas.Warned):
    evaluated_on: Literal["test", "train", "upload"]
    rows: int = Field(examples=[200])
    threshold: float | None = Field(examples=[0.5])
    classes: list[Label] = Field(examples=[["no", "yes"]])
    accuracy: float = Field(examples=[0.8])
    baseline_accuracy: float = Field(description="Of always answering the commonest class.", examples=[0.73])
    tpr: float | None = Field(examples=[0.55])
    fpr: float | None = Field(examples=[0.11])
    precision: float | None = Field(examples=[0.65])
    f1: float | None = Field(examples=[0.6])
    auc: float | None = Field(description="Exact, with ties counted as half.", examples=[0.84])
    auc_ci: list[float] | None = Field(None, description="95%, by DeLong's method.", examples=[[0.78, 0.9]])
    average_precision: float | None = Field(examples=[0.64])
    ks: float | None = Field(examples=[0.53])
    gini: float | None = Field(examples=[0.68])
    log_loss: float = Field(examples=[0.42])
    brier: float = Field(examples=[0.14])
    confusion: list[list[float]] = Field(
        description="Rows are true classes.", examples=[[[130, 16], [24, 30]]]
    )
    roc: dict[str, list[float]] | None = Field(None, description="`fpr`, `tpr` and `thresholds`.")
    precision_recall: dict[str, list[float]] | None = None
    calibration: dict[str, list[float]] | None = Field(
        None, description="`predicted` and `observed`, by decile."
    )
    lift: list[float] | None = Field(None, description="By decile, highest scores first.")
    per_class: list[dict[str, Any]] | None = Field(
        None, description="With more than two classes. ROCs keep 200 points."
    )
    concordance: float | None = Field(None, description=_ORDERED)
    mean_absolute_error: float | None = Field(None, description=_ORDERED)
    quadratic_kappa: float | None = Field(None, description=_ORDERED)
    exact: bool = Field(description="False where scores were grouped, as very many are.")
    bands: list[Band] | None = Field(
        None,
        description="With two classes: tenths of the rows, from the lowest scores. Equal scores stay together.",
    )


class Comparison(schemas.Open):
    model: str = Field(description="The version that `against` named.", examples=["churn@2"])
    auc: float | None = Field(description="That version's.", examples=[0.82])
    auc_difference: float | None = Field(description="This version's AUC less that one's.", examples=[0.02])
    ci: list[float] | None = Field(description="95%, of the difference.", examples=[[0.004, 0.036]])
    p_value: float | None = Field(description="Two-sided, by DeLong's paired test.", examples=[0.014])


class FileMetrics(Metrics):
    drift: DriftReport | None = Field(description="All of the file's rows against those of training.")
    comparison: Comparison | None = Field(None, description="With `against`.")


class EffectCurve(schemas.Open):
    name: str = Field(examples=["months"])
    values: list[float] | list[str] = Field(
        description="Deciles, knots and bins, or the 12 commonest levels."
    )
    effects: list[schemas.PerOutput] = Field(
        description="Per value, in log-odds from the average training row."
    )
    errors: list[schemas.PerOutput] | None = Field(description="Their standard errors, with `expand`.")
    span: float = Field(description="From the lowest effect to the highest.")


class Effect(EffectCurve, schemas.AboutFeature):
    takes: Takes = Field(description="What a row gives for it. Here a date is in days since 1970.")
    typical: float | str = Field(description="A middle value, or the commonest level.")
    missing: schemas.PerOutput | None = Field(None, description="The effect of a gap, if training had gaps.")
    strongest: list[dict[str, Any]] | None = Field(
        None,
        description="For text and sparse rows: per `class`, the `terms` that raise it most, and their `coefficients`.",
    )
    cycles: list[EffectCurve] = Field(description="What a date's hour, weekday and month add.")


class PairEffect(schemas.Open):
    names: list[str] = Field(examples=[["months", "plan"]])
    values: list[list[float] | list[str]] = Field(description="For each of the two.")
    effects: list[list[schemas.PerOutput]] = Field(
        description="What the pair adds to its features' effects: a row for each value of the first."
    )
    span: float


class Effects(schemas.Answer):
    classes: list[Label]
    features: list[Effect]
    pairs: list[PairEffect] = Field(description="Up to 30, the strongest first.")


class TermView(schemas.Open):
    term: str = Field(examples=["months"])
    of_class: Label | None = Field(None, alias="class", description=_BY_CLASS)
    estimate: float = Field(examples=[-0.06])
    reference: str | None = Field(
        None, description="For a level: the level that its odds ratio, `z` and `p_value` are against."
    )
    odds_ratio: float | None = Field(examples=[0.94])
    odds_ratio_low: float | None = Field(description="95%, of the odds ratio.", examples=[0.9])
    odds_ratio_high: float | None = Field(examples=[0.98])
    std_error: float | None = Field(examples=[0.02])
    z: float | None = Field(examples=[-3.0])
    p_value: float | None = Field(examples=[0.0027])
    ci_low: float | None = Field(description="95%, of the estimate.", examples=[-0.1])
    ci_high: float | None = Field(examples=[-0.02])
    vs_average: dict[str, float | None] | None = Field(
        None, description="For a level under L2: the same figures against its column's average level."
    )
    vif: float | None = Field(None, description=f"The variance inflation factor. {_UNSHRUNK}", examples=[1.2])


class WaldTest(schemas.Open):
    feature: str = Field(description="A feature or an interaction, with all its terms.", examples=["plan"])
    chi2: float | None = Field(examples=[41.3])
    df: int = Field(examples=[2])
    p_value: float | None = Field(examples=[1e-9])


class MarginalEffect(schemas.Open):
    term: str = Field(examples=["months"])
    of_class: Label | None = Field(None, alias="class", description="Whose probability.")
    effect: float | None = Field(description="The mean change in probability.", examples=[-0.008])
    std_error: float | None = Field(examples=[0.001])
    ci_low: float | None = Field(examples=[-0.01])
    ci_high: float | None = Field(examples=[-0.006])


class Coefficients(schemas.Answer):
    inference: Literal["wald", "laplace", "none"]
    reason: str | None = Field(description="Why intervals are lacking.", examples=[None])
    against: Label | None = Field(description="The class that the odds are against.", examples=["no"])
    errors: ErrorKind | None
    clusters: int | None = Field(description="How many, if `errors` is `clustered`.", examples=[None])
    rows: int = Field(description="How many the table rests on.", examples=[1000])
    terms: list[TermView]
    tests: list[WaldTest] | None = Field(None, description=_UNSHRUNK)
    marginal_effects: list[MarginalEffect] | None = Field(None, description=_UNSHRUNK)
    averaged_rows: int | None = Field(None, description="How many rows those effects are the mean of.")
    deviance: float
    null_deviance: float
    aic: float | None


@router.get("/metrics", openapi_extra=schemas.query(MetricsFields), **schemas.answers(Metrics))
async def metrics(request: Request) -> Response:
    """A model's quality on its test rows, at any threshold. What is undefined is `null`, with a warning."""
    fields = MetricsFields.parse(request.query_params)
    version = await worker_of(request).find_version(fields.model)
    return await _view_response(version, lambda record: views.stored_metrics(record, fields.threshold))


@router.post(
    "/metrics", openapi_extra=schemas.form_body(MetricsFileFields, _FILES), **schemas.answers(FileMetrics)
)
async def metrics_on_file(request: Request) -> Response:
    """A model's quality on the rows of a labelled file, and their drift. They do not count as served."""
    worker = worker_of(request)
    async with read_form(request, *_FILES) as form:
        fields = MetricsFileFields.parse(form.fields)
        version = await worker.find_version(fields.model)
        other = await worker.find_version(fields.against) if fields.against else None

        def work() -> Response:
            from logitd.scoring.comparison import Rival  # these load polars
            from logitd.scoring.measuring import evaluate_file

            rival = Rival(other.reference, other.record.model) if other else None
            view = evaluate_file(
                version.record, form.file, form.folder, fields, worker.settings.limits, rival
            )
            return json_response({"model": version.reference} | view)

        return await worker.process_file(work)


@router.get("/models/{ref}/history", **schemas.answers(schemas.HistoryView))
async def history(request: Request, ref: Reference) -> Response:
    """Loss and theta per iteration, thinned when long."""
    return await _view_response(await worker_of(request).find_version(ref), views.history)


@router.get("/models/{ref}/effects", **schemas.answers(Effects))
async def effects(request: Request, ref: Reference) -> Response:
    """Each feature's effect across its usual values, and what pairs of features add."""
    return await _view_response(await worker_of(request).find_version(ref), effects_of)


@router.get("/models/{ref}/coefficients", **schemas.answers(Coefficients))
async def coefficients(request: Request, ref: Reference) -> Response:
    """Estimates, odds ratios, standard errors and intervals. `inference` says what kind they are."""
    version = await worker_of(request).find_version(ref)
    return await run_in_threadpool(_coefficients_response, version)


async def _view_response(version: Version, view: Callable[[Record], views.View]) -> Response:
    return await run_in_threadpool(lambda: json_response({"model": version.reference} | view(version.record)))


def _coefficients_response(version: Version) -> Response:
    table = CoefficientTable(version.record)
    head = {"model": version.reference} | table.head()
    if version.record.model.theta.size <= _MAX_UNSTREAMED_TERMS:
        return Response(b"".join(_chunks(head, table)), media_type="application/json")
    return StreamingResponse(_chunks(head, table), media_type="application/json")


def _chunks(head: views.View, table: CoefficientTable) -> Iterator[bytes]:
    """One JSON object, with `terms` last. Starlette takes each chunk in a thread, as the client reads them."""
    yield orjson.dumps(head | {"terms": []}).removesuffix(b"]}")
    for index, lines in enumerate(table.slices()):
        yield (b"," if index else b"") + orjson.dumps(lines)[1:-1]
    yield b"]}"
