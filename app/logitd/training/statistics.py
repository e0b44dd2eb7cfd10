"""Deviance, AIC and standard errors of a finished fit."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.inference import uncertainty
from logitd.core.loss import row_losses
from logitd.core.newton import MOST_FOR_HESSIAN
from logitd.core.rows import Block
from logitd.core.threads import fitting
from logitd.model.record import Statistics
from logitd.training.fields import TrainFields
from logitd.training.learner import Learned


def statistics(learned: Learned, totals: Floats, fields: TrainFields) -> tuple[Statistics, Floats | None]:
    """On the training rows, with their real weights, whose `totals` are per class."""
    score, one_vs_rest = learned.encoded.scorer(learned.model.theta), learned.model.target.one_vs_rest

    def loss(block: Block) -> tuple[float]:
        return (block.total(row_losses(score(block), block.y, one_vs_rest)),)

    with fitting():
        deviance = 2 * learned.encoded.rows.sum(loss)[0]
    null_deviance = -2 * float(totals @ np.log(totals / totals.sum()))

    reason = _why_no_inference(learned, fields)
    found = None if reason else uncertainty(learned.fit)
    if found is None:
        reason = reason or "The Hessian is singular to working precision. Use a smaller C."
        return Statistics(
            inference="none", reason=reason, deviance=deviance, null_deviance=null_deviance
        ), None
    return Statistics(
        inference="laplace" if learned.method.shrinks else "wald",
        deviance=deviance,
        null_deviance=null_deviance,
        aic=deviance + 2 * found.degrees_of_freedom,
    ), found.std_errors


def _why_no_inference(learned: Learned, fields: TrainFields) -> str | None:
    if learned.method.l1_share:
        return "An L1 penalty selects terms, which makes the usual intervals wrong. Use penalty=l2, none or firth."
    if fields.rebalances:
        return "Rebalanced rows are not a sample of the population. Move the threshold instead, to get intervals."
    if len(learned.fit.solutions[0].x) > MOST_FOR_HESSIAN:
        return f"Intervals need a Hessian, which is kept for up to {MOST_FOR_HESSIAN:,} coefficients."
    return None
