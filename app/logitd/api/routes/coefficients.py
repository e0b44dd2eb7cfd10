"""The table of a model's coefficients."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from logitd.api import schemas
from logitd.api.json_body import json_response
from logitd.api.schemas import Reference
from logitd.api.service import service_of
from logitd.model.coefficients import coefficients as table_of

router = APIRouter(tags=["quality"])


class TermView(schemas.Open):
    term: str = Field(examples=["months"])
    estimate: float = Field(examples=[-0.06])
    odds_ratio: float | None = Field(examples=[0.94])
    std_error: float | None = Field(examples=[0.02])
    z: float | None = Field(examples=[-3.0])
    p_value: float | None = Field(examples=[0.0027])
    ci_low: float | None = Field(description="95%, of the estimate.", examples=[-0.1])
    ci_high: float | None = Field(examples=[-0.02])


class Coefficients(schemas.Answer):
    inference: Literal["wald", "laplace", "none"]
    reason: str | None = Field(description="Why `inference` is `none`.", examples=[None])
    terms: list[TermView]
    deviance: float
    null_deviance: float
    aic: float | None


@router.get("/models/{ref}/coefficients", **schemas.answers(Coefficients))
async def coefficients(request: Request, ref: Reference) -> Response:
    """Estimates, odds ratios, standard errors and intervals. `inference` says what kind they are."""
    version = await service_of(request).version(ref)
    return await run_in_threadpool(
        lambda: json_response({"model": version.reference} | table_of(version.record))
    )
