"""The table of a model's coefficients."""

from collections.abc import Iterator
from typing import Literal

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from logitd.api import schemas
from logitd.api.runtime.service import service_of
from logitd.api.schemas import Reference
from logitd.model.record import ErrorKind
from logitd.model.reports.coefficients import CoefficientTable
from logitd.model.reports.views import View
from logitd.store.store import Version

router = APIRouter(tags=["quality"])

_MOST_AT_ONCE = 5000  # lines; a short table is quicker sent whole


class TermView(schemas.Open):
    term: str = Field(examples=["months"])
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


class Coefficients(schemas.Answer):
    inference: Literal["wald", "laplace", "none"]
    reason: str | None = Field(description="Why intervals are lacking.", examples=[None])
    errors: ErrorKind | None
    clusters: int | None = Field(description="How many, if `errors` is `clustered`.", examples=[None])
    rows: int = Field(description="How many the table rests on.", examples=[1000])
    terms: list[TermView]
    deviance: float
    null_deviance: float
    aic: float | None


@router.get("/models/{ref}/coefficients", **schemas.answers(Coefficients))
async def coefficients(request: Request, ref: Reference) -> Response:
    """Estimates, odds ratios, standard errors and intervals. `inference` says what kind they are."""
    version = await service_of(request).version(ref)
    return await run_in_threadpool(_answer, version)


def _answer(version: Version) -> Response:
    table = CoefficientTable(version.record)
    head = {"model": version.reference} | table.head()
    if version.record.model.theta.size <= _MOST_AT_ONCE:
        return Response(b"".join(_chunks(head, table)), media_type="application/json")
    return StreamingResponse(_chunks(head, table), media_type="application/json")


def _chunks(head: View, table: CoefficientTable) -> Iterator[bytes]:
    """One JSON object, with `terms` last. Starlette takes each chunk in a thread, as the client reads them."""
    yield orjson.dumps(head | {"terms": []}).removesuffix(b"]}")
    for index, lines in enumerate(table.slices()):
        yield (b"," if index else b"") + orjson.dumps(lines)[1:-1]
    yield b"]}"
