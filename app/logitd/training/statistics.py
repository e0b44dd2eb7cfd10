"""Deviance, AIC and standard errors of a finished fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from logitd.common.errors import Notice, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block
from logitd.core.data.threads import fitting
from logitd.core.inference.covariance import Spread, uncertainty
from logitd.core.inference.sandwich import Clusters, spread_of_rows
from logitd.core.solvers.newton import MOST_FOR_HESSIAN
from logitd.forms.training import TrainFields
from logitd.model.record import ErrorKind, Statistics
from logitd.model.references import baseline_terms, reference_levels
from logitd.model.reports.drift import Profile
from logitd.model.reports.effects import Panels
from logitd.training.design import Encoded, block_of
from logitd.training.learner import Learned

_FEW_CLUSTERS = 30
_MOST_SPARSE_TERMS = 500  # beyond this a Hessian would take longer than the fit
_ADDITIVE = (
    "expand=auto chose the terms and their strengths from the rows, which makes the usual intervals wrong. "
    "The effects show each feature's curve with its uncertainty. For intervals here, use expand=none or splines."
)


class _Errors(NamedTuple):
    kind: ErrorKind
    spread: Spread | None = None
    clusters: int | None = None


class Inference(NamedTuple):
    statistics: Statistics
    std_errors: Floats | None = None
    contrast_errors: Floats | None = None
    effect_errors: Floats | None = None


def infer(learned: Learned, totals: Floats, profile: Profile, fields: TrainFields) -> Inference:
    """On the training rows, with their real weights, whose `totals` are per class."""
    model = learned.model
    score, family = learned.encoded.scorer(model.theta), model.target.family

    def loss(block: Block) -> tuple[float]:
        return (block.total(family.row_losses(score(block), block.y)),)

    with fitting():
        deviance = 2 * learned.encoded.rows.sum(loss, width=len(model.theta))[0]
    null_deviance = -2 * float(totals @ np.log(totals / totals.sum()))

    deviances: dict[str, Any] = {"deviance": deviance, "null_deviance": null_deviance}
    contrasts = (
        [] if fields.expand == "none" else [panel.contrast for panel in Panels(model, profile).of_one_axis()]
    )
    if posterior := learned.posterior:
        aic = deviance + 2 * posterior.freedom()
        found = Statistics(inference="none", reason=_ADDITIVE, aic=aic, **deviances)
        return Inference(found, effect_errors=_roots(list(map(posterior.variances, contrasts))))

    errors = _choose_errors(learned.encoded, fields)
    reason = _why_no_inference(learned, errors, fields)
    baselines = baseline_terms(model.encoding, reference_levels(model.encoding, fields.reference))
    spread = None if reason else uncertainty(learned.fit, baselines, errors.spread, contrasts)
    if spread is None:
        reason = reason or "The Hessian is singular to working precision. Use a smaller C."
        return Inference(Statistics(inference="none", reason=reason, **deviances))
    found = Statistics(
        inference="laplace" if learned.method.shrinks else "wald",
        errors=errors.kind,
        clusters=errors.clusters,
        aic=deviance + 2 * spread.degrees_of_freedom,
        **deviances,
    )
    return Inference(found, spread.std_errors, spread.contrast_errors, _roots(spread.contrast_variances))


def _roots(variances: list[Floats]) -> Floats | None:
    roots = np.sqrt(np.hstack(variances).clip(0)) if variances else None
    return roots if roots is not None and roots.size and np.isfinite(roots).all() else None


def about_errors(found: Statistics, fields: TrainFields) -> Iterator[Notice]:
    if found.clusters and found.clusters < _FEW_CLUSTERS:
        message = (
            f"The standard errors are clustered by {quoted(fields.group_column)}, which has only {found.clusters} "
            f"groups. With fewer than {_FEW_CLUSTERS}, intervals tend to be too narrow and p-values too small. "
            "Collect more groups before relying on them."
        )
        yield {"code": "few_clusters", "message": message}


def _choose_errors(encoded: Encoded, fields: TrainFields) -> _Errors:
    if fields.errors == "model":
        return _Errors("model")
    if fields.group_column:
        clusters = Clusters(encoded.parts, lambda part: (block_of(part), cast(Ints, part.groups)))
        return _Errors("clustered", clusters.spread, clusters.count)
    if fields.errors == "robust" or (fields.weight_column and encoded.rows.sum(_count_fractions)[0]):
        return _Errors("robust", spread_of_rows)
    return _Errors("model")


def _count_fractions(block: Block) -> tuple[int]:
    return (0 if block.weight is None else int(np.count_nonzero(block.weight % 1)),)


def _why_no_inference(learned: Learned, errors: _Errors, fields: TrainFields) -> str | None:
    if learned.method.l1_share:
        return "An L1 penalty selects terms, which makes the usual intervals wrong. Use penalty=l2, none or firth."
    if fields.rebalances:
        return "Rebalanced rows are not a sample of the population. Move the threshold instead, to get intervals."
    if learned.method.shrinks and learned.model.encoding.layout.n_sparse > _MOST_SPARSE_TERMS:
        return f"Under a penalty, intervals are worked out for up to {_MOST_SPARSE_TERMS} words or sparse features."
    if len(learned.fit.solutions[0].x) > MOST_FOR_HESSIAN:
        return f"Intervals need a Hessian, which is kept for up to {MOST_FOR_HESSIAN:,} coefficients."
    if errors.clusters == 1:
        return (
            f"The training rows are all one group of {quoted(fields.group_column)}, and clustered errors need "
            "several. Name a finer column, or use errors=model if the rows are independent."
        )
    return None
